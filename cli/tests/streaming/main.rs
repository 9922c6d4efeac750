//! The reader, on synthetic traces: what it folds as it goes must equal what the operations say.

#[path = "../../../tracer/format/examples/synthetic_scale/program.rs"]
mod program;
#[path = "../../../tracer/format/examples/synthetic_scale/shapes.rs"]
mod shapes;

use std::path::PathBuf;

use assert_cmd::Command;
use launchtrace::model::{Call, Instance, Span, Stats, Trace};
use launchtrace::read;
use program::Settings;
use serde_json::Value;
use tempfile::TempDir;

const UNTIMED: Settings = Settings {
    changed: false,
    untimed: true,
};

struct Synthetic {
    directory: TempDir,
}

impl Synthetic {
    fn new(shape: &str, launches: u64, seed: u64, settings: Settings) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let made = Synthetic { directory };
        shapes::write(shape, launches, seed, settings, &made.path()).unwrap();
        made
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("synthetic.ltrace")
    }

    fn whole(&self) -> Trace {
        read::open(&self.path(), &Default::default()).unwrap()
    }

    fn run(&self, arguments: &[&str]) -> assert_cmd::assert::Assert {
        let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        command.current_dir(&self.directory).args(arguments);
        command.arg(self.path()).assert()
    }

    fn text(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments).success().get_output().stdout.clone();
        String::from_utf8(output).unwrap()
    }

    fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--json"]].concat())).unwrap()
    }
}

/// Statistics that are worked out from every instance, one at a time.
fn over_instances(call: Call, measure: impl Fn(Instance) -> Option<u64>) -> Option<Stats> {
    Stats::of(call.instances().map(measure))
}

#[test]
fn the_summary_agrees_with_the_operations() {
    for (seed, settings) in (0..6).zip([Settings::default(), UNTIMED].into_iter().cycle()) {
        let trace = Synthetic::new("mixed", 6000, seed, settings).whole();
        assert!(trace.is_complete(), "seed {seed}");
        let kernels = trace.ops().filter(|op| op.kernel().is_some());
        assert_eq!(kernels.count() as u64, trace.totals.kernels);
        let timed = trace.totals.kernels * u64::from(!settings.untimed);
        assert_eq!(trace.totals.confirmed, timed);
        for call in trace.calls() {
            assert_eq!(call.instances().count() as u64, call.count());
            let (times, span) = (call.times(), |it: Instance| it.gpu_span());
            let host = over_instances(call, |it| Some(it.host().duration()));
            assert_eq!(times.host, host);
            let span = over_instances(call, |it| span(it).map(Span::duration));
            assert_eq!(times.span, span);
            assert_eq!(times.busy, over_instances(call, |it| it.busy_time()));
            for step in call.steps() {
                let time = over_instances(call, |it| it.op(step.position).time());
                assert_eq!(step.time, time, "seed {seed}, {}", call.title());
            }
        }
    }
}

#[test]
fn rows_come_in_order_of_submission_across_processes() {
    let trace = Synthetic::new("mixed", 6000, 2, Settings::default()).whole();
    assert_eq!(trace.processes.len(), 3);
    assert!(trace.ops_in_order().is_sorted_by_key(|op| op.host().start));
}

#[test]
fn medians_of_many_instances_are_within_one_percent() {
    let trace = Synthetic::new("single", 21 * 5000, 0, Settings::default()).whole();
    for call in trace.calls() {
        let spans = call.instances().skip(1).map(|it| it.gpu_span().unwrap());
        let mut spans = Vec::from_iter(spans.map(Span::duration));
        spans.sort_unstable();
        let (span, median) = (call.span().unwrap(), spans[spans.len() / 2]);
        assert_eq!((span.min, span.max), (spans[0], spans[spans.len() - 1]));
        assert!(span.median.abs_diff(median) <= median / 100);
    }
}

#[test]
fn more_untimed_replays_than_could_be_kept_are_counted() {
    let launches = 2 * read::MAX_OPERATIONS as u64 / 5 * 3;
    let shown = Synthetic::new("replays", launches, 0, UNTIMED).json(&["show"]);
    assert_eq!(shown["totals"]["kernels"], launches);
    let calls = shown["calls"].as_array().unwrap();
    let counts = Vec::from_iter(calls.iter().map(|call| call["count"].as_u64().unwrap()));
    assert_eq!(counts, [launches / 5 / 4; 4]);
}

#[test]
fn an_endless_loop_is_one_block_that_is_judged_exactly() {
    let trace = Synthetic::new("loop", 200_000, 0, UNTIMED);
    assert!(trace.text(&["show"]).contains("×40,000┌"));
    let snapshot = trace.directory.path().join("loop.snap");
    let check = ["check", "--snapshot", snapshot.to_str().unwrap()];
    trace.text(&[&check[..], &["--update"]].concat());
    assert!(snapshot.metadata().unwrap().len() < 2000);
    trace.run(&check).success();
    let longer = Synthetic::new("loop", 200_005, 0, UNTIMED);
    longer.run(&check).code(1);
}

#[test]
fn the_number_of_cores_changes_no_report() {
    let trace = Synthetic::new("processes", 40_000, 0, Settings::default());
    let [one, several] = ["1", "5"].map(|threads| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        command.env("RAYON_NUM_THREADS", threads);
        let shown = command.args(["show", "--json"]).arg(trace.path());
        shown.assert().success().get_output().stdout.clone()
    });
    assert!(one == several);
}
