//! The tables of a call's steps.

use std::io;

use indexmap::IndexMap;
use itertools::Itertools;
use launchtrace_model::{Bounds, Call, CallTimes, Kernel, Source};
use launchtrace_text::units;
use rustc_hash::FxHashSet;

use super::hints::Hints;
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::columns::{self, StepColumn, StepFacts};
use crate::views::words;

/// Rows that are shown before the rest is left to `--all`.
const STEPS_SHOWN: usize = 40;
/// Cells of the timeline, and the fewest that it shrinks to so that names stay whole.
const BAR: usize = 8;
const LEAST_BAR: usize = 4;
/// The trace's first kernels that a cut name is kept apart from.
const MAX_RIVALS: usize = 2000;

/// A step with its place in the table.
#[derive(Clone)]
struct ListedStep<'t> {
    facts: StepFacts<'t>,
    number: String,
    /// The step's part of the bracket around a repeating block.
    bracket: String,
    /// The step's own line, unless all the call's steps have the same.
    line: String,
}

pub fn write<'t>(
    document: &mut Document,
    call: Call<'t>,
    is_spread: bool,
    with_details: bool,
    hints: Hints,
) -> io::Result<()> {
    let times = &call.times();
    let mut all = call.blocks().flat_map(|block| {
        let (length, repeats) = (block.steps.len(), block.repeats);
        let steps = StepFacts::of_block(call, block, times).into_iter();
        steps.enumerate().map(move |(at, facts)| ListedStep {
            number: (facts.step.position + 1).to_string(),
            bracket: words::bracket(repeats, at, length),
            line: facts
                .step
                .source
                .filter(|source| source.line.is_some())
                .map_or(String::new(), Source::to_string),
            facts,
        })
    });
    let mut rows = Vec::from_iter(all.by_ref().take(document.layout.limit(STEPS_SHOWN)));
    let own = call.sources().first().map(ToString::to_string);
    if rows
        .iter()
        .all(|row| row.line.is_empty() || Some(&row.line) == own.as_ref())
    {
        rows.iter_mut().for_each(|row| row.line.clear());
    }
    let streams = if call.has_several_streams() {
        columns::STREAMS
    } else {
        &[]
    };
    let figures = [streams, columns::STEPS].concat();
    document.table(&match is_spread {
        true => overview(&rows, &figures, None),
        false => fitted(&rows, &figures, times, document.layout.width),
    })?;
    if let Some(next) = all.next() {
        let rest = (call.length() - next.facts.step.position) as u64;
        let rest = units::count(rest, "more step");
        document.aside(&format!("… and {rest}; {}", hints.how_to_see_all()))?;
    }
    notes(document, &rows)?;
    let mut in_phases = call.phases().into_iter().flat_map(|phase| phase.steps);
    if in_phases.all(|step| step.counters.is_none()) {
        document.table_apart(&counters(&rows))?;
    }
    if with_details {
        let is_timed = |facts: &StepFacts| facts.step.time.is_some();
        document.table_apart(&details(&rows, columns::SPREAD, is_timed))?;
        document.table_apart(&details(&rows, columns::LIMITS, |facts| {
            facts.launch().is_some()
        }))?;
        if rows.iter().any(|row| row.facts.step.gap_holds_untimed) {
            let note = "* an untimed memset or copy lies in this gap; --timing all times those too";
            document.aside(note)?;
        }
    }
    Ok(())
}

/// Names the steps of one table. Template arguments that all its kernels end with are given once,
/// in the heading, to leave room for the names.
struct Names<'t> {
    shared_arguments: &'t str,
    /// The names in other tables that might be cut to one of its own.
    rivals: Vec<String>,
}

impl<'t> Names<'t> {
    fn new(rows: &[ListedStep<'t>]) -> Self {
        let kernels = || rows.iter().filter_map(|row| row.facts.kernel());
        let arguments = |kernel: &'t Kernel| kernel.name.strip_prefix(&kernel.names.base_name);
        let common = kernels().map(arguments).all_equal_value().ok().flatten();
        let shared = common.filter(|list| list.starts_with('<') && kernels().count() > 1);
        let starts = FxHashSet::from_iter(kernels().map(start_of));
        let all = rows
            .iter()
            .take(1)
            .flat_map(|row| row.facts.trace.kernels.values());
        let rivals = all
            .take(MAX_RIVALS)
            .filter(|kernel| starts.contains(start_of(kernel)));
        let as_shown = |kernel: &'t Kernel| match shared.and(arguments(kernel)) {
            Some(arguments) => format!("step {arguments}"),
            None => kernel.name.clone(),
        };
        Names {
            shared_arguments: shared.unwrap_or(""),
            rivals: rivals.map(as_shown).collect(),
        }
    }

    fn column(&self) -> Column {
        Column::left(format!("step {}", self.shared_arguments).trim_end())
            .flexible()
            .among(self.rivals.clone())
    }

    fn of(&self, step: &StepFacts<'_>) -> String {
        let label = step.label();
        let short = label.strip_suffix(self.shared_arguments);
        short.unwrap_or(&label).to_owned()
    }
}

/// What is left of a name however it is cut.
fn start_of(kernel: &Kernel) -> &[u8] {
    &kernel.name.as_bytes()[..kernel.name.len().min(8)]
}

