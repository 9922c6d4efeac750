//! Each stage of a call in each configuration, as a table and as a plot.

use std::collections::BTreeMap;
use std::{io, iter};

use indexmap::IndexMap;
use itertools::Itertools;
use launchtrace_analysis::sweep::study::{MODES, Measured, Stage, StageKey, StudiedCall};
use launchtrace_analysis::sweep::{ConfigurationId, Plan};
use launchtrace_model::{Glob, Mode};
use rustc_hash::FxHashSet;

use super::cells::{modes, parameter_cells, parameter_columns, title, varying};
use crate::render::plot::{Bar, Part, Plot, Unit};
use crate::render::{Cell, Column, Document, Table};
use crate::views::columns::{EXCESS, STAGES, StepColumn, StepFacts};
use crate::views::compare::words::flag_cell;
use crate::views::words;

/// Rows that are shown before the rest is left to `--all`.
const ROWS_SHOWN: usize = 48;
/// The stages of one call that a table or a plot takes. JSON has them all.
const MAX_STAGES: usize = 200;
/// A smaller excess of instructions is no difference.
const LEAST_EXCESS: f64 = 0.02;

/// One stage of one configuration.
struct ListedStage<'t> {
    baseline: ConfigurationId,
    facts: StepFacts<'t>,
    differs: bool,
    /// The median, and the cells of the time and its change, in each of [`MODES`].
    medians: [Option<u64>; 2],
    times: [[Cell; 2]; 2],
}

/// The second launch of a kernel in one configuration stands beside its second in the others.
type Stages<'t> = IndexMap<StageKey, BTreeMap<ConfigurationId, ListedStage<'t>>>;

/// The stages of these `kernels`, or without any, all that were timed.
fn listed<'t>(call: &StudiedCall<'t>, kernels: &[Glob]) -> Stages<'t> {
    let is_wanted = |facts: &StepFacts| match facts.kernel() {
        Some(kernel) if !kernels.is_empty() => {
            kernels.iter().any(|glob| glob.matches_kernel(kernel))
        }
        kernel => kernels.is_empty() && (kernel.is_some() || facts.step.time.is_some()),
    };
    let mut stages = Stages::new();
    for measured in &call.measured {
        let mode = usize::from(measured.call().mode() == Mode::Replay);
        for stage in measured.stages().take(MAX_STAGES) {
            let (cells, median) = (time(&stage), stage.step.time.map(|time| time.median));
            let facts = StepFacts::alone(measured.call().trace, stage.step);
            if !is_wanted(&facts) {
                continue;
            }
            let excess = facts
                .counters()
                .and_then(|counters| counters.excess_instructions);
            let row = (stages
                .entry(stage.key)
                .or_default()
                .entry(measured.configuration))
            .or_insert(ListedStage {
                baseline: measured.baseline,
                facts,
                differs: false,
                medians: [None; 2],
                times: Default::default(),
            });
            row.differs |= stage.differs || excess >= Some(LEAST_EXCESS);
            (row.medians[mode], row.times[mode]) = (median, cells);
        }
    }
    stages
}

fn time(stage: &Stage<'_>) -> [Cell; 2] {
    let rounds = words::bracket(stage.repeats, 0, 1);
    let time = format!("{rounds} {}", words::median(stage.step.time));
    [time.trim().into(), flag_cell(stage.change)]
}

/// A stage gets a row for each configuration among those, with one baseline, in which it differs. A
/// stage that differs nowhere gets one line. `explains` says that no table of stages has come before.
pub fn write(
    document: &mut Document,
    plan: &Plan,
    call: &StudiedCall<'_>,
    kernels: &[Glob],
    explains: bool,
) -> io::Result<()> {
    let stages = listed(call, kernels);
    let shows_all = document.layout.all || plan.configurations().len() == 1;
    let (mut rows, mut steady) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
    for ((name, _), all) in &stages {
        let differing = all.values().filter(|row| row.differs);
        let varied = FxHashSet::from_iter(differing.map(|row| row.baseline));
        let is_chosen = !kernels.is_empty() && varied.is_empty();
        let is_shown = |row: &ListedStage| shows_all || is_chosen || varied.contains(&row.baseline);
        if all.values().any(is_shown) {
            let names = [&**name].into_iter().chain(iter::repeat(""));
            rows.extend(names.zip(all.iter().filter(|(_, row)| is_shown(row))));
        } else {
            let kernel = all.values().find_map(|row| row.facts.kernel());
            let name = kernel.map_or(name, |kernel| &kernel.names.base_name);
            steady.entry(name).or_default().extend(all);
        }
    }
    let shown = document.layout.top(&rows, ROWS_SHOWN);
    let mut facts = shown.iter().map(|(_, (_, stage))| &stage.facts);
    let figures = StepColumn::present(STAGES, facts.clone());
    let modes = modes(call);
    let mut columns = vec![Column::left("stage").flexible().templates()];
    columns.extend(parameter_columns(plan).chain(figures.iter().map(StepColumn::column)));
    for &mode in &modes {
        columns.push(Column::right(MODES[mode].label()));
        columns.push(Column::right("change").self_evident());
    }
    let table = Table::indented(columns).with_rows(shown.iter().map(|&(name, (&id, stage))| {
        let mut cells = vec![Cell::from(name)];
        cells.extend(parameter_cells(plan, id));
        cells.extend(
            figures
                .iter()
                .map(|column| column.text(&stage.facts).into()),
        );
        cells.extend(modes.iter().flat_map(|&mode| stage.times[mode].clone()));
        cells
    }));
    if !stages.is_empty() {
        document.heading(&format!("Stages of {}", title(call)))?;
    }
    if !table.is_empty() {
        document.table(&table)?;
    }
    document.rest(rows.len(), shown.len())?;
    if explains && figures.iter().any(|column| column.name == EXCESS.name) {
        document.aside(
            "Excess is the share of a stage's instructions that its leanest configuration does without. \
             On the same input, that is idle work.",
        )?;
    }
    write_steady(document, plan, &steady)?;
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

/// Lists the stages that differ nowhere with their times, under the values that their configurations share.
fn write_steady(
    document: &mut Document,
    plan: &Plan,
    steady: &IndexMap<&String, Vec<(&ConfigurationId, &ListedStage<'_>)>>,
) -> io::Result<()> {
    let mut by_owner = IndexMap::<_, Vec<_>>::new();
    for (name, rows) in steady {
        let shared = varying(plan).map(|name| {
            let mut values = rows.iter().map(|&(&id, _)| plan.value(id, name));
            Some(format!("{name}={}", values.all_equal_value().ok()?))
        });
        let times = words::range_of(
            rows.iter()
                .filter_map(|(_, row)| row.medians[0].or(row.medians[1])),
        );
        let owner = words::joined(shared, " ")
            .map_or("Steady".to_owned(), |values| format!("With {values}"));
        by_owner
            .entry(owner)
            .or_default()
            .push(times.map_or(name.to_string(), |times| format!("{name} {times}")));
    }
    for (owner, stages) in by_owner {
        let shown = document.layout.top(&stages, ROWS_SHOWN / 4);
        document.aside(&format!("{owner}: {}", shown.join(", ")))?;
        document.rest(stages.len(), shown.len())?;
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
            whole: measured.times.span?.median,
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
        caption: "The stages' times end to end, with a tick under each bar for each run's span",
        unit: Unit::Nanoseconds,
        bars: call.measured.iter().filter_map(bar).collect(),
    }
}
