//! What makes sides less than comparable.

use std::collections::BTreeSet;

use itertools::Itertools;
use launchtrace_model::{Call, FoundBy, Mode, Timing, Trace};

use super::paired::PairedCalls;
use super::side::Side;

/// Facts about the sides, each with the index of its side.
pub type BySide<T> = Vec<(usize, T)>;

/// The name of a variant is the warning's kind in JSON.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Warning<'t> {
    GpusDiffer(BySide<String>),
    DriversDiffer(BySide<String>),
    TimingDiffers(BySide<String>),
    /// These sides lack the usage that the others hold.
    UsageNotRecorded(Vec<usize>),
    /// `call` and `others` more were found in different `ways`.
    FoundDifferently {
        call: Call<'t>,
        ways: BySide<FoundBy>,
        others: usize,
    },
    /// A direct call is timed against a replay.
    ModesDiffer,
    // Each of the next four is given if it holds for a call whose span is compared.
    TimingAll,
    Counters,
    RefusedWork,
    UntimedTransfers,
    /// Some runs made other calls or grids than the one that is shown.
    RunsDiffer(OddRuns),
    /// Some runs failed or are not complete.
    FaultyRuns(OddRuns),
}

/// The labels of some of `all` the runs of a side.
pub struct OddRuns {
    pub side: usize,
    pub labels: Vec<String>,
    pub all: usize,
}

pub(super) fn find<'t>(sides: &[Side<'t>], calls: &[PairedCalls<'t>]) -> Vec<Warning<'t>> {
    let gpus = disagreement(sides, |trace| {
        let gpus = trace.gpus.values().iter();
        gpus.map(|gpu| format!("{} with {} SMs", gpu.name, gpu.limits.sms))
            .collect()
    });
    let drivers = disagreement(sides, |trace| {
        let processes = trace.processes.values().iter();
        processes
            .filter_map(|process| process.driver.clone())
            .collect()
    });
    let timing = disagreement(sides, |trace| {
        let processes = trace.processes.values().iter();
        processes
            .map(|process| process.timing_label().to_owned())
            .collect()
    });
    let mixes_modes = |paired: &PairedCalls| {
        let mode = paired.baseline().1.call.mode();
        paired
            .calls()
            .any(|call| call.mode() != mode && call.span().is_some())
    };
    let in_a_span = |holds: fn(Call<'_>) -> bool| {
        calls.iter().any(|paired| {
            let timed = || paired.calls().filter(|call| call.span().is_some());
            timed().any(holds) && timed().count() > 1
        })
    };
    let is_counted = |call: Call<'_>| call.mode() == Mode::Direct && call.has_counted_steps();
    let lacking = Vec::from_iter(sides.iter().positions(|side| !side.trace.has_usage()));
    let mut found = vec![
        gpus.map(Warning::GpusDiffer),
        drivers.map(Warning::DriversDiffer),
        timing.map(Warning::TimingDiffers),
        (1..sides.len())
            .contains(&lacking.len())
            .then_some(Warning::UsageNotRecorded(lacking)),
        found_differently(calls),
        calls
            .iter()
            .any(mixes_modes)
            .then_some(Warning::ModesDiffer),
        in_a_span(|call| call.process().timing == Timing::All).then_some(Warning::TimingAll),
        in_a_span(is_counted).then_some(Warning::Counters),
        in_a_span(|call| call.lost_work()).then_some(Warning::RefusedWork),
        in_a_span(|call| call.times().span_is_lower_bound()).then_some(Warning::UntimedTransfers),
    ];
    for (side, Side { runs, odd_runs, .. }) in sides.iter().enumerate() {
        // A lone run's own problems are reported with its trace.
        let all = runs.len();
        let some = |labels: Vec<_>| {
            (all > 1 && !labels.is_empty()).then_some(OddRuns { side, labels, all })
        };
        let faulty = runs.iter().filter(|(_, trace)| trace.is_faulty());
        found.push(some(odd_runs.clone()).map(Warning::RunsDiffer));
        found.push(some(faulty.map(|(label, _)| label.clone()).collect()).map(Warning::FaultyRuns));
    }
    found.into_iter().flatten().collect()
}

/// What the runs of each side say of a fact, if those that know it disagree.
fn disagreement(
    sides: &[Side<'_>],
    fact: fn(&Trace) -> BTreeSet<String>,
) -> Option<BySide<String>> {
    let mut known = BTreeSet::new();
    for (side, Side { runs, .. }) in sides.iter().enumerate() {
        known.extend(
            runs.iter()
                .map(|(_, trace)| (side, fact(trace).iter().join(", "))),
        );
    }
    known.retain(|(_, fact)| !fact.is_empty());
    (!known.iter().map(|(_, fact)| fact).all_equal()).then(|| Vec::from_iter(known))
}

fn found_differently<'t>(calls: &[PairedCalls<'t>]) -> Option<Warning<'t>> {
    let mut calls = calls
        .iter()
        .filter(|paired| paired.has_kernels() && paired.found_differently());
    let first = calls.next()?;
    Some(Warning::FoundDifferently {
        call: first.baseline().1.call,
        ways: first
            .present()
            .map(|(side, pooled)| (side, pooled.call.found_by()))
            .collect(),
        others: calls.count(),
    })
}
