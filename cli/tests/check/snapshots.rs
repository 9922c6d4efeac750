//! What a snapshot holds, what leaves it unchanged, and how it is read and written.

use std::fs;

use crate::{BLOCK, FIXTURES, Synthetic, Workdir, assert_has, recording};

pub fn snapshot_of(trace: Synthetic, options: &[&str]) -> String {
    let dir = Workdir::new();
    dir.update(dir.trace(trace), options)
}

fn version(number: u32) -> String {
    fs::read_to_string(format!("{FIXTURES}/check/sorts-v{number}.snap")).unwrap()
}

#[test]
fn version_3_is_what_is_written_and_still_passes() {
    let dir = Workdir::new();
    assert_eq!(dir.update(&recording("sorts"), &[]), version(3));
    assert_has(&dir.compare(&recording("sorts"), 0), "5 calls checked");
    assert!(version(3).lines().all(|line| line.chars().count() <= 100));
}

#[test]
fn version_2_is_the_level_block_and_an_update_leaves_it_alone() {
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    dir.write("s.snap", version(2));
    assert_eq!(dir.update(&trace, BLOCK), version(2));
}

#[test]
fn timing_modes_leave_no_mark() {
    let options = ["--strictness", "resources", "--counts"];
    let [none, kernels, all] = ["sorts-none", "sorts", "sorts-all"]
        .map(|name| Workdir::new().update(&recording(name), &options));
    assert_has(&kernels, ", block 384, grid ");
    assert_eq!((&none, &all), (&kernels, &kernels));
}

#[test]
fn source_lines_are_in_failures_and_not_in_snapshots() {
    let (dir, trace) = (Workdir::new(), recording("sorts5-stacks"));
    let written = dir.update(&trace, &[]);
    assert!(!written.contains(".cu"), "{written}");
    dir.write("s.snap", written.replace("block 384", "block 512"));
    let failure = dir.compare(&trace, 1);
    assert_has(&failure, ", at sorts.cu:");
    assert_has(
        &failure,
        "kernel DeviceRadixSortOnesweepKernel: block 384, expected block 512",
    );
}

#[test]
fn each_strictness_notices_one_thing_more() {
    let changes = ["k/256/132 k/256/132", "k/128/132", "k/256/108"];
    for (strictness, statuses) in [
        ("sequence", [1, 0, 0]),
        ("block", [1, 1, 0]),
        ("grid", [1, 1, 1]),
    ] {
        let dir = Workdir::new();
        dir.update(
            dir.trace(Synthetic::new().call("f", "k/256/132")),
            &["--strictness", strictness],
        );
        for (steps, status) in changes.into_iter().zip(statuses) {
            dir.compare(dir.trace(Synthetic::on(9, 108).call("f", steps)), status);
        }
    }
}

#[test]
fn grids_are_told_apart_among_instances_that_fold() {
    let trace = Synthetic::new().call("f", "k/256/1").call("f", "k/256/2");
    assert_has(
        &snapshot_of(trace, &["--strictness", "grid"]),
        "block 256, grid 2",
    );
}

#[test]
fn settings_change_only_with_an_update() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "k"));
    let counted = dir.update(trace, &["--strictness", "block", "--counts"]);
    assert_eq!(dir.update(trace, &[]), counted);
    let refusal = dir.check(&["--snapshot", "s.snap", "--strictness", "grid", trace], 2);
    assert_has(&refusal, "was written with --strictness block");

    let twice = dir.trace(Synthetic::new().call("f", "k").call("f", "k"));
    assert_has(&dir.compare(twice, 1), "2 instances, expected 1");
    assert!(!dir.update(twice, &["--counts=false"]).contains("instances"));
}

#[test]
fn the_order_and_number_of_calls_leave_no_mark_at_the_level_block() {
    let one = Synthetic::new()
        .call("f", "a b")
        .call("f", "c")
        .call("g", "a");
    let other = Synthetic::new()
        .call("g", "a")
        .thread(1)
        .call("f", "c")
        .call("f", "a b")
        .call("g", "a");
    assert_eq!(snapshot_of(one, BLOCK), snapshot_of(other, BLOCK));
}

#[test]
fn where_another_thread_waits_leaves_no_mark() {
    let apart = Synthetic::new().steps("a b sync").thread(1).steps("c sync");
    let interrupted = Synthetic::new()
        .steps("a")
        .thread(1)
        .steps("c sync")
        .thread(0)
        .steps("b")
        .steps("sync");
    let overtaken = Synthetic::new()
        .steps("a b")
        .thread(1)
        .steps("c sync")
        .thread(0)
        .steps("sync");
    let expected = snapshot_of(apart, &["--counts"]);
    assert_has(
        &expected,
        "call a\n  instances 1\n  on default\n  kernel a, block 256, grid 1, shared unknown\n  kernel b",
    );
    assert_eq!(snapshot_of(interrupted, &["--counts"]), expected);
    assert_eq!(snapshot_of(overtaken, &["--counts"]), expected);
}

#[test]
fn unmarked_work_that_another_thread_waits_for_is_judged_launch_by_launch() {
    let dir = Workdir::new();
    let trace = |steps| {
        dir.trace(
            Synthetic::new()
                .thread(1)
                .steps(steps)
                .thread(0)
                .steps("sync"),
        )
    };
    dir.update(trace("a b c"), &[]);
    for (steps, status) in [("a b c", 0), ("a b b c", 1), ("a c b", 1)] {
        dir.check(&["--snapshot", "s.snap", trace(steps)], status);
    }
}

