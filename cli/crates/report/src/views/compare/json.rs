//! A comparison as JSON, with nothing left out. The page is given the same structs with further
//! keys, so each takes the type of what is inside it.

use launchtrace_analysis::compare::{
    Change, Comparison, Diff, DiffBlock, DiffSummary, KernelMatch, PairedBy, PairedCalls,
    PooledCall, Side, StepPair, TimeChange,
};
use launchtrace_model::Step;
use serde::{Serialize, Serializer};

use super::words;
use crate::views::findings::{self, FindingJson};
use crate::views::json::call::{CallJson, StepJson};
use crate::views::json::trace::TraceJson;
use crate::views::json::{Extended, SCHEMA, Streamed, extended};

pub fn report(comparison: &Comparison<'_>) -> impl Serialize {
    let calls = comparison
        .calls
        .iter()
        .map(|paired| PairedJson::new(paired, |_, pooled| SideCallJson::new(pooled), whole_diff));
    let sides = comparison.sides.iter().map(SideJson::new).collect();
    ComparisonJson::new(comparison, sides, Streamed::new(calls))
}

#[derive(Serialize)]
pub struct ComparisonJson<'c, Side, Calls> {
    schema: u32,
    sides: Vec<Side>,
    warnings: Vec<WarningJson>,
    findings: Vec<Extended<FindingJson<'c>, usize>>,
    calls: Calls,
}

#[derive(Serialize)]
struct WarningJson {
    kind: &'static str,
    message: String,
}

impl<'c, Side, Calls> ComparisonJson<'c, Side, Calls> {
    pub fn new(comparison: &'c Comparison<'_>, sides: Vec<Side>, calls: Calls) -> Self {
        let warnings = comparison.warnings.iter().map(|warning| WarningJson {
            kind: warning.into(),
            message: words::warning(warning, &words::letter),
        });
        let findings = comparison.sides.iter().enumerate().flat_map(|(at, side)| {
            let own = findings::json(&side.findings.list).into_iter();
            own.map(move |finding| extended(finding, "side", at))
        });
        ComparisonJson {
            findings: findings.collect(),
            schema: SCHEMA,
            sides,
            warnings: warnings.collect(),
            calls,
        }
    }
}

#[derive(Serialize)]
pub struct SideJson<'t> {
    #[serde(flatten)]
    pub trace: TraceJson<'t>,
    label: &'t str,
    runs: usize,
}

impl<'t> SideJson<'t> {
    pub fn new(side: &'t Side<'t>) -> Self {
        let mut trace = TraceJson::new(side.trace, &side.findings);
        trace.complete = side.is_complete();
        SideJson {
            trace,
            label: &side.label,
            runs: side.runs.len(),
        }
    }
}

#[derive(Serialize)]
pub struct PairedJson<Call, Diff> {
    paired_by: Option<PairedBy>,
    found_differently: bool,
    sides: Vec<Option<Call>>,
    diffs: Vec<Diff>,
}

impl<C, D> PairedJson<C, D> {
    /// `call` and `diff` are told the indices of their sides.
    pub fn new<'t>(
        paired: &'t PairedCalls<'t>,
        call: impl Fn(usize, &'t PooledCall<'t>) -> C,
        diff: impl Fn([usize; 2], Diff<'t>) -> D,
    ) -> Self {
        let sides = 0..paired.sides.len();
        let (baseline, _) = paired.baseline();
        PairedJson {
            paired_by: paired.paired_by,
            found_differently: paired.found_differently(),
            sides: (sides.clone())
                .map(|side| Some(call(side, paired.sides[side].as_ref()?)))
                .collect(),
            diffs: sides
                .filter_map(|side| Some(diff([baseline, side], paired.diff(side)?)))
                .collect(),
        }
    }
}

#[derive(Serialize)]
pub struct SideCallJson<'t> {
    #[serde(flatten)]
    pub call: CallJson<'t>,
    key_type: Option<&'t str>,
}

impl<'t> SideCallJson<'t> {
    pub fn new(pooled: &'t PooledCall<'t>) -> Self {
        SideCallJson {
            call: CallJson::new(pooled.call, &pooled.times()),
            key_type: pooled.key_type(),
        }
    }
}

#[derive(Serialize)]
pub struct DiffJson<Blocks> {
    pub old: usize,
    pub new: usize,
    #[serde(flatten)]
    pub summary: DiffSummary,
    pub blocks: Blocks,
}

pub fn whole_diff([old, new]: [usize; 2], diff: Diff<'_>) -> DiffJson<AllBlocks<'_>> {
    DiffJson {
        old,
        new,
        summary: diff.summary(),
        blocks: AllBlocks(diff),
    }
}

/// The blocks of a diff, which are written as they are computed.
pub struct AllBlocks<'t>(Diff<'t>);

impl<'t> Serialize for AllBlocks<'t> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let times = self.0.sides.each_ref().map(|side| side.times());
        let step = |side: usize, step: &Step<'t>, _: &StepPair| {
            let share = times[side].share_of_step(step);
            let json = StepJson::new(self.0.calls()[side].trace, step, share);
            extended(json, "position", step.position)
        };
        serializer.collect_seq(self.0.blocks().map(|block| BlockJson::of_diff(block, step)))
    }
}

#[derive(Serialize)]
pub struct BlockJson<Step> {
    pub repeats: usize,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct StepPairJson<Step> {
    status: &'static str,
    changes: Vec<Change>,
    time: Option<TimeChange>,
    kernel_match: Option<KernelMatch>,
    old: Option<Step>,
    new: Option<Step>,
}

impl<S> BlockJson<StepPairJson<S>> {
    /// `step` is told a step's side, 0 or 1, and its pair.
    pub fn of_diff<'t>(
        block: DiffBlock<'t>,
        step: impl Fn(usize, &Step<'t>, &StepPair<'t>) -> S,
    ) -> Self {
        let steps = block.steps.into_iter().map(|pair| StepPairJson {
            status: match (&pair.old, &pair.new) {
                (None, _) => "added",
                (_, None) => "removed",
                _ if pair.changes.is_empty() => "same",
                _ => "changed",
            },
            old: pair.old.as_ref().map(|old| step(0, old, &pair)),
            new: pair.new.as_ref().map(|new| step(1, new, &pair)),
            changes: pair.changes,
            time: pair.time,
            kernel_match: pair.kernel_match,
        });
        BlockJson {
            repeats: block.repeats,
            steps: steps.collect(),
        }
    }
}
