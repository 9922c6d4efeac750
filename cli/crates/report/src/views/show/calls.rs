//! The default view: the launch sequence of each call, then what surrounds the calls.

use std::io;

use itertools::Itertools;
use launchtrace_analysis::rank::Rank;
use launchtrace_analysis::show::families::{Family, families};
use launchtrace_analysis::show::ranges::{RangeGroup, ranges};
use launchtrace_analysis::show::waits::of_python;
use launchtrace_model::{Call, FoundBy, Trace, UsageKind};
use launchtrace_names::calls::COMPILING;
use launchtrace_text::units;

use super::hints::{Hints, merge_options};
use super::{call, ending, overview, waits};
use crate::render::{Column, Document, Table, style};
use crate::views::{usage, words};

/// Calls that are shown before the rest is left to `--all`.
const CALLS_SHOWN: usize = 24;
/// Rows of a plain table that are shown before the rest is left to `--all`.
const ROWS_SHOWN: usize = 12;
const STACKS_HINT: &str = "unmarked work was grouped by host waits; record with --stacks to find \
    its calls and their lines";

pub fn write<'t>(
    document: &mut Document,
    trace: &'t Trace,
    calls: &[Call<'t>],
    details: bool,
    hints: Hints,
) -> io::Result<()> {
    let layout = document.layout;
    let (calls, empty) = calls.split_at(calls.partition_point(|call| call.length() > 0));
    if calls.is_empty() && empty.is_empty() && trace.calls().len() > 0 {
        let all = units::count(trace.calls().len() as u64, "distinct call");
        document.note(&format!("None of the {all} matches."))?;
    }
    if calls.len() == trace.calls().len() {
        overview::main_loop(document, trace)?;
    }
    waits::in_short(document, &of_python(trace, calls), hints)?;
    let families = match layout.all || details {
        true => calls.iter().copied().map(Family::alone).collect(),
        false => families(calls),
    };
    // Calls that launch nothing are mostly set-up, and get a line each.
    let (mut launching, others): (Vec<Family>, Vec<Family>) =
        (families.into_iter()).partition(|family| family.call.totals().kernels > 0);
    let is_compiling =
        |family: &mut Family| family.call.name().starts_with(COMPILING) && !layout.all;
    let compiling = Vec::from_iter(launching.extract_if(.., is_compiling));
    let is_harness = |family: &mut Family| family.call.is_harness() && !layout.all;
    let harness = Vec::from_iter(launching.extract_if(.., is_harness));
    let shown = document.layout.limit(CALLS_SHOWN);
    if launching.len() > shown {
        launching.sort_by_cached_key(|family| Rank::of(family.members()));
        let all = units::number(launching.len() as u64);
        let how = hints.how_to_see_all();
        document.gap()?;
        document.note(&format!(
            "The {shown} largest of {all} distinct calls; {how}, and --only GLOB selects."
        ))?;
    }
    if let Some(found) = trace.summary.main_loop().filter(|_| !layout.all) {
        // What came before the loop must not keep its turns off the first screen.
        launching.sort_by_key(|family| family.count() < found.turns / 2);
    }
    let detailed = if details { shown } else { 0 };
    let (in_full, in_short) = others.split_at(detailed.min(others.len()));
    let replays = trace.replays_by_direct_call();
    for family in launching.iter().take(shown).chain(in_full) {
        let replay = replays.get(&family.call.index()).copied();
        call::write(document, family, replay, details, hints)?;
    }

    let row = |family: &Family| {
        let mut title = call::title(family);
        if let Some(numbered) = &family.numbered {
            title = format!("{title} ({})", merge_options(&numbered.globs));
        }
        [title, units::times(family.count()), contents(family.call)]
    };
    let headings = ["calls without kernels", "count", "each"];
    // One with no step at all is of interest only if it allocates, loads or the like.
    let is_told = |call: &Call| layout.all || details || usage::in_short(*call).is_some();
    let empty = Vec::from_iter(empty.iter().copied().filter(is_told).map(Family::alone));
    let rows = Vec::from_iter(in_short.iter().chain(&empty));
    short_list(document, headings, rows.iter().copied().map(row), hints)?;
    for family in document.layout.top(&rows, ROWS_SHOWN) {
        if let Some(usage) = usage::in_short(family.call) {
            document.note(&format!("{}: {usage}", call::title(family)))?;
        }
    }
    let headings = ["XLA's trials of kernels", "count", "each"];
    short_list(document, headings, compiling.iter().map(row), hints)?;
    let headings = ["nvbench's own kernels", "count", "each"];
    short_list(document, headings, harness.iter().map(row), hints)?;
    let row = |group: RangeGroup| {
        let (calls, totals) = (units::number(group.calls), words::totals(&group.totals));
        [group.path, calls, totals]
    };
    let rows = ranges(trace, calls, !layout.all).into_iter().map(row);
    let headings = ["ranges around calls", "calls", "in all"];
    short_list(document, headings, rows, hints)?;
    write_surroundings(document, trace, details)?;

    let lacks_stacks =
        |Family { call, .. }: &Family| call.found_by() == FoundBy::Sync && !call.process().stacks;
    if launching.iter().any(lacks_stacks) {
        document.gap()?;
        document.paragraph("hint: ", STACKS_HINT, style::DIM)?;
    }
    ending::write(document, trace)
}

/// The delays and the usage that lie outside all calls.
pub fn write_surroundings(document: &mut Document, trace: &Trace, details: bool) -> io::Result<()> {
    if let Some(delays) = words::delays(trace, &trace.loose_delays()) {
        document.gap()?;
        document.note(&format!("Outside these calls: {delays}"))?;
    }
    let summary = &trace.summary;
    let at_end = usage::list(&summary.usage_at_end, details);
    let notes = [
        at_end.map(|usage| format!("After the last call: {usage}.")),
        (summary.usage[UsageKind::Allocation].count > 0).then(|| usage::OWN_POOLS.to_owned()),
        (!trace.has_usage()).then(|| usage::LACKING.to_owned()),
    ];
    let Some(notes) = words::joined(notes, " ") else {
        return Ok(());
    };
    document.gap()?;
    document.note(&notes)
}

/// A table in which each row is a name, a count and some contents.
fn short_list(
    document: &mut Document,
    [name, count, contents]: [&str; 3],
    mut rows: impl ExactSizeIterator<Item = [String; 3]>,
    hints: Hints,
) -> io::Result<()> {
    let name = Column::left(name).flexible();
    let table = Table::new([name, Column::right(count), Column::left(contents)]);
    let shown = rows.by_ref().take(document.layout.limit(ROWS_SHOWN));
    document.table_apart(&table.with_rows(shown))?;
    if rows.len() > 0 {
        let (more, how) = (units::number(rows.len() as u64), hints.how_to_see_all());
        document.note(&format!("… and {more} more; {how}"))?;
    }
    Ok(())
}

/// The steps themselves if they fit on a line, else their counts.
fn contents(call: Call<'_>) -> String {
    match call.length() {
        1 | 2 => call.works().map(|work| work.name(call.trace)).join(", "),
        _ => words::totals(&call.totals()),
    }
}
