//! Programs that were not written for a tracer: the first screen answers, or names the flag.

use serde_json::{Value, json};

use super::{assert_has, first_screen, json as report, list, named, show};

fn unmarked(scenario: &str) -> String {
    format!("calls/unmarked-{scenario}")
}

#[test]
fn a_benchmarks_states_are_phases() {
    let benchmark = report(&unmarked("benchmark"), &[]);
    let phase = |it: &Value| {
        json!([
            it["count"],
            it["span_ns"]["median"].as_u64().unwrap() / 1000
        ])
    };
    let phases: Value = list(named(&benchmark, "hold_stream"), "phases")
        .iter()
        .map(phase)
        .collect();
    assert_eq!(
        phases,
        json!([[300, 62], [400, 48], [100, 209], [120, 205]])
    );
    insta::assert_snapshot!(show(&unmarked("benchmark"), &[]));
}

#[test]
fn a_steady_benchmark_has_no_phases() {
    let steady = report(&unmarked("steady_benchmark"), &[]);
    let call = named(&steady, "hold_stream");
    assert_eq!(json!([call["count"], call["phases"]]), json!([3000, null]));
}

#[test]
fn each_first_screen_answers() {
    for (scenario, answers) in [
        (
            "beside_a_forgotten_stream",
            &["alpha (inferred)  ×20   1 kernel, 1 sync"][..],
        ),
        (
            "uneven_turns",
            &[
                "A loop of 30 turns, of 5–6 kernels. The usual turn: 5 kernels, 2 syncs",
                "variant ×4: adds delta after step 3",
            ],
        ),
        (
            "numbered_requests",
            &["request *  ×40   2 kernels", "--merge 'request *'"],
        ),
        (
            "on_a_worker",
            &[
                "started  ×3   1 kernel",
                "started › bravo (inferred)  ×3",
                "1 kernel in no range during pushed",
            ],
        ),
        (
            "profiler_window",
            &["3 of the kernels are between", "--profiler-window"],
        ),
    ] {
        let screen = first_screen(&unmarked(scenario));
        answers
            .iter()
            .for_each(|answer| assert_has(&screen, answer));
    }
}

#[test]
fn the_flags_that_are_named_do_it() {
    for (scenario, flags, count) in [
        ("numbered_requests", &["--merge", "request *"][..], 40),
        ("profiler_window", &["--profiler-window"], 3),
    ] {
        let report = report(&unmarked(scenario), flags);
        let counts: Value = list(&report, "calls")
            .iter()
            .map(|it| it["count"].clone())
            .collect();
        assert_eq!(counts, json!([count]));
    }
}

#[test]
fn each_instance_of_a_kernel_template_has_the_line_of_its_launch() {
    let lrb = report("seg-lrb-stacks", &["--call", "lrb::sort*"]);
    let tiers = list(&lrb, "calls")
        .iter()
        .flat_map(|call| list(call, "steps"));
    let tiers = tiers.filter(|step| step["base_name"] == "tier_kernel");
    let lines: Value = tiers.map(|step| step["source"]["line"].clone()).collect();
    assert_eq!(lines, json!([143, 144, 145, 143, 144, 145]));
    assert!(!show("seg-lrb-stacks", &[]).contains("tiers.cuh"));
}
