//! Goes through a process's host lanes in order of time, and makes its operations.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use launchtrace_format::chunk::Stamp;
use launchtrace_format::source::Cursor;
use launchtrace_format::{self as format, Blocking, NodeId, Record, WaitCause};

use super::builder::Builder;
use super::calls::{Covered, Grouper, ThreadId};
use super::definitions::Definitions;
use super::graphs::{Graphs, Launched, Replays};
use super::{Options, failures, text};
use crate::model::{Cause, Id, Mode, Nanos, OpData, ProblemKind, Span, Timing, Work};
use crate::names::KernelName;

/// What GPU records can be joined to.
pub struct Submitted {
    /// Direct operations with their correlation ids.
    pub direct: Vec<(u32, Id<OpData>)>,
    pub replays: Replays,
    /// The position of the process's first operation in the trace.
    pub first_op: usize,
}

struct Lane {
    thread: ThreadId,
    tid: u32,
    /// The wait of a read-back that was this thread's last act, and its stream.
    read_back: Option<(Id<OpData>, u32)>,
    /// The cause of a failure of this thread's capture has been reported.
    capture_explained: bool,
}

struct Host<'a> {
    builder: &'a mut Builder,
    definitions: &'a Definitions,
    grouper: Grouper<'a>,
    graphs: Graphs,
    direct: Vec<(u32, Id<OpData>)>,
    waits: u64,
    faulted: bool,
}

pub fn read(
    builder: &mut Builder,
    definitions: &Definitions,
    options: &Options,
    mut cursors: Vec<Cursor<'_>>,
) -> Result<Submitted> {
    let first_op = builder.trace.ops.len();
    let grouper = Grouper::new(definitions, options);
    let mut host = Host {
        builder,
        definitions,
        grouper,
        graphs: Graphs::default(),
        direct: Vec::new(),
        waits: 0,
        faulted: false,
    };
    let mut lanes: Vec<Lane> = cursors.iter().map(|_| host.new_lane(0)).collect();

    let heads = cursors
        .iter_mut()
        .enumerate()
        .filter_map(|(lane, cursor)| Some(Reverse((cursor.next_time()?, lane))));
    let mut heads: BinaryHeap<_> = heads.collect();
    let mut last = 0;
    while let Some(Reverse((_, lane))) = heads.pop() {
        let (cursor, turn_ends) = (
            &mut cursors[lane],
            heads.peek().map_or(u64::MAX, |head| head.0.0),
        );
        while let Some(time) = cursor.next_time() {
            if time > turn_ends {
                heads.push(Reverse((time, lane)));
                break;
            }
            if let Some((stamp, record)) = cursor.take() {
                last = definitions.host_time(stamp.time);
                host.record(
                    &mut lanes[lane],
                    Stamp {
                        time: last,
                        ..stamp
                    },
                    record,
                )?;
            }
        }
    }
    let templates = host.grouper.finish(host.builder, last);
    Ok(Submitted {
        direct: host.direct,
        replays: host.graphs.finish(templates),
        first_op,
    })
}

