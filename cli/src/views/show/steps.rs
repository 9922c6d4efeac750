//! The table of a call's steps.

use std::io::{self, Write};

use super::Layout;
use crate::model::{Block, Call, CallTimes, Launch, Stats, Step, Trace};
use crate::render::{Cell, Column, Table, style, units};
use crate::views::words;

/// Rows that are shown before the rest is left to `--all`.
const STEPS_SHOWN: usize = 40;
/// Cells of the timeline, and the fewest that it shrinks to so that names stay whole.
const BAR: usize = 8;
const LEAST_BAR: usize = 4;

/// A step with its place in the table.
struct Row<'t> {
    step: Step<'t>,
    number: String,
    /// The bracket around a repeating block.
    mark: String,
    repeats: usize,
}

fn rows(block: Block<'_>) -> impl Iterator<Item = Row<'_>> {
    let (last, repeats) = (block.steps.len() - 1, block.repeats);
    block.steps.into_iter().enumerate().map(move |(at, step)| {
        let times = units::number(repeats as u64);
        let mark = match at {
            _ if repeats == 1 => String::new(),
            0 if last == 0 => format!("×{times}"),
            0 => format!("×{times}┌"),
            _ if at == last => "└".to_owned(),
            _ => "│".to_owned(),
        };
        Row {
            number: (step.position + 1).to_string(),
            step,
            mark,
            repeats,
        }
    })
}

pub fn write(
    out: &mut dyn Write,
    call: Call<'_>,
    times: &CallTimes,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let mut all = call.blocks().flat_map(rows);
    let shown: Vec<Row> = all.by_ref().take(layout.limit(STEPS_SHOWN)).collect();
    layout.table(out, &fitted(call.trace, &shown, times, layout.width))?;
    if let Some(next) = all.next() {
        let rest = units::count((call.length() - next.step.position) as u64, "more step");
        layout.aside(
            out,
            "  ",
            &format!("… and {rest}; {}", layout.how_to_see_all()),
        )?;
    }
    notes(call.trace, &shown)
        .iter()
        .try_for_each(|note| layout.aside(out, "  ", note))?;
    if layout.details {
        for table in [
            spread(call.trace, &shown, times),
            limits(call.trace, &shown),
        ]
        .iter()
        .filter(|table| !table.is_empty())
        {
            layout.gap(out)?;
            layout.table(out, table)?;
        }
        if shown.iter().any(|row| row.step.gap_holds_untimed) {
            layout.aside(
                out,
                "  ",
                "* an untimed memset or copy lies in this gap; --timing all times those too",
            )?;
        }
    }
    Ok(())
}

/// Names the steps of one table. Template arguments that all its kernels end with are given once,
/// in the heading, to leave room for the names.
struct Names<'t> {
    trace: &'t Trace,
    shared_arguments: &'t str,
}

impl<'t> Names<'t> {
    fn new(trace: &'t Trace, rows: &[Row<'_>]) -> Self {
        let kernels = rows
            .iter()
            .filter_map(|row| row.step.work.launch())
            .map(|launch| &trace.kernels[launch.kernel]);
        let arguments: Vec<&str> = kernels
            .map(|kernel| {
                kernel
                    .name
                    .strip_prefix(&kernel.names.base_name)
                    .unwrap_or("")
            })
            .collect();
        let is_shared = arguments.len() > 1
            && arguments
                .iter()
                .all(|one| *one == arguments[0] && one.starts_with('<'));
        Names {
            trace,
            shared_arguments: if is_shared { arguments[0] } else { "" },
        }
    }

    fn column(&self) -> Column {
        Column::left(format!("step {}", self.shared_arguments).trim_end()).flexible()
    }

    fn of(&self, step: &Step<'_>) -> String {
        let name = step.work.name(self.trace);
        match step.bytes {
            Some(_) => format!("{name}, {}", words::bounds(step.bytes, units::bytes)),
            None => name
                .strip_suffix(self.shared_arguments)
                .unwrap_or(&name)
                .to_owned(),
        }
    }
}

fn or_blank<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or(String::new(), show)
}

