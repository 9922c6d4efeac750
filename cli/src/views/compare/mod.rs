//! The report of a comparison: its sides, a table of calls, and for two sides the diffs.

mod diff;
mod json;
mod overview;
mod specialisations;
mod steps;

use std::cmp::Reverse;
use std::io::{self, Write};

use anstyle::Style;
use rustc_hash::FxHashSet;

use super::{problems, words, write_paragraph, write_table};
use crate::compare::{Comparison, Row, Side, Summary, TimeChange, Trend, letter};
use crate::model::{Call, Mode};
use crate::render::{Cell, Column, Format, Table, style, units};

/// Calls in the table before the rest is left to `--all`.
const CALLS_SHOWN: usize = 16;
/// The same for diffs.
const DIFFS_SHOWN: usize = 6;

pub struct Layout {
    pub format: Format,
    pub width: usize,
    /// Leave nothing out.
    pub all: bool,
}

impl Layout {
    fn limit(&self, usual: usize) -> usize {
        if self.all { usize::MAX } else { usual }
    }

    fn table(&self, out: &mut dyn Write, table: &Table) -> io::Result<()> {
        write_table(out, table, self.format, self.width)
    }

    fn paragraph(
        &self,
        out: &mut dyn Write,
        lead: &str,
        text: &str,
        style: Style,
    ) -> io::Result<()> {
        write_paragraph(out, lead, text, style, self.format, self.width)
    }

    /// Starts a part of the report. Markdown's blocks bring their own blank line.
    fn gap(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.format == Format::Text {
            writeln!(out)
        } else {
            Ok(())
        }
    }
}

/// A row with the outcome of its diffs.
struct Entry<'c, 't> {
    row: &'c Row<'t>,
    /// Each later side's call against the baseline, with the side's index.
    summaries: Box<[(usize, Summary)]>,
    comparison: &'c Comparison<'t>,
}

impl<'c, 't> Entry<'c, 't> {
    fn new(comparison: &'c Comparison<'t>, row: &'c Row<'t>) -> Self {
        let summary = |(side, _)| Some((side, comparison.diff(row, side)?.summary()));
        // Exactly sized from the start, as there may be a hundred thousand.
        let mut summaries = Vec::with_capacity(row.present().count() - 1);
        summaries.extend(row.present().filter_map(summary));
        Entry {
            row,
            summaries: summaries.into(),
            comparison,
        }
    }

    /// The title of its call on `side`.
    fn title(&self, side: usize, call: Call<'_>) -> String {
        let key_type = self.comparison.key_type(self.row, side);
        title(
            call,
            key_type.filter(|_| self.comparison.needs_key_types(self.row)),
        )
    }

    fn any(&self, is: fn(&Summary) -> bool) -> bool {
        self.summaries.iter().any(|(_, summary)| is(summary))
    }

    fn verdict(&self) -> Verdict {
        if self.any(Summary::launches_differ) {
            Verdict::Steps
        } else if self.row.calls.iter().any(Option::is_none) {
            Verdict::Missing
        } else if self
            .row
            .present()
            .any(|(_, call)| call.count() != self.row.baseline().1.count())
        {
            Verdict::Count
        } else if self.any(Summary::differs) {
            Verdict::Time
        } else {
            Verdict::Same
        }
    }

    /// GPU time in all, then launches.
    fn size(&self) -> (u64, u64) {
        let size = |(_, call): (usize, Call)| {
            let span = call.span().map_or(0, |span| span.median);
            (
                span.saturating_mul(call.count()),
                call.totals().kernels * call.count(),
            )
        };
        self.row.present().map(size).max().unwrap_or_default()
    }
}

/// The weightiest way in which a row's calls differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Steps,
    Missing,
    Count,
    Time,
    Same,
}

pub fn write(out: &mut dyn Write, comparison: &Comparison<'_>, layout: &Layout) -> io::Result<()> {
    if layout.format == Format::Json {
        return json::write(out, comparison);
    }
    write_sides(out, comparison, layout)?;
    // Calls that launch nothing are mostly set-up, unless they are all that there is.
    let keeps_all = layout.all || !comparison.rows.iter().any(Row::has_kernels);
    let entries = comparison
        .rows
        .iter()
        .map(|row| Entry::new(comparison, row));
    let (mut entries, set_up): (Vec<Entry>, Vec<Entry>) =
        entries.partition(|entry| keeps_all || entry.row.has_kernels());
    let shown = entries.len().min(layout.limit(CALLS_SHOWN));
    if shown < entries.len() {
        entries.sort_by_cached_key(|entry| (entry.verdict(), Reverse(entry.size())));
    }
    overview::write(out, &entries, shown, &set_up, layout)?;
    if entries.iter().all(|entry| entry.verdict() > Verdict::Count) {
        write_loose_waits(out, comparison, layout)?;
    }
    if comparison.sides.len() == 2 {
        write_diffs(out, comparison, &entries, layout)?;
    }
    Ok(())
}

/// A table in which all calls agree must not hide that the waits between them do not.
fn write_loose_waits(
    out: &mut dyn Write,
    comparison: &Comparison<'_>,
    layout: &Layout,
) -> io::Result<()> {
    let count = |side: &Side| {
        let cohorts = side.calls.iter().flat_map(|call| call.cohorts());
        let origins: FxHashSet<_> = cohorts.map(|cohort| cohort.origin).collect();
        let waits = side.trace.summary.loose_waits.iter();
        let selected = waits.filter(|it| it.wait.after.is_none_or(|call| origins.contains(&call)));
        selected.map(|waits| waits.count).sum()
    };
    let counts: Vec<u64> = comparison.sides.iter().map(count).collect();
    // A wait after a replay, say, is no property of one side of a single trace.
    let is_first_trace = |side: &Side| std::ptr::eq(side.trace, comparison.sides[0].trace);
    if counts.iter().all(|&count| count == counts[0]) || comparison.sides.iter().all(is_first_trace)
    {
        return Ok(());
    }
    let of_side = |(side, &count)| format!("{}: {}", letter(side), units::number(count));
    let list = Vec::from_iter(counts.iter().enumerate().map(of_side)).join("; ");
    let text = format!("the host waits that belong to no call differ ({list})");
    layout.paragraph(out, "", &text, style::WARNING)
}

