//! What a stable snapshot holds of the order that streams and events give calls.

use crate::stable::Gate;

#[test]
fn a_change_of_stream_between_calls_is_held_outside_all_ranges() {
    let program = "init stream name_stream side stream name_stream main \
        range a [ launch alpha ] range b [ launch bravo ] on main sync_stream";
    let gate = Gate::of("", program);
    for (old, new, says) in [
        ("range b", "on side range b", "from the call before"),
        ("on main", "on side", "in a wait after it"),
        ("range a", "on side range a", "in a wait after it"),
    ] {
        gate.check("", &program.replace(old, new))
            .exits(1)
            .says("a change of stream that the snapshot lacks")
            .says(says);
    }
}

#[test]
fn which_earlier_stream_a_call_or_a_wait_is_on_is_held() {
    let streams =
        "init name_stream legacy stream name_stream x stream name_stream y stream name_stream z";
    let [a, b] = ["range a [ launch alpha ]", "range b [ launch bravo ]"];
    for (written, run) in [
        (
            format!("on x {a} on y {a} on z {b} sync"),
            format!("on x {a} on y {a} on x {b} sync"),
        ),
        (
            format!("on x {a} on y {b} on x sync_stream"),
            format!("on x {a} on y {b} on z sync_stream"),
        ),
        (
            format!("on x {a} on y {b} sync_stream on x sync_stream"),
            format!("on x {a} on y {b} sync_stream sync_stream"),
        ),
        (
            format!("on x {a} on legacy {a} on x {b} sync"),
            format!("on x {a} on legacy {a} on y {b} sync"),
        ),
        (
            format!("range t [ on x {a} on y {b} sync_stream on x sync_stream ]"),
            format!("range t [ on z {a} on y {b} sync_stream on x sync_stream ]"),
        ),
        (
            format!("on x {a} record e on y {b} sync_on e {b} on x {a} sync"),
            format!("on x {a} record e on y {b} sync_on e on x {b} {a} sync"),
        ),
        (
            format!("on x {a} on y sync_stream on x {b} sync"),
            format!("on x {a} on y sync_stream {b} sync"),
        ),
        (
            format!("threads 2 [ stream {a} sync_stream ]"),
            format!("threads 2 [ {a} sync_stream ]"),
        ),
    ] {
        let gate = Gate::of("", &format!("{streams} {written}"));
        gate.check("", &format!("{streams} {written}")).exits(0);
        gate.check("", &format!("{streams} {run}"))
            .exits(1)
            .says("stream-switch");
    }
}

#[test]
fn a_blocking_stream_is_held_where_it_orders_calls_with_the_legacy_stream() {
    let [a, b] = ["range a [ launch alpha ]", "range b [ launch bravo ]"];
    let program = |stream, work| {
        format!(
            "init name_stream legacy {stream} name_stream x blocking_stream name_stream y {work}"
        )
    };
    let waits_inside = "range a [ launch alpha sync_stream launch bravo ]";
    for (work, order) in [
        (format!("on x {a} on legacy copy_back"), Some("before")),
        (format!("on x {a} on legacy sync_stream"), Some("before")),
        (format!("on x {a} on legacy record e sync"), Some("before")),
        (format!("on x {waits_inside} on legacy {b}"), Some("before")),
        (format!("on x {a} on y {b} on legacy {b}"), Some("before")),
        (
            format!("range test [ on x {a} on y {b} sync_stream on legacy {b} ]"),
            Some("before"),
        ),
        (format!("on legacy {a} on x {b}"), Some("after")),
        (format!("on legacy {a} on y {b} on x {b}"), Some("after")),
        (format!("on x {a} sync_stream on legacy {b}"), None),
        (format!("range test [ on legacy {a} sync on x {b} ]"), None),
        (format!("on x {a} on y {b} sync"), None),
    ] {
        let kinds = ["blocking_stream", "stream"].map(|stream| program(stream, work.clone()));
        for (written, run) in [(0, 1), (1, 0)] {
            let gate = Gate::of("", &kinds[written]);
            gate.check("", &kinds[written]).exits(0);
            let changed = gate.check("", &kinds[run]).exits(order.is_some().into());
            if let Some(order) = order {
                changed
                    .says("blocking-stream")
                    .says(&format!("{order} the default stream"));
            }
        }
    }
}

