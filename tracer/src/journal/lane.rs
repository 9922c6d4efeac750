//! Appends records to one lane of the journal.

use std::io;

use launchtrace_format::chunk::{CAPACITY, Codec, SHORT, Stamp};
use launchtrace_format::journal::{CHUNK_HEADER, Commit};
use launchtrace_format::{Lane, Record};

use super::{Journal, Region};

struct Chunk {
    region: Region,
    commit: Commit,
    codec: Codec,
}

impl Chunk {
    #[inline(always)]
    fn store(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.region.put(CHUNK_HEADER + self.commit.used(), bytes)?;
        self.commit.extend(bytes);
        self.region.commit(0, self.commit.to_word())
    }
}

pub struct LaneWriter {
    journal: &'static Journal,
    pub lane: Lane,
    chunks_begun: u32,
    chunk: Option<Chunk>,
    short: [u8; SHORT],
    encoded: Vec<u8>,
}

impl LaneWriter {
    pub fn new(journal: &'static Journal, lane: Lane) -> Self {
        LaneWriter {
            journal,
            lane,
            chunks_begun: 0,
            chunk: None,
            short: [0; SHORT],
            encoded: Vec::with_capacity(256),
        }
    }

    /// [`Self::write`] for the few kinds of record that come by the million. Each use gets an
    /// encoder for its own kind, and `record` is called again only if that is not enough.
    #[inline(always)]
    pub fn write_hot<'a>(&mut self, stamp: Stamp, record: impl Fn() -> Record<'a>) {
        if let Some(chunk) = &mut self.chunk
            && chunk.commit.used() + SHORT <= CAPACITY
            && !self.journal.is_stopped()
            // These records own nothing, and dropping one would force it into memory.
            && let Some(bytes) = chunk.codec.encode_short(stamp, &std::mem::ManuallyDrop::new(record()), &mut self.short)
        {
            if let Err(error) = chunk.store(bytes) {
                self.journal.fail(error);
            }
        } else {
            self.write(stamp, &record());
        }
    }

    /// The record is in the file when this returns, or the journal is marked as stopped.
    #[inline(never)]
    pub fn write(&mut self, stamp: Stamp, record: &Record<'_>) {
        if !self.journal.is_stopped()
            && let Err(error) = self.append(stamp, record)
        {
            self.journal.fail(error);
        }
    }

    fn append(&mut self, stamp: Stamp, record: &Record<'_>) -> io::Result<()> {
        loop {
            if let Some(chunk) = &mut self.chunk {
                self.encoded.clear();
                chunk.codec.encode(stamp, record, &mut self.encoded);
                if chunk.commit.used() + self.encoded.len() <= CAPACITY {
                    return chunk.store(&self.encoded);
                }
                if chunk.commit.used() == 0 {
                    return Err(io::Error::from_raw_os_error(libc::EMSGSIZE));
                }
            }
            self.begin_chunk()?;
        }
    }

    #[cold]
    fn begin_chunk(&mut self) -> io::Result<()> {
        let mut region = self
            .journal
            .exchange(self.chunk.take().map(|chunk| chunk.region))?;
        let (commit, identity) = Commit::begin(self.lane, self.chunks_begun);
        region.put(CHUNK_HEADER - identity.len(), &identity)?;
        self.chunks_begun += 1;
        self.chunk = Some(Chunk {
            region,
            commit,
            codec: Codec::default(),
        });
        Ok(())
    }
}
