//! Reads a trace again to give its operations one by one, in order and in little memory.
//!
//! The processes are read side by side, and their rows pass through a window that sorts them. A row
//! names its call, which is known only when its instance has ended. For the few instances that
//! outlast the window, a scout reads their process once more and notes how they end.

mod queue;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use launchtrace_model as model;
use launchtrace_model::summary::CallIds;
use launchtrace_model::{Entry, Id, Membership, Op, Order, Process, Trace};
use queue::{Awaited, Held, LONG, LongEnds, Position, Progress, Queue, Window};
use rustc_hash::FxHashMap;

use super::Summarised;
use super::outline::StepKeys;
use super::process::{Job, ProcessReader};
use super::tables::Tables;

/// Rows that are held for sorting. One comes out late only if more rows than this were made while
/// it was under way: a very long host wait, or the later steps of a very long instance.
const WINDOW: usize = 1 << 17;

/// The rows that a process may make ahead of its turn. With a record each, many processes would push one
/// another out of the processor's cache. The window grows by these rows, up to half its size.
const AHEAD: u64 = 64;

impl model::Rows for Summarised {
    fn rows(&self, order: Order) -> Box<dyn Iterator<Item = io::Result<Entry<'_>>> + '_> {
        let (trace, places) = (&self.trace, || self.trace.processes.ids().zip(&self.places));
        let mut rows = Some(Rows {
            summarised: self,
            trace,
            call_ids: trace.summary.call_ids(),
            order,
            tables: Tables::of(trace),
            keys: StepKeys::new(self.request.fold),
            processes: places()
                .map(|(id, place)| Reading {
                    progress: Progress::new(id, place.instances_before),
                    ..Reading::default()
                })
                .collect(),
            turns: places()
                .map(|(id, place)| Reverse((place.began, id)))
                .collect(),
            window: Window::new(),
            ahead: 0,
        });
        Box::new(std::iter::from_fn(move || {
            let next = rows.as_mut()?.next().transpose();
            rows.take_if(|_| !matches!(next, Some(Ok(_))));
            next
        }))
    }
}

struct Rows<'t> {
    summarised: &'t Summarised,
    trace: &'t Trace,
    call_ids: CallIds,
    order: Order,
    tables: Tables,
    keys: StepKeys,
    processes: Vec<Reading<'t>>,
    /// The processes that are not finished, the one with the earliest record on top.
    turns: BinaryHeap<Reverse<(u64, Id<Process>)>>,
    window: Window,
    /// The rows that all processes have made ahead of their turns.
    ahead: usize,
}

#[derive(Default)]
struct Reading<'t> {
    /// The process's reader, from its first turn to its last.
    reader: Option<Box<ProcessReader<'t>>>,
    is_finished: bool,
    is_scouted: bool,
    /// The rows that it has made ahead of its turn.
    ahead: usize,
    progress: Progress,
}

fn changed() -> io::Error {
    io::Error::other("the trace changed while it was being read")
}