const THREE_STREAMS: &str = "init name_stream legacy \
    stream name_stream x stream name_stream y blocking_stream name_stream z";

/// `{a}` and the like stand for calls.
pub fn threaded(work: &str) -> String {
    let call = |work: String, name| {
        work.replace(
            &format!("{{{name}}}"),
            &format!("range {name} [ launch alpha ]"),
        )
    };
    (["a", "b", "c", "d"].into_iter()).fold(format!("{THREE_STREAMS} {work}"), call)
}

#[test]
fn what_shares_a_stream_with_another_thread_is_held() {
    for (work, streams, says) in [
        ("threads 1 [ on x {a} ] on ? {b} sync", "xy", "used-by a"),
        ("on ? {b} threads 1 [ on x {a} ] sync", "xy", "used-by a"),
        (
            "threads 1 [ on x {a} ] threads 1 [ on ? {b} ] sync",
            "xy",
            "used-by b",
        ),
        (
            "threads 1 [ on x {a} ] threads 1 [ on y {b} ] on ? {c} sync",
            "xy",
            "used-by c",
        ),
        ("threads 1 [ on x {a} ] on ? sync_stream", "xy", "used-by a"),
        (
            "threads 1 [ on x {a} ] on ? record e on z await e {b} sync",
            "xy",
            "an event's record",
        ),
        (
            "threads 1 [ on ? {a} ] on legacy {b} sync",
            "zx",
            "beside the default stream",
        ),
        (
            "on ? {a} threads 1 [ on legacy {b} ] sync",
            "zx",
            "beside the default stream",
        ),
    ] {
        let programs = Vec::from_iter(
            (streams.chars()).map(|stream| threaded(&work.replace('?', &stream.to_string()))),
        );
        for (written, run) in [(0, 1), (1, 0)] {
            let gate = Gate::of("", &programs[written]);
            gate.check("", &programs[written]).exits(0);
            (gate.check("", &programs[run]).exits(1))
                .says("FAIL all threads")
                .says(says);
        }
    }
}

#[test]
fn what_an_event_orders_between_calls_is_held() {
    for (work, one, other, says) in [
        (
            "on x {a} record e on ? await e on y {b}",
            "y",
            "z",
            "follows a",
        ),
        (
            "on x {a} on ? record e on y await e {b}",
            "x",
            "z",
            "follows a",
        ),
        (
            "on z {c} record f on x {a} record e on y await ? {b}",
            "e",
            "f",
            "follows c",
        ),
        (
            "on x {a} record e on y ?",
            "await e {b}",
            "{b} await e",
            "follows a",
        ),
        (
            "on x {a} record e on z ? on y await f {b}",
            "await e record f",
            "record f await e",
            "follows a",
        ),
        (
            "on x {a} record f on z {a} record e on y await ? {b}",
            "e",
            "f",
            "follows an earlier a",
        ),
        (
            "threads 1 [ on x {a} record e ] on ? await e on y {b}",
            "y",
            "z",
            "follows a",
        ),
        (
            "range t [ on x {a} record e on z sync_stream on ? await e on y {b} ]",
            "y",
            "z",
            "follows a",
        ),
        (
            "on x {a} record e on ? await e on y sync_stream",
            "y",
            "z",
            "reaches it through an event",
        ),
        (
            "on x record f {a} record e sync_on ?",
            "e",
            "f",
            "an event that misses it",
        ),
        (
            "on x {a} record e on z {b} record f on y {c} sync_on ?",
            "e",
            "f",
            "reaches it through an event",
        ),
    ] {
        let programs = [one, other].map(|part| threaded(&work.replace('?', part)));
        for (written, run) in [(0, 1), (1, 0)] {
            let gate = Gate::of("", &programs[written]);
            gate.check("", &programs[written]).exits(0);
            gate.check("", &programs[run]).exits(1).says(says);
        }
    }
}

