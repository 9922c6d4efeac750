//! Runs a summariser on a thread of its own, so that a long trace is grouped and folded at once.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{io, panic, thread};

use launchtrace_model::summary::{Child, LooseWait, RangeInstance, Resource};
use launchtrace_model::{
    Footprint, Id, Lines, Operation, Path, PathNode, Reading, Site, Span, Summary, Usage,
    UsageEvent,
};

use super::Summariser;
use crate::order::Excuse;
use crate::sink::{Consumed, Finished, OpenInstance, Replay, Sink};
use crate::tables::{Additions, Extent, Tables};

/// The operations or events after which a batch is sent, and the batches that may wait.
const BATCH: usize = 4096;
const WAITING: usize = 16;

type Call = Box<dyn FnOnce(&mut Summariser<'_>, &mut Tables) + Send>;

/// A call of the sink. The frequent ones need no allocation.
enum Event {
    /// The steps are the next so many of the batch's operations.
    Steps(Option<OpenInstance>, usize),
    Lines(Option<OpenInstance>, Operation, Lines),
    Finish(OpenInstance, Finished, Consumed),
    LooseWaits(LooseWait, u64),
    Use(Path, Resource),
    Other(Call),
}

#[derive(Default)]
struct Batch {
    additions: Additions,
    events: Vec<Event>,
    ops: Vec<Operation>,
}

struct Relay {
    batch: Batch,
    /// How much of the tables the summariser has.
    sent: Extent,
    full: SyncSender<Batch>,
    emptied: Receiver<Batch>,
    warm_ups: u64,
}

/// Gives what `read` puts into a sink to the summariser that `begin` makes.
pub fn relayed<'a, T>(
    tables: &mut Tables,
    warm_ups: u64,
    begin: impl FnOnce() -> Summariser<'a> + Send,
    read: impl FnOnce(&mut Tables, &mut dyn Sink) -> T,
) -> io::Result<(T, Summary)> {
    let ((full, batches), (empty, emptied)) =
        (mpsc::sync_channel::<Batch>(WAITING), mpsc::channel());
    let mut copy = tables.for_sink();
    thread::scope(|scope| {
        let folding = thread::Builder::new().spawn_scoped(scope, move || {
            let mut sink = begin();
            for mut batch in batches {
                batch.hand_on(&mut sink, &mut copy);
                let _ = empty.send(batch);
            }
            sink.into_summary(&mut copy)
        })?;
        let mut relay = Relay {
            batch: Batch::default(),
            sent: Extent::default(),
            full,
            emptied,
            warm_ups,
        };
        let read = read(tables, &mut relay);
        relay.send(tables);
        drop(relay);
        let summary = folding.join();
        Ok((
            read,
            summary.unwrap_or_else(|cause| panic::resume_unwind(cause)),
        ))
    })
}

impl Batch {
    fn hand_on(&mut self, sink: &mut Summariser<'_>, tables: &mut Tables) {
        tables.catch_up(std::mem::take(&mut self.additions));
        let mut rest = &self.ops[..];
        for event in self.events.drain(..) {
            match event {
                Event::Steps(instance, count) => {
                    let ops;
                    (ops, rest) = rest.split_at(count);
                    sink.steps(tables, instance, ops);
                }
                Event::Lines(instance, op, lines) => sink.lines(tables, instance, &op, lines),
                Event::Finish(instance, end, consumed) => {
                    sink.finish(tables, instance, end, consumed)
                }
                Event::LooseWaits(wait, count) => sink.loose_waits(wait, count),
                Event::Use(range, resource) => sink.range_use(range, resource),
                Event::Other(call) => call(sink, tables),
            }
        }
        self.ops.clear();
    }
}

impl Relay {
    /// A summariser that no longer listens has panicked, which is reported when it is joined.
    fn send(&mut self, tables: &Tables) {
        self.batch.additions = tables.additions(&mut self.sent);
        let next = self.emptied.try_recv().unwrap_or_else(|_| Batch {
            events: Vec::with_capacity(self.batch.events.capacity()),
            ops: Vec::with_capacity(self.batch.ops.capacity()),
            ..Batch::default()
        });
        let _ = self.full.send(std::mem::replace(&mut self.batch, next));
    }

    #[inline]
    fn add(&mut self, tables: &Tables, event: Event) {
        self.batch.events.push(event);
        if self.batch.ops.len().max(self.batch.events.len()) >= BATCH {
            self.send(tables);
        }
    }

    fn later(&mut self, call: impl FnOnce(&mut Summariser<'_>, &mut Tables) + Send + 'static) {
        self.batch.events.push(Event::Other(Box::new(call)));
    }
}

impl Sink for Relay {
    fn steps(&mut self, tables: &Tables, instance: Option<OpenInstance>, ops: &[Operation]) {
        self.batch.ops.extend_from_slice(ops);
        self.add(tables, Event::Steps(instance, ops.len()));
    }

    fn trade_room(&mut self, room: &mut Vec<Operation>) {
        std::mem::swap(room, &mut self.batch.ops);
    }

    fn steps_in_room(
        &mut self,
        tables: &Tables,
        instance: OpenInstance,
        room: &mut Vec<Operation>,
        count: usize,
    ) {
        self.trade_room(room);
        if count > 0 {
            self.add(tables, Event::Steps(Some(instance), count));
        }
    }

    fn finish(
        &mut self,
        tables: &mut Tables,
        instance: OpenInstance,
        end: Finished,
        consumed: Consumed,
    ) {
        self.add(tables, Event::Finish(instance, end, consumed));
    }

    fn lines(
        &mut self,
        tables: &Tables,
        instance: Option<OpenInstance>,
        op: &Operation,
        lines: Lines,
    ) {
        self.add(tables, Event::Lines(instance, *op, lines));
    }

    fn pause(&mut self, tables: &Tables) {
        if self.batch.events.len() >= BATCH {
            self.send(tables);
        }
    }

    fn empty_call(&mut self, _: &mut Tables, end: Finished, consumed: Consumed) {
        self.later(move |sink, tables| sink.empty_call(tables, end, consumed));
    }

    fn usage(&mut self, event: UsageEvent) {
        self.later(move |sink, _| sink.usage(event));
    }

    fn usage_at_end(&mut self, usage: &Usage) {
        let usage = usage.clone();
        self.later(move |sink, _| sink.usage_at_end(&usage));
    }

    fn count_replay(
        &mut self,
        _: &mut Tables,
        replay: &Arc<Replay>,
        site: Site,
        host: Span,
    ) -> bool {
        let is_counted = replay.admits(site.timing, self.warm_ups);
        if is_counted {
            let replay = Arc::clone(replay);
            self.later(move |sink, tables| sink.add_counted(tables, &replay, site, host));
        }
        is_counted
    }

    fn reading(&mut self, reading: Arc<Reading>) {
        self.later(move |sink, _| sink.reading(reading));
    }

    fn loose_waits(&mut self, wait: LooseWait, count: u64) {
        self.batch.events.push(Event::LooseWaits(wait, count));
    }

    fn range_contents(&mut self, range: RangeInstance, footprint: Footprint, began: u64) {
        self.later(move |sink, _| sink.range_contents(range, footprint, began));
    }

    fn settle(&mut self, excuse: Excuse, is_excused: bool) {
        self.later(move |sink, _| sink.settle(excuse, is_excused));
    }

    fn range_use(&mut self, range: Path, resource: Resource) {
        self.batch.events.push(Event::Use(range, resource));
    }

    fn range_order(&mut self, range: Id<PathNode>, children: Vec<Child>) {
        self.later(move |sink, _| sink.range_order(range, children));
    }
}
