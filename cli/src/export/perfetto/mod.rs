//! A timeline in Perfetto's own format: for each process its threads with their ranges and driver
//! calls, then for each stream the calls and the work that ran on it.

mod events;
mod proto;
mod row;
mod writer;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroU64;

use super::{Exporter, Subject};
use crate::model::{Id, Instance, Mode, Op, Process, Range, Span};
use row::Row;
use writer::{TrackId, Writer};

/// Arrows from one graph launch. A loop in a graph can run any number of kernels.
const MAX_ARROWS: usize = 10_000;

pub struct Perfetto;

impl Exporter for Perfetto {
    fn write(&self, out: &mut dyn Write, subjects: &[Subject<'_>]) -> io::Result<()> {
        let mut writer = Writer::new(out)?;
        for subject in subjects {
            let prefix = if subjects.len() > 1 {
                format!("{}: ", subject.label)
            } else {
                String::new()
            };
            write_problems(&mut writer, subject, &prefix)?;
            // Plain groups rather than Perfetto's processes, since pids repeat across traces,
            // hosts and `exec`.
            let processes = subject.trace.processes.values().iter();
            let groups = processes
                .map(|process| writer.group(&format!("{prefix}{}", process.label())))
                .collect::<io::Result<_>>()?;
            let mut timeline = Timeline {
                writer: &mut writer,
                subject,
                rows: Rows {
                    groups,
                    rows: BTreeMap::new(),
                },
                timed: Vec::new(),
            };
            timeline.write_host()?;
            timeline.write_calls()?;
            timeline.write_streams()?;
        }
        Ok(())
    }
}

fn write_problems(writer: &mut Writer<'_>, subject: &Subject<'_>, prefix: &str) -> io::Result<()> {
    let trace = subject.trace;
    if trace.problems.is_empty() {
        return Ok(());
    }
    let track = writer.group(&format!(
        "{prefix}{}",
        if trace.is_complete() {
            "Notes"
        } else {
            "NOT COMPLETE"
        }
    ))?;
    trace.problems.iter().try_for_each(|problem| {
        let event = events::problem(writer, trace, problem);
        writer.instant(track, 0, event)
    })
}

/// The device and the stream.
type Queue = (Option<u32>, Option<u32>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Thread(u32),
    Calls(Queue),
    Stream(Queue),
}

impl Place {
    fn name(self) -> String {
        let number =
            |number: Option<u32>| number.map_or("?".to_owned(), |number| number.to_string());
        match self {
            Place::Thread(thread) => format!("thread {thread}"),
            Place::Calls(queue) => format!("{} calls", Place::Stream(queue).name()),
            Place::Stream((device, stream)) => {
                format!("GPU {} stream {}", number(device), number(stream))
            }
        }
    }

    /// Threads first, then streams by device and number, each below its calls.
    fn rank(self) -> i32 {
        let field =
            |number: Option<u32>, bits: u32| number.unwrap_or(u32::MAX).min((1 << bits) - 1) as i32;
        match self {
            Place::Thread(thread) => field(Some(thread), 30),
            Place::Calls((device, stream)) => {
                1 << 30 | field(device, 7) << 23 | field(stream, 22) << 1
            }
            Place::Stream(queue) => Place::Calls(queue).rank() + 1,
        }
    }
}

struct Rows {
    /// By process.
    groups: Vec<TrackId>,
    rows: BTreeMap<(Id<Process>, Place), Row>,
}

impl Rows {
    fn at(&mut self, process: Id<Process>, place: Place) -> &mut Row {
        let new = || Row::new(self.groups[process.index()], place.name(), place.rank());
        self.rows.entry((process, place)).or_insert_with(new)
    }
}

struct Timeline<'a, 'o, 't> {
    writer: &'a mut Writer<'o>,
    subject: &'a Subject<'t>,
    rows: Rows,
    /// What the GPU timed, with the arrow that leads to it.
    timed: Vec<(Op<'t>, Option<NonZeroU64>)>,
}

impl<'t> Timeline<'_, '_, 't> {
    fn write_host(&mut self) -> io::Result<()> {
        let subject = self.subject;
        let mut ranges = ranges(subject).into_iter().peekable();
        let mut ops = subject
            .trace
            .ops_in_order()
            .filter(|&op| subject.holds(op))
            .peekable();
        let mut together = Vec::new();
        while let Some(first) = ops.next() {
            while let Some(range) = ranges.next_if(|range| range.span.start <= first.host().start) {
                self.write_range(range)?;
            }
            together.clear();
            together.push(first);
            together.extend(std::iter::from_fn(|| {
                ops.next_if(|&op| in_one_graph_launch(first, op))
            }));
            self.write_driver_call(&together)?;
        }
        ranges.try_for_each(|range| self.write_range(range))?;
        self.rows
            .rows
            .values_mut()
            .try_for_each(|row| row.close_until(self.writer, u64::MAX))
    }

