//! The table of calls by side.

use std::io;

use anstyle::Style;
use launchtrace_analysis::compare::{Compared, Difference};
use launchtrace_model::{Call, PATH_SEPARATOR};
use launchtrace_text::units;

use super::words::{self, letter};
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::usage;

/// Writes a table of the first `shown` calls, and a word on all of them.
pub fn write(
    document: &mut Document,
    calls: &[Compared<'_, '_>],
    shown: usize,
    set_up: &[Compared<'_, '_>],
) -> io::Result<()> {
    document.gap()?;
    if calls.is_empty() {
        return document.paragraph("", "No side has any call.", Style::new());
    }
    let mut columns = vec![
        Column::left("call").flexible(),
        Column::left("side").self_evident(),
        Column::right("count").self_evident(),
    ];
    columns.extend(["kernels", "memsets", "copies", "syncs", "span"].map(Column::right));
    columns.extend([
        Column::right("change").self_evident(),
        Column::left("steps"),
    ]);
    let listed = || calls[..shown].iter();
    document.table(&Table::new(columns).with_rows(listed().flat_map(rows)))?;

    if listed().any(|compared| compared.paired.calls().any(Call::is_inferred)) {
        document.note("* where this call begins and ends is inferred")?;
    }
    let summaries = listed().flat_map(|compared| compared.summaries.iter().flatten());
    if let Some(lack) = words::lack_of_runs(summaries.filter_map(|summary| summary.span)) {
        document.note(&format!(
            "{lack}; for a verdict, use `launchtrace sweep`, or record each side 5 times with --tag and give --by"
        ))?;
    }
    if shown < calls.len() {
        let all = units::count(calls.len() as u64, "call");
        let tally = words::tally([
            (count(calls, Difference::Steps), "with other steps"),
            (count(calls, Difference::Missing), "unpaired"),
            (
                count(calls, Difference::Usage),
                "with other allocations, loads or graph work",
            ),
            (count(calls, Difference::Count), "called more or less often"),
            (count(calls, Difference::Time), "faster or slower"),
            (count(calls, Difference::Same), "the same"),
        ]);
        document.note(&format!("{all}: {tally}"))?;
        document.note(&format!(
            "these are {shown}, the largest that differ first; --all shows all, and --only GLOB selects"
        ))?;
    }
    let mut all = calls.iter().flat_map(|compared| compared.paired.calls());
    if all.all(|call| !call.trace.has_usage()) {
        document.note("allocations, loads and prefetches are not compared: launchtrace 0.1 did not record them")?;
    }
    if !set_up.is_empty() {
        let differing = match set_up.len() as u64 - count(set_up, Difference::Same) {
            0 => "none".to_owned(),
            some => format!("{} of them", units::number(some)),
        };
        let all = units::count(set_up.len() as u64, "call");
        document.note(&format!(
            "left out: {all} without kernels, {differing} with a difference; --all shows them"
        ))?;
    }
    Ok(())
}

fn count(calls: &[Compared<'_, '_>], difference: Difference) -> u64 {
    calls
        .iter()
        .filter(|compared| compared.difference() == difference)
        .count() as u64
}

fn figures(call: Call<'_>) -> [String; 5] {
    let totals = call.totals();
    let [kernels, memsets, copies, syncs] =
        [totals.kernels, totals.memsets, totals.copies, totals.syncs].map(units::number);
    [units::times(call.count()), kernels, memsets, copies, syncs]
}

/// A row for each side that has the call.
fn rows(Compared { paired, summaries }: &Compared<'_, '_>) -> Vec<Vec<Cell>> {
    let (first, baseline) = paired.baseline();
    let with_types = paired.needs_key_types();
    let first_title = words::title(baseline, with_types);
    let rows = paired.present().map(|(side, pooled)| {
        let call = pooled.call;
        // A later side gives only what it does not share with the baseline's title.
        let name = match words::title(pooled, with_types) {
            title if side == first => title,
            title if title == first_title => String::new(),
            title => {
                let path = call.path().join(PATH_SEPARATOR) + PATH_SEPARATOR;
                let short = title
                    .strip_prefix(&path)
                    .filter(|_| call.path() == baseline.call.path());
                format!("→ {}", short.unwrap_or(&title))
            }
        };
        let mark = letter(side) + if call.is_inferred() { "*" } else { "" };
        let mut cells = vec![name.into(), Cell::styled(mark, style::HEADING)];
        for (own, usual) in figures(call).into_iter().zip(figures(baseline.call)) {
            cells.push(if own == usual {
                own.into()
            } else {
                Cell::styled(own, style::WARNING)
            });
        }
        let mut span = words::span(pooled).unwrap_or_default();
        let phases = pooled.phases();
        if phases.iter().any(|phase| phase.span.is_some()) {
            span += &format!(" in {} phases", phases.len());
        }
        let summary = summaries[side].as_ref();
        let steps = match summary {
            Some(summary) if summary.launches_differ() => Cell::styled("differ", style::WARNING),
            Some(summary) => match summary.usage.first() {
                Some(change) => {
                    let kind = units::plural(usage::noun(change.kind));
                    Cell::styled(format!("other {kind}"), style::WARNING)
                }
                None if summary.count_differs => Cell::styled("other count", style::WARNING),
                None => Cell::styled("same", style::DIM),
            },
            None if paired.paired_by.is_some() => Cell::default(),
            None => Cell::styled(format!("only {}", letter(side)), style::WARNING),
        };
        let change = words::interval_cell(summary.and_then(|summary| summary.span));
        cells.extend([span.into(), change, steps]);
        cells
    });
    rows.collect()
}
