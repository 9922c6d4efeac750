//! Gives the records of a lane chunk by chunk, in any order of the chunks.

use super::Reader;
use super::ahead::{Ahead, Make};
use crate::chunk::{Codec, Stamp};
use crate::{GpuRun, Lane, Record};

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
            self.codec.take_while(
                &mut self.rest,
                #[inline(always)]
                |stamp, record| {
                    let in_graph = record.gpu_run().filter(|found| found.node.is_some());
                    in_graph.map(|found| run(stamp, found)).is_some()
                },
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

impl<'a> Reader<'a> {
    /// The chunks of a lane. Those that are missing or out of order are counted as lost.
    pub fn bookmarks(&self, lane: Lane) -> Vec<Bookmark> {
        let chunks = self.loader.part.lanes.get(&lane).into_iter().flatten();
        let mut expected = 0;
        let in_order = chunks
            .enumerate()
            .filter(|(_, chunk)| self.loader.follows(&mut expected, chunk));
        in_order.map(|(position, _)| Bookmark(position)).collect()
    }

    /// Makes something of the records of each of these chunks, on all cores and up to `ahead` chunks in
    /// advance. A first visit counts the chunks that are damaged, and shows progress.
    pub fn map<T: Send + Default + 'static>(
        &self,
        (lane, bookmarks): (Lane, Vec<Bookmark>),
        ahead: usize,
        is_first_visit: bool,
        make: impl Fn(&mut ChunkRecords<'_>) -> T + Clone + Send + 'static,
    ) -> Box<dyn Iterator<Item = T> + 'a> {
        let (part, loader) = (self.loader.part, self.loader.clone());
        let chunks = (bookmarks.into_iter()).map(move |at| (lane, &part.lanes[&lane][at.0]));
        let maker = move || -> Make<_> {
            let make = make.clone();
            Box::new(move |rest| {
                let codec = Codec::default();
                let mut records = ChunkRecords { codec, rest };
                Ok((make(&mut records), !records.rest.is_empty()))
            })
        };
        Box::new(Ahead::new(self, chunks, ahead, maker).map(move |made| {
            let Ok((made, is_damaged)) = made else {
                loader.lose(1);
                return T::default();
            };
            if is_first_visit {
                (loader.tick)();
                loader.lose(is_damaged.into());
            }
            made
        }))
    }
}
