//! On made-up, untimed traces, for differences that no recording has.

use std::path::Path;

use insta::assert_snapshot;
use launchtrace_format::{self as format, Attributes, Timing, Work};
use launchtrace_synthetic::{Setup, Writer};
use serde_json::json;

use crate::{parse, run, stdout, warning_kinds};

#[derive(Clone, Copy)]
struct Launch {
    symbol: &'static str,
    grid: u32,
    block: u32,
    registers: u32,
    shared: u32,
    local: u32,
    cooperative: bool,
    programmatic: bool,
}

fn launch(symbol: &'static str) -> Launch {
    Launch {
        symbol,
        grid: 132,
        block: 256,
        registers: 32,
        shared: 0,
        local: 0,
        cooperative: false,
        programmatic: false,
    }
}

struct Trace {
    gpu: &'static str,
    driver: &'static str,
    calls: Vec<(String, Vec<Launch>)>,
}

impl Trace {
    fn of(calls: impl IntoIterator<Item = (impl ToString, Vec<Launch>)>) -> Self {
        let calls = calls
            .into_iter()
            .map(|(name, launches)| (name.to_string(), launches));
        Trace {
            gpu: "Synthetic GPU",
            driver: "580.1",
            calls: calls.collect(),
        }
    }

    fn write(&self, path: &Path) {
        let mut setup = Setup::new(vec![b"app"], Timing::None);
        (setup.started.cuda_version, setup.started.driver_release) =
            (13000, self.driver.as_bytes());
        setup.device.name = self.gpu.as_bytes();
        let mut out = Writer::create(path, setup);
        for (name, launches) in &self.calls {
            out.open(0, name.as_bytes());
            for launch in launches {
                let attributes = Attributes {
                    registers: launch.registers,
                    local: launch.local,
                    ..Default::default()
                };
                let kernel = out.kernel(launch.symbol.as_bytes(), Some(attributes));
                let launch = format::Launch {
                    shared_dynamic: launch.shared,
                    cooperative: launch.cooperative,
                    programmatic: launch.programmatic,
                    ..launchtrace_synthetic::launch(kernel, launch.grid, launch.block)
                };
                out.submit(Work::Kernel(launch), Default::default(), 500);
            }
            out.close(0);
        }
        out.finish();
    }
}

fn compare(old: &Trace, new: &Trace, flags: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    old.write(&directory.path().join("old"));
    new.write(&directory.path().join("new"));
    stdout(run(directory.path(), &[&["old", "new"], flags].concat()))
}

fn one_call(launches: Vec<Launch>) -> Trace {
    Trace::of([("sort", launches)])
}

#[test]
fn a_changed_step_shows_what_it_becomes() {
    let [count, tier, merge] = ["count", "tier", "merge"].map(launch);
    let old = one_call(vec![
        count,
        tier,
        Launch {
            shared: 8192,
            ..merge
        },
        launch("_Z4copyIiEvPT_"),
    ]);
    let new = one_call(vec![
        count,
        Launch {
            grid: 528,
            block: 128,
            registers: 96,
            ..tier
        },
        Launch {
            shared: 8200,
            ..merge
        },
        launch("_Z4copyIlEvPT_"),
    ]);
    assert_snapshot!("changed", compare(&old, &new, &[]));
    let report = parse(&compare(&old, &new, &["--json"]));
    let changes =
        [0, 1, 2, 3].map(|at| &report["calls"][0]["diffs"][0]["blocks"][at]["steps"][0]["changes"]);
    assert_eq!(
        json!(changes),
        json!([
            [],
            ["grid", "block", "registers"],
            ["shared"],
            ["arguments"]
        ])
    );
}

#[test]
fn a_spill_or_another_kind_of_launch_is_a_change() {
    let plain = launch("k");
    let cases = [
        (Launch { local: 8, ..plain }, "local", "local 8 B"),
        (
            Launch {
                cooperative: true,
                ..plain
            },
            "cooperative",
            "cooperative",
        ),
        (
            Launch {
                programmatic: true,
                ..plain
            },
            "programmatic",
            "programmatic",
        ),
    ];
    for (other, change, words) in cases {
        let (old, new) = (one_call(vec![plain]), one_call(vec![other]));
        let text = compare(&old, &new, &[]);
        assert!(text.contains(&format!("becomes {words}")), "{text}");
        let diff = &parse(&compare(&new, &old, &["--json"]))["calls"][0]["diffs"][0];
        let step = &diff["blocks"][0]["steps"][0];
        assert_eq!(
            json!([diff["changed"], step["status"], step["changes"]]),
            json!([1, "changed", [change]])
        );
    }
}

