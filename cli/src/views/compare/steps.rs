//! The table of a diff's steps.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::Style;
use rustc_hash::FxHashMap;

use super::specialisations::Specialisations;
use super::{Layout, flag_cell};
use crate::compare::{Change, Diff, DiffBlock, Line};
use crate::model::{Step, Trace};
use crate::names;
use crate::render::{Cell, Column, Format, Table, style, units};
use crate::views::words;

/// Lines that are shown before the rest is left to `--all`.
const LINES_SHOWN: usize = 32;
/// Room for CUB's base names, which optional columns give way to.
const NAME_WIDTH: usize = 35;

/// The columns that describe a step: a heading, the change that it states, and the changes for
/// which it does not give way to the width.
const FIGURES: [(&str, Option<Change>, &[Change]); 6] = {
    use Change::{Block, Grid, Registers, Shared};
    [
        ("grid", Some(Grid), &[]),
        ("block", Some(Block), &[]),
        ("regs", Some(Registers), &[Registers]),
        ("shared", Some(Shared), &[Shared]),
        ("occ", None, &[Block, Registers, Shared]),
        ("waves", None, &[Grid]),
    ]
};
/// The first of those, which never give way.
const REQUIRED: usize = 2;

enum Part<'t> {
    Block(DiffBlock<'t>),
    /// A number of steps that agree and are left out.
    Unchanged(usize),
}

/// The parts that fit, and whether more that differ follow them.
fn select<'t>(diff: &Diff<'t>, limit: usize, keep: fn(&Line) -> bool) -> (Vec<Part<'t>>, bool) {
    let (mut parts, mut room) = (Vec::new(), limit);
    for block in diff.blocks() {
        if !block.lines.iter().any(keep) {
            let steps = block.lines.len() * block.repeats;
            match parts.last_mut() {
                Some(Part::Unchanged(earlier)) => *earlier += steps,
                _ => parts.push(Part::Unchanged(steps)),
            }
            continue;
        }
        // A block's bracket must close, so one that starts in time is shown whole.
        if room == 0 {
            return (parts, true);
        }
        room = room.saturating_sub(block.lines.len());
        parts.push(Part::Block(block));
    }
    (parts, false)
}

pub fn write(out: &mut dyn Write, diff: &Diff<'_>, layout: &Layout) -> io::Result<()> {
    let limit = layout.limit(LINES_SHOWN);
    let (parts, is_cut) = match select(diff, limit, |_| true) {
        (_, true) => select(diff, limit, |line| line.differs()),
        whole => whole,
    };
    let lines = || {
        parts.iter().flat_map(|part| {
            if let Part::Block(block) = part {
                &block.lines[..]
            } else {
                &[]
            }
        })
    };
    let is_timed = lines()
        .flat_map(|line| line.old.iter().chain(&line.new))
        .any(|step| step.time.is_some());
    let shows = |changes: &[Change]| {
        lines().any(|line| line.changes.iter().any(|change| changes.contains(change)))
    };

    let figures = FIGURES
        .iter()
        .enumerate()
        .map(|(at, &(heading, _, changes))| {
            if at < REQUIRED || shows(changes) {
                Column::right(heading)
            } else {
                Column::right(heading).optional()
            }
        });
    let times = if is_timed {
        ["A time", "B time", ""]
    } else {
        [""; 3]
    };
    let start = [
        Column::left(""),
        Column::right(""),
        Column::left("step").flexible_from(NAME_WIDTH).templates(),
    ];
    let context = Context {
        diff,
        names: kernel_names(diff, lines()),
        specialisations: Specialisations::new(diff, lines()),
        format: layout.format,
    };
    let mut table = Table::new(
        start
            .into_iter()
            .chain(figures)
            .chain(times.map(Column::right)),
    );
    for part in &parts {
        match part {
            Part::Block(block) => add_block(&mut table, block, &context),
            Part::Unchanged(steps) => {
                let text = format!("… {}", units::count(*steps as u64, "unchanged step"));
                table.row([
                    Cell::default(),
                    Cell::default(),
                    Cell::styled(text, style::DIM),
                ]);
            }
        }
    }
    layout.table(out, &table)?;
    for note in context.specialisations.notes() {
        layout.paragraph(out, "  ", &note, style::DIM)?;
    }
    if is_cut {
        layout.paragraph(
            out,
            "  ",
            "… more steps differ; --all shows all",
            style::DIM,
        )?;
    }
    Ok(())
}

/// What all rows of a table draw on.
struct Context<'d, 't> {
    diff: &'d Diff<'t>,
    /// By symbol.
    names: FxHashMap<&'t str, String>,
    specialisations: Specialisations,
    format: Format,
}

/// Names that tell just these lines' kernels apart, which are shorter than a whole trace needs.
fn kernel_names<'l, 't: 'l>(
    diff: &Diff<'t>,
    lines: impl Iterator<Item = &'l Line<'t>>,
) -> FxHashMap<&'t str, String> {
    let named = |line: &Line<'t>| {
        let (call, step) = match &line.old {
            Some(old) => (diff.old, old),
            None => (diff.new, line.new.as_ref()?),
        };
        let names = &call.trace.kernels[step.work.launch()?.kernel].names;
        Some((names.symbol.as_str(), names))
    };
    let (symbols, kernels): (Vec<_>, Vec<_>) = lines
        .filter_map(named)
        .collect::<BTreeMap<_, _>>()
        .into_iter()
        .unzip();
    symbols
        .into_iter()
        .zip(names::display_names(&kernels))
        .collect()
}

