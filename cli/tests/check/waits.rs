//! Host waits that belong to no call, and what the driver refused.

use crate::rules::assert_cases;
use crate::{Synthetic, Workdir, assert_has, recording};

/// Each word is a call of one kernel, or `sync` for a wait outside every call.
fn program(words: &str) -> Synthetic {
    words
        .split(' ')
        .fold(Synthetic::new(), |trace, word| match word {
            "sync" => trace.steps(word),
            _ => trace.call(word, &format!("{word}_kernel")),
        })
}

#[test]
fn a_new_wait_fails_and_another_order_or_number_of_turns_does_not() {
    let cases = [
        ("f g", "f sync g", 1),
        ("f g", "sync f g", 1),
        ("f g", "f g sync", 1),
        ("f g sync", "f g", 1),
        ("f g sync", "f sync g", 1),
        ("f g sync", "f sync g sync", 1),
        ("f f f sync", "f sync f sync f sync", 1),
        ("f sync g", "f sync sync g", 1),
        ("f g sync", "f sync", 1),
        ("f f f sync", "f f f f f sync", 0),
        ("f sync f sync", "f sync f sync f sync", 0),
        ("f sync f sync sync", "f sync f sync f sync sync", 0),
        ("f sync", "f f f sync", 0),
        ("f sync", "f sync f sync f sync", 0),
        ("f sync", "f sync f f sync", 1),
        ("f f sync sync sync", "f f f f f sync sync sync", 0),
        ("f g sync", "g f sync", 0),
        ("f sync g sync sync", "g sync f sync sync", 0),
    ];
    for (before, after, status) in cases {
        let dir = Workdir::new();
        dir.update(dir.trace(program(before)), &["--ignore", "counts"]);
        dir.compare(dir.trace(program(after)), status);
        dir.update("t.ltrace", &[]);
        dir.compare("t.ltrace", 0);
    }
}

#[test]
fn a_wait_is_recorded_and_reported_with_the_call_before_it() {
    let dir = Workdir::new();
    let written = dir.update(dir.trace(program("f f sync g")), &[]);
    assert_has(&written, "\nafter f\n  sync context, 1 in all\n");
    let said = dir.compare(dir.trace(program("f sync f sync sync g")), 1);
    assert_has(&said, "FAIL f\n");
    assert_has(
        &said,
        "sync context, 1 each time and 1 more; expected 1 in all",
    );
    assert_has(&said, "1 of 2 calls failed");
}

#[test]
fn waits_follow_the_selection_of_their_call() {
    let dir = Workdir::new();
    dir.update(dir.trace(program("f g h")), &["--only", "f"]);
    dir.compare(dir.trace(program("sync f g sync h")), 0);
    dir.compare(dir.trace(program("f sync g h")), 1);
}

#[test]
fn rules_bound_them() {
    let dir = Workdir::new();
    let cases = [
        ("count = 3", ""),
        (
            "count = { max = 1 }",
            "3 host waits in no call, expected at most 1",
        ),
        ("count = 0", "2 × sync context after sort"),
        ("after = 'scan'\ncount = 0", ""),
        (
            "after = 'sort'\nprogram = 'app'\ncount = 1",
            "2 host waits in no call, expected 1",
        ),
        (
            "after = 'sotr'\ncount = 0",
            "no call matches sotr: the nearest name is sort",
        ),
        ("program = 'ap'\ncount = 0", "the nearest name is app"),
        ("after = 'sotr'\ncount = 0\noptional = true", ""),
    ];
    let trace = dir.trace(program("sync sort sync sort sync scan"));
    assert_cases(&dir, trace, "[[wait]]", &cases);
}

#[test]
fn refusals_and_failed_captures_are_recorded() {
    for (name, line) in [
        ("launches-refused", "\n  refused launch of "),
        (
            "seg-cub",
            "\n  capture broken by cuStreamSynchronize, error 900\n",
        ),
    ] {
        let (dir, trace) = (Workdir::new(), recording(name));
        let written = dir.update(&trace, &["--counts"]);
        assert_has(&written, line);
        dir.compare(&trace, 0);
        dir.write("s.snap", written.replace(", error ", ", error 1"));
        dir.compare(&trace, 1);
    }
}
