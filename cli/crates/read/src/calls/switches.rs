//! Notes where a thread goes from one stream to another between its calls. A step's role cannot show
//! that, since each call has a `main` stream of its own.
//!
//! A stream is known by how many others the thread has begun calls on since, which follows no handle.

use launchtrace_format::StreamKind;
use launchtrace_model::summary::Resource;
use launchtrace_model::{Id, PathNode};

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

#[derive(Default)]
pub struct Switches {
    last: Option<CallOnStream>,
    /// The streams of the calls so far, the latest last.
    recent: Vec<u64>,
    has_waited: bool,
    is_passed: bool,
}

impl Switches {
    /// Tests may have a stream each and run in any order, so outside a common scope a host wait
    /// parts two calls.
    pub fn enter(&mut self, sink: &mut dyn Sink, next: CallOnStream) {
        let shares_scope = |last: CallOnStream| last.scope.is_some() && last.scope == next.scope;
        if self.has_waited && !self.last.is_some_and(shares_scope) {
            self.recent.clear();
        }
        let back = self.back(next.stream);
        let is_own = |call: CallOnStream| is_own(call.stream);
        if back != Some(0)
            && !self.recent.is_empty()
            && is_own(next)
            && self.last.is_some_and(is_own)
        {
            sink.range_use(Some(next.call), Resource::SwitchBefore(back));
        }
        self.recent.retain(|&stream| stream != next.stream.id);
        self.recent
            .drain(..usize::from(self.recent.len() == MOST_RECENT));
        self.recent.push(next.stream.id);
        (self.last, self.has_waited, self.is_passed) = (Some(next), false, false);
    }

    /// The thread has gone on to another test.
    pub fn forget(&mut self) {
        self.last = None;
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

    /// The thread has seen work end. `stream` is that of a wait which is no step of the last call.
    pub fn wait(&mut self, sink: &mut dyn Sink, stream: Option<Stream>) {
        if let Some((last, stream)) = self.last.zip(stream).filter(|_| !self.is_passed) {
            // A further wait for an unknown stream may open the next test.
            let back = self.back(stream);
            if back != Some(0) && (back.is_some() || !self.has_waited) {
                sink.range_use(Some(last.call), Resource::SwitchAfter(back));
            }
        }
        self.has_waited = true;
    }
}

/// Whether the program made the stream. A step's role shows the others.
pub fn is_own(stream: Stream) -> bool {
    !matches!(stream.kind, StreamKind::Legacy | StreamKind::PerThread)
}