#[test]
fn a_change_in_one_round_of_a_loop_is_found() {
    let passes = |grids: [u32; 4]| {
        one_call(
            grids
                .map(|grid| Launch {
                    grid,
                    ..launch("pass")
                })
                .to_vec(),
        )
    };
    let report = parse(&compare(
        &passes([1, 2, 3, 9]),
        &passes([1, 2, 5, 9]),
        &["--json"],
    ));
    assert_eq!(
        report["calls"][0]["diffs"][0]["blocks"][0]["steps"][0]["changes"],
        json!(["grid"])
    );
}

#[test]
fn a_new_instance_of_a_template_is_an_added_step() {
    let [small, middle, large] =
        ["_Z4tierILi1EEvv", "_Z4tierILi2EEvv", "_Z4tierILi3EEvv"].map(launch);
    let report = parse(&compare(
        &one_call(vec![small, large]),
        &one_call(vec![small, middle, large]),
        &["--json"],
    ));
    let statuses =
        [0, 1, 2].map(|at| &report["calls"][0]["diffs"][0]["blocks"][at]["steps"][0]["status"]);
    assert_eq!(statuses, ["same", "added", "same"]);
}

#[test]
fn another_gpu_and_driver_are_warned_of() {
    let new = Trace {
        gpu: "Other GPU",
        driver: "590.2",
        ..one_call(vec![launch("k")])
    };
    let report = parse(&compare(&one_call(vec![launch("k")]), &new, &["--json"]));
    assert_eq!(warning_kinds(&report), ["gpus_differ", "drivers_differ"]);
}

#[test]
fn a_long_loop_is_a_few_lines() {
    let [a, b, c] = ["a", "b", "c"].map(launch);
    let text = compare(
        &one_call([a, b].repeat(5000)),
        &one_call([a, c, b].repeat(5000)),
        &[],
    );
    assert_snapshot!("long_loop", text);
}

#[test]
fn a_long_call_shows_only_where_it_differs() {
    let steps = |changed: u32| {
        let step = |at: u32| Launch {
            block: at + 1,
            grid: 1 + u32::from(at == changed),
            ..launch("k")
        };
        one_call((0..500).map(step).collect())
    };
    assert_snapshot!("long_call", compare(&steps(500), &steps(300), &[]));
}

#[test]
fn among_many_calls_those_that_differ_come_first() {
    let calls = |changed| {
        Trace::of((0..1000).map(|at| {
            (
                format!("case {at}"),
                vec![launch("k"); 1 + usize::from(at == changed)],
            )
        }))
    };
    let text = compare(&calls(1000), &calls(777), &[]);
    assert!(
        text.lines().nth(4).unwrap().starts_with("case 777"),
        "{text}"
    );
    assert!(
        text.contains("1,000 calls: 1 with other steps, 999 the same") && text.lines().count() < 50,
        "{text}"
    );
    assert!(compare(&calls(1000), &calls(777), &["--all"]).contains("case 999"));
}

#[test]
fn names_stay_text() {
    let named = |kernel| Trace::of([("a|<b>\x1b[2J", vec![launch(kernel)])]);
    let (old, new) = (named("k\x1b[1m"), named("k|<i>"));
    assert!(!compare(&old, &new, &[]).contains('\x1b'));
    let markdown = compare(&old, &new, &["--format", "markdown"]);
    assert!(
        markdown.contains(r"a\|\<b\>")
            && markdown.contains(r"k\|\<i\>")
            && !markdown.contains('\x1b'),
        "{markdown}"
    );
}

#[test]
fn a_trace_without_calls_leaves_the_others_unpaired() {
    let empty = Trace::of(Vec::<(&str, _)>::new());
    assert!(compare(&empty, &one_call(vec![launch("k")]), &[]).contains("only B"));
    assert!(compare(&empty, &empty, &[]).contains("No side has any call."));
}
