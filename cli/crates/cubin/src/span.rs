//! Where an image lies in its file. A span cannot reach outside the span that it was cut from.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// A range of the file, or of what was unpacked from it.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub offset: u64,
    pub length: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    None,
    /// One raw LZ4 block, with no frame.
    Lz4,
    Zstd,
}

/// Bytes of the file that unpack as one.
#[derive(Clone, Copy, Debug)]
pub struct Payload {
    pub span: Span,
    pub packing: Packing,
    pub plain_bytes: u64,
}

/// Where to find an image again.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub payload: Payload,
    pub part: Span,
}

impl Span {
    pub fn of(length: u64) -> Span {
        Span { offset: 0, length }
    }

    pub fn within(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.offset as usize..][..self.length as usize]
    }

    /// The part `length` bytes long that starts `skip` bytes in, if it lies inside.
    pub fn part(self, skip: u64, length: u64) -> Option<Span> {
        (skip.checked_add(length)? <= self.length).then(|| Span {
            offset: self.offset + skip,
            length,
        })
    }

    /// What follows the first `skip` bytes.
    pub fn after(self, skip: u64) -> Span {
        let skip = skip.min(self.length);
        Span {
            offset: self.offset + skip,
            length: self.length - skip,
        }
    }

    /// The span's first `N` bytes, padded with zeros if it is shorter.
    pub fn head<const N: usize>(self, file: &File) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        let length = self.length.min(N as u64) as usize;
        file.read_exact_at(&mut bytes[..length], self.offset)?;
        Ok(bytes)
    }
}

/// The little-endian integer in `bytes`, of which there are at most eight.
pub fn little_endian(bytes: &[u8]) -> u64 {
    let shift_in = |value, &byte| value << 8 | u64::from(byte);
    bytes.iter().rev().fold(0, shift_in)
}