#[test]
fn what_an_event_orders_for_another_thread_is_held() {
    for (work, whole, broken, says) in [
        (
            "on x record e threads 1 [ on x {a} ] ? on y await e {b}",
            "on x record e",
            "",
            "follows a, in b",
        ),
        (
            "on x {c} ? on y await e {b}",
            "threads 1 [ on x {a} ] on x record e",
            "record e threads 1 [ on x {a} ]",
            "follows a, in b",
        ),
        (
            "threads 1 [ on x {a} ] threads 1 [ on z {c} ] on x record e on z record f on y await ? {b}",
            "e",
            "f",
            "follows a, in b",
        ),
        (
            "on x {a} record e on z {c} record f threads 1 [ on y await ? ] on y {b}",
            "e",
            "f",
            "follows a, in b",
        ),
        (
            "on x {a} record e on z ? on y await f {b}",
            "threads 1 [ on z await e ] on z record f",
            "record f threads 1 [ on z await e ]",
            "follows a, in b",
        ),
        (
            "threads 3 [ on x {a} ] on x ? on y await e {b}",
            "record f record e",
            "record f on z record e",
            "follows a, in b",
        ),
        (
            "on x ? sync_on e",
            "threads 1 [ on x {a} ] on x record e",
            "record e threads 1 [ on x {a} ]",
            "follows a, in a host wait",
        ),
        (
            "on x {a} record e on y await e {b} sync ? on y await e {b}",
            "threads 1 [ on x {a} ] on x record e",
            "on x record e threads 1 [ on x {a} ]",
            "follows a, in b",
        ),
        (
            "on x {a} ? on y await e {b}",
            "threads 2 [ on x {a} ] on x record e",
            "record e threads 2 [ on x {a} ]",
            "follows a, in b",
        ),
        (
            "? on y await e {a}",
            "threads 1 [ on x {a} record t ] on x record e",
            "on x record e threads 1 [ on x {a} record t ]",
            "follows a, in a",
        ),
        (
            "repeat 5 [ ? on y await e {b} ]",
            "threads 1 [ on x {a} ] on x record e",
            "on x record e threads 1 [ on x {a} ]",
            "follows a, in b",
        ),
        (
            "repeat 5 [ on x ? threads 1 [ on x {a} ] on y await e {b} ]",
            "record f record e",
            "record f on z record e",
            "follows an earlier a, in b",
        ),
    ] {
        let [whole, broken] = [whole, broken].map(|part| threaded(&work.replace('?', part)));
        let gate = Gate::of("", &whole);
        gate.check("", &whole).exits(0);
        gate.check("", &broken).exits(1).says(says);
    }
}

#[test]
fn an_order_that_the_schedule_gives_threads_by_chance_fails_nothing() {
    // Whichever thread comes last on the stream, and whether or not one meets the other's call.
    let fork = "on x record e on y await e {b} on x {a}";
    for schedules in [
        [
            "on x {a} threads 1 [ on x {a} ] on x record e on y await e {b}",
            "threads 1 [ on x {a} ] on x {a} record e on y await e {b}",
        ],
        [
            "threads 1 [ on x {a} ] on x {c} record e on y await e {b}",
            "on x {c} record e threads 1 [ on x {a} ] on y await e {b}",
        ],
        [
            "threads 1 [ on x {a} ] threads 1 [ on x {c} ] on x record e on y await e {b}",
            "threads 1 [ on x {c} ] threads 1 [ on x {a} ] on x record e on y await e {b}",
        ],
        [
            "on x {a} record e on y await e threads 1 [ on y {b} ] on x {a}",
            "on x {a} record e on y await e on x {a} threads 1 [ on y {b} ]",
        ],
        [
            &format!(
                "threads 1 [ {fork} ] threads 1 [ on x record f on y await f {{b}} on x {{a}} ]"
            ),
            &format!("on x record f threads 1 [ {fork} ] on y await f {{b}} on x {{a}}"),
        ],
    ] {
        let schedules = schedules.map(threaded);
        for (written, run) in [(0, 1), (1, 0)] {
            (Gate::of("", &schedules[written]).check("", &schedules[run])).exits(0);
        }
    }
    let [early, late] = [
        "on x {a} record e threads 1 [ on x {c} ] on y await e {b} sync",
        "on x {a} threads 1 [ on x {c} ] on x record e on y await e {b} sync",
    ]
    .map(threaded);
    Gate::of("", &early).check("", &late).exits(0);
    let (gate, outcome) = Gate::learn(&[&late, &early, &late]);
    outcome.says("free order in handovers in all threads");
    gate.check("", &early).exits(0);
}

