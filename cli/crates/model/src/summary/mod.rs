//! What is kept of a trace's instances once they have folded.
//!
//! A summary owns its data. Each process is summarised on its own, and the summaries are merged.

mod beside;
mod busy;
mod call;
mod hazards;
mod measured;
mod phases;
mod row;
mod sequence;
mod steady;
mod tallying;
mod usage;

use std::collections::BTreeMap;

pub use beside::{
    LastLaunch, LastLaunches, LineWaits, LooseWait, LooseWaits, RangeContents, RangeInstance,
    WaitPlace,
};
pub use busy::Busy;
pub use call::{CallData, CallKey, Cohort, Launches, StepWork, StepWorks, in_order};
pub use hazards::{Hazard, HazardKind, Hazards, Renewals};
pub use measured::{Began, Grids, Measured, Measures, Setting, Submitted};
pub use phases::Phase;
pub use row::{Row, Sample, Tally, Time};
pub use sequence::{LoopBuilder, Sequence};
pub use steady::{
    Aspect, AwaitedEvent, Child, Predecessor, QueuedUse, RangeOrder, RangeUse, Resource, StreamUser,
};
pub use usage::{UsageTally, Used};

use crate::{Id, Loop, Table, Usage, Work};

pub type CallIds = BTreeMap<CallKey, Id<CallData>>;

#[derive(Debug, Default)]
pub struct Summary {
    /// Once sorted, the calls that launch nothing come last.
    pub calls: Table<CallData>,
    /// The usage of the whole trace, and the part of it that no call follows on its thread.
    pub usage: Usage,
    pub usage_at_end: Usage,
    pub loose_waits: Vec<LooseWaits>,
    /// The waits of the processes that have stacks, or if [`Request::waits`](crate::Request) asks.
    pub waits_by_line: Vec<LineWaits>,
    /// The main loop of each process that has one.
    pub loops: Vec<Loop>,
    /// What each range held, if [`Request::contents`](crate::Request) asks.
    pub range_contents: Vec<RangeContents>,
    /// The uses and the orders of ranges, if [`Request::steady`](crate::Request) asks.
    pub range_uses: Vec<RangeUse>,
    pub range_orders: Vec<RangeOrder>,
    /// The last launches of each stream, for the processes that may have crashed.
    pub last_launches: Vec<LastLaunches>,
}

impl Summary {
    /// The loop that launches the most kernels.
    pub fn main_loop(&self) -> Option<&Loop> {
        self.loops
            .iter()
            .max_by_key(|found| found.turns * found.kernels)
    }

    pub fn call_ids(&self) -> CallIds {
        let keys = self.calls.values().iter().map(|call| call.key);
        keys.zip(self.calls.ids()).collect()
    }

    /// Takes in another process's summary, whose ids are this one's, and keeps `call_ids` up to date.
    pub fn merge(&mut self, mut other: Summary, call_ids: &mut CallIds, works: &Table<Work>) {
        for call in other.calls.into_values() {
            match call_ids.get(&call.key) {
                Some(&known) => self.calls[known].merge(call, works),
                None => drop(call_ids.insert(call.key, self.calls.push(call))),
            }
        }
        self.usage += &other.usage;
        self.usage_at_end += &other.usage_at_end;
        self.loose_waits.append(&mut other.loose_waits);
        self.waits_by_line.append(&mut other.waits_by_line);
        self.loops.append(&mut other.loops);
        self.range_contents.append(&mut other.range_contents);
        self.range_uses.append(&mut other.range_uses);
        self.range_orders.append(&mut other.range_orders);
        self.last_launches.append(&mut other.last_launches);
    }

    /// Puts the calls and their cohorts in order of time.
    pub fn sort(&mut self) {
        let mut calls = std::mem::take(&mut self.calls).into_values();
        calls.sort_by_cached_key(|call| (call.key.length == 0, call.first.began));
        for call in &mut calls {
            call.cohorts.sort_unstable_by_key(|cohort| cohort.began);
        }
        self.calls = calls.into_iter().collect();
    }
}
