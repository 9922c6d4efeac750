//! Makes operations of the records of a process's host lanes.

mod known_work;
mod streak;
mod submissions;

use std::rc::Rc;

use known_work::KnownWorks;
use launchtrace_format::chunk::Stamp;
use launchtrace_format::source::Cursor;
use launchtrace_format::{Record, WaitCause};
use launchtrace_model::summary::Resource;
use launchtrace_model::{
    Cause, Failure, Mode, Operation, ProblemKind, Site, Span, TimingState, UsageEvent, Work,
};
use launchtrace_names::KernelName;

use streak::Familiars;

use super::builder::Builder;
use super::calls::{Caller, Grouper, Opening, ThreadId};
use super::definitions::Definitions;
use super::failures;
use super::gpu::Join;
use super::graphs::{Graphs, Launched};
use super::order::{Awaited, Ordering, Point};
use super::spending;
use super::tables::text;
use super::timing_state::TimingTracker;
use super::usage::{UsageReader, queued_by, resource_of};

/// The thread that a lane belongs to at present.
pub struct LaneThread {
    thread: ThreadId,
    tid: u32,
    /// The cause of a failure of this thread's capture has been reported.
    capture_explained: bool,
    tracker: TimingTracker,
}

pub struct Host<'a> {
    pub definitions: Rc<Definitions>,
    pub grouper: Grouper<'a>,
    pub graphs: Graphs,
    pub join: Join<'a>,
    works: KnownWorks,
    familiars: Familiars,
    usage: UsageReader,
    waits: u64,
    busy_until: BusyUntil,
    faulted: bool,
}

/// When the work so far ends on the GPU, which is not known after a kernel that has no time.
#[derive(Clone, Copy)]
struct BusyUntil {
    /// The end, plus one.
    after: u64,
}

impl BusyUntil {
    const UNKNOWN: Self = BusyUntil { after: 0 };

    #[inline]
    fn add(&mut self, span: Span) {
        self.after = self.after.max(span.end + 1);
    }

    fn end(self) -> u64 {
        self.after.checked_sub(1).unwrap_or(u64::MAX)
    }
}

impl<'a> Host<'a> {
    pub fn new(definitions: Rc<Definitions>, grouper: Grouper<'a>, join: Join<'a>) -> Self {
        Host {
            definitions,
            grouper,
            graphs: Graphs::default(),
            join,
            works: KnownWorks::default(),
            familiars: Familiars::default(),
            usage: UsageReader::default(),
            waits: 0,
            busy_until: BusyUntil { after: 1 },
            faulted: false,
        }
    }

    pub fn begin_thread(&mut self, tid: u32) -> LaneThread {
        LaneThread {
            thread: self.grouper.begin_thread(tid),
            tid,
            capture_explained: false,
            tracker: TimingTracker::default(),
        }
    }

    /// Reads a record that is no submission.
    #[inline(never)]
    fn read_other(
        &mut self,
        builder: &mut Builder<'_>,
        lane_thread: &mut LaneThread,
        cursor: &mut Cursor<'_>,
    ) {
        // A record is large, so it is read where it was decoded.
        let read = cursor.take_if(|stamp, encoded| {
            let (time, record) = (
                self.definitions.host_time(stamp.time),
                Record::decode(encoded),
            );
            self.record(
                builder,
                lane_thread,
                Stamp { time, ..stamp },
                record.as_ref()?,
            );
            Some(())
        });
        // Taking a record that cannot be decoded reports the damage.
        if read.is_none() {
            cursor.take();
        }
    }

