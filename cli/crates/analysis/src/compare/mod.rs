//! Sets the calls of several traces side by side.
//!
//! A [`Side`] pools the runs of one configuration. [`Comparison::new`] pairs the sides' calls, and a
//! [`Diff`] aligns the steps of two of them. Time and memory follow the distinct steps, not the
//! turns of a loop.

mod changes;
mod diff;
mod interval;
mod kernels;
mod paired;
mod pairing;
mod placement;
mod pooled;
mod side;
mod span;
mod time;
mod usage;
mod warnings;

pub use changes::Change;
pub use diff::{Diff, DiffBlock, DiffSummary, StepPair};
use itertools::Itertools;
pub use kernels::KernelMatch;
pub use paired::{Compared, Difference, PairedBy, PairedCalls};
pub use pooled::{PooledCall, SharedSteps};
use rustc_hash::FxHashSet;
pub use side::{Recording, Side};
pub use span::{PhasePair, SpanParts, span_change};
pub use time::{TimeChange, Trend};
pub use usage::UsageChange;
pub use warnings::{BySide, OddRuns, Warning};

pub struct Comparison<'t> {
    pub sides: Vec<Side<'t>>,
    /// The calls in the first side's order. A call that this side lacks follows the one before it
    /// on its own side.
    pub calls: Vec<PairedCalls<'t>>,
    /// What makes the sides less than comparable. Each trace has its own problems besides.
    pub warnings: Vec<Warning<'t>>,
}

impl<'t> Comparison<'t> {
    pub fn new(sides: Vec<Side<'t>>) -> Self {
        let calls = pairing::pair(&sides);
        Comparison {
            warnings: warnings::find(&sides, &calls),
            sides,
            calls,
        }
    }

    /// Each side's number of host waits that belong to no call, if the sides differ in it.
    pub fn unequal_loose_waits(&self) -> Option<Vec<u64>> {
        let count = |side: &Side| {
            let cohorts = side.calls.iter().flat_map(|pooled| pooled.call.cohorts());
            let origins: FxHashSet<_> = cohorts.map(|cohort| cohort.origin).collect();
            let all = side.trace.summary.loose_waits.iter();
            all.filter(|waits| waits.wait.after.is_none_or(|call| origins.contains(&call)))
                .map(|waits| waits.count)
                .sum()
        };
        let counts: Vec<u64> = self.sides.iter().map(count).collect();
        // A wait after a replay, say, is no property of one side of a single trace.
        let is_one_trace = self
            .sides
            .iter()
            .map(|side| &raw const *side.trace)
            .all_equal();
        (!is_one_trace && !counts.iter().all_equal()).then_some(counts)
    }
}
