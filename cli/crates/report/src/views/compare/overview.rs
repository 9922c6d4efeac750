//! The table of calls by side.

use std::io;

use anstyle::Style;
use launchtrace_analysis::compare::letter;
use launchtrace_analysis::compare::phases::pooled_phases;
use launchtrace_model::Call;
use launchtrace_text::units;

use super::{Entry, Verdict, judgement_cell, lack_of_runs, tally};
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::words;

/// A table of the first `shown` entries, and a word on all of them.
pub fn write(
    document: &mut Document,
    entries: &[Entry<'_, '_>],
    shown: usize,
    set_up: &[Entry<'_, '_>],
) -> io::Result<()> {
    document.gap()?;
    if entries.is_empty() {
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
    let mut table = Table::new(columns);
    entries[..shown]
        .iter()
        .for_each(|entry| add(&mut table, entry));
    document.table(&table)?;

    let mut notes = Vec::new();
    if entries[..shown]
        .iter()
        .flat_map(|entry| entry.row.present())
        .any(|(_, call)| call.is_inferred())
    {
        notes.push("* where this call begins and ends is inferred".to_owned());
    }
    let outcomes = entries[..shown].iter().flat_map(|entry| &entry.outcomes);
    if let Some(lack) = lack_of_runs(outcomes.filter_map(|outcome| outcome.span)) {
        notes.push(format!("{lack}; for a verdict, use `launchtrace sweep`, or record each side 5 times with --tag and give --by"));
    }
    if shown < entries.len() {
        let all = units::count(entries.len() as u64, "call");
        notes.push(format!("{all}: {}", verdicts(entries)));
        notes.push(format!("these are {shown}, the largest that differ first; --all shows all, and --only GLOB selects"));
    }
    if !set_up.is_empty() {
        let differing = set_up
            .iter()
            .filter(|entry| entry.verdict() != Verdict::Same)
            .count();
        let how = match differing {
            0 => "none with a difference".to_owned(),
            _ => format!(
                "{} of them with a difference",
                units::number(differing as u64)
            ),
        };
        let all = units::count(set_up.len() as u64, "call");
        notes.push(format!(
            "left out: {all} without kernels, {how}; --all shows them"
        ));
    }
    notes.iter().try_for_each(|note| document.note(note))
}

/// What a later side's call does not share with the baseline's title.
fn later_name(entry: &Entry<'_, '_>, side: usize, call: Call<'_>) -> String {
    let ((first, baseline), full) = (entry.row.baseline(), entry.title(side, call));
    if full == entry.title(first, baseline) {
        return String::new();
    }
    let path = call
        .title()
        .strip_suffix(call.name())
        .unwrap_or_default()
        .to_owned();
    let short = full
        .strip_prefix(&path)
        .filter(|_| call.path() == baseline.path());
    format!("→ {}", short.unwrap_or(&full))
}

fn verdicts(entries: &[Entry<'_, '_>]) -> String {
    let mut counts = [
        "with other steps",
        "unpaired",
        "called more or less often",
        "faster or slower",
        "the same",
    ]
    .map(|what| (0, what));
    entries
        .iter()
        .for_each(|entry| counts[entry.verdict() as usize].0 += 1);
    tally(counts)
}

fn counts(call: Call<'_>) -> [u64; 5] {
    let totals = call.totals();
    [
        call.count(),
        totals.kernels,
        totals.memsets,
        totals.copies,
        totals.syncs,
    ]
}

fn add(table: &mut Table, entry: &Entry<'_, '_>) {
    let (first, first_call) = entry.row.baseline();
    let baseline = counts(first_call);
    for (side, call) in entry.row.present() {
        let name = if side == first {
            entry.title(side, call)
        } else {
            later_name(entry, side, call)
        };
        let figure = |(at, count): (usize, u64)| {
            let text = format!("{}{}", if at == 0 { "×" } else { "" }, units::number(count));
            Cell::styled(
                text,
                if count == baseline[at] {
                    Style::new()
                } else {
                    style::WARNING
                },
            )
        };
        let outcome = entry.outcomes.iter().find(|it| it.side == side);
        let steps = match outcome.map(|it| it.summary) {
            Some(summary) if summary.launches_differ() => Cell::styled("differ", style::WARNING),
            Some(_) => Cell::styled("same", style::DIM),
            None if entry.outcomes.is_empty() => {
                Cell::styled(format!("only {}", letter(side)), style::WARNING)
            }
            None => Cell::default(),
        };
        let start = [
            name.into(),
            Cell::styled(
                letter(side) + if call.is_inferred() { "*" } else { "" },
                style::HEADING,
            ),
        ];
        let phases = pooled_phases(&entry.comparison.pools[side].runs(call));
        let span =
            words::span_of_phases(&phases).map(|span| format!("{span} in {} phases", phases.len()));
        let end = [
            span.or_else(|| words::span(&entry.comparison.times(side, call)))
                .unwrap_or_default()
                .into(),
            judgement_cell(outcome.and_then(|it| it.span)),
            steps,
        ];
        table.row(
            start
                .into_iter()
                .chain(counts(call).into_iter().enumerate().map(figure))
                .chain(end),
        );
    }
}
