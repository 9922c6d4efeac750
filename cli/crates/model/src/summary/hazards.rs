//! What a call's instances did that may be a fault. The findings and the capture verdict rest on it.

use std::collections::BTreeMap;

use crate::{Amount, UsageKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HazardKind {
    /// The step ran while its thread was capturing a graph.
    Escaped,
    /// The step is the first on the legacy stream, which no event ties to the call's other streams.
    OnDefault { is_ordered: bool },
    /// The step is the first on a stream that follows nothing.
    Unforked,
    /// The step is the last on a stream that nothing follows.
    Unjoined,
    /// The step is the first on a stream that follows nothing and only uploads, or fills new memory.
    Prefetch,
    /// The step is the last on such a stream, which was forked and is not joined.
    UnjoinedPrefetch,
    /// The thread asked whether a stream was done, before this step.
    Query,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hazard {
    /// The step's position, from 0.
    pub step: usize,
    pub kind: HazardKind,
}

/// The instances, after a call's first, that [renewed](Amount::is_renewal) one kind of thing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Renewals {
    pub instances: u64,
    /// How many instances of the same origin came before the last of them.
    pub latest: u64,
    pub total: Amount,
}

impl Renewals {
    pub fn add(&mut self, other: Renewals) {
        self.instances += other.instances;
        self.latest = self.latest.max(other.latest);
        self.total += other.total;
    }
}

#[derive(Debug, Default)]
pub struct Hazards {
    /// How many instances have each.
    pub steps: BTreeMap<Hazard, u64>,
    pub renewals: BTreeMap<UsageKind, Renewals>,
}
