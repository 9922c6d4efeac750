//! Large memsets and copies are timed by default, and small ones are spared.

use serde_json::Value;

use crate::sandbox::{Sandbox, script};
use crate::trace::list;

const LARGE: u64 = 4 << 20;

/// For each step, whether it has a time.
fn timed(call: &Value) -> Vec<bool> {
    let steps = list(&call["steps"]).iter();
    steps.map(|step| !step["time_ns"].is_null()).collect()
}

#[test]
fn a_span_covers_the_large_transfers_at_its_ends() {
    let work = format!("memset {LARGE} launch alpha upload {}", 128 << 10);
    for timing in ["kernels", "sampled"] {
        let sandbox = Sandbox::new().flags(&format!("--timing {timing}"));
        let trace = sandbox.script(&format!("repeat 3 [ range solve [ {work} ] ]"));
        let call = trace.is_exact(3).call("solve");
        assert_eq!(timed(call), [true; 3]);
        assert_eq!(call["span_is_lower_bound"], false);
    }
}

#[test]
fn a_replay_has_the_time_of_its_large_memset_after_an_update_too() {
    let graph =
        |name, bytes| format!("capture {name} [ range {name} [ memset {bytes} launch alpha ] ]");
    let (small, large) = (graph("small", 64), graph("large", LARGE));
    let trace = script(&format!(
        "{small} {large} replay small update small large replay small"
    ));
    assert_eq!(timed(trace.is_exact(2).call("small")), [false, true]);
    assert_eq!(timed(trace.call("large")), [true, true]);
}

#[test]
fn small_transfers_after_a_large_one_are_neither_timed_nor_slowed() {
    let small = "range small [ memset 64 launch alpha ]";
    let direct = script(&format!(
        "memset {LARGE} sync repeat 4 [ {small} ] require_memsets_untimed"
    ));
    assert_eq!(timed(direct.call("small")), [false, true]);
    script(&format!(
        "capture g [ {small} ] memset {LARGE} replay g require_memsets_untimed"
    ))
    .is_exact(1);
}

#[test]
fn many_small_transfers_at_an_end_make_the_span_a_lower_bound() {
    let trace = script(
        "range ends [ repeat 50 [ upload 100000 ] launch alpha ] \
         range middle [ launch alpha repeat 50 [ upload 100000 ] launch alpha ]",
    );
    assert_eq!(trace.call("ends")["span_is_lower_bound"], true);
    assert_eq!(trace.call("middle")["span_is_lower_bound"], false);
    assert!(trace.show(&[]).contains("span ≥ 1.0 µs"));
}
