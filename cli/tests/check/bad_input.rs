//! Slips on the command line cost nothing, and get a message that names them.

use std::fs;

use assert_cmd::Command;

use crate::{ANY_CALL, Desk, Synthetic, assert_has, recording};

#[test]
fn no_output_replaces_a_program_a_trace_a_snapshot_or_rules() {
    let (desk, trace) = (Desk::new(), recording("sorts"));
    desk.write("r.toml", ANY_CALL);
    let files = [
        ("program", fs::read("/bin/true").unwrap(), "a program"),
        ("script", b"#!/bin/sh\n".into(), "a program"),
        ("other.ltrace", fs::read(&trace).unwrap(), "a trace"),
        ("other.snap", desk.update(&trace, &[]).into(), "a snapshot"),
        (
            "other.toml",
            format!("# ours\n{ANY_CALL}").into(),
            "a rules file",
        ),
    ];
    for (name, content, kind) in files {
        desk.write(name, &content);
        for option in ["--report", "--junit"] {
            let said = desk.check(&["--rules", "r.toml", option, name, &trace], 2);
            assert_has(&said, &format!("it is {kind}, and would be lost"));
        }
        let mut export = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        export.current_dir(&desk.0);
        export
            .args(["export", &trace, "--format", "csv", "-o", name])
            .assert()
            .code(2);
        assert_eq!(fs::read(desk.0.path().join(name)).unwrap(), content);
    }
    desk.write("test.py", "print(1)");
    desk.check(
        &[
            "--rules",
            "r.toml",
            "--report",
            "./test.py",
            "--",
            "python3",
            "test.py",
        ],
        2,
    );
    assert_eq!(desk.read("test.py"), "print(1)");
}

#[test]
fn a_report_replaces_an_earlier_one() {
    let (desk, trace) = (Desk::new(), recording("sorts"));
    desk.write("r.toml", ANY_CALL);
    for format in ["text", "markdown", "json", "text"] {
        let files = ["--report", "report", "--junit", "junit", "--format", format];
        desk.check(&[&files[..], &["--rules", "r.toml", &trace]].concat(), 0);
    }
}

#[test]
fn a_glob_that_matches_nothing_is_named() {
    let desk = Desk::new();
    desk.write("r.toml", ANY_CALL);
    let trace = desk.trace(Synthetic::new().call("sort", "k"));
    for option in ["--call", "--only", "--skip"] {
        let said = desk.check(
            &["--rules", "r.toml", "--only", "sort", option, "sotr", trace],
            0,
        );
        assert_has(
            &said,
            &format!("{option} 'sotr' matches no call: the nearest name is sort"),
        );
    }
}

#[test]
fn a_program_and_a_trace_are_told_apart() {
    let (desk, trace) = (Desk::new(), recording("sorts"));
    desk.write("r.toml", ANY_CALL);
    let cases = [
        (
            &["/bin/true"][..],
            "it is a program, not a trace: put -- before it",
        ),
        (&["true", "small"], "put -- before it"),
        (&["--timing", "none", "/bin/true"], "put -- before it"),
        (&["/bin/true", "-j8"], "--"),
        (
            &[&trace, "more"],
            "a program with its arguments goes after --",
        ),
        (
            &["--", &trace],
            "is a trace, not a program: leave out the --",
        ),
        (&["-"], "pipe"),
    ];
    for (words, message) in cases {
        assert_has(
            &desk.check(&[&["--rules", "r.toml"], words].concat(), 2),
            message,
        );
    }
}

#[test]
fn rules_may_have_no_break_spaces() {
    let desk = Desk::new();
    let trace = desk.trace(Synthetic::new().call("f", "k"));
    desk.rules("[[call]]\nname\u{a0}=\u{a0}'f'\nkernels = 1", trace, 0);
}

#[test]
fn a_test_s_files_are_named_without_its_wrapper() {
    let desk = Desk::new();
    desk.write("r.toml", ANY_CALL);
    let options = [
        "--rules",
        "r.toml",
        "--allow-no-gpu",
        "--junit",
        "{test}.xml",
        "--",
    ];
    desk.check(
        &[&options[..], &["env", "/bin/true", "/any/checkout/keys"]].concat(),
        0,
    );
    assert!(desk.has("true.keys.xml"));
}

#[test]
fn a_trace_is_not_run_as_a_program() {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    let ran = command.args(["--", &recording("sorts")]).assert().code(126);
    let message = String::from_utf8_lossy(&ran.get_output().stderr);
    assert_has(&message, "it is a trace, not a program");
}
