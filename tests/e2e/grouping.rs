//! Calls of programs that were not written for a tracer: loops, numbered ranges, windows and phases.

use serde_json::{Value, json};

use crate::sandbox::{Outcome, Sandbox, assert_has, script};
use crate::trace::{Trace, list};

fn check(trace: &Trace, options: &[&str]) -> Outcome {
    let arguments = [&["check", "--snapshot", "s.snap", &trace.path], options].concat();
    trace.sandbox.launchtrace(&arguments)
}

fn requests(count: u32, body: &str) -> String {
    let request = |number| format!("range request{number} [ {body} ] ");
    (1..=count).map(request).collect()
}

#[test]
fn unmarked_work_ends_at_its_threads_next_wait_marked_call_or_graph_launch() {
    script(
        "capture g [ launch echo ] launch alpha aside [ stream launch bravo ] sync_stream \
         launch bravo range marked [ launch alpha ] launch charlie replay g \
         launch delta threads 1 [ sync ] launch alpha",
    )
    .has_calls(&[
        "alpha x1: alpha bravo sync",
        "bravo x1: bravo",
        "marked x1: alpha",
        "charlie x1: charlie",
        "graph: echo replay x1: echo",
        "delta x1: delta alpha",
    ]);
}

#[test]
fn side_streams_in_a_few_turns_make_no_loop_of_a_few_turns() {
    let turn = "launch alpha launch bravo sync_stream";
    let trace = script(&format!(
        "stream repeat 4 [ aside [ stream launch charlie ] repeat 5 [ {turn} ] ]"
    ));
    assert_eq!(trace.report["loops"], json!([]));
    assert_eq!(trace.call("alpha")["count"], 16);
}

#[test]
fn a_loop_is_counted_in_turns_however_often_each_waits() {
    let turn = "launch alpha launch bravo sync launch charlie sync";
    let trace = script(&format!(
        "launch fill sync repeat 12 [ {turn} ] launch drain sync"
    ));
    let found = &trace.report["loops"][0];
    assert_eq!(
        json!([found["turns"], found["kernels"], found["syncs"]]),
        json!([12, 3, 2])
    );
    assert_has(
        &trace.show(&[]),
        "A loop of 12 turns. Each turn: 3 kernels, 2 syncs",
    );
    for no_loop in [
        "repeat 12 [ launch alpha sync ]",
        "repeat 12 [ range step [ launch alpha ] ]",
    ] {
        assert_eq!(script(no_loop).report["loops"], json!([]));
    }
}

#[test]
fn variants_say_how_they_differ_and_other_calls_stay_apart() {
    let usual = "launch alpha launch bravo launch charlie launch delta";
    let trace = script(&format!(
        "repeat 5 [ range step [ {usual} ] ] range step [ memset 4 {usual} ] \
         range step [ launch alpha launch charlie launch delta ] range step [ launch echo ] \
         range step [ launch alpha launch bravo launch charlie block 64 launch delta ]"
    ));
    let text = trace.show(&[]);
    assert_has(
        &text,
        "step  ×8   4 kernels (exactly these steps in 5 of them)",
    );
    assert_has(&text, "variant ×1: starts with memset");
    assert_has(&text, "variant ×1: lacks step 2");
    assert_has(&text, "variant ×1: has block 64 for step 4");
    assert_has(&text, "step  ×1   1 kernel");
    assert_eq!(trace.outlines().len(), 5);
    assert!(!trace.show(&["--all"]).contains("variant"));
}

#[test]
fn merged_ranges_fold_and_rows_keep_their_names() {
    let trace = script(&requests(8, "cccl sort [ launch alpha ]"));
    let text = trace.show(&[]);
    assert_has(&text, "request* › sort  ×8");
    assert_has(&text, "--merge 'request*'");
    let trace = trace.with(&["--merge", "request*"]);
    trace.has_calls(&["request*/sort x8: alpha"]);
    let rows = trace.show(&["--merge", "request*", "--launches", "--json"]);
    let rows: Value = serde_json::from_str(&rows).unwrap();
    assert_eq!(rows["launches"][7]["path"], json!(["request8"]));
    let export = ["export", &trace.path, "--merge", "request*", "-o", "t.csv"];
    trace.sandbox.launchtrace(&export).exits(0);
    assert_has(
        &std::fs::read_to_string(trace.sandbox.path("t.csv")).unwrap(),
        "request8",
    );
    let slip = trace
        .sandbox
        .launchtrace(&["show", &trace.path, "--merge", "reqest*"]);
    slip.says("--merge 'reqest*' matches no range");
}

#[test]
fn a_snapshot_remembers_merges_and_the_window() {
    let program = |count, body| format!("launch fill profiled [ {} ]", requests(count, body));
    let trace = script(&program(3, "launch alpha"));
    check(
        &trace,
        &[
            "--update",
            "--merge",
            "request*",
            "--profiler-window",
            "--ignore",
            "counts",
        ],
    )
    .exits(0);
    check(&trace, &["--merge", "other*"])
        .exits(2)
        .says("was written with --merge 'request*'");
    let longer = trace
        .sandbox
        .script(&format!("launch other {}", program(9, "launch alpha")));
    check(&longer, &[]).exits(0);
    let changed = longer.sandbox.script(&program(3, "launch bravo"));
    check(&changed, &[]).exits(1);
}

