//! `launchtrace run` as a wrapper: what passes through it, and what it refuses.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::{Sandbox, built, cupti, script};
use crate::trace::Trace;

const ECHO: &str = r#"printf '<%s>' "$@""#;

#[test]
fn arguments_reach_the_program_unchanged() {
    let arguments = [
        "sh",
        "-c",
        ECHO,
        "sh",
        "two words",
        "",
        "--",
        "-o",
        "*",
        "$HOME",
    ];
    let trace = Sandbox::new().trace(&arguments);
    assert_eq!(trace.outcome.stdout, "<two words><><--><-o><*><$HOME>");
}

#[test]
fn an_argument_need_not_be_unicode() {
    let words = [
        &b"sh"[..],
        b"-c",
        b"printf %s \"$0\" | od -An -tx1",
        b"\xff\xfe",
    ];
    let trace = Sandbox::new().trace(&words.map(OsStr::from_bytes));
    assert_eq!(trace.outcome.stdout.trim(), "ff fe");
}

#[test]
fn flags_after_the_program_belong_to_the_program() {
    let cupti = cupti();
    let program = [
        "sh", "-c", ECHO, "sh", "--help", "--timing", "nonsense", "-o", "stolen",
    ];
    for start in [
        &["--cupti", &cupti, "--"][..],
        &["run", "--cupti", &cupti, "--"],
        &["run", "--cupti", &cupti],
    ] {
        let sandbox = Sandbox::new();
        let outcome = sandbox.launchtrace(&[start, &program].concat()).exits(0);
        assert_eq!(outcome.stdout, "<--help><--timing><nonsense><-o><stolen>");
        assert!(!sandbox.path("stolen").exists());
    }
}

#[test]
fn input_and_output_are_the_programs_and_the_summary_goes_to_stderr() {
    let command = r#"cat; echo own error >&2; "$0" 'range sort [ launch alpha ] print done'"#;
    let sandbox = Sandbox::new();
    let running = sandbox.start_traced(&["sh", "-c", command, &built("script")]);
    let outcome = running
        .input("given\n")
        .finish()
        .exits(0)
        .says("sort")
        .says("alpha");
    assert_eq!(outcome.stdout, "given\ndone\n");
    assert!(
        outcome.stderr.starts_with("own error\n"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn the_program_inherits_no_descriptor_and_no_signal_setting_of_ours() {
    // The last 7 digits leave out the signals that the C library keeps for itself.
    let masks = r"sed -nE 's/^(Sig(Blk|Ign)).*(.{7})$/\1 \3/p' /proc/self/status";
    let command = ["sh", "-c", &format!("ls /proc/$$/fd; exec {masks}")];
    let untraced = Sandbox::new().run(&command).exits(0);
    assert_eq!(
        Sandbox::new().trace(&command).outcome.stdout,
        untraced.stdout
    );
}

#[test]
fn the_program_starts_with_room_for_the_journals_descriptor() {
    let command = ["sed", "-nE", r"s/^FDSize:\s*//p", "/proc/self/status"];
    let room = Sandbox::new().trace(&command).outcome.stdout;
    assert!(room.trim().parse::<u32>().unwrap() > 960);
}

#[test]
fn the_exit_status_is_the_programs() {
    for status in [0, 1, 2, 125, 127, 255] {
        Sandbox::new()
            .status(status)
            .script(&format!("launch alpha exit {status}"))
            .is_exact(1);
    }
}

#[test]
fn a_program_that_is_missing_is_127_and_one_that_cannot_run_is_126() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("notes"), "text").unwrap();
    fs::write(sandbox.path("out.ltrace"), "an earlier trace").unwrap();
    for (program, status) in [
        ("no-such-program", 127),
        ("./no-such-file", 127),
        ("./notes", 126),
        ("/usr", 126),
    ] {
        sandbox
            .start_traced(&[program])
            .finish()
            .exits(status)
            .says(program);
        assert_eq!(
            fs::read_to_string(sandbox.path("out.ltrace")).unwrap(),
            "an earlier trace"
        );
    }
}

#[test]
fn what_prevents_tracing_is_125_before_the_program_starts() {
    let (sandbox, cupti) = (Sandbox::new(), cupti());
    fs::write(sandbox.path("file"), "").unwrap();
    for (flags, named) in [
        (
            ["-o", "file/out.ltrace", "--cupti", &cupti],
            "file/out.ltrace",
        ),
        (["-o", "out.ltrace", "--cupti", "missing.so"], "missing.so"),
    ] {
        let outcome = sandbox.launchtrace(&[&flags[..], &["--", "echo", "started"]].concat());
        assert_eq!(outcome.exits(125).says(named).stdout, "");
    }
}

#[test]
fn the_trace_is_named_after_the_program_and_an_earlier_one_is_kept() {
    let sandbox = Sandbox::new();
    for text in ["launch alpha", "launch alpha launch bravo"] {
        sandbox
            .launchtrace(&["--cupti", &cupti(), "--", &built("script"), text])
            .exits(0);
    }
    let new = Trace::read(sandbox, "script.ltrace", Default::default());
    new.is_exact(2);
    Trace::read(new.sandbox, "script.ltrace.old", Default::default()).is_exact(1);
}

#[test]
fn no_journal_is_left_behind() {
    let trace = script("launch alpha");
    assert_eq!(
        trace
            .sandbox
            .run(&["find", ".", "-name", "*.ltj"])
            .exits(0)
            .stdout,
        ""
    );
}

#[test]
fn a_program_that_never_starts_cuda_runs_normally() {
    for command in [
        "echo plain; exit 3",
        r#""$0" 'range idle [ print plain ] exit 3'"#,
    ] {
        let trace = Sandbox::new().status(3).shell(command);
        trace
            .has_calls(&[])
            .has_problem("cuda_never_started", "CUDA");
        assert_eq!(trace.outcome.says("never started").stdout, "plain\n");
    }
}

#[test]
fn tags_are_kept() {
    let trace = Sandbox::new()
        .flags("--tag commit=abc123 --tag a=b=c")
        .script("launch alpha");
    assert_eq!(
        trace.report["tags"],
        serde_json::json!({"commit": "abc123", "a": "b=c"})
    );
}
