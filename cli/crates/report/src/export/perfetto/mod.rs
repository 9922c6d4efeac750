//! A timeline in Perfetto's own format: for each process its threads with their ranges and driver
//! calls, then for each stream the calls and the work that ran on it.

mod events;
mod proto;
mod row;
mod writer;

use std::collections::BTreeMap;
use std::io::{self, Write};

use launchtrace_model::{Entry, Id, Mode, Op, Order, Process, Range};
use row::Row;
use writer::{TrackId, Writer};

use super::{Exporter, Subject};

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
                unproven: BTreeMap::new(),
            };
            subject.rows(Order::SubmissionWithRanges, |entries| {
                timeline.write(entries)
            })?;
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
    /// A selection shows only the ranges that were open at one of its operations. These are each
    /// thread's open ranges that have not held one yet.
    unproven: BTreeMap<(Id<Process>, u32), Vec<Range>>,
}

impl<'t> Timeline<'_, '_, 't> {
    fn write(&mut self, entries: &mut dyn Iterator<Item = Entry<'t>>) -> io::Result<()> {
        let (mut entries, mut together) = (entries.peekable(), Vec::new());
        while let Some(entry) = entries.next() {
            let first = match entry {
                Entry::Op(op) => op,
                Entry::Range(range) if self.subject.is_whole() => {
                    self.write_range(&range)?;
                    continue;
                }
                Entry::Range(range) => {
                    let open = self
                        .unproven
                        .entry((range.process, range.thread))
                        .or_default();
                    open.retain(|earlier| earlier.span.end >= range.span.start);
                    open.push(range);
                    continue;
                }
            };
            if first.instance().is_some() {
                let ranges = self.unproven.remove(&(first.process(), first.thread()));
                let mut open =
                    (ranges.iter().flatten()).filter(|it| it.span.end >= first.host().start);
                open.try_for_each(|range| self.write_range(range))?;
            }
            let is_with_it =
                |it: &Entry| matches!(*it, Entry::Op(op) if in_one_graph_launch(first, op));
            together.clear();
            together.push(first);
            together.extend(std::iter::from_fn(|| {
                entries.next_if(is_with_it)?.into_op()
            }));
            self.write_driver_call(&mut together)?;
        }
        let mut rows = self.rows.rows.values_mut();
        rows.try_for_each(|row| row.close_until(self.writer, u64::MAX))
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
    fn write_driver_call(&mut self, ops: &mut [Op<'t>]) -> io::Result<()> {
        let (trace, first, host) = (self.subject.trace, ops[0], ops[0].host());
        let mut submission = match first.mode() {
            Mode::Direct => events::submission(self.writer, trace, first),
            Mode::Replay => events::graph_launch(self.writer, ops),
        };
        ops.sort_by_key(|op| op.gpu().map(|span| span.start));
        // The two clocks can disagree by a little, and an arrow cannot point back in time.
        let no_arrow = ops.partition_point(|op| op.gpu().is_none_or(|it| it.start <= host.start));
        let arrows = (ops.len() - no_arrow).min(MAX_ARROWS);
        submission.flows_begun = (0..arrows).map(|_| self.writer.flow()).collect();
        let flows = submission.flows_begun.clone();
        let thread = self.rows.at(first.process(), Place::Thread(first.thread()));
        thread.nest(self.writer, host, submission)?;
        for (position, &op) in ops.iter().enumerate() {
            self.write_call(op)?;
            let Some(span) = op.gpu() else { continue };
            let mut event = events::execution(self.writer, trace, op);
            event.flow_ended =
                (position.checked_sub(no_arrow)).and_then(|it| flows.get(it).copied());
            let stream = Place::Stream((op.device(), op.stream()));
            (self.rows.at(op.process(), stream)).beside(self.writer, span, event)?;
        }
        Ok(())
    }

    /// Writes the instance that this operation begins, with the stream of its first timed one.
    fn write_call(&mut self, op: Op<'t>) -> io::Result<()> {
        let begun = op.instance().filter(|_| op.step() == Some(0));
        let Some((instance, span)) = begun.and_then(|it| Some((it, it.gpu_span()?))) else {
            return Ok(());
        };
        let (event, site) = (events::call(self.writer, instance), instance.data.site);
        let place = Place::Calls((site.device, site.stream));
        (self.rows.at(site.process, place)).beside(self.writer, span, event)
    }
}

fn in_one_graph_launch(first: Op<'_>, other: Op<'_>) -> bool {
    let launch = |op: Op<'_>| (op.mode(), op.process(), op.thread(), op.host());
    first.mode() == Mode::Replay && launch(first) == launch(other)
}
