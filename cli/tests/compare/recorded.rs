//! On recordings from an H200.

use std::path::Path;

use assert_cmd::assert::Assert;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{parse, stdout, warning_kinds};

fn run(traces: &[&str], flags: &[&str]) -> Assert {
    let files: Vec<String> = traces.iter().map(|name| format!("{name}.ltrace")).collect();
    let arguments: Vec<&str> = files
        .iter()
        .map(String::as_str)
        .chain(flags.iter().copied())
        .collect();
    crate::run(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/traces"),
        &arguments,
    )
}

fn text(traces: &[&str], flags: &[&str]) -> String {
    stdout(run(traces, flags))
}

fn report(traces: &[&str]) -> Value {
    parse(&text(traces, &["--json"]))
}

/// The first row whose first side has this call.
fn row<'r>(report: &'r Value, name: &str, mode: &str) -> &'r Value {
    let is_it = |row: &&Value| row["sides"][0]["name"] == name && row["sides"][0]["mode"] == mode;
    report["calls"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_it)
        .unwrap()
}

#[test]
fn cub_meets_lrb_in_its_workload() {
    assert_snapshot!("cub_and_lrb", text(&["seg-cub", "seg-lrb"], &[]));
    let report = report(&["seg-cub", "seg-lrb"]);
    let row = row(&report, "cub::DeviceSegmentedSort", "direct");
    assert_eq!(row["paired_by"], "ranges_and_order");
    assert_eq!(
        (&row["sides"][1]["name"], &row["sides"][1]["mode"]),
        (&json!("lrb::sort"), &json!("direct"))
    );
    let diff = &row["diffs"][0];
    assert_eq!(
        [&diff["removed"], &diff["added"], &diff["changed"]],
        [6, 8, 0]
    );
    assert_eq!(diff["span"]["trend"], "faster");
    assert_eq!(report["sides"][0]["problems"][0]["kind"], "capture_failed");
}

#[test]
fn markdown() {
    assert_snapshot!(
        "markdown",
        text(&["seg-cub", "seg-lrb"], &["--format", "markdown"])
    );
}

#[test]
fn three_traces_give_a_table() {
    assert_snapshot!("three", text(&["seg-cub", "seg-radix", "seg-lrb"], &[]));
}

#[test]
fn a_newer_cub_has_other_steps_in_the_radix_sort_and_other_policies_in_the_merge_sort() {
    assert_snapshot!("newer_cub", text(&["sorts", "sorts-newcub"], &[]));
    let report = report(&["sorts", "sorts-newcub"]);
    let counts = |name| {
        ["removed", "added", "changed"]
            .map(|key| row(&report, name, "replay")["diffs"][0][key].clone())
    };
    assert_eq!(counts("cub::DeviceRadixSort"), [6, 5, 6]);
    assert_eq!(counts("cub::DeviceMergeSort"), [0, 0, 9]);
}

#[test]
fn another_specialisation_is_a_change_that_names_its_argument() {
    let against = |change| text(&["gate/baseline", change], &["--only", "*sorts_keys*"]);
    let descending = against("gate/descending");
    assert!(
        descending.contains("differ") && !descending.contains("same"),
        "{descending}"
    );
    assert!(descending.contains("SortOrder)1"), "{descending}");
    assert!(against("gate/more-targets").contains("the same steps"));
}

#[test]
fn calls_that_differ_by_their_key_type_show_it() {
    let text = text(
        &["gate/baseline", "gate/float-keys"],
        &["--only", "*merges*"],
    );
    assert!(text.contains("MergeSort<int>"), "{text}");
    assert!(text.contains("→ cub::DeviceMergeSort<float>"), "{text}");
}

#[test]
fn waits_between_calls_and_globs_that_match_nothing_are_told() {
    let assert = run(
        &["gate/baseline", "gate/wait-between"],
        &["--skip", "setpu"],
    );
    let stderr = String::from_utf8_lossy(&assert.get_output().stderr).into_owned();
    assert!(stderr.contains("--skip 'setpu' matches no call: the nearest name is setup"));
    assert!(stdout(assert).contains("belong to no call differ (A: 2; B: 3)"));
}

#[test]
fn direct_meets_replay() {
    assert_snapshot!("modes", text(&["seg-lrb"], &["--modes"]));
}

