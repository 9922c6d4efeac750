//! What an event comes after, if it is recorded on a stream now.

use launchtrace_format::StreamKind;
use rustc_hash::FxHashMap;

use crate::order::Stream;

/// The calls that are remembered for one event or stream. The earliest is forgotten first.
const MOST_CALLS: usize = 64;

/// What is known of the last step on each stream.
pub struct LastSteps<T> {
    /// The very last step, with its stream.
    latest: Option<(Stream, T)>,
    earlier: FxHashMap<u64, T>,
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
        self.latest.map(|(_, step)| step)
    }

    /// Adds a step, and gives the one that was the latest.
    #[inline]
    pub fn replace(&mut self, stream: Stream, step: T) -> Option<T> {
        let (on, before) = self.latest.replace((stream, step))?;
        if on.id != stream.id {
            self.earlier.insert(on.id, before);
        }
        Some(before)
    }

    /// The last step that further work on this stream comes after, with that step's stream.
    pub fn before(&self, stream: Stream) -> Option<(u64, T)> {
        let latest = (self.latest).filter(|&(on, _)| on.id == stream.id || are_tied(on, stream));
        let latest = latest.map(|(on, step)| (on.id, step));
        latest.or_else(|| Some((stream.id, *self.earlier.get(&stream.id)?)))
    }
}

/// Adds to what a stream waits for, in place of anything with the same key.
pub fn remember<T, K: PartialEq>(awaited: &mut Vec<T>, new: T, key: impl Fn(&T) -> K) {
    awaited.retain(|known| key(known) != key(&new));
    awaited.drain(..usize::from(awaited.len() == MOST_CALLS));
    awaited.push(new);
}

/// Whether two streams order each other with no event.
fn are_tied(one: Stream, other: Stream) -> bool {
    let kinds = [one.kind, other.kind];
    kinds.contains(&StreamKind::Legacy) && !kinds.contains(&StreamKind::NonBlocking)
}