fn add_block(table: &mut Table, block: &DiffBlock<'_>, context: &Context<'_, '_>) {
    let rows: Vec<(Cell, Vec<Cell>)> = block
        .lines
        .iter()
        .flat_map(|line| rows(line, context))
        .collect();
    let last = rows.len() - 1;
    for (at, (sign, cells)) in rows.into_iter().enumerate() {
        let times = units::number(block.repeats as u64);
        let bracket = match at {
            _ if block.repeats == 1 => String::new(),
            0 if last == 0 => format!("×{times}"),
            0 => format!("×{times} ┌"),
            _ if at == last => "└".to_owned(),
            _ => "│".to_owned(),
        };
        table.row([sign, bracket.into()].into_iter().chain(cells));
    }
}

/// A line's row, and for a changed step another with what it becomes. Each is a sign and the cells
/// from the name on.
fn rows(line: &Line<'_>, context: &Context<'_, '_>) -> Vec<(Cell, Vec<Cell>)> {
    let Context { diff, names, .. } = context;
    let old = line
        .old
        .as_ref()
        .map(|step| describe(diff.old.trace, step, names));
    let new = line
        .new
        .as_ref()
        .map(|step| describe(diff.new.trace, step, names));
    let (sign, style, cells, becomes) = match (old, new) {
        (Some(old), Some(new)) if !line.changes.is_empty() => {
            let becomes = becomes(line, context, &old, new);
            ("~", Style::new(), old, Some(becomes))
        }
        (Some(old), Some(_)) => ("", Style::new(), old, None),
        (Some(old), None) => ("-", style::BAD, old, None),
        (None, new) => ("+", style::GOOD, new.unwrap_or_default(), None),
    };
    let times = [
        time(line.old.as_ref()),
        time(line.new.as_ref()),
        flag_cell(line.time),
    ];
    let cells = cells
        .iter()
        .map(|text| Cell::styled(text, style))
        .chain(times);
    let sign = Cell::styled(
        sign,
        if becomes.is_some() {
            style::WARNING
        } else {
            style
        },
    );
    [(sign, cells.collect())]
        .into_iter()
        .chain(becomes.map(|cells| (Cell::default(), cells)))
        .collect()
}

/// A step's name, then its [`FIGURES`].
type Description = [String; 1 + FIGURES.len()];

fn describe(trace: &Trace, step: &Step<'_>, names: &FxHashMap<&str, String>) -> Description {
    let mut name = step.work.name(trace);
    let Some(launch) = step.work.launch() else {
        if step.bytes.is_some() {
            name = format!("{name}, {}", words::bounds(step.bytes, units::bytes));
        }
        let mut description = Description::default();
        description[0] = name;
        return description;
    };
    let symbol = &*trace.kernels[launch.kernel].names.symbol;
    [
        names.get(symbol).cloned().unwrap_or(name),
        words::bounds(step.grids, units::dim3),
        units::dim3(launch.block),
        launch
            .registers
            .map_or(String::new(), |registers| registers.to_string()),
        words::bounds(step.shared, |bytes| {
            if bytes == 0 {
                "0".into()
            } else {
                units::bytes(bytes)
            }
        }),
        launch
            .fit(trace)
            .map_or(String::new(), |fit| words::percent(fit.occupancy)),
        launch
            .waves(trace)
            .map_or(String::new(), |waves| format!("{waves:.2}")),
    ]
}

/// Only what changed, so that the eye finds it.
fn becomes(
    line: &Line<'_>,
    context: &Context<'_, '_>,
    old: &Description,
    new: Description,
) -> Vec<Cell> {
    let mut name = if context.format == Format::Text {
        "  becomes"
    } else {
        "becomes"
    }
    .to_owned();
    for remark in line
        .changes
        .iter()
        .filter_map(|&change| remark(change, line, context))
    {
        name = format!("{name} {remark}");
    }
    let figures =
        FIGURES
            .iter()
            .zip(old.iter().zip(new).skip(1))
            .map(|((_, change, _), (old, new))| {
                let is_changed =
                    *old != new || change.is_some_and(|change| line.changes.contains(&change));
                if is_changed { new } else { String::new() }
            });
    [name]
        .into_iter()
        .chain(figures)
        .map(|text| Cell::styled(text, style::WARNING))
        .collect()
}

/// A change that has no column, or that its column's rounding would hide.
fn remark(change: Change, line: &Line<'_>, context: &Context<'_, '_>) -> Option<String> {
    let (old, new) = (line.old.as_ref()?, line.new.as_ref()?);
    let exact = |bounds| format!("{} B", words::bounds(bounds, units::number));
    let looks_same =
        |old, new| words::bounds(old, units::bytes) == words::bounds(new, units::bytes);
    match change {
        Change::Arguments => context.specialisations.remark(context.diff, line),
        Change::Cluster => Some(match new.work.launch()?.cluster {
            Some(cluster) => format!("in clusters of {}", units::dim3(cluster)),
            None => "unclustered".to_owned(),
        }),
        Change::Bytes if looks_same(old.bytes, new.bytes) => {
            Some(format!("{}, from {}", exact(new.bytes), exact(old.bytes)))
        }
        Change::Bytes => Some(words::bounds(new.bytes, units::bytes)),
        Change::Shared if looks_same(old.shared, new.shared) => {
            Some(format!("{}, from {}", exact(new.shared), exact(old.shared)))
        }
        _ => None,
    }
}

fn time(step: Option<&Step<'_>>) -> Cell {
    words::median(step.and_then(|step| step.time)).into()
}
