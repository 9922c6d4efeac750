//! What a stable snapshot holds of the instances of calls that repeat.

use crate::stable::Gate;
use crate::stable_streams::threaded;

#[test]
fn which_instance_of_a_call_follows_which_is_held() {
    for (one, other) in [
        ("on x {a} {a} on y {a}", "on x {a} on y {a} {a}"),
        (
            "on z {b} on x {a} on z {a} {a} on x {a}",
            "on z {b} on x {a} {a} on z {a} on x {a}",
        ),
        (
            "on x {a} record e {a} record f {a} on y await e {b}",
            "on x {a} record e {a} record f {a} on y await f {b}",
        ),
        (
            "on x {a} on y {a} on x sync_stream on y {a} {a}",
            "on x {a} on y {a} {a} on x sync_stream on y {a}",
        ),
    ] {
        for around in ["range t [ ? sync ]", "? sync"] {
            let programs = [one, other].map(|work| threaded(&around.replace('?', work)));
            for (written, run) in [(0, 1), (1, 0)] {
                let gate = Gate::of("", &programs[written]);
                gate.check("", &programs[written]).exits(0);
                (gate.check("", &programs[run]).exits(1)).says("the same calls follow other");
                Gate::of("--ignore streams", &programs[written])
                    .check("", &programs[run])
                    .exits(0);
            }
        }
    }
}

#[test]
fn which_replay_takes_which_stream_is_held() {
    let [one, other] = ["replay g on y", "on y replay g"].map(|middle| {
        threaded(&format!(
            "on x capture g [ range t [ {{a}} ] ] replay g {middle} replay g sync"
        ))
    });
    (Gate::of("", &one).check("", &other).exits(1)).says("the same calls follow other instances");
}

#[test]
fn a_wait_for_one_stream_does_not_part_the_calls_of_another() {
    let program = |stream| {
        threaded(&format!(
            "on y {{a}} on x {{b}} sync_stream on {stream} {{c}} sync"
        ))
    };
    (Gate::of("", &program("y"))
        .check("", &program("z"))
        .exits(1))
    .says("the same calls follow other instances");
}

#[test]
fn a_loop_that_is_split_after_its_warm_up_fails() {
    let [whole, split] = ["repeat 3 [ {a} {b} ]", "repeat 3 [ {a} ] repeat 3 [ {b} ]"]
        .map(|work| threaded(&format!("range t [ on x {{a}} {{b}} {work} ] sync")));
    let gate = Gate::of("", &whole);
    (gate.check("", &split).exits(1)).says("the same calls come in another order");
    for options in ["--ignore order", "--ignore counts"] {
        Gate::of(options, &whole).check("", &split).exits(0);
    }
    gate.check("--update --widen", &split).exits(0);
    for program in [whole, split] {
        gate.check("", &program).exits(0);
    }
}

#[test]
fn a_weave_adds_nothing_to_another_failure_and_holds_no_other_calls() {
    let program = |turns, last| {
        threaded(&format!(
            "range t [ repeat {turns} [ on x {{a}} on y {{b}} ] on {last} {{a}} ] sync"
        ))
    };
    let gate = Gate::of("", &program(3, "x"));
    assert!(gate.text().contains("weave t"));
    for other in [program(4, "x"), program(3, "y")] {
        assert!(
            !gate
                .check("", &other)
                .exits(1)
                .stderr
                .contains("the same calls")
        );
    }
    let (gate, _) = Gate::learn(&[&program(3, "x"), &program(4, "x"), &program(3, "x")]);
    gate.check("", &program(5, "x")).exits(0);
}

#[test]
fn tests_that_weave_the_same_calls_otherwise_may_run_in_any_order() {
    for wait in [
        "sync",
        "on x sync_stream on y sync_stream",
        "on x record e on y await e sync_stream",
        "on legacy copy_back",
    ] {
        let [first, second] = ["on x {a} {a} on y {a}", "on x {a} on y {a} {a}"]
            .map(|work| format!("{work} {wait} "));
        let gate = Gate::of("", &threaded(&format!("{first}{second}")));
        assert!(gate.text().contains("weave a"));
        (gate.check("", &threaded(&format!("{second}{first}")))).exits(0);
    }
}