#[test]
fn two_calls_of_one_trace() {
    let text = text(&["sorts5"], &["--side", "*Radix*", "--side", "*Merge*"]);
    assert!(
        text.contains(
            "\ncub::DeviceRadixSort → cub::DeviceMergeSort\n  steps: 12 removed, 17 added"
        ),
        "{text}"
    );
}

#[test]
fn calls_found_by_stacks_are_warned_of_and_name_their_line() {
    assert_eq!(
        warning_kinds(&report(&["sorts5", "sorts5-stacks"])),
        ["found_differently"]
    );
    assert!(text(&["sorts5", "sorts5-stacks"], &[]).contains("\n  B at sorts.cu:67\n"));
}

#[test]
fn an_untimed_trace_has_the_same_steps_and_no_time() {
    let report = report(&["sorts-none", "sorts-all"]);
    assert_eq!(warning_kinds(&report), ["timing_differs"]);
    for row in report["calls"].as_array().unwrap() {
        let diff = &row["diffs"][0];
        assert_eq!(
            ["removed", "added", "changed", "retimed"].map(|key| &diff[key]),
            [0; 4]
        );
        assert!(diff["span"].is_null());
    }
}

#[test]
fn an_incomplete_trace_says_so() {
    let text = text(&["sorts", "device_kernels-direct"], &[]);
    assert!(
        text.contains("NOT COMPLETE") && text.contains("\nnot complete: B: "),
        "{text}"
    );
}

#[test]
fn all_shows_set_up_and_text_stays_within_100_columns() {
    assert!(text(&["seg-cub", "seg-lrb"], &["--all"]).contains("\nsetup"));
    for traces in [
        ["seg-cub", "seg-radix"],
        ["sorts", "sorts-newcub"],
        ["torch", "sorts5-stacks"],
    ] {
        for line in text(&traces, &["--all"]).lines() {
            assert!(line.chars().count() <= 100, "{line}");
        }
    }
}

#[test]
fn bad_usage_names_its_cause() {
    for (traces, flags, cause) in [
        (&["sorts"][..], &[][..], "--side GLOB twice"),
        (&["sorts", "sorts5"], &["--side", "*"], "one --side each"),
        (
            &["sorts"],
            &["--side", "*", "--side", "lrb*"],
            "'lrb*' matches no call",
        ),
        (&["sorts", "sorts5"], &["--only", "lrb*"], "leave no call"),
        (&["sorts", "absent"], &[], "cannot read absent.ltrace"),
    ] {
        let assert = run(traces, flags).code(2).stdout("");
        let stderr = String::from_utf8_lossy(&assert.get_output().stderr);
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn phases_that_are_not_equally_many_are_shown_and_not_judged() {
    let traces = [
        "calls/unmarked-benchmark",
        "calls/unmarked-steady_benchmark",
    ];
    let pairs = report(&traces)["calls"][2]["diffs"][0]["phases"].clone();
    let spans = Vec::from_iter(pairs.as_array().unwrap().iter().map(|it| &it["span"]));
    assert_eq!(spans, [&Value::Null; 4]);
    assert!(text(&traces, &[]).contains("48.6–209.3 µs in 4 phases"));
    let split = text(&[traces[0]; 2], &["--split"]);
    assert!(
        split.contains("in 3 phases") && split.contains("×120"),
        "{split}"
    );
}

#[test]
fn only_the_phase_that_changed_is_marked_whatever_their_counts() {
    let traces = [
        "calls/unmarked-benchmark",
        "calls/unmarked-changed_benchmark",
    ];
    let diff = &report(&traces)["calls"][2]["diffs"][0];
    let is_slower = |pair: &Value| pair["span"]["trend"] == "slower";
    let slower = Vec::from_iter(diff["phases"].as_array().unwrap().iter().map(is_slower));
    assert_eq!(slower, [false, true, false, false]);
    assert_eq!(diff["retimed"], 0);
    assert_snapshot!("phases", text(&traces, &[]));
}

#[test]
fn a_span_that_leaves_out_an_upload_is_a_lower_bound_and_is_not_judged() {
    let traces = ["spans/kernel", "spans/upload-0.1"];
    let report = parse(&text(&traces, &["--json"]));
    assert_eq!(report["calls"][0]["diffs"][0]["span"], Value::Null);
    assert!(warning_kinds(&report).contains(&"untimed_transfers"));
    assert!(text(&traces, &[]).contains("≥ "));

    let timed = parse(&text(&["spans/kernel", "spans/upload"], &["--json"]));
    assert_eq!(timed["calls"][1]["diffs"][0]["span"]["trend"], "slower");
}
