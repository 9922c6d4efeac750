//! What makes a kernel or a call the same in a snapshot.

use std::fs;

use crate::gate::recorded;
use crate::snapshots::snapshot_of;
use crate::{FIXTURES, Synthetic, Workdir, assert_has, recording};

const FILL_INT: &str = "_Z4fillIiEvPT_";
const FILL_FLOAT: &str = "_Z4fillIfEvPT_";

fn calling(steps: &str) -> Synthetic {
    Synthetic::new().call("f", steps)
}

#[test]
fn a_short_name_stands_whole_in_its_step() {
    let written = snapshot_of(calling(FILL_INT), crate::BLOCK);
    assert_has(&written, "call f\n  kernel fill<int>(int*), block 256\n");
}

#[test]
fn a_failure_names_the_argument() {
    let dir = Workdir::new();
    dir.update(dir.trace(calling(FILL_INT)), &[]);
    let said = dir.compare(dir.trace(calling(FILL_FLOAT)), 1);
    assert_has(
        &said,
        "step 1, kernel fill: template argument 1 is float, expected int",
    );
    assert_has(&said, "+   1  kernel fill<float>, block 256");
}

#[test]
fn base_names_span_versions_of_a_library() {
    let merge_sort = ["--only", "cub::DeviceMergeSort"];
    for (names, status) in [("whole", 1), ("base", 0)] {
        let dir = Workdir::new();
        dir.update(
            &recording("sorts"),
            &[&merge_sort[..], &["--names", names]].concat(),
        );
        dir.compare(&recording("sorts-newcub"), status);
    }
}

#[test]
fn a_symbol_that_cannot_be_demangled_still_loses_its_hashes() {
    let symbol = |hash| format!("_ZN18_INTERNAL_{hash}4fillQQ");
    let [here, there] = ["0a1b2c3d", "9f8e7d6c"].map(|it| snapshot_of(calling(&symbol(it)), &[]));
    assert_eq!(here, there);
    assert_has(&here, "4fillQQ");
}

#[test]
fn a_call_that_was_only_renamed_or_moved_is_one_failure() {
    let dir = Workdir::new();
    let trace = |test, name| {
        let trace = Synthetic::new().within(test, |it| it.call(name, "a b"));
        dir.trace(trace.steps("sync").call("other", "a b"))
    };
    dir.update(trace("test", "sort"), &[]);
    for (test, name, how) in [("test", "order", "renamed"), ("trial", "sort", "moved")] {
        let said = dir.compare(trace(test, name), 1);
        assert_has(&said, &format!("FAIL {test} › {name}\n"));
        assert_has(
            &said,
            &format!("only {how}, from test › sort: its steps are the same"),
        );
        assert_eq!(said.matches("FAIL").count(), 1, "{said}");
    }
}

#[test]
fn version_1_keeps_its_meaning_until_an_update() {
    let dir = Workdir::new();
    let fixture = |name| fs::read_to_string(format!("{FIXTURES}/check/{name}")).unwrap();
    dir.write("s.snap", fixture("sorts-v1.snap"));
    let said = dir.compare(&recording("sorts"), 0);
    assert_has(&said, "note: the snapshot lacks whole kernel names, launch");
    assert_has(&said, "5 calls checked");
    dir.compare(&recording("sorts-newcub"), 1);
    let said = dir.check(
        &["--snapshot", "s.snap", "--update", &recording("sorts")],
        0,
    );
    assert!(
        said.starts_with("note: the snapshot now holds whole"),
        "{said}"
    );
    assert_eq!(
        dir.read("s.snap"),
        Workdir::new().update(&recording("sorts"), crate::BLOCK)
    );

    // This one was written by the release that had only format 1.
    dir.write("s.snap", fixture("gate-v1.snap"));
    let verdicts = [
        ("baseline", 0),
        ("descending", 0),
        ("wait-between", 0),
        ("cluster", 0),
        ("inserted-lines", 0),
        ("block-size", 1),
    ];
    for (change, status) in verdicts {
        dir.compare(&recorded(change), status);
    }
}

#[test]
fn an_upgrade_keeps_the_architectures_that_it_did_not_see() {
    let dir = Workdir::new();
    let on = |major, steps| dir.trace(Synthetic::on(major, 100).call("f", steps));
    let header = "launchtrace snapshot 1\nstrictness block\narchitectures sm_80 sm_90\n";
    dir.write(
        "s.snap",
        format!("{header}program app\ncall f\nkernel fill, block 256\n"),
    );
    assert_has(&dir.update(on(9, FILL_INT), &[]), "\nformat-1 sm_80\n");
    dir.compare(on(9, FILL_FLOAT), 1);
    dir.compare(on(10, FILL_FLOAT), 1);
    assert_has(&dir.compare(on(8, FILL_FLOAT), 0), "the snapshot lacks");
    let both = dir.update(on(8, FILL_INT), &[]);
    assert!(!both.contains("format-1") && !both.contains('['), "{both}");
}

#[test]
fn tests_that_format_1_told_apart_by_their_lines_become_one_call() {
    let dir = Workdir::new();
    let titles = ["t - types_10 - 0", "t - types_20 - 0"];
    let sections = titles.map(|title| format!("call {title}\ninstances 1\nkernel k, block 256\n"));
    let header = "launchtrace snapshot 1\ncounts\narchitectures sm_90\nprogram app\n";
    dir.write("s.snap", format!("{header}{}", sections.concat()));
    let first = || Synthetic::new().call(titles[0], "k");
    dir.compare(dir.trace(first().call(titles[1], "k")), 0);
    assert_has(
        &dir.compare(dir.trace(first()), 1),
        "1 instance, expected 2",
    );
}
