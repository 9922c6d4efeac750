//! Notes where the legacy stream and a blocking stream order one call after another. Such an order
//! has no event to show it, and is lost if the stream is made non-blocking.

use launchtrace_format::StreamKind;
use launchtrace_model::summary::Resource;
use launchtrace_model::{Id, PathNode};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::order::Stream;
use crate::sink::Sink;

#[derive(Default)]
pub struct LegacyOrder {
    /// The thread's last call, unless that was left out.
    call: Option<Id<PathNode>>,
    /// The number and the [scope](super::switches::CallOnStream::scope) of the last call that was not.
    number: u64,
    scope: Option<u64>,
    /// The last call on each blocking stream that neither the legacy stream nor the host has waited for.
    ahead: FxHashMap<u64, (Id<PathNode>, u64)>,
    legacy: Option<LegacyWork>,
    /// The host has waited for the last call since its last step.
    has_waited: bool,
}

/// Work on the legacy stream that the host has not waited for.
struct LegacyWork {
    /// The number of its call, unless it is an event's record.
    number: Option<u64>,
    followers: FxHashSet<u64>,
}

impl LegacyOrder {
    /// Outside a common scope a wait parts two calls, as it does for a change of stream.
    pub fn enter(&mut self, call: Id<PathNode>, scope: Option<u64>) {
        if self.has_waited && (scope.is_none() || scope != self.scope) {
            self.forget();
        }
        (self.call, self.scope) = (Some(call), scope);
        self.number += 1;
    }

    pub fn pass_over(&mut self) {
        self.call = None;
    }

    pub fn forget(&mut self) {
        (self.ahead, self.legacy) = Default::default();
    }

    /// The last call has a step on this stream. The order within one call is in its steps.
    pub fn step(&mut self, sink: &mut dyn Sink, stream: Stream) {
        let Some(call) = self.call else {
            return;
        };
        self.has_waited = false;
        match stream.kind {
            StreamKind::Legacy => self.use_legacy(sink, Some(self.number)),
            StreamKind::Blocking => {
                if let Some(legacy) = &mut self.legacy
                    && legacy.followers.insert(stream.id)
                    && legacy.number != Some(self.number)
                {
                    sink.range_use(Some(call), Resource::AfterLegacy);
                }
                self.ahead.insert(stream.id, (call, self.number));
            }
            StreamKind::NonBlocking | StreamKind::PerThread => {}
        }
    }

    /// The thread has recorded an event on the legacy stream, or is about to wait for that stream.
    pub fn mark_legacy(&mut self, sink: &mut dyn Sink) {
        if self.has_waited || self.call.is_none() {
            self.ahead.clear();
        }
        self.has_waited = false;
        self.use_legacy(sink, None);
    }

    /// The host has waited for a stream, or else for an event or for everything.
    pub fn wait(&mut self, sink: &mut dyn Sink, stream: Option<Stream>) {
        match stream {
            Some(stream) if stream.kind != StreamKind::Legacy => {
                self.ahead.remove(&stream.id);
                (self.legacy).take_if(|legacy| legacy.followers.contains(&stream.id));
            }
            Some(_) => {
                self.mark_legacy(sink);
                self.forget();
            }
            None => self.forget(),
        }
    }

    /// The thread has waited for its last call.
    pub fn part(&mut self) {
        self.has_waited = true;
    }

    fn use_legacy(&mut self, sink: &mut dyn Sink, number: Option<u64>) {
        for (call, own) in std::mem::take(&mut self.ahead).into_values() {
            if Some(own) != number {
                sink.range_use(Some(call), Resource::BeforeLegacy);
            }
        }
        let followers = FxHashSet::default();
        self.legacy = Some(LegacyWork { number, followers });
    }
}
