//! What would keep a direct call from being captured into a graph whole.

use std::collections::BTreeSet;

use launchtrace_model::summary::HazardKind;
use launchtrace_model::{Call, DelayCause, MemoryKind, Mode, StreamRole, UsageKind};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    HostWait,
    /// Memory was allocated other than from a stream-ordered pool.
    Allocation,
    Query,
    DefaultStream,
    UnforkedStream,
    UnjoinedStream,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Blocker {
    /// The step's number, from 1.
    pub step: Option<usize>,
    pub cause: Cause,
}

/// The blockers in order of step. A call that is all on the legacy stream has one for that, at its first step.
pub fn blockers(call: Call<'_>) -> Vec<Blocker> {
    if call.mode() == Mode::Replay {
        return Vec::new();
    }
    let mut found = BTreeSet::new();
    let mut add = |cause, position: Option<usize>| {
        let step = position.map(|position| position + 1);
        found.insert(Blocker { step, cause });
    };
    let (has_several_streams, mut is_first) = (call.has_several_streams(), true);
    for (position, work, placement) in call.distinct_steps() {
        if work.is_sync() {
            add(Cause::HostWait, Some(position));
        } else if placement.role == Some(StreamRole::Default)
            && (std::mem::take(&mut is_first) || has_several_streams)
        {
            add(Cause::DefaultStream, Some(position));
        }
    }
    for (_, hazard, _) in call.hazards() {
        match hazard.kind {
            HazardKind::Unforked | HazardKind::Prefetch => {
                add(Cause::UnforkedStream, Some(hazard.step))
            }
            HazardKind::Unjoined | HazardKind::UnjoinedPrefetch => {
                add(Cause::UnjoinedStream, Some(hazard.step))
            }
            HazardKind::Query => add(Cause::Query, None),
            HazardKind::Escaped | HazardKind::OnDefault { .. } => {}
        }
    }
    if (call.delays().iter()).any(|delay| delay.cause == DelayCause::Poll) {
        add(Cause::Query, None);
    }
    // What only a first instance allocates is there by the time of a capture.
    if let Some(used) = call.used(UsageKind::Allocation).inside
        && used.instances > u64::from(call.count() > 1 && used.first.count > 0)
        && used.memory != MemoryKind::Pool.into()
    {
        add(Cause::Allocation, None);
    }
    found.into_iter().collect()
}
