//! `--timing sampled`. Every kernel of the stand-in takes 1 µs, so any other time is a false one.

use serde_json::Value;

use crate::sandbox::{Sandbox, built, cupti, script};
use crate::trace::{Trace, list};

const SORT: &str = "range sort [ launch alpha launch bravo launch charlie ]";

/// Traces a script whose counts are exact, and none of whose times is false or lost.
#[track_caller]
fn sampled(text: &str, kernels: u64) -> Trace {
    let trace = Sandbox::new().flags("--timing sampled").script(text);
    assert_eq!(trace.counts(kernels).problems(), [""; 0]);
    let steps = list(&trace.report["calls"])
        .iter()
        .flat_map(|call| list(&call["steps"]));
    for step in steps.filter(|step| step["kind"] == "kernel") {
        let times = ["first", "min", "max"].map(|key| &step["time_ns"][key]);
        assert!(
            times.iter().all(|time| time.is_null() || *time == 1000),
            "{step}"
        );
        assert_eq!(step["untimed"], 0);
    }
    trace
}

fn timed_share(trace: &Trace) -> f64 {
    trace.total("confirmed") as f64 / trace.total("kernels") as f64
}

fn samples(times: &Value) -> u64 {
    times["samples"].as_u64().unwrap_or(0)
}

#[test]
fn a_short_run_is_timed_throughout() {
    let trace = sampled(&format!("repeat 100 [ {SORT} ]"), 300);
    assert_eq!(trace.is_exact(300).processes()[0]["timing"], "sampled");
}

#[test]
fn a_long_run_thins_out_to_whole_calls_all_along() {
    let trace = sampled(&format!("repeat 20000 [ {SORT} ]"), 60_000);
    assert!(
        (0.025..0.055).contains(&timed_share(&trace)),
        "{}",
        timed_share(&trace)
    );
    let call = trace.call("sort");
    let timed = samples(&call["span_ns"]) + 1;
    assert_eq!(3 * timed, trace.total("confirmed"));
    assert_eq!(call["steps"][2]["skipped"], 20_000 - timed);
    let exported =
        trace
            .sandbox
            .launchtrace(&["export", "out.ltrace", "--format", "csv", "-o", "-"]);
    let rows = exported.exits(0).stdout;
    let time = rows
        .split(',')
        .position(|name| name == "\"time_ns\"")
        .unwrap();
    for tenth in Vec::from_iter(rows.lines().skip(1)).chunks(6_000) {
        assert!(
            tenth
                .iter()
                .any(|row| row.split(',').nth(time) == Some("1000"))
        );
    }
    assert!(trace.show(&[]).contains("instances timed"));
}

#[test]
fn totals_are_estimated_and_say_so() {
    let trace = sampled(&format!("repeat 5000 [ {SORT} ]"), 15_000).with(&["--by-kernel"]);
    let kernel = &trace.report["kernels"][0];
    assert_eq!(kernel["total_ns"], 5_000_000);
    assert_eq!(kernel["total_is_estimate"], true);
    assert!(trace.show(&["--by-kernel"]).contains("≈ 5.00 ms"));
}

#[test]
fn phases_still_show() {
    let phase = |grid| format!("repeat 3000 [ range sort [ grid {grid} launch alpha ] ]");
    let trace = sampled(&[8, 64, 8].map(phase).join(" "), 9000);
    let phases = list(&trace.call("sort")["phases"]);
    assert_eq!(
        Vec::from_iter(phases.iter().map(|it| &it["count"])),
        [3000; 3]
    );
    assert!(phases.iter().all(|it| samples(&it["span_ns"]) > 0));
}

#[test]
fn grids_that_follow_the_data_thin_out_and_a_new_size_is_timed() {
    let turn = |grid| format!("grid {grid} repeat 4 [ {SORT} ] ");
    let turns = String::from_iter((1000..2000).map(turn));
    let trace = sampled(&format!("{turns} grid 5 {SORT}"), 12_003);
    assert!(timed_share(&trace) < 0.15, "{}", timed_share(&trace));
    let split = trace.with(&["--split"]);
    let last = list(&split.report["calls"]).last().unwrap();
    assert!(
        last["count"] == 1 && last["span_ns"]["first"].is_u64(),
        "{last}"
    );
}

#[test]
fn no_step_of_a_loop_is_passed_over_for_good() {
    let calls: String = ('a'..='p')
        .map(|name| format!("range {name} [ repeat 8 [ launch alpha ] ] "))
        .collect();
    let trace = sampled(&format!("repeat 2000 [ {calls} ]"), 256_000);
    let early = (1024 + 128) / 128;
    for call in list(&trace.report["calls"]) {
        assert!(
            samples(&call["span_ns"]) > early + 10,
            "{}",
            call["span_ns"]
        );
    }
}

