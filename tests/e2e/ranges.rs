//! NVTX ranges, through NVIDIA's own NVTX.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use launchtrace_format::MAX_TEXT;

use crate::sandbox::{Sandbox, built, script};
use crate::trace::{list, text};

#[test]
fn the_innermost_range_is_the_call_and_the_others_are_its_path() {
    let trace =
        script("range outer [ range middle [ range inner [ launch alpha ] launch bravo ] ]");
    trace
        .is_exact(2)
        .has_calls(&["outer/middle/inner x1: alpha", "outer/middle x1: bravo"]);
    trace
        .with(&["--call", "mid*"])
        .has_calls(&["outer/middle x1: alpha bravo"]);
}

#[test]
fn of_registered_cccl_ranges_the_outermost_is_the_call() {
    let trace = script(
        "range test [ cccl thrust::sort [ launch alpha cccl cub::Sort [ range own [ launch bravo ] ] ] ]",
    );
    trace
        .is_exact(2)
        .has_calls(&["test/thrust::sort x1: alpha bravo"]);
}

#[test]
fn a_range_may_open_before_cuda_starts_and_have_a_wide_name() {
    script("push_wide größe→𝛑 launch alpha pop")
        .is_exact(1)
        .has_calls(&["größe→𝛑 x1: alpha"]);
}

#[test]
fn a_started_range_may_end_on_another_thread() {
    let trace = script(
        "init start phase launch alpha threads 1 [ end phase ] range later [ launch bravo ]",
    );
    trace
        .is_exact(2)
        .has_calls(&["phase x1: alpha", "later x1: bravo"]);
}

#[test]
fn the_payload_extension_closes_ranges_that_the_plain_functions_opened() {
    let trace = script(
        "require_enabled library push first launch alpha pop_payload - \
         start - launch bravo end_payload - range later [ launch charlie ]",
    );
    trace
        .is_exact(3)
        .has_calls(&["first x1: alpha", "- x1: bravo", "later x1: charlie"]);
    assert_eq!(trace.problems(), [""; 0]);
}

#[test]
fn a_range_that_the_payload_extension_opens_is_named_after_its_domain() {
    let trace = script(
        "push outer push_payload - launch alpha pop \
         push_payload pushed launch bravo pop_payload pushed \
         start_payload started launch charlie end_payload started launch delta pop",
    );
    trace.is_exact(4).has_calls(&[
        "outer/payload range x1: alpha",
        "outer/pushed x1: bravo",
        "outer/started x1: charlie",
        "outer x1: delta",
    ]);
    assert_eq!(trace.problems(), [""; 0]);
}

#[test]
fn a_pushed_range_holds_only_its_own_threads_work() {
    let trace =
        script("init range main [ launch alpha threads 1 [ range other [ launch bravo ] ] ]");
    trace
        .is_exact(2)
        .has_calls(&["main x1: alpha", "other x1: bravo"]);
}

#[test]
fn unbalanced_ranges_are_said_and_change_no_count() {
    for text in [
        "pop pop range work [ launch alpha ] pop",
        "push work launch alpha",
    ] {
        script(text)
            .counts(1)
            .has_calls(&["work x1: alpha"])
            .has_problem("unbalanced_ranges", "");
    }
}

#[test]
fn a_range_left_open_by_a_thread_does_not_pass_to_the_next_in_its_lane() {
    let trace = script(
        "init threads 1 [ push first launch alpha ] threads 1 [ range second [ launch bravo ] ]",
    );
    trace
        .counts(2)
        .has_calls(&["first x1: alpha", "second x1: bravo"]);
}

#[test]
fn very_many_and_very_deep_ranges() {
    script("range work [ repeat 200000 [ push_unique pop ] launch alpha ]").is_exact(1);
    script("repeat 100000 [ push_unique ] launch alpha repeat 100000 [ pop ]").counts(1);
}

#[test]
fn a_hostile_name_stays_text() {
    let name = b"a\x1b[2J\x07\r\n\"\\|<script>\xff\xe2\x80\xae z";
    let program = built("script");
    let words = [
        program.as_bytes(),
        b"range $1 [ launch $1 ] cccl $1 [ launch alpha ]",
        name,
    ];
    let trace = Sandbox::new().trace(&words.map(OsStr::from_bytes));
    for call in list(&trace.is_exact(2).report["calls"]) {
        assert_eq!(text(&call["name"]), String::from_utf8_lossy(name));
    }
    let markdown = trace.show(&["--format", "markdown"]);
    assert!(
        !markdown.replace("\\<", "").contains("<script>"),
        "{markdown}"
    );
    for shown in [
        &trace.outcome.stderr,
        &trace.show(&[]),
        &trace.show(&["--launches"]),
        &markdown,
    ] {
        assert!(
            !shown.contains(['\x1b', '\x07', '\r', '\u{202e}']),
            "{shown:?}"
        );
    }
}

#[test]
fn a_long_name_is_cut() {
    let trace = script(&format!("range {} [ launch alpha ]", "n".repeat(100_000)));
    trace.is_exact(1).call(&"n".repeat(MAX_TEXT));
}

#[test]
fn unmarked_work_is_grouped_by_host_waits() {
    let trace = script("repeat 3 [ launch alpha launch bravo sync ] sync");
    let [call] = list(&trace.is_exact(6).report["calls"]) else {
        panic!("{:?}", trace.outlines())
    };
    assert_eq!(call["found_by"], "sync");
    assert!(
        trace.outlines()[0].ends_with("x3: alpha bravo sync"),
        "{:?}",
        trace.outlines()
    );
    trace.outcome.says("--stacks");
}

#[test]
fn ranges_that_launch_nothing_leave_room_for_the_names_of_those_that_do() {
    let trace = script("repeat 20000 [ push_unique pop ] push_unique launch alpha pop");
    let name = trace.counts(1).report["calls"][0]["name"].to_string();
    assert!(name.contains("20000"), "{name}");
}
