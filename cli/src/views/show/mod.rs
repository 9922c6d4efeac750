//! The views of one trace.

mod by_kernel;
mod call;
mod ending;
mod launches;
mod steps;

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

pub use by_kernel::by_kernel;
pub use call::{origin_line, title};
pub use launches::launches;

use super::json::{self, Streamed};
use super::{problems, words, write_paragraph, write_table};
use crate::model::{Call, FoundBy, PATH_SEPARATOR, Trace};
use crate::render::{Column, Format, Table, escape, style, units};

/// Calls that are shown before the rest is left to `--all`.
const CALLS_SHOWN: usize = 24;
/// The same for the rows of a plain table.
const ROWS_SHOWN: usize = 12;

pub struct Layout<'a> {
    pub format: Format,
    pub width: usize,
    /// Leave nothing out for its length.
    pub all: bool,
    pub details: bool,
    /// The trace, for a hint at how to see more.
    pub file: &'a Path,
}

impl Layout<'_> {
    fn limit(&self, usual: usize) -> usize {
        if self.all { usize::MAX } else { usual }
    }

    fn table(&self, out: &mut dyn Write, table: &Table) -> io::Result<()> {
        write_table(out, table, self.format, self.width)
    }

    fn aside(&self, out: &mut dyn Write, lead: &str, text: &str) -> io::Result<()> {
        write_paragraph(out, lead, text, style::DIM, self.format, self.width)
    }

    /// Starts a part of the report. Markdown's blocks bring their own blank line.
    fn gap(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.format == Format::Text {
            writeln!(out)
        } else {
            Ok(())
        }
    }

    fn how_to_see_all(&self) -> String {
        let file = self.file.to_string_lossy();
        format!(
            "`launchtrace show {} --all` shows all",
            shlex::try_quote(&file).unwrap_or_default()
        )
    }
}

/// `segsort · NVIDIA H100 · 20 calls · 80 kernels · complete`, and the problems.
fn heading(out: &mut dyn Write, trace: &Trace, layout: &Layout<'_>) -> io::Result<()> {
    let (programs, run) = (trace.programs(), trace.run.as_ref());
    let gpus = Vec::from_iter(trace.gpus.values().iter().map(|gpu| trace.gpu_label(gpu)));
    let parts = [
        if programs.is_empty() {
            run.and_then(|run| run.command.first().cloned())
        } else {
            Some(words::few(&programs))
        },
        (trace.processes.len() > 1).then(|| units::count(trace.processes.len() as u64, "process")),
        (!gpus.is_empty()).then(|| words::few(&gpus)),
        Some(units::count(trace.instance_count() as u64, "call")),
        Some(units::count(trace.totals.kernels, "kernel")),
        run.and_then(|run| words::failure(run.ending)),
        Some(
            if trace.is_complete() {
                "complete"
            } else {
                "NOT COMPLETE"
            }
            .to_owned(),
        ),
    ];
    let line = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    if layout.format == Format::Markdown {
        writeln!(out, "## {}", escape::markdown(&line))?;
    } else {
        write_paragraph(out, "", &line, style::HEADING, layout.format, layout.width)?;
    }
    if !trace.tags.is_empty() {
        let tags: Vec<String> = trace
            .tags
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        layout.aside(out, "", &tags.join(" · "))?;
    }
    problems::write(out, trace, layout.format, layout.width)
}

pub fn summary(out: &mut dyn Write, trace: &Trace, layout: &Layout<'_>) -> io::Result<()> {
    if layout.format == Format::Json {
        return json::write(out, &json::summary(trace));
    }
    heading(out, trace, layout)?;
    let totals = &trace.totals;
    let (timed, graphs) = (
        units::number(totals.confirmed),
        units::count(totals.graph_launches, "graph launch"),
    );
    layout.aside(
        out,
        "",
        &format!(
            "{}; {timed} of the kernels timed; {graphs}",
            words::totals(totals)
        ),
    )?;
    let mut table = Table::new([
        Column::left("process").flexible(),
        Column::left("timing"),
        Column::left("driver").optional(),
        Column::left("CUPTI"),
        Column::left("counts"),
    ]);
    for id in trace.processes.ids() {
        let process = &trace.processes[id];
        let known = |text: &Option<String>| text.clone().unwrap_or_default();
        let counts = if trace.is_process_complete(id) {
            "complete"
        } else {
            "not complete"
        };
        table.row([
            process.label(),
            process.timing.as_str().into(),
            known(&process.driver),
            known(&process.cupti),
            counts.into(),
        ]);
    }
    if !table.is_empty() {
        layout.gap(out)?;
        layout.table(out, &table)?;
    }
    Ok(())
}

