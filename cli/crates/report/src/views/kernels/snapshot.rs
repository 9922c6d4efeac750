//! How some binaries stand against their snapshot.

use std::io::{self, Write};
use std::path::Path;

use launchtrace_analysis::code::snapshot::{ChangedLine, Code, LineDiff};
use launchtrace_analysis::gate::{Changes, Report, Verdict};
use launchtrace_text::units::{count, number};
use serde::Serialize;

use super::listing::{TOP_ROWS, old_and_new};
use crate::render::document::{INDENT, Layout};
use crate::render::{Column, Document, Table, style};
use crate::views::check::remarks;
use crate::views::json::SCHEMA;

#[derive(Serialize)]
struct ReportJson<'a> {
    schema: u32,
    verdict: Verdict,
    status: u8,
    errors: &'a [String],
    #[serde(flatten)]
    diff: &'a LineDiff,
    updated: Option<&'a Changes>,
}

/// `update_command` is this run's command with `--update`.
pub fn write(
    out: &mut dyn Write,
    path: &Path,
    report: &Report<LineDiff>,
    update_command: &str,
    layout: Layout,
) -> io::Result<()> {
    let errors = &remarks::obstacles(&report.obstacles);
    let updated = report.update.as_ref().map(|update| &update.changes);
    let json = || ReportJson {
        schema: SCHEMA,
        verdict: report.verdict(),
        status: report.status(),
        errors,
        diff: &report.checked,
        updated,
    };
    crate::views::report(out, layout, json, |document| {
        let verdict = match &report.update {
            Some(update) if update.is_written => "updated".to_owned(),
            _ => report.verdict().to_string(),
        };
        let lines = count(report.checked.lines as u64, "line");
        document.title(&[path.display().to_string(), verdict, lines])?;
        for error in errors {
            document.paragraph(INDENT, error, style::WARNING)?;
        }
        if let Some(update) = report.update.as_ref().filter(|update| !update.is_new) {
            for line in remarks::changes(&update.changes, layout.limit(TOP_ROWS)) {
                document.line(&line, anstyle::Style::new())?;
            }
        }
        differences(document, &report.checked.differences)?;
        if let Some(remedy) = report.remedy {
            document.gap()?;
            document.command(remarks::remedy(remedy), update_command)?;
        }
        Ok(())
    })
}

fn differences(document: &mut Document, all: &[ChangedLine]) -> io::Result<()> {
    let mut table = Table::indented([
        Column::left("kernel").flexible().templates().code(),
        Column::left("target"),
        Column::left("is"),
        Column::right("bytes"),
        Column::right("regs"),
    ]);
    let shown = document.layout.top(all, TOP_ROWS);
    for ChangedLine { key, old, new } in shown {
        let state = match (old, new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let both = |figure: fn(&Code) -> Option<u64>| {
            old_and_new([old, new].map(|code| figure(code.as_ref()?)), number)
        };
        let bytes = both(|code| code.code_bytes);
        let registers = both(|code| code.registers);
        table.row([&*key.name, &key.target, state, &bytes, &registers]);
    }
    document.section("Differences", &table)?;
    document.rest(all.len(), shown.len())
}
