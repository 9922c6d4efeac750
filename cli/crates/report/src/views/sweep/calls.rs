//! For each call, a row for each configuration, and the diffs where their steps differ.

use std::cmp::Reverse;
use std::hash::Hash;
use std::io;

use anstyle::Style;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use launchtrace_analysis::compare::Diff;
use launchtrace_analysis::rank::Rank;
use launchtrace_analysis::sweep::study::{MODES, Measured, Standing, StudiedCall, Study};
use launchtrace_analysis::sweep::{ConfigurationId, Plan};
use launchtrace_model::Totals;
use launchtrace_text::units;

use super::cells::{among, modes, parameter_cells, parameter_columns, title, varying};
use super::{answer, stages};
use crate::render::document::INDENT;
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::compare::steps;
use crate::views::compare::words::{interval_cell, lack_of_runs, span};
use crate::views::{account, words};

// What is shown before the rest is left to `--all`: calls, and of each its diffs and rows of phases.
const CALLS_SHOWN: usize = 8;
const DIFFS_SHOWN: usize = 3;
const DIVIDED_SHOWN: usize = 2;
const PHASES_SHOWN: usize = 24;

/// Writes a table for each call that there is room for, and returns those calls.
pub fn write<'s, 't>(
    document: &mut Document,
    study: &'s Study<'t>,
) -> io::Result<Vec<&'s StudiedCall<'t>>> {
    let plan = &study.directory.plan;
    let mut calls = Vec::from_iter(&study.calls);
    if calls.is_empty() && !study.results.runs.is_empty() {
        document.gap()?;
        document.paragraph("", "No selected call launched a kernel.", style::WARNING)?;
    }
    if calls.len() > document.layout.limit(CALLS_SHOWN) {
        let rank = |measured: &Measured| Rank::of([measured.call()]);
        calls.sort_by_cached_key(|call| call.measured.iter().map(rank).min());
        let all = units::number(calls.len() as u64);
        document.note(&format!(
            "The {CALLS_SHOWN} largest of {all} calls; --all shows all, and --only GLOB selects."
        ))?;
        calls.truncate(CALLS_SHOWN);
    }
    answer::write(document, study, &calls)?;
    for (position, call) in calls.iter().enumerate() {
        document.section(&title(call), &overview(plan, call))?;
        if position == 0 && plan.configurations().len() > 1 {
            let baseline = baseline(study);
            document.aside(&format!(
                "Times are medians over traced runs, and changes are from {baseline}. A change has its 99% interval in \
                 brackets, and ≈ says that the runs show none. ★ is the best, and ☆ cannot be told from it. \
                 Gaps are the part of the span with no kernel running."
            ))?;
        }
        divided_changes(document, plan, call)?;
        phases(document, plan, call)?;
        document.plot(|| stages::plot(plan, call))?;
    }
    let measured = calls.iter().flat_map(|call| &call.measured);
    if let Some(lack) = lack_of_runs(measured.filter_map(|measured| measured.change)) {
        document.note(&format!(
            "{lack}; for a verdict, repeat the sweep with --runs 5"
        ))?;
    }
    Ok(calls)
}

/// `backend=cub with the same bits`
fn baseline(study: &Study<'_>) -> String {
    let (plan, baseline) = (&study.directory.plan, study.baseline);
    let id = baseline.of(plan, ConfigurationId(0));
    let (fixed, free): (Vec<_>, Vec<_>) = varying(plan).partition(|name| baseline.fixes(name));
    let setting = |name| format!("{name}={}", plan.value(id, name));
    let fixed = fixed.into_iter().map(setting).join(" ");
    match &*free.join(", ") {
        "" => fixed,
        free => format!("{fixed} with the same {free}"),
    }
}

