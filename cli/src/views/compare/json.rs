//! A comparison as JSON, with nothing left out.

use serde::Serialize;

use crate::compare::{
    Change, Comparison, Diff, KernelMatch, Line, PairedBy, Row, Summary, TimeChange, Warning,
};
use crate::model::{Step, Trace};
use crate::views::json::{CallJson, SCHEMA, StepJson, Streamed, TraceJson};

#[derive(Serialize)]
struct ReportJson<'t, Rows> {
    schema: u32,
    sides: Vec<SideJson<'t>>,
    warnings: &'t [Warning],
    calls: Rows,
}

#[derive(Serialize)]
struct SideJson<'t> {
    #[serde(flatten)]
    trace: TraceJson<'t>,
    label: &'t str,
}

#[derive(Serialize)]
struct SideCallJson<'t> {
    #[serde(flatten)]
    call: CallJson<'t>,
    key_type: Option<&'t str>,
}

#[derive(Serialize)]
struct RowJson<'t, Diffs> {
    paired_by: Option<PairedBy>,
    found_differently: bool,
    sides: Vec<Option<SideCallJson<'t>>>,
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

pub fn report(comparison: &Comparison<'_>) -> impl Serialize {
    let sides = comparison.sides.iter().map(|side| SideJson {
        trace: TraceJson::new(side.trace),
        label: &side.label,
    });
    ReportJson {
        schema: SCHEMA,
        sides: sides.collect(),
        warnings: &comparison.warnings,
        calls: Streamed::new(comparison.rows.iter().map(|each| row(comparison, each))),
    }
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
        Some(SideCallJson {
            call: CallJson::new(call, &call.times()),
            key_type: comparison.key_type(row, side),
        })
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