#[test]
fn an_event_between_threads_is_held_whenever_a_third_thread_waits() {
    let parts = [
        "threads 1 [ on x {a} ]",
        "on x record e on y await e",
        "on y {b} sync",
    ];
    for wait in ["sync", "on x sync_stream"] {
        let schedules = [0, 1, 2].map(|position| {
            let (mut parts, third) = (parts.to_vec(), format!("threads 1 [ {wait} ]"));
            parts.insert(position, &third);
            threaded(&parts.join(" "))
        });
        let gate = Gate::of("", &schedules[0]);
        assert!(gate.text().contains("follows a, in b"));
        for schedule in &schedules {
            gate.check("", schedule).exits(0);
        }
    }
}

#[test]
fn a_test_that_waits_for_its_worker_hands_nothing_to_the_next() {
    for first in ["threads 1 [ on x {a} sync ]", "threads 1 [ on x {a} ] sync"] {
        let program = threaded(&format!("{first} on x record e on y await e {{b}} sync"));
        assert!(!Gate::of("", &program).text().contains("handover"));
    }
}

#[test]
fn tests_on_workers_may_run_in_any_order() {
    let second = "threads 1 [ on x record e on y await e {b} ] sync";
    for wait in ["sync", "on x sync_stream", "threads 1 [ sync ]"] {
        let first = format!("threads 1 [ on x {{a}} ] {wait}");
        let orders = [format!("{first} {second}"), format!("{second} {first}")];
        for (written, run) in [(0, 1), (1, 0)] {
            let gate = Gate::of("", &threaded(&orders[written]));
            gate.check("", &threaded(&orders[run])).exits(0);
        }
    }
}

#[test]
fn a_wait_for_a_later_call_ends_a_workers_test() {
    for (fork, wait) in [
        ("on x {a} record e on y await e", "sync_stream"),
        ("on x {a} record e on y await e", "record f sync_on f"),
        (
            "on z {a} record e on y await e {c} on z {a} on legacy",
            "copy_back",
        ),
    ] {
        let [first, second] = ["b", "d"].map(|call| {
            format!(
                "threads 1 [ {} {{{call}}} {wait} ] ",
                fork.replace("{c}", &format!("{{{call}}}"))
            )
        });
        let gate = Gate::of("", &threaded(&format!("{first}{second}")));
        assert!(!gate.text().contains("handover"));
        (gate.check("", &threaded(&format!("{second}{first}")))).exits(0);
    }
}

#[test]
fn a_worker_that_runs_ahead_in_some_turns_need_not_in_another_run() {
    let [behind, ahead] = [
        "threads 1 [ on x {a} {a} ] on x record e on y await e {b} ",
        "threads 1 [ on x {a} ] on x record e threads 1 [ on x {a} ] on y await e {b} ",
    ];
    let gate = Gate::of("", &threaded(&format!("{behind}{ahead}")));
    for turn in [behind, ahead] {
        gate.check("", &threaded(&turn.repeat(2))).exits(0);
    }
}

#[test]
fn threads_that_fork_from_one_stream_side_by_side_hand_nothing_over() {
    let program = threaded(
        "threads 4 [ repeat 50 [ on x record my_e on y await my_e {b} record my_f \
         on x await my_f {a} record my_e sync_on my_e ] ] on x {c} sync",
    );
    let gate = Gate::of("", &program);
    assert!(!gate.text().contains("handover"));
    for _ in 0..5 {
        gate.check("", &program).exits(0);
    }
}

