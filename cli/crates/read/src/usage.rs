//! Which records say that a thread used memory, code or graphs, and how much.

use launchtrace_format::{self as format, DelayCause, GraphChange, Record};
use launchtrace_model::{Amount, MemoryKind, UsageKind};
use rustc_hash::FxHashMap;

pub struct RecordedUsage {
    pub kind: UsageKind,
    pub amount: Amount,
    pub stack: u32,
    /// It belongs with the step before it, and not with the next: a free, or a load inside a launch.
    pub follows_step: bool,
}

/// The size of each allocation that has not been freed, by its address.
#[derive(Default)]
pub struct Allocations(FxHashMap<u64, u64>);

impl Allocations {
    #[inline]
    pub fn usage_of(&mut self, record: &Record<'_>) -> Option<RecordedUsage> {
        let mut amount = Amount {
            count: 1,
            ..Amount::default()
        };
        let (kind, stack, duration) = match *record {
            Record::Allocated {
                memory,
                bytes,
                address,
                node,
                stack,
                duration,
            } if !node.is_some() => {
                self.0.insert(address, bytes);
                (amount.bytes, amount.memory) = (bytes, model_memory(memory).into());
                (UsageKind::Allocation, stack, duration)
            }
            Record::Freed {
                address,
                stack,
                duration,
            } => {
                amount.bytes = self.0.remove(&address).unwrap_or(0);
                (UsageKind::Free, stack, duration)
            }
            Record::Prefetched {
                bytes,
                stack,
                duration,
            } => {
                amount.bytes = bytes;
                (UsageKind::Prefetch, stack, duration)
            }
            Record::Loaded { stack, duration }
            | Record::Delay {
                cause: DelayCause::LazyLoad,
                stack,
                duration,
                ..
            } => (UsageKind::Load, stack, duration),
            Record::CaptureBegan { stack, duration } => (UsageKind::Capture, stack, duration),
            Record::GraphReady {
                change: GraphChange::Instantiated,
                stack,
                duration,
                ..
            } => (UsageKind::Instantiation, stack, duration),
            Record::GraphReady {
                stack, duration, ..
            }
            | Record::GraphPatched {
                stack, duration, ..
            } => (UsageKind::Update, stack, duration),
            _ => return None,
        };
        amount.host_ns = duration;
        let follows_step = matches!(record, Record::Freed { .. } | Record::Delay { .. });
        Some(RecordedUsage {
            kind,
            amount,
            stack,
            follows_step,
        })
    }
}

fn model_memory(memory: format::MemoryKind) -> MemoryKind {
    match memory {
        format::MemoryKind::Device => MemoryKind::Device,
        format::MemoryKind::Pool => MemoryKind::Pool,
        format::MemoryKind::Managed => MemoryKind::Managed,
        format::MemoryKind::Pinned => MemoryKind::Pinned,
        format::MemoryKind::Registered => MemoryKind::Registered,
        format::MemoryKind::Virtual => MemoryKind::Virtual,
    }
}
