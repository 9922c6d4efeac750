//! How some binaries stand against their snapshot, as text or Markdown.

use std::io;
use std::path::Path;

use launchtrace_analysis::code::snapshot::{Code, Mismatch, Outcome};
use launchtrace_analysis::code::verdict::Verdict;
use launchtrace_files::stored;
use launchtrace_text::units::{count, number};

use super::difference::step;
use super::listing::TOP_ROWS;
use crate::render::document::INDENT;
use crate::render::{Column, Document, Table, style};

pub fn write(document: &mut Document, path: &Path, outcome: &Outcome) -> io::Result<()> {
    let changes = outcome.updated.as_ref();
    let verdict = match outcome.verdict {
        Verdict::Pass if changes.is_some_and(|changes| !changes.is_empty()) => "updated",
        Verdict::Pass => "pass",
        Verdict::Differs => "differs",
        Verdict::CannotJudge => "cannot judge",
    };
    let lines = count(outcome.lines as u64, "line");
    document.title(&[path.display().to_string(), verdict.to_owned(), lines])?;
    for obstacle in &outcome.obstacles {
        document.paragraph(INDENT, obstacle, style::WARNING)?;
    }
    if let Some(changes) = changes.filter(|_| !outcome.is_new) {
        for line in changes.lines(document.layout.limit(TOP_ROWS)) {
            document.line(&line, anstyle::Style::new())?;
        }
    }
    mismatches(document, &outcome.mismatches)?;
    if outcome.verdict != Verdict::Pass && outcome.can_accept {
        let lead = stored::accept_lead(outcome.is_new);
        document.gap()?;
        document.command(lead, &stored::accept_command())?;
    }
    Ok(())
}

fn mismatches(document: &mut Document, all: &[Mismatch]) -> io::Result<()> {
    let mut table = Table::indented([
        Column::left("kernel").flexible().templates().code(),
        Column::left("target"),
        Column::left("is"),
        Column::right("bytes"),
        Column::right("regs"),
    ]);
    let shown = document.layout.top(all, TOP_ROWS);
    for Mismatch { key, old, new } in shown {
        let state = match (old, new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let both = |figure: fn(&Code) -> Option<u64>| {
            step(
                [old, new].map(|code| code.as_ref().and_then(figure)),
                number,
            )
        };
        table.row([
            key.name.clone(),
            key.target.clone(),
            state.to_owned(),
            both(|code| code.code_bytes),
            both(|code| code.registers),
        ]);
    }
    document.section("Differences", &table)?;
    document.rest(all.len(), shown.len())
}
