//! `launchtrace compare`, on real recordings and on synthetic traces.

mod recorded;
mod runs;
mod synthetic;

use std::path::Path;

use assert_cmd::assert::Assert;
use serde_json::Value;

fn run(directory: &Path, arguments: &[&str]) -> Assert {
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    command
        .current_dir(directory)
        .env("COLUMNS", "100")
        .env("NO_COLOR", "1");
    command.arg("compare").args(arguments).assert()
}

fn stdout(assert: Assert) -> String {
    String::from_utf8(assert.success().get_output().stdout.clone()).unwrap()
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn warning_kinds(report: &Value) -> Vec<&str> {
    let warnings = report["warnings"].as_array().unwrap();
    warnings
        .iter()
        .map(|warning| warning["kind"].as_str().unwrap())
        .collect()
}
