//! No pass without the evidence for one.

use std::fs;

use crate::{ANY_CALL, Desk, Synthetic, assert_has, recording};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("r.toml", ANY_CALL);
    desk
}

#[test]
fn a_cut_trace_cannot_be_judged() {
    let (desk, whole) = (desk(), fs::read(recording("sorts")).unwrap());
    desk.write("cut.ltrace", &whole[..whole.len() - 20]);
    assert_eq!(
        desk.json(&["--rules", "r.toml", "cut.ltrace"], 2)["verdict"],
        "cannot_judge"
    );
}

#[test]
fn launches_from_the_device_need_their_allowance() {
    let (desk, trace) = (desk(), recording("device_kernels-direct"));
    assert_has(
        &desk.rules(ANY_CALL, &trace, 2),
        "pass --allow-device-launches",
    );
    assert_has(
        &desk.check(&["--rules", "r.toml", "--allow-device-launches", &trace], 0),
        "note: spawner may launch",
    );
}

#[test]
fn the_trace_of_a_failed_program_cannot_be_judged() {
    let (desk, one) = (desk(), || Synthetic::new().call("f", "k"));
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
        assert_has(&desk.rules(ANY_CALL, desk.trace(trace), status), message);
    }
    assert_has(
        &desk.rules(ANY_CALL, &recording("endings-by_device_fault"), 2),
        "the GPU faulted",
    );
}

#[test]
fn a_program_keeps_its_status_and_its_stdout() {
    let desk = desk();
    let cases = [
        ("exit 0", 2, "cannot_judge"),
        ("exit 1", 1, "program_failed"),
        ("kill -KILL $$", 137, "program_failed"),
    ];
    for (ending, status, verdict) in cases {
        let script = format!("echo mine; {ending}");
        let (stdout, stderr) = desk.streams(
            &["--rules", "r.toml", "--json", "--", "sh", "-c", &script],
            status,
        );
        assert_eq!(stdout, "mine\n");
        assert_has(&stderr, &format!(r#""verdict":"{verdict}""#));
    }
    desk.check(&["--rules", "r.toml", "--", "./missing"], 127);
}

#[test]
fn a_test_without_a_gpu_needs_its_allowance() {
    let desk = desk();
    assert_has(
        &desk.check(&["--rules", "r.toml", "--", "true"], 2),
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
    desk.check(&allowed, 0);

    let written = desk.update(&recording("sorts"), &[]);
    assert_has(&desk.check(&allowed, 1), "the call was not made");
    desk.check(&[&["--update"], &allowed[..]].concat(), 2);
    assert_eq!(desk.read("s.snap"), written);
}

#[test]
fn a_tests_file_name_does_not_depend_on_what_is_on_disk() {
    let desk = desk();
    desk.write("true.keys.-r.xml.toml", desk.read("r.toml"));
    let command = "--rules {test}.toml --allow-no-gpu -- env true keys -r xml";
    let command = Vec::from_iter(command.split(' '));
    assert_has(&desk.check(&command, 2), "true.keys.toml");
    desk.write("true.keys.toml", desk.read("r.toml"));
    desk.check(&command, 0);
}

#[test]
fn each_test_gets_its_own_files() {
    let desk = desk();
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
        desk.check(
            &[
                &files[..],
                &["--rules", "r.toml", "--allow-no-gpu", "--", "true", case],
            ]
            .concat(),
            0,
        );
        assert_has(
            &desk.read(&format!("out/true.{case}.json")),
            r#""verdict":"pass""#,
        );
        assert!(
            desk.has(&format!("out/true.{case}.xml"))
                && desk.has(&format!("traces/true.{case}.ltrace"))
        );
    }
}

#[test]
fn bad_rules_stop_the_run_before_the_program_and_leave_no_old_report() {
    let desk = Desk::new();
    desk.write("r.toml", "[[cal]]");
    desk.write(
        "old.xml",
        "<?xml?><testsuites name=\"launchtrace\" failures=\"0\"/>",
    );
    desk.check(
        &[
            "--rules", "r.toml", "--junit", "old.xml", "--", "touch", "ran",
        ],
        2,
    );
    assert!(!desk.has("ran"));
    assert_eq!(desk.read("old.xml"), "");
}
