//! What an event comes after, if it is recorded on a stream now.

use std::collections::BTreeMap;

use itertools::Itertools;
use launchtrace_format::StreamKind;
use launchtrace_model::{Id, PathNode};

use super::thread::ThreadId;
use crate::order::Stream;

/// The calls that are remembered for one event or stream. The earliest is forgotten first.
const MOST_CALLS: usize = 64;

/// A step of a call that a thread makes.
pub trait CallStep: Copy {
    fn call(&self) -> Id<PathNode>;
    fn thread(&self) -> ThreadId;
}

/// What is known of each thread's last step on each stream. Of the threads whose last steps are of
/// one call, the latest two stand for all.
pub struct LastSteps<T> {
    /// The very last step, with its stream.
    latest: Option<(Stream, T)>,
    earlier: BTreeMap<u64, Vec<T>>,
}

impl<T> Default for LastSteps<T> {
    fn default() -> Self {
        LastSteps {
            latest: None,
            earlier: BTreeMap::default(),
        }
    }
}

impl<T: CallStep> LastSteps<T> {
    pub fn latest(&self) -> Option<T> {
        self.latest.map(|(_, step)| step)
    }

    /// Adds a step, and gives the one that was the latest.
    #[inline]
    pub fn replace(&mut self, stream: Stream, step: T) -> Option<T> {
        let (on, before) = self.latest.replace((stream, step))?;
        if on.id != stream.id || before.thread() != step.thread() {
            let earlier = self.earlier.entry(on.id).or_default();
            remember(earlier, before, T::thread);
            let alike = earlier
                .iter()
                .positions(|step| step.call() == before.call());
            if let Some(third) = alike.rev().nth(2) {
                earlier.remove(third);
            }
        }
        Some(before)
    }

    /// The last step on this very stream.
    pub fn on(&self, stream: u64) -> Option<T> {
        let latest = self.latest.filter(|(on, _)| on.id == stream);
        (latest.map(|(_, step)| step)).or_else(|| self.earlier.get(&stream)?.last().copied())
    }

    /// The last step of each thread that further work on this stream comes after.
    pub fn before(&self, stream: Stream) -> impl Iterator<Item = T> {
        let latest = (self.latest).filter(|&(on, _)| on.id == stream.id || are_tied(on, stream));
        let latest = latest.map(|(_, step)| step);
        let earlier = self.earlier.get(&stream.id).into_iter().flatten().copied();
        let is_other = move |step: &T| latest.is_none_or(|last| last.thread() != step.thread());
        earlier.filter(is_other).chain(latest)
    }
}

/// Adds to a list of calls, in place of anything with the same key.
pub fn remember<T, K: PartialEq>(calls: &mut Vec<T>, new: T, key: impl Fn(&T) -> K) {
    calls.retain(|known| key(known) != key(&new));
    calls.drain(..usize::from(calls.len() == MOST_CALLS));
    calls.push(new);
}

/// Whether two streams order each other with no event.
pub fn are_tied(one: Stream, other: Stream) -> bool {
    let kinds = [one.kind, other.kind];
    kinds.contains(&StreamKind::Legacy) && !kinds.contains(&StreamKind::NonBlocking)
}
