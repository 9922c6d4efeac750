//! Loads chunks on the other cores, ahead of the thread that takes them. Each chunk can be read
//! without any other.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, vec};

use super::{Chunk, Reader, Unpacker};
use crate::Lane;

/// The chunks that one core loads together. A single group starts no threads.
const GROUP: usize = 4;

/// Bytes that are no record.
pub(super) const DAMAGED: &[u8] = &[0x80];

type Made<T> = Vec<io::Result<T>>;

/// The loading of one group. It is done by whichever thread comes first, so its taker never waits
/// for a core to become free.
struct Task<T> {
    work: Option<Box<dyn FnOnce() -> Made<T> + Send>>,
    made: Made<T>,
}

fn finished<T>(task: &Mutex<Task<T>>) -> MutexGuard<'_, Task<T>> {
    let mut task = task.lock().expect("loading a chunk does not panic");
    if let Some(work) = task.work.take() {
        task.made = work();
    }
    task
}

/// Makes something of a chunk's bytes, or of [`DAMAGED`] if they fail their check.
pub(super) type Make<T> = Box<dyn FnMut(&[u8]) -> io::Result<T> + Send>;

/// Gives what was made of each chunk, in order. Nothing is loaded until the first is asked for.
pub(super) struct Ahead<'a, T> {
    reader: Reader<'a>,
    unstarted: Box<dyn ExactSizeIterator<Item = (Lane, &'a Chunk)> + 'a>,
    started: VecDeque<Arc<Mutex<Task<T>>>>,
    ready: vec::IntoIter<io::Result<T>>,
    most: usize,
    maker: Box<dyn Fn() -> Make<T> + 'a>,
}

impl<'a, T: Send + 'static> Ahead<'a, T> {
    /// At most `most` chunks are loaded and not yet taken. `maker` is called for each group of them.
    pub fn new(
        reader: &Reader<'a>,
        chunks: impl ExactSizeIterator<Item = (Lane, &'a Chunk)> + 'a,
        most: usize,
        maker: impl Fn() -> Make<T> + 'a,
    ) -> Self {
        Ahead {
            reader: reader.clone(),
            unstarted: Box::new(chunks),
            started: VecDeque::new(),
            ready: Vec::new().into_iter(),
            most,
            maker: Box::new(maker),
        }
    }

    fn start(&mut self) -> Arc<Mutex<Task<T>>> {
        let group = self.unstarted.by_ref().take(self.most.clamp(1, GROUP));
        let group = Vec::from_iter(group.map(|(lane, chunk)| (lane, chunk.clone())));
        let (file, mut make) = (self.reader.file(), (self.maker)());
        let work = move || {
            let (mut unpacker, mut bytes) = (Unpacker::new(file), Vec::new());
            let load = |(lane, chunk)| {
                let is_whole = unpacker.load(lane, &chunk, &mut bytes)?;
                make(if is_whole { &bytes } else { DAMAGED })
            };
            group.into_iter().map(load).collect()
        };
        Arc::new(Mutex::new(Task {
            work: Some(Box::new(work)),
            made: Vec::new(),
        }))
    }
}

impl<T: Send + 'static> Iterator for Ahead<'_, T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.len() == 0 && self.started.len() + self.unstarted.len() > 0 {
            let next = self.started.pop_front().unwrap_or_else(|| self.start());
            while self.unstarted.len() > 0
                && (self.started.len() + 2) * GROUP <= self.most
                && self.started.len() < 2 * (rayon::current_num_threads() - 1)
            {
                let task = self.start();
                let wanted = Arc::downgrade(&task);
                self.started.push_back(task);
                rayon::spawn(move || {
                    wanted
                        .upgrade()
                        .iter()
                        .for_each(|task| drop(finished(task)))
                });
            }
            self.ready = std::mem::take(&mut finished(&next).made).into_iter();
        }
        self.ready.next()
    }
}
