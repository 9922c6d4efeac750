//! Steps through the records of one lane.

use std::rc::Rc;

use super::{Chunk, Loader};
use crate::chunk::{Codec, Stamp};
use crate::{Lane, Record};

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
}

/// One chunk of a lane, to which a [`Cursor`] can return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bookmark(usize);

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
    #[inline(always)]
    pub fn take(&mut self) -> Option<(Stamp, Record<'_>)> {
        let mut input = &self.records[self.position..];
        let decoded = self.codec.decode(&mut input);
        if decoded.is_none() {
            self.lose(1);
            input = &[];
        }
        self.position = self.records.len() - input.len();
        decoded
    }

    /// Takes the next record only if `pick` makes something of it.
    pub fn take_if<T>(&mut self, pick: impl FnOnce(Stamp, Record<'_>) -> Option<T>) -> Option<T> {
        self.has_next().then_some(())?;
        let (mut codec, mut input) = (self.codec, &self.records[self.position..]);
        let (stamp, record) = codec.decode(&mut input)?;
        let picked = pick(stamp, record)?;
        (self.codec, self.position) = (codec, self.records.len() - input.len());
        Some(picked)
    }

    pub fn for_each(mut self, mut visit: impl FnMut(Stamp, Record<'_>)) {
        while self.has_next() {
            if let Some((stamp, record)) = self.take() {
                visit(stamp, record);
            }
        }
    }

    /// The chunk that holds the next record, or `None` at the end of the lane.
    #[inline]
    pub fn bookmark(&mut self) -> Option<Bookmark> {
        self.has_next().then(|| Bookmark(self.next - 1))
    }

    /// Goes through the records of a chunk that this cursor has passed, which ends its own walk.
    /// Damage that was counted then is not counted again.
    pub fn revisit(&mut self, chunk: Bookmark, mut visit: impl FnMut(Stamp, Record<'_>)) {
        self.load(&self.chunks[chunk.0]);
        let (mut codec, mut input) = (Codec::default(), &self.records[..]);
        while let Some((stamp, record)) = codec.decode(&mut input) {
            visit(stamp, record);
        }
        (self.next, self.position) = (self.chunks.len(), self.records.len());
    }

    fn load_next(&mut self) -> Option<()> {
        let chunk = self.chunks.get(self.next)?;
        (self.loader.tick)();
        (self.next, self.position, self.codec) = (self.next + 1, 0, Codec::default());
        if chunk.sequence >= self.expected {
            self.lose(chunk.sequence - self.expected);
            self.expected = chunk.sequence.saturating_add(1);
            self.load(chunk);
        } else {
            self.lose(1);
            self.records.clear();
        }
        Some(())
    }

    fn load(&mut self, chunk: &Chunk) {
        let loaded = self.loader.load(self.lane, chunk, &mut self.records);
        if !loaded.unwrap_or(false) {
            self.lose(1);
            self.records.clear();
        }
    }

    fn lose(&self, chunks: u32) {
        self.loader.lost.update(|lost| lost + u64::from(chunks));
    }
}
