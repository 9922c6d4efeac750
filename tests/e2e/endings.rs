//! However a program ends, its launches are listed and its exit status is its own.

use rustix::process::Signal;

use crate::sandbox::{Running, Sandbox, assert_has, built};
use crate::trace::Trace;

const WORK: &str = "repeat 500 [ range work [ launch alpha ] ]";
const WORK_FOUND: &[&str] = &["work x500: alpha"];
const MUCH_WORK: &str = "repeat 100000 [ range work [ launch alpha ] ] print done";

/// The GPU's records may have gone with the process. If so, that is said, and no time is made up.
#[track_caller]
fn assert_honest_times(trace: &Trace) {
    let launches = trace.launches();
    let untimed = launches
        .iter()
        .filter(|launch| launch["time_ns"].is_null())
        .count();
    assert_eq!(trace.total("kernels"), launches.len() as u64);
    assert_eq!(trace.total("confirmed"), (launches.len() - untimed) as u64);
    assert_eq!(trace.problems().contains(&"untimed"), untimed > 0);
    assert!(
        launches
            .iter()
            .all(|launch| launch["time_ns"].is_null() || launch["time_ns"] == 1000)
    );
}

#[test]
fn exit_loses_nothing() {
    Sandbox::new()
        .status(7)
        .script(&format!("{WORK} exit 7"))
        .is_exact(500)
        .has_calls(WORK_FOUND);
}

#[test]
fn a_sudden_end_loses_no_launch() {
    for (ending, status) in [
        ("_exit 7", 7),
        ("abort", 134),
        ("raise 11", 139),
        ("raise 15", 143),
        ("raise 9", 137),
    ] {
        let trace = Sandbox::new()
            .status(status)
            .script(&format!("{WORK} {ending}"));
        assert_honest_times(trace.counts(500).has_calls(WORK_FOUND));
    }
}

#[test]
fn exec_begins_another_journal_under_the_same_pid() {
    let (first, second) = (
        format!("{WORK} exec $1"),
        "range later [ launch bravo ] exit 7",
    );
    let trace = Sandbox::new()
        .status(7)
        .trace(&[&*built("script"), &first, second]);
    assert_honest_times(
        trace
            .counts(501)
            .has_calls(&[WORK_FOUND[0], "later x1: bravo"]),
    );
    let [first, second] = trace.processes() else {
        panic!("{}", trace.report["processes"])
    };
    assert_eq!(first["pid"], second["pid"]);
}

#[test]
fn a_device_fault_is_named_and_loses_no_launch() {
    let trace = Sandbox::new()
        .status(7)
        .script(&format!("{WORK} range last [ launch faulty ] sync exit 7"));
    assert_honest_times(
        trace
            .counts(501)
            .has_problem("device_fault", "")
            .has_problem("untimed", ""),
    );
}

#[test]
fn after_a_crash_the_summary_ends_with_the_last_launches_of_each_stream() {
    let text = format!("{WORK} stream launch bravo stream launch charlie abort");
    let summary = Sandbox::new()
        .status(134)
        .script(&text)
        .outcome
        .stderr
        .to_lowercase();
    let (_, end) = summary.rsplit_once("last launches").expect(&summary);
    assert!(
        ["alpha", "bravo", "charlie"]
            .iter()
            .all(|kernel| end.contains(kernel)),
        "{summary}"
    );
}

#[test]
fn the_summary_has_what_a_thread_launches_while_the_program_succeeds() {
    for _ in 0..10 {
        let text = format!("init forever [ range other [ launch bravo ] ] {WORK} exit 0");
        let trace = Sandbox::new().script(&text);
        let printed = trace.outcome.stderr.replace(',', "");
        assert_has(
            &printed,
            &format!(" · {} kernels · ", trace.total("kernels")),
        );
    }
}

#[test]
fn exit_while_another_thread_launches() {
    for _ in 0..10 {
        let text = format!("init forever [ range other [ launch bravo ] ] {WORK} exit 7");
        let trace = Sandbox::new().status(7).script(&text);
        assert_eq!(trace.call("work")["count"], 500);
        // The end may fall inside the other thread's launch, after the GPU has recorded it.
        if trace.report["complete"] == false {
            trace.has_problem("unseen_launch", "bravo 1 time");
        }
        assert_honest_times(&trace);
    }
}

