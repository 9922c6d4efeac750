//! The report of `check`, for a terminal and as Markdown.

pub mod json;
pub mod junit;
mod words;

use std::io::{self, Write};

use anstyle::Style;
use launchtrace_analysis::check::{Report, Verdict};
use launchtrace_files::stored::{self, Changes};
use launchtrace_text::units;

use crate::render::document::{INDENT, Layout};
use crate::render::{Document, ENDLESS, Format, style};

/// Failures, obstacles and notes that are spelled out unless all are asked for.
const SHOWN: usize = 10;

/// A report, and what only the command line knows.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub report: &'a Report,
    /// The same command with `--update`.
    pub update_command: &'a str,
    pub all: bool,
}

impl<'a> View<'a> {
    fn limit(&self) -> usize {
        if self.all { usize::MAX } else { SHOWN }
    }

    /// The command that mends the snapshot, if one would.
    fn remedy(&self) -> Option<(&'static str, &'a str)> {
        let is_new = self
            .report
            .cases
            .iter()
            .all(|case| case.suite != launchtrace_analysis::check::Suite::Snapshot);
        let lead = stored::accept_lead(is_new);
        self.report
            .wants_update
            .then_some((lead, self.update_command))
    }

    /// Obstacles and notes, each with its label.
    fn remarks(&self, document: &mut Document) -> io::Result<()> {
        let kinds = [
            ("error", style::BAD, &self.report.obstacles),
            ("note", style::WARNING, &self.report.notes),
        ];
        for (label, style, texts) in kinds {
            let more = self.more(texts.len(), label);
            let mut shown = texts.iter().take(self.limit()).chain(&more);
            shown.try_for_each(|text| document.labelled(label, style, text))?;
        }
        Ok(())
    }

    fn failures(&self, document: &mut Document) -> io::Result<()> {
        for (case, failure) in self.report.failures().take(self.limit()) {
            document.failure(&words::heading(case, failure))?;
            document.line(&words::place(failure), style::DIM)?;
            document.list(INDENT, &failure.reasons)?;
            document.difference(&INDENT.repeat(2), &words::diff(failure))?;
            document.gap()?;
        }
        if let Some(more) = self.more(self.report.failures().count(), "failure") {
            document.paragraph("", &format!("… {more}"), Style::new())?;
            document.gap()?;
        }
        Ok(())
    }

    fn verdict(&self, document: &mut Document) -> io::Result<()> {
        let passed = self.report.verdict() == Verdict::Pass;
        let style = if passed { style::GOOD } else { style::BAD };
        let verdict = format!("launchtrace check: {}", words::verdict(self.report));
        document.verdict(&verdict, style, &words::tally(self.report))
    }

    fn more(&self, total: usize, noun: &str) -> Option<String> {
        let hidden = total
            .checked_sub(self.limit())
            .filter(|&hidden| hidden > 0)?;
        Some(format!(
            "{}; --all shows them",
            units::count(hidden as u64, &format!("more {noun}"))
        ))
    }
}

pub fn text(out: &mut dyn Write, view: View<'_>) -> io::Result<()> {
    write(out, view, &Changes::default(), Format::Text)
}

pub fn markdown(out: &mut dyn Write, view: View<'_>) -> io::Result<()> {
    write(out, view, &Changes::default(), Format::Markdown)
}

/// `changes` are what an update did. Nothing is wrapped, so that a log can be searched.
pub fn write(
    out: &mut dyn Write,
    view: View<'_>,
    changes: &Changes,
    format: Format,
) -> io::Result<()> {
    let json = || json::report(view, changes);
    super::report(out, Layout::whole(format, ENDLESS), json, |document| {
        // A page is read from its top, and a log from its end.
        let is_page = document.is_markdown();
        if is_page {
            view.verdict(document)?;
        }
        document.list("", &changes.lines(view.limit()))?;
        let parts = match is_page {
            true => [View::remarks, View::failures],
            false => [View::failures, View::remarks],
        };
        parts.iter().try_for_each(|part| part(&view, document))?;
        if let Some((lead, command)) = view.remedy() {
            document.command(lead, command)?;
            document.gap()?;
        }
        if is_page {
            Ok(())
        } else {
            view.verdict(document)
        }
    })
}
