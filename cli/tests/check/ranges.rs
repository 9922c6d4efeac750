//! Rules on ranges that hold other calls and replays.

use crate::gate::recorded;
use crate::rules::assert_cases;
use crate::{Desk, Synthetic, assert_has};

fn step(trace: Synthetic) -> Synthetic {
    trace.within("step", |it| {
        it.steps("own").call("inner", "deep/512 memset sync")
    })
}

#[test]
fn nothing_inside_a_range_escapes_its_bounds() {
    let desk = Desk::new();
    let cases = [
        (
            "kernels = { max = 1 }",
            "2 kernels with nested calls and replays, expected at most 1",
        ),
        ("kernels = { min = 1, max = 1 }", "2 kernels with nested"),
        ("kernels = { min = 2, max = 2 }", ""),
        ("syncs = 0", "1 host wait with nested"),
        (
            "forbid = ['memset']",
            "memset, inside the range: forbidden by memset",
        ),
        ("forbid = ['deep']", "kernel deep, inside the range"),
        ("kernels = 2", "1 kernel of its own, expected 2"),
        ("kernels = 2\nsyncs = 1\ninclusive = true", ""),
        ("kernels = 1\ninclusive = true", "2 kernels with nested"),
        (
            "[[call.kernel]]\nname = '*'\nblock = { max = 256 }",
            "FAIL step › inner",
        ),
        (
            "[[call.kernel]]\nname = 'deep'\nlaunches = 0",
            "1 launch of deep with nested",
        ),
        ("[[call.kernel]]\nname = 'deep'\nblock = 512", ""),
    ];
    let trace = desk.trace(step(step(Synthetic::new())));
    assert_cases(&desk, trace, "[[call]]\nname = 'step'", &cases);
}

#[test]
fn what_was_written_for_own_steps_passes_with_a_note() {
    let desk = Desk::new();
    let rules = "[[call]]\nname = 'step'\nkernels = 1\norder = ['own']";
    let said = desk.rules(rules, desk.trace(step(Synthetic::new())), 0);
    assert_has(
        &said,
        "note: r.toml:1: step holds 2 kernels with nested calls and replays",
    );
    assert_has(&said, "`order` judges only the own steps of step");
}

#[test]
fn a_range_with_no_step_of_its_own_is_judged_too() {
    let desk = Desk::new();
    let trace = Synthetic::new()
        .within("test_a", |it| it.call("f", "a").call("g", "b sync"))
        .call("test_b", "a");
    let cases = [
        ("name = 'test_a'\nkernels = 2\ninstances = 1", ""),
        ("name = 'test_a'\nkernels = 3", "2 kernels with nested"),
        ("name = 'test_*'\nsyncs = 0", "FAIL test_a"),
        ("name = 'test_a'\ninstances = 0", "1 instance, expected 0"),
        (
            "name = 'test_a'\norder = ['a']",
            "`order` needs a call's own steps",
        ),
        ("name = '*'\nkernels = { max = 1 }", ""),
    ];
    assert_cases(&desk, desk.trace(trace), "[[call]]", &cases);
}

#[test]
fn only_the_first_instances_of_a_range_are_warm_ups() {
    let desk = Desk::new();
    let trace = |turns: &[&str]| {
        let turn = |trace: Synthetic, steps: &&str| trace.within("step", |it| it.call("f", steps));
        desk.trace(turns.iter().fold(Synthetic::new(), turn))
    };
    let rules = "[[call]]\nname = 'step'\nskip_first = 2\nsyncs = 0";
    desk.rules(rules, trace(&["a", "a sync", "a", "a"]), 0);
    desk.rules(rules, trace(&["a sync", "a", "a sync", "a"]), 1);
}

#[test]
fn a_replay_counts_in_the_range_that_launched_it() {
    let desk = Desk::new();
    let cases = [
        ("memsets = 0", "1 memset with nested calls and replays"),
        ("forbid = ['*SingleTileKernel']", "forbidden by"),
        ("kernels = 1\nmemsets = 1\ninclusive = true", ""),
    ];
    let head = "[[call]]\nname = '*replays_a_sort*'\nmode = 'direct'";
    assert_cases(&desk, &recorded("replay-extra-node"), head, &cases);
}
