//! The report of `check`, for a terminal and as Markdown.

mod alike;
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
        let shown = document.layout.top(texts, SHOWN);
        let more = more(texts.len() - shown.len(), label);
        shown
            .iter()
            .chain(&more)
            .try_for_each(|text| document.labelled(label, style, text))?;
    }
    Ok(())
}

fn failures(document: &mut Document, worded: &WordedReport<'_>) -> io::Result<()> {
    let gathered = alike::gather(worded.failures(), document.layout.all);
    let (shown, rest) = gathered.split_at(gathered.len().min(document.layout.limit(SHOWN)));
    for alike in shown {
        let failure = &alike.example;
        let mut place = failure.place();
        if let Some([change, calls]) = &alike.summary {
            document.failure(change)?;
            document.line(&format!("{calls}; --all shows each"), style::DIM)?;
            place = format!("such as {}, {place}", failure.heading());
        } else {
            document.failure(&failure.heading())?;
        }
        document.line(&place, style::DIM)?;
        document.list(INDENT, &failure.reasons)?;
        document.difference(&INDENT.repeat(2), &failure.diff())?;
        document.gap()?;
    }
    if let Some(more) = more(rest.iter().map(|alike| alike.failures).sum(), "failure") {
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
    if let Some(command) = worded.widen_command {
        document.command(
            "If it varies from run to run, leave just that free:",
            command,
        )?;
    }
    document.gap()
}

/// Says how many of a list are not shown, if any.
fn more(hidden: usize, noun: &str) -> Option<String> {
    let more = units::count(hidden as u64, &format!("more {noun}"));
    (hidden > 0).then(|| format!("{more}; --all shows them"))
}
