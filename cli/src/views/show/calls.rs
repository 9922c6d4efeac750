//! The default view: the launch sequence of each call, then what surrounds the calls.

use std::io::{self, Write};

use super::{Layout, call, ending};
use crate::model::{Call, FoundBy, PATH_SEPARATOR, Trace};
use crate::render::{Column, Document, Table, style, units};
use crate::views::json::{self, Streamed, TraceJson};
use crate::views::{rank, words};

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
    // Calls that launch nothing are mostly set-up, and get a line each.
    let (mut launching, others): (Vec<Call>, Vec<Call>) =
        calls.iter().partition(|call| call.totals().kernels > 0);
    let shown = document.layout.limit(CALLS_SHOWN);
    if launching.len() > shown {
        launching.sort_by_cached_key(|&call| rank(call));
        let all = units::number(launching.len() as u64);
        let how = layout.how_to_see_all();
        document.note(&format!(
            "The {shown} largest of {all} distinct calls; {how}, and --only GLOB selects."
        ))?;
    }
    let several_programs = trace.programs().len() > 1;
    let detailed = if layout.details { shown } else { 0 };
    let (in_full, in_short) = others.split_at(detailed.min(others.len()));
    for &call in launching.iter().take(shown).chain(in_full) {
        call::write(document, call, several_programs, layout)?;
    }

    let rows = in_short.iter().map(|&call| {
        let title = call::title(call, several_programs);
        [title, units::times(call.count()), contents(call)]
    });
    let headings = ["calls without kernels", "count", "each"];
    short_list(document, headings, rows, layout)?;
    let rows = trace.range_totals(calls).map(|range| {
        let (path, calls) = (range.path.join(PATH_SEPARATOR), units::number(range.calls));
        [path, calls, words::totals(&range.totals)]
    });
    let headings = ["ranges around calls", "calls", "in all"];
    short_list(document, headings, rows, layout)?;
    if let Some(delays) = words::delays(&trace.loose_delays()) {
        document.gap()?;
        document.note(&format!("Outside these calls: {delays}"))?;
    }

    let lacks_stacks = |call: &Call| call.found_by() == FoundBy::Sync && !call.process().stacks;
    if launching.iter().any(lacks_stacks) {
        document.gap()?;
        document.paragraph("hint: ", STACKS_HINT, style::DIM)?;
    }
    ending::write(document, trace)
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
