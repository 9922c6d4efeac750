//! The table by kernel.

use std::cmp::Reverse;
use std::io::{self, Write};

use serde_json::json;

use super::Layout;
use crate::model::{KernelSummary, Trace};
use crate::render::{Column, Format, Table, units};
use crate::views::json::{self, Streamed};
use crate::views::words;

/// The kernels that took most time come first, and without times those launched most.
pub fn by_kernel(
    out: &mut dyn Write,
    trace: &Trace,
    mut kernels: Vec<KernelSummary<'_>>,
    layout: &Layout<'_>,
) -> io::Result<()> {
    kernels.sort_by_key(|kernel| Reverse((kernel.total_time, kernel.launches)));
    if layout.format == Format::Json {
        let rows = kernels.iter().map(|summary| {
            let kernel = &trace.kernels[summary.id];
            json!({
                "name": kernel.name,
                "base_name": kernel.names.base_name,
                "full_name": kernel.names.full_name,
                "symbol": kernel.names.symbol,
                "registers": summary.first.registers,
                "shared_static": summary.first.shared_static,
                "launches": summary.launches,
                "calls": summary.calls.iter().map(|call| call.title()).collect::<std::collections::BTreeSet<_>>(),
                "time_ns": summary.time,
                "total_ns": summary.total_time,
            })
        });
        return json::write(
            out,
            &json::with(json::summary(trace), "kernels", Streamed::new(rows)),
        );
    }
    super::heading(out, trace, layout)?;
    let figures = ["launches", "total", "share", "median"].map(Column::right);
    let more = ["min", "p95", "regs"].map(|heading| Column::right(heading).optional());
    let mut table = Table::new(
        [Column::left("kernel").flexible()]
            .into_iter()
            .chain(figures)
            .chain(more),
    );
    let all: f64 = kernels
        .iter()
        .filter_map(|kernel| kernel.total_time)
        .map(|time| time as f64)
        .sum();
    for kernel in &kernels {
        let time = |time: Option<u64>| time.map_or(String::new(), units::duration);
        table.row([
            trace.kernels[kernel.id].name.clone(),
            units::number(kernel.launches),
            time(kernel.total_time),
            kernel
                .total_time
                .filter(|_| all > 0.0)
                .map_or(String::new(), |time| words::percent(time as f64 / all)),
            words::median(kernel.time),
            time(kernel.time.map(|stats| stats.min)),
            time(kernel.time.map(|stats| stats.p95)),
            kernel
                .first
                .registers
                .map_or(String::new(), |registers| registers.to_string()),
        ]);
    }
    layout.gap(out)?;
    layout.table(out, &table)
}