#[test]
fn calls_keep_their_names_in_whatever_order_their_processes_start() {
    let programs = [
        "on x {a} record e on y await e {b} threads 1 [ on z {c} ] on z record e sync_on e",
        "on x {d} {c} {b} sync",
    ]
    .map(threaded);
    let [first, second] = programs.each_ref().map(String::as_str);
    let gate = Gate::of("", first);
    (gate.check_in_turn("--update --runs 1", [first, second])).exits(0);
    gate.check_in_turn("", [second, first]).exits(0);
}

#[test]
fn an_event_that_opens_a_test_does_not_tie_it_to_the_test_before() {
    let [a, b, c] = ["a", "b", "c"].map(|name| {
        format!("on x record e on y await e {{{name}}} record f on x await f sync_stream ")
    });
    Gate::of("", &threaded(&format!("{a}{b}{c}")))
        .check("", &threaded(&format!("{c}{b}{a}")))
        .exits(0);
}

#[test]
fn work_may_move_to_a_worker_after_its_set_up() {
    for work in ["on z {b} sync", "on x {b} sync on z {c} {d} sync"] {
        let programs = [work.to_owned(), format!("threads 1 [ {work} ]")]
            .map(|work| threaded(&format!("on legacy {{a}} sync {work} on legacy {{a}} sync")));
        for (written, run) in [(0, 1), (1, 0)] {
            let gate = Gate::of("", &programs[written]);
            gate.check("", &programs[run]).exits(0);
        }
    }
}

#[test]
fn the_schedule_of_threads_changes_no_line() {
    for schedules in [
        [
            "threads 1 [ on x {a} ] threads 1 [ on y {b} ] on x {c}",
            "on x {c} threads 1 [ on y {b} ] threads 1 [ on x {a} ]",
        ],
        [
            "threads 1 [ on x {a} ] threads 1 [ on x {b} ]",
            "threads 1 [ on x {a} {b} ]",
        ],
        [
            "on x {a} on y {b} sync",
            "threads 1 [ on x {a} on y {b} sync ]",
        ],
    ] {
        let [one, other] = schedules.map(threaded);
        Gate::of("", &one).check("", &other).exits(0);
    }

    // A pool whose threads have a stream each gives its tasks to any of them.
    let [one, other, third] =
        [["a", "b", "c"], ["b", "c", "a"], ["c", "a", "b"]].map(|[a, b, c]| {
            threaded(&format!(
                "threads 1 [ on x {{{a}}} {{{b}}} ] threads 1 [ on y {{{c}}} ]"
            ))
        });
    let (gate, outcome) = Gate::learn(&[&one, &other, &third]);
    outcome.says("free order in streams of all threads");
    gate.check("", &third).exits(0);
}

#[test]
fn the_streams_of_threads_are_not_judged_on_some_of_the_calls() {
    let first = "threads 1 [ on x {a} ] threads 1 [ on y {b} ]";
    let whole = threaded(&format!("{first} on x {{c}}"));
    let gate = Gate::of("", &whole);
    gate.check("--subset", &threaded(first)).exits(0);
    gate.check("--subset", &whole.replace("on x range c", "on y range c"))
        .exits(1);
    let renamed = gate
        .check("", &whole.replace("range c", "range d"))
        .exits(1);
    assert_eq!(renamed.stderr.matches("FAIL").count(), 1);
    (Gate::of("--only a --only b", &whole).check("", &threaded(first))).exits(0);
}

#[test]
fn tests_with_a_stream_each_may_run_in_any_order() {
    for (stream, wait) in [
        ("stream", "sync_stream"),
        ("stream", "poll"),
        ("blocking_stream", "sync_stream"),
    ] {
        let [a, b] =
            ["a", "b"].map(|name| format!("{stream} range {name} [ launch alpha ] {wait}"));
        let c = "on legacy range c [ launch alpha ] sync_stream";
        Gate::of("", &format!("init name_stream legacy {a} {b} {c}"))
            .check("", &format!("init name_stream legacy {c} {b} {a}"))
            .exits(0);
    }
}