#[test]
fn the_window_is_mentioned_and_can_be_selected() {
    let turns = |count| format!("repeat {count} [ launch alpha sync ]");
    let (before, inside) = (turns(10), turns(3));
    let graph = "capture g [ range node [ launch bravo ] ] replay g";
    let trace = script(&format!(
        "{graph} {before} profiled [ {inside} replay g ] {before} replay g"
    ));
    assert_has(
        &trace.show(&[]),
        "4 of the kernels are between cudaProfilerStart",
    );
    let trace = trace.with(&["--profiler-window"]);
    trace.has_calls(&["alpha x3: alpha sync", "node replay x1: bravo"]);
    let rows = trace.show(&["--profiler-window", "--launches"]);
    assert_eq!(rows.matches("bravo").count(), 1);
}

#[test]
fn a_window_that_never_opens_passes_no_check() {
    let trace = script("range step [ launch alpha ]");
    let outcome = check(&trace, &["--update", "--profiler-window"]).exits(2);
    assert_has(&outcome.stdout, "never calls cudaProfilerStart");
}

#[test]
fn only_a_lone_started_range_covers_other_threads() {
    let worker = "threads 1 [ launch bravo ]";
    let covered = script(&format!("start job launch alpha {worker} end job"));
    covered.has_calls(&["job x1: alpha", "job/bravo x1: bravo"]);
    assert_eq!(covered.report["notes"], json!([]));
    for beside in [
        format!("range job [ launch alpha {worker} ]"),
        format!("start other start job launch alpha {worker} end job end other"),
    ] {
        let trace = script(&beside);
        assert_eq!(trace.call("job")["kernels"], 1);
        let rule = "[[call]]\nname = 'job'\nkernels = 1\n";
        std::fs::write(trace.sandbox.path("r.toml"), rule).unwrap();
        let checked = trace
            .sandbox
            .launchtrace(&["check", "--rules", "r.toml", &trace.path]);
        assert_has(&checked.exits(0).stdout, "other threads launched 1 kernel");
        assert_has(
            &trace.show(&[]),
            "Other threads launched 1 kernel in no range during job",
        );
    }
}

fn phase_counts(trace: &Trace, name: &str) -> Value {
    let phases = trace.call(name)["phases"].as_array().into_iter().flatten();
    phases.map(|phase| phase["count"].clone()).collect()
}

#[test]
fn another_stream_or_set_up_work_begins_a_phase() {
    let state = |count| format!("repeat {count} [ range step [ launch alpha ] ]");
    let (first, second) = (state(12), state(20));
    for (between, counts) in [
        ("stream", json!([12, 20])),
        ("launch fill", json!([12, 20])),
        ("memset 4", json!([12, 20])),
        ("sync", json!([])),
    ] {
        let trace = script(&format!("stream {first} {between} {second}"));
        assert_eq!(phase_counts(&trace, "step"), counts, "{between}");
    }
}

#[test]
fn a_warm_up_or_a_grid_that_keeps_changing_makes_no_phases() {
    let step = "range step [ launch alpha ]";
    for program in [
        format!("repeat 2 [ {step} ] grid 64 repeat 50 [ {step} ]"),
        format!("repeat 30 [ grid 8 {step} grid 64 {step} ]"),
    ] {
        assert_eq!(phase_counts(&script(&program), "step"), json!([]));
    }
}

#[test]
fn processes_are_not_phases() {
    let state = |grid| format!(r#""$0" 'grid {grid} repeat 20 [ range step [ launch alpha ] ]'"#);
    let trace = Sandbox::new().shell(&format!("{}; {}", state(8), state(64)));
    assert_eq!(trace.call("step")["count"], 40);
    assert_eq!(phase_counts(&trace, "step"), json!([]));
}

#[test]
fn grids_make_phases_without_any_timing() {
    let direct = "repeat 20 [ range step [ launch alpha ] ]";
    let replays = |graph| {
        format!("capture {graph} [ range node [ launch alpha ] ] repeat 30 [ replay {graph} ]")
    };
    let program = format!(
        "{direct} {} grid 4000 {direct} {}",
        replays("g"),
        replays("h")
    );
    let trace = Sandbox::new().flags("--timing none").script(&program);
    for (name, count) in [("step", 20), ("node", 30)] {
        let phases = list(&trace.call(name)["phases"]).iter();
        let phases: Value = phases
            .map(|it| json!([it["count"], it["largest_grid"][0]]))
            .collect();
        assert_eq!(phases, json!([[count, 1], [count, 4000]]));
    }
    let waves = &trace.call("step")["steps"][0]["waves_range"];
    assert!(waves["min"].as_f64() < waves["max"].as_f64());
}
