//! Finds the GPU's records of a launch, while holding few of the others.
//!
//! Records are written when CUPTI hands them over, which is late and in no promised order. So a
//! chunk is loaded when the host reaches the lowest correlation id that the [index](super::index) found
//! in it. Nothing is missed, and a record that came very late costs one chunk.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use launchtrace_format::Lane;
use launchtrace_format::source::{Bookmark, ChunkRecords, Reader};
use rustc_hash::FxHashMap;

use super::index::{Index, IndexedChunk, Keyed, Tickets, decode};
use super::ran::Ran;
use crate::definitions::Definitions;

/// The chunks that are decoded ahead, for all readers together.
const MOST_DECODED: usize = 48;
/// The emptied lists that are kept for filling again.
const MOST_SPARE: usize = 16;

/// The records of one chunk, of which those before `next` are taken.
#[derive(Default)]
struct Loaded {
    chunk: Bookmark,
    shift: u64,
    records: Vec<Keyed>,
    next: usize,
}

impl Loaded {
    #[inline(always)]
    fn key(&self) -> Option<u64> {
        Some(self.records.get(self.next)?.key.wrapping_add(self.shift))
    }
}

/// Gives the correlated records in order of their tickets, or the others in order of their start.
struct Sorted<'a> {
    unloaded: VecDeque<IndexedChunk>,
    /// The chunk that the last record came from, and the least key in any other.
    current: Loaded,
    rival: u64,
    /// The other chunks that are begun, by their next key.
    waiting: BTreeMap<(u64, Bookmark), Loaded>,
    /// The records of the unloaded chunks, as the index has kept them or else decoded anew.
    kept: FxHashMap<Bookmark, Vec<Keyed>>,
    decoded: Box<dyn Iterator<Item = Vec<Keyed>> + 'a>,
    /// Lists to fill again, since fresh memory costs more than decoding does.
    spare: Arc<Mutex<Vec<Vec<Keyed>>>>,
}

