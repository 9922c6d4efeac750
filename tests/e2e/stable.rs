//! What a stable snapshot holds, and what it learns to leave free.

use crate::sandbox::{Outcome, Sandbox, assert_has, built, cupti};

/// A directory with one snapshot.
pub struct Gate(Sandbox);

impl Gate {
    #[track_caller]
    pub fn of(options: &str, program: &str) -> Self {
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

    pub fn check(&self, options: &str, program: &str) -> Outcome {
        self.run(options, &[&built("script"), program])
    }

    /// Checks a command that runs two programs, one after the other.
    pub fn check_in_turn(&self, options: &str, [first, second]: [&str; 2]) -> Outcome {
        let both = r#""$0" "$1" && "$0" "$2""#;
        self.run(
            options,
            &["sh", "-c", both, &built("script"), first, second],
        )
    }

    /// Updates it from a command that runs the next of these programs each time.
    pub fn learn(programs: &[&str]) -> (Self, Outcome) {
        let (gate, script) = (Gate(Sandbox::new()), built("script"));
        let next = r#"echo >> runs; shift $(($(wc -l < runs) - 1)); exec "$0" "$1""#;
        let outcome = gate.run(
            "--update",
            &[&["sh", "-c", next, &script], programs].concat(),
        );
        (gate, outcome.exits(0))
    }

    pub fn text(&self) -> String {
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