fn overview(plan: &Plan, call: &StudiedCall<'_>) -> Table {
    let modes = modes(call);
    let has = |holds: &dyn Fn(&Measured<'_>) -> bool| call.measured.iter().any(holds);
    let has_waits = has(&|measured| measured.call().totals().syncs > 0);
    let has_queries = has(&|measured| measured.times.queries.is_some_and(|time| time.median > 0));
    let mut columns = Vec::from_iter(parameter_columns(plan));
    columns.push(Column::right("kernels").optional());
    columns.extend(has_waits.then(|| Column::right("waits").optional()));
    for &mode in &modes {
        columns.push(Column::right(MODES[mode].label()));
        columns.push(Column::left("best").self_evident());
        columns.push(Column::right("change").self_evident());
        if mode == modes[0] {
            columns.extend(["gaps", "host"].map(|heading| Column::right(heading).optional()));
            columns.extend(has_queries.then(|| Column::right("queries").optional()));
        }
    }
    Table::indented(columns).with_rows(call.by_configuration().map(|(id, by_mode)| {
        // A replay that has other steps than the direct call gives its count after a slash.
        let count = |pick: fn(Totals) -> u64| {
            let totals = by_mode
                .iter()
                .flatten()
                .map(|measured| measured.call().totals());
            Cell::from(totals.map(pick).dedup().map(units::number).join("/"))
        };
        let mut cells = Vec::from_iter(parameter_cells(plan, id));
        cells.push(count(|totals| totals.kernels));
        cells.extend(has_waits.then(|| count(|totals| totals.syncs)));
        for &mode in &modes {
            cells.extend(by_mode[mode].map(verdict).unwrap_or_default());
            if mode == modes[0] {
                let figures = by_mode[mode].map(|measured| {
                    let gaps = measured.idle_share().map(words::percent);
                    let [host, queries] =
                        [measured.times.host, measured.times.queries].map(words::median);
                    [gaps.unwrap_or_default(), host, queries].map(Cell::from)
                });
                let [gaps, host, queries] = figures.unwrap_or_default();
                cells.extend([gaps, host]);
                cells.extend(has_queries.then_some(queries));
            }
        }
        cells
    }))
}

fn verdict(measured: &Measured<'_>) -> [Cell; 3] {
    let standing = match measured.standing {
        Some(Standing::Best) => "★",
        Some(Standing::Tied) => "☆",
        None => "",
    };
    [
        span(&measured.pooled)
            .as_deref()
            .unwrap_or("untimed")
            .into(),
        Cell::styled(standing, style::GOOD),
        match measured.configuration == measured.baseline {
            true => Cell::styled("baseline", style::DIM),
            false => interval_cell(measured.change),
        },
    ]
}

/// The changes of span that do not lie in the work alone, each in its parts.
fn divided_changes(document: &mut Document, plan: &Plan, call: &StudiedCall<'_>) -> io::Result<()> {
    let changed = call.measured.iter().filter(|measured| {
        measured
            .change
            .is_some_and(|change| change.is_beyond_spread())
    });
    let lines = Vec::from_iter(changed.filter_map(|measured| {
        let parts = account::change(&measured.diff.as_ref()?.span_parts()?)?;
        Some(format!(
            "{}, {}: {parts}",
            plan.label(measured.configuration),
            measured.call().mode().label()
        ))
    }));
    let shown = document.layout.top(&lines, DIVIDED_SHOWN);
    shown.iter().try_for_each(|line| document.aside(line))?;
    document.rest(lines.len(), shown.len())
}

/// A call that has phases has no one span, so each phase is set against the baseline's.
fn phases(document: &mut Document, plan: &Plan, call: &StudiedCall<'_>) -> io::Result<()> {
    let mut all = Vec::new();
    for measured in &call.measured {
        let numbered = (1_usize..).zip(&measured.phases);
        all.extend(numbered.map(|(number, pair)| (number, measured, pair)));
    }
    all.sort_by_key(|(number, ..)| *number);
    let shown = document.layout.top(&all, PHASES_SHOWN);
    let mut columns = vec![Column::right("phase")];
    columns.extend(parameter_columns(plan));
    columns.extend([Column::left("mode"), Column::right("span")]);
    columns.push(Column::right("change").self_evident());
    let table = Table::indented(columns).with_rows(shown.iter().map(|(number, measured, pair)| {
        let mut cells = vec![Cell::from(number.to_string())];
        cells.extend(parameter_cells(plan, measured.configuration));
        cells.push(measured.call().mode().label().into());
        let span = words::median(pair.new.as_ref().and_then(|phase| phase.span));
        cells.extend([span.into(), interval_cell(pair.span)]);
        cells
    }));
    document.section(&format!("Phases of {}", title(call)), &table)?;
    document.rest(all.len(), shown.len())
}

/// Calls and configurations that differ from their baselines in the same way share a diff. Where two
/// calls have no kernel in common, their stages have said all.
pub fn diffs(document: &mut Document, plan: &Plan, calls: &[&StudiedCall<'_>]) -> io::Result<()> {
    let mut distinct = IndexMap::new();
    let keeps_kernel = |diff: &&Diff| {
        document.layout.all
            || diff
                .blocks()
                .any(|block| block.steps.iter().any(|pair| pair.kernel_match.is_some()))
    };
    for measured in calls.iter().flat_map(|call| &call.measured) {
        if let Some(diff) = measured.diff_of_steps().filter(keeps_kernel) {
            let (.., users) =
                distinct
                    .entry(outline(diff))
                    .or_insert((measured, diff, IndexSet::new()));
            users.insert(measured.configuration);
        }
    }
    let mut distinct = Vec::from_iter(distinct.into_values());
    distinct.sort_by_key(|(.., users)| Reverse(users.len()));
    let shown = document.layout.top(&distinct, DIFFS_SHOWN);
    for (first, diff, users) in shown {
        let [old, new] = [
            plan.label(first.baseline),
            among(plan, users.iter().copied()),
        ];
        let mode = first.call().mode().label();
        document.gap()?;
        let heading = format!(
            "Steps of {} ({mode}) from A, {old}, to B, {new}:",
            first.call().title()
        );
        document.paragraph(INDENT, &heading, Style::new())?;
        steps::write(document, diff)?;
    }
    document.rest(distinct.len(), shown.len())
}

/// What a diff's table shows, apart from figures.
fn outline(diff: &Diff<'_>) -> impl Hash + Eq + use<> {
    let [old, new] = diff.calls();
    let steps = diff.blocks().flat_map(|block| {
        block.steps.into_iter().map(move |pair| {
            let names = [(old, pair.old), (new, pair.new)]
                .map(|(call, step)| Some(step?.work.name(call.trace)));
            (names, pair.changes, block.repeats)
        })
    });
    Vec::from_iter(steps)
}
