//! The default view: the launch sequence of each call, then what surrounds the calls.

use std::io::{self, Write};

use launchtrace_model::{Call, FoundBy, PATH_SEPARATOR, Totals, Trace};
use launchtrace_names::calls::{COMPILING, without_numbers};
use launchtrace_text::units;

use super::families::{self, Family};
use super::{Layout, call, ending, overview, waits};
use crate::render::{Column, Document, Table, style};
use crate::views::json::{self, Streamed, TraceJson};
use crate::views::{rank_together, words};

/// Calls that are shown before the rest is left to `--all`.
const CALLS_SHOWN: usize = 24;
/// The same for the rows of a plain table.
const ROWS_SHOWN: usize = 12;
const STACKS_HINT: &str = "unmarked work was grouped by host waits; record with --stacks to find \
    its calls and their lines";

/// The launch sequences of these calls.
pub fn calls<'t>(
    out: &mut dyn Write,
    trace: &'t Trace,
    calls: &[Call<'t>],
    layout: &Layout<'_>,
) -> io::Result<()> {
    let json = || {
        let ranges = Streamed::new(trace.range_totals(calls));
        let head = json::extended(TraceJson::new(trace), "ranges", ranges);
        let calls = calls.iter().copied().map(json::call);
        json::extended(head, "calls", Streamed::new(calls))
    };
    layout.report(out, trace, json, |it| write(it, trace, calls, layout))
}

fn write<'t>(
    document: &mut Document,
    trace: &'t Trace,
    calls: &[Call<'t>],
    layout: &Layout<'_>,
) -> io::Result<()> {
    if calls.is_empty() && trace.calls().len() > 0 {
        let all = units::count(trace.calls().len() as u64, "distinct call");
        document.note(&format!("None of the {all} matches."))?;
    }
    if calls.len() == trace.calls().len() {
        overview::main_loop(document, trace)?;
    }
    waits::in_short(document, trace, calls, layout)?;
    let families = match layout.all || layout.details {
        true => calls.iter().copied().map(Family::alone).collect(),
        false => families::families(calls),
    };
    // Calls that launch nothing are mostly set-up, and get a line each.
    let (mut launching, others): (Vec<Family>, Vec<Family>) =
        (families.into_iter()).partition(|family| family.call.totals().kernels > 0);
    let is_compiling = |it: &mut Family| it.call.name().starts_with(COMPILING) && !layout.all;
    let compiling = Vec::from_iter(launching.extract_if(.., is_compiling));
    let shown = document.layout.limit(CALLS_SHOWN);
    if launching.len() > shown {
        launching.sort_by_cached_key(|family| rank_together(family.members()));
        let all = units::number(launching.len() as u64);
        let how = layout.how_to_see_all();
        document.gap()?;
        document.note(&format!(
            "The {shown} largest of {all} distinct calls; {how}, and --only GLOB selects."
        ))?;
    }
    if let Some(found) = trace.summary.main_loop().filter(|_| !layout.all) {
        // What came before the loop must not keep its turns off the first screen.
        launching.sort_by_key(|family| family.count() < found.turns / 2);
    }
    let several_programs = trace.programs().len() > 1;
    let detailed = if layout.details { shown } else { 0 };
    let (in_full, in_short) = others.split_at(detailed.min(others.len()));
    for family in launching.iter().take(shown).chain(in_full) {
        call::write(document, family, several_programs, layout)?;
    }

    let row = |family: &Family| {
        let mut title = call::family_title(family, several_programs);
        if let Some(numbered) = &family.numbered {
            title = format!("{title} ({})", call::merge_options(&numbered.globs));
        }
        [title, units::times(family.count()), contents(family.call)]
    };
    let headings = ["calls without kernels", "count", "each"];
    short_list(document, headings, in_short.iter().map(row), layout)?;
    let headings = ["XLA's trials of kernels", "count", "each"];
    short_list(document, headings, compiling.iter().map(row), layout)?;
    let rows = ranges(trace, calls, layout.all).into_iter();
    let headings = ["ranges around calls", "calls", "in all"];
    short_list(document, headings, rows, layout)?;
    if let Some(delays) = words::delays(&trace.loose_delays()) {
        document.gap()?;
        document.note(&format!("Outside these calls: {delays}"))?;
    }

    let lacks_stacks =
        |Family { call, .. }: &Family| call.found_by() == FoundBy::Sync && !call.process().stacks;
    if launching.iter().any(lacks_stacks) {
        document.gap()?;
        document.paragraph("hint: ", STACKS_HINT, style::DIM)?;
    }
    ending::write(document, trace)
}

/// Many ranges that differ only in a number are one row, unless `all` are wanted.
fn ranges<'t>(trace: &'t Trace, calls: &[Call<'t>], all: bool) -> Vec<[String; 3]> {
    let ranges = Vec::from_iter(trace.range_totals(calls));
    let likeness = |at: usize| Vec::from_iter(ranges[at].path.iter().map(|it| without_numbers(it)));
    let mut rows = Vec::new();
    for alike in families::classes(Vec::from_iter(0..ranges.len()), likeness) {
        let paths = Vec::from_iter(alike.iter().map(|&at| ranges[at].path.clone()));
        let pattern = families::pattern(&paths).filter(|_| !all);
        for part in alike.chunks(if pattern.is_some() { alike.len() } else { 1 }) {
            let (first, mut calls, mut totals) = (part[0], 0, Totals::default());
            for &at in part {
                calls += ranges[at].calls;
                totals += ranges[at].totals;
            }
            let path = match &pattern {
                Some(pattern) => pattern.join(PATH_SEPARATOR),
                None => ranges[first].path.join(PATH_SEPARATOR),
            };
            rows.push((first, [path, units::number(calls), words::totals(&totals)]));
        }
    }
    rows.sort_by_key(|(first, _)| *first);
    rows.into_iter().map(|(_, row)| row).collect()
}

/// A table in which each row is a name, a count and some contents.
fn short_list(
    document: &mut Document,
    [name, count, contents]: [&str; 3],
    mut rows: impl ExactSizeIterator<Item = [String; 3]>,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let name = Column::left(name).flexible();
    let table = Table::new([name, Column::right(count), Column::left(contents)]);
    let shown = rows.by_ref().take(document.layout.limit(ROWS_SHOWN));
    document.table_apart(&table.with_rows(shown))?;
    if rows.len() > 0 {
        let (more, how) = (units::number(rows.len() as u64), layout.how_to_see_all());
        document.note(&format!("… and {more} more; {how}"))?;
    }
    Ok(())
}

/// The steps themselves if they fit on a line, else their counts.
fn contents(call: Call<'_>) -> String {
    if call.length() > 2 {
        return words::totals(&call.totals());
    }
    Vec::from_iter(call.works().map(|work| work.name(call.trace))).join(", ")
}
