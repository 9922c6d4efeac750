//! PyTorch and JAX.

use serde_json::{Value, json};

use super::{assert_has, first_screen, json as report, list, named, show};

/// `path › name ×count: kernels` for each call inside a range.
fn inside(trace: &str, range: &str) -> Vec<String> {
    let outline = |call: &Value| {
        let parts = list(call, "path").iter().chain([&call["name"]]).skip(1);
        let title = Vec::from_iter(parts.filter_map(Value::as_str)).join(" › ");
        format!("{title} ×{}: {}", call["count"], call["kernels"])
    };
    let report = report(trace, &["--only", range]);
    list(&report, "calls").iter().map(outline).collect()
}

#[test]
fn operators_are_calls_with_cubs_ranges_inside() {
    let expected = [
        "aten::sin ×3: 1",
        "aten::mul_ ×3: 1",
        "aten::sort ×3: 1",
        "aten::sort › cub::DeviceRadixSort ×3: 6",
        "aten::cumsum › cub::DeviceScan::InclusiveScan ×3: 2",
        "aten::sum ×3: 1",
        "aten::item ×3: 0",
    ];
    assert_eq!(inside("calls/models-operators-stacks", "step"), expected);
}

#[test]
fn a_decode_loop_gives_its_turn_and_the_lines_that_wait() {
    let turn = "A loop of 12 turns. Each turn: 29 kernels, 5 copies, 2 syncs";
    let plain = first_screen("calls/models-decode");
    [turn, "--stacks"]
        .iter()
        .for_each(|part| assert_has(&plain, part));
    let screen = first_screen("calls/models-decode-stacks");
    assert_has(&screen, turn);
    let mut waits = screen
        .lines()
        .skip_while(|line| !line.starts_with("waits at"))
        .skip(1);
    for (line, call) in [
        ("models.py:71", "aten::item"),
        ("models.py:68", "aten::is_nonzero"),
    ] {
        let words = Vec::from_iter(waits.next().unwrap().split_whitespace());
        assert_eq!([words[0], words[1], words[6]], [line, "12", call]);
    }
}

#[test]
fn every_wait_is_listed_by_its_line_or_else_by_its_call() {
    for trace in ["calls/models-decode-stacks", "calls/models-decode"] {
        let report = report(trace, &["--waits"]);
        let counts = list(&report, "waits")
            .iter()
            .filter_map(|it| it["count"].as_u64());
        assert_eq!(report["totals"]["syncs"], counts.sum::<u64>());
    }
    insta::assert_snapshot!(show("calls/models-decode-stacks", &["--waits"]));
}

#[test]
fn backward_belongs_to_the_range_of_its_caller() {
    for (trace, range, count) in [
        ("backward", "direct", 5),
        ("backward", "captured", 3),
        ("backward_beside_others", "first", 20),
        ("backward_beside_others", "second", 20),
    ] {
        let trace = format!("calls/models-{trace}");
        assert_eq!(inside(&trace, range), [format!(" ×{count}: 4")]);
    }
    for (range, count) in [("direct", 5), ("captured", 3)] {
        let expected = [
            ("aten::ones_like", 1),
            ("ExpBackward0", 1),
            ("SinBackward0", 2),
        ];
        let expected = expected.map(|(name, kernels)| format!("{name} ×{count}: {kernels}"));
        assert_eq!(inside("calls/models-backward-stacks", range), expected);
    }
}

#[test]
fn the_ranges_of_emit_nvtx_fold_and_rows_keep_their_counters() {
    let annotated = report("calls/models-annotated", &[]);
    assert_eq!(named(&annotated, "aten::sin")["count"], 10);
    assert_has(
        &show("calls/models-annotated", &["--launches", "--json"]),
        "aten::sin, seq = ",
    );
}

#[test]
fn a_jitted_function_is_one_call() {
    let screen = first_screen("calls/jitted");
    assert_has(&screen, "jit_grow  ×4   15 kernels, 5 copies, 4 syncs");
    let jitted = report("calls/jitted", &["--only", "jit_smooth"]);
    let outline = |it: &Value| json!([it["count"], it["kernels"]]);
    let calls: Value = list(&jitted, "calls").iter().map(outline).collect();
    assert_eq!(calls, json!([[1, 28], [3, 28]]));
}

#[test]
fn generic_kernels_begin_with_what_they_do() {
    let kernels = report("calls/models-train-stacks", &["--by-kernel"]);
    let is_generic = |name: &&str| name.contains("elementwise") || name.contains("multi_tensor");
    let names = list(&kernels, "kernels")
        .iter()
        .filter_map(|it| it["name"].as_str());
    let mut names = Vec::from_iter(names.filter(is_generic));
    names.sort_unstable();
    insta::assert_snapshot!(names.join("\n"));
}

#[test]
fn a_first_step_that_sets_up_is_a_turn_and_two_threads_are_no_loop() {
    for trace in ["calls/models-train", "calls/models-train-stacks"] {
        let found = &report(trace, &[])["loops"][0];
        assert_eq!(json!([found["turns"], found["kernels"]]), json!([6, 125]));
    }
    assert_eq!(
        report("calls/models-backward_beside_others", &[])["loops"],
        json!([])
    );
}

#[test]
fn the_operator_of_every_kernel_is_the_one_that_torch_profiler_gave() {
    for (model, expected) in [
        (
            "train",
            include_str!("../../../tests/traces/calls/models-train.operators"),
        ),
        (
            "decode",
            include_str!("../../../tests/traces/calls/models-decode.operators"),
        ),
    ] {
        let report = report(&format!("calls/models-{model}-stacks"), &["--launches"]);
        let kernels = list(&report, "launches")
            .iter()
            .filter(|it| it["kind"] == "kernel");
        let outermost = kernels.map(|it| list(it, "path").first().unwrap_or(&it["call"]));
        assert_eq!(Vec::from_iter(outermost), Vec::from_iter(expected.lines()));
    }
}
