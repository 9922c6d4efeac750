//! The report of `check`, for a terminal and as Markdown.

pub mod json;
pub mod junit;
mod words;

use std::io::{self, Write};

use anstyle::Style;

use crate::check::{Case, Change, Failure, Report, Verdict};
use crate::files::stored::{self, Changes};
use crate::render::{escape, style, units};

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

impl View<'_> {
    fn limit(&self) -> usize {
        if self.all { usize::MAX } else { SHOWN }
    }

    /// The command that mends the snapshot, if one would.
    fn remedy(&self) -> Option<(&'static str, &str)> {
        let is_new = self
            .report
            .cases
            .iter()
            .all(|case| case.suite != crate::check::Suite::Snapshot);
        let lead = stored::accept_lead(is_new);
        self.report
            .wants_update
            .then_some((lead, self.update_command))
    }

    /// Obstacles and notes, each with its label.
    fn remarks(&self) -> Vec<(&'static str, Style, String)> {
        let kinds = [
            ("error", style::BAD, &self.report.obstacles),
            ("note", style::WARNING, &self.report.notes),
        ];
        let mut remarks = Vec::new();
        for (label, style, texts) in kinds {
            let shown = texts
                .iter()
                .take(self.limit())
                .cloned()
                .chain(self.more(texts.len(), label));
            remarks.extend(shown.map(|text| (label, style, text)));
        }
        remarks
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
    text_with(out, view, &Changes::default())
}

/// With what an update did.
pub(crate) fn text_with(out: &mut dyn Write, view: View<'_>, changes: &Changes) -> io::Result<()> {
    let report = view.report;
    for line in changes.lines(view.limit()) {
        writeln!(out, "{}", escape::terminal(&line))?;
    }
    for (case, failure) in report.failures().take(view.limit()) {
        write_failure(out, case, failure)?;
    }
    if let Some(more) = view.more(report.failures().count(), "failure") {
        writeln!(out, "… {more}\n")?;
    }
    for (label, style, text) in view.remarks() {
        writeln!(out, "{style}{label}:{style:#} {}", escape::terminal(&text))?;
    }
    if let Some((lead, command)) = view.remedy() {
        writeln!(out, "{lead}\n  {}\n", escape::terminal(command))?;
    }
    let style = if report.verdict() == Verdict::Pass {
        style::GOOD
    } else {
        style::BAD
    }
    .bold();
    writeln!(
        out,
        "{style}launchtrace check: {}{style:#}{}",
        words::verdict(report),
        escape::terminal(&words::tally(report))
    )
}

fn write_failure(out: &mut dyn Write, case: &Case, failure: &Failure) -> io::Result<()> {
    let (bad, bold, dim) = (style::BAD.bold(), style::HEADING, style::DIM);
    writeln!(
        out,
        "{bad}FAIL{bad:#} {bold}{}{bold:#}",
        escape::terminal(&words::heading(case, failure))
    )?;
    writeln!(
        out,
        "  {dim}{}{dim:#}",
        escape::terminal(&words::place(failure))
    )?;
    for reason in &failure.reasons {
        writeln!(out, "  {}", escape::terminal(reason))?;
    }
    for (change, line) in words::diff(failure) {
        let style = match change {
            Change::Same => Style::new(),
            Change::Removed => style::BAD,
            Change::Added => style::GOOD,
        };
        writeln!(out, "    {style}{line}{style:#}")?;
    }
    writeln!(out)
}

pub fn markdown(out: &mut dyn Write, view: View<'_>) -> io::Result<()> {
    markdown_with(out, view, &Changes::default())
}

/// With what an update did.
pub(crate) fn markdown_with(
    out: &mut dyn Write,
    view: View<'_>,
    changes: &Changes,
) -> io::Result<()> {
    let report = view.report;
    writeln!(
        out,
        "## launchtrace check: {}{}",
        words::verdict(report),
        escape::markdown(&words::tally(report))
    )?;
    if !changes.is_empty() {
        writeln!(out)?;
    }
    for line in changes.lines(view.limit()) {
        writeln!(out, "- {}", escape::markdown(&line))?;
    }
    for (label, _, text) in view.remarks() {
        writeln!(out, "\n**{label}:** {}", escape::markdown(&text))?;
    }
    for (case, failure) in report.failures().take(view.limit()) {
        writeln!(
            out,
            "\n### {}",
            escape::markdown_code(&words::heading(case, failure))
        )?;
        writeln!(out, "\n{}\n", escape::markdown(&words::place(failure)))?;
        for reason in &failure.reasons {
            writeln!(out, "- {}", escape::markdown(reason))?;
        }
        let lines: Vec<String> = words::diff(failure)
            .into_iter()
            .map(|(_, line)| line)
            .collect();
        if !lines.is_empty() {
            write_fenced(out, "diff", &lines.join("\n"))?;
        }
    }
    if let Some(more) = view.more(report.failures().count(), "failure") {
        writeln!(out, "\n… {more}")?;
    }
    if let Some((lead, command)) = view.remedy() {
        writeln!(out, "\n{lead}")?;
        write_fenced(out, "sh", &escape::terminal(command))?;
    }
    Ok(())
}

/// A code block that nothing inside it can close.
fn write_fenced(out: &mut dyn Write, language: &str, text: &str) -> io::Result<()> {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    writeln!(out, "\n{fence}{language}\n{text}\n{fence}")
}