/// What each letter stands for, and the reasons to read the rest with care.
fn write_sides(
    out: &mut dyn Write,
    comparison: &Comparison<'_>,
    layout: &Layout,
) -> io::Result<()> {
    let is_markdown = layout.format == Format::Markdown;
    let headings = if is_markdown {
        ["side", "trace", "recording"]
    } else {
        [""; 3]
    };
    let mut table = Table::new([
        Column::left(headings[0]),
        Column::left(headings[1]),
        Column::left(headings[2]).flexible(),
    ]);
    for (at, side) in comparison.sides.iter().enumerate() {
        let trace = side.trace;
        let gpus: Vec<&str> = trace.gpus.values().iter().map(|gpu| &*gpu.name).collect();
        let kernels = side
            .calls
            .iter()
            .map(|call| call.count() * call.totals().kernels);
        let mut facts = vec![words::few(&trace.programs()), words::few(&gpus)];
        facts.extend(
            trace
                .tags
                .iter()
                .map(|(key, value)| format!("{key}={value}")),
        );
        facts.push(units::count(kernels.sum(), "kernel"));
        facts.extend(
            trace
                .run
                .as_ref()
                .and_then(|run| words::failure(run.ending)),
        );
        facts.push(
            if trace.is_complete() {
                "complete"
            } else {
                "NOT COMPLETE"
            }
            .to_owned(),
        );
        facts.retain(|fact| !fact.is_empty());
        table.row([
            Cell::styled(letter(at), style::HEADING),
            Cell::styled(&side.label, style::HEADING),
            facts.join(" · ").into(),
        ]);
    }
    if is_markdown {
        writeln!(out, "## Launches compared")?;
    }
    layout.table(out, &table)?;
    for (at, side) in comparison.sides.iter().enumerate() {
        if !comparison.sides[..at]
            .iter()
            .any(|earlier| std::ptr::eq(earlier.trace, side.trace))
        {
            problems::write_of(
                out,
                side.trace,
                &format!("{}: ", letter(at)),
                layout.format,
                layout.width,
            )?;
        }
    }
    comparison.warnings.iter().try_for_each(|warning| {
        layout.paragraph(out, "warning: ", &warning.message, style::WARNING)
    })
}

fn write_diffs<'t>(
    out: &mut dyn Write,
    comparison: &Comparison<'t>,
    entries: &[Entry<'_, 't>],
    layout: &Layout,
) -> io::Result<()> {
    let mut pairs: Vec<&Entry> = entries
        .iter()
        .filter(|entry| !entry.summaries.is_empty())
        .collect();
    // Whoever compares a single pair wants to see it, even if it agrees.
    if !layout.all && pairs.len() > 1 {
        pairs.retain(|entry| entry.any(Summary::differs));
        pairs.sort_by_key(|entry| !entry.any(Summary::launches_differ));
    }
    let shown = pairs.len().min(layout.limit(DIFFS_SHOWN));
    for entry in &pairs[..shown] {
        let (side, summary) = &entry.summaries[0];
        if let Some(steps) = comparison.diff(entry.row, *side) {
            diff::write(out, entry, &steps, summary, layout)?;
        }
    }
    if shown < pairs.len() {
        let more = units::count((pairs.len() - shown) as u64, "more diff");
        layout.gap(out)?;
        layout.paragraph(
            out,
            "",
            &format!("… and {more}; --all shows all, and --only GLOB selects"),
            style::DIM,
        )?;
    }
    Ok(())
}

/// `program: path › name<key type> (GPU, replay)`, with program and GPU only where a trace has several.
fn title(call: Call<'_>, key_type: Option<&str>) -> String {
    let mut title = call.title();
    title.extend(key_type.map(|name| format!("<{name}>")));
    if call
        .trace
        .processes
        .values()
        .iter()
        .any(|process| process.program != call.program())
    {
        title = format!("{}: {title}", call.program());
    }
    let gpu = call
        .gpu()
        .filter(|_| call.trace.gpus.len() > 1)
        .map(|gpu| gpu.name.as_str());
    let notes: Vec<&str> = gpu
        .into_iter()
        .chain((call.mode() == Mode::Replay).then_some("replay"))
        .collect();
    if notes.is_empty() {
        title
    } else {
        format!("{title} ({})", notes.join(", "))
    }
}

/// `+23%`, if the change is beyond the spread.
fn flag(time: Option<TimeChange>) -> Option<(String, Style)> {
    let time = time.filter(|time| time.is_beyond_spread())?;
    let style = if time.trend == Trend::Faster {
        style::GOOD
    } else {
        style::BAD
    };
    // Rounding must not say that the time has gone.
    Some((
        format!("{:+.0}%", ((time.ratio - 1.0) * 100.0).max(-99.0)),
        style,
    ))
}

fn flag_cell(time: Option<TimeChange>) -> Cell {
    flag(time).map_or_else(Cell::default, |(text, style)| Cell::styled(text, style))
}

/// `2 added, 1 changed`, leaving out what there is none of.
fn tally<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> String {
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    present
        .map(|(count, what)| format!("{} {what}", units::number(count)))
        .collect::<Vec<_>>()
        .join(", ")
}
