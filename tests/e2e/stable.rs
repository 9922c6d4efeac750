//! What a stable snapshot holds, and what it learns to leave free.

use crate::sandbox::{Outcome, Sandbox, assert_has, built, cupti};

/// A directory with one snapshot.
struct Gate(Sandbox);

impl Gate {
    #[track_caller]
    fn of(options: &str, program: &str) -> Self {
        let gate = Gate(Sandbox::new());
        gate.check(&format!("--update --runs 1 {options}"), program)
            .exits(0);
        gate
    }

    fn run(&self, options: &str, command: &[&str]) -> Outcome {
        let (cupti, options) = (cupti(), Vec::from_iter(options.split_whitespace()));
        let own = ["check", "--snapshot", "s.snap", "--cupti", &cupti];
        self.0
            .launchtrace(&[&own[..], &options, &["--"], command].concat())
    }

    fn check(&self, options: &str, program: &str) -> Outcome {
        self.run(options, &[&built("script"), program])
    }

    /// Updates it from a command that runs the next of these programs each time.
    fn learn(programs: &[&str]) -> (Self, Outcome) {
        let (gate, script) = (Gate(Sandbox::new()), built("script"));
        let next = r#"echo >> runs; shift $(($(wc -l < runs) - 1)); exec "$0" "$1""#;
        let outcome = gate.run(
            "--update",
            &[&["sh", "-c", next, &script], programs].concat(),
        );
        (gate, outcome.exits(0))
    }

    fn text(&self) -> String {
        std::fs::read_to_string(self.0.path("s.snap")).unwrap()
    }
}

const STEP: &str = "name_stream legacy stream name_stream side stream name_stream main repeat 4 [ range step [ \
    range fill [ grid 64 launch alpha memset 256 ] \
    range pipe [ launch bravo record a on side await a launch charlie record b on main await b ] \
    allocate 8 range sort [ launch delta ] free ] ]";

#[test]
fn each_steady_fact_is_held_and_its_change_is_named() {
    let program = format!("init {STEP}");
    let gate = Gate::of("", &program);
    gate.check("", &program).exits(0);
    for (old, new, says) in [
        ("grid 64", "grid 1", "grid 1, expected grid 64"),
        ("memset 256", "memset 512", "bytes 512, expected bytes 256"),
        (
            "allocate 8",
            "allocate 16",
            "bytes 16777216, expected bytes 8388608",
        ),
        (
            "launch delta",
            "allocate 1 launch delta",
            "an allocation that the snapshot lacks",
        ),
        (
            "launch delta",
            "on legacy launch delta on main",
            "on default, expected on main",
        ),
        ("await a", "", "no longer after 1 back"),
        (
            "launch delta",
            "launch delta poll",
            "a poll that the snapshot lacks",
        ),
        (
            "launch delta",
            "launch delta host_function",
            "a host function that",
        ),
        ("repeat 4", "repeat 400", "400 instances, expected 4"),
    ] {
        gate.check("", &program.replace(old, new))
            .exits(1)
            .says(says);
    }
}

#[test]
fn order_is_held_inside_a_range_and_not_among_tests() {
    let [a, b] = ["range a [ launch alpha ]", "range b [ launch bravo ]"];
    let gate = Gate::of("", &format!("range step [ {a} {b} ] {a} {b}"));
    gate.check("", &format!("{b} {a} range step [ {a} {b} ]"))
        .exits(0);
    gate.check("", &format!("range step [ {b} {a} ] {a} {b}"))
        .exits(1)
        .says("another order");
}

#[test]
fn an_ignored_fact_is_remembered() {
    let program = |turns, grid| format!("grid {grid} repeat {turns} [ range a [ launch alpha ] ]");
    let gate = Gate::of("--ignore counts", &program(2, 1));
    assert_has(&gate.text(), "\nignore counts\n");
    gate.check("", &program(9, 1)).exits(0);
    gate.check("", &program(2, 9)).exits(1);
    gate.check("--advisory", &program(2, 9))
        .exits(0)
        .says("differs");
    gate.check("--ignore grids", &program(2, 9))
        .exits(2)
        .says("--update");
}

#[test]
fn an_update_runs_until_two_runs_agree() {
    let steady = "range a [ launch alpha ]";
    Gate::learn(&[steady, steady, "exit 3"])
        .1
        .says("2 times, until two runs agreed");
    let (gate, outcome) = Gate::learn(&[steady, "init exit 3"]);
    outcome.says("run 2 is left out");
    gate.check("", steady).exits(0);
}

#[test]
fn what_varies_is_free_for_that_call_and_fact_alone() {
    let program = |a, b, size| {
        format!("grid {a} range a [ launch alpha memset {size} ] grid {b} range b [ launch bravo ]")
    };
    let runs = [1, 2, 3, 4, 5].map(|grid| program(grid, 7, 8));
    let (gate, outcome) = Gate::learn(&runs.each_ref().map(String::as_str));
    outcome
        .says("free grids in a: one run had grid 1, and another grid 2")
        .says("5 times");
    gate.check("", &program(99, 7, 8)).exits(0);
    gate.check("", &program(1, 8, 8)).exits(1);
    gate.check("", &program(1, 7, 9)).exits(1);
    gate.check("--update --runs 1", &program(99, 7, 8))
        .exits(0)
        .says("up to date");
}