#[test]
fn the_stream_of_a_use_that_is_no_step_is_held() {
    for (work, says, fact) in [
        (
            "on ? allocate_async on x {a} free_async",
            "an allocation before it",
            "allocations",
        ),
        (
            "on x allocate_async {a} on ? free_async",
            "a free after it",
            "allocations",
        ),
        ("on ? prefetch on x {a}", "a prefetch before it", "uses"),
        ("on x {a} on ? prefetch", "a prefetch after it", "uses"),
        (
            "on x {a} on ? host_function",
            "a host function after it",
            "uses",
        ),
        ("on ? wait_value on x {a}", "a wait-value before it", "uses"),
    ] {
        for around in ["range t [ ? sync ]", "? sync"] {
            let on = |stream| threaded(&around.replace('?', &work.replace('?', stream)));
            let gate = Gate::of("", &on("x"));
            assert!(!gate.text().contains("stream-switch"));
            for (stream, name) in [("y", "a new stream"), ("legacy", "the default stream")] {
                (gate.check("", &on(stream)).exits(1)).says(&format!("in {says}, to {name}"));
            }
            Gate::of("", &on("y")).check("", &on("x")).exits(1);
            for ignored in ["streams", fact] {
                (Gate::of(&format!("--ignore {ignored}"), &on("x")).check("", &on("y"))).exits(0);
            }
        }
    }
}

#[test]
fn the_uses_around_a_tests_calls_tie_it_to_no_other_test() {
    let tests = [
        "on x allocate_async prefetch {a} host_function sync_stream free_async ",
        "on y prefetch wait_value allocate_async {b} free_async prefetch sync_stream ",
        "on z allocate_async on x {c} on z prefetch sync free_async ",
    ];
    let gate = Gate::of("", &threaded(&tests.concat()));
    for [first, second, third] in [[2, 1, 0], [1, 0, 2], [0, 2, 1]] {
        let reordered = [tests[first], tests[second], tests[third]].concat();
        gate.check("", &threaded(&reordered)).exits(0);
    }
}

#[test]
fn a_use_that_no_call_of_its_own_test_needs_is_tied_to_none() {
    let last = "range u [ on y prefetch {a} sync_stream ] ";
    for first in [
        "range t [ on x allocate_async free_async ] ",
        "on x allocate_async free_async ",
        "range t [ on x {b} sync_stream prefetch ] ",
        "range t [ on x allocate_async threads 1 [ {b} sync_stream ] free_async ] ",
        "range t [ on legacy {b} ] ",
    ] {
        let gate = Gate::of("", &threaded(&format!("{first}{last}")));
        assert!(!gate.text().contains("stream-switch"), "{first}");
        (gate.check("", &threaded(&format!("{last}{first}")))).exits(0);
    }
}

#[test]
fn a_wait_that_opens_a_range_is_tied_to_no_call_that_has_ended() {
    let [first, second] = [
        "range t [ on x {a} on y {b} sync ] ",
        "range u [ on x sync_stream {c} sync ] ",
    ];
    Gate::of("", &threaded(&format!("{first}{second}")))
        .check("", &threaded(&format!("{second}{first}")))
        .exits(0);
}

#[test]
fn the_uses_of_a_call_that_is_left_out_change_no_line() {
    let other = "on y allocate_async prefetch {b} free_async host_function on x";
    let gate = Gate::of("--only a", &threaded("on x {a} {a} sync"));
    (gate.check("", &threaded(&format!("on x {{a}} {other} {{a}} sync")))).exits(0);
    for (options, work) in [
        (
            "--only a",
            "on x {a} ? on y range a [ prefetch launch alpha ]",
        ),
        (
            "--skip b",
            "on y allocate_async record e on x await e ? {a}",
        ),
    ] {
        let [without, with] = ["", "range b [ launch bravo sync_stream ]"]
            .map(|call| threaded(&format!("range t [ {} sync ]", work.replace('?', call))));
        Gate::of(options, &without).check("", &with).exits(0);
    }
}
