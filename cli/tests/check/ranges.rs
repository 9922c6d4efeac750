//! Rules on ranges that hold other calls and replays.

use crate::gate::recorded;
use crate::rules::assert_cases;
use crate::{Synthetic, Workdir, assert_has};

fn step(trace: Synthetic) -> Synthetic {
    trace.within("step", |it| {
        it.steps("own").call("inner", "deep/512 memset sync")
    })
}

#[test]
fn nothing_inside_a_range_escapes_its_bounds() {
    let dir = Workdir::new();
    let cases = [
        (
            "kernels = { max = 1 }",
            "2 kernels with nested calls and replays, expected at most 1",
        ),
        ("syncs = 0", "1 host wait with nested"),
        (
            "forbid = ['memset']",
            "memset, inside the range: forbidden by memset",
        ),
        ("forbid = ['deep']", "kernel deep, inside the range"),
        ("syncs = 0\ninclusive = false", ""),
        ("forbid = ['deep']\ninclusive = false", "forbidden by deep"),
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
    let trace = dir.trace(step(step(Synthetic::new())));
    assert_cases(&dir, trace, "[[call]]\nname = 'step'", &cases);
}

#[test]
fn a_number_and_its_bounds_count_the_same_steps() {
    let dir = Workdir::new();
    let trace = dir.trace(step(step(Synthetic::new())));
    let cases = [
        ("", 2, ""),
        ("", 1, "2 kernels with nested calls and replays, expected 1"),
        ("inclusive = true", 2, ""),
        ("inclusive = true", 1, "2 kernels with nested"),
        ("inclusive = false", 1, ""),
        ("inclusive = false", 2, "1 kernel of its own, expected 2"),
    ];
    for (key, count, message) in cases {
        let head = format!("[[call]]\nname = 'step'\n{key}");
        let number = format!("kernels = {count}");
        let bounds = format!("kernels = {{ min = {count}, max = {count} }}");
        assert_cases(
            &dir,
            trace,
            &head,
            &[(&number, message), (&bounds, message)],
        );
    }
}

#[test]
fn order_says_that_it_judges_only_own_steps() {
    let dir = Workdir::new();
    let rules = "[[call]]\nname = 'step'\norder = ['own']";
    let said = dir.rules(rules, dir.trace(step(Synthetic::new())), 0);
    assert_has(&said, "r.toml:1: `order` judges only the own steps of step");
}

#[test]
fn a_range_with_no_step_of_its_own_is_judged_too() {
    let dir = Workdir::new();
    let trace = Synthetic::new()
        .within("test_a", |it| it.call("f", "a").call("g", "b sync"))
        .call("test_b", "a");
    let cases = [
        ("name = 'test_a'\nkernels = 2\ninstances = 1", ""),
        ("name = 'test_a'\nkernels = 3", "2 kernels with nested"),
        (
            "name = 'test_a'\nkernels = 2\ninclusive = false",
            "0 kernels of its own",
        ),
        ("name = 'test_*'\nsyncs = 0", "FAIL test_a"),
        ("name = 'test_a'\ninstances = 0", "1 instance, expected 0"),
        (
            "name = 'test_a'\norder = ['a']",
            "`order` needs a call's own steps",
        ),
        ("name = '*'\nkernels = { max = 1 }", ""),
    ];
    assert_cases(&dir, dir.trace(trace), "[[call]]", &cases);
}

#[test]
fn only_the_first_instances_of_a_range_are_warm_ups() {
    let dir = Workdir::new();
    let trace = |turns: &[&str]| {
        let turn = |trace: Synthetic, steps: &&str| trace.within("step", |it| it.call("f", steps));
        dir.trace(turns.iter().fold(Synthetic::new(), turn))
    };
    let rules = "[[call]]\nname = 'step'\nskip_first = 2\nsyncs = 0";
    dir.rules(rules, trace(&["a", "a sync", "a", "a"]), 0);
    dir.rules(rules, trace(&["a sync", "a", "a sync", "a"]), 1);
}

#[test]
fn a_replay_counts_in_the_range_that_launched_it() {
    let dir = Workdir::new();
    let cases = [
        ("memsets = 0", "1 memset with nested calls and replays"),
        ("forbid = ['*SingleTileKernel']", "forbidden by"),
        ("kernels = 1\nmemsets = 1", ""),
    ];
    let head = "[[call]]\nname = '*replays_a_sort*'\nmode = 'direct'";
    assert_cases(&dir, &recorded("replay-extra-node"), head, &cases);
}