#[test]
fn random_sizes_free_the_passes_and_counts_that_they_choose() {
    let program = |sizes: [u32; 3], passes: [u32; 3], more: &str| {
        let sections = sizes.iter().zip(passes).map(|(size, passes)| {
            let grow = ["", "range grow [ launch delta ]"][usize::from(*size > 50)];
            format!(
                "grid {size} range test [ range fill [ launch delta ] {grow} range sort [ launch alpha \
                 repeat {passes} [ launch bravo launch charlie ] {more} ] ]"
            )
        });
        let steady = "grid 1 range other [ repeat 3 [ launch alpha ] ]";
        Vec::from_iter(sections).join(" ") + " " + steady
    };
    let runs = [[1, 60, 70], [2, 61, 71], [3, 62, 72]].map(|sizes| program(sizes, [2, 5, 5], ""));
    let (gate, outcome) = Gate::learn(&runs.each_ref().map(String::as_str));
    outcome.says("free repeats in test › sort");
    gate.check("", &program([4, 9, 80], [2, 3, 6], "")).exits(0);
    gate.check("", &program([4, 9, 80], [2, 3, 6], "memset 8"))
        .exits(1);
    gate.check("", &runs[0].replace("repeat 3", "repeat 4"))
        .exits(1);
}

#[test]
fn what_only_a_cold_run_does_is_optional() {
    let warm = "range step [ launch alpha ]";
    let cold = "range tune [ launch bravo ] sync range step [ launch charlie launch alpha ]";
    let (gate, outcome) = Gate::learn(&[cold, warm, warm]);
    outcome.says("optional in step").says("3 times");
    for (program, status) in [
        (cold, 0),
        (warm, 0),
        ("range step [ launch delta ]", 1),
        ("range tune [ launch bravo ]", 1),
    ] {
        gate.check("", program).exits(status);
    }
}

#[test]
fn widening_frees_just_what_another_run_shows() {
    let program = |passes, block| {
        format!("block {block} range sort [ repeat {passes} [ launch alpha launch bravo ] ]")
    };
    let gate = Gate::of("", &program(3, 64));
    gate.check("", &program(5, 64))
        .exits(1)
        .says("check --update --widen");
    gate.check("--update --widen --runs 1", &program(5, 64))
        .exits(0)
        .says("free repeats in sort");
    for passes in [1, 3, 40] {
        gate.check("", &program(passes, 64)).exits(0);
    }
    gate.check("", &program(3, 32)).exits(1);
}

#[test]
fn another_gpu_may_have_the_same_grid_or_the_same_multiple_of_its_sms() {
    // The stand-in's first GPU has 100 SMs, and its second 50.
    let program = |gpu, grid| {
        format!("context {gpu} range a [ grid 7 launch alpha grid {grid} launch bravo ]")
    };
    let gate = Gate::of("", &program(0, 400));
    let written = gate.text();
    for grid in [400, 200] {
        assert!(
            !gate
                .check("", &program(1, grid))
                .exits(0)
                .stderr
                .contains("not judged")
        );
    }
    gate.check("", &program(1, 123)).exits(0).says("not judged");
    gate.check("", &program(1, 50)).exits(1);
    gate.check("", &program(0, 200)).exits(1);
    gate.check("--update", &program(1, 200)).exits(0);
    assert_eq!(gate.text(), written);
}

#[test]
fn a_caching_allocator_may_grow_in_any_test() {
    let test = |name, grows| format!("range {name} [ {grows} launch alpha ] ");
    let gate = Gate::of("", &(test("a", "allocate 20") + &test("b", "")));
    let written = gate.text();
    gate.check("", &(test("b", "allocate 2") + &test("a", "allocate 20")))
        .exits(0)
        .says("not judged: memory that is never freed");
    for options in ["--subset", "--subset --update"] {
        for grows in ["allocate 2", ""] {
            gate.check(options, &test("b", grows)).exits(0);
        }
    }
    assert_eq!(gate.text(), written);

    let [first, second] = [("a", "b", "allocate 4"), ("b", "a", "allocate 2")]
        .map(|(one, other, grows)| test(one, grows) + &test(other, ""));
    let (gate, outcome) = Gate::learn(&[&first, &second]);
    outcome.says("free order in the digest of calls");
    assert!(!gate.text().contains("allocation"));
    gate.check("", &second)
        .exits(0)
        .says("not judged: memory that is never freed");
}

