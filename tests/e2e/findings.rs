//! Findings and the capture verdict, in each verb. `tests/gpu` has every finding's twins.

use serde_json::json;

use crate::sandbox::{Outcome, ROOT, Sandbox, assert_has, built, script};
use crate::trace::{Trace, list, text};

const STREAMS: &str = "init name_stream legacy stream name_stream side stream name_stream main";
const STRAY: &str = "launch alpha on legacy launch bravo on main";
const FORK: &str = "launch alpha record a on side await a launch bravo record b on main";

/// Such as `error default-stream in sort`.
fn found(trace: &Trace) -> Vec<String> {
    let each = list(&trace.report["findings"]).iter();
    each.map(|found| {
        format!(
            "{} {} in {}",
            text(&found["level"]),
            text(&found["id"]),
            text(&found["call"])
        )
    })
    .collect()
}

fn check(sandbox: &Sandbox, options: &str, program: &str) -> Outcome {
    let (cupti, script) = (crate::sandbox::cupti(), built("script"));
    let program = format!("{STREAMS} {program}");
    let options = Vec::from_iter(options.split_whitespace());
    sandbox.launchtrace(
        &[
            &["check", "--cupti", &cupti],
            &options[..],
            &["--", &script, &program],
        ]
        .concat(),
    )
}

#[test]
fn a_stray_step_is_an_error_only_in_a_librarys_call() {
    let trace = script(&format!(
        "{STREAMS} repeat 3 [ range own [ {STRAY} ] cccl cub::Sort [ {STRAY} ] ]"
    ));
    assert_eq!(
        found(&trace),
        [
            "error default-stream in cub::Sort",
            "warning default-stream in own"
        ]
    );
    assert_eq!(
        [
            &trace.report["findings"][0]["step"],
            &trace.report["findings"][0]["count"]
        ],
        [2, 3]
    );
    let shown = trace.show(&[]);
    assert!(shown.find("error: default-stream").unwrap() < shown.find("own  ×3").unwrap());
    assert_eq!(
        found(&trace.with(&["--call", "own", "--only", "own"])),
        ["error default-stream in own"]
    );
}

#[test]
fn one_fault_in_many_places_is_one_finding() {
    let call = format!("cccl cub::Sort [ {STRAY} ]");
    let trace = script(&format!("{STREAMS} range a [ {call} ] range b [ {call} ]"));
    assert_eq!(found(&trace).len(), 1);
    assert_has(&trace.show(&[]), "in a › cub::Sort, and 1 other place, ×2");
}

#[test]
fn an_event_that_is_awaited_after_the_call_joins_it() {
    let after = |rest: &str| {
        found(&script(&format!(
            "{STREAMS} repeat 2 [ cccl sort [ {FORK} ] {rest} ]"
        )))
    };
    assert_eq!(after(""), ["error unjoined-stream in sort"]);
    assert_eq!(after("await b"), [""; 0]);
}

#[test]
fn the_loaded_code_says_whether_a_dependent_launch_waits() {
    for cubin in ["dependent", "dependent_apart"] {
        let kernels = [
            "never_waits",
            "only_triggers",
            "waits_first",
            "waits_in_callee",
            "reads_then_waits",
        ];
        let calls = kernels
            .map(|kernel| format!("range {kernel} [ launch_early {kernel} ]"))
            .join(" ");
        let trace = script(&format!(
            "load {ROOT}/tests/standin/cubins/{cubin}.cubin {calls}"
        ));
        let expected = kernels[..2]
            .iter()
            .map(|kernel| format!("error dependent-launch-without-wait in {kernel}"));
        assert_eq!(found(&trace), Vec::from_iter(expected));
        let reads_early = |kernel| &trace.call(kernel)["steps"][0]["reads_before_wait"];
        assert_eq!(
            [
                reads_early("waits_in_callee"),
                reads_early("reads_then_waits")
            ],
            [false, true]
        );
    }
}

#[test]
fn code_that_is_not_known_cannot_be_denied() {
    let (sandbox, program) = (Sandbox::new(), "launch_early alpha");
    check(&sandbox, "", program)
        .exits(0)
        .says("cannot show dependent-launch-without-wait");
    check(&sandbox, "--deny dependent-launch-without-wait", program).exits(2);
}

#[test]
fn check_needs_no_file_and_fails_on_an_error() {
    let sandbox = Sandbox::new();
    let [error, warning] = ["cccl", "range"].map(|kind| format!("{kind} sort [ {STRAY} ]"));
    check(&sandbox, "", "launch alpha")
        .exits(0)
        .says("no error found");
    check(&sandbox, "", "").exits(2);
    check(&sandbox, "--junit out.xml", &error)
        .exits(1)
        .says("Pass it the call's stream");
    assert_has(
        &std::fs::read_to_string(sandbox.path("out.xml")).unwrap(),
        "default-stream in sort",
    );
    check(&sandbox, "--allow default-stream", &error).exits(0);
    check(&sandbox, "", &warning)
        .exits(0)
        .says("warning default-stream");
    check(&sandbox, "--deny warnings", &warning).exits(1);
    check(&sandbox, "--deny default-stream", &warning).exits(1);
    check(&sandbox, "--deny stream", &warning)
        .exits(2)
        .says("default-stream");
}

