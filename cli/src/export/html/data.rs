//! The model in the form that `page/report.d.ts` declares.

use std::io;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::charts::{self, Charts};
use crate::compare::{Comparison, Diff, DiffBlock, KernelMatch, Line, Row, Side, letter};
use crate::model::{Block, Bounds, Call, Interner, Step, Trace};
use crate::render::units;
use crate::views::{problems, show, words};

/// The most rows in one table of steps, once repeats are folded.
const MAX_STEPS: usize = 500;

pub fn side((at, side): (usize, &Side<'_>)) -> Value {
    let trace = side.trace;
    let gpus: Vec<&str> = trace.gpus.values().iter().map(|gpu| &*gpu.name).collect();
    let sum = |each: fn(Call<'_>) -> u64| {
        side.calls
            .iter()
            .map(|&call| call.count() * each(call))
            .sum()
    };
    let mut facts = vec![
        words::few(&trace.programs()),
        words::few(&gpus),
        units::count(sum(|_| 1), "call"),
        units::count(sum(|call| call.totals().kernels), "kernel"),
    ];
    facts.extend(
        trace
            .tags
            .iter()
            .map(|(key, value)| format!("{key}={value}")),
    );
    facts.extend(
        trace
            .run
            .as_ref()
            .and_then(|run| words::failure(run.ending)),
    );
    facts.retain(|fact| !fact.is_empty());
    let problems = trace.problems.iter().map(|problem| json!({"text": problems::describe(trace, problem), "affectsCounts": problem.affects_counts}));
    json!({
        "letter": letter(at),
        "label": side.label,
        "facts": facts,
        "complete": trace.is_complete(),
        "problems": problems.collect::<Value>(),
    })
}

/// Describes rows. Names can be kilobytes long, so steps refer to them by number.
pub struct Describer<'c, 't> {
    comparison: &'c Comparison<'t>,
    names: Interner<String>,
    several_programs: Vec<bool>,
    /// For each side, by [`Call::index`].
    charts: Vec<FxHashMap<usize, Charts<'t>>>,
}

impl<'c, 't> Describer<'c, 't> {
    pub fn new(comparison: &'c Comparison<'t>, rows: &[&Row<'t>]) -> io::Result<Self> {
        let gather = |(at, side): (usize, &Side<'t>)| {
            charts::gather(side.trace, rows.iter().filter_map(|row| row.calls[at]))
        };
        let several_programs = comparison
            .sides
            .iter()
            .map(|side| side.trace.programs().len() > 1);
        Ok(Describer {
            charts: comparison
                .sides
                .iter()
                .enumerate()
                .map(gather)
                .collect::<io::Result<_>>()?,
            comparison,
            names: Interner::default(),
            several_programs: several_programs.collect(),
        })
    }

    pub fn names(&self) -> &[String] {
        self.names.table.values()
    }

    pub fn row(&mut self, row: &Row<'t>) -> Value {
        let (comparison, sides) = (self.comparison, 0..row.calls.len());
        json!({
            "calls": sides.clone().map(|side| row.calls[side].map(|call| self.call(call, side))).collect::<Value>(),
            "diffs": sides.map(|side| comparison.diff(row, side).map(|diff| self.diff(&diff))).collect::<Value>(),
            "pairedBy": row.paired_by.map(|by| by.label()),
        })
    }

    fn call(&mut self, call: Call<'t>, side: usize) -> Value {
        let (times, totals) = (call.times(), call.totals());
        let (blocks, _) = first_rows(call.blocks(), |block| block.steps.len());
        let shown: usize = blocks
            .iter()
            .map(|block| block.steps.len() * block.repeats)
            .sum();
        let charts = self.charts[side].remove(&call.index());
        let title = show::title(call, self.several_programs[side]);
        let block = |Block { steps, repeats }: &Block<'_>| json!({"repeats": repeats, "steps": steps.iter().map(|step| self.step(call.trace, step)).collect::<Value>()});
        json!({
            "title": title,
            "origin": show::origin_line(call),
            "contents": words::totals(&totals),
            "count": call.count(),
            "totals": totals,
            "span": times.span,
            "busy": times.busy,
            "host": times.host,
            "waits": times.waits,
            "blocks": blocks.iter().map(block).collect::<Value>(),
            "stepsLeftOut": call.length() - shown,
            "timeline": charts.as_ref().and_then(|it| it.timeline(&mut self.names)),
            "histogram": charts.as_ref().map(Charts::histogram),
        })
    }

    fn step(&mut self, trace: &Trace, step: &Step<'_>) -> Value {
        let launch = step.work.launch();
        let (kernel, fit) = (
            launch.map(|launch| &trace.kernels[launch.kernel]),
            launch.and_then(|launch| launch.fit(trace)),
        );
        let figure = |text: String, value: Option<u64>| {
            value.map(|value| json!({"text": text, "value": value}))
        };
        let size = |bounds: Option<Bounds<u64>>| {
            figure(
                words::bounds(bounds, units::bytes),
                bounds.map(|bounds| bounds.max),
            )
        };
        let notes = [
            kernel
                .filter(|kernel| kernel.may_launch_from_device)
                .map(|_| "may launch from the device".to_owned()),
            launch
                .and_then(|launch| launch.cluster)
                .map(|cluster| format!("clusters of {}", units::dim3(cluster))),
            launch
                .filter(|launch| launch.cooperative)
                .map(|_| "cooperative".to_owned()),
            (step.untimed > 0).then(|| format!("{} untimed", units::number(step.untimed))),
        ];
        json!({
            "number": step.position + 1,
            "kind": step.work.kind(),
            "name": self.names.id(step.work.name(trace)).index(),
            "fullName": kernel.map(|kernel| self.names.id(kernel.names.full_name.clone()).index()),
            "notes": notes.into_iter().flatten().collect::<Value>(),
            "bytes": size(step.bytes),
            "grid": figure(words::bounds(step.grids, units::dim3), launch.map(|launch| launch.blocks())),
            "block": launch.map(|launch| figure(units::dim3(launch.block), Some(launch.threads()))),
            "registers": launch.and_then(|launch| launch.registers),
            "shared": size(step.shared),
            "occupancy": fit.as_ref().map(|fit| fit.occupancy),
            "limitedBy": fit.iter().flat_map(|fit| &fit.limited_by).map(ToString::to_string).collect::<Value>(),
            "waves": launch.and_then(|launch| launch.waves(trace)),
            "time": step.time,
        })
    }

    fn diff(&mut self, diff: &Diff<'t>) -> Value {
        let rows = |block: &DiffBlock<'_>| block.lines.len();
        let (mut blocks, mut cut) = first_rows(diff.blocks(), rows);
        let only_differences = cut;
        if only_differences {
            (blocks, cut) = first_rows(
                diff.blocks()
                    .filter(|block| block.lines.iter().any(Line::differs)),
                rows,
            );
        }
        let block = |DiffBlock { lines, repeats }: &DiffBlock<'_>| json!({"repeats": repeats, "lines": lines.iter().map(|line| self.line(diff, line)).collect::<Value>()});
        json!({
            "summary": diff.summary(),
            "blocks": blocks.iter().map(block).collect::<Value>(),
            "approximate": diff.approximate,
            "onlyDifferences": only_differences,
            "cut": cut,
        })
    }

    fn line(&mut self, diff: &Diff<'_>, line: &Line<'_>) -> Value {
        json!({
            "before": line.old.as_ref().map(|step| self.step(diff.old.trace, step)),
            "after": line.new.as_ref().map(|step| self.step(diff.new.trace, step)),
            "changes": line.changes,
            "time": line.time,
            "otherTypes": line.kernel_match.is_some_and(|level| level != KernelMatch::FullName),
        })
    }
}

/// The blocks that fill a table of steps, and whether more follow.
fn first_rows<B>(blocks: impl Iterator<Item = B>, rows: impl Fn(&B) -> usize) -> (Vec<B>, bool) {
    let (mut kept, mut total) = (Vec::new(), 0);
    for block in blocks {
        if total >= MAX_STEPS {
            return (kept, true);
        }
        total += rows(&block);
        kept.push(block);
    }
    (kept, false)
}