#[test]
fn where_a_wait_stands_in_a_range_and_what_it_is_for_are_held() {
    for (work, one, other) in [
        (
            "on x {a} record e on y {a} record f on z {b} sync_on ? sync_on f sync_stream",
            "e",
            "f",
        ),
        (
            "on x {a} ? {a} {b} sync",
            "sync_stream {a} {a}",
            "{a} {a} sync_stream",
        ),
    ] {
        let [one, other] =
            [one, other].map(|part| threaded(&format!("range t [ {} ]", work.replace('?', part))));
        Gate::of("", &one).check("", &other).exits(1);
    }
}

#[test]
fn ranges_that_leave_work_running_keep_their_weaves_in_any_order() {
    let [first, second, changed] = [
        "range t [ on x {a} on y {b} on x {a} sync_stream ] ",
        "range u [ on x {c} {c} on y {c} on x {c} sync_stream ] ",
        "range u [ on x {c} on y {c} {c} on x {c} sync_stream ] ",
    ];
    let gate = Gate::of("", &threaded(&format!("{first}{second}")));
    let before = gate.text();
    (gate.check("--update", &threaded(&format!("{second}{first}")))).exits(0);
    assert_eq!(gate.text(), before);
    gate.check("--subset", &threaded(second)).exits(0);
    gate.check("--subset", &threaded(changed)).exits(1);
}

#[test]
fn an_event_of_the_default_stream_ends_the_weave_of_blocking_streams() {
    let timed = "blocking_stream {c} blocking_stream {d} on legacy record e sync_on e";
    let [one, other] = ["stream {a} {a} sync", "stream {a} stream {a} sync"];
    Gate::of("", &threaded(&format!("{timed} {one} {other}")))
        .check("", &threaded(&format!("{timed} {other} {one}")))
        .exits(0);
}

#[test]
fn an_update_of_some_tests_keeps_the_weave_of_all() {
    let [first, changed] = ["on x {a} {a} on y {a} sync ", "on x {a} on y {a} {a} sync "];
    for first_alone in [first, "on x {a} sync"] {
        let second = "on x {a} on y {a} {b} {a} sync on x {a} sync";
        let gate = Gate::of("", &threaded(&format!("{first}{second}")));
        (gate.check("--update --subset", &threaded(first_alone))).exits(0);
        (gate.check("", &threaded(&format!("{first}{second}")))).exits(0);
        (gate.check("", &threaded(&format!("{changed}{second}")))).exits(1);
    }
}

#[test]
fn a_weave_holds_no_wait_that_is_free() {
    let program = |waits: [&str; 3]| {
        let turns = waits.map(|wait| format!("on x {{a}} on y {{b}} on z {{c}} on y {wait} "));
        threaded(&format!("on x {{d}} {} sync", turns.concat()))
    };
    let wait = "sync_stream";
    let gate = Gate::of("", &program(["", "", ""]));
    gate.check("--update --widen", &program(["", "", wait]))
        .exits(0);
    gate.check("", &program([wait, "", ""])).exits(0);
}

#[test]
fn how_often_each_size_occurs_is_held() {
    for (small, large) in [
        ("grid 4 {a}", "grid 400 {a}"),
        ("range a [ memset 4 ]", "range a [ memset 400 ]"),
    ] {
        let program = |times: [u32; 2]| {
            threaded(&format!(
                "range t [ repeat {} [ {small} ] repeat {} [ {large} ] ] sync",
                times[0], times[1]
            ))
        };
        let gate = Gate::of("", &program([9, 1]));
        gate.check("", &program([9, 1])).exits(0);
        (gate.check("", &program([1, 9])).exits(1))
            .says("the same sizes occur, but not as often each");
        let ignoring = Gate::of("--ignore grids --ignore sizes", &program([9, 1]));
        ignoring.check("", &program([1, 9])).exits(0);
    }
}

