//! The diff of two calls: what they are, how they differ, and their steps.

use std::io;

use anstyle::Style;
use launchtrace_analysis::compare::phases::PhasePair;
use launchtrace_analysis::compare::{Diff, Judgement, PairedBy, Row, Summary, runs};
use launchtrace_model::{Call, Stats};
use launchtrace_text::units;
use launchtrace_text::units::few;

use super::{Entry, flag, judgement_cell, steps, tally};
use crate::render::document::INDENT;
use crate::render::{Cell, Column, Document, Table};
use crate::views::words;

pub fn write(
    document: &mut Document,
    entry: &Entry<'_, '_>,
    diff: &Diff<'_>,
    summary: &Summary,
) -> io::Result<()> {
    write_heading(document, entry, diff)?;
    document.paragraph(INDENT, &outcome(entry.row, diff, summary), Style::new())?;
    match &diff.phases()[..] {
        [] => (times(diff).iter().filter(|line| !line.is_empty()))
            .try_for_each(|line| document.aside(line)),
        pairs => write_phases(document, diff, pairs),
    }?;
    steps::write(document, diff)
}

fn write_phases(document: &mut Document, diff: &Diff<'_>, pairs: &[PhasePair]) -> io::Result<()> {
    const SHOWN: usize = 16;
    let shown = document.layout.top(pairs, SHOWN);
    let row = |(at, pair): (usize, &PhasePair)| {
        let mut cells = vec![Cell::from((at + 1).to_string())];
        for (side, phase) in [&pair.old, &pair.new].into_iter().enumerate() {
            // A call that has no phases is all one.
            let runs = &diff.runs[side];
            let whole = (at == 0).then(|| (runs[0].count(), runs::times(runs).span));
            let figures = phase.as_ref().map(|it| (it.count, it.span)).or(whole);
            let texts = figures.map(|(count, span)| [units::times(count), words::median(span)]);
            cells.extend(texts.unwrap_or_default().map(Cell::from));
        }
        cells.push(judgement_cell(pair.span));
        cells
    };
    let columns = ["phase", "A count", "A span", "B count", "B span"].map(Column::right);
    let columns = columns
        .into_iter()
        .chain([Column::right("change").self_evident()]);
    document.table(&Table::indented(columns).with_rows(shown.iter().enumerate().map(row)))?;
    document.rest(pairs.len(), shown.len())?;
    if pairs.iter().any(PhasePair::is_lone) {
        document.aside(
            "the calls have unequally many phases, so none is judged; --split keeps grids apart",
        )?;
    }
    document.aside("each step's time is from the minimum to p95 over all phases")
}

fn write_heading(
    document: &mut Document,
    entry: &Entry<'_, '_>,
    diff: &Diff<'_>,
) -> io::Result<()> {
    let calls = [diff.old, diff.new];
    let heading = from_to([0, 1].map(|side| entry.title(side, calls[side])));
    document.heading(&heading)?;
    let sources = |call: Call<'_>| {
        few(&Vec::from_iter(
            call.sources().iter().map(ToString::to_string),
        ))
    };
    let line = match calls.map(sources) {
        [old, new] if old.is_empty() && new.is_empty() => return Ok(()),
        [old, new] if old.is_empty() => format!("B at {new}"),
        [old, new] if new.is_empty() => format!("A at {old}"),
        both => format!("at {}", from_to(both)),
    };
    document.aside(&line)
}

/// `old → new`, or just one if they are equal.
fn from_to([old, new]: [String; 2]) -> String {
    if old == new {
        old
    } else {
        format!("{old} → {new}")
    }
}

fn outcome(row: &Row<'_>, diff: &Diff<'_>, summary: &Summary) -> String {
    let Summary {
        removed,
        added,
        changed,
        retimed,
        ..
    } = *summary;
    let counts = tally([
        (removed, "removed"),
        (added, "added"),
        (changed, "changed"),
        (retimed, "faster or slower"),
    ]);
    let mut parts = vec![if counts.is_empty() {
        "the same steps".to_owned()
    } else {
        format!("steps: {counts}")
    }];
    let paired_by = row.paired_by.filter(|&by| by != PairedBy::NameAndRanges);
    parts.extend(paired_by.map(|by| format!("calls paired by {}", by.label())));
    if diff.old.is_inferred() || diff.new.is_inferred() {
        parts.push("boundaries inferred".to_owned());
    }
    if diff.approximate {
        parts.push("a shorter diff may exist".to_owned());
    }
    parts.join("; ")
}

/// A line for the GPU and one for the host.
fn times(diff: &Diff<'_>) -> [String; 2] {
    let ([old, new], span) = (diff.runs.each_ref().map(|it| runs::times(it)), diff.span());
    let part = |name: &str, old: Option<Stats>, new: Option<Stats>| {
        let show = |stats: Option<Stats>| {
            stats.map_or("–".to_owned(), |stats| units::duration(stats.median))
        };
        old.or(new)
            .map(|_| format!("{name} {} → {}", show(old), show(new)))
    };
    let change = flag(span.map(|it| it.change)).map(|(text, _)| text);
    let remark = change.as_deref().or(span.and_then(Judgement::doubt));
    let remark = remark.map_or(String::new(), |remark| format!(" ({remark})"));
    let gpu = [
        old.span.or(new.span).map(|_| {
            let [old, new] = [old, new].map(|times| words::span(&times).unwrap_or("–".to_owned()));
            format!("span {old} → {new}{remark}")
        }),
        part("kernels busy", old.busy, new.busy),
    ];
    let host = [
        part("host", old.host, new.host),
        part("waiting", old.waits, new.waits),
    ];
    [gpu, host].map(|parts| parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
