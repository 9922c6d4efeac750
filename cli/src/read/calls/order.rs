//! What a host wait waits for, given the order that streams and events impose.

use std::rc::Rc;

use launchtrace_format::StreamKind;
use rustc_hash::FxHashMap;

use crate::read::definitions::Definitions;

/// What a wait was made on.
#[derive(Clone, Copy, Debug)]
pub enum Covered {
    Stream(u32),
    Event(u64),
    Context(u32),
}

/// Streams that a wait can cover together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Stream(u32),
    /// The streams of a context that its legacy stream waits for, and the others.
    Blocking(u32),
    NonBlocking(u32),
    /// The streams that the trace does not define.
    Undefined,
}

/// A wait outlasts what was submitted to `queue` by `until`.
pub struct Reach {
    pub queue: Queue,
    pub until: u64,
}

/// For each stream, the time up to which its submitted work must have finished.
type Frontier = FxHashMap<u32, u64>;

/// Streams in one frontier. Beyond that only the latest are kept, and a group may end late.
const MAX_FRONTIER: usize = 64;

pub struct Order {
    definitions: Rc<Definitions>,
    /// What each stream has been made to wait for.
    awaited: FxHashMap<u32, Frontier>,
    events: FxHashMap<u64, Frontier>,
}

impl Order {
    pub fn new(definitions: Rc<Definitions>) -> Self {
        Order {
            definitions,
            awaited: FxHashMap::default(),
            events: FxHashMap::default(),
        }
    }

    pub fn record_event(&mut self, event: u64, stream: u32, time: u64) {
        let frontier = self.events.entry(event).or_default();
        frontier.clear();
        frontier.extend(self.awaited.get(&stream).into_iter().flatten());
        frontier.insert(stream, time);
    }

    fn streams_of(&self, context: u32) -> Vec<u32> {
        let streams = self.definitions.streams.values();
        streams
            .filter(|it| it.context == context)
            .map(|it| it.id)
            .collect()
    }

    pub fn record_context_event(&mut self, event: u64, context: u32, time: u64) {
        let frontier = self
            .streams_of(context)
            .into_iter()
            .map(|stream| (stream, time));
        self.events.insert(event, frontier.collect());
    }

    pub fn await_in_context(&mut self, event: u64, context: u32) {
        for stream in self.streams_of(context) {
            self.await_event(event, stream);
        }
    }

    pub fn await_event(&mut self, event: u64, stream: u32) {
        let frontier = self.awaited.entry(stream).or_default();
        for (&other, &time) in self.events.get(&event).into_iter().flatten() {
            let known = frontier.entry(other).or_default();
            *known = time.max(*known);
        }
        if frontier.len() > MAX_FRONTIER {
            let mut times: Vec<u64> = frontier.values().copied().collect();
            let middle = *times.select_nth_unstable(MAX_FRONTIER / 2).1;
            frontier.retain(|_, time| *time > middle);
        }
    }

    /// The two queues that a stream's work is in.
    pub fn queues_of(&self, stream: u32) -> [Queue; 2] {
        let shared = match self.definitions.streams.get(&stream) {
            Some(it) if it.kind == StreamKind::NonBlocking => Queue::NonBlocking(it.context),
            Some(it) => Queue::Blocking(it.context),
            None => Queue::Undefined,
        };
        [Queue::Stream(stream), shared]
    }

    /// All that a wait which began at `began` outlasts.
    pub fn reach(&self, covered: Covered, began: u64) -> Vec<Reach> {
        let (queues, frontier) = match covered {
            Covered::Context(it) => (
                &[
                    Queue::Blocking(it),
                    Queue::NonBlocking(it),
                    Queue::Undefined,
                ][..],
                None,
            ),
            Covered::Stream(stream) => (&[self.followed_by(stream)][..], self.awaited.get(&stream)),
            Covered::Event(event) => (&[][..], self.events.get(&event)),
        };
        let direct = queues.iter().map(|&queue| Reach {
            queue,
            until: began,
        });
        let through_events = frontier
            .into_iter()
            .flatten()
            .map(|(&other, &until)| Reach {
                queue: self.followed_by(other),
                until: until.min(began),
            });
        direct.chain(through_events).collect()
    }

    /// The work that must finish before later work in this stream starts, with no event.
    fn followed_by(&self, stream: u32) -> Queue {
        match self.definitions.streams.get(&stream) {
            Some(it) if it.kind == StreamKind::Legacy => Queue::Blocking(it.context),
            _ => Queue::Stream(stream),
        }
    }
}