#[test]
fn a_rules_file_allows_a_finding_in_one_place() {
    let (sandbox, program) = (Sandbox::new(), format!("cccl sort [ {STRAY} ]"));
    let with = |keys: &str| {
        std::fs::write(
            sandbox.path("r.toml"),
            format!("[[allow]]\nfinding = 'default-stream'\n{keys}"),
        )
        .unwrap();
        check(&sandbox, "--rules r.toml", &program)
    };
    with("call = 'sort'\nkernel = 'bravo'\nreason = 'known'").exits(0);
    with("call = 'scan'\nreason = 'known'").exits(1);
    with("kernel = 'alpha'\nreason = 'known'").exits(1);
    with("line = 'sort.cu:1'\nreason = 'known'").exits(1);
    with("call = 'sort'").exits(2).says("missing key `reason`");
}

#[test]
fn a_snapshot_accepts_the_findings_that_it_lists() {
    let sandbox = Sandbox::new();
    let [joined, unjoined] = ["await b", ""].map(|end| format!("range sort [ {FORK} {end} ]"));
    check(&sandbox, "--snapshot s.snap --update", &joined).exits(0);
    check(&sandbox, "--snapshot s.snap", &unjoined)
        .exits(1)
        .says("unjoined-stream");
    check(&sandbox, "--snapshot s.snap --update", &unjoined)
        .exits(0)
        .says("accepts unjoined-stream");
    let written = std::fs::read_to_string(sandbox.path("s.snap")).unwrap();
    assert_has(
        &written,
        "accept sort\n  finding unjoined-stream at bravo\n",
    );
    check(&sandbox, "--snapshot s.snap", &unjoined).exits(0);
    check(&sandbox, "--snapshot s.snap", &joined)
        .exits(1)
        .says("accepts 1 finding that this run lacks");
    check(&sandbox, "--snapshot s.snap --deny warnings", &unjoined).exits(1);
}

#[test]
fn a_call_lists_all_that_blocks_its_capture() {
    let program = format!(
        "range free [ {FORK} await b ] range bound [ allocate 1 {STRAY} sync_stream poll ]"
    );
    let trace = script(&format!("{STREAMS} {program}"));
    assert_eq!(trace.call("free")["capture_blockers"], json!([]));
    let causes = [
        (None, "allocation"),
        (None, "query"),
        (Some(2), "default_stream"),
        (Some(3), "host_wait"),
    ];
    let expected = causes.map(|(step, cause)| json!({"step": step, "cause": cause}));
    assert_eq!(trace.call("bound")["capture_blockers"], json!(expected));
    assert_has(&trace.show(&["--details"]), "capture: no blocker seen");
    for (name, status) in [("free", 0), ("bound", 1)] {
        std::fs::write(
            trace.sandbox.path("r.toml"),
            format!("[[call]]\nname = '{name}'\ncapturable = true"),
        )
        .unwrap();
        check(&trace.sandbox, "--rules r.toml", &program).exits(status);
    }
}

#[test]
fn compare_gives_each_sides_findings_and_every_finding_is_explained() {
    let [good, bad] =
        ["launch alpha", STRAY].map(|steps| script(&format!("{STREAMS} cccl sort [ {steps} ]")));
    let other = bad.sandbox.path(&bad.path);
    let report = good
        .sandbox
        .launchtrace(&["compare", &good.path, other.to_str().unwrap()]);
    assert_has(&report.stdout, "error: B: default-stream in sort");
    let listed = good.sandbox.launchtrace(&["findings"]).exits(0).stdout;
    let ids = Vec::from_iter(
        listed
            .lines()
            .filter(|line| line.starts_with(char::is_alphabetic)),
    );
    assert_eq!(ids.len(), 9);
    for id in ids {
        assert_has(
            &good.sandbox.launchtrace(&["findings", id]).exits(0).stdout,
            "// wrong",
        );
    }
}

#[test]
fn set_up_in_a_capture_is_excused_only_by_a_wait_that_follows_it() {
    let escapes = |before: &str, beside: &str| {
        let program = format!(
            "{STREAMS} stream name_stream other on main {before} capture g [ aside [ {beside} ] launch charlie ] replay g"
        );
        found(&script(&program))
            .iter()
            .any(|found| found.contains("escaped-capture"))
    };
    assert!(escapes("", "on side launch bravo on other sync_stream"));
    assert!(escapes("allocate 1", "on legacy memset 64"));
    assert!(!escapes("", "on side launch bravo sync_stream"));
    assert!(!escapes(
        "",
        "on side launch bravo record a on other await a sync_stream"
    ));
}

#[test]
fn late_joins_and_a_few_graphs_are_no_findings() {
    for program in [
        format!("repeat 3 [ cccl cub::Sort [ {FORK} ] ] await b"),
        format!("{FORK} sync_stream on side sync_stream"),
        "repeat 4 [ capture g [ launch alpha ] replay g ] repeat 50 [ replay g ]".to_owned(),
    ] {
        assert_eq!(
            found(&script(&format!("{STREAMS} {program}"))),
            [""; 0],
            "{program}"
        );
    }
}

#[test]
fn an_upload_that_is_forked_and_never_joined_blocks_a_capture() {
    let trace = script(&format!(
        "{STREAMS} range f [ launch alpha record a on side await a upload 8 on main ]"
    ));
    assert_eq!(
        trace.call("f")["capture_blockers"],
        json!([{"step": 2, "cause": "unjoined_stream"}])
    );
}
