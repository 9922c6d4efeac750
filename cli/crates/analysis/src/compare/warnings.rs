//! What makes sides less than comparable.

use std::collections::BTreeSet;

use launchtrace_model::{Call, Mode, Process, Timing, Trace};
use launchtrace_text::units;
use serde::Serialize;

use super::runs::Pool;
use super::{Comparison, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    GpusDiffer,
    DriversDiffer,
    TimingDiffers,
    FoundDifferently,
    ModesDiffer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// It holds text from the traces, so views escape it.
    pub message: String,
}

/// A [`Warning`], or one of the kinds that [`WarningKind`] does not list.
#[derive(Clone, PartialEq, Serialize)]
pub struct Caution {
    pub kind: CautionKind,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CautionKind {
    TimingAll,
    Counters,
    RunsDiffer,
    FaultyRuns,
    RefusedWork,
    UntimedTransfers,
    #[serde(untagged)]
    Listed(WarningKind),
}

pub(super) fn cautions(comparison: &Comparison<'_>, name: Name<'_>) -> Vec<Caution> {
    let listed = find(&comparison.pools, &comparison.rows, name).into_iter();
    let mut found = Vec::from_iter(listed.map(|it| Caution {
        kind: CautionKind::Listed(it.kind),
        message: it.message,
    }));
    let mut add = |kind, message| found.push(Caution { kind, message });
    let compares_a_span = |is_affected: fn(Call<'_>) -> bool| {
        comparison.rows.iter().any(|row| {
            let timed = || row.present().filter(|(_, call)| call.span().is_some());
            timed().any(|(_, call)| is_affected(call)) && timed().count() > 1
        })
    };
    if compares_a_span(|call| call.process().timing == Timing::All) {
        let message = "--timing all stretches spans, those of replays most; compare spans that \
            were recorded with --timing kernels";
        add(CautionKind::TimingAll, message.to_owned());
    }
    if compares_a_span(|call| call.mode() == Mode::Direct && call.has_counted_steps()) {
        let message = "--counters slows the host's launches; compare the spans of direct calls \
            that were recorded without it";
        add(CautionKind::Counters, message.to_owned());
    }
    if compares_a_span(|call| call.lost_work()) {
        let message =
            "the driver refused some work of a call, whose times are therefore not judged";
        add(CautionKind::RefusedWork, message.to_owned());
    }
    if compares_a_span(|call| call.times().span_is_lower_bound()) {
        let message = "a span marked ≥ leaves out memsets or copies that have no time; record with --timing all";
        add(CautionKind::UntimedTransfers, message.to_owned());
    }
    for (side, pool) in comparison.pools.iter().enumerate() {
        let kinds = [
            (
                CautionKind::RunsDiffer,
                &pool.odd,
                "made other calls or grids than the run shown",
            ),
            (
                CautionKind::FaultyRuns,
                &pool.faulty,
                "failed or could not be traced whole, so times are not judged",
            ),
        ];
        for (kind, runs, what) in kinds.into_iter().filter(|it| !it.1.is_empty()) {
            let (all, name, first) = (pool.traces.len(), name(side), &runs[0]);
            let message = format!(
                "{} of the {all} runs of {name} {what}, such as {first}",
                runs.len()
            );
            add(kind, message);
        }
    }
    found
}

/// What a report calls each side.
type Name<'a> = &'a dyn Fn(usize) -> String;

pub(super) fn find(pools: &[Pool<'_>], rows: &[Row<'_>], name: Name<'_>) -> Vec<Warning> {
    let gpus = differences(pools, name, |trace| {
        let gpus = trace.gpus.values().iter();
        gpus.map(|gpu| format!("{} with {} SMs", gpu.name, gpu.limits.sms))
            .collect()
    });
    let of_processes = |fact: fn(&Process) -> Option<String>| {
        differences(pools, name, |trace| {
            trace.processes.values().iter().filter_map(fact).collect()
        })
    };
    let drivers = of_processes(|process| process.driver.clone());
    let timing = differences(pools, name, |trace| {
        let processes = trace.processes.ids();
        processes
            .map(|id| trace.processes[id].timing_label().to_owned())
            .collect()
    });
    let found = [
        (
            WarningKind::GpusDiffer,
            gpus.map(|list| format!("the GPUs differ ({list}), which changes grids and times")),
        ),
        (
            WarningKind::DriversDiffer,
            drivers.map(|list| format!("the drivers differ ({list})")),
        ),
        (
            WarningKind::TimingDiffers,
            timing.map(|list| {
                format!("--timing differs ({list}), and a span covers only what was timed")
            }),
        ),
        (WarningKind::FoundDifferently, found_differently(rows, name)),
        (WarningKind::ModesDiffer, modes_differ(rows)),
    ];
    found
        .into_iter()
        .filter_map(|(kind, message)| {
            Some(Warning {
                kind,
                message: message?,
            })
        })
        .collect()
}

/// `A: x; B: y`, if the runs that know a fact disagree on it.
fn differences(
    pools: &[Pool<'_>],
    name: Name<'_>,
    fact: impl Fn(&Trace) -> BTreeSet<String>,
) -> Option<String> {
    let (mut distinct, mut list) = (BTreeSet::new(), Vec::new());
    for (side, pool) in pools.iter().enumerate() {
        let facts = pool
            .traces
            .iter()
            .map(|it| Vec::from_iter(fact(it)).join(", "));
        let known = BTreeSet::from_iter(facts.filter(|fact| !fact.is_empty()));
        list.extend(known.iter().map(|fact| format!("{}: {fact}", name(side))));
        distinct.extend(known);
    }
    (distinct.len() > 1).then(|| list.join("; "))
}

fn found_differently(rows: &[Row<'_>], name: Name<'_>) -> Option<String> {
    let mut rows = rows
        .iter()
        .filter(|row| row.has_kernels() && row.found_differently());
    let first = rows.next()?;
    let ways: Vec<String> = first
        .present()
        .map(|(side, call)| format!("{}: {}", name(side), call.found_by().label()))
        .collect();
    let more = match rows.count() {
        0 => String::new(),
        count => format!(" and {}", units::count(count as u64, "more call")),
    };
    Some(format!(
        "the sides found {}{more} in different ways ({}), so they may not cover the same work; --call GLOB regroups",
        first.baseline().1.title(),
        ways.join("; ")
    ))
}

fn modes_differ(rows: &[Row<'_>]) -> Option<String> {
    let mixes_times = |row: &Row| {
        let first = row.baseline().1;
        row.present()
            .any(|(_, call)| call.mode() != first.mode() && call.span().is_some())
    };
    let message = "tracing stretches tiny kernels more in a replay than in a direct launch";
    rows.iter().any(mixes_times).then(|| message.to_owned())
}
