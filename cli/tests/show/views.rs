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
fn a_closed_pipe_changes_no_status() {
    let directory = tempfile::tempdir().unwrap();
    let rules = "[[call]]\nname = 'cub::DeviceRadixSort'\nkernels = 6";
    fs::write(directory.path().join("kept.toml"), rules).unwrap();
    fs::write(
        directory.path().join("broken.toml"),
        rules.replace('6', "5"),
    )
    .unwrap();
    let trace = super::repository().join("tests/traces/sorts.ltrace");
    fs::copy(trace, directory.path().join("t.ltrace")).unwrap();
    for (words, status) in [
        ("check t.ltrace --rules broken.toml", 1),
        ("check t.ltrace --rules broken.toml --report /dev/stdout", 1),
        ("check t.ltrace --rules broken.toml --junit /dev/stdout", 1),
        ("check t.ltrace --rules kept.toml --junit /dev/stdout", 0),
        ("doctor --cupti /no/such/file", 1),
        ("show t.ltrace --launches --json", 0),
        ("compare t.ltrace t.ltrace --json", 0),
        ("export t.ltrace --format parquet -o -", 0),
        ("env journals", 0),
        ("man", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        command.args(words.split(' ')).current_dir(&directory);
        command.env("LAUNCHTRACE_CACHE", directory.path());
        let ended = command.stdout(writer).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{words}");
    }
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
