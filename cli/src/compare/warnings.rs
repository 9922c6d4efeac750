//! What makes sides less than comparable.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Row, Side, letter};
use crate::model::{Process, Trace};
use crate::render::units;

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

pub(super) fn find(sides: &[Side<'_>], rows: &[Row<'_>]) -> Vec<Warning> {
    let gpus = differences(sides, |trace| {
        trace
            .gpus
            .values()
            .iter()
            .map(|gpu| format!("{} with {} SMs", gpu.name, gpu.limits.sms))
            .collect()
    });
    let of_processes = |fact: fn(&Process) -> Option<String>| {
        differences(sides, |trace| {
            trace.processes.values().iter().filter_map(fact).collect()
        })
    };
    let drivers = of_processes(|process| process.driver.clone());
    let timing = of_processes(|process| Some(process.timing.as_str().to_owned()));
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
        (WarningKind::FoundDifferently, found_differently(rows)),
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

/// `A: x; B: y`, if the sides that know a fact disagree on it.
fn differences(sides: &[Side<'_>], fact: impl Fn(&Trace) -> BTreeSet<String>) -> Option<String> {
    let facts = sides
        .iter()
        .map(|side| Vec::from_iter(fact(side.trace)).join(", "));
    let known: Vec<(usize, String)> = facts
        .enumerate()
        .filter(|(_, fact)| !fact.is_empty())
        .collect();
    let differ = known.windows(2).any(|pair| pair[0].1 != pair[1].1);
    differ.then(|| {
        known
            .iter()
            .map(|(side, fact)| format!("{}: {fact}", letter(*side)))
            .collect::<Vec<_>>()
            .join("; ")
    })
}

fn found_differently(rows: &[Row<'_>]) -> Option<String> {
    let mut rows = rows
        .iter()
        .filter(|row| row.has_kernels() && row.found_differently());
    let first = rows.next()?;
    let ways: Vec<String> = first
        .present()
        .map(|(side, call)| format!("{}: {}", letter(side), call.found_by().label()))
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
