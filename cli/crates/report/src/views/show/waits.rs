//! The host waits by the line that made them.

use std::io;

use launchtrace_analysis::show::waits::WaitingLine;
use launchtrace_model::{Source, Trace};
use launchtrace_text::units;

use super::hints::Hints;
use crate::render::{Column, Document, Table, style};
use crate::views::words;

/// Lines that the default view has room for, and that `--waits` shows before `--all`.
pub const LINES_IN_SHORT: usize = 6;
const LINES_SHOWN: usize = 40;

/// `show --waits`
pub fn write(document: &mut Document, trace: &Trace, lines: &[WaitingLine<'_>]) -> io::Result<()> {
    if lines.is_empty() {
        return document.note("No host waits.");
    }
    let shown = document.layout.top(lines, LINES_SHOWN);
    document.table_apart(&table(shown, true))?;
    document.rest(lines.len(), shown.len())?;
    let mut processes = trace.processes.values().iter();
    if processes.any(|process| !process.stacks) {
        document.gap()?;
        document.paragraph("hint: ", "record with --stacks for their lines", style::DIM)?;
    }
    Ok(())
}

/// Writes the first few lines, for the default view of a Python program.
pub fn in_short(
    document: &mut Document,
    lines: &[WaitingLine<'_>],
    hints: Hints,
) -> io::Result<()> {
    let shown = document.layout.top(lines, LINES_IN_SHORT);
    document.table_apart(&table(shown, false))?;
    if let more @ 1.. = (lines.len() - shown.len()) as u64 {
        let more = units::count(more, "more line");
        document.note(&format!(
            "… and {more}; {} lists them",
            hints.command("--waits")
        ))?;
    }
    Ok(())
}

pub fn table(lines: &[WaitingLine<'_>], in_full: bool) -> Table {
    let place = |line: &WaitingLine<'_>| {
        let via = line.via.map(|via| match in_full {
            true => format!("{via} {}", via.function),
            false => via.to_string(),
        });
        [line.source.map(Source::to_string), via].map(Option::unwrap_or_default)
    };
    let width = |part: usize| lines.iter().map(|line| place(line)[part].len()).max();
    let column = |part: usize, heading| {
        let column = Column::left(heading).headed_if(width(part) > Some(0));
        let is_wider = (width(part), part) > (width(1 - part), 1 - part);
        if is_wider { column.flexible() } else { column }
    };
    let columns = [
        column(0, "waits at"),
        column(1, "through"),
        Column::right("count"),
        Column::right("total"),
        Column::right("median").optional(),
        Column::left("in call"),
        Column::left("cause").optional().headed_if(in_full),
    ];
    Table::new(columns).with_rows(lines.iter().map(|line| {
        let [source, via] = place(line);
        let call = match Vec::from_iter(&line.calls)[..] {
            [] => String::new(),
            [only] => (*only).to_owned(),
            [first, ref others @ ..] => format!("{first} and {} more", others.len()),
        };
        let cause = if in_full { line.cause.label() } else { "" };
        let count = units::number(line.count);
        let total = units::duration(line.total_ns);
        let median = words::median(line.time_ns);
        [source, via, count, total, median, call, cause.to_owned()]
    }))
}