#[test]
fn memory_that_is_never_freed_is_held_for_one_order_of_calls() {
    let tests = |a, b| format!("range a [ {a} launch alpha ] range b [ {b} launch bravo ]");
    for (kept, says) in [
        ("", "an allocation that the snapshot lacks"),
        ("allocate 20", "bytes 2097152"),
    ] {
        let gate = Gate::of("", &tests(kept, ""));
        let said = gate
            .check("", &tests(kept, "allocate 2"))
            .exits(1)
            .says(says);
        assert_eq!(said.says("FAIL").stderr.matches("FAIL").count(), 1);
    }
    let gate = Gate::of("", &tests("allocate 2", ""));
    gate.check("", &tests("allocate 4", ""))
        .exits(1)
        .says("bytes 4194304, expected bytes 2097152");
    gate.check("", &tests("", "")).exits(1);

    let grown = |b| format!("range new [ launch delta ] {}", tests("allocate 2", b));
    gate.check("--update", &grown("")).exits(0);
    gate.check("", &grown("allocate 1")).exits(1);
    let reordered = |b| format!("{} range new [ launch delta ]", tests("allocate 2", b));
    gate.check("--update", &reordered("")).exits(0);
    gate.check("", &reordered("allocate 1")).exits(1);
}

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
fn threaded(work: &str) -> String {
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
fn some_tests_may_lack_the_uses_of_a_call_that_others_make_too() {
    let [plain, large] =
        ["", "host_function"].map(|uses| format!("range sort [ {uses} launch alpha ]"));
    let gate = Gate::of("", &format!("{plain} {large}"));
    gate.check("--subset", &plain).exits(0);
    gate.check("--subset", &format!("{plain} {plain}")).exits(1);
    let leaks = "range sort [ allocate 1 launch alpha ]";
    let gate = Gate::of("", &format!("repeat 5 [ {leaks} ]"));
    gate.check("--subset", leaks).exits(0);
}

#[test]
fn a_call_that_is_not_selected_changes_no_line() {
    let op = "range op [ launch alpha ]";
    let programs = [
        format!("range test [ {op} ] sync"),
        format!("range test [ {op} range other [ allocate 1 launch bravo free ] ] sync"),
        format!("range test [ {op} ] launch bravo sync"),
        format!("range test [ {op} ] sync range other [ launch bravo ]"),
    ];
    for (written, run) in [(0, 1), (0, 2), (0, 3), (1, 0), (2, 0)] {
        let gate = Gate::of("--only op", &programs[written]);
        gate.check("", &programs[run]).exits(0);
        gate.check("--update", &programs[run])
            .exits(0)
            .says("up to date");
    }
}

#[test]
fn const_in_a_parameter_is_no_change() {
    Gate::of("", "range a [ launch _Z4copyPfS_ ]")
        .check("", "range a [ launch _Z4copyPKfPf ]")
        .exits(0);
}

#[test]
fn one_change_in_many_calls_is_one_message() {
    let program = |block| {
        (1..=9).fold(format!("block {block}"), |all, call| {
            format!("{all} range c{call} [ launch alpha ]")
        })
    };
    let said = Gate::of("", &program(192))
        .check("", &program(256))
        .exits(1)
        .says("9 calls: block 192 → 256");
    assert_eq!(said.stderr.matches("FAIL").count(), 1);
}

#[test]
fn what_lies_between_the_calls_of_a_range_is_held() {
    let program = "init name_stream legacy stream name_stream side stream name_stream main repeat 4 [ range step [ \
        range p [ launch alpha ] record a on side await a range q [ launch bravo ] on main ] ]";
    let gate = Gate::of("", program);
    for (old, new, says) in [
        ("await a", "", "a stream's wait for an event"),
        ("on side", "", "a change of stream"),
        ("record a", "", "never recorded"),
        (
            "range p [ launch alpha ] record a",
            "record a range p [ launch alpha ]",
            "follows an earlier p",
        ),
        ("record a on side", "on side record a", "of its own stream"),
        ("range p", "allocate 1 range p", "an allocation"),
    ] {
        gate.check("", &program.replace(old, new))
            .exits(1)
            .says(says);
    }
}

#[test]
fn a_range_around_several_tests_is_not_judged_on_some_of_them() {
    let test = |name| format!("range {name} [ range sort [ launch alpha ] ]");
    let gate = Gate::of(
        "",
        &format!("range suite [ {} {} ]", test("one"), test("two")),
    );
    let (before, part) = (gate.text(), format!("range suite [ {} ]", test("one")));
    gate.check("--subset", &part).exits(0);
    gate.check("--subset --update", &part).exits(0);
    assert_eq!(gate.text(), before);
}

#[test]
fn a_cold_cache_does_not_excuse_tuning_in_every_call() {
    let [tuned, plain] =
        ["launch bravo", ""].map(|first| format!("range f [ {first} launch alpha ]"));
    let warm = format!("repeat 10 [ {plain} ]");
    let (gate, _) = Gate::learn(&[&format!("{tuned} repeat 9 [ {plain} ]"), &warm, &warm]);
    gate.check("", &warm).exits(0);
    gate.check("", &format!("repeat 10 [ {tuned} ]")).exits(1);
}
