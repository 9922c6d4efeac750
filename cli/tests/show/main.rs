//! `launchtrace show`, on recordings from an NVIDIA H200.

mod calls;
mod graphs;
mod programs;
mod python;
mod views;
mod watched;

use std::path::PathBuf;

use assert_cmd::Command;
use serde_json::Value;

fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn launchtrace() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    command
        .current_dir(repository())
        .env("COLUMNS", "100")
        .env_remove("CLICOLOR_FORCE");
    command
}

fn show(name: &str, flags: &[&str]) -> String {
    let trace = format!("tests/traces/{name}.ltrace");
    let shown = launchtrace()
        .args(["show", &trace])
        .args(flags)
        .assert()
        .success();
    String::from_utf8(shown.get_output().stdout.clone()).unwrap()
}

fn json(name: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&show(name, &[flags, &["--json"]].concat())).unwrap()
}

fn list<'v>(value: &'v Value, key: &str) -> &'v [Value] {
    value[key].as_array().unwrap()
}

fn kernels(call: &Value) -> impl Iterator<Item = &Value> {
    list(call, "steps")
        .iter()
        .filter(|step| step["kind"] == "kernel")
}

fn first_screen(name: &str) -> String {
    Vec::from_iter(show(name, &[]).lines().take(40)).join("\n")
}

/// The first call of this name.
fn named<'v>(report: &'v Value, name: &str) -> &'v Value {
    let mut calls = list(report, "calls").iter();
    calls.find(|call| call["name"] == name).expect(name)
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