    fn write_range(&mut self, range: &Range) -> io::Result<()> {
        let event = events::range(self.writer, range);
        let row = self.rows.at(range.process, Place::Thread(range.thread));
        if range.pushed {
            row.nest(self.writer, range.span, event)
        } else {
            row.beside(self.writer, range.span, event)
        }
    }

    /// `ops` is one operation, or all those of a graph launch.
    fn write_driver_call(&mut self, ops: &[Op<'t>]) -> io::Result<()> {
        let (first, host) = (ops[0], ops[0].host());
        let mut event = match first.mode() {
            Mode::Direct => events::submission(self.writer, self.subject.trace, first),
            Mode::Replay => events::graph_launch(self.writer, ops),
        };
        for (op, ran) in ops.iter().filter_map(|&op| Some((op, op.gpu()?))) {
            // The two clocks can disagree by a little, and an arrow cannot point back in time.
            let flow = (ran.start > host.start && event.flows_begun.len() < MAX_ARROWS)
                .then(|| self.writer.flow());
            event.flows_begun.extend(flow);
            self.timed.push((op, flow.and_then(NonZeroU64::new)));
        }
        self.rows
            .at(first.process(), Place::Thread(first.thread()))
            .nest(self.writer, host, event)
    }

    /// A call goes with the stream of its first timed operation.
    fn write_calls(&mut self) -> io::Result<()> {
        let spanned = |instance: Instance<'t>| Some((instance.gpu_span()?, instance));
        let mut calls: Vec<(Span, Instance)> =
            self.subject.instances().filter_map(spanned).collect();
        calls.sort_unstable_by_key(|(span, instance)| (span.start, instance.index()));
        for (span, instance) in calls {
            let first = instance
                .ops()
                .find(|op| op.gpu().is_some())
                .unwrap_or(instance.op(0));
            let event = events::call(self.writer, instance);
            self.rows
                .at(
                    first.process(),
                    Place::Calls((first.device(), first.stream())),
                )
                .beside(self.writer, span, event)?;
        }
        Ok(())
    }

    fn write_streams(mut self) -> io::Result<()> {
        self.timed
            .sort_unstable_by_key(|&(op, flow)| (op.gpu().map(|span| span.start), flow));
        for (op, flow) in self.timed {
            let Some(span) = op.gpu() else { continue };
            let mut event = events::execution(self.writer, self.subject.trace, op);
            event.flow_ended = flow.map(NonZeroU64::get);
            self.rows
                .at(op.process(), Place::Stream((op.device(), op.stream())))
                .beside(self.writer, span, event)?;
        }
        Ok(())
    }
}

fn in_one_graph_launch(first: Op<'_>, other: Op<'_>) -> bool {
    let launch = |op: Op<'_>| (op.mode(), op.process(), op.thread(), op.host());
    first.mode() == Mode::Replay && launch(first) == launch(other)
}

/// In the order that rows need. Of a selection, only those that were open at one of its operations.
fn ranges<'t>(subject: &Subject<'t>) -> Vec<&'t Range> {
    let mut ranges: Vec<&Range> = subject.trace.ranges.iter().collect();
    if !subject.is_whole() {
        let ops = subject.instances().flat_map(Instance::ops);
        let mut moments: Vec<_> = ops
            .map(|op| (op.process(), op.thread(), op.host().start))
            .collect();
        moments.sort_unstable();
        ranges.retain(|range| {
            let at = |time| (range.process, range.thread, time);
            let next = moments.partition_point(|&moment| moment < at(range.span.start));
            moments
                .get(next)
                .is_some_and(|&moment| moment <= at(range.span.end))
        });
    }
    ranges.sort_by_key(|range| (range.span.start, Reverse(range.span.end)));
    ranges
}