fn fitted(trace: &Trace, rows: &[Row<'_>], times: &CallTimes, width: usize) -> Table {
    let with_bar = |cells| overview(trace, rows, times, cells);
    let full = with_bar(BAR);
    if !(1..=BAR - LEAST_BAR).contains(&full.excess(width)) {
        return full;
    }
    let mut shorter = (LEAST_BAR..BAR).rev().map(with_bar);
    shorter
        .find(|table| table.excess(width) == 0)
        .unwrap_or(full)
}

fn overview(trace: &Trace, rows: &[Row<'_>], times: &CallTimes, bar_cells: usize) -> Table {
    let names = Names::new(trace, rows);
    let has_marks = rows.iter().any(|row| row.repeats > 1);
    let has_times = rows.iter().any(|row| row.step.time.is_some());
    let columns = [
        Some(Column::right("#")),
        has_marks.then(|| Column::right("")),
        Some(names.column()),
        Some(Column::right("grid")),
        Some(Column::right("block")),
        Some(Column::right("regs").optional()),
        Some(Column::right("shared").optional()),
        Some(Column::right("occ").optional()),
        Some(Column::right("waves").optional()),
        has_times.then(|| Column::right("median")),
        times.span.map(|_| Column::left("").optional().text_only()),
    ];
    let present = columns.each_ref().map(Option::is_some);
    let mut table = Table::new(columns.into_iter().flatten()).indent(2);
    for row @ Row { step, .. } in rows {
        let launch = step.work.launch();
        let cells: [Cell; 11] = [
            Cell::styled(&row.number, style::DIM),
            row.mark.as_str().into(),
            if launch.is_some() {
                names.of(step).into()
            } else {
                Cell::styled(names.of(step), style::DIM)
            },
            words::bounds(step.grids, units::dim3).into(),
            or_blank(launch, |launch| units::dim3(launch.block)).into(),
            or_blank(launch.and_then(|launch| launch.registers), |registers| {
                registers.to_string()
            })
            .into(),
            words::bounds(step.shared, |bytes| {
                if bytes == 0 {
                    "0".into()
                } else {
                    units::bytes(bytes)
                }
            })
            .into(),
            or_blank(launch.and_then(|launch| launch.fit(trace)), |fit| {
                words::percent(fit.occupancy)
            })
            .into(),
            or_blank(launch.and_then(|launch| launch.waves(trace)), |waves| {
                format!("{waves:.2}")
            })
            .into(),
            if step.time.is_none() && step.untimed > 0 {
                "untimed".into()
            } else {
                words::median(step.time).into()
            },
            bar(row, times, bar_cells).unwrap_or_default().into(),
        ];
        table.row(
            cells
                .into_iter()
                .zip(present)
                .filter_map(|(cell, present)| present.then_some(cell)),
        );
    }
    table
}

/// Where the step lies in the call's span. A repeated step shows its first round.
fn bar(row: &Row<'_>, times: &CallTimes, cells: usize) -> Option<String> {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let span = u128::from(times.span.filter(|span| span.median > 0)?.median);
    let eighths =
        |time: u64| (u128::from(time) * 8 * cells as u128 / span).min(8 * cells as u128) as usize;
    let start = (eighths(row.step.offset?) / 8).min(cells - 1);
    let length = eighths(row.step.time?.median).clamp(1, 8 * (cells - start));
    let bar = if row.step.work.is_sync() {
        "░".repeat(length.div_ceil(8))
    } else {
        "█".repeat(length / 8) + EIGHTHS[length % 8]
    };
    Some(" ".repeat(start) + &bar)
}

/// What a row has no column for.
fn notes(trace: &Trace, rows: &[Row<'_>]) -> Vec<String> {
    let mut steps_by_fact: Vec<(String, Vec<&str>)> = Vec::new();
    for row in rows {
        let Some(launch) = row.step.work.launch() else {
            continue;
        };
        let partly_untimed = row.step.untimed > 0 && row.step.time.is_some();
        let facts = [
            trace.kernels[launch.kernel]
                .may_launch_from_device
                .then(|| "may launch work from the device, which is not counted".to_owned()),
            launch
                .cluster
                .map(|cluster| format!("clusters of {}", units::dim3(cluster))),
            launch.cooperative.then(|| "cooperative".to_owned()),
            launch
                .programmatic
                .then(|| "programmatic dependent launch".to_owned()),
            partly_untimed.then(|| format!("{} untimed", units::count(row.step.untimed, "launch"))),
        ];
        for fact in facts.into_iter().flatten() {
            match steps_by_fact.iter_mut().find(|(known, _)| *known == fact) {
                Some((_, steps)) => steps.push(&row.number),
                None => steps_by_fact.push((fact, vec![&row.number])),
            }
        }
    }
    steps_by_fact
        .into_iter()
        .map(|(fact, steps)| {
            let noun = if steps.len() == 1 { "step" } else { "steps" };
            format!("{noun} {}: {fact}", steps.join(", "))
        })
        .collect()
}

fn detail_table<const N: usize>(names: &Names<'_>, headings: [&str; N]) -> Table {
    Table::new(
        [Column::right("#"), names.column()]
            .into_iter()
            .chain(headings.map(Column::right)),
    )
    .indent(2)
}

fn spread(trace: &Trace, rows: &[Row<'_>], times: &CallTimes) -> Table {
    let names = Names::new(trace, rows);
    let mut table = detail_table(
        &names,
        ["gap before", "first", "min", "median", "p95", "share"],
    );
    for Row {
        step,
        number,
        repeats,
        ..
    } in rows
    {
        let Some(Stats {
            min,
            median,
            p95,
            first,
            ..
        }) = step.time
        else {
            continue;
        };
        let gap = format!(
            "{}{}",
            if step.gap_holds_untimed { "* " } else { "" },
            words::median(step.gap)
        );
        let share = times
            .share_of_step(step)
            .map(|share| (share * *repeats as f64).min(1.0));
        let [min, median, p95] = [min, median, p95].map(units::duration);
        table.row([
            number.clone(),
            names.of(step),
            gap,
            or_blank(first, units::duration),
            min,
            median,
            p95,
            or_blank(share, words::percent),
        ]);
    }
    table
}

fn limits(trace: &Trace, rows: &[Row<'_>]) -> Table {
    let names = Names::new(trace, rows);
    let mut table = detail_table(
        &names,
        ["blocks/SM", "limited by", "grid/SM", "max block", "local"],
    );
    for Row { step, number, .. } in rows {
        let Some(
            launch @ Launch {
                max_threads, local, ..
            },
        ) = step.work.launch()
        else {
            continue;
        };
        let fit = launch.fit(trace);
        table.row([
            number.clone(),
            names.of(step),
            or_blank(fit.as_ref(), |fit| fit.blocks_per_sm.to_string()),
            or_blank(fit, |fit| {
                fit.limited_by
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            }),
            or_blank(launch.grid_per_sm(trace), |blocks| format!("{blocks:.2}")),
            or_blank(*max_threads, |threads| threads.to_string()),
            or_blank(*local, |bytes| units::bytes(bytes.into())),
        ]);
    }
    table
}
