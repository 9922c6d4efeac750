//! The planted regressions and harmless changes of `tests/gpu/gate`, as GPUs recorded them.

use crate::{Workdir, assert_has, recording};

const TABLE: &str = include_str!("../../../tests/gpu/gate/table.tsv");

pub fn recorded(change: &str) -> String {
    recording(&format!("gate/{change}"))
}

#[test]
fn every_change_gets_its_verdict_at_the_default_settings() {
    // These follow the order of the tests and their thread, and are then not judged.
    let unjudged = [
        "changed: the digest of calls for kept memory",
        "added: streams of all threads",
    ];
    judge_table("gate-0.2", &unjudged);
}

#[test]
fn every_change_gets_its_verdict_from_recordings_that_lack_allocations() {
    judge_table("gate", &[]);
}

/// An update after a harmless change may make only the `unjudged` changes.
fn judge_table(folder: &str, unjudged: &[&str]) {
    let dir = Workdir::new();
    let (mut wrong, mut regressions, mut harmless) = (Vec::new(), 0, 0);
    for row in TABLE.lines().skip(1) {
        let [change, _, _, against, verdict, says] = Vec::from_iter(row.split('\t'))[..] else {
            panic!("not a row: {row}");
        };
        let (snapshot, trace) = (
            format!("{against}.snap"),
            recording(&format!("{folder}/{change}")),
        );
        if change == against {
            dir.check(&["--snapshot", &snapshot, "--update", &trace], 0);
            continue;
        }
        let is_harmless = verdict == "pass";
        let said = dir.check(&["--snapshot", &snapshot, &trace], (!is_harmless).into());
        if is_harmless {
            harmless += 1;
            dir.write("copy.snap", dir.read(&snapshot));
            let updated = dir.check(&["--snapshot", "copy.snap", "--update", &trace], 0);
            let first = updated.lines().next().unwrap();
            if updated.lines().count() != 2 || !unjudged.contains(&first) {
                assert_has(&updated, "is up to date");
            }
        } else {
            regressions += 1;
            wrong.extend(
                (!said.contains(says)).then(|| format!("{change} lacks {says:?}:\n{said}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(regressions >= 30 && harmless >= 15);
}

#[test]
fn a_change_to_one_test_leaves_the_other_tests_lines_alone() {
    let [before, after] =
        ["baseline", "descending"].map(|change| Workdir::new().update(&recorded(change), &[]));
    let parts = |text: &str| Vec::from_iter(text.split("\n\n").map(str::to_owned));
    let (before, after) = (parts(&before), parts(&after));
    let changed = Vec::from_iter(before.iter().filter(|part| !after.contains(part)));
    assert!(changed[0].starts_with("call \"sorts_keys\"(0) - 0 › cub::DeviceRadixSort\n"));
    assert!(
        changed[1..]
            .iter()
            .all(|it| it.starts_with("where DeviceRadixSort"))
    );
}

#[test]
fn a_failure_is_listed_under_its_test() {
    let dir = Workdir::new();
    let written = dir.update(&recorded("one-process-each"), &["--by-test"]);
    assert_has(&written, "\nprogram suite sorts_keys\n");
    dir.compare(&recorded("parallel"), 0);
    dir.write("s.snap", written.replace("block 32,", "block 64,"));
    assert_has(
        &dir.compare(&recorded("parallel"), 1),
        "in suite sums_tiles,",
    );
}
