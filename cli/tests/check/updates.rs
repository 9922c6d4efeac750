//! What a snapshot remembers, and runs that cover only a part of it.

use crate::{Synthetic, Workdir, assert_has};

/// A test is a range around calls, each `NAME:KERNEL`. The program waits once, at its end.
fn tests(tests: &[(&str, &str)]) -> Synthetic {
    let calls = |trace: Synthetic, calls: &str| {
        let calls = calls.split(' ').filter_map(|call| call.split_once(':'));
        calls.fold(trace, |trace, (name, kernel)| trace.call(name, kernel))
    };
    let add = |trace: Synthetic, &(test, body): &(&str, &str)| match test {
        "" => calls(trace, body),
        _ => trace.within(test, |it| calls(it, body)),
    };
    tests.iter().fold(Synthetic::new(), add).steps("sync")
}

const ONE: (&str, &str) = ("one", "sort:a scan:b");
const TWO: (&str, &str) = ("two", "sort:c");

impl Workdir {
    #[track_caller]
    fn with(&self, options: &[&str], trace: Synthetic, status: i32) -> String {
        let arguments = ["--snapshot", "s.snap", self.trace(trace)];
        self.check(&[&arguments, options].concat(), status)
    }
}

#[test]
fn the_selection_is_remembered() {
    let dir = Workdir::new();
    let options = [
        "--only", "o*", "--skip", " odd\"", "--skip", "two", "--call", "one",
    ];
    let written = dir.update(dir.trace(tests(&[ONE, TWO])), &options);
    assert_has(
        &written,
        "--call one\n--only o*\n--skip \" odd\\\"\"\n--skip two\n",
    );
    assert_has(
        &written,
        "call one\n  instances 1\n  on default\n  kernel a, block 256, grid 1, shared unknown\n  kernel b",
    );
    dir.with(&[], tests(&[ONE, ("two", "sort:changed")]), 0);
    dir.with(&options, tests(&[ONE, TWO]), 0);
    dir.with(&[], tests(&[("one", "scan:b sort:a"), TWO]), 1);
    assert_eq!(dir.update(dir.trace(tests(&[ONE, TWO])), &[]), written);
    let refusal = dir.with(&["--call", "two"], tests(&[ONE, TWO]), 2);
    assert_has(&refusal, "was written with --call 'one'");
}

#[test]
fn a_remembered_glob_is_bare_or_in_either_kind_of_quotes() {
    let dir = Workdir::new();
    let name = r#""o"(0) "a""#;
    let trace = || tests(&[(name, "sort:a"), TWO]);
    let written = dir.update(dir.trace(trace()), &["--only", name]);
    let line = format!("--only {name}\n");
    assert_has(&written, &line);
    for spelling in [name, r#"'"o"*'"#, r#""\"o\"*""#] {
        dir.write(
            "s.snap",
            written.replace(&line, &format!("--only {spelling}\n")),
        );
        assert_has(&dir.with(&[], trace(), 0), "1 call checked");
    }
}

#[test]
fn an_update_says_what_it_did() {
    let dir = Workdir::new();
    dir.with(&["--update"], tests(&[ONE, TWO]), 0);
    let before = dir.read("s.snap");
    let changed = || tests(&[("one", "sort:x select:d"), TWO]);
    let said = dir.with(&["--update"], changed(), 0);
    assert_has(
        &said,
        "added: one › select\nchanged: order in one\nchanged: one › sort\nremoved: one › scan\n",
    );
    dir.write("s.snap", before);
    let report = dir.json(&["--snapshot", "s.snap", "--update", "t.ltrace"], 0);
    assert_eq!(report["update"]["changed"], true);
    assert_eq!(report["update"]["sections"]["removed"][0], "one › scan");
}

#[test]
fn a_selection_drops_no_call() {
    let changed = || tests(&[("one", "sort:x scan:b"), TWO]);
    for options in [["--only", "one"], ["--skip", "two"]] {
        let dir = Workdir::new();
        dir.with(&["--update"], tests(&[ONE, TWO]), 0);
        assert_has(
            &dir.with(&options, tests(&[ONE, TWO]), 0),
            "not judged: 1 call",
        );
        dir.with(&options, tests(&[("one", "sort:a"), TWO]), 1);
        let said = dir.with(&[&options[..], &["--update"]].concat(), changed(), 0);
        assert_has(&said, "kept as they were: 1 call");
        assert_has(&dir.with(&[], changed(), 0), "3 calls checked");
    }
}

