//! A comparison as JSON, with nothing left out.

use launchtrace_analysis::compare::phases::PhasePair;
use launchtrace_analysis::compare::{
    AnyChange, Caution, Comparison, Diff, Judgement, KernelMatch, Line, PairedBy, Row, letter, runs,
};
use serde::Serialize;

use crate::views::columns::StepFacts;
use crate::views::json::{CallJson, SCHEMA, StepJson, Streamed, TraceJson};

#[derive(Serialize)]
struct ReportJson<'t, Rows> {
    schema: u32,
    sides: Vec<SideJson<'t>>,
    warnings: Vec<Caution>,
    calls: Rows,
}

#[derive(Serialize)]
struct SideJson<'t> {
    #[serde(flatten)]
    trace: TraceJson<'t>,
    label: &'t str,
    runs: usize,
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
pub struct DiffJson<'t> {
    old: usize,
    new: usize,
    removed: u64,
    added: u64,
    changed: u64,
    retimed: u64,
    span: Option<Judgement>,
    phases: Option<Vec<PhasePair>>,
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
    changes: Vec<AnyChange>,
    time: Option<Judgement>,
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
    let sides = comparison.sides.iter().zip(&comparison.pools);
    let sides = sides.map(|(side, pool)| {
        let mut trace = TraceJson::new(side.trace);
        trace.complete = pool.is_complete();
        SideJson {
            trace,
            label: &side.label,
            runs: pool.traces.len(),
        }
    });
    ReportJson {
        schema: SCHEMA,
        sides: sides.collect(),
        warnings: comparison.cautions(&letter),
        calls: Streamed::new(comparison.rows.iter().map(|each| row(comparison, each))),
    }
}

fn row<'t>(comparison: &Comparison<'t>, row: &Row<'t>) -> impl Serialize {
    let (first, _) = row.baseline();
    let diff = move |(side, _)| Some(DiffJson::new([first, side], comparison.diff(row, side)?));
    let head = |side: usize| {
        let call = row.calls[side]?;
        Some(SideCallJson {
            call: CallJson::new(call, &comparison.times(side, call)),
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

impl<'t> DiffJson<'t> {
    pub fn new([old, new]: [usize; 2], diff: Diff<'t>) -> Self {
        let summary = diff.summary();
        DiffJson {
            old,
            new,
            removed: summary.removed,
            added: summary.added,
            changed: summary.changed,
            retimed: summary.retimed,
            span: diff.span(),
            phases: Some(diff.phases()).filter(|pairs| !pairs.is_empty()),
            approximate: diff.approximate,
            blocks: Blocks(diff),
        }
    }
}

impl<'t> Serialize for Blocks<'t> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let times = [0, 1].map(|side| runs::times(&self.0.runs[side]));
        let step = |side: usize, facts: Option<StepFacts<'t>>| {
            let StepFacts { trace, step, .. } = facts?;
            Some(PlacedStep {
                position: step.position,
                step: StepJson::new(trace, &step, times[side].share_of_step(&step)),
            })
        };
        let line = |([old, new], (line, time)): ([Option<StepFacts<'t>>; 2], (Line, _))| LineJson {
            status: status(&line),
            changes: line.all_changes().collect(),
            time,
            kernel_match: line.kernel_match,
            old: step(0, old),
            new: step(1, new),
        };
        let blocks = self.0.judged_blocks().map(|it| {
            let facts = StepFacts::of_lines(&self.0, &it.block).into_iter();
            let lines = it.block.lines.into_iter().zip(it.times);
            BlockJson {
                repeats: it.block.repeats,
                steps: facts.zip(lines).map(line).collect(),
            }
        });
        serializer.collect_seq(blocks)
    }
}

fn status(line: &Line<'_>) -> &'static str {
    match (&line.old, &line.new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ if line.is_changed() => "changed",
        _ => "same",
    }
}
