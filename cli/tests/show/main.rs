//! `launchtrace show`, on recordings from an NVIDIA H200.

mod calls;
mod graphs;
mod views;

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
