//! One call over all the runs of its side.

use std::rc::Rc;

use itertools::Itertools;
use launchtrace_model::repeats::Repeat;
use launchtrace_model::summary::Phase;
use launchtrace_model::{Call, CallTimes, Stats, Step, account, median};
use rustc_hash::FxHashMap;

use super::kernels::KernelKeys;
use super::time::pooled;

pub struct PooledCall<'t> {
    /// The call in the run that is shown.
    pub call: Call<'t>,
    /// The call in each run that made it, the shown one included.
    pub runs: Vec<Call<'t>>,
    /// Another call of the side has this title and another key type.
    pub has_namesake: bool,
    pub(super) kernels: Rc<KernelKeys>,
}

/// A step whose time is that over all runs.
#[derive(Clone)]
pub struct PooledStep<'t> {
    pub step: Step<'t>,
    /// The step's time in each run that timed it.
    pub times: Vec<Stats>,
}

/// The steps of a long call share their rows, and are worked out once for each set of those.
pub type SharedSteps<'t> = FxHashMap<Vec<(usize, u64)>, PooledStep<'t>>;

impl<'t> PooledCall<'t> {
    /// The type of the keys that the call works on.
    pub fn key_type(&self) -> Option<&str> {
        self.kernels.key_type(self.call)
    }

    /// Whether the call did all its work in each run, as far as anything shows.
    pub fn is_sound(&self) -> bool {
        (self.runs.iter()).all(|call| !call.trace.is_faulty() && !call.lost_work())
    }

    /// The call's span in each run that timed it.
    pub fn spans(&self) -> Vec<Stats> {
        self.runs.iter().filter_map(|call| call.span()).collect()
    }

    pub fn times(&self) -> CallTimes {
        let each = Vec::from_iter(self.runs.iter().map(|call| call.times()));
        let over_runs = |pick: fn(&CallTimes) -> Option<Stats>| {
            pooled(&Vec::from_iter(each.iter().filter_map(pick)))
        };
        let (host, span) = (over_runs(|times| times.host), over_runs(|times| times.span));
        // Parts are those of the run whose total is the median.
        let usual = |pick: fn(&CallTimes) -> Option<u64>| {
            let middle = median(each.iter().filter_map(pick).map(|time| time as f64))?;
            each.iter().find(|times| pick(times) == Some(middle as u64))
        };
        let slowest = each.iter().filter_map(|times| times.slowest_host_split);
        CallTimes {
            host,
            span,
            host_split: usual(|times| Some(times.host?.median)).and_then(|times| times.host_split),
            first_host_split: usual(|times| times.host?.first)
                .and_then(|times| times.first_host_split),
            slowest_host_split: slowest.max_by_key(account::total),
            span_split: usual(|times| Some(times.span?.median)).and_then(|times| times.span_split),
            overlap: over_runs(|times| times.overlap),
            late_untraced: over_runs(|times| times.late_untraced),
            uncovered: each.iter().map(|times| times.uncovered).max().unwrap_or(0),
            busy: over_runs(|times| times.busy),
            waits: over_runs(|times| times.waits),
            queries: over_runs(|times| times.queries),
        }
    }

    /// The call's phases. It has none unless the runs agree in their number.
    pub fn phases(&self) -> Vec<Phase> {
        self.phases_with_spans()
            .into_iter()
            .map(|(phase, _)| phase)
            .collect()
    }

    /// Each phase over all runs, with its span in each run that timed it.
    pub(super) fn phases_with_spans(&self) -> Vec<(Phase, Vec<Stats>)> {
        let runs = Vec::from_iter(self.runs.iter().map(|call| call.phases()));
        let pool = |number: usize| {
            let each = runs.iter().map(|phases| &phases[number]);
            let spans = Vec::from_iter(each.clone().filter_map(|phase| phase.span));
            let phase = Phase {
                span: pooled(&spans),
                least_busy: each.map(|phase| phase.least_busy).min().flatten(),
                ..runs[0][number].clone()
            };
            (phase, spans)
        };
        let count = runs.iter().map(Vec::len).all_equal_value().unwrap_or(0);
        (0..count).map(pool).collect()
    }

    /// The steps of a stretch that repeats.
    pub fn steps(
        &self,
        block: Repeat,
        shared: &mut SharedSteps<'t>,
    ) -> impl Iterator<Item = PooledStep<'t>> {
        (block.start..block.start + block.length).map(move |start| {
            let rounds = Repeat { start, ..block };
            let Some(rows) = self.call.shared_rows(rounds) else {
                return self.step(rounds);
            };
            let mut known = shared
                .entry(rows)
                .or_insert_with(|| self.step(rounds))
                .clone();
            (known.step.position, known.step.source) = (start, self.call.source_at(start));
            known
        })
    }

    fn step(&self, rounds: Repeat) -> PooledStep<'t> {
        let mut step = self.call.step(rounds);
        let others = self
            .runs
            .iter()
            .filter(|run| !std::ptr::eq(run.trace, self.call.trace));
        let times = others.map(|run| run.step(rounds).time).chain([step.time]);
        let times = Vec::from_iter(times.flatten());
        step.time = pooled(&times);
        PooledStep { step, times }
    }
}
