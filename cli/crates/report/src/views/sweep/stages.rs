//! Each stage of a call in each configuration, as a table and as a plot.

use std::io;

use launchtrace_analysis::sweep::study::{Measured, Stage, StudiedCall};
use launchtrace_analysis::sweep::{ConfigurationId, Plan};
use launchtrace_model::Glob;
use launchtrace_text::units;
use rustc_hash::FxHashMap;

use super::calls::{MODES, modes, title};
use super::{parameter_cells, parameter_columns};
use crate::render::plot::{Bar, Part, Plot};
use crate::render::{Cell, Column, Document, Table};
use crate::views::columns::{STAGES, StepColumn, StepFacts};
use crate::views::compare::flag_cell;
use crate::views::words;

/// Rows that are shown before the rest is left to `--all`.
const ROWS_SHOWN: usize = 48;
/// The stages of one call that a table or a plot takes. JSON has them all.
const MAX_STAGES: usize = 200;

/// One stage of one configuration.
struct Row<'t> {
    /// The stage's place among those of all configurations.
    place: usize,
    name: String,
    configuration: ConfigurationId,
    facts: StepFacts<'t>,
    modes: [Option<Stage<'t>>; 2],
}

pub fn facts<'t>(measured: &Measured<'t>, stage: &Stage<'t>) -> StepFacts<'t> {
    let (trace, step) = (measured.call().trace, stage.step.clone());
    StepFacts::within(trace, step, stage.repeats, &measured.times)
}

fn rows<'t>(call: &StudiedCall<'t>, kernels: &[Glob]) -> Vec<Row<'t>> {
    // The second launch of a kernel in one configuration stands beside its second in the others.
    let (mut places, mut rows) = (FxHashMap::default(), FxHashMap::default());
    for entry in &call.entries {
        for (mode, measured) in entry.modes.iter().enumerate() {
            let mut seen: FxHashMap<String, usize> = FxHashMap::default();
            let Some(measured) = measured else { continue };
            for stage in measured.stages().take(MAX_STAGES) {
                let facts = facts(measured, &stage);
                let is_wanted = match facts.kernel() {
                    Some(kernel) => {
                        kernels.is_empty() || kernels.iter().any(|it| it.matches_kernel(kernel))
                    }
                    None => kernels.is_empty() && stage.step.time.is_some(),
                };
                if !is_wanted {
                    continue;
                }
                let name = stage.step.work.name(facts.trace);
                let earlier = *seen
                    .entry(name.clone())
                    .and_modify(|it| *it += 1)
                    .or_default();
                let (next, configuration) = (places.len(), entry.configuration);
                let place = *places.entry((name.clone(), earlier)).or_insert(next);
                let row = Row {
                    place,
                    name,
                    configuration,
                    facts,
                    modes: [None, None],
                };
                rows.entry((place, configuration)).or_insert(row).modes[mode] = Some(stage);
            }
        }
    }
    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by_key(|row| (row.place, row.configuration));
    rows
}

pub fn write(
    document: &mut Document,
    plan: &Plan,
    call: &StudiedCall<'_>,
    kernels: &[Glob],
) -> io::Result<()> {
    let (rows, modes) = (rows(call, kernels), modes(call));
    let shown = document.layout.top(&rows, ROWS_SHOWN);
    let figures = StepColumn::present(STAGES, shown.iter().map(|row| &row.facts));
    let mut columns = vec![Column::left("stage").flexible().templates()];
    columns.extend(parameter_columns(plan).chain(figures.iter().map(StepColumn::column)));
    for &mode in &modes {
        columns.extend([
            Column::right(MODES[mode].label()),
            Column::right("change").self_evident(),
        ]);
    }
    let cells = |(at, row): (usize, &Row)| {
        let is_first = at == 0 || shown[at - 1].place != row.place;
        let mut cells = vec![Cell::from(if is_first { &*row.name } else { "" })];
        cells.extend(parameter_cells(plan, row.configuration).map(Cell::from));
        cells.extend(figures.iter().map(|it| it.text(&row.facts).into()));
        cells.extend(
            modes
                .iter()
                .flat_map(|&mode| row.modes[mode].as_ref().map(time).unwrap_or_default()),
        );
        cells
    };
    let table = Table::indented(columns).with_rows(shown.iter().enumerate().map(cells));
    document.section(&format!("Stages of {}", title(call)), &table)?;
    document.rest(rows.len(), shown.len())?;
    if shown
        .iter()
        .any(|row| row.facts.step.counters.is_none() && row.facts.counters().is_some())
    {
        document
            .aside("A replay's counters are those of the direct call with the same launches.")?;
    }
    if super::calls::measured(call).any(|it| it.stages().nth(MAX_STAGES).is_some()) {
        document.aside(&format!(
            "Only a call's first {MAX_STAGES} stages are listed; --json has all."
        ))?;
    }
    Ok(())
}

fn time(stage: &Stage<'_>) -> [Cell; 2] {
    let rounds = words::bracket(stage.repeats, 0, 1);
    let time = format!("{rounds} {}", words::median(stage.step.time));
    [
        time.trim().into(),
        flag_cell(stage.change.map(|it| it.change)),
    ]
}

pub fn plot(plan: &Plan, call: &StudiedCall<'_>) -> Plot {
    let bar = |id, measured: &Measured<'_>| {
        let stages = measured
            .stages()
            .take(MAX_STAGES)
            .filter(|it| !it.step.work.is_sync());
        let parts = stages.filter_map(|stage| {
            Some(Part {
                name: stage.step.work.name(measured.call().trace),
                size: stage.step.time?.median.saturating_mul(stage.repeats as u64),
            })
        });
        Some(Bar {
            figure: units::duration(measured.times.span?.median),
            label: format!("{} · {}", plan.label(id), measured.call().mode().label()),
            parts: parts.collect(),
            dots: measured.spans(),
        })
    };
    let bars = call.entries.iter().flat_map(|entry| {
        let modes = entry.modes.iter().flatten();
        modes.filter_map(|measured| bar(entry.configuration, measured))
    });
    Plot {
        caption: "The stages' times end to end, with a dot for each run's span".to_owned(),
        bars: bars.collect(),
    }
}
