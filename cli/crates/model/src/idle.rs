//! Says why the GPU ran none of an instance's work for parts of its span.

use rustc_hash::FxHashMap;

use crate::summary::Busy;
use crate::{Cause, Operation, Span, SpanPart, SpanSplit, Work};

/// An idle GPU starts a step within this time of its launch's return, as the two clocks show it.
const DELIVERY: u64 = 12_000;
/// A gap up to this long lies between two steps even if both were queued.
const QUEUED_GAP: u64 = 1500;
/// Tracing adds at most a third of a launch's time, up to this much.
const MOST_IN_LAUNCH: u64 = 4000;
/// Tracing adds this much more around the launch, without stacks and with them.
const AROUND_LAUNCH: [u64; 2] = [500, 5000];

/// What all the calls of a process have given its GPUs so far.
#[derive(Default)]
pub struct Backlog {
    /// When each device is done.
    done_at: FxHashMap<Option<u32>, u64>,
    /// The stream of the last large transfer that has no time, and the latest that it can end.
    untimed: Option<(Option<u32>, u64)>,
    /// The last host wait, with its thread.
    last_wait: Option<(u32, Span)>,
    has_stacks: bool,
}

impl Backlog {
    pub fn new(has_stacks: bool) -> Self {
        Backlog {
            has_stacks,
            ..Backlog::default()
        }
    }
}

#[derive(Default)]
pub struct Idle {
    /// The gaps so far that have a known cause.
    pub parts: SpanSplit,
    /// How much earlier the host would be by now without the tracer, and how late even then.
    lead: u64,
    pub late_untraced: u64,
    /// When the driver call of the last timed step began.
    submitted: Option<u64>,
    /// The times of the steps together.
    serial: u64,
    /// All timed work, from the first memset or copy that has a time.
    with_transfers: Option<Busy>,
}

impl Idle {
    /// `gap` is the time since the instance's earlier work ended, and `kernels` lacks this step yet.
    #[inline]
    pub fn add(
        &mut self,
        backlog: &mut Backlog,
        kernels: &Busy,
        (work, op): (&Work, &Operation),
        gap: Option<u64>,
        has_dependency: bool,
    ) {
        if let Work::Sync { cause } = work {
            // A free or a load waits only until the GPU is done, and then does its own work.
            let untimed = backlog.untimed.take().map(|(_, end)| end);
            let ends = backlog.done_at.values().copied().chain(untimed);
            let done_at = ends.max().unwrap_or(0);
            let returned = match cause {
                Cause::Free | Cause::Unmap | Cause::Module => {
                    done_at.clamp(op.host.start, op.host.end.max(op.host.start))
                }
                _ => op.host.end,
            };
            let waited = Span {
                end: returned,
                ..op.host
            };
            (backlog.last_wait, self.lead) = (Some((op.site.thread, waited)), 0);
            return;
        }
        let is_new_call = self.submitted.is_some_and(|last| last != op.host.start);
        if is_new_call {
            self.lead += (op.host.duration() / 3).min(MOST_IN_LAUNCH)
                + AROUND_LAUNCH[usize::from(backlog.has_stacks)];
        }
        let measured = backlog.done_at.entry(op.site.device).or_default();
        let done_at = (*measured).max(backlog.untimed.map_or(0, |(_, end)| end));
        let Some(span) = op.gpu else {
            if let Some(time) = work
                .longest_transfer_time()
                .filter(|_| work.is_large_transfer())
            {
                let end = op.host.end.max(done_at).saturating_add(time);
                backlog.untimed = Some((op.site.stream, end));
            }
            return;
        };
        // A copy may hold its driver call until it is done.
        let is_blocking = work.direction().is_some() && op.host.end >= span.end;
        let launched = if is_blocking {
            op.host.start
        } else {
            op.host.end
        };
        let arrived = launched.saturating_add(DELIVERY).min(span.start);
        let gap = gap.unwrap_or(0);
        let late =
            (u64::from(is_new_call && gap > QUEUED_GAP) * arrived.saturating_sub(done_at)).min(gap);
        let follows = |&(thread, waited): &(u32, Span)| {
            thread == op.site.thread
                && Some(waited.end) > self.submitted
                && waited.end.saturating_add(DELIVERY) >= done_at
        };
        // What the host did before a wait, and after it, is no part of that wait.
        let own = backlog
            .last_wait
            .filter(follows)
            .map_or(late, |(_, waited)| {
                let before = waited.start.saturating_sub(done_at);
                before
                    .saturating_add(op.host.start.saturating_sub(waited.end))
                    .min(late)
            });
        let mut add = |part, time| self.parts[part] = self.parts[part].saturating_add(time);
        add(SpanPart::HostLate, own);
        add(SpanPart::HostWait, late - own);
        if has_dependency || op.follows_event {
            add(SpanPart::Dependency, gap - late);
        }
        self.late_untraced = self
            .late_untraced
            .saturating_add(own.saturating_sub(self.lead + QUEUED_GAP));
        self.lead = self.lead.saturating_sub(own);

        (*measured, self.submitted) = (span.end.max(*measured), Some(op.host.start));
        // A later step of the transfer's stream shows that it has ended.
        (backlog.untimed).take_if(|(stream, _)| *stream == op.site.stream);
        self.serial = self.serial.saturating_add(span.duration());
        if work.launch().is_none() || self.with_transfers.is_some() {
            (self.with_transfers.get_or_insert_with(|| kernels.clone())).add(span, op.host.start);
        }
    }

    /// The parts of the span, and the time by which its steps overlap.
    #[inline]
    pub fn split(&self, span: u64, kernels_busy: Option<u64>) -> (SpanSplit, u64) {
        let mut parts = self.parts;
        let working = self
            .with_transfers
            .as_ref()
            .map_or(kernels_busy, Busy::total)
            .unwrap_or(0);
        (parts[SpanPart::Work], parts[SpanPart::Other]) = (working, span);
        // A step that was submitted later may have filled a gap.
        let mut left = span;
        for part in parts.values_mut() {
            *part = left.min(*part);
            left -= *part;
        }
        (parts, self.serial.saturating_sub(working))
    }
}
