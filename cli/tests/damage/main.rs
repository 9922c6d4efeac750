//! The reader on real recordings that were damaged, with fixed seeds. It never panics, and it never
//! calls a trace complete whose counts are wrong.

mod mutate;
mod recording;

use std::io;
use std::panic::{self, AssertUnwindSafe};

use clap::ValueEnum;
use fastrand::Rng;
use launchtrace::compare::{Comparison, Side};
use launchtrace::export::{self, Subject};
use launchtrace::model::{Totals, Trace};
use launchtrace::read::Options;
use launchtrace::render::Format;
use launchtrace::select::Selection;
use launchtrace::views::compare;
use launchtrace::views::show::{self, Layout};
use launchtrace_format::{Record, Work};

use recording::{RECORDINGS, Recording, read_bytes};

const FORMATS: [Format; 3] = [Format::Text, Format::Markdown, Format::Json];

/// Everything that a report states, apart from times.
fn counts(trace: &Trace) -> (Totals, Vec<String>) {
    let calls = trace.calls().map(|call| {
        let steps: Vec<_> = call.first().ops().map(|op| op.work().name(trace)).collect();
        format!(
            "{} {:?} x{} {steps:?}",
            call.title(),
            call.mode(),
            call.count()
        )
    });
    (
        Totals {
            confirmed: 0,
            ..trace.totals
        },
        calls.collect(),
    )
}

/// Only the GPU's records say how often such a graph's bodies ran.
fn has_conditionals(recording: &Recording) -> bool {
    let mut records = recording.lanes.values().flatten();
    records.any(|(_, record)| {
        matches!(
            record,
            Record::GraphNode {
                work: Work::Conditional { .. },
                ..
            }
        )
    })
}

/// Writes every view of `show`, in one of the formats.
fn report_everything(rng: &mut Rng, trace: &Trace) {
    let layout = Layout {
        format: rng.choice(FORMATS).unwrap(),
        width: rng.usize(40..160),
        all: rng.bool(),
        details: rng.bool(),
        file: "damaged.ltrace".as_ref(),
    };
    let (out, calls) = (&mut Vec::new(), Vec::from_iter(trace.calls()));
    show::summary(out, trace, &layout).unwrap();
    show::calls(out, trace, &calls, &layout).unwrap();
    show::by_kernel(out, trace, trace.kernel_summaries(&calls), &layout).unwrap();
    show::launches(out, trace, &mut trace.ops_in_order(), &layout).unwrap();
    assert!(!out.contains(&b'\r') && str::from_utf8(out).is_ok());
}

#[test]
fn a_cut_or_a_flipped_bit_is_never_complete_and_adds_no_launch() {
    let mut rng = Rng::with_seed(1);
    for recording in Recording::all_in(RECORDINGS) {
        let (bytes, whole) = (recording.pack(16), recording.read().totals);
        for _ in 0..20 {
            let (at, mut flipped) = (rng.usize(..bytes.len()), bytes.clone());
            flipped[at] ^= 1 << rng.u32(..8);
            for (what, damaged) in [("cut", &bytes[..at]), ("flipped", &flipped)] {
                let place = format!("{} {what} at {at}", recording.name);
                match read_bytes(damaged, &Options::default()) {
                    Ok(trace) => {
                        assert!(!trace.is_complete(), "{place}");
                        assert!(trace.totals.confirmed <= whole.confirmed, "{place}");
                        assert!(trace.totals.kernels <= whole.kernels, "{place}");
                        report_everything(&mut rng, &trace);
                    }
                    Err(error) => assert!(at < 16, "{place}: {error:#}"),
                }
            }
        }
    }
}

#[test]
fn the_order_of_gpu_records_changes_nothing() {
    let mut rng = Rng::with_seed(2);
    for recording in Recording::all_in(RECORDINGS) {
        let whole = recording.read();
        for _ in 0..5 {
            let mut shuffled = recording.clone();
            let (lane, mut runs) = shuffled.take_runs();
            rng.shuffle(&mut runs);
            lane.extend(runs);
            let trace = shuffled.read();
            assert_eq!(counts(&trace), counts(&whole), "{}", recording.name);
            assert_eq!(
                (trace.totals, &trace.problems),
                (whole.totals, &whole.problems),
                "{}",
                recording.name
            );
        }
    }
}

