//! Steps through the records of one lane.

use std::collections::VecDeque;
use std::rc::Rc;

use super::parallel::DAMAGED;
use super::{Chunk, Loader};
use crate::chunk::{Codec, Stamp};
use crate::{Encoded, Lane, Record};

/// For each [`LONG_LANE`] chunks of a lane, so many may be loaded ahead. So a process with many short
/// lanes holds one chunk of each.
const AHEAD_IN_LONG_LANE: usize = 8;
const LONG_LANE: usize = 256;
const MOST_AHEAD: usize = 64;

/// Gives the records of a lane in order, and counts on its [`Reader`](super::Reader) what it has
/// to pass over.
pub struct Cursor<'a> {
    loader: Rc<Loader<'a>>,
    lane: Lane,
    chunks: &'a [Chunk],
    /// The position of the next chunk to load, and the sequence number that it should have.
    next: usize,
    expected: u32,
    records: Vec<u8>,
    position: usize,
    codec: Codec,
    /// The records of the next few chunks.
    ahead: VecDeque<Vec<u8>>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(loader: Rc<Loader<'a>>, lane: Lane, chunks: &'a [Chunk]) -> Self {
        Cursor {
            loader,
            lane,
            chunks,
            next: 0,
            expected: 0,
            records: Vec::new(),
            position: 0,
            codec: Codec::default(),
            ahead: VecDeque::new(),
        }
    }

    /// The time of the next record, or `None` at the end of the lane.
    #[inline]
    pub fn next_time(&mut self) -> Option<u64> {
        self.has_next().then(|| {
            let time = self.codec.peek_time(&self.records[self.position..]);
            time.unwrap_or(0)
        })
    }

    /// Whether the lane has another record.
    #[inline]
    pub fn has_next(&mut self) -> bool {
        while self.position == self.records.len() {
            if self.load_next().is_none() {
                return false;
            }
        }
        true
    }

    /// The record whose time [`next_time`](Self::next_time) gave, or `None` if it is damaged.
    #[inline]
    pub fn take(&mut self) -> Option<(Stamp, Record<'_>)> {
        let mut input = &self.records[self.position..];
        let decoded = self.codec.decode(&mut input);
        if decoded.is_none() {
            self.loader.lose(1);
            input = &[];
        }
        self.position = self.records.len() - input.len();
        decoded
    }

    /// Takes the next record only if `pick` makes something of it.
    #[inline(always)]
    pub fn take_if<T>(&mut self, pick: impl FnOnce(Stamp, Encoded<'_>) -> Option<T>) -> Option<T> {
        self.has_next().then_some(())?;
        let (mut codec, mut input) = (self.codec, &self.records[self.position..]);
        let (stamp, record) = codec.split_off(&mut input)?;
        let picked = pick(stamp, record)?;
        (self.codec, self.position) = (codec, self.records.len() - input.len());
        Some(picked)
    }

    /// Whether the current chunk goes on with a submission or a query, by this time.
    #[inline]
    pub fn goes_on_until(&self, time: u64) -> bool {
        let next = { self.codec }.split_off_short(&mut &self.records[self.position..]);
        next.is_some_and(|(stamp, record)| stamp.time <= time && record.is_submission_or_query())
    }

    /// Takes short records for as long as `accept` says so. It stops at the end of the chunk.
    #[inline(always)]
    pub fn take_while(&mut self, accept: impl FnMut(Stamp, Encoded<'_>) -> bool) {
        let mut rest = &self.records[self.position..];
        self.codec.take_while(&mut rest, accept);
        self.position = self.records.len() - rest.len();
    }

    pub fn for_each(mut self, mut visit: impl FnMut(Stamp, Record<'_>)) {
        while self.has_next() {
            if let Some((stamp, record)) = self.take() {
                visit(stamp, record);
            }
        }
    }

    fn load_next(&mut self) -> Option<()> {
        let chunk = self.chunks.get(self.next)?;
        (self.loader.tick)();
        if self.ahead.is_empty() {
            self.load_ahead();
        }
        let is_whole = match self.ahead.pop_front() {
            Some(records) => {
                self.records = records;
                true
            }
            None => (self.loader.load(self.lane, chunk, &mut self.records)).unwrap_or(false),
        };
        (self.next, self.position, self.codec) = (self.next + 1, 0, Codec::default());
        let is_in_order = self.loader.follows(&mut self.expected, chunk);
        if !(is_in_order && is_whole) {
            self.loader.lose(is_in_order.into());
            self.records.clear();
        }
        Some(())
    }

    /// Loads the next chunks of a long lane on all cores, up to the first that fails.
    fn load_ahead(&mut self) {
        let cores = || rayon::current_num_threads();
        let share = self.chunks.len() / LONG_LANE;
        if share == 0 || self.next == 0 || cores() == 1 {
            return;
        }
        let count = (share * AHEAD_IN_LONG_LANE)
            .min(4 * cores())
            .min(MOST_AHEAD);
        let chunks = self.chunks[self.next..].iter().take(count);
        let chunks = Vec::from_iter(chunks.map(|chunk| (self.lane, chunk)));
        let copy = |_: &mut (), records: &[u8]| Ok((records != DAMAGED).then(|| records.to_vec()));
        let loaded = self.loader.part.map_chunks(&chunks, || Ok(()), copy);
        self.ahead
            .extend(loaded.into_iter().flatten().map_while(|records| records));
    }
}
