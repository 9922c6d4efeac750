//! The report of a comparison: its sides, a table of calls, and for two sides the diffs.

mod diff;
pub(crate) mod json;
mod overview;
mod specialisations;
pub(super) mod steps;
pub(crate) mod words;

use std::io::{self, Write};

use itertools::Itertools;
use launchtrace_analysis::compare::{
    Compared, Comparison, DiffSummary, Difference, PairedCalls, Side,
};
use launchtrace_model::Call;
use launchtrace_text::units;
use words::letter;

use super::{findings, problems};
use crate::render::document::Layout;
use crate::render::{Cell, Column, Document, Table, style};

/// Calls in the table before the rest is left to `--all`, and diffs.
const CALLS_SHOWN: usize = 16;
const DIFFS_SHOWN: usize = 6;

pub fn write(out: &mut dyn Write, comparison: &Comparison<'_>, layout: Layout) -> io::Result<()> {
    let json = || json::report(comparison);
    super::report(out, layout, json, |document| {
        write_document(document, comparison)
    })
}

fn write_document(document: &mut Document, comparison: &Comparison<'_>) -> io::Result<()> {
    write_sides(document, comparison)?;
    // Calls that launch nothing are mostly set-up, unless they are all that there is.
    let keeps_all = document.layout.all || !comparison.calls.iter().any(PairedCalls::has_kernels);
    let all = comparison.calls.iter().map(PairedCalls::compare);
    let (mut calls, set_up): (Vec<_>, Vec<_>) =
        all.partition(|compared| keeps_all || compared.paired.has_kernels());
    let shown = calls.len().min(document.layout.limit(CALLS_SHOWN));
    if shown < calls.len() {
        calls.sort_by_cached_key(|compared| (compared.difference(), compared.paired.rank()));
    }
    overview::write(document, &calls, shown, &set_up)?;
    // A table in which all calls agree must not hide that the waits between them do not.
    if calls
        .iter()
        .all(|compared| compared.difference() > Difference::Count)
        && let Some(text) = words::unequal_loose_waits(comparison)
    {
        document.paragraph("", &text, style::WARNING)?;
    }
    if comparison.sides.len() == 2 {
        write_diffs(document, calls)?;
    }
    Ok(())
}

/// What each letter stands for, and the reasons to read the rest with care.
fn write_sides(document: &mut Document, comparison: &Comparison<'_>) -> io::Result<()> {
    let headings = ["side", "trace", "recording"];
    let [mark, trace, recording] = headings.map(|heading| Column::left(heading).self_evident());
    let rows = comparison.sides.iter().enumerate().map(|(at, side)| {
        let mut facts = words::side_facts(side, false);
        facts.extend(super::words::run_failure(side.trace));
        let runs = side.runs.len() as u64;
        facts.extend((runs > 1).then(|| units::count(runs, "run")));
        facts.push(super::words::completeness(side.is_complete()));
        let [mark, label] =
            [&letter(at), &side.label].map(|text| Cell::styled(text, style::HEADING));
        [mark, label, facts.join(" · ").into()]
    });
    if document.is_markdown() {
        document.title(&["Launches compared".to_owned()])?;
    }
    document.table(&Table::new([mark, trace, recording.flexible()]).with_rows(rows))?;
    let trace_of = |(_, side): &(usize, &Side)| &raw const *side.trace;
    for (at, side) in comparison.sides.iter().enumerate().unique_by(trace_of) {
        problems::list(document, side.trace, &format!("{}: ", letter(at)))?;
    }
    for warning in &comparison.warnings {
        document.paragraph(
            "warning: ",
            &words::warning(warning, &letter),
            style::WARNING,
        )?;
    }
    for (at, side) in comparison.sides.iter().enumerate() {
        findings::write(document, &side.findings.list, &format!("{}: ", letter(at)))?;
    }
    Ok(())
}

fn write_diffs(document: &mut Document, mut calls: Vec<Compared<'_, '_>>) -> io::Result<()> {
    calls.retain(|compared| compared.any_diff(|_| true));
    // Whoever compares a single pair wants to see it, even if it agrees.
    if !document.layout.all && calls.len() > 1 {
        // Phases are judged one by one, and only a diff has room for that, or for counters.
        calls.retain(|compared| {
            compared.any_diff(DiffSummary::differs)
                || compared
                    .paired
                    .calls()
                    .any(|call| !call.phases().is_empty())
                || compared.paired.calls().all(Call::has_counted_steps)
        });
        calls.sort_by_key(|compared| !compared.any_diff(DiffSummary::launches_differ));
    }
    let shown = document.layout.top(&calls, DIFFS_SHOWN);
    for Compared { paired, summaries } in shown {
        if let Some((diff, summary)) = paired.diff(1).zip(summaries[1].as_ref()) {
            diff::write(document, paired, &diff, summary)?;
        }
    }
    if shown.len() < calls.len() {
        let more = units::count((calls.len() - shown.len()) as u64, "more diff");
        document.gap()?;
        document.note(&format!(
            "… and {more}; --all shows all, and --only GLOB selects"
        ))?;
    }
    Ok(())
}
