//! Notes where a thread goes from one stream to another between its calls. A step's role cannot show
//! that, since each call has a `main` stream of its own.

use launchtrace_format::StreamKind;
use launchtrace_model::summary::Resource;
use launchtrace_model::{Id, PathNode};

use crate::order::Stream;
use crate::sink::Sink;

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
    has_waited: bool,
    is_passed: bool,
}

impl Switches {
    /// Tests may have a stream each and run in any order, so outside a common scope a host wait
    /// parts two calls.
    pub fn enter(&mut self, sink: &mut dyn Sink, next: CallOnStream) {
        let is_own = |call: CallOnStream| {
            !matches!(call.stream.kind, StreamKind::Legacy | StreamKind::PerThread)
        };
        if let Some(last) = self.last
            && last.stream.id != next.stream.id
            && (is_own(last) && is_own(next))
            && (!self.has_waited || (last.scope.is_some() && last.scope == next.scope))
        {
            sink.range_use(Some(next.call), Resource::SwitchBefore);
        }
        (self.last, self.has_waited, self.is_passed) = (Some(next), false, false);
    }

    /// A call that is left out has begun, and the next wait may be for its stream.
    pub fn pass_over(&mut self) {
        self.is_passed = true;
    }

    /// `stream` is the stream of a wait that is no step of the last call.
    pub fn wait(&mut self, sink: &mut dyn Sink, stream: Option<Stream>) {
        if let Some((last, stream)) = self.last.zip(stream)
            && !(self.has_waited || self.is_passed)
            && last.stream.id != stream.id
        {
            sink.range_use(Some(last.call), Resource::SwitchAfter);
        }
        self.has_waited = true;
    }
}
