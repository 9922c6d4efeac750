//! Finds the GPU's records of a launch, while holding few of the others.
//!
//! Records are written when CUPTI hands them over, which is late and in no promised order. So the
//! lane is first scanned for the lowest correlation id in each chunk. A chunk is then loaded when
//! the host reaches that id. Nothing is missed, and a record that came very late costs one chunk.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use std::rc::Rc;

use launchtrace_format::chunk::Stamp;
use launchtrace_format::source::{Bookmark, Cursor, Reader};
use launchtrace_format::{GpuRun, Lane, Record};
use rustc_hash::FxHashMap;

use super::ran::Ran;
use super::shapes::ShapeTable;
use crate::definitions::Definitions;
use crate::log::Log;

/// Correlation ids have 32 bits and wrap. A *ticket* is an id that goes on counting instead.
#[derive(Clone, Copy, Default)]
struct Tickets {
    last: Option<u64>,
}

impl Tickets {
    /// The ticket with this id that is nearest to the last one.
    #[inline]
    fn next(&mut self, correlation: u32) -> u64 {
        let last = self.last.unwrap_or((1 << 62) + u64::from(correlation));
        let step = correlation.wrapping_sub(last as u32) as i32;
        *self.last.insert(last.wrapping_add_signed(step.into()))
    }
}

/// Before 13.1, CUPTI gives the records of a conditional node's body no correlation id.
#[inline]
fn is_uncorrelated(stamp: Stamp, run: GpuRun) -> bool {
    stamp.correlation == 0 && run.node.is_some()
}

#[derive(Clone, Copy)]
struct IndexedChunk {
    /// The least key of its records.
    lowest: u64,
    chunk: Bookmark,
    tickets: Tickets,
}

/// What one scan of the GPU lane finds.
#[derive(Default)]
pub struct Index {
    pub shapes: Rc<ShapeTable>,
    pub has_untimed_records: bool,
    /// How many of each graph's records are uncorrelated.
    pub uncorrelated: FxHashMap<u32, u64>,
    /// The chunks that hold correlated records by ticket, and those with others by start.
    by_ticket: Vec<IndexedChunk>,
    by_start: Vec<IndexedChunk>,
    first_ticket: Option<u64>,
}

impl Index {
    pub fn scan(reader: &Reader<'_>, definitions: &Definitions, log: &mut Log) -> Self {
        let (mut index, mut tickets) = (Index::default(), Tickets::default());
        let (mut cursor, mut shapes) = (reader.lane(Lane::GPU), ShapeTable::default());
        while let Some(chunk) = cursor.bookmark() {
            let before = tickets;
            let (chunks, key) = match cursor.take() {
                Some((stamp, Record::GpuRun(run))) => {
                    index.has_untimed_records |= run.duration.is_none();
                    if is_uncorrelated(stamp, run) {
                        *index.uncorrelated.entry(run.node.graph).or_default() += 1;
                        let start = Ran::new(definitions, stamp, run).start();
                        (&mut index.by_start, start)
                    } else {
                        let ticket = tickets.next(stamp.correlation);
                        index.first_ticket.get_or_insert(ticket);
                        (&mut index.by_ticket, ticket)
                    }
                }
                Some((_, Record::GpuShape(shape))) => {
                    shapes.add(&shape);
                    continue;
                }
                Some((_, Record::Unknown(kind))) => {
                    log.unknown_record(kind);
                    continue;
                }
                _ => continue,
            };
            match chunks.last_mut().filter(|last| last.chunk == chunk) {
                Some(last) => last.lowest = last.lowest.min(key),
                None => chunks.push(IndexedChunk {
                    lowest: key,
                    chunk,
                    tickets: before,
                }),
            }
        }
        for chunks in [&mut index.by_ticket, &mut index.by_start] {
            chunks.sort_by_key(|chunk| chunk.lowest);
        }
        index.shapes = Rc::new(shapes);
        index
    }
}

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
    definitions: Rc<Definitions>,
    cursor: Cursor<'a>,
    correlated: bool,
    unloaded: VecDeque<IndexedChunk>,
    loaded: BinaryHeap<Loaded>,
    /// The room of a chunk that has been used up.
    spare: Vec<Keyed>,
}

impl Sorted<'_> {
    /// The next record, unless its key is above `limit`.
    #[inline]
    fn next_up_to(&mut self, limit: u64) -> Option<Keyed> {
        while let Some(&next) = self.unloaded.front()
            && next.lowest <= limit
            && (self.loaded.peek()).is_none_or(|loaded| next.lowest <= loaded.head().0)
        {
            self.unloaded.pop_front();
            self.load(next);
        }
        self.loaded.peek().filter(|chunk| chunk.head().0 <= limit)?;
        let mut loaded = self.loaded.peek_mut()?;
        let next = loaded.records.pop();
        if loaded.records.is_empty() {
            self.spare = PeekMut::pop(loaded).records;
        }
        next
    }

    #[inline(never)]
    fn load(&mut self, mut indexed: IndexedChunk) {
        let mut records = std::mem::take(&mut self.spare);
        self.cursor.revisit(indexed.chunk, |stamp, record| {
            if let Record::GpuRun(run) = record
                && is_uncorrelated(stamp, run) != self.correlated
            {
                let ran = Ran::new(&self.definitions, stamp, run);
                let key = match self.correlated {
                    true => indexed.tickets.next(stamp.correlation),
                    false => ran.start(),
                };
                records.push(Keyed { key, ran });
            }
        });
        records.sort_by_key(|record| record.key);
        records.reverse();
        if !records.is_empty() {
            let chunk = indexed.chunk;
            self.loaded.push(Loaded { chunk, records });
        }
    }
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
    pub fn new(reader: &Reader<'a>, definitions: &Rc<Definitions>, index: &Index) -> Self {
        let sorted = |chunks: &[IndexedChunk], correlated| Sorted {
            definitions: Rc::clone(definitions),
            cursor: reader.lane(Lane::GPU),
            correlated,
            unloaded: chunks.iter().copied().collect(),
            loaded: BinaryHeap::new(),
            spare: Vec::new(),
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