impl Sorted<'_> {
    /// Up to `most` of the next records that have one key, with that key, unless it is above `limit`.
    #[inline(always)]
    fn next_up_to(&mut self, limit: u64, most: usize) -> Option<(u64, &[Keyed])> {
        let key = match self.current.key() {
            Some(key) if key < self.rival => key,
            _ if self.rival > limit => return None,
            _ => self.change_chunk(limit)?,
        };
        (key <= limit).then(|| {
            let Loaded { records, next, .. } = &mut self.current;
            let ahead = &records[*next..];
            let is_alike = |record: &&Keyed| record.key == ahead[0].key;
            let count = match ahead.get(most - 1).filter(is_alike) {
                _ if key >= self.rival => 1,
                Some(_) => most,
                None => ahead.iter().take_while(is_alike).count(),
            };
            let taken = &ahead[..count];
            *next += taken.len();
            (key, taken)
        })
    }

    fn next(&mut self) -> Option<Ran> {
        self.next_up_to(u64::MAX, 1)
            .map(|(_, records)| records[0].ran)
    }

    /// Makes the chunk with the least key the current one, and gives that key.
    #[inline(never)]
    fn change_chunk(&mut self, limit: u64) -> Option<u64> {
        let current = std::mem::take(&mut self.current);
        self.set_aside(current);
        let least = |waiting: &BTreeMap<(u64, _), _>| waiting.keys().next().map(|&(key, _)| key);
        while let Some(&next) = self.unloaded.front()
            && next.lowest <= least(&self.waiting).map_or(limit, |key| key.min(limit))
        {
            let records = (self.kept.remove(&next.chunk)).or_else(|| self.decoded.next());
            let loaded = Loaded {
                chunk: next.chunk,
                shift: next.shift,
                records: records.unwrap_or_default(),
                next: 0,
            };
            self.unloaded.pop_front();
            self.set_aside(loaded);
        }
        self.current = self.waiting.pop_first().unwrap_or_default().1;
        let unloaded = self.unloaded.front().map(|next| next.lowest);
        self.rival = (least(&self.waiting).into_iter().chain(unloaded)).fold(u64::MAX, u64::min);
        self.current.key()
    }

    fn set_aside(&mut self, loaded: Loaded) {
        if let Some(key) = loaded.key() {
            self.waiting.insert((key, loaded.chunk), loaded);
        } else if self.unloaded.len() > self.kept.len()
            && let Ok(mut spare) = self.spare.lock()
            && spare.len() < MOST_SPARE
        {
            spare.push(loaded.records);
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
    pub fn new(
        reader: &Reader<'a>,
        definitions: &Definitions,
        index: &Index,
        readers: usize,
    ) -> Self {
        let sorted = |chunks: &[IndexedChunk], correlated: bool| {
            let spare: Arc<Mutex<Vec<_>>> = Arc::default();
            let (clock, rooms) = (definitions.gpu_clock, Arc::clone(&spare));
            let decode = move |records: &mut ChunkRecords<'_>| {
                let room = rooms.lock().ok().and_then(|mut rooms| rooms.pop());
                let found = decode(records, clock, correlated.then(|| room.unwrap_or_default()));
                if correlated {
                    found.correlated
                } else {
                    found.uncorrelated
                }
            };
            let bookmarks = chunks.iter().map(|next| next.chunk).collect();
            Sorted {
                unloaded: chunks.iter().copied().collect(),
                current: Loaded::default(),
                rival: 0,
                waiting: BTreeMap::new(),
                kept: if correlated {
                    index.kept.take()
                } else {
                    FxHashMap::default()
                },
                decoded: reader.map(
                    (Lane::GPU, bookmarks),
                    MOST_DECODED / readers,
                    false,
                    decode,
                ),
                spare,
            }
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
    #[inline(always)]
    pub fn offer(&mut self, correlation: u32, mut accept: impl FnMut(&Ran) -> bool) {
        let ticket = self.host_tickets.next(correlation);
        self.offer_passed(ticket, &mut accept);
        while let Some((key, [Keyed { ran, .. }])) = self.correlated.next_up_to(ticket, 1) {
            if key != ticket || !accept(ran) {
                pass_over(&mut self.passed, key, ran);
            }
        }
    }

    /// Takes the records with this id that are of a graph's nodes, `most` at a time. Once in a while an
    /// id wraps to 0, and the records of a launch of `graph` then look uncorrelated.
    pub fn take_nodes(
        &mut self,
        correlation: u32,
        most: usize,
        graph: Option<u32>,
        mut take: impl FnMut(&[Keyed]),
    ) {
        let (key, is_node) = (self.host_tickets.next(correlation), |ran: &Ran| {
            ran.node.is_some()
        });
        self.offer_passed(key, |&ran| {
            is_node(&ran).then(|| take(&[Keyed { key, ran }])).is_some()
        });
        while let Some((own, records)) = self.correlated.next_up_to(key, most.max(1)) {
            match own == key && records.iter().any(|record| is_node(&record.ran)) {
                true => take(records),
                false => records
                    .iter()
                    .for_each(|record| pass_over(&mut self.passed, own, &record.ran)),
            }
        }
        while let Some(ran) = graph
            .filter(|_| correlation == 0)
            .and_then(|graph| self.next_uncorrelated(graph))
        {
            take(&[Keyed { key, ran }]);
        }
    }

    #[inline(always)]
    fn offer_passed(&mut self, ticket: u64, mut accept: impl FnMut(&Ran) -> bool) {
        if !self.passed.is_empty()
            && let Some(mut earlier) = self.passed.remove(&ticket)
        {
            earlier.retain(|ran| !accept(ran));
            self.passed
                .extend((!earlier.is_empty()).then_some((ticket, earlier)));
        }
    }

    /// Offers ids their records, for as long as each has none, or just the next one and accepts that.
    /// Gives how many it has dealt with.
    #[inline(always)]
    pub fn offer_in_order(
        &mut self,
        correlations: &[u32],
        mut accept: impl FnMut(usize, &Ran) -> bool,
    ) -> usize {
        let Sorted { current, rival, .. } = &mut self.correlated;
        let (Some(mut ticket), true) = (self.host_tickets.last, self.passed.is_empty()) else {
            return 0;
        };
        let (mut ahead, shift, rival) = (&current.records[current.next..], current.shift, *rival);
        let mut done = 0;
        for &correlation in correlations {
            let own = Tickets { last: Some(ticket) }.next(correlation);
            let is_later = |record: &Keyed| record.key.wrapping_add(shift) > own;
            match ahead {
                _ if own >= rival => break,
                [next, ..] if !is_later(next) => {
                    let is_only =
                        next.key.wrapping_add(shift) == own && ahead.get(1).is_none_or(is_later);
                    if !(is_only && accept(done, &next.ran)) {
                        break;
                    }
                    ahead = &ahead[1..];
                }
                _ => {}
            }
            (ticket, done) = (own, done + 1);
        }
        (current.next, self.host_tickets.last) =
            (current.records.len() - ahead.len(), Some(ticket));
        done
    }

    /// The earliest uncorrelated record of this graph that is left.
    pub fn next_uncorrelated(&mut self, graph: u32) -> Option<Ran> {
        loop {
            let queue = self.graphs.get_mut(&graph)?;
            if !queue.loaded.is_empty() || queue.unloaded == 0 {
                return queue.loaded.pop_front();
            }
            let ran = self.uncorrelated.next()?;
            let queue = self.graphs.get_mut(&ran.node.graph)?;
            queue.unloaded = queue.unloaded.saturating_sub(1);
            queue.loaded.push_back(ran);
        }
    }

    /// The records that nobody has taken.
    pub fn rest(self) -> impl Iterator<Item = Ran> {
        let drain = |mut sorted: Sorted<'a>| std::iter::from_fn(move || sorted.next());
        let queued = self.graphs.into_values().flat_map(|queue| queue.loaded);
        (self.passed.into_values().flatten().chain(queued))
            .chain(drain(self.correlated))
            .chain(drain(self.uncorrelated))
    }
}

#[cold]
fn pass_over(passed: &mut FxHashMap<u64, Vec<Ran>>, key: u64, ran: &Ran) {
    passed.entry(key).or_default().push(*ran);
}
