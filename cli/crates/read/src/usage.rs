//! Which records say that a thread used memory, code or graphs, and how much.

use launchtrace_format::{self as format, DelayCause, GraphChange, Record};
use launchtrace_model::summary::{QueuedUse, Resource};
use launchtrace_model::{Amount, MemoryKind, UsageKind};
use rustc_hash::FxHashMap;

pub struct RecordedUsage {
    pub kind: UsageKind,
    pub amount: Amount,
    pub stack: u32,
    /// The usage belongs with the step before it, not the next: a free, or a load inside a launch.
    pub follows_step: bool,
    /// What is allocated or freed, or 0.
    pub address: u64,
}

#[derive(Default)]
pub struct UsageReader {
    /// The size of each allocation that has not been freed, by its address.
    sizes: FxHashMap<u64, u64>,
    /// The frees that no allocation has followed yet.
    spare: u64,
    /// A graph has been launched since the last one was instantiated.
    has_launched: bool,
}

impl UsageReader {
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
                grew_pool,
                ..
            } if !node.is_some() => {
                self.sizes.insert(address, bytes);
                amount.is_renewal =
                    self.spare > 0 && (grew_pool || memory != format::MemoryKind::Pool);
                self.spare = self.spare.saturating_sub(1);
                (amount.bytes, amount.memory) = (bytes, model_memory(memory).into());
                (UsageKind::Allocation, stack, duration)
            }
            Record::Freed {
                address,
                stack,
                duration,
                ..
            } => {
                amount.bytes = self.sizes.remove(&address).unwrap_or(0);
                self.spare += 1;
                (UsageKind::Free, stack, duration)
            }
            Record::Prefetched {
                bytes,
                stack,
                duration,
                ..
            } => {
                amount.bytes = bytes;
                (UsageKind::Prefetch, stack, duration)
            }
            Record::Loaded { stack, duration } => {
                amount.is_renewal = duration > 0;
                (UsageKind::Load, stack, duration)
            }
            Record::Delay {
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
            } => {
                amount.is_renewal = std::mem::take(&mut self.has_launched);
                (UsageKind::Instantiation, stack, duration)
            }
            Record::GraphReady {
                stack, duration, ..
            }
            | Record::GraphPatched {
                stack, duration, ..
            } => (UsageKind::Update, stack, duration),
            Record::GraphLaunched { .. } => {
                self.has_launched = true;
                return None;
            }
            _ => return None,
        };
        amount.host_ns = duration;
        let follows_step = matches!(record, Record::Freed { .. } | Record::Delay { .. });
        Some(RecordedUsage {
            kind,
            amount,
            stack,
            follows_step,
            address: match *record {
                Record::Allocated { address, .. } | Record::Freed { address, .. } => address,
                _ => 0,
            },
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

/// A use that takes its turn on a stream. `address` is what is allocated or freed, or 0.
#[derive(Clone, Copy)]
pub struct Queued {
    pub used: QueuedUse,
    pub stream: u32,
    pub stack: u32,
    pub address: u64,
}

#[inline]
pub fn queued_by(record: &Record<'_>) -> Option<Queued> {
    let (used, stream, stack, address) = match *record {
        Record::Allocated {
            stream,
            stack,
            address,
            ..
        } => (QueuedUse::Allocation, stream, stack, address),
        Record::Freed {
            stream,
            stack,
            address,
            ..
        } => (QueuedUse::Free, stream, stack, address),
        Record::Prefetched { stream, stack, .. } => (QueuedUse::Prefetch, stream, stack, 0),
        Record::Delay {
            cause,
            stream,
            stack,
            ..
        } => match cause {
            DelayCause::HostFunction => (QueuedUse::HostFunction, stream, stack, 0),
            _ => (QueuedUse::WaitValue, stream, stack, 0),
        },
        _ => return None,
    };
    (stream != 0).then_some(Queued {
        used,
        stream,
        stack,
        address,
    })
}

/// What a snapshot holds of a delay. Whether a module is loaded just then differs from run to run.
pub fn resource_of(cause: DelayCause) -> Option<Resource> {
    match cause {
        DelayCause::Poll => Some(Resource::Poll),
        DelayCause::HostFunction => Some(Resource::HostFunction),
        DelayCause::WaitValue => Some(Resource::WaitValue),
        DelayCause::LazyLoad | DelayCause::Unknown => None,
    }
}
