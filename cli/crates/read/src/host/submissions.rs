//! Makes operations of launches, memsets and copies, which are nearly all of a host lane.

use launchtrace_format::chunk::Stamp;
use launchtrace_format::source::Cursor;
use launchtrace_format::{self as format, Blocking, Record, Submission, WaitCause};
use launchtrace_model::{Cause, HostPart, Mode, Operation, Site, Span, TimingState, Work};

use super::known_work::KnownWork;
use super::{BusyUntil, Host, LaneThread};
use crate::builder::Builder;
use crate::calls::{Caller, Placed, ThreadId};

/// An operation that has been handed on.
struct Submitted {
    /// The operation's place, unless it is outside the profiler's window.
    placed: Option<Placed>,
    op: Operation,
    stream: u32,
    /// Whether it is a copy that held the host until it was done.
    blocking: Blocking,
}

/// Takes operations that were watched alike. Drops the times that are not wanted, and notes
/// when the GPU is done. Gives the kernels that have no time.
#[inline]
pub(super) fn note_times(
    builder: &mut Builder<'_>,
    ops: &mut [Operation],
    busy_until: &mut BusyUntil,
) -> u64 {
    let is_kernel = |op: &Operation| builder.tables.work(op.work).launch().is_some();
    let timing = ops.first().map_or(TimingState::Timed, |op| op.site.timing);
    if timing != TimingState::Timed {
        // Sampling passes over kernels alone.
        for op in ops
            .iter_mut()
            .filter(|op| timing.disturbs() || is_kernel(op))
        {
            builder.log.skipped += u64::from(is_kernel(op));
            op.gpu = None;
        }
    }
    let mut untimed_kernels = 0;
    let mut until = *busy_until;
    for op in &*ops {
        match op.gpu {
            Some(span) => until.add(span),
            None if is_kernel(op) => {
                (until, untimed_kernels) = (BusyUntil::UNKNOWN, untimed_kernels + 1)
            }
            None => {}
        }
    }
    *busy_until = until;
    untimed_kernels
}

impl Host<'_> {
    /// Reads the lane's next record, and a streak after it as far as the records of time `until`.
    /// Gives the time of the streak's last record, on the trace's clock.
    #[inline]
    pub fn read(
        &mut self,
        builder: &mut Builder<'_>,
        lane_thread: &mut LaneThread,
        cursor: &mut Cursor<'_>,
        until: Option<u64>,
    ) -> Option<u64> {
        let submitted = cursor.take_if(|stamp, encoded| {
            let submission = encoded.submission()?;
            let gpu = self.definitions.gpu_of(submission.stream);
            let work = (self.works).get(builder, &self.definitions, submission.work, gpu)?;
            Some(self.submit(builder, lane_thread, stamp, submission, work))
        });
        match &submitted {
            Some(Some(copy)) if copy.blocking != Blocking::No => {
                self.wait_for_copy(builder, lane_thread.thread, cursor, copy)
            }
            Some(Some(Submitted {
                placed: Some(placed),
                op,
                ..
            })) => {
                let until = until.filter(|&until| cursor.goes_on_until(until))?;
                let until = match until {
                    u64::MAX => until,
                    _ => self.definitions.host_time(until),
                };
                return self.read_streak(builder, cursor, (placed, op), until);
            }
            Some(_) => {}
            None => self.read_other(builder, lane_thread, cursor),
        }
        None
    }

    #[inline(always)]
    fn submit(
        &mut self,
        builder: &mut Builder<'_>,
        lane_thread: &mut LaneThread,
        stamp: Stamp,
        submission: Submission<'_>,
        known: KnownWork,
    ) -> Option<Submitted> {
        let Submission {
            stream,
            stack,
            node,
            ..
        } = submission;
        let (thread, blocking) = (lane_thread.thread, known.blocking);
        let end = self.definitions.host_time(stamp.time);
        let host = Span::ending_at(end, submission.duration);
        let part = match blocking {
            _ if node.is_some() => HostPart::Graphs,
            Blocking::No => HostPart::Launching,
            _ => HostPart::Waiting,
        };
        self.grouper.spend(thread, host, part, 0);
        let (timing, caller) = (lane_thread.tracker.take(), Caller { thread, stack });
        let work = known.work?;
        if node.is_some() {
            let captured = (self.grouper).capture(builder, caller, Some(stream), Some(work));
            let launch = match format::Work::decode(submission.work) {
                Some(format::Work::Kernel(launch)) => Some(launch),
                _ => None,
            };
            self.graphs.add_origin(node, captured, stream, launch);
            return None;
        }
        let site = self.definitions.site(lane_thread.tid, stream, Mode::Direct);
        let mut op = Operation::new(work, Site { timing, ..site }, host);
        self.join.direct(builder.tables, &mut op, stamp.correlation);
        note_times(builder, std::slice::from_mut(&mut op), &mut self.busy_until);
        Some(Submitted {
            placed: self.grouper.submit(builder, caller, stream, &op),
            op,
            stream,
            blocking,
        })
    }

    /// Adds the wait that is part of a blocking copy.
    ///
    /// A synchronise straight after a read-back into pageable memory, on its stream, has nothing
    /// left to wait for. The two are one wait, so that the count is that of pinned memory.
    fn wait_for_copy(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        cursor: &mut Cursor<'_>,
        copy: &Submitted,
    ) {
        let mut synchronised = None;
        if copy.blocking == Blocking::Pageable {
            // Queries are not recorded in every mode, so they must change no sequence.
            // Nor may a module that the copy happened to load.
            let is_incidental = |record: Record<'_>| {
                matches!(
                    record,
                    Record::Query { .. }
                        | Record::Delay {
                            cause: format::DelayCause::LazyLoad,
                            ..
                        }
                )
            };
            while cursor
                .take_if(|_, record| is_incidental(Record::decode(record)?).then_some(()))
                .is_some()
            {}
            synchronised = cursor.take_if(|stamp, record| {
                let is_it = matches!(Record::decode(record)?, Record::Wait { cause: WaitCause::Stream, target, .. }
                    if target == u64::from(copy.stream));
                is_it.then(|| self.definitions.host_time(stamp.time))
            });
        }
        let cause = synchronised.map_or(Cause::Copy, |_| Cause::Stream);
        let wait = Operation {
            work: builder.tables.works.id(Work::Sync { cause }),
            host: Span {
                end: synchronised.unwrap_or(copy.op.host.end),
                ..copy.op.host
            },
            gpu: None,
            ..copy.op
        };
        self.waits += 1;
        self.grouper.spend(thread, wait.host, HostPart::Waiting, 0);
        match &copy.placed {
            Some(placed) => (self.grouper).wait_in_copy(builder, placed, &wait),
            None => builder.count(&wait),
        }
    }
}