impl Host<'_> {
    fn new_lane(&mut self, tid: u32) -> Lane {
        Lane {
            thread: self.grouper.begin_thread(tid),
            tid,
            read_back: None,
            capture_explained: false,
        }
    }

    fn record(&mut self, lane: &mut Lane, stamp: Stamp, record: Record<'_>) -> Result<()> {
        let (builder, thread, time) = (&mut *self.builder, lane.thread, stamp.time);
        let span = |duration| Definitions::call_span(time, duration);
        let read_back = lane.read_back.take();
        match record {
            Record::Thread { tid } => {
                self.grouper.end_thread(builder, thread, time);
                *lane = self.new_lane(tid);
            }
            Record::Submit {
                work,
                stream,
                stack,
                node,
                ..
            } if node.is_some() => self.capture(thread, work, stream, stack, node),
            Record::Submit {
                work,
                stream,
                stack,
                duration,
                ..
            } => {
                self.submit(lane, work, stream, stack, span(duration), stamp.correlation)?;
            }
            Record::Wait {
                cause,
                target,
                stack,
                duration,
            } => match read_back {
                Some((wait, stream))
                    if cause == WaitCause::Stream && u64::from(stream) == target =>
                {
                    self.extend_wait(thread, wait, time)
                }
                _ => self.wait(lane, cause, target, stack, span(duration))?,
            },
            Record::EventRecorded { event, stream } => {
                self.grouper.order.record_event(event, stream, time)
            }
            Record::EventAwaited { event, stream } => self.grouper.order.await_event(event, stream),
            Record::Query { duration } => {
                // Queries are not recorded in every mode, so they must change no sequence.
                lane.read_back = read_back;
                self.grouper.query(thread, duration);
            }
            Record::Failed {
                function,
                result,
                symbol,
                stack,
            } => self.failed(lane, function, result, symbol, stack),
            Record::CaptureBegan => {
                lane.capture_explained = false;
                self.grouper.end_group(builder, thread);
            }
            Record::CaptureEnded { result: 0 } => {}
            Record::CaptureEnded { result } => {
                self.failed(lane, b"cuStreamEndCapture", result, b"", 0)
            }
            Record::RangeOpened {
                id,
                domain,
                name,
                text: given,
            } => {
                let name = self
                    .definitions
                    .names
                    .get(&name)
                    .cloned()
                    .unwrap_or_else(|| text(given).into());
                self.grouper
                    .open_range(builder, thread, id, domain, name, time);
            }
            Record::RangeClosed { id, domain } => {
                self.grouper.close_range(builder, thread, id, domain, time)
            }

            Record::NodeAdded { node } => {
                self.graphs
                    .add_origin(node, self.grouper.place_node(builder, thread), None)
            }
            Record::NodeCloned { node, original } => self.graphs.clone_origin(node, original),
            Record::NodeInstantiated { node, source } => {
                self.graphs.draft(thread).instantiated(node, source)
            }
            Record::GraphNode {
                node,
                parent,
                body,
                work,
            } => self.graphs.draft(thread).node(node, parent, body, work),
            Record::GraphEdge { from, to } => self.graphs.draft(thread).edge(from, to),
            Record::GraphReady {
                exec,
                graph,
                change,
            } => self.graphs.ready(builder, thread, exec, graph, change),
            Record::NodeEnabled {
                exec,
                node,
                enabled,
            } => self.graphs.enable(builder, exec, node, enabled),
            Record::GraphDestroyed { exec } => self.graphs.destroy(exec),
            Record::GraphLaunched {
                exec,
                stream,
                stack,
                duration,
            } => {
                builder.trace.totals.graph_launches += 1;
                let launched = Launched {
                    correlation: stamp.correlation,
                    host: span(duration),
                    site: builder
                        .sites
                        .id(self.definitions.site(lane.tid, stream, Mode::Replay)),
                    gpu: self.definitions.gpu_of(stream),
                    context: self.grouper.launch_context(builder, thread, stack),
                    waits_before: self.waits,
                };
                self.graphs.launch(
                    builder,
                    self.definitions,
                    self.grouper.templates(),
                    exec,
                    launched,
                )?;
            }
            Record::Unknown(kind) => builder.unknown_record(kind),
            _ => {}
        }
        Ok(())
    }

    fn capture(
        &mut self,
        thread: ThreadId,
        work: format::Work,
        stream: u32,
        stack: u32,
        node: NodeId,
    ) {
        if let Some(id) = self
            .definitions
            .work(self.builder, work, self.definitions.gpu_of(stream))
        {
            let template = self.grouper.place_captured(self.builder, thread, stack, id);
            let launch = if let format::Work::Kernel(launch) = work {
                Some(launch)
            } else {
                None
            };
            self.graphs.add_origin(node, template, launch);
        }
    }

    fn submit(
        &mut self,
        lane: &mut Lane,
        work: format::Work,
        stream: u32,
        stack: u32,
        host: Span,
        correlation: u32,
    ) -> Result<()> {
        let (builder, definitions) = (&mut *self.builder, self.definitions);
        let Some(id) = definitions.work(builder, work, definitions.gpu_of(stream)) else {
            return Ok(());
        };
        let site = builder
            .sites
            .id(definitions.site(lane.tid, stream, Mode::Direct));
        let instance = self
            .grouper
            .place_work(builder, lane.thread, stack, id, stream, host);
        let op = builder.op(id, site, host, Some(instance))?;
        if definitions.process.timing != Timing::None {
            self.direct.push((correlation, op));
        }
        if let format::Work::Copy {
            blocking: blocking @ (Blocking::Synchronous | Blocking::Pageable),
            ..
        } = work
        {
            self.waits += 1;
            let sync = builder.works.id(Work::Sync { cause: Cause::Copy });
            let wait = builder.op(sync, site, host, Some(instance))?;
            self.grouper
                .cover(builder, Covered::Stream(stream), host.end);
            lane.read_back = (blocking == Blocking::Pageable).then_some((wait, stream));
        }
        Ok(())
    }

    /// A synchronise straight after a read-back on its stream has nothing left to wait for. The two
    /// are one wait, so that the count is the same for pinned and pageable memory.
    fn extend_wait(&mut self, thread: ThreadId, wait: Id<OpData>, end: u64) {
        let work = self.builder.works.id(Work::Sync {
            cause: Cause::Stream,
        });
        let op = &mut self.builder.trace.ops[wait];
        (op.work, op.host_time) = (work, Nanos::new(end.saturating_sub(op.host_start)));
        self.grouper.extend_last(thread, end);
    }

    fn wait(
        &mut self,
        lane: &Lane,
        cause: WaitCause,
        target: u64,
        stack: u32,
        host: Span,
    ) -> Result<()> {
        let (cause, covered, stream) = match cause {
            WaitCause::Stream => (Cause::Stream, Covered::Stream(target as u32), target as u32),
            WaitCause::Event => (Cause::Event, Covered::Event(target), 0),
            WaitCause::Context => (Cause::Context, Covered::Context(target as u32), 0),
            WaitCause::Free => (Cause::Free, Covered::Context(target as u32), 0),
        };
        self.waits += 1;
        let builder = &mut *self.builder;
        let (work, site) = (
            builder.works.id(Work::Sync { cause }),
            builder
                .sites
                .id(self.definitions.site(lane.tid, stream, Mode::Direct)),
        );
        let instance = self
            .grouper
            .place_wait(builder, lane.thread, stack, work, covered, host);
        builder.op(work, site, host, instance).map(drop)
    }

    #[cold]
    fn failed(&mut self, lane: &mut Lane, function: &[u8], result: u32, symbol: &[u8], stack: u32) {
        let kind = failures::kind_of(result);
        // After a fault or a broken capture every call fails, and only the first says anything.
        let told = match kind {
            ProblemKind::DeviceFault => std::mem::replace(&mut self.faulted, true),
            ProblemKind::CaptureFailed => {
                std::mem::replace(&mut lane.capture_explained, true)
                    && result == failures::CAPTURE_INVALIDATED
            }
            _ => false,
        };
        if told {
            return;
        }
        let call = self.grouper.title(self.builder, lane.thread, stack);
        let place = call
            .as_ref()
            .map_or(String::new(), |call| format!(" in {call}"));
        let (function, error) = (text(function), failures::describe(result));
        let message = match kind {
            ProblemKind::CaptureFailed => format!("capture failed{place}: {function} gave {error}"),
            ProblemKind::DeviceFault => {
                format!("the GPU faulted, as {function} reported{place}: {error}")
            }
            _ if symbol.is_empty() => format!("the driver refused {function}{place}: {error}"),
            _ => format!(
                "the driver refused to launch {}{place}: {error}",
                KernelName::new(&text(symbol)).base_name
            ),
        };
        self.builder.problem_in(call, kind, false, message);
    }
}
