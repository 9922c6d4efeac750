//! Pairs the phases of two calls, in order.

use launchtrace_model::summary::Phase;
use launchtrace_model::{Call, Stats};
use serde::Serialize;

use super::runs::pooled;
use super::time::{Judgement, Spans};

/// One position in the two calls' phases.
#[derive(Serialize)]
pub struct PhasePair {
    pub old: Option<Phase>,
    pub new: Option<Phase>,
    /// Absent unless the calls have equally many, since nothing else says which phase is which.
    pub span: Option<Judgement>,
}

impl PhasePair {
    /// Whether only one of the calls has this phase.
    pub fn is_lone(&self) -> bool {
        self.old.is_none() || self.new.is_none()
    }
}

/// A side's phases, each as every run has it. There are none unless the runs agree in their number.
fn of_side(runs: &[Call<'_>]) -> Vec<Vec<Phase>> {
    let each = Vec::from_iter(runs.iter().map(|call| call.phases()));
    let count = each.first().map_or(0, Vec::len);
    if each.iter().any(|phases| phases.len() != count) {
        return Vec::new();
    }
    Vec::from_iter((0..count).map(|at| each.iter().map(|phases| phases[at].clone()).collect()))
}

fn spans(runs: &[Phase], call: Call<'_>) -> Spans {
    let least_busy = runs.iter().map(|phase| phase.least_busy).min().flatten();
    Spans {
        runs: runs.iter().filter_map(|phase| phase.span).collect(),
        busy: Stats::of([least_busy]),
        mode: call.mode(),
    }
}

/// The phases of a call over all its runs.
pub fn pooled_phases(runs: &[Call<'_>]) -> Vec<Phase> {
    let pool = |phase: Vec<Phase>| Phase {
        span: pooled(&spans(&phase, runs[0]).runs),
        ..phase[0].clone()
    };
    of_side(runs).into_iter().map(pool).collect()
}

/// Empty if neither call has phases. Each side is the call as each of its runs made it.
pub(super) fn pair(calls: [&[Call<'_>]; 2]) -> Vec<PhasePair> {
    let [old, new] = calls.map(of_side);
    let [mut pooled_old, mut pooled_new] = calls.map(|runs| pooled_phases(runs).into_iter());
    let judge = |at: usize| {
        if old.len() != new.len() {
            return None;
        }
        let spans = [spans(&old[at], calls[0][0]), spans(&new[at], calls[1][0])];
        super::support::of_spans(calls, Judgement::between(spans)?)
    };
    let pair = |at| PhasePair {
        old: pooled_old.next(),
        new: pooled_new.next(),
        span: judge(at),
    };
    (0..old.len().max(new.len())).map(pair).collect()
}

/// Of the phase that changed most, if the phases were judged.
pub(super) fn greatest_change(pairs: &[PhasePair]) -> Option<Judgement> {
    let weight = |it: &Judgement| (it.change.is_beyond_spread(), it.change.ratio.ln().abs());
    let judged = pairs.iter().filter_map(|pair| pair.span);
    judged.reduce(|most, next| {
        if weight(&next) > weight(&most) {
            next
        } else {
            most
        }
    })
}

/// Whether the two calls spend unlike numbers of instances in their phases. A median over all phases
/// can then move, run after run, though none of them has.
pub(super) fn are_mixed_unlike(pairs: &[PhasePair]) -> bool {
    let count = |phase: &Option<Phase>| phase.as_ref().map(|it| it.count);
    pairs
        .iter()
        .any(|pair| count(&pair.old) != count(&pair.new))
}
