//! Steps through the records of one lane.

use super::{Chunk, Reader};
use crate::chunk::{Codec, Stamp};
use crate::{Lane, Record};

/// Gives the records of a lane in order, and counts on its [`Reader`] what it has to pass over.
pub struct Cursor<'a> {
    reader: &'a Reader<'a>,
    lane: Lane,
    chunks: &'a [Chunk],
    expected: u32,
    records: Vec<u8>,
    position: usize,
    codec: Codec,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(reader: &'a Reader<'a>, lane: Lane, chunks: &'a [Chunk]) -> Self {
        Cursor {
            reader,
            lane,
            chunks,
            expected: 0,
            records: Vec::new(),
            position: 0,
            codec: Codec::default(),
        }
    }

    /// The time of the next record, or `None` at the end of the lane.
    #[inline]
    pub fn next_time(&mut self) -> Option<u64> {
        while self.position == self.records.len() {
            self.load_next()?;
        }
        Some(
            self.codec
                .peek_time(&self.records[self.position..])
                .unwrap_or(0),
        )
    }

    /// The record whose time [`next_time`](Self::next_time) gave, or `None` if it is damaged.
    #[inline]
    pub fn take(&mut self) -> Option<(Stamp, Record<'_>)> {
        let mut input = &self.records[self.position..];
        let decoded = self.codec.decode(&mut input);
        if decoded.is_none() {
            self.reader.lose(1);
            input = &[];
        }
        self.position = self.records.len() - input.len();
        decoded
    }

    pub fn for_each(mut self, mut visit: impl FnMut(Stamp, Record<'_>)) {
        while self.next_time().is_some() {
            if let Some((stamp, record)) = self.take() {
                visit(stamp, record);
            }
        }
    }

    fn load_next(&mut self) -> Option<()> {
        let chunk = self.chunks.split_off_first()?;
        (self.position, self.codec) = (0, Codec::default());
        let in_order = chunk.sequence >= self.expected;
        if in_order {
            self.reader.lose(chunk.sequence - self.expected);
            self.expected = chunk.sequence.saturating_add(1);
        }
        if !in_order
            || !self
                .reader
                .load(self.lane, chunk, &mut self.records)
                .unwrap_or(false)
        {
            self.reader.lose(1);
            self.records.clear();
        }
        Some(())
    }
}