#[test]
fn architectures_get_sections_only_while_they_differ() {
    let dir = Workdir::new();
    let on = |major, steps| {
        dir.trace(
            Synthetic::on(major, 100)
                .call("same", "a")
                .call("tuned", steps),
        )
    };
    dir.update(on(9, "k/384"), BLOCK);
    assert_has(&dir.compare(on(8, "k/384"), 0), "does not list sm_80");
    dir.compare(on(8, "k/256"), 1);

    let written = dir.update(on(8, "k/256"), &[]);
    assert_eq!(
        (
            written.matches("call same").count(),
            written.matches("call tuned").count()
        ),
        (1, 2)
    );
    assert_has(
        &written,
        "[sm_80]\n\nprogram app\n\ncall tuned\n  kernel k, block 256\n",
    );
    for (major, steps, status) in [
        (8, "k/256", 0),
        (9, "k/384", 0),
        (9, "k/256", 1),
        (10, "k/384", 0),
    ] {
        dir.compare(on(major, steps), status);
    }
    assert!(!dir.update(on(9, "k/256"), &[]).contains('['));
}

#[test]
fn calls_and_sequences_that_come_or_go_fail() {
    let dir = Workdir::new();
    let base = || Synthetic::new().call("f", "a");
    dir.update(dir.trace(base().call("f", "b").call("g", "a")), &[]);
    let cases = [
        (base().call("f", "b"), "the call was not made"),
        (
            base().call("g", "a"),
            "one of the call's sequences did not occur",
        ),
        (
            base().call("f", "b").call("g", "a").call("h", "a"),
            "a call that the snapshot lacks",
        ),
        (
            base().call("f", "b").call("g", "a").call("g", "a a"),
            "a sequence that the snapshot lacks",
        ),
        (Synthetic::new(), "2 of 2 calls failed"),
    ];
    for (trace, message) in cases {
        assert_has(&dir.compare(dir.trace(trace), 1), message);
    }
}

#[test]
fn only_leaves_out_set_up_work_but_may_not_leave_nothing() {
    let (dir, trace) = (Workdir::new(), recording("seg-radix"));
    let refusal = dir.check(
        &["--snapshot", "s.snap", "--update", "--only", "typo", &trace],
        2,
    );
    assert_has(&refusal, "leave no call");
    assert!(!dir.update(&trace, &["--only", "cub::*"]).contains("setup"));
}

#[test]
fn nothing_but_update_writes() {
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    assert_has(&dir.compare(&trace, 2), "check --update --snapshot s.snap");
    assert!(!dir.has("s.snap"));
    dir.write("s.snap", version(2));
    dir.compare(&recording("sorts-newcub"), 1);
    dir.check(
        &[
            "--snapshot",
            "s.snap",
            "--update",
            &recording("device_kernels-direct"),
        ],
        2,
    );
    assert_eq!(dir.read("s.snap"), version(2));

    dir.write("notes.txt", "my notes");
    assert_has(
        &dir.check(&["--snapshot", "notes.txt", "--update", &trace], 2),
        "not a snapshot",
    );
    assert_has(
        &dir.check(&["--snapshot", "s.snap", "--junit", "./s.snap", &trace], 2),
        "two purposes",
    );
    assert_eq!(
        (dir.read("notes.txt"), dir.read("s.snap")),
        ("my notes".to_owned(), version(2))
    );
}

#[test]
fn an_editor_s_habits_change_nothing() {
    let dir = Workdir::new();
    dir.write(
        "s.snap",
        format!(
            "\u{feff}\r\n# reviewed\r\n{}",
            version(2)
                .replace(' ', "\u{a0}")
                .replace('\n', " \t\r\n\r\n")
        ),
    );
    dir.compare(&recording("sorts"), 0);
}

#[test]
fn odd_names_survive_the_file() {
    let dir = Workdir::new();
    let names = [
        "",
        " padded ",
        "two\nlines",
        "# no comment",
        "[sm_80]",
        "\u{feff}",
        "nbsp\u{a0}",
    ];
    let trace = dir.trace(
        names
            .iter()
            .fold(Synthetic::new(), |trace, name| trace.call(name, "k\nend")),
    );
    dir.update(trace, &[]);
    assert_has(&dir.compare(trace, 0), "7 calls checked");
}

#[test]
fn mistakes_name_the_line() {
    let dir = Workdir::new();
    let cases = [
        (
            "snapshot 2",
            "snapshot 4",
            "s.snap:1: the snapshot has format 4, and this launchtrace reads up to format 3",
        ),
        (
            "strictness",
            "stricness",
            "s.snap:2: unknown key `stricness`; did you mean `strictness`?",
        ),
        (
            "strictness block",
            "strictness blocks",
            "did you mean `block`?",
        ),
        (
            "repeat 8",
            "repeat many",
            "s.snap:20: `repeat` needs a whole number",
        ),
        (
            "repeat 8",
            "repeat 99999999999999",
            "more than 1,000,000,000,000 steps",
        ),
        (
            "  end\n",
            "  end\n  free grid\n",
            "unknown fact `grid`; did you mean `grids`?",
        ),
        ("  end\n", "", "has no `end`"),
        (
            "where DeviceMerge",
            "where Other",
            "no `where` entry gives the name of `DeviceMerge",
        ),
        ("call copy", "after copy", "after a call come host waits"),
        (
            "program sorts",
            "<<<<<<< HEAD",
            "s.snap:5: a merge conflict",
        ),
    ];
    for (right, wrong, message) in cases {
        dir.write("s.snap", version(2).replacen(right, wrong, 1));
        assert_has(&dir.compare(&recording("sorts"), 2), message);
    }
}
