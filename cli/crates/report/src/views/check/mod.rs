//! The report of `check`, for a terminal and as Markdown.

mod json;
pub mod junit;
pub(super) mod reasons;
pub mod remarks;
mod words;

use std::io::{self, Write};

use anstyle::Style;
use launchtrace_analysis::gate::Verdict;
use launchtrace_text::units;
use words::SHOWN;
pub use words::WordedReport;

use crate::render::document::{INDENT, Layout};
use crate::render::{Document, ENDLESS, Format, style};

/// Writes the report, with `all` its failures or just the first. Nothing is wrapped, so that a log
/// can be searched.
pub fn write(
    out: &mut dyn Write,
    worded: &WordedReport<'_>,
    format: Format,
    all: bool,
) -> io::Result<()> {
    let layout = Layout {
        format,
        width: ENDLESS,
        all,
    };
    let document = |document: &mut Document| {
        // A page is read from its top, and a log from its end.
        let parts = match document.is_markdown() {
            true => [verdict, changes, errors_and_notes, failures, remedy],
            false => [changes, failures, errors_and_notes, remedy, verdict],
        };
        parts.iter().try_for_each(|part| part(document, worded))
    };
    super::report(out, layout, || json::report(worded), document)
}

fn verdict(document: &mut Document, worded: &WordedReport<'_>) -> io::Result<()> {
    let verdict = worded.report.verdict();
    let passed = verdict == Verdict::Pass;
    let style = if passed { style::GOOD } else { style::BAD };
    document.verdict(
        &format!("launchtrace check: {verdict}"),
        style,
        &worded.tally(),
    )
}

fn changes(document: &mut Document, worded: &WordedReport<'_>) -> io::Result<()> {
    let limit = document.layout.limit(SHOWN);
    let mut update = worded.report.update.iter();
    update.try_for_each(|update| document.list("", &remarks::changes(&update.changes, limit)))
}

fn errors_and_notes(document: &mut Document, worded: &WordedReport<'_>) -> io::Result<()> {
    let kinds = [
        ("error", style::BAD, &worded.errors),
        ("note", style::WARNING, &worded.notes),
    ];
    for (label, style, texts) in kinds {
        let more = more(document.layout, texts.len(), label);
        let mut shown = document.layout.top(texts, SHOWN).iter().chain(&more);
        shown.try_for_each(|text| document.labelled(label, style, text))?;
    }
    Ok(())
}

fn failures(document: &mut Document, worded: &WordedReport<'_>) -> io::Result<()> {
    for failure in worded.failures().take(document.layout.limit(SHOWN)) {
        document.failure(&failure.heading())?;
        document.line(&failure.place(), style::DIM)?;
        document.list(INDENT, &failure.reasons)?;
        document.difference(&INDENT.repeat(2), &failure.diff())?;
        document.gap()?;
    }
    let total = worded.report.checked.iter().map(|case| case.failures.len());
    if let Some(more) = more(document.layout, total.sum(), "failure") {
        document.paragraph("", &format!("… {more}"), Style::new())?;
        document.gap()?;
    }
    Ok(())
}

fn remedy(document: &mut Document, worded: &WordedReport<'_>) -> io::Result<()> {
    let Some((lead, command)) = worded.remedy else {
        return Ok(());
    };
    document.command(lead, command)?;
    document.gap()
}

/// Says how many of a list are not shown, if any.
fn more(layout: Layout, total: usize, noun: &str) -> Option<String> {
    let hidden = total.saturating_sub(layout.limit(SHOWN)) as u64;
    let more = units::count(hidden, &format!("more {noun}"));
    (hidden > 0).then(|| format!("{more}; --all shows them"))
}