#[test]
fn a_range_whose_sizes_vary_loses_its_mix_and_keeps_its_weave() {
    let program = |grid| {
        threaded(&format!(
            "range t [ repeat 2 [ grid 4 {{a}} grid {grid} {{a}} {{b}} ] ] sync"
        ))
    };
    assert!(Gate::of("", &program(5)).text().contains("mix t"));
    let (gate, outcome) = Gate::learn(&[&program(5), &program(6), &program(5)]);
    assert!(!gate.text().contains("mix") && !outcome.stderr.contains("mix"));
    assert!(gate.text().contains("weave t"));
    let before = gate.text();
    gate.check("--update", &program(7)).exits(0);
    assert_eq!(gate.text(), before);
}

#[test]
fn the_order_of_a_graphs_calls_is_held() {
    let program = |calls, times| {
        threaded(&format!(
            "on x capture g [ {calls} ] repeat {times} [ replay g ] sync"
        ))
    };
    let [written, swapped] = ["{a} {b} {c} {d}", "{a} {c} {b} {d}"];
    let gate = Gate::of("", &program(written, 3));
    for swapped in [swapped, "{b} {a} {c} {d}"] {
        (gate.check("", &program(swapped, 3)).exits(1))
            .says("a graph's edges put the same calls in another order");
    }
    (gate
        .check(
            "",
            &program(written, 3).replace("replay g", "update g g replay g"),
        )
        .exits(1))
    .says("an update of a graph that the snapshot lacks");
}

#[test]
fn where_a_use_stands_among_a_ranges_steps_is_held() {
    let long = "range a [ repeat 40 [ launch alpha ] ? launch bravo ? ] {b} ?";
    for (work, used) in [
        ("? {a} ? {a} ? {b} ?", "wait_value"),
        (long, "host_function"),
        (long, "prefetch"),
        ("allocate_async ? {a} ? {b} ?", "free_async"),
        ("allocate_async {a} record e on y ? await e ?", "free_async"),
    ] {
        let parts = Vec::from_iter(work.split('?'));
        let programs = Vec::from_iter((1..parts.len()).map(|place| {
            let (before, after) = (parts[..place].concat(), parts[place..].concat());
            threaded(&format!("on x range t [ {before} {used} {after} sync ]"))
        }));
        let gate = Gate::of("", &programs[0]);
        (gate.check("", &programs[1]).exits(1)).says("has moved");
        for options in ["--timing none", "--stacks"] {
            gate.check(options, &programs[0]).exits(0);
        }
        for (written, run) in programs.iter().zip(programs.iter().cycle().skip(1)).skip(1) {
            Gate::of("", written).check("", run).exits(1);
        }
        for ignored in ["order", "uses", "allocations"] {
            (Gate::of(&format!("--ignore {ignored}"), &programs[0]).check("", &programs[1]))
                .exits(0);
        }
    }
}

#[test]
fn where_a_use_stands_among_waits_events_and_other_uses_is_held() {
    for (work, used, passed) in [
        ("? on y await e {a}", "allocate_async", "record e"),
        ("{a} ? sync_on e", "host_function", "record e"),
        ("{a} ?", "host_function", "sync_stream"),
        ("? {a}", "prefetch", "sync_stream"),
        ("prefetch record e ? {a}", "prefetch", "sync_on e"),
        ("allocate_async {a} ?", "host_function", "free_async"),
        ("? {a} free_async", "allocate_async", "prefetch"),
    ] {
        let [one, other] = [[used, passed], [passed, used]].map(|pair| {
            let work = work.replace('?', &pair.join(" "));
            threaded(&format!("on x range t [ {work} sync ]"))
        });
        for (written, run) in [(&one, &other), (&other, &one)] {
            let gate = Gate::of("", written);
            gate.check("", written).exits(0);
            (gate.check("", run).exits(1)).says("has moved");
        }
    }
}

