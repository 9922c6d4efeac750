//! Finds what a stable snapshot holds between calls: their order, and that which streams and events give them.

use launchtrace_format::StreamKind;
use launchtrace_model::summary::{AwaitedEvent, Resource, StreamUser};
use launchtrace_model::{Cause, Id, Launch, Origin, Work};

use super::context::CallContext;
use super::events::Waiter;
use super::handovers::Launcher;
use super::places::Places;
use super::switches::{CallOnStream, is_own};
use super::thread::{TestKind, ThreadId};
use super::weave::Title;
use super::{Caller, Grouper};
use crate::builder::Builder;
use crate::order::{Awaited, Ordering, Stream};
use crate::sink::OpenInstance;

impl Grouper<'_> {
    /// The thread has recorded this event, or made a stream or a whole context wait for it.
    pub(super) fn hold_ordering(
        &mut self,
        builder: &mut Builder<'_>,
        id: ThreadId,
        event: u64,
        ordering: Ordering,
    ) {
        if let Some(places) = self.places(id) {
            match ordering {
                Ordering::Record(..) | Ordering::RecordContext(..) => places.record(event),
                Ordering::Await(..) | Ordering::AwaitContext(..) => places.wait(Some(event)),
            }
        }
        let (thread, recorded) = (&mut self.threads[id], &mut self.steady.recorded);
        let waiter = match ordering {
            Ordering::Record(stream, _) => {
                recorded.insert(event, thread.events.record(stream).collect());
                if stream.kind == StreamKind::Legacy {
                    thread.legacy.mark_legacy(builder.sink);
                    thread.events.weave.forget_running();
                }
                return self.share_loosely(id, stream, StreamUser::Record);
            }
            Ordering::RecordContext(..) => return drop(recorded.insert(event, Vec::new())),
            Ordering::Await(stream, _) => Some(stream),
            Ordering::AwaitContext(..) => None,
        };
        let calls = recorded.get(&event);
        let awaited = match waiter {
            _ if calls.is_none() => AwaitedEvent::Unrecorded,
            Some(stream) if self.recorded_on.get(&event) == Some(&stream.id) => AwaitedEvent::Own,
            _ => AwaitedEvent::Other,
        };
        if let Some(stream) = waiter {
            (thread.events).follow(stream.id, calls.map_or(&[], Vec::as_slice));
            self.share_loosely(id, stream, StreamUser::Await);
        }
        let caller = Caller {
            thread: id,
            stack: 0,
        };
        self.hold_delay(builder, caller, Resource::WaitEvent(awaited));
    }

    /// `thread` is the one that the event is recorded or awaited for.
    pub(super) fn hand_over(&mut self, thread: ThreadId, event: u64, ordering: Ordering) {
        let handovers = &mut self.steady.handovers;
        match ordering {
            Ordering::Record(stream, _) => handovers.record(thread, Some(stream), event),
            Ordering::RecordContext(..) => handovers.record(thread, None, event),
            Ordering::Await(stream, _) => handovers.follow(thread, stream.id, event),
            Ordering::AwaitContext(..) => {}
        }
    }

    /// The call that is held has a step on this stream, which is no wait.
    #[inline]
    fn hold_submission(&mut self, builder: &mut Builder<'_>, at: &CallContext, stream: Stream) {
        let thread = &mut self.threads[at.owner()];
        if at.parent.is_none() {
            thread.legacy.step(builder.sink, stream);
            let tables = &*builder.tables;
            let titles = |call| Title::of(tables, call);
            thread.events.step(builder.sink, stream, &titles);
        }
        let is_delegated = at.thread != at.owner();
        if let Some(call) = (thread.held_call).filter(|_| at.parent.is_none() || is_delegated) {
            let launcher = Launcher {
                call,
                thread: at.owner(),
                is_delegated,
            };
            (self.steady.handovers).step(thread.pytest(), launcher, stream);
        }
    }

    /// The thread waits, as a step of `instance` if there is one. A query is no operation, and has no `work`.
    pub(super) fn hold_wait(
        &mut self,
        builder: &mut Builder<'_>,
        id: ThreadId,
        instance: Option<OpenInstance>,
        awaited: Awaited,
        work: Option<Id<Work>>,
    ) {
        let Some(selection) = &self.request.steady else {
            return;
        };
        let is_asked = matches!(
            work.map(|work| builder.tables.work(work)),
            Some(Work::Sync {
                cause: Cause::Stream | Cause::Event | Cause::Context,
                ..
            })
        );
        // A call that is left out may bring waits of its own.
        let is_steady = is_asked && selection.is_everything();
        if is_steady && let Some(places) = self.places(id) {
            places.wait(match awaited {
                Awaited::Event(event) => Some(event),
                _ => None,
            });
        }
        let (thread, sink) = (&mut self.threads[id], &mut *builder.sink);
        self.steady.handovers.wait(thread.pytest(), id, awaited);
        let waiter = Waiter {
            thread: id,
            scope: thread.scope(),
            is_steady,
        };
        let ends_last = match awaited {
            Awaited::Stream(stream) => {
                let goes_on = instance.is_some_and(|own| Some(own.number) == thread.last_instance);
                (thread.switches).wait(
                    sink,
                    stream,
                    thread.held_call.filter(|_| goes_on),
                    waiter.scope,
                );
                let ends_last = thread.events.ends_last(id, thread.events.record(stream));
                thread.events.wait_for_stream(sink, waiter, stream);
                ends_last
            }
            Awaited::Event(event) => {
                let calls = (self.steady.recorded.get(&event)).map_or(&[][..], Vec::as_slice);
                thread.events.wait_for_event(sink, waiter, calls);
                thread.events.ends_last(id, calls.iter().copied())
            }
            Awaited::Everything => {
                thread.events.wait_for_all(waiter);
                true
            }
        };
        let stream = match awaited {
            Awaited::Stream(stream) => Some(stream),
            _ => None,
        };
        thread.legacy.wait(sink, stream);
        thread.switches.part_uses();
        if ends_last {
            thread.switches.part();
            thread.legacy.part();
            thread.events.part();
        }
    }

    fn share(&mut self, id: ThreadId, stream: Stream, user: StreamUser) {
        let test = self.threads[id].pytest();
        self.steady.sharing.add(test, id, stream, user);
    }

    /// What a thread does with no step of a call may be for a call that is left out.
    fn holds_everything(&self, thread: ThreadId) -> bool {
        (self.request.steady.iter()).all(|selection| selection.is_everything())
            && !self.is_paused
            && !self.threads[thread].is_in(TestKind::Fixtures)
    }

    /// Where the thread's waits and events take their turns among its uses.
    fn places(&mut self, id: ThreadId) -> Option<&mut Places> {
        let is_held = self.holds_everything(id);
        let thread = &mut self.threads[id];
        let scope = thread.scope().filter(|_| is_held);
        thread.events.places(scope)
    }

    /// The thread has used a stream with no step of a call.
    fn share_loosely(&mut self, thread: ThreadId, stream: Stream, user: StreamUser) {
        if self.holds_everything(thread) {
            self.share(thread, stream, user);
        }
    }

    /// Follows a step, or a wait that is part of no call.
    pub(super) fn hold_step(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        instance: Option<OpenInstance>,
        work: Id<Work>,
        stream: Option<Stream>,
    ) {
        let thread = &mut self.threads[at.owner()];
        let number = instance.map(|instance| instance.number);
        let goes_on = number.is_some() && number == thread.last_instance;
        thread.last_instance = number.or(thread.last_instance);
        let (held_call, last_call) = (thread.held_call, thread.loose.last_call);
        if let Some(stream) = stream.filter(|_| goes_on && !builder.tables.work(work).is_sync()) {
            self.hold_submission(builder, at, stream);
        }
        match (number, held_call, last_call, stream) {
            (Some(_), _, Some(call), _) if !goes_on => {
                self.enter_call(builder, at, call, work, stream)
            }
            (Some(_), Some(call), _, Some(stream)) => {
                self.share(at.owner(), stream, StreamUser::Call(call))
            }
            (None, _, _, Some(stream)) => self.share_loosely(at.owner(), stream, StreamUser::Wait),
            _ => {}
        }
    }

    /// The thread's work has passed to an instance of this call, which begins or goes on with `work`.
    pub(super) fn enter_call(
        &mut self,
        builder: &mut Builder<'_>,
        at: &CallContext,
        call: Origin,
        work: Id<Work>,
        stream: Option<Stream>,
    ) {
        let tables = &mut *builder.tables;
        let own = tables.paths.id(call.node());
        let is_selected = self.is_selected(tables, [Some(own), call.launched_from]);
        self.steady.holdings.begin_call(at.owner(), is_selected);
        let is_held = is_selected && self.is_steady(at);
        self.threads[at.owner()].held_call = is_held.then_some(own);
        if let Some(stream) = stream.filter(|_| is_held) {
            self.share(at.owner(), stream, StreamUser::Call(own));
        }
        let first = *tables.work(work);
        let stream = stream.filter(|_| !first.is_sync());
        // The order in which several threads add to one range follows the schedule.
        if !is_held || at.parent.is_some() {
            self.threads[at.thread].switches.pass_over();
            self.threads[at.thread].legacy.pass_over();
            self.threads[at.thread].events.pass_over();
            return (stream.into_iter()).for_each(|on| self.hold_submission(builder, at, on));
        }
        let size = (first.launch().map(Launch::blocks).or(first.bytes())).unwrap_or(0);
        let earlier = self.steady.made.len() as u32;
        if self.steady.made.insert((own, size)) {
            (builder.sink).range_use(Some(own), Resource::FirstCall { earlier, size });
        }
        let thread = &mut self.threads[at.thread];
        let scope = thread.scope();
        thread.legacy.enter(own, scope);
        thread.events.enter(own, at.thread, scope);
        if let Some(stream) = stream {
            let next = CallOnStream {
                call: own,
                stream,
                scope,
            };
            thread.switches.enter(builder.sink, next);
            self.hold_submission(builder, at, stream);
            let streams = self.steady.streams.entry(own).or_default();
            if is_own(stream) && streams.insert(stream.id) && streams.len() > 1 {
                builder.sink.range_use(Some(own), Resource::FurtherStream);
            }
        }
        let kernel = first.launch().map(|launch| launch.kernel);
        self.hold_succession(builder.tables, at.thread, call, kernel);
    }
}
