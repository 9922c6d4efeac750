//! The layout of a journal: a file of equal slots, the first a header and the others chunks.
//!
//! Whatever changes after it was first written is one aligned 8-byte word that holds its own
//! check, so a journal is consistent at every instant, however its process ends.

use crate::{Lane, VERSION};

pub const MAGIC: [u8; 8] = *b"LTJOURN\n";
pub const EXTENSION: &str = "ltj";
/// Bytes in a slot: a multiple of every page size.
pub const SLOT: usize = 64 * 1024;
/// Magic, version, the version's complement, and the [`State`] word.
pub const HEADER: usize = 24;
pub const STATE_OFFSET: usize = 16;
/// The [`Commit`] word, the lane, and the chunk's number within its lane.
pub const CHUNK_HEADER: usize = 16;
/// The most chunks in a journal (1 TiB).
pub const MAX_CHUNKS: u32 = (1 << 24) - 1;

/// The start of a journal or a packed file. The complement tells damage from a newer version.
pub fn preamble(magic: [u8; 8]) -> [u8; 16] {
    let mut bytes = [0; 16];
    bytes[..8].copy_from_slice(&magic);
    bytes[8..12].copy_from_slice(&VERSION.to_le_bytes());
    bytes[12..].copy_from_slice(&(!VERSION).to_le_bytes());
    bytes
}

/// How long the journal is, and whether it is all there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub chunks: u32,
    /// The `errno` with which writing stopped early, or 0.
    pub stopped: u8,
}

impl State {
    /// The value of `stopped` after an internal error: `ENOTRECOVERABLE`, which no write gives.
    pub const PANICKED: u8 = 131;

    pub fn to_word(self) -> u64 {
        let value = self.chunks | u32::from(self.stopped) << 24;
        u64::from(value) | u64::from(crc32fast::hash(&value.to_le_bytes())) << 32
    }

    pub fn from_word(word: u64) -> Option<Self> {
        let state = State {
            chunks: word as u32 & MAX_CHUNKS,
            stopped: (word >> 24) as u8,
        };
        (state.to_word() == word).then_some(state)
    }
}

/// How much of a chunk is written, with a running CRC-32 of its identity and those bytes.
/// The word of a chunk that was never used is 0.
#[derive(Clone)]
pub struct Commit {
    used: u32,
    checksum: crc32fast::Hasher,
}

impl Commit {
    /// The state of an empty chunk, and the identity that follows the word in its header.
    pub fn begin(lane: Lane, sequence: u32) -> (Self, [u8; 8]) {
        let identity = (u64::from(lane.0) | u64::from(sequence) << 32).to_le_bytes();
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&identity);
        (Commit { used: 0, checksum }, identity)
    }

    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.used += bytes.len() as u32;
        self.checksum.update(bytes);
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used as usize
    }

    #[inline]
    pub fn to_word(&self) -> u64 {
        u64::from(self.used) | u64::from(self.checksum.clone().finalize()) << 32
    }
}
