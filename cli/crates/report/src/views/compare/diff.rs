//! The diff of two calls: what they are, how they differ, and their steps.

use std::io;

use anstyle::Style;
use itertools::{Itertools, chain};
use launchtrace_analysis::compare::{Diff, DiffSummary, PairedBy, PairedCalls, PhasePair};
use launchtrace_model::Stats;
use launchtrace_text::units;

use super::steps;
use super::words::{beside_steps, divided_change, doubt, flag, interval_cell, tally, title};
use crate::render::document::INDENT;
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::words;

const PHASES_SHOWN: usize = 16;

pub fn write(
    document: &mut Document,
    paired: &PairedCalls<'_>,
    diff: &Diff<'_>,
    summary: &DiffSummary,
) -> io::Result<()> {
    let titles = diff
        .sides
        .each_ref()
        .map(|side| title(side, paired.needs_key_types()));
    document.heading(&titles.iter().dedup().join(" → "))?;
    match diff.calls().map(words::sources) {
        [None, None] => {}
        [None, Some(new)] => document.aside(&format!("B at {new}"))?,
        [Some(old), None] => document.aside(&format!("A at {old}"))?,
        both => document.aside(&format!("at {}", both.iter().flatten().dedup().join(" → ")))?,
    }
    document.paragraph(INDENT, &outcome(paired, summary), Style::new())?;
    for difference in beside_steps(diff, summary) {
        document.paragraph(INDENT, &difference, style::WARNING)?;
    }
    match &summary.phases {
        Some(pairs) => write_phases(document, diff, pairs)?,
        None => write_times(document, diff, summary)?,
    }
    steps::write(document, diff)
}

fn outcome(paired: &PairedCalls<'_>, summary: &DiffSummary) -> String {
    let counts = tally([
        (summary.removed, "removed"),
        (summary.added, "added"),
        (summary.changed, "changed"),
        (summary.retimed, "faster or slower"),
    ]);
    let mut parts = vec![match &*counts {
        "" if summary.count_differs || !summary.usage.is_empty() => "no step differs".to_owned(),
        "" => "the same steps".to_owned(),
        _ => format!("steps: {counts}"),
    }];
    let paired_by = paired
        .paired_by
        .filter(|&rule| rule != PairedBy::NameAndRanges);
    parts.extend(paired_by.map(|rule| format!("calls paired by {rule}")));
    if paired.calls().any(|call| call.is_inferred()) {
        parts.push("boundaries inferred".to_owned());
    }
    if summary.approximate {
        parts.push("a shorter diff may exist".to_owned());
    }
    parts.join("; ")
}

fn write_phases(document: &mut Document, diff: &Diff<'_>, pairs: &[PhasePair]) -> io::Result<()> {
    let shown = document.layout.top(pairs, PHASES_SHOWN);
    let rows = shown.iter().zip(1_usize..).map(|(pair, number)| {
        let mut cells = vec![Cell::from(number.to_string())];
        for (side, phase) in diff.sides.iter().zip([&pair.old, &pair.new]) {
            // A call that has no phases is all one.
            let whole = (number == 1).then(|| (side.call.count(), side.times().span));
            let figures = phase
                .as_ref()
                .map(|phase| (phase.count, phase.span))
                .or(whole);
            let texts = figures.map(|(count, span)| [units::times(count), words::median(span)]);
            cells.extend(texts.unwrap_or_default().map(Cell::from));
        }
        cells.push(interval_cell(pair.span));
        cells
    });
    let mut columns =
        Vec::from(["phase", "A count", "A span", "B count", "B span"].map(Column::right));
    columns.push(Column::right("change").self_evident());
    document.table(&Table::indented(columns).with_rows(rows))?;
    document.rest(pairs.len(), shown.len())?;
    if pairs.iter().any(PhasePair::is_lone) {
        document.aside(
            "the calls have unequally many phases, so none is judged; --split keeps grids apart",
        )?;
    }
    document.aside("each step's time is from the minimum to p95 over all phases")
}

/// Writes a line for the GPU and one for the host.
fn write_times(document: &mut Document, diff: &Diff<'_>, summary: &DiffSummary) -> io::Result<()> {
    let span = summary.span;
    let times = diff.sides.each_ref().map(|side| side.times());
    let from_to = |name: &str, texts: [Option<String>; 2]| {
        let both = texts.iter().map(|text| text.as_deref().unwrap_or("–"));
        texts
            .iter()
            .any(Option::is_some)
            .then(|| format!("{name} {}", both.format(" → ")))
    };
    let medians = |name, stats: [Option<Stats>; 2]| {
        let texts = stats.map(|stats| Some(units::duration(stats?.median)));
        from_to(name, texts)
    };
    let change = flag(span).map(|(text, _)| text);
    let remark = change.as_deref().or(span.and_then(doubt));
    let remark = remark.map_or(String::new(), |remark| format!(" ({remark})"));
    let gpu = [
        from_to("span", times.each_ref().map(words::span)).map(|spans| spans + &remark),
        medians("kernels busy", times.map(|times| times.busy)),
    ];
    let host = [
        medians("host", times.map(|times| times.host)),
        medians("waiting", times.map(|times| times.waits)),
    ];
    let parts = divided_change(summary);
    chain!(words::joined(gpu, ", "), parts, words::joined(host, ", "))
        .try_for_each(|line| document.aside(&line))
}
