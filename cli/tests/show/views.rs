//! What the reports look like, and what is said of input that is no trace.

use std::fs;

use unicode_width::UnicodeWidthStr;

use super::{json, launchtrace, list, show};

#[test]
fn text() {
    insta::assert_snapshot!(show("sorts-all", &[]));
}

#[test]
fn details() {
    insta::assert_snapshot!(show("seg-lrb", &["--only", "skewed", "--details"]));
}

#[test]
fn details_do_not_repeat_the_times_of_a_call_made_once() {
    let text = show("sorts", &["--details", "--only", "cub::DeviceMergeSort"]);
    let spans = text.lines().filter(|line| line.starts_with("  span "));
    let with_first: Vec<bool> = spans.map(|line| line.contains("first span")).collect();
    assert_eq!(with_first, [false, true], "{text}");
}

#[test]
fn markdown() {
    insta::assert_snapshot!(show(
        "seg-cub",
        &["--only", "skewed", "--format", "markdown"]
    ));
}

#[test]
fn by_kernel() {
    insta::assert_snapshot!(show("sorts", &["--by-kernel"]));
}

#[test]
fn after_a_fault() {
    insta::assert_snapshot!(show("endings-by_device_fault", &[]));
}

#[test]
fn the_flat_list_is_in_order_and_can_be_filtered() {
    let all = json("sorts", &["--launches"]);
    assert_eq!(list(&all, "launches").len(), 98 + 30 + 11 + 16);
    assert!(list(&all, "launches").is_sorted_by_key(|op| op["host_start_ns"].as_u64()));
    let passes = json("sorts", &["--launches", "--kernel", "*Onesweep*"]);
    assert_eq!(list(&passes, "launches").len(), 4 * 5);
}

#[test]
fn a_closed_pipe_leaves_a_failing_status_as_it_is() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut doctor = std::process::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
    let status = doctor
        .args(["doctor", "--cupti", "/no/such/file"])
        .stdout(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(1));
}

#[test]
fn text_fits_the_terminal() {
    for columns in [60, 80, 100] {
        let mut command = launchtrace();
        let shown = command
            .args(["show", "tests/traces/seg-cub.ltrace"])
            .env("COLUMNS", columns.to_string())
            .assert()
            .success();
        let text = String::from_utf8_lossy(&shown.get_output().stdout);
        assert!(text.lines().all(|line| line.width() <= columns), "{text}");
    }
}

#[test]
fn what_is_no_trace_is_refused_with_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("a file.txt");
    fs::write(&file, "not a trace at all").unwrap();
    let missing = directory.path().join("missing");
    for (path, cause) in [
        (&*file, "not a launchtrace trace"),
        (directory.path(), "no journals"),
        (&missing, "No such file"),
    ] {
        let refused = launchtrace().arg("show").arg(path).assert().code(2);
        let message = String::from_utf8_lossy(&refused.get_output().stderr);
        assert!(
            message.contains(cause) && message.contains(path.to_str().unwrap()),
            "{message}"
        );
    }
}

#[test]
fn the_demo_reports_on_the_recordings_where_there_is_no_nvcc() {
    let mut demo = assert_cmd::Command::new(super::repository().join("samples/demo"));
    let ran = demo
        .env("LAUNCHTRACE", env!("CARGO_BIN_EXE_launchtrace"))
        .env("NVCC", "no-such-nvcc")
        .assert()
        .success();
    let text = String::from_utf8_lossy(&ran.get_output().stdout);
    assert!(
        text.contains("from recordings")
            && text.contains("skewed › cub::DeviceSegmentedSort → skewed › lrb::sort"),
        "{text}"
    );
}

#[test]
fn a_pipe_cuts_nothing() {
    let mut command = launchtrace();
    let arguments = ["show", "tests/traces/sorts.ltrace", "--by-kernel"];
    let shown = command.args(arguments).env_remove("COLUMNS").assert();
    let text = String::from_utf8_lossy(&shown.get_output().stdout);
    assert!(
        text.contains("DeviceRadixSortExclusiveSumKernel<unsigned long long>"),
        "{text}"
    );
    assert!(show("sorts", &["--by-kernel"]).contains('…') && !text.contains('…'));
}
