//! What an event comes after, if it is recorded on a stream now.

use launchtrace_format::StreamKind;
use rustc_hash::FxHashMap;

use super::thread::ThreadId;
use crate::order::Stream;

/// The calls that are remembered for one event or stream. The earliest is forgotten first.
const MOST_CALLS: usize = 64;

/// What is known of each thread's last step on each stream.
pub struct LastSteps<T> {
    /// The very last step, with its stream.
    latest: Option<(Stream, ThreadId, T)>,
    earlier: FxHashMap<u64, Vec<(ThreadId, T)>>,
}

impl<T> Default for LastSteps<T> {
    fn default() -> Self {
        LastSteps {
            latest: None,
            earlier: FxHashMap::default(),
        }
    }
}

impl<T: Copy> LastSteps<T> {
    pub fn latest(&self) -> Option<T> {
        self.latest.map(|(.., step)| step)
    }

    /// Adds a step, and gives the one that was the latest.
    #[inline]
    pub fn replace(&mut self, stream: Stream, thread: ThreadId, step: T) -> Option<T> {
        let (on, by, before) = self.latest.replace((stream, thread, step))?;
        if on.id != stream.id || by != thread {
            let earlier = self.earlier.entry(on.id).or_default();
            remember(earlier, (by, before), |&(thread, _)| thread);
        }
        Some(before)
    }

    /// The last step on this very stream.
    pub fn on(&self, stream: u64) -> Option<T> {
        let latest = self.latest.filter(|(on, ..)| on.id == stream);
        let latest = latest.map(|(.., step)| step);
        latest.or_else(|| Some(self.earlier.get(&stream)?.last()?.1))
    }

    /// The last step of each thread that further work on this stream comes after.
    pub fn before(&self, stream: Stream) -> impl Iterator<Item = T> {
        let latest = (self.latest).filter(|&(on, ..)| on.id == stream.id || are_tied(on, stream));
        let earlier = self.earlier.get(&stream.id).into_iter().flatten();
        let others = earlier.filter(move |(by, _)| latest.is_none_or(|(_, last, _)| last != *by));
        (others.map(|&(_, step)| step)).chain(latest.map(|(.., step)| step))
    }
}

/// Adds to a list of calls, in place of anything with the same key.
pub fn remember<T, K: PartialEq>(calls: &mut Vec<T>, new: T, key: impl Fn(&T) -> K) {
    calls.retain(|known| key(known) != key(&new));
    calls.drain(..usize::from(calls.len() == MOST_CALLS));
    calls.push(new);
}

/// Whether two streams order each other with no event.
fn are_tied(one: Stream, other: Stream) -> bool {
    let kinds = [one.kind, other.kind];
    kinds.contains(&StreamKind::Legacy) && !kinds.contains(&StreamKind::NonBlocking)
}
