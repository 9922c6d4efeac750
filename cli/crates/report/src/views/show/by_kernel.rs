//! The table by kernel.

use std::collections::BTreeSet;
use std::io;

use launchtrace_model::{KernelSummary, Stats, Trace};
use launchtrace_text::units;

use crate::render::{Column, Document, Table};
use crate::views::words;

#[derive(serde::Serialize)]
pub struct KernelJson<'t> {
    name: &'t str,
    base_name: &'t str,
    full_name: &'t str,
    symbol: &'t str,
    registers: Option<u32>,
    shared_static: Option<u32>,
    launches: u64,
    calls: BTreeSet<String>,
    time_ns: Option<Stats>,
    total_ns: Option<u64>,
    total_is_estimate: bool,
}

pub fn json<'t>(trace: &'t Trace, summary: &KernelSummary<'_>) -> KernelJson<'t> {
    let kernel = &trace.kernels[summary.id];
    KernelJson {
        name: &kernel.name,
        base_name: &kernel.names.base_name,
        full_name: &kernel.names.full_name,
        symbol: &kernel.names.symbol,
        registers: summary.first.registers,
        shared_static: summary.first.shared_static,
        launches: summary.launches,
        calls: summary.calls.iter().map(|call| call.title()).collect(),
        time_ns: summary.time,
        total_ns: summary.total_time,
        total_is_estimate: trace.is_estimated(summary),
    }
}

pub fn write(
    document: &mut Document,
    trace: &Trace,
    kernels: &[KernelSummary<'_>],
) -> io::Result<()> {
    document.gap()?;
    document.table(&table(trace, kernels))?;
    if kernels.iter().any(|kernel| trace.is_estimated(kernel)) {
        document.note(
            "≈ an estimate: each launch that was not timed counts as the mean of those that were",
        )?;
    }
    Ok(())
}

fn table(trace: &Trace, kernels: &[KernelSummary<'_>]) -> Table {
    let mut columns = vec![Column::left("kernel").flexible()];
    columns.extend(["launches", "total", "share", "median"].map(Column::right));
    columns.extend(["min", "p95", "regs"].map(|heading| Column::right(heading).optional()));
    let times = kernels.iter().filter_map(|kernel| kernel.total_time);
    let all: f64 = times.map(|time| time as f64).sum();
    Table::new(columns).with_rows(kernels.iter().map(|kernel| {
        let share = kernel.total_time.filter(|_| all > 0.0);
        let mark = if trace.is_estimated(kernel) {
            "≈ "
        } else {
            ""
        };
        let cells = [
            Some(trace.kernels[kernel.id].name.clone()),
            Some(units::number(kernel.launches)),
            kernel
                .total_time
                .map(|time| format!("{mark}{}", units::duration(time))),
            share.map(|time| words::percent(time as f64 / all)),
            kernel.time.map(|stats| units::duration(stats.median)),
            kernel.time.map(|stats| units::duration(stats.min)),
            kernel.time.map(|stats| units::duration(stats.p95)),
            kernel.first.registers.map(|count| count.to_string()),
        ];
        cells.map(Option::unwrap_or_default)
    }))
}
