//! A call's streams, dependencies, allocations and graph work, in each verb.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, built, script};
use crate::trace::{Trace, list, text};

const TWO_STREAMS: &str = "stream name_stream side stream name_stream main";
const FORK: &str = "launch alpha record a on side await a launch bravo record b on main";

/// Such as `side 1 after [1]`, for each step.
fn order(trace: &Trace, call: &str) -> Vec<String> {
    let steps = list(&trace.call(call)["steps"]).iter();
    let place =
        |step: &serde_json::Value| format!("{} {}", text(&step["stream_role"]), step["after"]);
    steps.map(place).collect()
}

fn compare(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(script);
    let other = new.sandbox.path(&new.path);
    let arguments = ["compare", &old.path, other.to_str().unwrap()];
    old.sandbox.launchtrace(&arguments).exits(0).stdout
}

#[track_caller]
fn rule(keys: &str, program: &str, status: i32) -> String {
    let trace = script(program);
    let rules = format!("[[call]]\nname = 'sort'\n{keys}");
    std::fs::write(trace.sandbox.path("r.toml"), rules).unwrap();
    let arguments = ["check", "--rules", "r.toml", &trace.path];
    trace.sandbox.launchtrace(&arguments).exits(status).stdout
}

#[test]
fn events_give_dependencies_and_handles_do_not_matter() {
    let trace = script(&format!(
        "repeat 3 [ {TWO_STREAMS} range sort [ {FORK} await b launch charlie ] ]"
    ));
    trace.has_calls(&["sort x3: alpha bravo charlie"]);
    assert_eq!(order(&trace, "sort"), ["main []", "side 1 [1]", "main [2]"]);
}

#[test]
fn only_a_blocking_stream_is_ordered_with_the_legacy_one() {
    let after_legacy = |stream| {
        let program = format!("init range sort [ launch alpha {stream} launch bravo ]");
        order(&script(&program), "sort")
    };
    assert_eq!(after_legacy("blocking_stream"), ["default []", "main [1]"]);
    assert_eq!(after_legacy("stream"), ["default []", "main []"]);
}

#[test]
fn a_call_on_one_stream_has_no_column_for_it() {
    let shown = script("stream range sort [ launch alpha launch bravo ]").show(&[]);
    assert!(
        !shown.contains("stream") && !shown.contains("after"),
        "{shown}"
    );
}

#[test]
fn compare_names_each_difference_beside_the_steps() {
    let sort = |inside: &str, times| {
        format!("{TWO_STREAMS} repeat {times} [ range sort [ {FORK} {inside} launch charlie ] ]")
    };
    let joined = sort("await b", 2);
    for (other, difference) in [
        (sort("", 2), "no longer after 2, bravo"),
        (sort("await b", 200), "count: ×2 → ×200"),
        (
            sort("await b allocate 4", 2),
            "allocations: none → 1 (4 MiB)",
        ),
    ] {
        let report = compare(&joined, &other);
        assert_has(&report, difference);
        assert!(!report.contains("same"), "{report}");
    }
    assert_has(&compare(&joined, &joined), "same");
}

#[test]
fn a_first_instance_that_allocates_folds_with_the_rest() {
    let trace = script(
        "allocate 1 range sort [ allocate 2 launch alpha ] repeat 3 [ range sort [ launch alpha ] ]",
    );
    trace.has_calls(&["sort x4: alpha"]);
    let sort = trace.call("sort");
    assert_eq!(sort["allocations"]["count"], 0);
    assert_eq!(sort["allocations"]["first"]["bytes"], 2 << 20);
    assert_eq!(sort["before"]["allocations"]["total"]["bytes"], 1 << 20);
    assert_has(&trace.show(&[]), "in the first: 1 allocation (2 MiB");
}

#[test]
fn rules_bound_what_each_instance_uses() {
    let warming = "range sort [ allocate 2 launch alpha ] repeat 3 [ range sort [ launch alpha ] ]";
    assert_has(&rule("allocations = 0", warming, 1), "1 allocation");
    rule("allocations = 0\nskip_first = 1", warming, 0);
    rule("allocated_bytes = { max = 2097152 }", warming, 0);
    rule("allocated_bytes = { max = 2097151 }", warming, 1);
    let nested = "range sort [ range inner [ allocate 1 launch alpha ] ]";
    rule("allocations = 0", nested, 1);
    let forked = format!("{TWO_STREAMS} range sort [ {FORK} await b ]");
    assert_has(&rule("streams = 1", &forked, 1), "2 streams");
    let rebuilt = "range sort [ capture g [ launch alpha ] replay g ]";
    rule("instantiations = 0", rebuilt, 1);
    rule("mode = 'direct'\ninstantiations = 1", rebuilt, 0);
}

#[test]
fn a_call_that_launches_nothing_is_counted() {
    let program = "launch alpha repeat 3 [ range sort [ ] ]";
    rule("kernels = 0\ninstances = 3", program, 0);
    rule("kernels = 1", program, 1);
    let trace = script(program);
    assert_eq!(trace.call("sort")["count"], 3);
    assert!(!trace.show(&[]).contains("sort"));
}

#[test]
fn a_domain_chooses_its_ranges_over_the_cub_calls_inside() {
    let program = "range outer [ cudf gather [ cccl cub::Scan [ launch alpha ] launch bravo ] ]";
    let trace = script(program).with(&["--call", "libcudf@*"]);
    trace.has_calls(&["outer/gather x1: alpha bravo"]);
    let mistyped = ["show", &trace.path, "--call", "cudf@*"];
    trace.sandbox.launchtrace(&mistyped).says("libcudf");
}

#[test]
fn rows_have_roles_and_an_instances_usage() {
    let sandbox = Sandbox::new();
    let program = format!("{TWO_STREAMS} range sort [ allocate 1 {FORK} await b ]");
    let trace = sandbox.trace(&[built("script"), program]);
    let arguments = ["export", &trace.path, "--format", "csv", "-o", "-"];
    let csv = trace.sandbox.launchtrace(&arguments).exits(0).stdout;
    let rows = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(','))));
    let column = |name| {
        let position = rows[0]
            .iter()
            .position(|found| found.trim_matches('"') == name)
            .unwrap();
        json!(Vec::from_iter(rows[1..].iter().map(|row| row[position])))
    };
    assert_eq!(column("stream_role"), json!(["main", "side 1"]));
    assert_eq!(column("after"), json!(["", "1"]));
    assert_eq!(column("allocated_bytes"), json!(["1048576", ""]));
}
