//! Slips on the command line cost nothing, and get a message that names them.

use std::fs;

use assert_cmd::Command;

use crate::{ANY_CALL, Synthetic, Workdir, assert_has, recording};

#[test]
fn no_output_replaces_a_program_a_trace_a_snapshot_or_rules() {
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    dir.write("r.toml", ANY_CALL);
    let files = [
        ("program", fs::read("/bin/true").unwrap(), "a program"),
        ("script", b"#!/bin/sh\n".into(), "a program"),
        ("other.ltrace", fs::read(&trace).unwrap(), "a trace"),
        ("other.snap", dir.update(&trace, &[]).into(), "not a"),
        ("sort.cu", b"int main() {}\n".into(), "not a"),
        (
            "ctest.xml",
            b"<?xml version=\"1.0\"?>\n<testsuites name=\"All\">".into(),
            "not a",
        ),
        ("data.csv", b"n,time\n1,2\n".into(), "not a"),
        ("other.toml", format!("# ours\n{ANY_CALL}").into(), "not a"),
    ];
    for (name, content, kind) in files {
        dir.write(name, &content);
        for option in ["--report", "--junit"] {
            let said = dir.check(&["--rules", "r.toml", option, name, &trace], 2);
            assert_has(&said, &format!("is {kind}"));
            dir.check(&["--rules", "r.toml", option, name, "absent.ltrace"], 2);
        }
        let mut export = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        export.current_dir(&dir.0);
        export
            .args(["export", &trace, "--format", "csv", "-o", name])
            .assert()
            .code(2);
        assert_eq!(fs::read(dir.0.path().join(name)).unwrap(), content);
    }
    dir.write("test.py", "print(1)");
    dir.check(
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
    assert_eq!(dir.read("test.py"), "print(1)");
}

#[test]
fn a_report_replaces_an_earlier_one() {
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    let formats = ["text", "markdown", "json", "text"];
    for (format, (name, status)) in formats
        .into_iter()
        .zip([("*", 0), ("absent", 1)].into_iter().cycle())
    {
        dir.write("r.toml", format!("[[call]]\nname = '{name}'"));
        let common = ["--format", format, "--rules", "r.toml", &trace];
        let printed = dir.streams(&common, status).0;
        dir.check(
            &[&["--report", "report", "--junit", "junit"], &common[..]].concat(),
            status,
        );
        assert_eq!(dir.read("report"), printed, "{format}");
        assert_eq!(
            dir.read("junit").matches("<failure").count(),
            status as usize
        );
    }
}

#[test]
fn an_output_that_is_refused_leaves_the_other_outputs_alone() {
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    dir.write("r.toml", ANY_CALL);
    dir.write("sort.cu", "int main() {}");
    let files = ["--rules", "r.toml", "--report", "report"];
    dir.check(&[&files[..], &[&trace]].concat(), 0);
    let report = dir.read("report");
    dir.check(&[&files[..], &["--junit", "sort.cu", &trace]].concat(), 2);
    dir.check(&[&files[..], &["-o", "sort.cu", "--", "true"]].concat(), 2);
    assert_eq!(
        (dir.read("report"), dir.read("sort.cu")),
        (report, "int main() {}".into())
    );
}

#[test]
fn an_export_replaces_only_one_of_its_own_format() {
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    let formats = ["html", "perfetto", "csv", "parquet"];
    for earlier in formats {
        for format in formats {
            let export = |format| {
                let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
                command.current_dir(&dir.0);
                command
                    .args(["export", &trace, "--format", format, "-o", earlier])
                    .assert()
            };
            export(earlier).success();
            export(format).code(if format == earlier { 0 } else { 2 });
        }
    }
}

#[test]
fn a_file_size_limit_is_an_error_that_loses_nothing() {
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    let snapshot = dir.update(&recording("seg-cub"), &[]);
    for words in ["export -o page.html", "check --update --snapshot s.snap"] {
        let line = format!("ulimit -f 1; exec \"$0\" {words} \"$1\"");
        let mut command = Command::new("sh");
        command.current_dir(&dir.0);
        let ran = command
            .args(["-c", &line, env!("CARGO_BIN_EXE_launchtrace"), &trace])
            .assert()
            .code(2);
        assert_has(
            &String::from_utf8_lossy(&ran.get_output().stderr),
            "File too large",
        );
    }
    assert_eq!(
        (dir.read("s.snap"), dir.has("page.html")),
        (snapshot, false)
    );
}

#[test]
fn a_glob_that_matches_nothing_is_named() {
    let dir = Workdir::new();
    dir.write("r.toml", ANY_CALL);
    let trace = dir.trace(Synthetic::new().call("sort", "k"));
    for option in ["--call", "--only", "--skip"] {
        let said = dir.check(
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
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    dir.write("r.toml", ANY_CALL);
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
            &dir.check(&[&["--rules", "r.toml"], words].concat(), 2),
            message,
        );
    }
}

#[test]
fn rules_may_have_no_break_spaces() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "k"));
    dir.rules("[[call]]\nname\u{a0}=\u{a0}'f'\nkernels = 1", trace, 0);
    let trace = dir.trace(Synthetic::new().call("a\u{a0}b", "k"));
    dir.rules("[[call]]\nname\u{a0}= 'a\u{a0}b'", trace, 0);
}

#[test]
fn a_test_s_files_are_named_without_its_wrapper() {
    let dir = Workdir::new();
    dir.write("r.toml", ANY_CALL);
    let options = [
        "--rules",
        "r.toml",
        "--allow-no-gpu",
        "--junit",
        "{test}.xml",
        "--",
    ];
    dir.check(
        &[&options[..], &["env", "/bin/true", "/any/checkout/keys"]].concat(),
        0,
    );
    assert!(dir.has("true.keys.xml"));
}

#[test]
fn a_trace_is_not_run_as_a_program() {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    let ran = command.args(["--", &recording("sorts")]).assert().code(126);
    let message = String::from_utf8_lossy(&ran.get_output().stderr);
    assert_has(&message, "it is a trace, not a program");
}