#[test]
fn missing_gpu_records_lose_times_and_no_count() {
    let mut rng = Rng::with_seed(3);
    for recording in Recording::all_in(RECORDINGS)
        .iter()
        .filter(|it| !has_conditionals(it))
    {
        let whole = recording.read();
        for kept_in_ten in [0, 1, 5, 9] {
            let mut thinned = recording.clone();
            let (lane, runs) = thinned.take_runs();
            lane.extend(runs.into_iter().filter(|_| rng.u32(..10) < kept_in_ten));
            let timed_kernel = |record: &Record| matches!(record, Record::GpuRun(run) if run.shape != 0 && run.duration.is_some());
            let timed = thinned
                .lanes
                .values()
                .flatten()
                .filter(|(_, record)| timed_kernel(record))
                .count();
            let trace = thinned.read();
            assert_eq!(counts(&trace), counts(&whole), "{}", recording.name);
            assert_eq!(
                trace.is_complete(),
                whole.is_complete(),
                "{}",
                recording.name
            );
            assert_eq!(trace.totals.confirmed, timed as u64, "{}", recording.name);
        }
    }
}

/// Records are lost when a process ends before its last flush, and then it writes no `Exit`.
#[test]
fn conditional_bodies_whose_records_may_be_missing_are_never_complete() {
    let (mut rng, mut tried) = (Rng::with_seed(4), 0);
    for recording in Recording::all_in(RECORDINGS)
        .into_iter()
        .filter(has_conditionals)
    {
        let whole = recording.read();
        assert!(whole.is_complete(), "{}", recording.name);
        for _ in 0..10 {
            let mut ended = recording.clone();
            let (lane, runs) = ended.take_runs();
            lane.extend_from_slice(&runs[..rng.usize(..runs.len())]);
            for records in ended.lanes.values_mut() {
                records.retain(|(_, record)| !matches!(record, Record::Exit { .. }));
            }
            let trace = ended.read();
            assert!(!trace.is_complete(), "{}", recording.name);
            report_everything(&mut rng, &trace);
            tried += 1;
        }
    }
    assert!(tried > 0);
}

#[test]
fn any_one_missing_record_of_a_loop_of_several_kernels_is_noticed() {
    let recording =
        Recording::load(format!("{RECORDINGS}/conditionals-while_loop.ltrace").as_ref());
    let whole = counts(&recording.read());
    for missing in 0..recording.clone().take_runs().1.len() {
        let mut thinned = recording.clone();
        let (lane, mut runs) = thinned.take_runs();
        runs.remove(missing);
        lane.extend(runs);
        let trace = thinned.read();
        assert!(
            !trace.is_complete() || counts(&trace) == whole,
            "record {missing}"
        );
    }
}

fn compare_and_export(rng: &mut Rng, original: &Trace, mutated: &Trace) {
    let side = |trace| Side {
        label: "side".into(),
        trace,
        calls: Trace::calls(trace).collect(),
    };
    let layout = compare::Layout {
        format: rng.choice(FORMATS).unwrap(),
        width: rng.usize(40..160),
        all: rng.bool(),
    };
    let comparison = Comparison::new(vec![side(original), side(mutated)]);
    compare::write(&mut io::sink(), &comparison, &layout).unwrap();

    let subject = Subject::new("mutated".into(), mutated, &Selection::default());
    let format = rng.choice(export::Format::value_variants()).unwrap();
    format
        .exporter()
        .write(&mut io::sink(), &[subject])
        .unwrap();
}

fn read_mutated(recordings: &[Recording], seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let original = rng.choice(recordings).unwrap();
    let mut recording = original.clone();
    let donor = rng.choice(recordings).unwrap();
    for _ in 0..1 << rng.u32(..6) {
        mutate::mutate(&mut rng, &mut recording, donor);
    }
    let call = rng
        .choice(["*", "*o*", "cub::*", "main", "", "", "", ""])
        .filter(|glob| !glob.is_empty());
    let options = Options {
        calls: Vec::from_iter(call.map(Into::into)),
        split: rng.bool(),
        keep_ranges: rng.bool(),
    };
    let trace = read_bytes(&recording.pack(usize::MAX), &options).unwrap();
    report_everything(&mut rng, &trace);
    compare_and_export(&mut rng, &original.read(), &trace);
}

#[test]
fn mutated_records_never_panic() {
    let setting = |name, otherwise: &str| std::env::var(name).unwrap_or(otherwise.into());
    let recordings = Recording::all_in(setting("FUZZ_CORPUS", RECORDINGS));
    let seeds = setting("FUZZ_SEEDS", "0..1000");
    let (first, end) = seeds.split_once("..").expect("FUZZ_SEEDS is FIRST..END");
    let panics = |&seed: &u64| {
        panic::catch_unwind(AssertUnwindSafe(|| read_mutated(&recordings, seed))).is_err()
    };
    let failed: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap())
        .filter(panics)
        .take(20)
        .collect();
    assert!(failed.is_empty(), "these seeds panic: {failed:?}");
}
