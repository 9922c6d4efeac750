//! The reader, on synthetic traces: what it folds as it goes must equal what the operations say.

use std::path::PathBuf;

use assert_cmd::Command;
use launchtrace_model::{Call, Entry, Op, Order, Request, Rows, Span, Stats};
use launchtrace_read::{self as read, Summarised};
use launchtrace_synthetic::{Settings, shapes};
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
        shapes::write(shape, launches, seed, settings, &made.path());
        made
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("synthetic.ltrace")
    }

    fn read(&self) -> Summarised {
        let source = read::source(&self.path()).unwrap();
        read::summarise(source.into(), Request::default(), &|| ()).unwrap()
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

fn operations(read: &Summarised, order: Order) -> Vec<Op<'_>> {
    let entries = read.rows(order).map(Result::unwrap);
    entries.filter_map(Entry::into_op).collect()
}

/// The operations of each instance of a call.
fn instances<'a, 't>(operations: &'a [Op<'t>], call: Call) -> Vec<&'a [Op<'t>]> {
    let number = |op: &Op| op.instance().map(|instance| instance.index());
    let is_the_calls = |ops: &&[Op]| {
        ops[0]
            .instance()
            .is_some_and(|of| of.call().index() == call.index())
    };
    operations
        .chunk_by(|a, b| number(a) == number(b))
        .filter(is_the_calls)
        .collect()
}

fn span(instance: &[Op]) -> Option<u64> {
    instance[0].instance()?.gpu_span().map(Span::duration)
}

/// The time during which any of an instance's kernels ran.
fn busy(instance: &[Op]) -> Option<u64> {
    let kernels = instance.iter().filter(|op| op.kernel().is_some());
    let mut spans: Vec<Span> = kernels.map(|op| op.gpu()).collect::<Option<_>>()?;
    spans.sort_by_key(|span| span.start);
    let mut until = 0;
    let fresh = spans.iter().map(|span| {
        let start = span.start.max(until);
        until = until.max(span.end);
        until - start.min(until)
    });
    fresh.reduce(|all, more| all + more)
}

#[test]
fn the_summary_agrees_with_the_operations() {
    for (seed, settings) in (0..6).zip([Settings::default(), UNTIMED].into_iter().cycle()) {
        let read = Synthetic::new("mixed", 6000, seed, settings).read();
        let (trace, operations) = (&read.trace, operations(&read, Order::Instances));
        assert!(trace.is_complete(), "seed {seed}");
        let kernels = operations.iter().filter(|op| op.kernel().is_some());
        assert_eq!(kernels.count() as u64, trace.totals.kernels);
        let timed = trace.totals.kernels * u64::from(!settings.untimed);
        assert_eq!(trace.totals.confirmed, timed);
        for call in trace.calls() {
            let mut instances = instances(&operations, call);
            instances.sort_by_key(|ops| ops[0].instance().unwrap().host().start);
            assert_eq!(instances.len() as u64, call.count());
            let over = |measure: &dyn Fn(&[Op]) -> Option<u64>| {
                Stats::of(instances.iter().map(|ops| measure(ops)))
            };
            let times = call.times();
            assert_eq!(
                times.host,
                over(&|ops| Some(ops[0].instance()?.host().duration()))
            );
            assert_eq!(times.span, over(&span));
            assert_eq!(times.busy, over(&busy));
            for step in call.steps() {
                let time = over(&|ops| ops[step.position].time());
                assert_eq!(step.time, time, "seed {seed}, {}", call.title());
            }
        }
    }
}

#[test]
fn rows_come_in_order_of_submission_across_processes() {
    let read = Synthetic::new("mixed", 6000, 2, Settings::default()).read();
    assert_eq!(read.trace.processes.len(), 3);
    assert!(operations(&read, Order::Submission).is_sorted_by_key(|op| op.host().start));
}

#[test]
fn rows_of_many_processes_stay_in_order_beyond_the_window() {
    let read = Synthetic::new("processes", 250_000, 0, Settings::default()).read();
    let all = operations(&read, Order::Submission);
    let kernels = all.iter().filter(|op| op.work().launch().is_some());
    assert_eq!(kernels.count() as u64, read.trace.totals.kernels);
    assert!(all.is_sorted_by_key(|op| op.host().start));
}

#[test]
fn numbered_ranges_are_one_row_beyond_the_limit_on_names() {
    let shown = Synthetic::new("numbered", 32_000, 0, Settings::default()).text(&["show"]);
    let (_, table) = shown.split_once("ranges around calls").unwrap();
    let rows = table.lines().skip(1).take_while(|row| !row.is_empty());
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace())));
    assert_eq!(rows, [["step", "*", "16,000", "32,000", "kernels"]]);
}

#[test]
fn medians_of_many_instances_are_within_one_percent() {
    let read = Synthetic::new("single", 21 * 5000, 0, Settings::default()).read();
    let operations = operations(&read, Order::Instances);
    for call in read.trace.calls() {
        let later = instances(&operations, call).into_iter().skip(1);
        let mut spans = Vec::from_iter(later.map(|ops| span(ops).unwrap()));
        spans.sort_unstable();
        let (span, median) = (call.span().unwrap(), spans[spans.len() / 2]);
        assert_eq!((span.min, span.max), (spans[0], spans[spans.len() - 1]));
        assert!(span.median.abs_diff(median) <= median / 100);
    }
}

#[test]
fn millions_of_untimed_replays_are_counted() {
    let launches = 12_000_000;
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
    // The three processes of the second are long enough to load ahead, and leave two cores none for that.
    for (shape, launches, seed) in [("processes", 40_000, 0), ("mixed", 240_000, 2)] {
        let trace = Synthetic::new(shape, launches, seed, Settings::default());
        let shown = ["1", "2", "5"].map(|threads| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
            command.env("RAYON_NUM_THREADS", threads);
            let shown = command.args(["show", "--json"]).arg(trace.path());
            shown.assert().success().get_output().stdout.clone()
        });
        assert!(shown.iter().all(|report| *report == shown[0]));
    }
}