#[test]
fn an_update_can_widen_the_selection() {
    let dir = Workdir::new();
    dir.with(&["--update", "--only", "one"], tests(&[ONE, TWO]), 0);
    let said = dir.with(&["--update", "--only", "two"], tests(&[ONE, TWO]), 0);
    assert_has(&said, "now remembers --only one --only two");
    assert_has(&dir.with(&[], tests(&[ONE, TWO]), 0), "3 calls checked");
}

#[test]
fn a_partial_run_cannot_rewrite_the_whole_file() {
    let dir = Workdir::new();
    let old = "launchtrace snapshot 1\narchitectures sm_90\nprogram app\n\
               call one › sort\nkernel a, block 256\ncall two › sort\nkernel c, block 256\n";
    dir.write("s.snap", old);
    for options in [
        &["--update", "--only", "one"][..],
        &["--update", "--subset"],
    ] {
        assert_has(
            &dir.with(options, tests(&[ONE]), 2),
            "has to be rewritten whole",
        );
    }
    assert_eq!(dir.read("s.snap"), old);
    let written = dir.update(dir.trace(tests(&[ONE, TWO])), &[]);
    dir.with(
        &["--update", "--only", "one", "--counts"],
        tests(&[ONE, TWO]),
        2,
    );
    dir.with(
        &["--update", "--subset", "--names", "base"],
        tests(&[ONE]),
        2,
    );
    assert_eq!(dir.read("s.snap"), written);
}

#[test]
fn a_subset_answers_for_the_tests_that_it_ran() {
    let dir = Workdir::new();
    dir.with(&["--update"], tests(&[ONE, TWO]), 0);
    dir.with(&[], tests(&[ONE]), 1);
    assert_has(
        &dir.with(&["--subset"], tests(&[ONE]), 0),
        "not judged: 1 call",
    );
    for broken in ["sort:x scan:b", "sort:a", "sort:a scan:b select:d"] {
        dir.with(&["--subset"], tests(&[("one", broken)]), 1);
    }
    dir.with(&["--subset"], tests(&[ONE]).steps("sync"), 1);
    dir.with(&["--subset"], Synthetic::new(), 2);

    let said = dir.with(&["--subset", "--update"], tests(&[("one", "sort:x")]), 0);
    assert!(
        said.starts_with("changed: one › sort\nremoved: order in one\nremoved: one › scan\nnote"),
        "{said}"
    );
    dir.with(&[], tests(&[("one", "sort:x"), TWO]), 0);
}

#[test]
fn tests_in_no_range_share_their_sections() {
    let dir = Workdir::new();
    let unmarked = |calls| tests(&[("", calls)]);
    let written = dir.update(dir.trace(unmarked("sort:a sort:b scan:c")), &["--counts"]);
    dir.with(&["--subset"], unmarked("sort:a"), 0);
    dir.with(&["--subset"], unmarked("sort:a sort:a"), 1);
    dir.with(&["--subset"], unmarked("sort:x"), 1);
    assert_eq!(
        dir.update(dir.trace(unmarked("sort:a")), &["--subset"]),
        written
    );
    let said = dir.with(&["--subset", "--update"], unmarked("sort:x"), 0);
    assert_has(&said, "keeps the sequences that did not occur");
    dir.with(&[], unmarked("sort:a sort:b sort:x scan:c"), 0);
}

#[test]
fn by_test_a_subset_misses_no_call_of_a_test_that_ran() {
    let dir = Workdir::new();
    let both = || {
        Synthetic::running("app both")
            .call("sort", "a")
            .call("scan", "b")
    };
    let options = ["--by-test", "--subset", "--update"];
    dir.with(&options, both(), 0);
    dir.with(&options, Synthetic::running("app one").call("sort", "c"), 0);
    dir.with(&["--subset"], both(), 0);
    let said = dir.with(
        &["--subset"],
        Synthetic::running("app both").call("sort", "a"),
        1,
    );
    assert_has(&said, "the call was not made");
}

#[test]
fn tests_that_update_side_by_side_lose_nothing() {
    let dir = Workdir::new();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let (dir, name) = (&dir, format!("test{number}"));
            dir.write(&name, tests(&[(&name, "sort:a")]).packed());
            scope.spawn(move || dir.update(&name, &["--subset"]));
        }
    });
    assert_eq!(dir.read("s.snap").matches("\ncall ").count(), 8);
}
