//! A timeline in Perfetto's own format: for each process its threads with their ranges and driver
//! calls, then for each stream the calls and the work that ran on it.

mod events;
mod proto;
mod tracks;
mod writer;

use std::collections::BTreeMap;
use std::io::{self, Write};

use launchtrace_model::{Entry, Id, Mode, Op, Order, Process, Range};
use tracks::Tracks;
use writer::{TrackId, Writer};

use super::selected::Selected;

/// Arrows from one graph launch. A loop in a graph can run any number of kernels.
const MAX_ARROWS: usize = 10_000;

pub fn write(out: &mut dyn Write, traces: &[Selected<'_>]) -> io::Result<()> {
    let mut writer = Writer::new(out)?;
    for selected in traces {
        let prefix = if traces.len() > 1 {
            format!("{}: ", selected.label)
        } else {
            String::new()
        };
        write_problems(&mut writer, selected, &prefix)?;
        // Plain groups rather than Perfetto's processes, since pids repeat across traces,
        // hosts and `exec`.
        let processes = selected.trace.processes.values().iter();
        let groups = processes
            .map(|process| writer.group(&format!("{prefix}{}", process.label())))
            .collect::<io::Result<_>>()?;
        let mut timeline = Timeline {
            writer: &mut writer,
            selected,
            rows: TimelineRows {
                groups,
                rows: BTreeMap::new(),
            },
            unused_ranges: BTreeMap::new(),
        };
        selected.rows(Order::SubmissionWithRanges, |entries| {
            timeline.write(entries)
        })?;
    }
    Ok(())
}

fn write_problems(
    writer: &mut Writer<'_>,
    selected: &Selected<'_>,
    prefix: &str,
) -> io::Result<()> {
    let trace = selected.trace;
    if trace.problems.is_empty() {
        return Ok(());
    }
    let name = if trace.is_complete() {
        "Notes"
    } else {
        "NOT COMPLETE"
    };
    let track = writer.group(&format!("{prefix}{name}"))?;
    trace.problems.iter().try_for_each(|problem| {
        let event = events::problem(writer, trace, problem);
        writer.instant(track, 0, event)
    })
}

/// The device and the stream.
type Queue = (Option<u32>, Option<u32>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowKey {
    Thread(u32),
    Calls(Queue),
    Stream(Queue),
}

impl RowKey {
    fn name(self) -> String {
        let number =
            |number: Option<u32>| number.map_or("?".to_owned(), |number| number.to_string());
        match self {
            RowKey::Thread(thread) => format!("thread {thread}"),
            RowKey::Calls(queue) => format!("{} calls", RowKey::Stream(queue).name()),
            RowKey::Stream((device, stream)) => {
                format!("GPU {} stream {}", number(device), number(stream))
            }
        }
    }

    /// Threads first, then streams by device and number, each below its calls.
    fn rank(self) -> i32 {
        let field =
            |number: Option<u32>, bits: u32| number.unwrap_or(u32::MAX).min((1 << bits) - 1) as i32;
        match self {
            RowKey::Thread(thread) => field(Some(thread), 30),
            RowKey::Calls((device, stream)) => {
                1 << 30 | field(device, 7) << 23 | field(stream, 22) << 1
            }
            RowKey::Stream(queue) => RowKey::Calls(queue).rank() + 1,
        }
    }
}

struct TimelineRows {
    /// The group of each process.
    groups: Vec<TrackId>,
    rows: BTreeMap<(Id<Process>, RowKey), Tracks>,
}

impl TimelineRows {
    fn at(&mut self, process: Id<Process>, key: RowKey) -> &mut Tracks {
        let new = || Tracks::new(self.groups[process.index()], key.name(), key.rank());
        self.rows.entry((process, key)).or_insert_with(new)
    }
}

struct Timeline<'a, 'o, 't> {
    writer: &'a mut Writer<'o>,
    selected: &'a Selected<'t>,
    rows: TimelineRows,
    /// A selection shows only the ranges that were open at one of its operations. These are each
    /// thread's open ranges that have not held one yet.
    unused_ranges: BTreeMap<(Id<Process>, u32), Vec<Range>>,
}

impl<'t> Timeline<'_, '_, 't> {
    fn write(&mut self, entries: &mut dyn Iterator<Item = Entry<'t>>) -> io::Result<()> {
        let (mut entries, mut together) = (entries.peekable(), Vec::new());
        while let Some(entry) = entries.next() {
            let first = match entry {
                Entry::Op(op) => op,
                Entry::Range(range) if self.selected.is_whole() => {
                    self.write_range(&range)?;
                    continue;
                }
                Entry::Usage(usage) => {
                    let event = events::usage(self.writer, self.selected.trace, &usage);
                    let row = self.rows.at(usage.process, RowKey::Thread(usage.thread));
                    // A selection's ranges are written late, and so cannot be nested around this.
                    match self.selected.is_whole() {
                        true => row.nest(self.writer, usage.span, event)?,
                        false => row.beside(self.writer, usage.span, event)?,
                    }
                    continue;
                }
                Entry::Range(range) => {
                    let open = self
                        .unused_ranges
                        .entry((range.process, range.thread))
                        .or_default();
                    open.retain(|earlier| earlier.span.end >= range.span.start);
                    open.push(range);
                    continue;
                }
            };
            if first.instance().is_some() {
                let ranges = self
                    .unused_ranges
                    .remove(&(first.process(), first.thread()));
                let mut open =
                    (ranges.iter().flatten()).filter(|range| range.span.end >= first.host().start);
                open.try_for_each(|range| self.write_range(range))?;
            }
            let is_same_launch =
                |next: &Entry| matches!(*next, Entry::Op(op) if in_one_graph_launch(first, op));
            together.clear();
            together.push(first);
            together.extend(std::iter::from_fn(|| {
                entries.next_if(is_same_launch)?.into_op()
            }));
            self.write_driver_call(&mut together)?;
        }
        let mut rows = self.rows.rows.values_mut();
        rows.try_for_each(|row| row.close_until(self.writer, u64::MAX))
    }

    fn write_range(&mut self, range: &Range) -> io::Result<()> {
        let event = self.writer.event("range", &range.name, []);
        let row = self.rows.at(range.process, RowKey::Thread(range.thread));
        if range.pushed {
            row.nest(self.writer, range.span, event)
        } else {
            row.beside(self.writer, range.span, event)
        }
    }

    /// `ops` is one operation, or all those of a graph launch.
    fn write_driver_call(&mut self, ops: &mut [Op<'t>]) -> io::Result<()> {
        let (trace, first, host) = (self.selected.trace, ops[0], ops[0].host());
        let mut submission = match first.mode() {
            Mode::Direct => events::submission(self.writer, trace, first),
            Mode::Replay => events::graph_launch(self.writer, ops),
        };
        ops.sort_by_key(|op| op.gpu().map(|span| span.start));
        // The two clocks can disagree by a little, and an arrow cannot point back in time.
        let no_arrow =
            ops.partition_point(|op| op.gpu().is_none_or(|span| span.start <= host.start));
        let arrows = (ops.len() - no_arrow).min(MAX_ARROWS);
        submission.flows_begun = (0..arrows).map(|_| self.writer.flow()).collect();
        let flows = submission.flows_begun.clone();
        let thread = self
            .rows
            .at(first.process(), RowKey::Thread(first.thread()));
        thread.nest(self.writer, host, submission)?;
        for (position, &op) in ops.iter().enumerate() {
            self.write_call(op)?;
            let Some(span) = op.gpu() else { continue };
            let mut event = events::execution(self.writer, trace, op);
            event.flow_ended =
                (position.checked_sub(no_arrow)).and_then(|arrow| flows.get(arrow).copied());
            let stream = RowKey::Stream((op.device(), op.stream()));
            (self.rows.at(op.process(), stream)).beside(self.writer, span, event)?;
        }
        Ok(())
    }

    /// Writes the instance that this operation begins, with the stream of its first timed one.
    fn write_call(&mut self, op: Op<'t>) -> io::Result<()> {
        let begun = op.instance().filter(|_| op.step() == Some(0));
        let Some((instance, span)) =
            begun.and_then(|instance| Some((instance, instance.gpu_span()?)))
        else {
            return Ok(());
        };
        let (event, site) = (events::call(self.writer, instance), instance.data.site);
        let key = RowKey::Calls((site.device, site.stream));
        (self.rows.at(site.process, key)).beside(self.writer, span, event)
    }
}

fn in_one_graph_launch(first: Op<'_>, other: Op<'_>) -> bool {
    let launch = |op: Op<'_>| (op.mode(), op.process(), op.thread(), op.host());
    first.mode() == Mode::Replay && launch(first) == launch(other)
}
