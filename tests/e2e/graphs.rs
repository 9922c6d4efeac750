//! Graphs: a replay counts under the call that was captured, with or without GPU records.

use launchtrace_format::Record;
use launchtrace_format::source::{Reader, Source};

use crate::sandbox::{Sandbox, script};

/// Checks a program with timing and without, which must agree.
#[track_caller]
fn check(text: &str, kernels: u64, calls: &[&str]) {
    script(text).is_exact(kernels).has_calls(calls);
    let untimed = Sandbox::new().flags("--timing none").script(text);
    assert_eq!(
        untimed.counts(kernels).has_calls(calls).total("confirmed"),
        0
    );
}

const SORT: &str = "capture g [ range sort [ launch alpha launch bravo ] ]";

#[test]
fn a_capture_counts_nothing() {
    check(
        &format!("{SORT} range direct [ launch charlie ]"),
        1,
        &["direct x1: charlie"],
    );
}

#[test]
fn a_replay_has_the_steps_of_the_direct_call() {
    let sort = "range sort [ launch alpha memset 64 launch bravo ]";
    check(
        &format!("{sort} capture g [ {sort} range scan [ launch charlie ] ] repeat 3 [ replay g ]"),
        11,
        &[
            "sort x1: alpha memset bravo",
            "sort replay x3: alpha memset bravo",
            "scan replay x3: charlie",
        ],
    );
}

#[test]
fn a_clone_and_nodes_added_by_hand_keep_their_ranges() {
    check(
        &format!("{SORT} clone g h range extra [ add_node h charlie ] replay h replay g"),
        5,
        &["sort replay x2: alpha bravo", "extra replay x1: charlie"],
    );
}

#[test]
fn unmarked_work_is_one_call_for_the_graph() {
    let trace = script("capture g [ launch alpha launch bravo ] replay g replay g");
    assert_eq!(trace.is_exact(4).report["calls"][0]["found_by"], "graph");
    assert!(matches!(&trace.outlines()[..], [only] if only.ends_with("replay x2: alpha bravo")));
}

#[test]
fn replays_after_an_update_show_the_new_work() {
    let new = "capture h [ range new [ launch charlie launch bravo ] ]";
    check(
        &format!("{SORT} replay g {new} update g h replay g replay g"),
        6,
        &[
            "sort replay x1: alpha bravo",
            "new replay x2: charlie bravo",
        ],
    );
}

#[test]
fn an_update_journals_only_the_nodes_that_changed() {
    let graph = |name, middle| {
        format!(
            "capture {name} [ repeat 50 [ launch alpha ] launch {middle} repeat 50 [ launch alpha ] ]"
        )
    };
    let graphs = [
        graph("g", "bravo"),
        graph("same", "bravo"),
        graph("other", "charlie"),
    ]
    .join(" ");
    let trace = script(&format!(
        "{graphs} replay g repeat 9 [ update g same ] replay g update g other replay g"
    ));
    let source = Source::open(&trace.is_exact(303).sandbox.path("out.ltrace")).unwrap();
    let (part, mut nodes) = (&source.processes[0], 0);
    let reader = Reader::new(part, &|| ()).unwrap();
    for lane in part.lanes() {
        reader.lane(lane).for_each(|_, record| {
            let is_node = matches!(
                record,
                Record::GraphNode { .. } | Record::NodeChanged { .. }
            );
            nodes += u64::from(is_node);
        });
    }
    assert_eq!(nodes, 101 + 1);
}

#[test]
fn a_refused_update_changes_nothing() {
    let trace = script(&format!(
        "{SORT} replay g capture h [ launch charlie ] update g h replay g"
    ));
    trace.counts(4).has_calls(&["sort replay x2: alpha bravo"]);
}

#[test]
fn one_node_may_be_changed_or_disabled() {
    let changes = "range sort [ set_node g 1 charlie ] replay g enable_node g 0 0 replay g enable_node g 0 1 replay g";
    check(
        &format!("{SORT} replay g {changes}"),
        7,
        &[
            "sort replay x1: alpha bravo",
            "sort replay x2: alpha charlie",
            "sort replay x1: charlie",
            "sort x1: ",
        ],
    );
}

#[test]
fn child_graphs_count_under_the_calls_captured_in_them() {
    let middle = "capture m [ range before [ launch charlie ] child g ]";
    check(
        &format!(
            "{SORT} {middle} capture top [ child m range after [ launch alpha ] ] replay top replay top"
        ),
        8,
        &[
            "before replay x2: charlie",
            "sort replay x2: alpha bravo",
            "after replay x2: alpha",
        ],
    );
}

fn looping(iterations: u32) -> String {
    let body = format!("while {iterations} [ range body [ launch alpha launch bravo ] ]");
    format!(
        "capture g [ range start [ launch charlie ] {body} range end [ launch delta ] ] repeat 3 [ replay g ]"
    )
}

#[test]
fn each_iteration_of_a_loop_counts() {
    let (start, end) = ("start replay x3: charlie", "end replay x3: delta");
    script(&looping(4))
        .is_exact(30)
        .has_calls(&[start, "body replay x12: alpha bravo", end]);
    script(&looping(0)).is_exact(6).has_calls(&[start, end]);
}

#[test]
fn a_loop_without_gpu_records_is_not_complete() {
    let untimed = Sandbox::new().flags("--timing none").script(&looping(4));
    untimed
        .is_complete(false)
        .has_problem("conditional_unknown", "");
    // After a fault CUPTI keeps its last records back, and the kill takes them.
    let killed = Sandbox::new()
        .status(137)
        .script(&format!("launch faulty {} raise 9", looping(4)));
    killed
        .is_complete(false)
        .has_problem("conditional_unknown", "");
}

#[test]
fn thousands_of_graphs_under_one_handle_never_mix() {
    let once = |name: &str, kernel: &str| {
        format!("capture g [ range {name} [ launch {kernel} ] ] replay g destroy g")
    };
    check(
        &format!(
            "repeat 1500 [ {} {} ]",
            once("odd", "alpha"),
            once("even", "bravo")
        ),
        3000,
        &["odd replay x1500: alpha", "even replay x1500: bravo"],
    );
}

#[test]
fn a_graph_of_ten_thousand_nodes_loses_none() {
    let text =
        "capture g [ repeat 5000 [ range pair [ launch alpha launch bravo ] ] ] replay g replay g";
    check(text, 20_000, &["pair replay x10000: alpha bravo"]);
}

#[test]
fn a_graph_may_be_captured_instantiated_and_replayed_on_different_threads() {
    let text =
        format!("init threads 1 [ {SORT} ] replay g threads 4 [ stream repeat 10 [ replay g ] ]");
    check(&text, 82, &["sort replay x41: alpha bravo"]);
}

#[test]
fn check_fails_a_replay_that_differs_from_the_direct_call() {
    for (captured, status) in [("launch alpha", 0), ("launch alpha launch bravo", 1)] {
        let sandbox = script(&format!(
            "range sort [ launch alpha ] capture g [ range sort [ {captured} ] ] replay g"
        ))
        .sandbox;
        let rules = "[[call]]\nname = 'sort'\nreplay_equals_direct = true";
        std::fs::write(sandbox.path("rules.toml"), rules).unwrap();
        let report = sandbox
            .launchtrace(&["check", "--rules", "rules.toml", "out.ltrace"])
            .exits(status)
            .stdout;
        for words in ["the replay (+) differs from the direct call (-)", "bravo"] {
            assert_eq!(report.contains(words), status == 1, "{report}");
        }
    }
}
