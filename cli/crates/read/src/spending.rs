//! Which part of a thread's time each record accounts for, apart from submissions.

use launchtrace_format::{DelayCause, Record, WaitCause};
use launchtrace_model::HostPart;

pub struct Spending {
    pub part: HostPart,
    pub duration: u64,
    /// The driver call first waits for all the work on the GPU.
    pub waits_first: bool,
}

#[inline(always)]
pub fn of(record: &Record<'_>) -> Option<Spending> {
    use HostPart::*;
    let (part, duration) = match *record {
        Record::GraphLaunched { duration, .. }
        | Record::Prefetched { duration, .. }
        | Record::EventRecorded { duration, .. }
        | Record::EventAwaited { duration, .. } => (Launching, duration),
        Record::Wait {
            cause, duration, ..
        } => match cause {
            WaitCause::Free | WaitCause::Unmap => (Allocating, duration),
            WaitCause::Module => (Loading, duration),
            _ => (Waiting, duration),
        },
        Record::Delay {
            cause: DelayCause::Poll,
            duration,
            ..
        } => (Waiting, duration),
        Record::Delay {
            cause: DelayCause::LazyLoad,
            duration,
            ..
        }
        | Record::Loaded { duration, .. } => (Loading, duration),
        Record::Allocated { node, duration, .. } if !node.is_some() => (Allocating, duration),
        Record::Freed { duration, .. } => (Allocating, duration),
        Record::CaptureBegan { duration, .. }
        | Record::CaptureEnded { duration, .. }
        | Record::GraphReady { duration, .. }
        | Record::GraphPatched { duration, .. } => (Graphs, duration),
        Record::Query { duration } => (Queries, duration),
        _ => return None,
    };
    let waits_first = matches!(record, Record::Wait { .. });
    Some(Spending {
        part,
        duration,
        waits_first,
    })
}
