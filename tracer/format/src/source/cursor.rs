//! Steps through the records of one lane.

use std::rc::Rc;

use super::ahead::{Ahead, DAMAGED, Make};
use super::{Chunk, Loader, Reader};
use crate::chunk::{Codec, Stamp};
use crate::{Encoded, Lane, Record};

/// For each [`LONG_LANE`] chunks of a lane, so many may be loaded ahead. So a process with many short
/// lanes holds one chunk of each.
const AHEAD_IN_LONG_LANE: usize = 8;
const LONG_LANE: usize = 256;
const MOST_AHEAD: usize = 32;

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
    /// The chunks of a long lane.
    ahead: Option<Ahead<'a, Vec<u8>>>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(reader: &Reader<'a>, lane: Lane, chunks: &'a [Chunk]) -> Self {
        let most = (chunks.len() / LONG_LANE * AHEAD_IN_LONG_LANE).min(MOST_AHEAD);
        let all = chunks.iter().map(move |chunk| (lane, chunk));
        let maker = || -> Make<_> { Box::new(|records| Ok(records.to_vec())) };
        Cursor {
            loader: Rc::clone(&reader.loader),
            lane,
            chunks,
            next: 0,
            expected: 0,
            records: Vec::new(),
            position: 0,
            codec: Codec::default(),
            ahead: (most > 0).then(|| Ahead::new(reader, all, most, maker)),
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
        let is_whole = match self.ahead.as_mut().and_then(Iterator::next) {
            Some(loaded) => loaded.is_ok_and(|records| {
                self.records = records;
                self.records != DAMAGED
            }),
            None => (self.loader.unpacker.borrow_mut())
                .load(self.lane, chunk, &mut self.records)
                .unwrap_or(false),
        };
        (self.next, self.position, self.codec) = (self.next + 1, 0, Codec::default());
        let is_in_order = self.loader.follows(&mut self.expected, chunk);
        if !(is_in_order && is_whole) {
            self.loader.lose(is_in_order.into());
            self.records.clear();
        }
        Some(())
    }
}
