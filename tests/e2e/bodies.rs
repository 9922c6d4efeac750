//! The kernels of conditional bodies are exact up to a limit, and never silently cut.

use crate::sandbox::{ROOT, Sandbox, script};
use crate::trace::Trace;

fn looping(iterations: u32) -> String {
    format!("capture g [ while {iterations} [ range body [ launch alpha ] ] ] replay g sync")
}

#[test]
fn a_loop_past_cuptis_own_buffer_is_exact() {
    script(&looping(400_000)).is_exact(400_000);
}

#[test]
fn the_limit_is_exact_and_one_more_is_marked() {
    let limited = || Sandbox::new().flags("--body-kernels 1000");
    limited().script(&looping(1000)).is_exact(1000);
    let past = limited().script(&looping(1001));
    past.is_complete(false)
        .has_problem("conditional_unknown", "raise --body-kernels");
}

#[test]
fn kernels_outside_bodies_do_not_count_towards_the_limit() {
    let text = "capture g [ launch bravo while 1 [ launch alpha ] ] repeat 10 [ replay g sync launch charlie ]";
    for version in ["130001", "130501"] {
        let sandbox = Sandbox::new().env("STANDIN_CUPTI_VERSION", version);
        sandbox.flags("--body-kernels 10").script(text).counts(30);
    }
}

#[test]
fn later_launches_cannot_overrun_the_buffer() {
    let text = format!(
        "{} await_end_of_timing repeat 400 [ replay g ] sync",
        looping(2000)
    );
    let trace = Sandbox::new().flags("--body-kernels 1000").script(&text);
    assert!(
        !trace
            .is_complete(false)
            .problems()
            .contains(&"device_fault")
    );
}

fn with_free_mebibytes(free: u64) -> Sandbox {
    Sandbox::new().env("STANDIN_FREE_MEMORY", (free << 20).to_string())
}

#[test]
fn a_gpu_with_little_free_memory_gets_a_smaller_limit() {
    let trace = with_free_mebibytes(100).script(&looping(300_000));
    trace
        .is_complete(false)
        .has_problem("conditional_unknown", "1 % of the GPU's free memory");
    with_free_mebibytes(100)
        .flags("--body-kernels 300000")
        .script(&looping(300_000))
        .is_exact(300_000);
}

#[test]
fn a_loop_that_cupti_had_no_memory_for_is_not_read_as_never_run() {
    let trace = with_free_mebibytes(12).script(&looping(1000));
    trace
        .is_complete(false)
        .has_problem("conditional_unknown", "no memory");
    with_free_mebibytes(20).script(&looping(0)).is_exact(0);
}

#[test]
fn an_error_of_memory_on_a_gpu_with_plenty_is_not_about_the_buffer() {
    Sandbox::new()
        .env("STANDIN_LACKS_OTHER_MEMORY", "1")
        .script(&looping(1000))
        .is_exact(1000);
}

#[test]
fn the_buffer_takes_a_hundredth_of_the_free_memory() {
    with_free_mebibytes(2048)
        .script(&format!("{} allocate 2020", looping(3)))
        .is_exact(3);
}

#[test]
fn an_allocation_that_fails_by_less_than_the_buffer_is_explained() {
    let allocate = |size| {
        with_free_mebibytes(2048)
            .status(3)
            .script(&format!("{} allocate {size}", looping(3)))
    };
    allocate(2040).has_problem("environment", "tracing may have made an allocation fail");
    assert_eq!(allocate(2100).problems(), ["refused"]);
}

#[test]
fn an_older_recording_with_no_record_of_any_body_is_not_complete() {
    let path = format!("{ROOT}/tests/traces/limits/full-memory.ltrace");
    let trace = Trace::read(Sandbox::new(), &path, Default::default());
    trace
        .is_complete(false)
        .has_problem("conditional_unknown", "no memory");
}

#[test]
fn a_cupti_whose_buffer_cannot_grow_is_marked_when_it_is_full() {
    let trace = Sandbox::new()
        .env("STANDIN_CUPTI_VERSION", "26")
        .script(&looping(350_000));
    trace
        .is_complete(false)
        .has_problem("conditional_unknown", "CUDA 12.9");
}

#[test]
fn a_driver_that_does_not_record_bodies_is_not_complete() {
    let trace = Sandbox::new()
        .env("STANDIN_CUDA_VERSION", "12040")
        .script(&looping(3));
    trace
        .is_complete(false)
        .has_problem("conditional_unknown", "driver");
}

#[test]
fn a_recording_that_filled_cuptis_own_buffer_is_not_complete() {
    let path = format!("{ROOT}/tests/traces/limits/full-buffer.ltrace");
    let trace = Trace::read(Sandbox::new(), &path, Default::default());
    trace
        .is_complete(false)
        .has_problem("conditional_unknown", "--body-kernels");
    assert_eq!(trace.total("kernels"), 349_524);
}
