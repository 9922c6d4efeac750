//! Loads chunks on all cores. Each chunk can be read without any other.

use std::io;

use rayon::prelude::*;

use super::{Chunk, Part, Reader};
use crate::chunk::{Codec, Stamp};
use crate::{GpuRun, Lane, Record};

/// So few chunks are not worth starting threads for.
const FEW: usize = 4;

/// Bytes that are no record.
pub(super) const DAMAGED: &[u8] = &[0x80];

/// The position of a chunk in its lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bookmark(usize);

/// The records of one chunk, up to the first that is damaged.
pub struct ChunkRecords<'a> {
    codec: Codec,
    rest: &'a [u8],
}

impl<'a> ChunkRecords<'a> {
    /// The bytes of the records that are left.
    pub fn bytes(&self) -> usize {
        self.rest.len()
    }

    /// Gives each [`Record::GpuRun`] to `run`, and the records of other kinds to `other`.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        mut run: impl FnMut(Stamp, GpuRun),
        mut other: impl FnMut(Record<'a>),
    ) {
        loop {
            self.codec.take_while(
                &mut self.rest,
                #[inline(always)]
                |stamp, record| record.plain_run().map(|found| run(stamp, found)).is_some(),
            );
            let mut input = self.rest;
            let Some((stamp, encoded)) = self.codec.split_off(&mut input) else {
                return;
            };
            match encoded.gpu_run() {
                Some(found) => run(stamp, found),
                None if Record::decode(encoded).map(&mut other).is_none() => return,
                None => {}
            }
            self.rest = input;
        }
    }
}

impl Part {
    /// Makes something of each chunk's bytes, in order. `scratch` makes what one thread works with.
    /// A chunk that fails its check has bytes that are no record, so that a copy shows the same damage.
    pub(super) fn map_chunks<S, T: Send>(
        &self,
        chunks: &[(Lane, &Chunk)],
        scratch: impl Fn() -> io::Result<S> + Sync,
        make: impl Fn(&mut S, &[u8]) -> io::Result<T> + Sync,
    ) -> io::Result<Vec<T>> {
        let share = match chunks.len() {
            ..=FEW => FEW,
            many => many.div_ceil(rayon::current_num_threads()),
        };
        let map_share = |chunks: &[(Lane, &Chunk)]| {
            let (reader, mut scratch, mut bytes) =
                (Reader::new(self, &|| ())?, scratch()?, Vec::new());
            let map = |&(lane, chunk)| {
                let is_whole = reader.loader.load(lane, chunk, &mut bytes)?;
                make(&mut scratch, if is_whole { &bytes } else { DAMAGED })
            };
            chunks.iter().map(map).collect::<io::Result<Vec<T>>>()
        };
        if chunks.len() <= share {
            return map_share(chunks);
        }
        let shares: io::Result<Vec<_>> = chunks.par_chunks(share).map(map_share).collect();
        Ok(shares?.into_iter().flatten().collect())
    }
}

impl Reader<'_> {
    /// The chunks of a lane. Those that are missing or out of order are counted as lost.
    pub fn bookmarks(&self, lane: Lane) -> Vec<Bookmark> {
        let chunks = self.loader.part.lanes.get(&lane).into_iter().flatten();
        let mut expected = 0;
        let in_order = chunks
            .enumerate()
            .filter(|(_, chunk)| self.loader.follows(&mut expected, chunk));
        in_order.map(|(position, _)| Bookmark(position)).collect()
    }

    /// Makes something of the records of each of these chunks, with
    /// something that one thread may reuse. A first visit counts the chunks that are damaged, and shows progress.
    pub fn map<S: Default, T: Send + Default>(
        &self,
        (lane, bookmarks): (Lane, &[Bookmark]),
        is_first_visit: bool,
        make: impl Fn(&mut ChunkRecords<'_>, &mut S) -> T + Sync,
    ) -> Vec<T> {
        let part = self.loader.part;
        let chunks = Vec::from_iter(bookmarks.iter().map(|at| (lane, &part.lanes[&lane][at.0])));
        let made = part.map_chunks(
            &chunks,
            || Ok(S::default()),
            |scratch, rest| {
                let mut records = ChunkRecords {
                    codec: Codec::default(),
                    rest,
                };
                Ok((make(&mut records, scratch), !records.rest.is_empty()))
            },
        );
        let Ok(made) = made else {
            self.loader.lose(chunks.len() as u32);
            return chunks.iter().map(|_| T::default()).collect();
        };
        for (_, is_damaged) in made.iter().filter(|_| is_first_visit) {
            (self.loader.tick)();
            self.loader.lose((*is_damaged).into());
        }
        made.into_iter().map(|(made, _)| made).collect()
    }
}