    #[inline(always)]
    fn record(
        &mut self,
        builder: &mut Builder<'_>,
        lane_thread: &mut LaneThread,
        stamp: Stamp,
        record: &Record<'_>,
    ) -> Option<()> {
        let (definitions, thread, time) = (&*self.definitions, lane_thread.thread, stamp.time);
        let span = |duration| Span::ending_at(time, duration);
        let caller = |stack| Caller { thread, stack };
        if let Some(spending) = spending::of(record) {
            let took = span(spending.duration);
            let waited =
                u64::from(spending.waits_first) * self.busy_until.end().saturating_sub(took.start);
            self.grouper.spend(thread, took, spending.part, waited);
        }
        if let Some(found) = self.usage.usage_of(record) {
            let event = UsageEvent {
                process: definitions.id,
                thread: lane_thread.tid,
                kind: found.kind,
                amount: found.amount,
                span: span(found.amount.host_ns),
            };
            self.grouper.note_usage(
                builder,
                caller(found.stack),
                event,
                found.follows_step,
                found.address,
            );
        }
        if let Some(queued) = queued_by(record) {
            self.grouper
                .hold_queued(builder, caller(queued.stack), queued);
        }
        match *record {
            Record::Thread { tid } => {
                self.grouper.end_thread(builder, thread, time);
                *lane_thread = self.begin_thread(tid);
            }
            Record::Wait {
                cause,
                target,
                stack,
                duration,
            } => self.wait(
                builder,
                lane_thread.tid,
                caller(stack),
                cause,
                target,
                span(duration),
            ),
            Record::EventRecorded { event, stream, .. } => {
                let ordering = Ordering::Record(self.grouper.stream(stream)?, Point::Event(event));
                self.grouper.order(builder, thread, ordering, time)
            }
            Record::EventAwaited { event, stream, .. } => {
                let ordering = Ordering::Await(self.grouper.stream(stream)?, Point::Event(event));
                self.grouper.order(builder, thread, ordering, time)
            }
            Record::ContextEventRecorded { event, context } => {
                let ordering = Ordering::RecordContext(context, Point::Event(event));
                self.grouper.order(builder, thread, ordering, time)
            }
            Record::ContextEventAwaited { event, context } => {
                let ordering = Ordering::AwaitContext(context, Point::Event(event));
                self.grouper.order(builder, thread, ordering, time)
            }
            Record::FoundDone { event, stream } => {
                let stream = self.grouper.stream(stream).map(Awaited::Stream);
                if stream.is_some() {
                    self.grouper.hold_delay(builder, caller(0), Resource::Poll);
                }
                self.grouper
                    .found_done(builder, thread, stream.unwrap_or(Awaited::Event(event)));
            }
            Record::Allocated { node, bytes, .. } if node.is_some() => self
                .graphs
                .description(thread)
                .allocations
                .push((node, bytes)),
            Record::Delay { cause, node, .. } if node.is_some() => {
                self.graphs.description(thread).delays.push((node, cause))
            }
            Record::Delay { .. } if self.grouper.is_paused => {}
            Record::Delay {
                cause,
                stack,
                duration,
                ..
            } => {
                let origin = self.grouper.delayed_call(builder, caller(stack));
                let call = origin.map(|origin| builder.tables.origins.id(origin));
                builder.log.delay(call, cause, duration);
                self.grouper
                    .hold_delay(builder, caller(stack), resource_of(cause)?);
            }
            Record::Query { .. } => {}
            Record::Failed {
                function,
                result,
                symbol,
                stack,
            } => self.failed(builder, lane_thread, function, result, symbol, stack),
            Record::CaptureBegan { .. } => {
                lane_thread.capture_explained = false;
                self.grouper.begin_capture(thread);
            }
            Record::CaptureEnded { result: 0, .. } => {
                self.grouper.end_capture(builder, thread, false)
            }
            Record::CaptureEnded { result, stack, .. } => {
                self.grouper.end_capture(builder, thread, true);
                self.failed(
                    builder,
                    lane_thread,
                    b"cuStreamEndCapture",
                    result,
                    b"",
                    stack,
                )
            }
            Record::RangeOpened {
                id,
                domain,
                name,
                text,
            } => {
                let registered = definitions.names.get(&name).cloned();
                let opening = Opening {
                    id,
                    domain,
                    name: registered.unwrap_or_else(|| String::from_utf8_lossy(text).into()),
                    start: time,
                };
                self.grouper.open_range(builder, thread, opening);
            }
            Record::RangeClosed { id, domain } => {
                self.grouper.close_range(builder, thread, id, domain, time)
            }
            Record::GraphLaunched {
                exec,
                stream,
                stack,
                duration,
            } => {
                let launched = Launched {
                    exec,
                    correlation: stamp.correlation,
                    host: span(duration),
                    site: Site {
                        timing: lane_thread.tracker.take(),
                        ..definitions.site(lane_thread.tid, stream, Mode::Replay)
                    },
                    gpu: definitions.gpu_of(stream),
                    waits_before: self.waits,
                };
                self.launch_graph(builder, caller(stack), stream, &launched);
            }
            Record::Window { is_open } => lane_thread.tracker.is_skipping = !is_open,
            Record::Measured(ref counters) => {
                lane_thread.tracker.measured(builder, definitions, counters)
            }
            Record::Unmeasured { reason } => lane_thread.tracker.unmeasured(builder, reason),
            Record::Backward { pass, ref callers } => {
                self.grouper.begin_pass(builder, thread, pass, callers)
            }
            Record::Test { name } => self.grouper.follow_pytest(builder, thread, &text(name)),
            Record::Profiler { on } => self.grouper.switch_profiler(builder, on),
            Record::Unknown(kind) => builder.log.unknown_record(kind),
            _ => self.edit_graph(builder, thread, record),
        }
        Some(())
    }

    fn edit_graph(&mut self, builder: &mut Builder<'_>, thread: ThreadId, record: &Record<'_>) {
        let graphs = &mut self.graphs;
        match *record {
            Record::NodeAdded { node } => {
                let captured =
                    (self.grouper).capture(builder, Caller { thread, stack: 0 }, None, None);
                graphs.add_origin(node, captured, 0, None);
            }
            Record::NodeCloned { node, original } => graphs.clone_origin(node, original),
            Record::NodeInstantiated { node, source } => {
                graphs.description(thread).instantiated(node, source)
            }
            Record::GraphNode {
                node,
                parent,
                body,
                work,
            } => graphs.description(thread).node(node, parent, body, work),
            Record::NodeChanged { position, work } => graphs
                .description(thread)
                .changes
                .push((position as usize, work)),
            Record::GraphPatched { exec, first, .. } => {
                graphs.patched(builder, thread, exec, first)
            }
            Record::GraphEdge {
                from,
                to,
                programmatic,
            } => graphs.description(thread).edge(from, to, programmatic),
            Record::GraphReady {
                exec,
                graph,
                change,
                ..
            } => graphs.ready(builder, thread, exec, graph, change),
            Record::NodeEnabled {
                exec,
                node,
                enabled,
            } => graphs.enable(builder, exec, node, enabled),
            Record::GraphDestroyed { exec } => graphs.destroy(exec),
            _ => {}
        }
    }

