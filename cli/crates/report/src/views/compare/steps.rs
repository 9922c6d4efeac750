//! The table of a diff's steps.

use std::collections::BTreeMap;
use std::io;

use anstyle::Style;
use launchtrace_analysis::compare::{Change, Diff, DiffBlock, Line};
use launchtrace_names as names;
use launchtrace_text::units;
use rustc_hash::FxHashMap;

use super::flag_cell;
use super::specialisations::Specialisations;
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::columns::{DIFF, MEDIAN, MIN_TO_P95, StepColumn, StepFacts};
use crate::views::{watched, words};

/// Lines that are shown before the rest is left to `--all`.
const LINES_SHOWN: usize = 32;
/// Room for CUB's base names, which optional columns give way to.
const NAME_WIDTH: usize = 35;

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

pub fn write(document: &mut Document, diff: &Diff<'_>) -> io::Result<()> {
    let limit = document.layout.limit(LINES_SHOWN);
    let (parts, is_cut) = match select(diff, limit, |_| true) {
        (_, true) => select(diff, limit, |line| line.differs()),
        whole => whole,
    };
    let lines = Vec::from_iter(parts.iter().flat_map(|part| match part {
        Part::Block(block) => &block.lines[..],
        Part::Unchanged(_) => &[],
    }));
    let steps = parts.iter().flat_map(|part| match part {
        Part::Block(block) => StepFacts::of_lines(diff, block),
        Part::Unchanged(_) => Vec::new(),
    });
    let steps = Vec::from_iter(steps.flatten().flatten());
    let context = Context {
        time: if diff.phases().is_empty() {
            MEDIAN
        } else {
            MIN_TO_P95
        },
        diff,
        figures: StepColumn::present(DIFF, steps.iter()),
        names: kernel_names(diff, &lines),
        specialisations: Specialisations::new(diff, lines.iter().copied()),
    };
    let mut columns = vec![Column::left(""), Column::right("")];
    columns.push(Column::left("step").flexible_from(NAME_WIDTH).templates());
    columns.extend(context.figures.iter().map(|&figure| {
        let alters =
            |change: &Change| figure.states == Some(*change) || figure.follows.contains(change);
        let optional = figure.optional && !lines.iter().flat_map(|line| &line.changes).any(alters);
        StepColumn { optional, ..figure }.column()
    }));
    let is_timed = steps.iter().any(|it| it.step.time.is_some());
    let times = if is_timed {
        ["A time", "B time", ""]
    } else {
        [""; 3]
    };
    let mut table = Table::new(columns.into_iter().chain(times.map(Column::right)));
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
    document.table(&table)?;
    for note in context.specialisations.notes() {
        document.aside(&note)?;
    }
    for (side, call) in [("A", diff.old), ("B", diff.new)] {
        watched::remarks(call).try_for_each(|it| document.aside(&format!("{side}: {it}")))?;
    }
    if is_cut {
        document.aside("… more steps differ; --all shows all")?;
    }
    Ok(())
}

/// What all rows of a table draw on.
struct Context<'d, 't> {
    diff: &'d Diff<'t>,
    figures: Vec<StepColumn>,
    time: StepColumn,
    /// By symbol.
    names: FxHashMap<&'t str, String>,
    specialisations: Specialisations,
}

/// Names that tell just these lines' kernels apart, which are shorter than a whole trace needs.
fn kernel_names<'t>(diff: &Diff<'t>, lines: &[&Line<'t>]) -> FxHashMap<&'t str, String> {
    let kernels = lines.iter().filter_map(|line| {
        let (call, step) = match &line.old {
            Some(old) => (diff.old, old),
            None => (diff.new, line.new.as_ref()?),
        };
        let names = &call.trace.kernels[step.work.launch()?.kernel].names;
        Some((names.symbol.as_str(), names))
    });
    let kernels = BTreeMap::from_iter(kernels);
    let names = names::report_names(&Vec::from_iter(kernels.values().copied()));
    kernels.into_keys().zip(names).collect()
}

fn add_block<'t>(table: &mut Table, block: &DiffBlock<'t>, context: &Context<'_, 't>) {
    let lines = block
        .lines
        .iter()
        .zip(StepFacts::of_lines(context.diff, block));
    let rows = Vec::from_iter(lines.flat_map(|(line, steps)| rows(line, steps, context)));
    let length = rows.len();
    for (at, mut cells) in rows.into_iter().enumerate() {
        cells.insert(1, words::bracket(block.repeats, at, length).into());
        table.row(cells);
    }
}

/// A line's row, and for a changed step others with what it becomes. They lack the bracket.
fn rows<'t>(
    line: &Line<'t>,
    [old, new]: [Option<StepFacts<'t>>; 2],
    context: &Context<'_, 't>,
) -> Vec<Vec<Cell>> {
    let (sign, style, step) = match (&old, &new) {
        (Some(old), Some(_)) if !line.is_changed() => (Cell::default(), Style::new(), old),
        (Some(old), Some(_)) => (Cell::styled("~", style::WARNING), Style::new(), old),
        (Some(old), None) => (Cell::styled("-", style::BAD), style::BAD, old),
        (None, Some(new)) => (Cell::styled("+", style::GOOD), style::GOOD, new),
        (None, None) => return Vec::new(),
    };
    let name = step
        .kernel()
        .and_then(|it| context.names.get(&*it.names.symbol));
    let mut cells = vec![
        sign,
        Cell::styled(name.cloned().unwrap_or_else(|| step.label()), style),
    ];
    let text = |column: &StepColumn| match (&old, &new) {
        (Some(old), Some(new)) if column.if_measured => both(column.text(old), column.text(new)),
        _ => column.text(step),
    };
    cells.extend(
        context
            .figures
            .iter()
            .map(|it| Cell::styled(text(it), style)),
    );
    let timed = [&old, &new].map(|step| step.as_ref().filter(|it| it.step.time.is_some()));
    cells.extend(
        timed.map(|step| step.map_or_else(Cell::default, |it| context.time.text(it).into())),
    );
    cells.push(flag_cell(line.time));
    let changed = old
        .as_ref()
        .zip(new.as_ref())
        .filter(|_| !line.changes.is_empty());
    let becomes = changed.map(|(old, new)| becomes(line, context, [old, new]));
    let attributes = line.attribute_changes().map(|change| {
        let text = format!("  becomes {change}");
        vec![Cell::default(), Cell::styled(text, style::WARNING)]
    });
    let rows = [cells].into_iter().chain(becomes);
    rows.chain(attributes).collect()
}

/// A measured figure can differ between two launches that are alike, so both sides' are given.
fn both(old: String, new: String) -> String {
    if old == new {
        return old;
    }
    let [old, new] = [&old, &new].map(|it| if it.is_empty() { "none" } else { it });
    format!("{old}→{new}")
}

/// Only what changed, so that the eye finds it.
fn becomes(line: &Line<'_>, context: &Context<'_, '_>, steps: [&StepFacts<'_>; 2]) -> Vec<Cell> {
    let remarks = line
        .changes
        .iter()
        .filter_map(|&it| remark(it, line, context));
    let name = remarks.fold("  becomes".to_owned(), |name, it| format!("{name} {it}"));
    let figures = context.figures.iter().map(|figure| {
        let [old, new] = steps.map(|step| figure.text(step));
        let is_stated = figure.states.is_some_and(|it| line.changes.contains(&it));
        if is_stated || (old != new && !figure.if_measured) {
            new
        } else {
            String::new()
        }
    });
    let texts = [String::new(), name].into_iter().chain(figures);
    texts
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