#[test]
fn what_is_new_late_in_a_run_is_timed_whole() {
    let filler = format!("repeat 3000 [ {SORT} ]");
    let late = [
        "range once [ launch alpha launch bravo ]",
        "range sort [ launch novel launch bravo ]",
        "capture g [ range replayed [ launch alpha launch bravo ] ] replay g",
        "range size1 [ launch alpha launch alpha ]",
        "range size2 [ launch alpha ]",
        "sync launch alpha launch bravo sync",
    ];
    let trace = sampled(
        &format!(
            "{filler} {}",
            late.map(|it| format!("{it} {filler} ")).concat()
        ),
        63_011,
    );
    assert_eq!(list(&trace.report["calls"]).len(), 7);
    for call in list(&trace.report["calls"]) {
        assert!(call["span_ns"]["first"].is_u64(), "{call}");
    }
}

#[test]
fn numbered_ranges_and_unmarked_loops_thin_out_too() {
    // The first tenth is timed for being new.
    for text in [
        "repeat 10000 [ push_unique launch alpha pop ]",
        "repeat 5000 [ launch alpha launch bravo sync ]",
    ] {
        let share = timed_share(&sampled(text, 10_000));
        assert!((0.105..0.15).contains(&share), "{share} for {text}");
    }
}

#[test]
fn a_graph_spoils_no_time_when_it_is_launched_untimed() {
    let graphs = format!("capture g [ {SORT} ] capture h [ range rare [ launch delta ] ]");
    let trace = sampled(
        &format!("{graphs} repeat 20 [ replay h repeat 1000 [ replay g ] ]"),
        60_020,
    );
    assert!(
        (0.005..0.04).contains(&timed_share(&trace)),
        "{}",
        timed_share(&trace)
    );
}

#[test]
fn an_update_is_new_only_if_it_changes_the_work() {
    let graphs = "capture g [ launch alpha ] capture same [ launch alpha ] capture other [ range other [ launch bravo ] ]";
    let turns = "repeat 5000 [ update g same replay g ]";
    let trace = sampled(
        &format!("{graphs} {turns} update g other replay g {turns}"),
        10_001,
    );
    assert!(timed_share(&trace) < 0.04, "{}", timed_share(&trace));
    assert_eq!(trace.call("other")["span_ns"]["first"], 1000);
}

#[test]
fn eight_threads_lose_no_time_to_each_other() {
    let each = format!("stream repeat 2000 [ {SORT} replay g ]");
    let trace = sampled(
        &format!(
            "capture g [ range graph [ launch delta ] ] replay g threads 1 [ {each} ] threads 8 [ stream repeat 3000 [ {SORT} ] ]"
        ),
        80_001,
    );
    assert!(timed_share(&trace) < 0.08, "{}", timed_share(&trace));
}

#[test]
fn records_stay_on_while_another_thread_is_held_up_in_a_launch() {
    let each = format!("stream repeat 40 [ launch blocks repeat 200 [ {SORT} ] ]");
    let trace = sampled(&format!("init threads 4 [ {each} ]"), 96_160);
    assert!(timed_share(&trace) < 0.1, "{}", timed_share(&trace));
}

#[test]
fn short_lived_threads_thin_out_too() {
    let trace = sampled(
        "init repeat 40 [ threads 8 [ repeat 100 [ launch alpha ] ] sync ]",
        32_000,
    );
    assert!(timed_share(&trace) < 0.15, "{}", timed_share(&trace));
}

#[test]
fn conditional_nodes_end_the_sampling() {
    let filler = format!("repeat 3000 [ {SORT} ]");
    let trace = sampled(
        &format!(
            "{filler} capture g [ range loop [ launch alpha while 7 [ launch bravo ] ] ] repeat 500 [ replay g sync ]"
        ),
        13_000,
    );
    assert_eq!(samples(&trace.call("loop")["span_ns"]), 499);
}

#[test]
fn an_old_cupti_says_so_and_times_everything() {
    let sandbox = Sandbox::new()
        .env("STANDIN_CUPTI_VERSION", "28")
        .flags("--timing sampled");
    let trace = sandbox.script(&format!("repeat 2000 [ {SORT} ]"));
    trace
        .counts(6000)
        .has_problem("environment", "every kernel is timed");
    assert_eq!(trace.total("confirmed"), 6000);
    assert_eq!(trace.processes()[0]["timing"], "kernels");
}

#[test]
fn calls_and_snapshots_are_those_of_the_default() {
    let text =
        format!("capture g [ {SORT} ] repeat 2000 [ {SORT} memset 8 copy_back replay g sync ]");
    assert_eq!(sampled(&text, 12_000).outlines(), script(&text).outlines());
    let (sandbox, cupti, program) = (Sandbox::new(), cupti(), built("script"));
    for flag in ["--update", "--timing=sampled"] {
        sandbox
            .launchtrace(&[
                "check",
                "--cupti",
                &cupti,
                "--snapshot",
                "s",
                flag,
                "--",
                &program,
                &text,
            ])
            .exits(0);
    }
}

#[test]
fn counters_work_beside_it() {
    let sandbox = Sandbox::new().flags("--timing sampled --counters");
    let trace = sandbox.script(&format!(
        "repeat 3000 [ {SORT} ] repeat 3 [ range late [ launch delta ] ]"
    ));
    assert_eq!(trace.counts(9003).problems(), [""; 0]);
    let step = &trace.call("late")["steps"][0];
    assert_eq!(
        [&step["counters"]["samples"], &step["time_ns"]["samples"]],
        [1, 1]
    );
}
