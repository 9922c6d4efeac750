//! `--stacks` on an optimised C++ program that marks nothing.

use std::fs;

use crate::sandbox::{Sandbox, built};
use crate::trace::{Trace, text};

const SOURCE: &str = include_str!("../standin/programs/unmarked.cpp");
const CUB_CALL: &str = "cub::DeviceImitation::Sort x5: alpha alpha alpha alpha";

/// Traces a copy of the program, after `strip` with these flags, and then removes the copy.
fn traced(strip: Option<&str>) -> Trace {
    let sandbox = Sandbox::new().flags("--stacks");
    // Another process writes it, since a descriptor here could leak into another test's fork.
    sandbox
        .run(&["cp", &built("unmarked"), "unmarked"])
        .exits(0);
    if let Some(flag) = strip {
        sandbox.run(&["strip", flag, "unmarked"]).exits(0);
    }
    let outcome = sandbox.start_traced(&["./unmarked"]).finish().exits(0);
    fs::remove_file(sandbox.path("unmarked")).unwrap();
    Trace::read(sandbox, "out.ltrace", outcome)
}

#[test]
fn an_inlined_cub_call_is_found_with_the_users_line_and_without_the_binary() {
    let trace = traced(None);
    assert!(
        trace.outlines().contains(&CUB_CALL.into()),
        "{:?}",
        trace.outlines()
    );
    let call = trace.counts(28).call("cub::DeviceImitation::Sort");
    let line = SOURCE
        .lines()
        .position(|line| line.contains("The line that calls CUB."))
        .unwrap()
        + 1;
    assert_eq!(
        (&call["found_by"], &call["source"]["line"]),
        (&"stack".into(), &line.into())
    );
    assert!(text(&call["source"]["file"]).ends_with("unmarked.cpp"));
}

#[test]
fn a_function_can_be_made_the_call_with_or_without_debug_information() {
    for strip in [None, Some("--strip-debug")] {
        let trace = traced(strip).with(&["--call", "own::back*"]);
        let outlines = trace.counts(28).outlines();
        assert!(
            outlines.contains(&"own::backend x4: alpha alpha".into()),
            "{outlines:?}"
        );
    }
}

#[test]
fn a_stripped_program_shows_module_and_offset() {
    let trace = traced(Some("--strip-all"));
    let outlines = trace.counts(28).outlines();
    assert!(
        outlines.iter().all(|call| call.contains("unmarked+0x")),
        "{outlines:?}"
    );
}

#[test]
fn stacks_change_no_count_in_threads_forks_and_graphs() {
    let text = "capture g [ range sort [ launch alpha ] ] replay g fork [ ] threads 16 [ repeat 20 [ range work [ launch bravo ] ] ]";
    let trace = Sandbox::new().flags("--stacks").script(text);
    trace
        .is_exact(321)
        .has_calls(&["sort replay x1: alpha", "work x320: bravo"]);
}

#[test]
fn a_linked_debug_file_is_used_only_while_it_is_the_binarys_own() {
    for (change, has_lines) in [(":", true), ("echo stale >> unmarked.debug", false)] {
        let sandbox = Sandbox::new().flags("--stacks");
        let split = format!(
            r#"objcopy --only-keep-debug "$0" unmarked.debug &&
               objcopy --strip-debug --add-gnu-debuglink=unmarked.debug "$0" unmarked && {change}"#
        );
        sandbox
            .run(&["sh", "-c", &split, &built("unmarked")])
            .exits(0);
        let shown = sandbox.trace(&["./unmarked"]).show(&["--json"]);
        assert_eq!(shown.contains("unmarked.cpp"), has_lines);
    }
}