impl<'t> Rows<'t> {
    fn next(&mut self) -> io::Result<Option<Entry<'t>>> {
        while self.window.len() <= WINDOW + self.ahead
            && let Some(Reverse((_, process))) = self.turns.pop()
        {
            let next = self.take_turn(process)?;
            self.turns.extend(next.map(|time| Reverse((time, process))));
        }
        let Some((position, held)) = self.window.pop_first() else {
            return Ok(None);
        };
        Ok(Some(match *held {
            Held::LooseWait(op) => Entry::Op(Op::new(self.trace, op, None)),
            Held::Usage(event) => Entry::Usage(event),
            Held::Step { op, step, instance } => {
                let instance = self.settle(position, &instance, |ends| &ends.instances)?;
                Entry::Op(Op::new(self.trace, op, Some(Membership { instance, step })))
            }
            Held::Range { mut range, end } => {
                range.span.end = self.settle(position, &end, |ends| &ends.ranges)?;
                Entry::Range(range)
            }
        }))
    }

    fn open(&mut self, id: Id<Process>) -> io::Result<ProcessReader<'t>> {
        let summarised = self.summarised;
        let job = Job {
            part: &summarised.source.processes[summarised.places[id.index()].part],
            id,
            epoch: summarised.epoch,
            request: &summarised.request,
            tick: &|| (),
            kept_chunks: 0,
            readers: summarised.places.len(),
        };
        ProcessReader::open(job, &mut self.tables)
    }

    /// Reads the record that is due and a few after it, and gives the time of the process's next turn.
    fn take_turn(&mut self, id: Id<Process>) -> io::Result<Option<u64>> {
        self.ahead -= std::mem::take(&mut self.processes[id.index()].ahead);
        let mut next = self.advance(id)?;
        let rows = |own: &Self| own.processes[id.index()].progress.rows;
        let (due, mut last) = (rows(self), None);
        while next.is_some() && rows(self) - due < AHEAD && self.ahead < WINDOW / 2 {
            (last, next) = (next, self.advance(id)?);
        }
        let ahead = (rows(self) - due) as usize;
        self.processes[id.index()].ahead = ahead;
        self.ahead += ahead;
        // A process that has ended early gets one more turn, when its rows are no longer ahead.
        Ok(next.or(last))
    }

    /// Reads the process's next record, and gives the time of the one after it.
    fn advance(&mut self, id: Id<Process>) -> io::Result<Option<u64>> {
        let mut reader = match &mut self.processes[id.index()] {
            reading if reading.is_finished => return Ok(None),
            reading => match reading.reader.take() {
                Some(reader) => reader,
                None => Box::new(self.open(id)?),
            },
        };
        let reading = &mut self.processes[id.index()];
        let mut queue = Queue {
            trace: self.trace,
            call_ids: &self.call_ids,
            order: self.order,
            keys: &mut self.keys,
            progress: &mut reading.progress,
            window: Some(&mut self.window),
        };
        reader.advance(&mut self.tables, &mut queue, 1);
        let next = reader.next_time();
        if next.is_some() {
            reading.reader = Some(reader);
        } else {
            let log = reader.finish(&mut self.tables, &mut queue);
            reading.is_finished = true;
            let summarised = self.summarised.places[id.index()].totals;
            reading.progress.has_changed |= log.totals != summarised;
        }
        match reading.progress.has_changed {
            true => Err(changed()),
            false => Ok(next),
        }
    }

    /// How the instance or range of the row at `position` ends.
    fn settle<T: Copy>(
        &mut self,
        position: Position,
        awaited: &Awaited<T>,
        pick: fn(&LongEnds) -> &FxHashMap<u64, T>,
    ) -> io::Result<T> {
        loop {
            if let Some(&value) = awaited.value.get() {
                return Ok(value);
            }
            let reading = &self.processes[position.process.index()];
            if let Some(&value) = pick(&reading.progress.long).get(&awaited.number) {
                return Ok(*awaited.value.get_or_init(|| value));
            }
            let is_long = reading.progress.rows - position.row > LONG;
            match (is_long && !reading.is_scouted, reading.is_finished) {
                (_, true) => return Err(changed()),
                (true, _) => self.scout(position.process)?,
                (false, _) => drop(self.advance(position.process)?),
            }
        }
    }

    fn scout(&mut self, id: Id<Process>) -> io::Result<()> {
        let (reader, mut progress) = (
            self.open(id)?,
            Progress::new(id, self.summarised.places[id.index()].instances_before),
        );
        let mut queue = Queue {
            trace: self.trace,
            call_ids: &self.call_ids,
            order: self.order,
            keys: &mut self.keys,
            progress: &mut progress,
            window: None,
        };
        reader.finish(&mut self.tables, &mut queue);
        let reading = &mut self.processes[id.index()];
        (reading.progress.long, reading.is_scouted) = (progress.long, true);
        Ok(())
    }
}
