//! A comparison as JSON, with nothing left out.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use crate::compare::{
    Change, Comparison, Diff, KernelMatch, Line, PairedBy, Row, Summary, TimeChange,
};
use crate::model::{Step, Trace};
use crate::views::json::{self, SCHEMA, StepJson, Streamed};

#[derive(Serialize)]
struct RowJson<Diffs> {
    paired_by: Option<PairedBy>,
    found_differently: bool,
    sides: Vec<Option<Value>>,
    diffs: Diffs,
}

#[derive(Serialize)]
struct DiffJson<'t> {
    old: usize,
    new: usize,
    #[serde(flatten)]
    summary: Summary,
    approximate: bool,
    blocks: Blocks<'t>,
}

/// Written as they are computed.
struct Blocks<'t>(Diff<'t>);

#[derive(Serialize)]
struct BlockJson<'t> {
    repeats: usize,
    steps: Vec<LineJson<'t>>,
}

#[derive(Serialize)]
struct LineJson<'t> {
    status: &'static str,
    changes: Vec<Change>,
    time: Option<TimeChange>,
    kernel_match: Option<KernelMatch>,
    old: Option<PlacedStep<'t>>,
    new: Option<PlacedStep<'t>>,
}

#[derive(Serialize)]
struct PlacedStep<'t> {
    position: usize,
    #[serde(flatten)]
    step: StepJson<'t>,
}

pub fn write(out: &mut dyn Write, comparison: &Comparison<'_>) -> io::Result<()> {
    let sides = comparison.sides.iter().map(|side| {
        let mut summary = json::summary(side.trace);
        summary["label"] = side.label.as_str().into();
        summary
    });
    let head = json!({"schema": SCHEMA, "sides": sides.collect::<Value>(), "warnings": comparison.warnings});
    let rows = comparison.rows.iter().map(|each| row(comparison, each));
    json::write(out, &json::with(head, "calls", Streamed::new(rows)))
}

fn row<'t>(comparison: &Comparison<'t>, row: &Row<'t>) -> impl Serialize {
    let diff = |(side, _)| {
        let diff = comparison.diff(row, side)?;
        Some(DiffJson {
            old: row.baseline().0,
            new: side,
            summary: diff.summary(),
            approximate: diff.approximate,
            blocks: Blocks(diff),
        })
    };
    let head = |side: usize| {
        let call = row.calls[side]?;
        let mut head = json::call_head(call, &call.times());
        head["key_type"] = comparison.key_type(row, side).into();
        Some(head)
    };
    RowJson {
        paired_by: row.paired_by,
        found_differently: row.found_differently(),
        sides: (0..row.calls.len()).map(head).collect(),
        diffs: Streamed::new(row.present().filter_map(diff)),
    }
}

impl<'t> Serialize for Blocks<'t> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let calls = [self.0.old, self.0.new].map(|call| (call.trace, call.times()));
        let step = |side: usize, step: Option<Step>| {
            let (trace, times): &(&'t Trace, _) = &calls[side];
            step.map(|step| PlacedStep {
                position: step.position,
                step: StepJson::new(trace, &step, times.share_of_step(&step)),
            })
        };
        let line = |line: Line| LineJson {
            status: status(&line),
            changes: line.changes,
            time: line.time,
            kernel_match: line.kernel_match,
            old: step(0, line.old),
            new: step(1, line.new),
        };
        let blocks = self.0.blocks().map(|block| BlockJson {
            repeats: block.repeats,
            steps: block.lines.into_iter().map(line).collect(),
        });
        serializer.collect_seq(blocks)
    }
}

fn status(line: &Line<'_>) -> &'static str {
    match (&line.old, &line.new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ if line.changes.is_empty() => "same",
        _ => "changed",
    }
}
