//! Finds the GPU's records of a launch, while holding few of the others.
//!
//! Records are written when CUPTI hands them over, which is late and in no promised order. So a
//! chunk is loaded when the host reaches the lowest correlation id that the [index](super::index) found
//! in it. Nothing is missed, and a record that came very late costs one chunk.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use launchtrace_format::Lane;
use launchtrace_format::source::{Bookmark, ChunkRecords, Reader};
use rustc_hash::FxHashMap;

use super::index::{Index, IndexedChunk, Tickets, is_uncorrelated};
use super::ran::Ran;
use crate::definitions::{Definitions, GpuClock};

/// The chunks that are decoded ahead, for each core and in all.
const DECODED_BY_A_CORE: usize = 2;
const MOST_DECODED: usize = 32;

#[derive(Clone, Copy)]
struct Keyed {
    key: u64,
    ran: Ran,
}

/// The records of one chunk that are not yet taken, the lowest key last.
struct Loaded {
    chunk: Bookmark,
    records: Vec<Keyed>,
}

impl Loaded {
    #[inline]
    fn head(&self) -> (u64, Bookmark) {
        (self.records.last().map_or(0, |last| last.key), self.chunk)
    }
}

impl Ord for Loaded {
    fn cmp(&self, other: &Self) -> Ordering {
        other.head().cmp(&self.head())
    }
}

impl PartialOrd for Loaded {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Loaded {
    fn eq(&self, other: &Self) -> bool {
        self.head() == other.head()
    }
}

impl Eq for Loaded {}

/// Gives the correlated records in order of their tickets, or the others in order of their start.
struct Sorted<'a> {
    clock: GpuClock,
    reader: Reader<'a>,
    correlated: bool,
    unloaded: VecDeque<IndexedChunk>,
    loaded: BinaryHeap<Loaded>,
    /// The records of the first few unloaded chunks.
    decoded: VecDeque<Vec<Keyed>>,
}

impl Sorted<'_> {
    /// The next record, unless its key is above `limit`.
    #[inline]
    fn next_up_to(&mut self, limit: u64) -> Option<Keyed> {
        while let Some(&next) = self.unloaded.front()
            && next.lowest <= limit
            && (self.loaded.peek()).is_none_or(|loaded| next.lowest <= loaded.head().0)
        {
            self.load();
        }
        self.loaded.peek().filter(|chunk| chunk.head().0 <= limit)?;
        let mut loaded = self.loaded.peek_mut()?;
        let next = loaded.records.pop();
        if loaded.records.is_empty() {
            PeekMut::pop(loaded);
        }
        next
    }

    /// Loads the first unloaded chunk, and decodes some more with it if none is waiting.
    #[inline(never)]
    fn load(&mut self) {
        if self.decoded.is_empty() {
            let count = match self.unloaded.len() {
                few @ ..=DECODED_BY_A_CORE => few,
                many => many
                    .min(DECODED_BY_A_CORE * rayon::current_num_threads())
                    .min(MOST_DECODED),
            };
            let batch = Vec::from_iter(self.unloaded.iter().take(count).copied());
            let chunks = Vec::from_iter(batch.iter().map(|indexed| indexed.chunk));
            let (clock, correlated) = (self.clock, self.correlated);
            let decode = |position: usize, records: &mut ChunkRecords<'_>| {
                decode(records, batch[position].tickets, clock, correlated)
            };
            self.decoded = self.reader.map((Lane::GPU, &chunks), false, decode).into();
        }
        if let Some((indexed, records)) = self.unloaded.pop_front().zip(self.decoded.pop_front())
            && !records.is_empty()
        {
            self.loaded.push(Loaded {
                chunk: indexed.chunk,
                records,
            });
        }
    }
}

/// A chunk's correlated records or its others, the lowest key last.
fn decode(
    chunk: &mut ChunkRecords<'_>,
    mut tickets: Tickets,
    clock: GpuClock,
    correlated: bool,
) -> Vec<Keyed> {
    let mut records = Vec::new();
    while let Some((stamp, run)) = chunk.next_run(drop) {
        if is_uncorrelated(stamp, run) != correlated {
            let ran = Ran::new(clock, stamp, run);
            let key = if correlated {
                tickets.next(stamp.correlation)
            } else {
                ran.start()
            };
            records.push(Keyed { key, ran });
        }
    }
    records.sort_by_key(|record| record.key);
    records.reverse();
    records
}

pub struct Records<'a> {
    correlated: Sorted<'a>,
    uncorrelated: Sorted<'a>,
    host_tickets: Tickets,
    /// Records that lay before the ones asked for. A call that another thread began earlier may
    /// still ask for them.
    passed: FxHashMap<u64, Vec<Ran>>,
    graphs: FxHashMap<u32, GraphQueue>,
}

/// The uncorrelated records of one graph that are not yet taken.
struct GraphQueue {
    loaded: VecDeque<Ran>,
    unloaded: u64,
}

impl<'a> Records<'a> {
    pub fn new(reader: &Reader<'a>, definitions: &Definitions, index: &Index) -> Self {
        let sorted = |chunks: &[IndexedChunk], correlated| Sorted {
            clock: definitions.gpu_clock,
            reader: reader.clone(),
            correlated,
            unloaded: chunks.iter().copied().collect(),
            loaded: BinaryHeap::new(),
            decoded: VecDeque::new(),
        };
        let queue = |(&graph, &unloaded)| {
            let loaded = VecDeque::new();
            (graph, GraphQueue { loaded, unloaded })
        };
        Records {
            correlated: sorted(&index.by_ticket, true),
            uncorrelated: sorted(&index.by_start, false),
            host_tickets: Tickets {
                last: index.first_ticket,
            },
            passed: FxHashMap::default(),
            graphs: index.uncorrelated.iter().map(queue).collect(),
        }
    }

    /// Offers each record with this id to `accept`. One that it refuses stays.
    #[inline]
    pub fn offer(&mut self, correlation: u32, mut accept: impl FnMut(&Ran) -> bool) {
        let ticket = self.host_tickets.next(correlation);
        if !self.passed.is_empty()
            && let Some(mut earlier) = self.passed.remove(&ticket)
        {
            earlier.retain(|ran| !accept(ran));
            self.passed
                .extend((!earlier.is_empty()).then_some((ticket, earlier)));
        }
        while let Some(Keyed { key, ran }) = self.correlated.next_up_to(ticket) {
            if key != ticket || !accept(&ran) {
                self.passed.entry(key).or_default().push(ran);
            }
        }
    }

    /// The earliest uncorrelated record of this graph that is left.
    pub fn next_uncorrelated(&mut self, graph: u32) -> Option<Ran> {
        loop {
            let queue = self.graphs.get_mut(&graph)?;
            if !queue.loaded.is_empty() || queue.unloaded == 0 {
                return queue.loaded.pop_front();
            }
            let ran = self.uncorrelated.next_up_to(u64::MAX)?.ran;
            let queue = self.graphs.get_mut(&ran.node.graph)?;
            queue.unloaded = queue.unloaded.saturating_sub(1);
            queue.loaded.push_back(ran);
        }
    }

    /// The records that nobody has taken.
    pub fn rest(self) -> impl Iterator<Item = Ran> {
        let drain = |mut sorted: Sorted<'a>| {
            std::iter::from_fn(move || Some(sorted.next_up_to(u64::MAX)?.ran))
        };
        let queued = self.graphs.into_values().flat_map(|queue| queue.loaded);
        (self.passed.into_values().flatten().chain(queued))
            .chain(drain(self.correlated))
            .chain(drain(self.uncorrelated))
    }
}
