//! The table of a diff's steps.

use std::collections::BTreeMap;
use std::io;

use anstyle::Style;
use itertools::{Itertools, chain};
use launchtrace_analysis::compare::{Change, Diff, StepPair};
use launchtrace_names as names;
use launchtrace_text::units;
use rustc_hash::FxHashMap;

use super::specialisations::Footnotes;
use super::words::{attributes, dependencies, flag_cell};
use crate::render::{Cell, Column, Document, Table, style};
use crate::views::columns::{DIFF, EXCESS, MEDIAN, MIN_TO_P95, STREAM, StepColumn, StepFacts};
use crate::views::{remarks, words};

/// Steps that are shown before the rest is left to `--all`.
const STEPS_SHOWN: usize = 32;
/// Room for CUB's base names, which optional columns give way to.
const NAME_WIDTH: usize = 35;

pub fn write(document: &mut Document, diff: &Diff<'_>) -> io::Result<()> {
    let excerpt = diff.excerpt(document.layout.limit(STEPS_SHOWN));
    let pairs = || excerpt.blocks.iter().flat_map(|(_, block)| &block.steps);
    let facts = Vec::from_iter(pairs().map(|pair| StepFacts::of_pair(diff, pair)));
    let mut steps = facts.iter().flatten().flatten();
    let shows_streams = diff.calls().iter().any(|call| call.has_several_streams())
        || pairs().any(|pair| pair.moved.has_other_stream);
    let figures = [if shows_streams { &[STREAM][..] } else { &[] }, DIFF].concat();
    let mut rows = RowMaker {
        diff,
        figures: StepColumn::present(&figures, steps.clone()),
        time: if diff.phases().is_empty() {
            MEDIAN
        } else {
            MIN_TO_P95
        },
        names: kernel_names(&facts),
        footnotes: Footnotes::default(),
    };
    let mut columns = vec![Column::left(""), Column::right("")];
    columns.push(Column::left("step").flexible_from(NAME_WIDTH).templates());
    columns.extend(rows.figures.iter().map(|&figure| {
        let alters =
            |change: &Change| figure.states == Some(*change) || figure.follows.contains(change);
        let optional = figure.optional && !pairs().flat_map(|pair| &pair.changes).any(alters);
        StepColumn { optional, ..figure }.column()
    }));
    let is_timed = steps.any(|facts| facts.step.time.is_some());
    columns
        .extend(["A time", "B time", ""].map(|heading| Column::right(heading).headed_if(is_timed)));

    let mut table = Table::new(columns);
    for (skipped, block) in &excerpt.blocks {
        add_skipped(&mut table, *skipped);
        let rows = Vec::from_iter(block.steps.iter().flat_map(|pair| rows.of(pair)));
        let length = rows.len();
        for (at, mut cells) in rows.into_iter().enumerate() {
            cells.insert(1, words::bracket(block.repeats, at, length).into());
            table.row(cells);
        }
    }
    add_skipped(&mut table, excerpt.skipped_after);
    document.table(&table)?;
    rows.footnotes
        .lines()
        .try_for_each(|line| document.aside(&line))?;
    if rows.figures.iter().any(|column| column.name == EXCESS.name) {
        document.aside(
            "excess is the share of a kernel's instructions that the leaner side does without",
        )?;
    }
    for (side, call) in ["A", "B"].into_iter().zip(diff.calls()) {
        remarks::on_measuring(call)
            .try_for_each(|line| document.aside(&format!("{side}: {line}")))?;
    }
    if excerpt.is_cut {
        document.aside("… more steps differ; --all shows all")?;
    }
    Ok(())
}

fn add_skipped(table: &mut Table, steps: usize) {
    if steps > 0 {
        let text = format!("… {}", units::count(steps as u64, "unchanged step"));
        table.row(["".into(), "".into(), Cell::styled(text, style::DIM)]);
    }
}

/// Names that tell just these kernels apart, by symbol. They are shorter than a whole trace needs.
fn kernel_names<'t>(pairs: &[[Option<StepFacts<'t>>; 2]]) -> FxHashMap<&'t str, String> {
    let kernels = pairs
        .iter()
        .filter_map(|pair| pair.iter().flatten().next()?.kernel());
    let kernels = BTreeMap::from_iter(kernels.map(|kernel| (&*kernel.names.symbol, &kernel.names)));
    let names = names::report_names(&Vec::from_iter(kernels.values().copied()));
    kernels.into_keys().zip(names).collect()
}