fn fitted(
    rows: &[ListedStep<'_>],
    figures: &[StepColumn],
    times: &CallTimes,
    width: usize,
) -> Table {
    let with_bar = |cells| overview(rows, figures, Some((times, cells)));
    let full = with_bar(BAR);
    if !(1..=BAR - LEAST_BAR).contains(&full.excess(width)) {
        return full;
    }
    let mut shorter = (LEAST_BAR..BAR).rev().map(with_bar);
    let fitting = shorter.find(|table| table.excess(width) == 0);
    fitting.unwrap_or(full)
}

/// `timeline` has the call's times and the cells of its bars. A call that has phases has no one
/// timeline, and no median that would stand for them all.
fn overview(
    rows: &[ListedStep<'_>],
    figures: &[StepColumn],
    timeline: Option<(&CallTimes, usize)>,
) -> Table {
    let names = Names::new(rows);
    let mut figures = StepColumn::present(figures, rows.iter().map(|row| &row.facts));
    let median = (figures.iter_mut()).find(|column| column.name == columns::MEDIAN.name);
    if let Some(median) = median.filter(|_| timeline.is_none()) {
        *median = columns::MIN_TO_P95;
    }
    let has_lines = rows.iter().any(|row| !row.line.is_empty());
    let has_brackets = rows.iter().any(|row| !row.bracket.is_empty());
    let mut columns = vec![Column::right("#")];
    columns.extend(has_brackets.then(|| Column::right("")));
    columns.push(names.column());
    columns.extend(has_lines.then(|| Column::left("line")));
    columns.extend(figures.iter().map(StepColumn::column));
    columns.push(Column::left("").optional().text_only());
    let cells = |row @ ListedStep { facts, .. }: &ListedStep| {
        let mut cells = vec![Cell::styled(&row.number, style::DIM)];
        cells.extend(has_brackets.then(|| Cell::from(&row.bracket)));
        cells.push(match facts.launch() {
            Some(_) => names.of(facts).into(),
            None => Cell::styled(names.of(facts), style::DIM),
        });
        cells.extend(has_lines.then(|| Cell::from(&row.line)));
        cells.extend(figures.iter().map(|column| column.text(facts).into()));
        let bar = timeline.and_then(|(times, cells)| bar(facts, times, cells));
        cells.extend(bar.map(Cell::from));
        cells
    };
    Table::indented(columns).with_rows(rows.iter().map(cells))
}

/// Where the step lies in the call's span. A repeated step shows its first round.
fn bar(StepFacts { step, .. }: &StepFacts<'_>, times: &CallTimes, cells: usize) -> Option<String> {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let span = u128::from(times.span.filter(|span| span.median > 0)?.median);
    let eighths =
        |time: u64| (u128::from(time) * 8 * cells as u128 / span).min(8 * cells as u128) as usize;
    let start = (eighths(step.offset?) / 8).min(cells - 1);
    let length = eighths(step.time?.median).clamp(1, 8 * (cells - start));
    let bar = if step.work.is_sync() {
        "░".repeat(length.div_ceil(8))
    } else {
        "█".repeat(length / 8) + EIGHTHS[length % 8]
    };
    Some(" ".repeat(start) + &bar)
}

/// Gives each note once, with the steps that it holds for.
fn notes(document: &mut Document, rows: &[ListedStep<'_>]) -> io::Result<()> {
    let mut steps_by_note: IndexMap<String, Vec<&str>> = IndexMap::new();
    for row in rows {
        for note in row.facts.notes() {
            steps_by_note.entry(note).or_default().push(&row.number);
        }
    }
    steps_by_note.iter().try_for_each(|(note, steps)| {
        let noun = if steps.len() == 1 { "step" } else { "steps" };
        document.aside(&format!("{noun} {}: {note}", steps.join(", ")))
    })
}

/// A table of more `figures`, for the steps that they apply to.
fn details(
    rows: &[ListedStep<'_>],
    figures: &[StepColumn],
    applies: fn(&StepFacts) -> bool,
) -> Table {
    let names = Names::new(rows);
    let figures = StepColumn::present(figures, rows.iter().map(|row| &row.facts));
    let columns = [Column::right("#"), names.column()].into_iter();
    let rows = rows.iter().filter(|row| applies(&row.facts)).map(|row| {
        let figures = figures.iter().map(|column| column.text(&row.facts));
        let start = [row.number.clone(), names.of(&row.facts)];
        start.into_iter().chain(figures)
    });
    Table::indented(columns.chain(figures.iter().map(StepColumn::column))).with_rows(rows)
}

/// Where a step was measured at only one of its sizes, this table gives the grids.
fn counters(rows: &[ListedStep<'_>]) -> Table {
    let mut measured = rows.to_vec();
    let mut measured_grid = None;
    for ListedStep { facts, .. } in &mut measured {
        let counters = facts.step.own_or_direct_counters();
        if let Some(grid) = counters
            .and_then(|counters| counters.grid)
            .filter(|_| facts.counters().is_none())
        {
            facts.step.grids = Some(Bounds::only(grid));
            measured_grid = Some(columns::MEASURED_GRID);
        }
    }
    let figures = [measured_grid.as_slice(), columns::COUNTERS].concat();
    details(&measured, &figures, |facts| facts.counters().is_some())
}
