//! The table of a call's phases.

use std::cmp::Reverse;
use std::io;

use itertools::Itertools;
use launchtrace_model::repeats::Repeat;
use launchtrace_model::summary::Phase;
use launchtrace_model::{Bounds, Call, Step};
use launchtrace_text::units;

use crate::render::{Column, Document, Table};
use crate::views::columns::{COUNTERS, StepColumn, StepFacts};
use crate::views::words;

/// Phases that are shown before the rest is left to `--all`.
const PHASES_SHOWN: usize = 16;
/// The longest kernels, whose medians are given for each phase. JSON has every step.
const KERNELS_SHOWN: usize = 4;

pub fn write(document: &mut Document, call: Call<'_>, phases: &[Phase]) -> io::Result<()> {
    let has_spans = phases.iter().any(|phase| phase.span.is_some());
    let has_grids = !phases.iter().map(|phase| phase.largest_grid).all_equal();
    let kernels = longest_kernels(call, phases);
    let mut columns = vec![
        Column::right("phase"),
        Column::right("count"),
        Column::right("span").headed_if(has_spans),
        Column::right("min–p95").headed_if(has_spans),
        Column::right("largest grid").headed_if(has_grids),
    ];
    columns.extend(
        kernels
            .iter()
            .map(|at| Column::right(format!("step {}", at + 1))),
    );
    let shown = document.layout.top(phases, PHASES_SHOWN);
    let rows = shown.iter().zip(1_usize..).map(|(phase, number)| {
        let spread = phase.span.map(|span| words::between(span.min, span.p95));
        let grid = phase.largest_grid.filter(|_| has_grids).map(units::dim3);
        let mut cells = vec![
            number.to_string(),
            units::times(phase.count),
            words::median(phase.span),
        ];
        cells.extend([spread, grid].map(Option::unwrap_or_default));
        cells.extend(
            kernels
                .iter()
                .map(|&at| words::median(phase.steps[at].time)),
        );
        cells
    });
    document.table(&Table::indented(columns).with_rows(rows))?;
    document.rest(phases.len(), shown.len())?;
    counters(document, call, shown)
}

/// A row for each kernel of each phase that has counters.
fn counters(document: &mut Document, call: Call<'_>, phases: &[Phase]) -> io::Result<()> {
    let mut rows = Vec::new();
    for (phase, number) in phases.iter().zip(1_usize..) {
        let steps = phase.steps.iter().enumerate();
        for (position, own) in steps.filter(|(_, own)| own.counters.is_some()) {
            let step = Step {
                counters: own.counters.clone(),
                grids: own.grid.map(Bounds::only),
                ..call.step(Repeat::once(position))
            };
            rows.push(([number, position + 1], StepFacts::alone(call.trace, step)));
        }
    }
    if rows.is_empty() {
        return Ok(());
    }
    let shown = document.layout.top(&rows, PHASES_SHOWN * KERNELS_SHOWN);
    let figures = StepColumn::present(COUNTERS, shown.iter().map(|(_, facts)| facts));
    let columns = ["phase", "step"].map(Column::right).into_iter();
    let table = Table::indented(columns.chain(figures.iter().map(StepColumn::column)));
    document.table(&table.with_rows(shown.iter().map(|(numbers, facts)| {
        let numbers = numbers.iter().map(usize::to_string);
        numbers.chain(figures.iter().map(|column| column.text(facts)))
    })))?;
    document.rest(rows.len(), shown.len())
}

/// The positions of the kernels that get a column. The span of a lone step is that step's time.
fn longest_kernels(call: Call<'_>, phases: &[Phase]) -> Vec<usize> {
    let is_kernel = |&at: &usize| call.trace.works[call.work_at(at)].launch().is_some();
    let timed = (0..phases[0].steps.len())
        .filter(is_kernel)
        .filter_map(|at| {
            let times = phases.iter().filter_map(|phase| phase.steps[at].time);
            Some((Reverse(times.map(|time| time.median).max()?), at))
        });
    let count = if call.length() > 1 { KERNELS_SHOWN } else { 0 };
    timed.k_smallest(count).map(|(_, at)| at).sorted().collect()
}
