//! `launchtrace check`, on real recordings and on synthetic traces for what those lack.

mod bad_input;
mod gate;
mod identity;
mod python;
mod ranges;
mod reports;
mod rules;
mod snapshots;
mod synthetic;
mod updates;
mod verdicts;
mod waits;

use std::fs;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

use synthetic::Synthetic;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const BLOCK: &[&str] = &["--strictness", "block"];
const ANY_CALL: &str = "[[call]]\nname = '*'";

fn recording(name: &str) -> String {
    format!(
        "{}/../tests/traces/{name}.ltrace",
        env!("CARGO_MANIFEST_DIR")
    )
}

/// A working directory for the commands of one test.
struct Workdir(TempDir);

impl Workdir {
    fn new() -> Self {
        Workdir(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    /// Saves it as `t.ltrace`.
    fn trace(&self, trace: Synthetic) -> &'static str {
        self.write("t.ltrace", trace.packed());
        "t.ltrace"
    }

    /// Its stdout and stderr.
    #[track_caller]
    fn streams(&self, arguments: &[&str], status: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        command.current_dir(&self.0).arg("check").args(arguments);
        let output = command.assert().code(status).get_output().clone();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn check(&self, arguments: &[&str], status: i32) -> String {
        let (stdout, stderr) = self.streams(arguments, status);
        stdout + &stderr
    }

    #[track_caller]
    fn json(&self, arguments: &[&str], status: i32) -> Value {
        serde_json::from_str(&self.streams(&[&["--json"], arguments].concat(), status).0).unwrap()
    }

    /// Writes `s.snap`, and gives its text.
    #[track_caller]
    fn update(&self, trace: &str, options: &[&str]) -> String {
        self.check(
            &[&["--snapshot", "s.snap", "--update", trace], options].concat(),
            0,
        );
        self.read("s.snap")
    }

    /// Checks against `s.snap`.
    #[track_caller]
    fn compare(&self, trace: &str, status: i32) -> String {
        self.check(&["--snapshot", "s.snap", trace], status)
    }

    #[track_caller]
    fn rules(&self, rules: &str, trace: &str, status: i32) -> String {
        self.write("r.toml", rules);
        self.check(&["--rules", "r.toml", trace], status)
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
