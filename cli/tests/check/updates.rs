//! What a snapshot remembers, and runs that cover only a part of it.

use crate::{Desk, Synthetic, assert_has};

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

impl Desk {
    #[track_caller]
    fn with(&self, options: &[&str], trace: Synthetic, status: i32) -> String {
        let arguments = ["--snapshot", "s.snap", self.trace(trace)];
        self.check(&[&arguments, options].concat(), status)
    }
}

#[test]
fn the_selection_is_remembered() {
    let desk = Desk::new();
    let options = [
        "--only", "o*", "--skip", " odd\"", "--skip", "two", "--call", "one",
    ];
    let written = desk.update(desk.trace(tests(&[ONE, TWO])), &options);
    assert_has(
        &written,
        "--call one\n--only o*\n--skip \" odd\\\"\"\n--skip two\n",
    );
    assert_has(
        &written,
        "call one\n  kernel a, block 256\n  kernel b, block 256\n",
    );
    desk.with(&[], tests(&[ONE, ("two", "sort:changed")]), 0);
    desk.with(&options, tests(&[ONE, TWO]), 0);
    desk.with(&[], tests(&[("one", "scan:b sort:a"), TWO]), 1);
    assert_eq!(desk.update(desk.trace(tests(&[ONE, TWO])), &[]), written);
    let refusal = desk.with(&["--call", "two"], tests(&[ONE, TWO]), 2);
    assert_has(&refusal, "was written with --call 'one'");
}

#[test]
fn an_update_says_what_it_did() {
    let desk = Desk::new();
    desk.with(&["--update"], tests(&[ONE, TWO]), 0);
    let before = desk.read("s.snap");
    let changed = || tests(&[("one", "sort:x select:d"), TWO]);
    let said = desk.with(&["--update"], changed(), 0);
    assert_has(
        &said,
        "added: one › select\nchanged: one › sort\nremoved: one › scan\n",
    );
    desk.write("s.snap", before);
    let report = desk.json(&["--snapshot", "s.snap", "--update", "t.ltrace"], 0);
    assert_eq!(report["update"]["changed"], true);
    assert_eq!(report["update"]["sections"]["removed"][0], "one › scan");
}

#[test]
fn a_selection_drops_no_call() {
    let changed = || tests(&[("one", "sort:x scan:b"), TWO]);
    for options in [["--only", "one"], ["--skip", "two"]] {
        let desk = Desk::new();
        desk.with(&["--update"], tests(&[ONE, TWO]), 0);
        assert_has(
            &desk.with(&options, tests(&[ONE, TWO]), 0),
            "not judged: 1 call",
        );
        desk.with(&options, tests(&[("one", "sort:a"), TWO]), 1);
        let said = desk.with(&[&options[..], &["--update"]].concat(), changed(), 0);
        assert_has(&said, "kept as they were: 1 call");
        assert_has(&desk.with(&[], changed(), 0), "3 calls checked");
    }
}

#[test]
fn an_update_can_widen_the_selection() {
    let desk = Desk::new();
    desk.with(&["--update", "--only", "one"], tests(&[ONE, TWO]), 0);
    let said = desk.with(&["--update", "--only", "two"], tests(&[ONE, TWO]), 0);
    assert_has(&said, "now remembers --only one --only two");
    assert_has(&desk.with(&[], tests(&[ONE, TWO]), 0), "3 calls checked");
}

#[test]
fn a_partial_run_cannot_rewrite_the_whole_file() {
    let desk = Desk::new();
    let old = "launchtrace snapshot 1\narchitectures sm_90\nprogram app\n\
               call one › sort\nkernel a, block 256\ncall two › sort\nkernel c, block 256\n";
    desk.write("s.snap", old);
    for options in [
        &["--update", "--only", "one"][..],
        &["--update", "--subset"],
    ] {
        assert_has(
            &desk.with(options, tests(&[ONE]), 2),
            "has to be rewritten whole",
        );
    }
    assert_eq!(desk.read("s.snap"), old);
    let written = desk.update(desk.trace(tests(&[ONE, TWO])), &[]);
    desk.with(
        &["--update", "--only", "one", "--counts"],
        tests(&[ONE, TWO]),
        2,
    );
    desk.with(
        &["--update", "--subset", "--names", "base"],
        tests(&[ONE]),
        2,
    );
    assert_eq!(desk.read("s.snap"), written);
}

#[test]
fn a_subset_answers_for_the_tests_that_it_ran() {
    let desk = Desk::new();
    desk.with(&["--update"], tests(&[ONE, TWO]), 0);
    desk.with(&[], tests(&[ONE]), 1);
    assert_has(
        &desk.with(&["--subset"], tests(&[ONE]), 0),
        "not judged: 1 call",
    );
    for broken in ["sort:x scan:b", "sort:a", "sort:a scan:b select:d"] {
        desk.with(&["--subset"], tests(&[("one", broken)]), 1);
    }
    desk.with(&["--subset"], tests(&[ONE]).steps("sync"), 1);
    desk.with(&["--subset"], Synthetic::new(), 2);

    let said = desk.with(&["--subset", "--update"], tests(&[("one", "sort:x")]), 0);
    assert!(
        said.starts_with("changed: one › sort\nremoved: one › scan\nnote"),
        "{said}"
    );
    desk.with(&[], tests(&[("one", "sort:x"), TWO]), 0);
}

#[test]
fn tests_in_no_range_share_their_sections() {
    let desk = Desk::new();
    let unmarked = |calls| tests(&[("", calls)]);
    let written = desk.update(desk.trace(unmarked("sort:a sort:b scan:c")), &["--counts"]);
    desk.with(&["--subset"], unmarked("sort:a"), 0);
    desk.with(&["--subset"], unmarked("sort:a sort:a"), 1);
    desk.with(&["--subset"], unmarked("sort:x"), 1);
    assert_eq!(
        desk.update(desk.trace(unmarked("sort:a")), &["--subset"]),
        written
    );
    let said = desk.with(&["--subset", "--update"], unmarked("sort:x"), 0);
    assert_has(&said, "keeps the sequences that did not occur");
    desk.with(&[], unmarked("sort:a sort:b sort:x scan:c"), 0);
}

#[test]
fn by_test_a_subset_misses_no_call_of_a_test_that_ran() {
    let desk = Desk::new();
    let both = || {
        Synthetic::running("app both")
            .call("sort", "a")
            .call("scan", "b")
    };
    let options = ["--by-test", "--subset", "--update"];
    desk.with(&options, both(), 0);
    desk.with(&options, Synthetic::running("app one").call("sort", "c"), 0);
    desk.with(&["--subset"], both(), 0);
    let said = desk.with(
        &["--subset"],
        Synthetic::running("app both").call("sort", "a"),
        1,
    );
    assert_has(&said, "the call was not made");
}

#[test]
fn tests_that_update_side_by_side_lose_nothing() {
    let desk = Desk::new();
    std::thread::scope(|scope| {
        for number in 0..8 {
            let (desk, name) = (&desk, format!("test{number}"));
            desk.write(&name, tests(&[(&name, "sort:a")]).packed());
            scope.spawn(move || desk.update(&name, &["--subset"]));
        }
    });
    assert_eq!(desk.read("s.snap").matches("\ncall ").count(), 8);
}