#[test]
fn an_event_that_only_takes_the_time_moves_no_use() {
    let [plain, timed] = ["", "record e"].map(|event| {
        threaded(&format!(
            "on x range t [ {event} allocate_async {{a}} {event} free_async sync ]"
        ))
    });
    Gate::of("", &plain).check("", &timed).exits(0);
    Gate::of("", &timed).check("", &plain).exits(0);
}

#[test]
fn where_a_use_stands_in_a_graph_is_held() {
    for work in [
        "range a [ ? launch alpha ? launch bravo ? ]",
        "? {a} ? {b} ?",
    ] {
        let parts = Vec::from_iter(work.split('?'));
        let programs = Vec::from_iter((1..parts.len()).map(|place| {
            let (before, after) = (parts[..place].concat(), parts[place..].concat());
            threaded(&format!(
                "on x capture g [ {before} host_function {after} ] repeat 3 [ replay g ] sync"
            ))
        }));
        for (written, run) in programs.iter().zip(programs.iter().cycle().skip(1)) {
            let gate = Gate::of("", written);
            gate.check("--timing none", written).exits(0);
            (gate.check("", run).exits(1)).says("has moved");
            Gate::of("--ignore uses", written).check("", run).exits(0);
        }
    }
}

#[test]
fn a_host_function_that_opens_a_range_is_held_to_the_stream_of_its_call() {
    let on = |stream| {
        threaded(&format!(
            "range t [ on {stream} host_function on x {{a}} sync ]"
        ))
    };
    (Gate::of("", &on("x")).check("", &on("y")).exits(1)).says("in a host function before it");
}

#[test]
fn an_update_of_some_tests_keeps_the_mix_of_all() {
    const OTHER: &str = "allocate 1 free allocate 2 free {b} sync";
    let program = |second: u32| {
        threaded(&format!(
            "{{c}} sync allocate 1 free allocate {second} free allocate 2 free {{a}} sync {OTHER}"
        ))
    };
    let gate = Gate::of("", &program(1));
    (gate.check(
        "--update --subset",
        &threaded(&format!("{{c}} sync {OTHER}")),
    ))
    .exits(0);
    (gate.check("", &program(2)).exits(1)).says("not as often each");
}

#[test]
fn workers_may_share_out_their_jobs_otherwise() {
    let program = |jobs: [u32; 2]| {
        let workers = jobs.map(|jobs| {
            format!(
                "threads 1 [ stream range worker [ repeat {jobs} [ {{a}} {{b}} ] sync_stream ] ] "
            )
        });
        threaded(&workers.concat())
    };
    Gate::of("", &program([3, 3]))
        .check("", &program([4, 2]))
        .exits(0);
    let prefetching = |jobs: [u32; 2]| {
        let workers = jobs.map(|jobs| {
            format!("threads 1 [ range worker [ repeat {jobs} [ prefetch {{a}} ] ] ] ")
        });
        threaded(&format!("on legacy {} sync", workers.concat()))
    };
    Gate::of("", &prefetching([2, 2]))
        .check("", &prefetching([4, 0]))
        .exits(0);
}

#[test]
fn a_whole_update_agrees_with_one_of_some_tests_or_some_calls() {
    let ranged = |turns| format!("range t [ repeat {turns} [ {{a}} {{b}} ] sync ] ");
    let other = "range u [ {c} sync ]";
    let [first, second] = ["on x {a} {a} on y {a} sync ", "on x {a} on y {a} sync"];
    for (options, written, part, whole) in [
        ("", ranged(3) + other, ranged(4), ranged(4) + other),
        (
            "",
            [first, second].concat(),
            second.into(),
            [first, second].concat(),
        ),
        (
            "--skip d",
            "on x {a} {a} on y {b} sync".into(),
            "on x {a} {a} on y {b} sync".into(),
            "on x {a} range d [ launch alpha sync_stream ] {a} on y {b} sync".into(),
        ),
    ] {
        let gate = Gate::of(options, &threaded(&written));
        gate.check("--update --subset", &threaded(&part)).exits(0);
        let before = gate.text();
        gate.check("--update", &threaded(&whole)).exits(0);
        assert_eq!(gate.text(), before);
    }
}
