//! Each stage of a call in each configuration, as a table and as a plot.

use std::collections::BTreeMap;
use std::io;

use indexmap::IndexMap;
use launchtrace_analysis::sweep::study::{MODES, Measured, Stage, StudiedCall};
use launchtrace_analysis::sweep::{ConfigurationId, Plan};
use launchtrace_model::{Glob, Mode};
use launchtrace_text::units;
use rustc_hash::FxHashMap;

use super::cells::{modes, parameter_cells, parameter_columns, title};
use crate::render::plot::{Bar, Part, Plot};
use crate::render::{Cell, Column, Document, Table};
use crate::views::columns::{STAGES, StepColumn, StepFacts};
use crate::views::compare::words::flag_cell;
use crate::views::words;

/// Rows that are shown before the rest is left to `--all`.
const ROWS_SHOWN: usize = 48;
/// The stages of one call that a table or a plot takes. JSON has them all.
const MAX_STAGES: usize = 200;

/// One stage of one configuration.
struct ListedStage<'t> {
    /// The stage's name, in the first of its rows.
    name: String,
    configuration: ConfigurationId,
    facts: StepFacts<'t>,
    /// The time and its change in each of [`MODES`].
    times: [[Cell; 2]; 2],
}

/// The rows of the stages of these `kernels`, or without any, of all that were timed.
fn listed<'t>(call: &StudiedCall<'t>, kernels: &[Glob]) -> Vec<ListedStage<'t>> {
    let is_wanted = |facts: &StepFacts| match facts.kernel() {
        Some(kernel) if !kernels.is_empty() => {
            kernels.iter().any(|glob| glob.matches_kernel(kernel))
        }
        kernel => kernels.is_empty() && (kernel.is_some() || facts.step.time.is_some()),
    };
    // The second launch of a kernel in one configuration stands beside its second in the others.
    let mut stages: IndexMap<_, BTreeMap<_, _>> = IndexMap::new();
    for measured @ &Measured { configuration, .. } in &call.measured {
        let mut seen = FxHashMap::default();
        for stage in measured.stages().take(MAX_STAGES) {
            let time = time(&stage);
            let facts = StepFacts::alone(measured.call().trace, stage.step);
            if !is_wanted(&facts) {
                continue;
            }
            let name = facts.step.work.name(facts.trace);
            let earlier = *seen
                .entry(name.clone())
                .and_modify(|count| *count += 1)
                .or_insert(0);
            let rows = stages.entry((name.clone(), earlier)).or_default();
            let name = if rows.is_empty() { name } else { String::new() };
            let row = rows.entry(configuration).or_insert(ListedStage {
                name,
                configuration,
                facts,
                times: Default::default(),
            });
            row.times[usize::from(measured.call().mode() == Mode::Replay)] = time;
        }
    }
    stages
        .into_values()
        .flat_map(BTreeMap::into_values)
        .collect()
}

fn time(stage: &Stage<'_>) -> [Cell; 2] {
    let rounds = words::bracket(stage.repeats, 0, 1);
    let time = format!("{rounds} {}", words::median(stage.step.time));
    [time.trim().into(), flag_cell(stage.change)]
}

pub fn write(
    document: &mut Document,
    plan: &Plan,
    call: &StudiedCall<'_>,
    kernels: &[Glob],
) -> io::Result<()> {
    let all = listed(call, kernels);
    let shown = document.layout.top(&all, ROWS_SHOWN);
    let mut facts = shown.iter().map(|stage| &stage.facts);
    let figures = StepColumn::present(STAGES, facts.clone());
    let modes = modes(call);
    let mut columns = vec![Column::left("stage").flexible().templates()];
    columns.extend(parameter_columns(plan).chain(figures.iter().map(StepColumn::column)));
    for &mode in &modes {
        columns.push(Column::right(MODES[mode].label()));
        columns.push(Column::right("change").self_evident());
    }
    let table = Table::indented(columns).with_rows(shown.iter().map(|stage| {
        let mut cells = vec![Cell::from(&stage.name)];
        cells.extend(parameter_cells(plan, stage.configuration));
        cells.extend(
            figures
                .iter()
                .map(|column| column.text(&stage.facts).into()),
        );
        cells.extend(modes.iter().flat_map(|&mode| stage.times[mode].clone()));
        cells
    }));
    document.section(&format!("Stages of {}", title(call)), &table)?;
    document.rest(all.len(), shown.len())?;
    if facts.any(|facts| facts.step.counters.is_none() && facts.counters().is_some()) {
        document
            .aside("A replay's counters are those of the direct call with the same launches.")?;
    }
    if (call.measured.iter()).any(|measured| measured.stages().nth(MAX_STAGES).is_some()) {
        document.aside(&format!(
            "Only a call's first {MAX_STAGES} stages are listed; --json has all."
        ))?;
    }
    Ok(())
}

pub fn plot(plan: &Plan, call: &StudiedCall<'_>) -> Plot {
    let bar = |measured: &Measured<'_>| {
        let call = measured.call();
        let parts = measured.stages().take(MAX_STAGES).filter_map(|stage| {
            let time = stage.step.time.filter(|_| !stage.step.work.is_sync())?;
            Some(Part {
                name: stage.step.work.name(call.trace),
                size: time.median.saturating_mul(stage.repeats as u64),
            })
        });
        Some(Bar {
            figure: units::duration(measured.times.span?.median),
            label: format!(
                "{} · {}",
                plan.label(measured.configuration),
                call.mode().label()
            ),
            parts: parts.collect(),
            dots: measured.spans(),
        })
    };
    Plot {
        caption: "The stages' times end to end, with a dot for each run's span".to_owned(),
        bars: call.measured.iter().filter_map(bar).collect(),
    }
}
