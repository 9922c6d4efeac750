//! What held up a thread or a stream without being a step.
//!
//! Whether a thread polls at all, or a module is loaded just then, differs from run to run. So
//! delays are reported beside the calls, and are part of no sequence or count.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Title;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DelayCause {
    Poll,
    HostFunction,
    WaitValue,
    LazyLoad,
}

/// All the delays of one cause.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Delay {
    pub cause: DelayCause,
    pub count: u64,
    /// How long threads were held. It is 0 where a stream was held instead.
    pub host_ns: u64,
}

#[derive(Debug, Default)]
pub struct Delays(BTreeMap<DelayCause, Delay>);

impl Delays {
    pub fn add(&mut self, delay: Delay) {
        let merge = |sum: &mut Delay| {
            sum.count += delay.count;
            sum.host_ns = sum.host_ns.saturating_add(delay.host_ns);
        };
        self.0.entry(delay.cause).and_modify(merge).or_insert(delay);
    }

    pub fn merge(&mut self, other: &Delays) {
        other.iter().for_each(|delay| self.add(delay));
    }

    pub fn iter(&self) -> impl Iterator<Item = Delay> {
        self.0.values().copied()
    }
}

/// Delays are reported with all calls of a title, whatever their steps. `None` is outside every call.
pub type DelaysByCall = FxHashMap<Option<Title>, Delays>;
