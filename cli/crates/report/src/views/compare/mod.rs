//! The report of a comparison: its sides, a table of calls, and for two sides the diffs.

mod diff;
pub(super) mod json;
mod overview;
mod specialisations;
pub(super) mod steps;

use std::io::{self, Write};

use anstyle::Style;
use launchtrace_analysis::compare::phases::PhasePair;
use launchtrace_analysis::compare::{
    Comparison, Judgement, Row, Side, Summary, TimeChange, Trend, letter,
};
use launchtrace_model::Call;
use launchtrace_text::units;
use rustc_hash::FxHashSet;

use super::{problems, rank_row, words};
pub use crate::render::document::Layout;
use crate::render::{Cell, Column, Document, Table, style};

/// Calls in the table before the rest is left to `--all`.
const CALLS_SHOWN: usize = 16;
/// The same for diffs.
const DIFFS_SHOWN: usize = 6;

/// A later side's call against the baseline.
struct Outcome {
    side: usize,
    summary: Summary,
    span: Option<Judgement>,
    /// One call has more phases than the other.
    has_other_phases: bool,
}

/// A row with the outcome of its diffs.
struct Entry<'c, 't> {
    row: &'c Row<'t>,
    outcomes: Box<[Outcome]>,
    comparison: &'c Comparison<'t>,
}

impl<'c, 't> Entry<'c, 't> {
    fn new(comparison: &'c Comparison<'t>, row: &'c Row<'t>) -> Self {
        let outcome = |(side, _)| {
            let diff = comparison.diff(row, side)?;
            let (summary, span) = (diff.summary(), diff.span());
            Some(Outcome {
                side,
                summary,
                span,
                has_other_phases: diff.phases().iter().any(PhasePair::is_lone),
            })
        };
        // Exactly sized from the start, as there may be a hundred thousand.
        let mut outcomes = Vec::with_capacity(row.present().count() - 1);
        outcomes.extend(row.present().filter_map(outcome));
        Entry {
            row,
            outcomes: outcomes.into(),
            comparison,
        }
    }

    /// The title of its call on `side`.
    fn title(&self, side: usize, call: Call<'_>) -> String {
        let key_type = self.comparison.key_type(self.row, side);
        let key_type = key_type.filter(|_| self.comparison.needs_key_types(self.row));
        let title = call.title() + &key_type.map_or(String::new(), |name| format!("<{name}>"));
        let mut processes = call.trace.processes.values().iter();
        let with_program = processes.any(|process| process.program != call.program());
        words::qualified(call, &title, with_program, None)
    }

    fn any(&self, is: fn(&Summary) -> bool) -> bool {
        self.outcomes.iter().any(|outcome| is(&outcome.summary))
    }

    fn differs(&self) -> bool {
        self.any(Summary::differs) || self.outcomes.iter().any(|it| it.has_other_phases)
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
        } else if self.differs() {
            Verdict::Time
        } else {
            Verdict::Same
        }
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
    let json = || json::report(comparison);
    super::report(out, *layout, json, |it| write_document(it, comparison))
}

fn write_document(document: &mut Document, comparison: &Comparison<'_>) -> io::Result<()> {
    let layout = document.layout;
    write_sides(document, comparison)?;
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
        entries.sort_by_cached_key(|entry| (entry.verdict(), rank_row(entry.row)));
    }
    overview::write(document, &entries, shown, &set_up)?;
    if entries.iter().all(|entry| entry.verdict() > Verdict::Count) {
        write_loose_waits(document, comparison)?;
    }
    if comparison.sides.len() == 2 {
        write_diffs(document, comparison, &entries)?;
    }
    Ok(())
}

/// A table in which all calls agree must not hide that the waits between them do not.
fn write_loose_waits(document: &mut Document, comparison: &Comparison<'_>) -> io::Result<()> {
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
    document.paragraph("", &text, style::WARNING)
}

