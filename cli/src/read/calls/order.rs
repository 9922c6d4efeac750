//! What a host wait waits for, given the order that streams and events impose.

use launchtrace_format::{Stream, StreamKind};
use rustc_hash::FxHashMap;

/// What a wait was made on.
#[derive(Clone, Copy, Debug)]
pub enum Covered {
    Stream(u32),
    Event(u64),
    Context(u32),
}

/// For each stream, the time up to which its submitted work must have finished.
type Frontier = FxHashMap<u32, u64>;

/// Streams in one frontier. Beyond that only the latest are kept, and a group may end late.
const MAX_FRONTIER: usize = 64;

pub struct Order<'a> {
    streams: &'a FxHashMap<u32, Stream>,
    /// What each stream has been made to wait for.
    awaited: FxHashMap<u32, Frontier>,
    events: FxHashMap<u64, Frontier>,
}

impl<'a> Order<'a> {
    pub fn new(streams: &'a FxHashMap<u32, Stream>) -> Self {
        Order {
            streams,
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

    /// Whether a wait that began at `began` outlasts what was submitted to `stream` by `submitted`.
    pub fn covers(&self, covered: Covered, began: u64, stream: u32, submitted: u64) -> bool {
        let reaches = |frontier: Option<&Frontier>| {
            frontier
                .into_iter()
                .flatten()
                .any(|(&other, &until)| submitted <= until && self.follows(other, stream))
        };
        submitted <= began
            && match covered {
                Covered::Context(context) => self
                    .streams
                    .get(&stream)
                    .is_none_or(|it| it.context == context),
                Covered::Stream(waited) => {
                    self.follows(waited, stream) || reaches(self.awaited.get(&waited))
                }
                Covered::Event(event) => reaches(self.events.get(&event)),
            }
    }

    /// Whether work in `later` starts only after earlier work in `earlier`, with no event.
    fn follows(&self, later: u32, earlier: u32) -> bool {
        let pair = self.streams.get(&later).zip(self.streams.get(&earlier));
        later == earlier
            || pair.is_some_and(|(later, earlier)| {
                later.context == earlier.context
                    && later.kind == StreamKind::Legacy
                    && earlier.kind != StreamKind::NonBlocking
            })
    }
}
