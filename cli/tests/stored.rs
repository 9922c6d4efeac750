//! Each version of each stored format opens, and judges what it judged when it was written.

use assert_cmd::Command;
use serde_json::{Value, json};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn report(command: &str, status: i32) -> Value {
    let mut launchtrace = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    let command = command.replace("TRACES", "../../../tests/traces");
    launchtrace.args(command.split(' ')).arg("--json");
    let done = launchtrace.current_dir(FIXTURES).assert().code(status);
    serde_json::from_slice(&done.get_output().stdout).unwrap()
}

#[test]
fn journal_1_and_trace_1() {
    for (path, kernels) in [("stored/journals", 4), ("TRACES/sorts.ltrace", 98)] {
        let shown = report(&format!("show {path} --summary"), 0);
        assert_eq!(shown["complete"], true);
        assert_eq!(shown["totals"]["kernels"], kernels);
    }
}

#[test]
fn snapshot_1() {
    let cases = [
        ("sorts", "sorts", 0),
        ("sorts-newcub", "sorts", 1),
        ("sorts", "sorts-resources", 0),
        ("seg-cub", "seg-cub", 0),
        ("seg-lrb", "seg-lrb", 0),
        ("sorts5-stacks", "sorts5-stacks", 0),
        ("graphs-several_streams", "graphs-several_streams", 0),
        ("launches-captured", "launches-captured", 0),
        ("device_kernels-direct", "device_kernels-direct", 0),
    ];
    for (trace, snapshot, status) in cases {
        let files = format!("TRACES/{trace}.ltrace --snapshot stored/snapshots/{snapshot}.snap");
        report(&format!("check {files} --allow-device-launches"), status);
    }
}

#[test]
fn snapshot_1_of_calls_that_now_have_other_names_says_so() {
    for name in ["seg-lrb-stacks", "torch"] {
        let files = format!("TRACES/{name}.ltrace --snapshot stored/snapshots/{name}.snap");
        let said = report(&format!("check {files}"), 1).to_string();
        assert_eq!(said.matches("only renamed").count(), 2, "{said}");
        assert!(said.contains("--update"));
    }
}

#[test]
fn snapshot_2_and_rules_1() {
    let files = "--snapshot check/sorts-v2.snap --rules check/sorts-v1.toml";
    report(&format!("check TRACES/sorts.ltrace {files}"), 0);
    report(&format!("check TRACES/sorts-newcub.ltrace {files}"), 1);
}

#[test]
fn snapshot_3() {
    report(
        "check TRACES/sorts.ltrace --snapshot check/sorts-v3.snap",
        0,
    );
    report(
        "check TRACES/sorts5.ltrace --snapshot check/sorts-v3.snap",
        1,
    );
}

/// Users commit digests, so a release that works them out another way must read these too.
#[test]
fn code_snapshots_1_and_2() {
    let first = "changed-old.fatbin changed-rdc-old.fatbin changed-linked-old.fatbin \
        moved-old.fatbin calls-old.a ../lz4-cuda12.fatbin";
    let second = "declared-old.fatbin calls-old.a labelled.ptx";
    for (version, binaries) in [(1, first), (2, second)] {
        let binaries = format!(" {binaries}").replace(' ', " binary/edits/");
        let command = format!("kernels{binaries} --snapshot stored/snapshots/code-v{version}.snap");
        report(&command, 0);
        report(&command.replace("calls-old", "calls-new"), 1);
    }
}

#[test]
fn sweep_directories_1_and_2() {
    let cases = [
        ("stored/sweeps.tar.gz", "rdc", 1, 4),
        ("../../../samples/traces/study.tar.gz", "backends", 2, 3),
    ];
    for (archive, name, version, configurations) in cases {
        let directory = tempfile::tempdir().unwrap();
        let mut unpack = Command::new("tar");
        unpack.args(["xf", &format!("{FIXTURES}/{archive}")]);
        unpack.current_dir(&directory).assert().success();
        let plan = std::fs::read(directory.path().join(name).join("sweep.json")).unwrap();
        let plan: Value = serde_json::from_slice(&plan).unwrap();
        assert_eq!(plan["version"], version);
        let mut sweep = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        sweep.args(["sweep", name, "--format", "json"]);
        let done = sweep.current_dir(&directory).assert().success();
        let study: Value = serde_json::from_slice(&done.get_output().stdout).unwrap();
        assert_eq!(study["failures"], json!([]));
        let found = study["configurations"].as_array().unwrap();
        assert_eq!(found.len(), configurations);
    }
}
