//! Says why the GPU ran none of an instance's work for parts of its span.

use rustc_hash::FxHashMap;

use crate::{Cause, Op, Operation, Span, SpanPart, SpanSplit, Work};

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
    /// The device of the last operation and when it is done, and the same of the others.
    device: Option<u32>,
    done_at: u64,
    others: FxHashMap<Option<u32>, u64>,
    /// The stream of the last large transfer that has no time, and the latest that it can end.
    untimed: Option<(Option<u32>, u64)>,
    /// The last host wait, with its thread.
    last_wait: Option<(u32, Span)>,
    around_launch: u64,
}

impl Backlog {
    pub fn new(has_stacks: bool) -> Self {
        Backlog {
            around_launch: AROUND_LAUNCH[usize::from(has_stacks)],
            ..Backlog::default()
        }
    }

    /// When the device is done with all that it has been given.
    #[inline(always)]
    fn done_at(&self) -> u64 {
        match self.untimed {
            Some((_, end)) if end > self.done_at => end,
            _ => self.done_at,
        }
    }

    /// The next steps are on this device.
    #[inline]
    pub fn turn_to(&mut self, device: Option<u32>) {
        if device != self.device {
            self.others.insert(self.device, self.done_at);
            (self.device, self.done_at) = (device, self.others.remove(&device).unwrap_or(0));
        }
    }
}

/// The idle times of one instance. They wrap only in a damaged trace, and are cut to the span.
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
}

/// A step that the GPU has timed.
#[derive(Clone, Copy)]
pub struct Timed {
    pub span: Span,
    /// The time since the instance's earlier work ended.
    pub gap: u64,
    pub is_copy: bool,
    pub has_dependency: bool,
}

impl Idle {
    /// Takes a step of any kind, which follows the instance's earlier work after `gap`.
    pub fn add(&mut self, backlog: &mut Backlog, op: Op<'_>, gap: u64) {
        let (work, has_dependency) = (op.work(), !op.placement().distances.is_empty());
        backlog.turn_to(op.device());
        match (work, op.gpu()) {
            (&Work::Sync { cause }, _) => self.add_wait(backlog, cause, &op.data),
            (_, Some(span)) => {
                let step = Timed {
                    span,
                    gap,
                    is_copy: work.direction().is_some(),
                    has_dependency,
                };
                self.add_timed(backlog, &op.data, step)
            }
            (_, None) => self.add_untimed(backlog, &op.data, Some(work)),
        }
    }

    pub fn add_wait(&mut self, backlog: &mut Backlog, cause: Cause, op: &Operation) {
        // A free or a load waits only until the GPU is done, and then does its own work.
        let untimed = backlog.untimed.take().map(|(_, end)| end);
        let ends = backlog.others.values().copied().chain(untimed);
        let done_at = ends.fold(backlog.done_at, u64::max);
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
    }

    /// Counts the tracer's share of a driver call, unless that submitted the last timed step too.
    #[inline(always)]
    fn begins_call(&mut self, backlog: &Backlog, op: &Operation) -> bool {
        let is_new = self.submitted.is_some_and(|last| last != op.host.start);
        if is_new {
            let share = (op.host.end - op.host.start).min(3 * MOST_IN_LAUNCH) as u32 / 3;
            self.lead += u64::from(share) + backlog.around_launch;
        }
        is_new
    }

    /// `transfer` is the step's work, which a kernel need not give.
    #[inline(always)]
    pub fn add_untimed(&mut self, backlog: &mut Backlog, op: &Operation, transfer: Option<&Work>) {
        self.begins_call(backlog, op);
        let large = transfer.filter(|work| work.is_large_transfer());
        if let Some(time) = large.and_then(Work::longest_transfer_time) {
            let end = op.host.end.max(backlog.done_at()).saturating_add(time);
            backlog.untimed = Some((op.site.stream, end));
        }
    }

    #[inline(always)]
    pub fn add_timed(&mut self, backlog: &mut Backlog, op: &Operation, step: Timed) {
        let (is_new_call, done_at) = (self.begins_call(backlog, op), backlog.done_at());
        let Timed { span, gap, .. } = step;
        let mut late = 0;
        if is_new_call && gap > QUEUED_GAP {
            // A copy may hold its driver call until it is done.
            let is_blocking = step.is_copy && op.host.end >= span.end;
            let launched = if is_blocking {
                op.host.start
            } else {
                op.host.end
            };
            let arrived = (launched + DELIVERY).min(span.start);
            late = arrived.saturating_sub(done_at).min(gap);
            self.add_late(backlog, op, late, done_at);
        }
        if step.has_dependency || op.follows_event {
            self.parts[SpanPart::Dependency] =
                self.parts[SpanPart::Dependency].wrapping_add(gap - late);
        }
        self.submitted = Some(op.host.start);
        // A later step of the transfer's stream shows that it has ended.
        if backlog
            .untimed
            .is_some_and(|(stream, _)| stream == op.site.stream)
        {
            backlog.untimed = None;
        }
        self.add_queued(backlog, span.end, span.end - span.start);
    }

    /// Whether neither a host wait nor a transfer without a time can explain a later step's gap.
    #[inline]
    pub fn is_past(&self, backlog: &Backlog) -> bool {
        let is_earlier = |(_, waited): (u32, Span)| Some(waited.end) <= self.submitted;
        backlog.untimed.is_none() && backlog.last_wait.is_none_or(is_earlier)
    }

    /// Takes steps in the order of their driver calls, once it [is past](Self::is_past) the backlog.
    #[inline(always)]
    pub fn add_all<'o>(
        &mut self,
        backlog: &mut Backlog,
        steps: impl Iterator<Item = (&'o Operation, Timed)>,
    ) {
        let mut bare = Backlog {
            done_at: backlog.done_at,
            around_launch: backlog.around_launch,
            ..Backlog::default()
        };
        let mut idle = std::mem::take(self);
        steps.for_each(|(op, step)| idle.add_timed(&mut bare, op, step));
        (*self, backlog.done_at) = (idle, bare.done_at);
    }

    /// Takes steps that last so long together, and whose gaps need no reason since they came with the
    /// step before.
    #[inline(always)]
    pub fn add_queued(&mut self, backlog: &mut Backlog, end: u64, time: u64) {
        backlog.done_at = end.max(backlog.done_at);
        self.serial = self.serial.wrapping_add(time);
    }

    #[inline(always)]
    fn add_late(&mut self, backlog: &Backlog, op: &Operation, late: u64, done_at: u64) {
        let mut own = late;
        if let Some((thread, waited)) = backlog.last_wait
            && waited.end + DELIVERY >= done_at
            && Some(waited.end) > self.submitted
            && thread == op.site.thread
        {
            // What the host did before a wait, and after it, is no part of that wait.
            let before = waited.start.saturating_sub(done_at);
            own = (before.saturating_add(op.host.start.saturating_sub(waited.end))).min(late);
            self.parts[SpanPart::HostWait] =
                self.parts[SpanPart::HostWait].wrapping_add(late - own);
        }
        self.parts[SpanPart::HostLate] = self.parts[SpanPart::HostLate].wrapping_add(own);
        match own.checked_sub(self.lead) {
            Some(beyond) => {
                let untraced = beyond.saturating_sub(QUEUED_GAP);
                (self.lead, self.late_untraced) = (0, self.late_untraced.wrapping_add(untraced));
            }
            None => self.lead -= own,
        }
    }

    /// The parts of the span, and the time by which its steps overlap.
    #[inline]
    pub fn split(&self, span: u64, working: u64) -> (SpanSplit, u64) {
        let mut parts = self.parts;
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