    fn launch_graph(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        stream: u32,
        launched: &Launched,
    ) {
        builder.log.totals.graph_launches += 1;
        let (definitions, templates) = (&self.definitions, &self.grouper.templates);
        let run = (self.graphs).launch(builder, definitions, templates, &mut self.join, launched);
        if let Some(mut run) = run {
            if launched.site.timing != TimingState::Timed {
                run.joined.iter_mut().for_each(|op| op.gpu = None);
                builder.log.skipped += run.script.totals.kernels;
            }
            if run.joined.is_empty() {
                self.busy_until = BusyUntil::UNKNOWN;
            }
            let mut until = self.busy_until;
            for op in &run.joined {
                match op.gpu {
                    Some(span) => until.add(span),
                    None => {
                        run.untimed_kernels +=
                            u64::from(builder.tables.work(op.work).launch().is_some())
                    }
                }
            }
            self.busy_until = until;
            self.grouper.replay(builder, caller, stream, &mut run);
        }
    }

    fn wait(
        &mut self,
        builder: &mut Builder<'_>,
        tid: u32,
        caller: Caller,
        cause: WaitCause,
        target: u64,
        host: Span,
    ) {
        let stream =
            || (self.grouper.stream(target as u32)).map_or(Awaited::Everything, Awaited::Stream);
        let (cause, awaited) = match cause {
            WaitCause::Stream => (Cause::Stream, stream()),
            WaitCause::Memset => (Cause::Memset, stream()),
            WaitCause::Event => (Cause::Event, Awaited::Event(target)),
            WaitCause::Context => (Cause::Context, Awaited::Everything),
            WaitCause::Free => (Cause::Free, Awaited::Everything),
            WaitCause::Unmap => (Cause::Unmap, Awaited::Everything),
            WaitCause::Module => (Cause::Module, Awaited::Everything),
            WaitCause::Reconfigure => (Cause::Reconfigure, Awaited::Everything),
        };
        self.waits += 1;
        let work = builder.tables.works.id(Work::Sync { cause });
        let site = (self.definitions).site(tid, awaited.stream_id(), Mode::Direct);
        let op = Operation::new(work, site, host);
        self.grouper.wait(builder, caller, awaited, &op);
    }

    #[cold]
    fn failed(
        &mut self,
        builder: &mut Builder<'_>,
        lane_thread: &mut LaneThread,
        function: &[u8],
        result: u32,
        symbol: &[u8],
        stack: u32,
    ) {
        let kind = failures::kind_of(result);
        // After a fault or a broken capture every call fails, and only the first says anything.
        let told = match kind {
            ProblemKind::DeviceFault => std::mem::replace(&mut self.faulted, true),
            ProblemKind::CaptureFailed => {
                std::mem::replace(&mut lane_thread.capture_explained, true)
                    && result == failures::CAPTURE_INVALIDATED
            }
            _ => false,
        };
        if told {
            return;
        }
        let thread = lane_thread.thread;
        let (origin, source) = self.grouper.current_call(builder, Caller { thread, stack });
        let tables = &mut *builder.tables;
        let call = origin.map(|origin| origin.title(&tables.paths.table, &tables.names.table));
        let kernel = (!symbol.is_empty()).then(|| KernelName::new(&text(symbol)));
        let place = call
            .as_ref()
            .map_or(String::new(), |call| format!(" in {call}"));
        let (function, error) = (text(function), failures::describe(result));
        let message = match (kind, &kernel) {
            (ProblemKind::CaptureFailed, _) => {
                let line = source.map(|source| format!(" at {}", tables.sources.table[source]));
                let thread = match lane_thread.tid == self.definitions.process.pid {
                    true => "the main thread".to_owned(),
                    false => format!("thread {}", lane_thread.tid),
                };
                let line = line.unwrap_or_default();
                format!("capture failed{place}: {function} gave {error},{line} on {thread}")
            }
            (ProblemKind::DeviceFault, _) => {
                format!("the GPU faulted, as {function} reported{place}: {error}")
            }
            (ProblemKind::TracerFailed, _) => {
                format!("{function} gave {error}{place}, whose effect on the work is not known")
            }
            (_, None) => format!("the driver refused {function}{place}: {error}"),
            (_, Some(kernel)) => format!(
                "the driver refused to launch {}{place}: {error}",
                kernel.base_name
            ),
        };
        builder
            .log
            .problem_in(call, kind, kind == ProblemKind::TracerFailed, message);
        builder.log.failure(Failure {
            kind,
            call: origin.map(|origin| tables.origins.id(origin)),
            function,
            result,
            kernel,
            source,
        });
    }
}
