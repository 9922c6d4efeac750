//! For each call, a row for each configuration, and the diffs where their steps differ.

use std::cmp::Reverse;
use std::io;

use anstyle::Style;
use launchtrace_analysis::sweep::study::{Entry, Measured, Standing, StudiedCall};
use launchtrace_analysis::sweep::{ConfigurationId, Plan, Study};
use launchtrace_model::{Mode, Totals};
use launchtrace_text::units;
use launchtrace_text::units::few;

use super::{Detail, among, parameter_cells, parameter_columns, stages};
use crate::render::document::INDENT;
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::compare::{judgement_cell, lack_of_runs, steps};
use crate::views::{rank, words};

/// Calls that are shown before the rest is left to `--all`, and the same for the diffs of one.
const CALLS_SHOWN: usize = 8;
const DIFFS_SHOWN: usize = 3;
/// The same for the rows of one call's phases.
const PHASES_SHOWN: usize = 24;
pub const MODES: [Mode; 2] = [Mode::Direct, Mode::Replay];

pub fn write(document: &mut Document, study: &Study<'_>, detail: Detail<'_>) -> io::Result<()> {
    let (plan, mut calls) = (&study.directory.plan, Vec::from_iter(&study.calls));
    if calls.is_empty() && !study.findings.runs.is_empty() {
        document.gap()?;
        return document.paragraph("", "No selected call launched a kernel.", style::WARNING);
    }
    if calls.len() > document.layout.limit(CALLS_SHOWN) {
        calls.sort_by_cached_key(|call| measured(call).map(|it| rank(it.call())).min());
        let all = units::number(calls.len() as u64);
        document.note(&format!(
            "The {CALLS_SHOWN} largest of {all} calls; --all shows all, and --only GLOB selects."
        ))?;
        calls.truncate(CALLS_SHOWN);
    }
    for call in &calls {
        document.section(&title(call), &overview(plan, call))?;
        phases(document, plan, call)?;
        document.plot(|| stages::plot(plan, call))?;
    }
    if !calls.is_empty() && plan.configurations().len() > 1 {
        document.gap()?;
        let baseline = study.baseline.describe(plan);
        document.note(&format!(
            "Spans are medians over runs, and changes are from {baseline}. A change has its 99% interval in \
             brackets, and where the runs show none the interval stands alone. ★ is the best, and ☆ cannot be told from it. \
             Idle is the part of the span with no kernel running."
        ))?;
    }
    let changes = calls
        .iter()
        .flat_map(|call| measured(call))
        .filter_map(|it| it.change);
    if let Some(lack) = lack_of_runs(changes) {
        document.note(&format!(
            "{lack}; for a verdict, repeat the sweep with --runs 5"
        ))?;
    }
    for call in calls.iter().filter(|_| !detail.summary) {
        stages::write(document, plan, call, detail.kernels)?;
        diffs(document, plan, call)?;
    }
    Ok(())
}

pub fn measured<'c, 't>(call: &'c StudiedCall<'t>) -> impl Iterator<Item = &'c Measured<'t>> {
    call.entries.iter().flat_map(|it| it.modes.iter().flatten())
}

/// The positions in [`MODES`] of those in which some configuration made the call.
pub fn modes(call: &StudiedCall<'_>) -> Vec<usize> {
    let occurs = |&mode: &usize| call.entries.iter().any(|it| it.modes[mode].is_some());
    (0..MODES.len()).filter(occurs).collect()
}

/// `skewed › cub::sort, lrb::sort`, with the ranges that all share given once.
pub fn title(call: &StudiedCall<'_>) -> String {
    let first = measured(call).next().map(Measured::call);
    let name = first.map_or("", |it| it.name());
    let path = call.titles[0].strip_suffix(name).unwrap_or("");
    let names: Option<Vec<_>> = call.titles.iter().map(|it| it.strip_prefix(path)).collect();
    names.map_or_else(|| few(&call.titles), |it| format!("{path}{}", few(&it)))
}

fn overview(plan: &Plan, call: &StudiedCall<'_>) -> Table {
    let modes = modes(call);
    let mut columns = Vec::from_iter(parameter_columns(plan));
    columns.extend(["kernels", "waits"].map(Column::right));
    for &mode in &modes {
        columns.push(Column::right(MODES[mode].label()));
        columns.push(Column::left("best").self_evident());
        columns.push(Column::right("change").self_evident());
        columns.push(Column::right("idle").optional());
    }
    let row = |entry: &Entry<'_>| {
        // A replay that has other steps than the direct call gives its count after a slash.
        let count = |pick: fn(Totals) -> u64| {
            let each = entry
                .modes
                .iter()
                .flatten()
                .map(|it| pick(it.call().totals()));
            let mut each = Vec::from_iter(each.map(units::number));
            each.dedup();
            Cell::from(each.join("/"))
        };
        let mut cells = Vec::from_iter(parameter_cells(plan, entry.configuration).map(Cell::from));
        cells.extend([count(|it| it.kernels), count(|it| it.syncs)]);
        for &mode in &modes {
            cells.extend(entry.modes[mode].as_ref().map(times).unwrap_or_default());
        }
        cells
    };
    Table::indented(columns).with_rows(call.entries.iter().map(row))
}