/// The launch sequences of these calls.
pub fn calls<'t>(
    out: &mut dyn Write,
    trace: &'t Trace,
    calls: &[Call<'t>],
    layout: &Layout<'_>,
) -> io::Result<()> {
    if layout.format == Format::Json {
        let mut summary = json::summary(trace);
        let ranges = trace.range_totals(calls);
        summary["ranges"] = ranges
            .map(|range| json!({"path": range.path, "calls": range.calls, "totals": range.totals}))
            .collect::<Value>();
        return json::write(
            out,
            &json::with(
                summary,
                "calls",
                Streamed::new(calls.iter().copied().map(json::call)),
            ),
        );
    }
    heading(out, trace, layout)?;
    if calls.is_empty() && trace.calls().len() > 0 {
        layout.aside(
            out,
            "",
            &format!(
                "None of the {} matches.",
                units::count(trace.calls().len() as u64, "distinct call")
            ),
        )?;
    }
    // Calls that launch nothing are mostly set-up, and get a line each.
    let (mut launching, others): (Vec<Call>, Vec<Call>) =
        calls.iter().partition(|call| call.totals().kernels > 0);
    let shown = layout.limit(CALLS_SHOWN);
    if launching.len() > shown {
        launching.sort_by_cached_key(|&call| Reverse(size(call)));
        let (all, how) = (
            units::number(launching.len() as u64),
            layout.how_to_see_all(),
        );
        layout.aside(
            out,
            "",
            &format!(
                "The {shown} largest of {all} distinct calls; {how}, and --only GLOB selects."
            ),
        )?;
    }
    let several_programs = trace.programs().len() > 1;
    for &call in launching.iter().take(shown) {
        call::write(out, call, several_programs, layout)?;
    }
    let (in_full, in_short) = others.split_at(if layout.details {
        shown.min(others.len())
    } else {
        0
    });
    for &call in in_full {
        call::write(out, call, several_programs, layout)?;
    }
    without_kernels(out, in_short, several_programs, layout)?;
    inclusive(out, trace, calls, layout)?;
    if let Some(delays) = words::delays(&trace.loose_delays()) {
        layout.gap(out)?;
        layout.aside(out, "", &format!("Outside these calls: {delays}"))?;
    }
    if launching
        .iter()
        .any(|call| call.found_by() == FoundBy::Sync && !call.process().stacks)
    {
        layout.gap(out)?;
        layout.aside(out, "hint: ", "unmarked work was grouped by host waits; record with --stacks to find its calls and their lines")?;
    }
    ending::write(out, trace, layout)
}

/// GPU time in all, then launches.
fn size(call: Call<'_>) -> (u64, u64) {
    (call.kernel_time(), call.all_totals().kernels)
}

fn write_rows(
    out: &mut dyn Write,
    mut table: Table,
    rows: impl ExactSizeIterator<Item = [String; 3]>,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let (count, shown) = (rows.len(), layout.limit(ROWS_SHOWN));
    if count == 0 {
        return Ok(());
    }
    rows.take(shown).for_each(|row| table.row(row));
    layout.gap(out)?;
    layout.table(out, &table)?;
    if count > shown {
        layout.aside(
            out,
            "",
            &format!(
                "… and {} more; {}",
                units::number((count - shown) as u64),
                layout.how_to_see_all()
            ),
        )?;
    }
    Ok(())
}

fn without_kernels(
    out: &mut dyn Write,
    calls: &[Call<'_>],
    several_programs: bool,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let table = Table::new([
        Column::left("calls without kernels").flexible(),
        Column::right("count"),
        Column::left("each"),
    ]);
    let row = |&call: &Call<'_>| {
        [
            call::title(call, several_programs),
            format!("×{}", units::number(call.count())),
            contents(call),
        ]
    };
    write_rows(out, table, calls.iter().map(row), layout)
}

/// The steps themselves if they fit on a line, else their counts.
fn contents(call: Call<'_>) -> String {
    if call.length() > 2 {
        return words::totals(&call.totals());
    }
    call.works()
        .map(|work| work.name(call.trace))
        .collect::<Vec<_>>()
        .join(", ")
}

fn inclusive<'t>(
    out: &mut dyn Write,
    trace: &'t Trace,
    calls: &[Call<'t>],
    layout: &Layout<'_>,
) -> io::Result<()> {
    let table = Table::new([
        Column::left("ranges around calls").flexible(),
        Column::right("calls"),
        Column::left("in all"),
    ]);
    let rows = trace.range_totals(calls);
    write_rows(
        out,
        table,
        rows.map(|range| {
            [
                range.path.join(PATH_SEPARATOR),
                units::number(range.calls),
                words::totals(&range.totals),
            ]
        }),
        layout,
    )
}
