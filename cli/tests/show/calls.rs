//! How calls are found, and what they hold.

use serde_json::{Value, json};

use super::{json as report, kernels, list};

/// Name, mode, count and steps of each call that launches a kernel.
fn sequences(report: &Value) -> Vec<Value> {
    let step = |step: &Value| {
        json!([
            step["kind"],
            step["full_name"],
            step["grid"],
            step["block"],
            step["registers"]
        ])
    };
    let calls = list(report, "calls")
        .iter()
        .filter(|call| call["kernels"] != 0);
    let sequence = |call: &Value| {
        json!([
            call["name"],
            call["mode"],
            call["count"],
            list(call, "steps").iter().map(step).collect::<Value>()
        ])
    };
    calls.map(sequence).collect()
}

#[test]
fn a_replay_has_the_steps_of_the_direct_call_and_capturing_counts_nothing() {
    let sorts = report("sorts", &[]);
    let [direct, replay, ..] = list(&sorts, "calls")
        .iter()
        .filter(|call| call["name"] == "cub::DeviceRadixSort")
        .collect::<Vec<_>>()[..]
    else {
        panic!("{sorts}");
    };
    let counts = |call: &Value| {
        json!([
            call["mode"],
            call["count"],
            call["kernels"],
            call["memsets"]
        ])
    };
    assert_eq!(counts(direct), json!(["direct", 1, 6, 6]));
    assert_eq!(counts(replay), json!(["replay", 3, 6, 6]));
    assert_eq!(sequences(&sorts)[0][3], sequences(&sorts)[1][3]);
    assert_eq!(
        sorts["totals"],
        json!({"kernels": 98, "confirmed": 98, "memsets": 30, "copies": 11, "syncs": 16, "graph_launches": 6})
    );
}

#[test]
fn every_timing_mode_gives_the_same_sequences() {
    let usual = sequences(&report("sorts", &[]));
    assert_eq!(sequences(&report("sorts-all", &[])), usual);
    assert_eq!(sequences(&report("sorts-none", &[])), usual);
}

#[test]
fn a_missing_time_is_null() {
    let untimed = report("sorts-none", &["--only", "cub::*"]);
    assert_eq!(
        (&untimed["complete"], &untimed["totals"]["confirmed"]),
        (&json!(true), &json!(0))
    );
    for call in list(&untimed, "calls") {
        assert!(call["span_ns"].is_null() && call["busy_ns"].is_null());
        assert!(
            kernels(call)
                .all(|step| step["time_ns"].is_null() && step["registers_allocated"].is_null())
        );
    }
}

#[test]
fn stacks_find_the_calls_that_ranges_mark() {
    let (marked, unmarked) = (report("sorts5", &[]), report("sorts5-stacks", &[]));
    assert_eq!(sequences(&unmarked)[..4], sequences(&marked)[..4]);
    let first = list(&unmarked, "calls")
        .iter()
        .find(|call| call["kernels"] != 0)
        .unwrap();
    assert_eq!(
        json!([first["found_by"], first["count"], first["source"]["line"]]),
        json!(["stack", 5, 52])
    );
}

#[test]
fn call_chooses_a_function_or_a_range() {
    let by_function = sequences(&report("seg-lrb-stacks", &["--call", "lrb::sort*"]));
    let by_range = sequences(&report("seg-lrb", &[]));
    assert_eq!(by_function.len(), 2);
    for (function, range) in by_function.iter().zip(&by_range) {
        assert_eq!(
            function.as_array().unwrap()[1..],
            range.as_array().unwrap()[1..]
        );
    }
    let whole = report("seg-cub", &["--call", "skewed", "--only", "skewed"]);
    assert_eq!(
        json!([whole["calls"][0]["count"], whole["calls"][0]["kernels"]]),
        json!([1, 20])
    );
}

#[test]
fn a_read_back_and_its_synchronise_are_one_wait() {
    let cub = report("seg-cub", &["--only", "cub::*"]);
    let kinds: Value = list(&cub["calls"][0], "steps")
        .iter()
        .map(|step| step["kind"].clone())
        .collect();
    assert_eq!(
        kinds,
        json!(["kernel", "kernel", "copy", "sync", "kernel", "kernel"])
    );
    assert_eq!(
        json!([cub["problems"][0]["kind"], cub["problems"][0]["call"]]),
        json!(["capture_failed", "skewed › cub::DeviceSegmentedSort"])
    );
}

#[test]
fn a_range_that_holds_calls_has_inclusive_totals() {
    let torch = report("torch", &[]);
    let direct = list(&torch, "ranges")
        .iter()
        .find(|range| range["path"] == json!(["direct"]))
        .unwrap();
    assert_eq!(
        json!([
            direct["calls"],
            direct["totals"]["kernels"],
            direct["totals"]["copies"]
        ]),
        json!([1, 7, 1])
    );
}

#[test]
fn a_killed_program_is_complete_and_a_launch_from_the_device_is_not() {
    let killed = report("endings-by_sigkill", &["--summary"]);
    assert_eq!(
        json!([killed["complete"], killed["totals"]["kernels"]]),
        json!([true, 500])
    );
    let parent = report("device_kernels-direct", &[]);
    assert_eq!(
        json!([parent["complete"], parent["problems"][0]["kind"]]),
        json!([false, "device_launch"])
    );
}
