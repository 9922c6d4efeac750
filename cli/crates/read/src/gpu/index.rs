//! Scans the GPU lane on all cores, for its shapes and for where each chunk's records belong.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use launchtrace_format::chunk::Stamp;
use launchtrace_format::source::{Bookmark, ChunkRecords, Reader};
use launchtrace_format::{GpuRun, Lane, Record};
use rustc_hash::FxHashMap;

use super::ran::Ran;
use super::shapes::ShapeTable;
use crate::definitions::{Definitions, LaneClock};
use crate::log::Log;

/// The chunks that may be scanned and not yet indexed.
const SCANNED_AHEAD: usize = 256;

/// Few records are shorter than this.
const USUAL_BYTES: usize = 13;

/// Correlation ids have 32 bits and wrap. A *ticket* is an id that goes on counting instead.
#[derive(Clone, Copy, Default)]
pub struct Tickets {
    pub last: Option<u64>,
}

impl Tickets {
    /// The ticket with this id that is nearest to the last one.
    #[inline]
    pub fn next(&mut self, correlation: u32) -> u64 {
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
pub struct IndexedChunk {
    /// The least key of its records.
    pub lowest: u64,
    pub chunk: Bookmark,
    /// What makes tickets of the keys that count from the chunk's own first id.
    pub shift: u64,
}

/// A record with its ticket or, if it is uncorrelated, its start.
#[derive(Clone, Copy)]
pub struct Keyed {
    pub key: u64,
    pub ran: Ran,
}

/// What one scan of the GPU lane finds.
#[derive(Default)]
pub struct Index {
    pub shapes: Rc<ShapeTable>,
    pub has_untimed_records: bool,
    /// How many of each graph's records are uncorrelated.
    pub uncorrelated: FxHashMap<u32, u64>,
    /// The chunks that hold correlated records by ticket, and those with others by start.
    pub by_ticket: Vec<IndexedChunk>,
    pub by_start: Vec<IndexedChunk>,
    pub first_ticket: Option<u64>,
    /// The correlated records of a short lane, which the join takes so as not to decode them again.
    pub kept: RefCell<FxHashMap<Bookmark, Vec<Keyed>>>,
}

/// What one chunk holds. Its tickets count from its own first id.
#[derive(Default)]
pub struct Decoded {
    /// The records of each sort, in order of their keys.
    pub correlated: Vec<Keyed>,
    pub uncorrelated: Vec<Keyed>,
    /// The first ticket, the lowest and the last.
    tickets: Option<[u64; 3]>,
    has_untimed_records: bool,
    shapes: ShapeTable,
    unknown_kinds: Vec<u32>,
}

/// `room` is a list to use again for the correlated records. Without one, only the first is kept.
#[inline(never)]
pub fn decode(chunk: &mut ChunkRecords<'_>, clock: LaneClock, room: Option<Vec<Keyed>>) -> Decoded {
    let (is_kept, mut room) = (room.is_some(), room.unwrap_or_default());
    let (mut found, mut tickets) = (Decoded::default(), Tickets::default());
    let other = |record| match record {
        Record::GpuShape(shape) => found.shapes.add(&shape),
        Record::Unknown(kind) => found.unknown_kinds.push(kind),
        _ => {}
    };
    room.clear();
    room.reserve(usize::from(is_kept) * chunk.bytes() / USUAL_BYTES);
    let (mut has_untimed_records, mut lowest) = (false, u64::MAX);
    chunk.for_each(
        #[inline(always)]
        |stamp, run| {
            has_untimed_records |= run.duration.is_none();
            if is_uncorrelated(stamp, run) {
                let ran = Ran::new(clock, stamp, run);
                let key = ran.start();
                return found.uncorrelated.push(Keyed { key, ran });
            }
            let key = tickets.next(stamp.correlation);
            if is_kept || room.is_empty() {
                let ran = Ran::new(clock, stamp, run);
                room.push(Keyed { key, ran });
            } else {
                lowest = lowest.min(key);
            }
        },
        other,
    );
    let ends = room.first().map(|first| first.key).zip(tickets.last);
    room.sort_by_key(|record| record.key);
    found.uncorrelated.sort_by_key(|record| record.key);
    Decoded {
        tickets: ends.map(|(first, last)| [first, lowest.min(room[0].key), last]),
        correlated: room,
        has_untimed_records,
        ..found
    }
}

impl Index {
    /// The correlated records stay in memory if the lane has at most `kept` chunks.
    pub fn scan(
        reader: &Reader<'_>,
        definitions: &Definitions,
        log: &mut Log,
        kept: usize,
    ) -> Self {
        let (mut index, mut tickets, mut shapes) =
            (Index::default(), Tickets::default(), ShapeTable::default());
        let (clock, bookmarks) = (definitions.gpu_clock, reader.bookmarks(Lane::GPU));
        let is_kept = bookmarks.len() <= kept;
        let scan = move |records: &mut ChunkRecords<'_>| {
            let mut found = decode(records, clock, is_kept.then(Vec::new));
            let earliest = found.uncorrelated.first().map(|record| record.key);
            let graphs = std::mem::take(&mut found.uncorrelated).into_iter();
            let counts = graphs.counts_by(|record| record.ran.node.graph);
            (found, earliest, counts)
        };
        let scanned = reader.map((Lane::GPU, bookmarks.clone()), SCANNED_AHEAD, true, scan);
        for (&chunk, (found, earliest, uncorrelated)) in bookmarks.iter().zip(scanned) {
            let indexed = |lowest: u64, shift| IndexedChunk {
                lowest: lowest.wrapping_add(shift),
                chunk,
                shift,
            };
            (index.by_start).extend(earliest.map(|start| indexed(start, 0)));
            if let Some([first, lowest, last]) = found.tickets {
                let shift = { tickets }.next(first as u32).wrapping_sub(first);
                index.by_ticket.push(indexed(lowest, shift));
                index.first_ticket.get_or_insert(first.wrapping_add(shift));
                tickets.last = Some(last.wrapping_add(shift));
            }
            if is_kept {
                index.kept.get_mut().insert(chunk, found.correlated);
            }
            for (graph, count) in uncorrelated {
                *index.uncorrelated.entry(graph).or_default() += count as u64;
            }
            index.has_untimed_records |= found.has_untimed_records;
            shapes.absorb(found.shapes);
            found
                .unknown_kinds
                .into_iter()
                .for_each(|kind| log.unknown_record(kind));
        }
        for chunks in [&mut index.by_ticket, &mut index.by_start] {
            chunks.sort_by_key(|chunk| chunk.lowest);
        }
        index.shapes = Rc::new(shapes);
        index
    }
}
