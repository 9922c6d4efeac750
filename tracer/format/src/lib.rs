//! The launchtrace trace format, for writer and reader. `docs/format.md` describes it.
//!
//! A trace is a set of *lanes* for each process, a lane is a run of *chunks*, and a chunk is a run
//! of [`Record`]s. A [`journal`] holds one process's chunks as the tracer wrote them; a packed
//! file holds those of a whole run, compressed.

#![forbid(unsafe_code)]

pub mod chunk;
mod encoded;
pub mod journal;
#[cfg(feature = "files")]
pub mod packed;
mod records;
pub mod settings;
#[cfg(feature = "files")]
pub mod source;
mod wire;

pub use encoded::{Encoded, Submission};
pub use records::*;

/// The version of journals and packed files that this crate writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// Longest kernel or function symbol that is kept, in bytes.
pub const MAX_SYMBOL: usize = 60_000;
/// Longest range name, argument or path that is kept, in bytes.
pub const MAX_TEXT: usize = 4096;

/// The kernels of conditional bodies that CUPTI records unless it is given a larger buffer.
pub const CUPTI_BODY_KERNELS: u64 = 349_524;

/// A run of chunks with one writer, whose records are in the order written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(pub u32);

impl Lane {
    /// What the other lanes refer to: the process, kernels, streams, names and stacks.
    pub const DEFINITIONS: Lane = Lane(0);
    /// What was added after the process ended: source lines and damage.
    pub const NOTES: Lane = Lane(1);
    /// The GPU's own records.
    pub const GPU: Lane = Lane(2);
    /// This lane and all above it belong to host threads, to one at a time.
    pub const FIRST_HOST: Lane = Lane(3);
    /// Lanes in a process, which bounds the threads that can use CUDA or NVTX at once.
    pub const LIMIT: u32 = 8192;
}

/// At most the first `limit` bytes of `text`.
pub fn clip(text: &[u8], limit: usize) -> &[u8] {
    &text[..text.len().min(limit)]
}
