//! No pass without the evidence for one.

use std::fs;

use crate::{ANY_CALL, Synthetic, Workdir, assert_has, recording};

fn with_rules() -> Workdir {
    let dir = Workdir::new();
    dir.write("r.toml", ANY_CALL);
    dir
}

#[test]
fn a_cut_trace_cannot_be_judged() {
    let (dir, whole) = (with_rules(), fs::read(recording("sorts")).unwrap());
    dir.write("cut.ltrace", &whole[..whole.len() - 20]);
    assert_eq!(
        dir.json(&["--rules", "r.toml", "cut.ltrace"], 2)["verdict"],
        "cannot_judge"
    );
}

#[test]
fn a_difference_stands_though_another_rule_cannot_be_judged() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "k"));
    let unknown = "[[call]]\nname = 'f'\n[[call.kernel]]\nname = 'k'\nregisters = 32\n";
    dir.rules(unknown, trace, 2);
    let said = dir.rules(
        &format!("{unknown}[[call]]\nname = 'f'\nkernels = 2"),
        trace,
        1,
    );
    assert_has(&said, "error: r.toml:1: `registers` is not known");
}

#[test]
fn launches_from_the_device_need_their_allowance() {
    let (dir, trace) = (with_rules(), recording("device_kernels-direct"));
    assert_has(
        &dir.rules(ANY_CALL, &trace, 2),
        "pass --allow-device-launches",
    );
    assert_has(
        &dir.check(&["--rules", "r.toml", "--allow-device-launches", &trace], 0),
        "note: spawner may launch",
    );
}

#[test]
fn the_trace_of_a_failed_program_cannot_be_judged() {
    let (dir, one) = (with_rules(), || Synthetic::new().call("f", "k"));
    let cases = [
        (one().exits(3), 2, "app (pid 100) failed with exit status 3"),
        (
            one().run(None, Some(9)),
            2,
            "the program failed by signal 9",
        ),
        (
            one().exits(0).run(Some(8), None),
            2,
            "the program failed with exit status 8",
        ),
        // A test that is meant to fail, and a worker that leaves by `_exit`.
        (one().exits(3).run(Some(0), None), 0, "pass"),
        (one().run(Some(0), None), 0, "pass"),
        (one(), 0, "no exit status was seen"),
    ];
    for (trace, status, message) in cases {
        assert_has(&dir.rules(ANY_CALL, dir.trace(trace), status), message);
    }
    assert_has(
        &dir.rules(ANY_CALL, &recording("endings-by_device_fault"), 2),
        "the GPU faulted",
    );
}

#[test]
fn a_program_keeps_its_status_and_its_stdout() {
    let dir = with_rules();
    let cases = [
        ("exit 0", 2, "cannot_judge"),
        ("exit 1", 1, "program_failed"),
        ("kill -KILL $$", 137, "program_failed"),
    ];
    for (ending, status, verdict) in cases {
        let script = format!("echo mine; {ending}");
        let (stdout, stderr) = dir.streams(
            &["--rules", "r.toml", "--json", "--", "sh", "-c", &script],
            status,
        );
        assert_eq!(stdout, "mine\n");
        assert_has(&stderr, &format!(r#""verdict":"{verdict}""#));
    }
    dir.check(&["--rules", "r.toml", "--", "./missing"], 127);
}

#[test]
fn a_test_without_a_gpu_needs_its_allowance() {
    let dir = with_rules();
    assert_has(
        &dir.check(&["--rules", "r.toml", "--", "true"], 2),
        "the tracer never attached",
    );
    let allowed = [
        "--rules",
        "r.toml",
        "--snapshot",
        "s.snap",
        "--allow-no-gpu",
        "--",
        "true",
    ];
    dir.check(&allowed, 0);

    let written = dir.update(&recording("sorts"), &[]);
    assert_has(&dir.check(&allowed, 1), "the call was not made");
    dir.check(&[&["--update"], &allowed[..]].concat(), 2);
    assert_eq!(dir.read("s.snap"), written);
}

#[test]
fn a_tests_file_name_does_not_depend_on_what_is_on_disk() {
    let dir = with_rules();
    dir.write("true.keys.-r.xml.toml", dir.read("r.toml"));
    let command = "--rules {test}.toml --allow-no-gpu -- env true keys -r xml";
    let command = Vec::from_iter(command.split(' '));
    assert_has(&dir.check(&command, 2), "true.keys.toml");
    dir.write("true.keys.toml", dir.read("r.toml"));
    dir.check(&command, 0);
}

#[test]
fn each_test_gets_its_own_files() {
    let dir = with_rules();
    for case in ["one", "two"] {
        let files = [
            "--junit",
            "out/{test}.xml",
            "--json",
            "--report",
            "out/{test}.json",
            "-o",
            "traces/{test}.ltrace",
        ];
        dir.check(
            &[
                &files[..],
                &["--rules", "r.toml", "--allow-no-gpu", "--", "true", case],
            ]
            .concat(),
            0,
        );
        assert_has(
            &dir.read(&format!("out/true.{case}.json")),
            r#""verdict":"pass""#,
        );
        assert!(
            dir.has(&format!("out/true.{case}.xml"))
                && dir.has(&format!("traces/true.{case}.ltrace"))
        );
    }
}

#[test]
fn bad_rules_stop_the_run_before_the_program_and_leave_no_old_report() {
    let dir = Workdir::new();
    dir.write("r.toml", "[[cal]]");
    dir.write(
        "old.xml",
        "<?xml?><testsuites name=\"launchtrace\" failures=\"0\"/>",
    );
    dir.check(
        &[
            "--rules", "r.toml", "--junit", "old.xml", "--", "touch", "ran",
        ],
        2,
    );
    assert!(!dir.has("ran"));
    assert_eq!(dir.read("old.xml"), "");
}
