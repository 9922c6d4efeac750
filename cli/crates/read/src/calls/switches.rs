//! Notes where a thread goes from one stream to another between its calls. A step's role cannot show
//! that, since each call has a `main` stream of its own.
//!
//! A stream is known by how many others the thread has begun calls on since, which follows no handle.

use launchtrace_format::StreamKind;
use launchtrace_model::summary::{QueuedUse, Resource};
use launchtrace_model::{Id, Path, PathNode};

use super::last_steps::remember;
use crate::order::Stream;
use crate::sink::Sink;

/// The streams that are remembered. An older one counts as new.
const MOST_RECENT: usize = 64;

/// A selected call, and the stream that it began on.
#[derive(Clone, Copy)]
pub struct CallOnStream {
    pub call: Id<PathNode>,
    pub stream: Stream,
    /// A number for the test or else the outermost range around the call, if there is one.
    pub scope: Option<u64>,
}

/// A selected use. `address` is what it allocates or frees, and `scope` is as for a call.
#[derive(Clone, Copy)]
pub struct UseOnStream {
    pub used: QueuedUse,
    pub address: u64,
    pub stream: Stream,
    pub scope: Option<u64>,
}

#[derive(Default)]
pub struct Switches {
    last: Option<CallOnStream>,
    /// The streams of the calls so far, the latest last.
    recent: Vec<u64>,
    /// The latest of those that the program made.
    last_own: Option<u64>,
    /// The uses since the last call that the next may need.
    queued: Vec<UseOnStream>,
    has_waited: bool,
    is_passed: bool,
}

impl Switches {
    /// Tests may have a stream each and run in any order, so outside a common scope a wait
    /// for one call parts it from the next.
    pub fn enter(&mut self, sink: &mut dyn Sink, next: CallOnStream) {
        let shares_scope = |last: CallOnStream| last.scope.is_some() && last.scope == next.scope;
        if self.has_waited && !self.last.is_some_and(shares_scope) {
            self.forget();
        }
        for &queued in &self.queued {
            if queued.scope.is_none() || queued.scope == next.scope {
                self.note_use(sink, next, queued, true);
            }
        }
        self.queued.clear();
        let id = next.stream.id;
        if is_own(next.stream) && self.last_own.replace(id).is_some_and(|last| last != id) {
            let back = self.back(next.stream);
            sink.range_use(Some(next.call), Resource::SwitchBefore(back));
        }
        self.recent.retain(|&stream| stream != id);
        self.recent
            .drain(..usize::from(self.recent.len() == MOST_RECENT));
        self.recent.push(id);
        (self.last, self.has_waited, self.is_passed) = (Some(next), false, false);
    }

    /// A call can need what is put on a stream before it, and what is put there after it can need the call.
    /// The two must be in one scope, or else the use in none and no wait between them.
    pub fn queue(&mut self, sink: &mut dyn Sink, queued: UseOnStream) {
        use QueuedUse::*;
        if let Some(last) = self.last
            && matches!(queued.used, Free | HostFunction | Prefetch)
            && (queued.scope).map_or(!self.has_waited, |scope| last.scope == Some(scope))
        {
            self.note_use(sink, last, queued, false);
        }
        match queued.used {
            Free => (self.queued).retain(|earlier| earlier.address != queued.address),
            // Outside all ranges, a host function may end one test as well as begin the next.
            HostFunction if queued.scope.is_none() => {}
            _ => remember(&mut self.queued, queued, |own| {
                (own.used, own.stream.id, own.address)
            }),
        }
    }

    fn note_use(
        &self,
        sink: &mut dyn Sink,
        beside: CallOnStream,
        UseOnStream { used, stream, .. }: UseOnStream,
        is_before: bool,
    ) {
        if stream.id != beside.stream.id {
            let switch = Resource::SwitchInUse {
                used,
                is_before,
                back: self.back(stream),
                is_on_default: !is_own(stream),
            };
            sink.range_use(Some(beside.call), switch);
        }
    }

    /// The thread has waited for something, or gone on to another test.
    pub fn part_uses(&mut self) {
        self.queued.retain(|queued| queued.scope.is_some());
    }

    pub fn forget(&mut self) {
        (self.last, self.last_own) = (None, None);
        self.recent.clear();
    }

    fn back(&self, stream: Stream) -> Option<u8> {
        let position = self.recent.iter().rev().position(|&id| id == stream.id);
        position.map(|back| back as u8)
    }

    /// A call that is left out has begun, and the next wait may be for its stream.
    pub fn pass_over(&mut self) {
        self.is_passed = true;
    }

    /// The thread waits for a stream. `within` is the call that goes on with this wait, if any.
    pub fn wait(&mut self, sink: &mut dyn Sink, stream: Stream, within: Path, scope: Option<u64>) {
        if let Some(last) = self.last
            && !self.is_passed
            && within != Some(last.call)
        {
            // A further wait may open the next test, if it is for an unknown stream or in another scope.
            let back = self.back(stream);
            let may_open = back.is_none() || (scope.is_some() && scope != last.scope);
            if back != Some(0) && !(self.has_waited && may_open) {
                sink.range_use(Some(last.call), Resource::SwitchAfter(back));
            }
        }
    }

    /// The thread has waited for its last call.
    pub fn part(&mut self) {
        self.has_waited = true;
    }
}

/// Whether the program made the stream. A step's role shows the others.
pub fn is_own(stream: Stream) -> bool {
    !matches!(stream.kind, StreamKind::Legacy | StreamKind::PerThread)
}
