//! Scans the GPU lane on all cores, for its shapes and for where each chunk's records belong.

use std::rc::Rc;

use launchtrace_format::chunk::Stamp;
use launchtrace_format::source::{Bookmark, ChunkRecords, Reader};
use launchtrace_format::{GpuRun, Lane, Record};
use rustc_hash::FxHashMap;

use super::ran::Ran;
use super::shapes::ShapeTable;
use crate::definitions::{Definitions, GpuClock};
use crate::log::Log;

/// The chunks that are scanned between two signs of progress.
const SCANNED_AT_ONCE: usize = 256;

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
pub fn is_uncorrelated(stamp: Stamp, run: GpuRun) -> bool {
    stamp.correlation == 0 && run.node.is_some()
}

#[derive(Clone, Copy)]
pub struct IndexedChunk {
    /// The least key of its records.
    pub lowest: u64,
    pub chunk: Bookmark,
    pub tickets: Tickets,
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
}

/// What one chunk holds. Its tickets count from its own first id.
#[derive(Default)]
struct Scanned {
    /// The first ticket, the lowest and the last.
    tickets: Option<[u64; 3]>,
    earliest_uncorrelated: Option<u64>,
    uncorrelated: FxHashMap<u32, u64>,
    has_untimed_records: bool,
    shapes: ShapeTable,
    unknown_kinds: Vec<u32>,
}

fn scan_chunk(records: &mut ChunkRecords<'_>, clock: GpuClock) -> Scanned {
    let (mut found, mut tickets) = (Scanned::default(), Tickets::default());
    let mut other = |record| match record {
        Record::GpuShape(shape) => found.shapes.add(&shape),
        Record::Unknown(kind) => found.unknown_kinds.push(kind),
        _ => {}
    };
    while let Some((stamp, run)) = records.next_run(&mut other) {
        found.has_untimed_records |= run.duration.is_none();
        if is_uncorrelated(stamp, run) {
            *found.uncorrelated.entry(run.node.graph).or_default() += 1;
            let start = Ran::new(clock, stamp, run).start();
            let earliest = found.earliest_uncorrelated.get_or_insert(start);
            *earliest = start.min(*earliest);
        } else {
            let ticket = tickets.next(stamp.correlation);
            let [first, lowest, _] = found.tickets.unwrap_or([ticket; 3]);
            found.tickets = Some([first, lowest.min(ticket), ticket]);
        }
    }
    found
}

impl Index {
    pub fn scan(reader: &Reader<'_>, definitions: &Definitions, log: &mut Log) -> Self {
        let (mut index, mut tickets, mut shapes) =
            (Index::default(), Tickets::default(), ShapeTable::default());
        let (clock, bookmarks) = (definitions.gpu_clock, reader.bookmarks(Lane::GPU));
        let scanned = (bookmarks.chunks(SCANNED_AT_ONCE)).flat_map(|batch| {
            reader.map((Lane::GPU, batch), true, |_, records| {
                scan_chunk(records, clock)
            })
        });
        for (&chunk, found) in bookmarks.iter().zip(scanned) {
            let indexed = |lowest| IndexedChunk {
                lowest,
                chunk,
                tickets,
            };
            index
                .by_start
                .extend(found.earliest_uncorrelated.map(indexed));
            if let Some([first, lowest, last]) = found.tickets {
                let shift = { tickets }.next(first as u32).wrapping_sub(first);
                index.by_ticket.push(indexed(lowest.wrapping_add(shift)));
                index.first_ticket.get_or_insert(first.wrapping_add(shift));
                tickets.last = Some(last.wrapping_add(shift));
            }
            for (graph, count) in found.uncorrelated {
                *index.uncorrelated.entry(graph).or_default() += count;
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