/// What each letter stands for, and the reasons to read the rest with care.
fn write_sides(document: &mut Document, comparison: &Comparison<'_>) -> io::Result<()> {
    let columns = ["side", "trace", "recording"].map(|it| Column::left(it).self_evident());
    let [mark, trace, recording] = columns;
    let rows = comparison.sides.iter().enumerate().map(|(at, side)| {
        let mut facts = words::side(side, false);
        let pool = &comparison.pools[at];
        let runs = pool.traces.len() as u64;
        facts.extend((runs > 1).then(|| units::count(runs, "run")));
        facts.push(words::completeness(pool.is_complete()));
        let [mark, label] = [&letter(at), &side.label].map(|it| Cell::styled(it, style::HEADING));
        [mark, label, facts.join(" · ").into()]
    });
    if document.is_markdown() {
        document.title(&["Launches compared".to_owned()])?;
    }
    document.table(&Table::new([mark, trace, recording.flexible()]).with_rows(rows))?;
    for (at, side) in comparison.sides.iter().enumerate() {
        let shares_trace = |earlier: &Side| std::ptr::eq(earlier.trace, side.trace);
        if !comparison.sides[..at].iter().any(shares_trace) {
            problems::list(document, side.trace, &format!("{}: ", letter(at)))?;
        }
    }
    comparison
        .cautions(&letter)
        .iter()
        .try_for_each(|warning| document.paragraph("warning: ", &warning.message, style::WARNING))
}

fn write_diffs<'t>(
    document: &mut Document,
    comparison: &Comparison<'t>,
    entries: &[Entry<'_, 't>],
) -> io::Result<()> {
    let layout = document.layout;
    let mut pairs: Vec<&Entry> = entries
        .iter()
        .filter(|entry| !entry.outcomes.is_empty())
        .collect();
    // Whoever compares a single pair wants to see it, even if it agrees.
    if !layout.all && pairs.len() > 1 {
        // Phases are judged one by one, and only a diff has room for that, or for counters.
        let has_phases = |entry: &Entry| entry.row.present().any(|it| !it.1.phases().is_empty());
        let has_counters = |entry: &Entry| entry.row.present().all(|it| it.1.has_counted_steps());
        pairs.retain(|entry| entry.differs() || has_phases(entry) || has_counters(entry));
        pairs.sort_by_key(|entry| !entry.any(Summary::launches_differ));
    }
    let shown = pairs.len().min(layout.limit(DIFFS_SHOWN));
    for entry in &pairs[..shown] {
        let Outcome { side, summary, .. } = &entry.outcomes[0];
        if let Some(steps) = comparison.diff(entry.row, *side) {
            diff::write(document, entry, &steps, summary)?;
        }
    }
    if shown < pairs.len() {
        let more = units::count((pairs.len() - shown) as u64, "more diff");
        document.gap()?;
        document.paragraph(
            "",
            &format!("… and {more}; --all shows all, and --only GLOB selects"),
            style::DIM,
        )?;
    }
    Ok(())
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

/// `+23% (+20 to +26)`, or for a change that may be noise just `(-3 to +4)`. Without an interval it is
/// the [`flag`].
pub(super) fn judgement_cell(judgement: Option<Judgement>) -> Cell {
    let Some(Judgement {
        change,
        interval: Some(interval),
        ..
    }) = judgement
    else {
        return flag_cell(judgement.map(|it| it.change));
    };
    let [low, mut high] = interval.map(|ratio| (ratio - 1.0) * 100.0);
    // Two runs a side can leave an upper end of a dozen digits.
    if interval[1] > 100.0 * change.ratio {
        high = f64::INFINITY;
    }
    // Adding zero turns -0 into 0.
    let interval = format!("({:+} to {:+})", low.floor() + 0.0, high.ceil() + 0.0);
    match flag(Some(change)) {
        Some((text, style)) => Cell::styled(format!("{text} {interval}"), style),
        None => Cell::styled(interval, style::DIM),
    }
}

/// What a report says when more runs might have given a verdict.
pub(super) fn lack_of_runs(mut spans: impl Iterator<Item = Judgement>) -> Option<&'static str> {
    Some(match spans.find(|span| span.needs_runs)?.interval {
        Some(_) => {
            "a few runs can agree by chance, so fewer than 5 show only a change beyond twofold"
        }
        None => "a direct call's span varies from run to run, so one run shows only a large change",
    })
}

pub(super) fn flag_cell(time: Option<TimeChange>) -> Cell {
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
