//! What held up a thread or a stream without being a step.
//!
//! Whether a thread polls at all, or a module is loaded just then, differs from run to run. So
//! delays are reported beside the calls, and are part of no sequence, count or snapshot.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{Call, Id, Mode, Name, Origin, Path, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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

#[derive(Clone, Debug, Default)]
pub struct Delays(BTreeMap<DelayCause, Delay>);

impl Delays {
    pub fn add(&mut self, delay: Delay) {
        let merge = |sum: &mut Delay| {
            sum.count += delay.count;
            sum.host_ns = sum.host_ns.saturating_add(delay.host_ns);
        };
        self.0.entry(delay.cause).and_modify(merge).or_insert(delay);
    }

    pub fn iter(&self) -> impl Iterator<Item = Delay> {
        self.0.values().copied()
    }
}

/// The calls that a delay is reported with: all of one title and mode, whatever their steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Delayed {
    name: Id<Name>,
    path: Path,
    mode: Mode,
}

impl From<&Origin> for Delayed {
    fn from(origin: &Origin) -> Self {
        Delayed {
            name: origin.name,
            path: origin.path,
            mode: origin.mode,
        }
    }
}

/// `None` stands for what happened outside every call.
pub type DelaysByCall = FxHashMap<Option<Delayed>, Delays>;

impl Call<'_> {
    pub fn delays(self) -> Vec<Delay> {
        let found = self.trace.delays.get(&Some(self.origin().into()));
        found.into_iter().flat_map(Delays::iter).collect()
    }
}

impl Trace {
    /// The delays that no call reports.
    pub fn loose_delays(&self) -> Vec<Delay> {
        let calls: FxHashSet<_> = self
            .calls()
            .map(|call| Some(Delayed::from(call.origin())))
            .collect();
        let loose = self.delays.iter().filter(|(call, _)| !calls.contains(call));
        let mut sum = Delays::default();
        loose
            .flat_map(|(_, delays)| delays.iter())
            .for_each(|delay| sum.add(delay));
        sum.iter().collect()
    }
}