/// What all rows of a table draw on.
struct RowMaker<'d, 't> {
    diff: &'d Diff<'t>,
    figures: Vec<StepColumn>,
    time: StepColumn,
    names: FxHashMap<&'t str, String>,
    footnotes: Footnotes,
}

impl<'t> RowMaker<'_, 't> {
    /// A step's row, and for a changed step others with what it becomes. They lack the bracket.
    fn of(&mut self, pair: &StepPair<'t>) -> Vec<Vec<Cell>> {
        let [old, new] = &StepFacts::of_pair(self.diff, pair);
        let (sign, style, step) = match (old, new) {
            (Some(old), Some(_)) if pair.changes.is_empty() => (Cell::default(), Style::new(), old),
            (Some(old), Some(_)) => (Cell::styled("~", style::WARNING), Style::new(), old),
            (Some(old), None) => (Cell::styled("-", style::BAD), style::BAD, old),
            (None, Some(new)) => (Cell::styled("+", style::GOOD), style::GOOD, new),
            (None, None) => return Vec::new(),
        };
        let name = step.kernel().map_or_else(
            || step.label(),
            |kernel| self.names[&*kernel.names.symbol].clone(),
        );
        let figures = self.figures.iter().map(|column| match (old, new) {
            // A measured figure can differ between two launches that are alike.
            (Some(old), Some(new)) if column.if_measured => {
                both([column.text(old), column.text(new)])
            }
            _ => column.text(step),
        });
        let mut cells = vec![sign];
        cells.extend(chain!([name], figures).map(|text| Cell::styled(text, style)));
        for facts in [old, new] {
            let timed = facts.as_ref().filter(|facts| facts.step.time.is_some());
            cells.push(timed.map_or_else(Cell::default, |facts| self.time.text(facts).into()));
        }
        cells.push(flag_cell(pair.time));

        let attributes = attributes(pair);
        let changes = pair
            .changes
            .iter()
            .filter(|&&change| change != Change::After);
        let mut news = Vec::new();
        if let (Some(old), Some(new)) = (old, new)
            && changes.count() > attributes.len()
        {
            news.push(self.becomes(pair, [old, new]));
        }
        let attributes = attributes.iter().map(|text| format!("becomes {text}"));
        let lines = attributes.chain(dependencies(self.diff, pair));
        news.extend(lines.map(|text| vec![String::new(), format!("  {text}")]));
        let styled = |text| Cell::styled(text, style::WARNING);
        let news = news.iter().map(|texts| texts.iter().map(styled).collect());
        chain!([cells], news).collect()
    }

    /// A row with only what changed, so that the eye finds it.
    fn becomes(&mut self, pair: &StepPair<'_>, steps: [&StepFacts<'_>; 2]) -> Vec<String> {
        let remarks = pair
            .changes
            .iter()
            .filter_map(|&change| self.remark(change, pair));
        let name = chain!(["  becomes".to_owned()], remarks).join(" ");
        let figures = self.figures.iter().map(|figure| {
            let [old, new] = steps.map(|step| figure.text(step));
            let is_stated = figure
                .states
                .is_some_and(|change| pair.changes.contains(&change));
            let follows = !figure.if_measured && figure.states != Some(Change::Stream);
            let is_news = is_stated || (old != new && follows);
            if is_news { new } else { String::new() }
        });
        [String::new(), name].into_iter().chain(figures).collect()
    }

    /// Words for a change that has no column, or that its column's rounding would hide.
    fn remark(&mut self, change: Change, pair: &StepPair<'_>) -> Option<String> {
        let (old, new) = pair.old.as_ref().zip(pair.new.as_ref())?;
        let rounded = |bytes| words::bounds(bytes, units::bytes);
        let if_hidden = |old, new| {
            let [was, is] = [old, new].map(|bytes| words::bounds(bytes, units::number));
            (rounded(old) == rounded(new)).then(|| format!("{is} B, from {was} B"))
        };
        match change {
            Change::Arguments => self.footnotes.remark(self.diff, pair),
            Change::Cluster => Some(match new.work.launch()?.cluster {
                Some(cluster) => format!("in clusters of {}", units::dim3(cluster)),
                None => "unclustered".to_owned(),
            }),
            Change::Bytes => if_hidden(old.bytes, new.bytes).or(Some(rounded(new.bytes))),
            Change::Shared => if_hidden(old.shared, new.shared),
            _ => None,
        }
    }
}

/// `65%→57%`, or one figure if the two agree.
fn both([old, new]: [String; 2]) -> String {
    if old == new {
        return old;
    }
    let [old, new] = [&old, &new].map(|text| if text.is_empty() { "none" } else { text });
    format!("{old}→{new}")
}