fn times(measured: &Measured<'_>) -> [Cell; 4] {
    let standing = match measured.standing {
        Some(Standing::Best) => "★",
        Some(Standing::Tied) => "☆",
        None => "",
    };
    let phases = Vec::from_iter(measured.phases.iter().filter_map(|pair| pair.new.clone()));
    let span = words::span_of_phases(&phases);
    let span = span.or(words::span(&measured.times));
    [
        span.as_deref().unwrap_or("untimed").into(),
        Cell::styled(standing, style::GOOD),
        judgement_cell(measured.change),
        measured
            .idle_share()
            .map(words::percent)
            .unwrap_or_default()
            .into(),
    ]
}

/// A call that has phases has no one span, so each phase is set against the baseline's.
fn phases(document: &mut Document, plan: &Plan, call: &StudiedCall<'_>) -> io::Result<()> {
    let mut rows = Vec::new();
    for entry in &call.entries {
        for measured in entry.modes.iter().flatten() {
            let pairs = measured.phases.iter().zip(1_usize..);
            rows.extend(pairs.map(|(pair, number)| (number, entry.configuration, measured, pair)));
        }
    }
    rows.sort_by_key(|(number, ..)| *number);
    let shown = document.layout.top(&rows, PHASES_SHOWN);
    let mut columns = vec![Column::right("phase")];
    columns.extend(parameter_columns(plan).chain([Column::left("mode")]));
    columns.extend([
        Column::right("span"),
        Column::right("change").self_evident(),
    ]);
    let mut table = Table::indented(columns);
    for &(number, id, measured, pair) in shown {
        let mut cells = vec![Cell::from(number.to_string())];
        cells.extend(parameter_cells(plan, id).map(Cell::from));
        let span = words::median(pair.new.as_ref().and_then(|phase| phase.span));
        cells.extend([
            measured.call().mode().label().into(),
            span.into(),
            judgement_cell(pair.span),
        ]);
        table.row(cells);
    }
    document.section(&format!("Phases of {}", title(call)), &table)?;
    document.rest(rows.len(), shown.len())
}

/// Configurations that differ from their baselines in the same way share a diff.
fn diffs(document: &mut Document, plan: &Plan, call: &StudiedCall<'_>) -> io::Result<()> {
    struct Shared<'c, 't> {
        outline: Vec<String>,
        first: &'c Measured<'t>,
        baseline: ConfigurationId,
        users: Vec<ConfigurationId>,
    }
    let mut distinct: Vec<Shared> = Vec::new();
    for entry in &call.entries {
        for first in entry
            .modes
            .iter()
            .flatten()
            .filter(|it| it.has_other_steps())
        {
            let (outline, id) = (outline(first), entry.configuration);
            match distinct.iter_mut().find(|it| it.outline == outline) {
                Some(known) if known.users.last() == Some(&id) => {}
                Some(known) => known.users.push(id),
                None => distinct.push(Shared {
                    outline,
                    first,
                    baseline: entry.baseline,
                    users: vec![id],
                }),
            }
        }
    }
    distinct.sort_by_key(|it| Reverse(it.users.len()));
    let shown = document.layout.top(&distinct, DIFFS_SHOWN);
    for Shared {
        first,
        baseline,
        users,
        ..
    } in shown
    {
        let (old, new) = (plan.label(*baseline), among(plan, users.iter().copied()));
        let mode = first.call().mode().label();
        document.gap()?;
        document.paragraph(
            INDENT,
            &format!("Steps ({mode}) from A, {old}, to B, {new}:"),
            Style::new(),
        )?;
        steps::write(document, &first.diff)?;
    }
    document.rest(distinct.len(), shown.len())
}

fn outline(Measured { diff, .. }: &Measured<'_>) -> Vec<String> {
    let lines = diff
        .blocks()
        .flat_map(|block| block.lines.into_iter().map(move |it| (it, block.repeats)));
    let lines = lines.map(|(line, repeats)| {
        let changes = Vec::from_iter(line.all_changes());
        let names = [(diff.old, line.old), (diff.new, line.new)]
            .map(|(call, it)| it.map(|it| it.work.name(call.trace)));
        format!("{names:?} {changes:?} {repeats}")
    });
    lines.collect()
}