fn waiting(sandbox: &Sandbox, prelude: &str) -> Running {
    let text = format!("{prelude} {WORK} print ready await_input");
    sandbox.start_traced(&[built("script"), text]).ready()
}

#[test]
fn a_signal_reaches_the_program_and_leaves_a_trace() {
    type Send = fn(Running, Signal) -> Running;
    let ways: [(Send, Signal); 4] = [
        (Running::signal_group, Signal::INT),
        (Running::signal, Signal::INT),
        (Running::signal, Signal::TERM),
        (Running::signal, Signal::HUP),
    ];
    for (send, signal) in ways {
        let number = signal.as_raw();
        for (prelude, status) in [
            (String::new(), 128 + number),
            (format!("handle {number} 7"), 7),
        ] {
            let sandbox = Sandbox::new();
            let outcome = send(waiting(&sandbox, &prelude), signal)
                .ended()
                .finish()
                .exits(status);
            Trace::read(sandbox, "out.ltrace", outcome)
                .counts(500)
                .has_calls(WORK_FOUND);
        }
    }
}

fn journal_directory(sandbox: &Sandbox) -> String {
    let found = sandbox.run(&["find", ".", "-name", "*.ltj", "-printf", "%h"]);
    found.exits(0).stdout
}

#[test]
fn the_journals_open_after_launchtrace_is_killed() {
    let sandbox = Sandbox::new();
    let outcome = waiting(&sandbox, "")
        .signal(Signal::KILL)
        .ended()
        .finish()
        .exits(-9);
    let directory = journal_directory(&sandbox);
    let trace = Trace::read(sandbox, &directory, outcome);
    trace.counts(500).has_calls(WORK_FOUND);
    trace
        .sandbox
        .launchtrace(&["pack", &directory, "-o", "rescued.ltrace"])
        .exits(0);
    Trace::read(trace.sandbox, "rescued.ltrace", trace.outcome)
        .counts(500)
        .has_calls(WORK_FOUND);
}

#[test]
fn the_journal_of_a_running_program_opens_and_is_not_complete() {
    let sandbox = Sandbox::new();
    let running = waiting(&sandbox, "");
    let directory = journal_directory(&sandbox);
    let trace = Trace::read(sandbox, &directory, Default::default());
    trace
        .is_complete(false)
        .has_problem("still_running", "")
        .has_calls(WORK_FOUND);
    running.finish().exits(0);
}

#[track_caller]
fn assert_ran_on_and_is_marked(trace: &Trace, cause: &str) {
    assert_eq!(trace.outcome.stdout, "done\n");
    trace
        .is_complete(false)
        .has_problem("journal_stopped", cause);
    assert!((1..100_000).contains(&trace.total("kernels")));
}

#[test]
fn a_file_size_limit_stops_the_trace_and_not_the_program() {
    let trace = Sandbox::new().shell(&format!(r#"ulimit -f 2048; "$0" '{MUCH_WORK}'"#));
    assert_ran_on_and_is_marked(&trace, "too large");
}

#[test]
fn a_file_size_limit_of_zero_leaves_a_mark() {
    let trace = Sandbox::new()
        .status(125)
        .shell(&format!(r#"ulimit -f 0; "$0" '{WORK} print done'"#));
    assert_eq!(trace.is_complete(false).outcome.stdout, "done\n");
}

fn on_poor_disk(kind: &str) -> Sandbox {
    Sandbox::new()
        .env("LD_PRELOAD", built("poor_disk.so"))
        .env("POOR_DISK", kind)
}

#[test]
fn a_full_disk_stops_the_trace_and_not_the_program() {
    assert_ran_on_and_is_marked(&on_poor_disk("full").script(MUCH_WORK), "No space");
}

#[test]
fn without_shared_mappings_writes_keep_every_launch() {
    let trace = on_poor_disk("no-mappings")
        .status(137)
        .script("launch alpha close_files repeat 9999 [ range work [ launch alpha ] ] raise 9");
    trace.counts(10_000);
    trace.outcome.says("refused a shared mapping");
}

#[test]
fn a_program_may_close_every_descriptor() {
    let text = "launch alpha close_files repeat 20000 [ range work [ launch alpha ] ]";
    Sandbox::new().script(text).is_exact(20_001);
}
