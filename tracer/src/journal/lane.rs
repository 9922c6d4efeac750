//! Appends records to one lane of the journal.

use std::io;

use launchtrace_format::chunk::{CAPACITY, Codec, Stamp};
use launchtrace_format::journal::{CHUNK_HEADER, Commit};
use launchtrace_format::{Lane, Record};

use super::{Journal, Region};

struct Chunk {
    region: Region,
    commit: Commit,
    codec: Codec,
}

pub struct LaneWriter {
    journal: &'static Journal,
    lane: Lane,
    chunks_begun: u32,
    chunk: Option<Chunk>,
    encoded: Vec<u8>,
}

impl LaneWriter {
    pub fn new(journal: &'static Journal, lane: Lane) -> Self {
        LaneWriter {
            journal,
            lane,
            chunks_begun: 0,
            chunk: None,
            encoded: Vec::with_capacity(256),
        }
    }

    /// The record is in the file when this returns, or the journal is marked as stopped.
    pub fn write(&mut self, stamp: Stamp, record: &Record<'_>) {
        if !self.journal.is_stopped()
            && let Err(error) = self.append(stamp, record)
        {
            self.journal.fail(error);
        }
    }

    fn append(&mut self, stamp: Stamp, record: &Record<'_>) -> io::Result<()> {
        loop {
            if let Some(Chunk {
                region,
                commit,
                codec,
            }) = &mut self.chunk
            {
                self.encoded.clear();
                codec.encode(stamp, record, &mut self.encoded);
                if commit.used() + self.encoded.len() <= CAPACITY {
                    region.put(CHUNK_HEADER + commit.used(), &self.encoded)?;
                    commit.extend(&self.encoded);
                    return region.commit(0, commit.to_word());
                }
                if commit.used() == 0 {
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
