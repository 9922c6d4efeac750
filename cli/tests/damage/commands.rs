//! Runs every verb that reads a trace on a damaged one, with options chosen at random.

use std::fs;
use std::process::Command;

use fastrand::Rng;

const RULES: &str = "\
[[call]]
name = '*'
kernels = { max = 3 }
syncs = 0
replay_equals_direct = true
[[wait]]
count = { max = 1 }
";
const FORMATS: [&str; 3] = ["--format=text", "--format=markdown", "--format=json"];
const CALLS: [&str; 8] = [
    "--call=*",
    "--call=*o*",
    "--call=cub::*",
    "--merge=*",
    "--profiler-window",
    "",
    "",
    "",
];
const VIEWS: [&str; 7] = [
    "",
    "--all",
    "--details",
    "--split",
    "--summary",
    "--by-kernel",
    "--launches",
];
const LEVELS: [&str; 4] = ["sequence", "block", "grid", "resources"];
const EXPORTS: [&str; 4] = ["html", "perfetto", "csv", "parquet"];

/// Asserts that each command ends with one of its documented statuses, and prints text.
pub fn survive(rng: &mut Rng, original: &[u8], damaged: &[u8]) {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in [
        ("old.ltrace", original),
        ("new.ltrace", damaged),
        ("rules.toml", RULES.as_bytes()),
    ] {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    let mut any = |words: &[&'static str]| *rng.choice(words).unwrap();
    let [written, judged] = match any(&["old", "new"]) {
        "old" => ["old", "new"],
        _ => ["new", "old"],
    };
    let commands = [
        format!("show new.ltrace {} {}", any(&VIEWS), any(&FORMATS)),
        format!(
            "compare old.ltrace new.ltrace {} {}",
            any(&VIEWS[..2]),
            any(&FORMATS)
        ),
        format!(
            "check {written}.ltrace --snapshot s.snap --update --strictness {}",
            any(&LEVELS)
        ),
        format!("check {judged}.ltrace --snapshot s.snap {}", any(&FORMATS)),
        format!("check new.ltrace --rules rules.toml {}", any(&FORMATS)),
        format!("export new.ltrace -o export --format {}", any(&EXPORTS)),
    ];
    let calls = any(&CALLS);
    for line in commands {
        let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        command.args(format!("{line} {calls}").split_whitespace());
        command.env("COLUMNS", rng.usize(40..160).to_string());
        let done = command.current_dir(&directory).output().unwrap();
        let errors = String::from_utf8_lossy(&done.stderr);
        assert!(
            matches!(done.status.code(), Some(0..=2)),
            "{line} {calls}: {errors}"
        );
        let is_the_tests_slip = errors.contains("Usage:") || errors.contains("rules.toml:");
        assert!(!is_the_tests_slip, "{line} {calls}: {errors}");
        assert!(!String::from_utf8(done.stdout).unwrap().contains('\r'));
    }
}
