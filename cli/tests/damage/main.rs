//! The reader on real recordings that were damaged, with fixed seeds. It never panics, and it never
//! calls a trace complete whose counts are wrong.

mod commands;
mod mutate;
mod recording;

use std::ops::Range;
use std::panic;

use fastrand::Rng;
use launchtrace_format::{Record, Work};
use launchtrace_model::{Totals, Trace};
use rayon::prelude::*;

use recording::{RECORDINGS, Recording, read_bytes};

/// Everything that a report states, apart from times.
fn counts(trace: &Trace) -> (Totals, Vec<String>) {
    let calls = trace.calls().map(|call| {
        let steps: Vec<_> = call.steps().map(|step| step.work.name(trace)).collect();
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

#[test]
fn a_cut_or_a_flipped_bit_is_never_complete_and_adds_no_launch() {
    let mut rng = Rng::with_seed(1);
    for recording in Recording::all_in(RECORDINGS) {
        let (bytes, whole) = (recording.pack(16), recording.read().totals);
        for round in 0..20 {
            let (at, mut flipped) = (rng.usize(..bytes.len()), bytes.clone());
            flipped[at] ^= 1 << rng.u32(..8);
            for (what, damaged) in [("cut", &bytes[..at]), ("flipped", &flipped)] {
                let place = format!("{} {what} at {at}", recording.name);
                match read_bytes(damaged) {
                    Ok(trace) => {
                        assert!(!trace.is_complete(), "{place}");
                        assert!(trace.totals.confirmed <= whole.confirmed, "{place}");
                        assert!(trace.totals.kernels <= whole.kernels, "{place}");
                        if round == 0 {
                            commands::survive(&mut rng, &bytes, damaged);
                        }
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

fn read_mutated(recordings: &[Recording], seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let original = rng.choice(recordings).unwrap();
    let mut recording = original.clone();
    let donor = rng.choice(recordings).unwrap();
    for _ in 0..1 << rng.u32(..6) {
        mutate::mutate(&mut rng, &mut recording, donor);
    }
    commands::survive(
        &mut rng,
        &original.pack(usize::MAX),
        &recording.pack(usize::MAX),
    );
}

#[test]
fn mutated_records_never_panic() {
    let setting = |name, otherwise: &str| std::env::var(name).unwrap_or(otherwise.into());
    let recordings = Recording::all_in(setting("FUZZ_CORPUS", RECORDINGS));
    let seeds = setting("FUZZ_SEEDS", "0..400");
    let (first, end) = seeds.split_once("..").expect("FUZZ_SEEDS is FIRST..END");
    let seeds: Range<u64> = first.parse().unwrap()..end.parse().unwrap();
    let panics = |&seed: &u64| panic::catch_unwind(|| read_mutated(&recordings, seed)).is_err();
    let failed: Vec<u64> = seeds.into_par_iter().filter(panics).collect();
    assert!(failed.is_empty(), "these seeds panic: {failed:?}");
}
