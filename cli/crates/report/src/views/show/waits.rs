//! The host waits by the line that made them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};

use launchtrace_model::{Call, Cause, Lines, Samples, Source, Stats, Trace};
use launchtrace_text::units;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::Layout;
use crate::render::{Column, Document, Table, style};
use crate::views::json::{self, TraceJson};
use crate::views::words;

/// Lines that the default view has room for, and that `--waits` shows before `--all`.
const LINES_IN_SHORT: usize = 6;
const LINES_SHOWN: usize = 40;

#[derive(Serialize)]
struct Line<'t> {
    source: Option<&'t Source>,
    /// The innermost line of Python, if that is another.
    via: Option<&'t Source>,
    cause: Cause,
    /// The names of the calls that its waits are part of.
    calls: BTreeSet<&'t str>,
    count: u64,
    total_ns: u64,
    time_ns: Option<Stats>,
    #[serde(skip)]
    is_python: bool,
}

/// The waits of these calls and, with `loose`, those of no call. The longest in all come first.
fn lines<'t>(trace: &'t Trace, calls: &[Call<'t>], loose: bool) -> Vec<Line<'t>> {
    let cohorts = calls.iter().flat_map(|call| call.cohorts());
    let origins: FxHashSet<_> = cohorts.map(|cohort| cohort.origin).collect();
    let mut found: FxHashMap<_, (Samples, BTreeSet<&str>)> = FxHashMap::default();
    for waits in &trace.summary.waits_by_line {
        let place = waits.place;
        if place.call.map_or(loose, |origin| origins.contains(&origin)) {
            let name = (place.call).map(|origin| &*trace.names[trace.origins[origin].name]);
            // Without a line, the call is all that tells one wait from another.
            let apart = name.filter(|_| place.lines.own.is_none());
            let (times, names) = found.entry((place.lines, place.cause, apart)).or_default();
            times.merge(&waits.times);
            names.extend(name);
        }
    }
    let line = |((Lines { own, inner }, cause, _), (times, calls)): (_, (Samples, _))| Line {
        source: own.map(|id| &trace.sources[id]),
        via: inner.filter(|_| inner != own).map(|id| &trace.sources[id]),
        cause,
        calls,
        is_python: inner.is_some(),
        count: times.count(),
        total_ns: times.sum().unwrap_or(0),
        time_ns: Stats::apart(&Samples::default(), &times),
    };
    let mut lines = Vec::from_iter(found.into_iter().map(line));
    lines.sort_by_cached_key(|it| (Reverse(it.total_ns), place(it), it.cause, it.calls.clone()));
    lines
}

fn place(line: &Line<'_>) -> [String; 2] {
    let via = line.via.map(|via| format!("{via} {}", via.function));
    [line.source.map(Source::to_string), via].map(Option::unwrap_or_default)
}

/// `show --waits`
pub fn waits<'t>(
    out: &mut dyn Write,
    trace: &'t Trace,
    calls: &[Call<'t>],
    loose: bool,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let lines = lines(trace, calls, loose);
    let json = || json::extended(TraceJson::new(trace), "waits", &lines);
    layout.report(out, trace, json, |document| {
        if lines.is_empty() {
            return document.note("No host waits.");
        }
        let shown = document.layout.top(&lines, LINES_SHOWN);
        document.table_apart(&table(shown, true))?;
        document.rest(lines.len(), shown.len())?;
        if trace.processes.values().iter().any(|it| !it.stacks) {
            document.gap()?;
            document.paragraph("hint: ", "record with --stacks for their lines", style::DIM)?;
        }
        Ok(())
    })
}

/// The lines that wait most often, for the default view of a Python program.
pub fn in_short<'t>(
    document: &mut Document,
    trace: &'t Trace,
    calls: &[Call<'t>],
    layout: &Layout<'_>,
) -> io::Result<()> {
    let mut all = trace.summary.waits_by_line.iter();
    if !all.any(|waits| waits.place.lines.inner.is_some()) {
        return Ok(());
    }
    let mut lines = lines(trace, calls, calls.len() == trace.calls().len());
    lines.retain(|line| line.is_python);
    // A line may wait in every turn, or between each two.
    let turns = trace.summary.main_loop().map_or(1, |it| it.turns);
    let is_in_loop = |count: u64| count.is_multiple_of(turns) || count.is_multiple_of(turns - 1);
    lines.sort_by_key(|line| Reverse((is_in_loop(line.count), line.count)));
    let shown = document.layout.top(&lines, LINES_IN_SHORT);
    document.table_apart(&table(shown, false))?;
    if let more @ 1.. = (lines.len() - shown.len()) as u64 {
        let (more, command) = (units::count(more, "more line"), layout.command("--waits"));
        document.note(&format!("… and {more}; {command} lists them"))?;
    }
    Ok(())
}

fn table(lines: &[Line<'_>], in_full: bool) -> Table {
    let optional = |heading| Column::left(heading).optional();
    let place = |line: &Line<'_>| match in_full {
        true => place(line),
        false => [line.source, line.via].map(|it| it.map_or(String::new(), Source::to_string)),
    };
    let width = |part: usize| lines.iter().map(|line| place(line)[part].len()).max();
    let column = |part: usize, heading| {
        let column = Column::left(if width(part) > Some(0) { heading } else { "" });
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
        optional(if in_full { "cause" } else { "" }),
    ];
    Table::new(columns).with_rows(lines.iter().map(|line| {
        let [source, via] = place(line);
        let call = match Vec::from_iter(&line.calls)[..] {
            [] => String::new(),
            [only] => (*only).to_owned(),
            [first, ref others @ ..] => format!("{first} and {} more", others.len()),
        };
        let cause = if in_full { line.cause.label() } else { "" };
        let (count, total) = (units::number(line.count), units::duration(line.total_ns));
        let median = words::median(line.time_ns);
        [source, via, count, total, median, call, cause.to_owned()]
    }))
}
