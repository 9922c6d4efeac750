//! The tracer does the program no harm, whatever the program does and whenever it does it.

use crate::sandbox::{Sandbox, built};
use crate::trace::Trace;

/// Traces one program of `tests/standin/programs/hazards.cpp`.
#[track_caller]
fn survives(sandbox: Sandbox, hazard: &str) -> Trace {
    sandbox.trace(&[&*built("hazards"), hazard])
}

#[test]
fn a_child_that_is_forked_while_the_tracer_starts_is_traced() {
    let trace = survives(Sandbox::new(), "fork_while_starting");
    let children: u64 = trace.outcome.stdout.parse().unwrap();
    assert!(children >= 2);
    trace.counts(children);
}

#[test]
fn a_child_that_is_forked_beside_a_stack_walk_can_load_a_library() {
    survives(
        Sandbox::new().flags("--stacks --timing none"),
        "fork_beside_stacks",
    )
    .is_complete(true);
}

#[test]
fn a_library_may_be_unloaded_beside_a_stack_walk() {
    survives(Sandbox::new().flags("--stacks"), "dlclose_beside_stacks").is_exact(4);
}

#[test]
fn a_signal_handler_may_exit_while_its_thread_holds_a_lock_of_the_tracers() {
    let trace = survives(Sandbox::new().status(7), "exit_inside_tracer");
    assert_eq!(trace.total("kernels"), 5);
}

#[test]
fn a_signal_handler_may_exit_while_its_thread_holds_a_lock_of_cuptis() {
    survives(Sandbox::new().status(7), "exit_inside_cupti").counts(5);
}

#[test]
fn a_complaint_to_a_pipe_without_a_reader_raises_no_signal() {
    survives(Sandbox::new(), "stderr_without_reader").is_exact(1);
}

#[test]
fn a_complaint_past_the_file_size_limit_raises_no_signal() {
    survives(Sandbox::new(), "stderr_at_size_limit").is_exact(1);
}

#[test]
fn a_file_that_takes_over_a_closed_descriptor_is_left_alone() {
    survives(Sandbox::new(), "reopen_while_growing").is_exact(50_000);
}

#[test]
fn a_panic_while_the_tracer_starts_leaves_a_mark() {
    let trace = survives(Sandbox::new().status(125), "panic_while_starting");
    trace.is_complete(false);
    trace.outcome.says("internal error");
}

#[test]
fn a_panic_later_ends_the_trace_and_not_the_program() {
    let trace = survives(Sandbox::new(), "panic_while_running");
    assert_eq!(trace.is_complete(false).total("kernels"), 5);
    trace
        .outcome
        .says("tracing stopped after an internal error");
}

#[test]
fn a_trace_that_cannot_be_packed_keeps_the_programs_status() {
    let command = r#""$0" 'launch alpha'; mkdir -p out.ltrace/in out.ltrace.old/in; exit "$1""#;
    for (own, status) in [("7", 7), ("0", 125)] {
        let sandbox = Sandbox::new();
        let running = sandbox.start_traced(&["sh", "-c", command, &built("script"), own]);
        running.finish().exits(status).says("the journals are kept");
    }
}

#[test]
fn an_abort_while_reading_keeps_the_programs_status() {
    let sandbox = Sandbox::new()
        .env("LD_PRELOAD", built("poor_disk.so"))
        .env("POOR_DISK", "abort-at-sync");
    sandbox
        .start_traced(&[&*built("script"), "launch alpha exit 7"])
        .finish()
        .exits(7);
    // That was the sync of the packed trace, and the journals were still there.
    let journals = sandbox
        .run(&["find", ".", "-name", "*.ltj"])
        .exits(0)
        .stdout;
    assert_eq!(journals.lines().count(), 1);
}

#[test]
fn a_failure_beside_another_profiler_names_it() {
    for status in [0, 7] {
        let sandbox = Sandbox::new().status(status);
        sandbox
            .run(&["cp", &built("poor_disk.so"), "libproton.so"])
            .exits(0);
        let trace = sandbox.script(&format!("launch alpha dlopen ./libproton.so exit {status}"));
        assert_eq!(trace.outcome.stderr.contains("Proton"), status != 0);
    }
}
