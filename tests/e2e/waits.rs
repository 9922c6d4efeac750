//! Waits that are no synchronise, and delays that are no steps. `tests/gpu` measures which is which.

use serde_json::Value;

use crate::sandbox::{assert_has, script};
use crate::trace::{list, text};

fn causes(rows: &Value) -> Vec<&str> {
    let waits = list(rows).iter().filter(|row| row["cause"].is_string());
    waits.map(|row| text(&row["cause"])).collect()
}

#[test]
fn each_hidden_wait_is_a_step_with_its_cause() {
    let trace =
        script("init range work [ launch alpha unregister reload upload 2097152 upload 2097153 ]");
    assert_eq!(
        causes(&trace.call("work")["steps"]),
        ["unmap", "module", "module", "copy"]
    );
}

#[test]
fn delays_are_reported_and_change_no_sequence() {
    let trace = script(
        "init range work [ launch alpha ] range work [ host_function launch alpha wait_value poll poll ]",
    );
    trace.is_exact(2).has_calls(&["work x2: alpha"]);
    let delays = &trace.call("work")["delays"];
    assert_eq!(causes(delays), ["poll", "host_function", "wait_value"]);
    assert_eq!(delays[0]["count"], 2);
    let shown = trace.show(&[]);
    for words in ["polled", "host function", "for a value"] {
        assert_has(&shown, words);
    }
}

#[test]
fn a_captured_host_function_delays_each_replay() {
    let trace = script(
        "capture g [ range work [ launch alpha host_function launch bravo ] ] repeat 3 [ replay g ]",
    );
    let delays = &trace.is_exact(6).call("work")["delays"];
    assert_eq!(
        (causes(delays), &delays[0]["count"]),
        (vec!["host_function"], &3.into())
    );
}

#[test]
fn a_wait_for_a_contexts_event_ends_the_unmarked_work_before_it() {
    script("stream repeat 3 [ launch alpha record_context sync_event ]")
        .has_calls(&["alpha x3: alpha sync"]);
}

#[test]
fn a_batched_copy_to_an_array_is_measured_in_its_elements() {
    assert_eq!(
        script("range work [ copy_to_array 10 ]").call("work")["steps"][0]["bytes"],
        160
    );
}
