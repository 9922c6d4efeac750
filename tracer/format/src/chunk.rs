//! Records within a chunk. Times and correlation ids are stored as differences, which start anew
//! in each chunk, so a chunk can be read without any other.

pub use crate::wire::SHORT;
use crate::wire::{Out, Short, Wire};
use crate::{Encoded, Record};

/// The most bytes of records in one chunk.
pub const CAPACITY: usize = crate::journal::SLOT - crate::journal::CHUNK_HEADER;

/// When a record was made, and the driver call that it belongs to (0 for none).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// Nanoseconds, on the host's monotonic clock except in the GPU lane.
    pub time: u64,
    pub correlation: u32,
}

/// The state of the differences in one chunk, for writing or for reading.
#[derive(Clone, Copy, Debug, Default)]
pub struct Codec {
    last: Stamp,
}

impl Codec {
    #[inline]
    pub fn encode(&mut self, stamp: Stamp, record: &Record<'_>, out: &mut Vec<u8>) {
        self.put(stamp, record, out);
    }

    /// The same bytes, faster, for a record that fits in `room`. Any other leaves the state as it was.
    #[inline(always)]
    pub fn encode_short<'a>(
        &mut self,
        stamp: Stamp,
        record: &Record<'_>,
        room: &'a mut [u8; SHORT],
    ) -> Option<&'a [u8]> {
        let (mut codec, mut out) = (
            *self,
            Short {
                bytes: room,
                used: 0,
            },
        );
        codec.put(stamp, record, &mut out);
        // Each length was given one byte.
        let bytes = out.bytes[..0x80].get(..out.used)?;
        *self = codec;
        Some(bytes)
    }

    #[inline(always)]
    fn put(&mut self, stamp: Stamp, record: &Record<'_>, out: &mut impl Out) {
        (stamp.time.wrapping_sub(self.last.time) as i64).put(out);
        self.last.time = stamp.time;
        if stamp.correlation == 0 {
            out.push(0);
        } else {
            let step = i64::from(stamp.correlation.wrapping_sub(self.last.correlation) as i32);
            // 0 stands for no id, so steps from 0 up move up by one.
            (step + i64::from(step >= 0)).put(out);
            self.last.correlation = stamp.correlation;
        }
        record.put(out);
    }

    /// The time of the record at the start of `input`, without consuming it.
    #[inline]
    pub fn peek_time(&self, mut input: &[u8]) -> Option<u64> {
        Some(self.last.time.wrapping_add_signed(i64::get(&mut input)?))
    }

    /// The next record, or `None` if the bytes are none.
    #[inline]
    pub fn decode<'a>(&mut self, input: &mut &'a [u8]) -> Option<(Stamp, Record<'a>)> {
        let (stamp, encoded) = self.split_off(input)?;
        Some((stamp, Record::decode(encoded)?))
    }

    /// The same as [`Self::split_off`] at less cost, for a short record whose id is none or a little
    /// above the last.
    #[inline(always)]
    pub fn split_off_short<'a>(&mut self, input: &mut &'a [u8]) -> Option<(Stamp, Encoded<'a>)> {
        let mut rest = *input;
        let time = self.last.time.wrapping_add_signed(i64::get(&mut rest)?);
        let (&[step, kind, length], rest) = rest.split_first_chunk()?;
        if (step | kind | length) >= 0x80 || step & 1 != 0 {
            return None;
        }
        let body;
        (body, *input) = rest.split_at_checked(length.into())?;
        let mut stamp = Stamp {
            time,
            correlation: 0,
        };
        self.last.time = time;
        if step != 0 {
            self.last.correlation = self.last.correlation.wrapping_add(u32::from(step) / 2 - 1);
            stamp.correlation = self.last.correlation;
        }
        Some((
            stamp,
            Encoded {
                kind: kind.into(),
                body,
            },
        ))
    }

    /// Takes short records for as long as `accept` says so.
    #[inline(always)]
    pub fn take_while<'a>(
        &mut self,
        input: &mut &'a [u8],
        mut accept: impl FnMut(Stamp, Encoded<'a>) -> bool,
    ) {
        let (mut codec, mut rest) = (*self, *input);
        let mut taken = (codec, rest);
        while (codec.split_off_short(&mut rest))
            .is_some_and(|(stamp, record)| accept(stamp, record))
        {
            taken = (codec, rest);
        }
        (*self, *input) = taken;
    }

    /// The next record, with its fields unread.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn split_off<'a>(&mut self, input: &mut &'a [u8]) -> Option<(Stamp, Encoded<'a>)> {
        self.last.time = self.last.time.wrapping_add_signed(i64::get(input)?);
        let mut stamp = Stamp {
            time: self.last.time,
            correlation: 0,
        };
        let step = i64::get(input)?;
        if step != 0 {
            let step = step - i64::from(step > 0);
            self.last.correlation = self.last.correlation.wrapping_add(step as u32);
            stamp.correlation = self.last.correlation;
        }
        Some((stamp, Encoded::get(input)?))
    }
}

/// Collects records into chunks in memory.
#[derive(Debug, Default)]
pub struct Builder {
    chunks: Vec<Vec<u8>>,
    codec: Codec,
}

impl Builder {
    /// Adds a record. One that is larger than a chunk is left out, and the result is false.
    pub fn push(&mut self, stamp: Stamp, record: &Record<'_>) -> bool {
        if let Some(chunk) = self.chunks.last_mut() {
            let (before, mut codec) = (chunk.len(), self.codec);
            codec.encode(stamp, record, chunk);
            if chunk.len() <= CAPACITY {
                self.codec = codec;
                return true;
            }
            chunk.truncate(before);
        }
        let (mut chunk, mut codec) = (Vec::new(), Codec::default());
        codec.encode(stamp, record, &mut chunk);
        let fits = chunk.len() <= CAPACITY;
        if fits {
            self.codec = codec;
            self.chunks.push(chunk);
        }
        fits
    }

    pub fn finish(self) -> Vec<Vec<u8>> {
        self.chunks
    }
}
