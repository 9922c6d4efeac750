//! Follows events from the call that they are recorded after to the call or host wait that they hold
//! back. The events within one call are in its steps.

use std::collections::BTreeMap;

use launchtrace_format::StreamKind;
use launchtrace_model::summary::{Predecessor, Resource};
use launchtrace_model::{Id, PathNode};
use rustc_hash::FxHashMap;

use super::last_steps::{CallStep, LastSteps, remember};
use super::places::Places;
use super::switches::UseOnStream;
use super::thread::ThreadId;
use super::weave::{Strand, Title, Turn, Wait, Weave};
use crate::order::Stream;
use crate::sink::Sink;

/// A selected call, at one of its steps.
#[derive(Clone, Copy)]
pub struct Made {
    call: Id<PathNode>,
    thread: ThreadId,
    /// How many calls and host waits its thread had made by then. A call that has only waited has no number.
    number: u64,
    waits: u64,
    scope: Option<u64>,
    stream: u64,
}

impl CallStep for Made {
    fn call(&self) -> Id<PathNode> {
        self.call
    }

    fn thread(&self) -> ThreadId {
        self.thread
    }
}

impl Made {
    fn is_in(&self, scope: Option<u64>) -> bool {
        scope.is_some() && scope == self.scope
    }

    fn strand(self) -> Strand {
        let Made { number, stream, .. } = self;
        Strand { number, stream }
    }
}

type Titles<'a> = dyn Fn(Id<PathNode>) -> Title + 'a;

/// What one thread knows. Another thread's work on the same streams is [held apart](super::handovers).
#[derive(Default)]
pub struct EventOrder {
    /// The last call, unless that was left out.
    current: Option<Made>,
    calls: u64,
    waits: u64,
    /// The number of each call's latest instance.
    latest: BTreeMap<Id<PathNode>, (u64, Title)>,
    pub weave: Weave,
    last: LastSteps<Made>,
    /// The calls that each stream has been made to wait for since its last step.
    awaited: FxHashMap<u64, Vec<Made>>,
}

impl EventOrder {
    /// `scope` is as for [a change of stream](super::switches::CallOnStream::scope).
    pub fn enter(&mut self, call: Id<PathNode>, thread: ThreadId, scope: Option<u64>) {
        self.current = Some(Made {
            call,
            thread,
            number: 0,
            waits: self.waits,
            scope,
            stream: 0,
        });
    }

    /// Numbers the last call.
    fn take_turn(&mut self, sink: &mut dyn Sink, own: Made, titles: &Titles<'_>) -> u64 {
        self.calls += 1;
        let (latest, title) =
            (self.latest.entry(own.call)).or_insert_with(|| (0, titles(own.call)));
        let last = self.last.latest();
        let turn = Turn {
            call: own.call,
            title: *title,
            number: self.calls,
            previous: std::mem::replace(latest, self.calls),
            scope: own.scope,
            shares_scope: last.is_some_and(|last| last.is_in(own.scope)),
            is_parted: last.is_some_and(|last| !self.reaches(&last, own.thread, own.scope)),
        };
        self.weave.enter(sink, turn);
        self.calls
    }

    pub fn pass_over(&mut self) {
        self.current = None;
    }

    /// The thread has waited for its last call, or gone on to another test.
    pub fn part(&mut self) {
        self.waits += 1;
    }

    /// The last call has a step on this stream.
    #[inline]
    pub fn step(&mut self, sink: &mut dyn Sink, stream: Stream, titles: &Titles<'_>) {
        let Some(mut own) = self.current else {
            return;
        };
        if own.number == 0 {
            own.number = self.take_turn(sink, own, titles);
        }
        (own.waits, own.stream) = (self.waits, stream.id);
        self.current = Some(own);
        let before = || self.last.on(stream.id).map(Made::strand);
        self.weave.step(stream, before);
        self.last.replace(stream, own);
        if self.awaited.is_empty() {
            return;
        }
        for made in self.awaited.remove(&stream.id).into_iter().flatten() {
            let is_own_thread = made.thread == own.thread;
            if is_own_thread {
                self.weave.follow(made.strand());
            }
            if self.reaches(&made, own.thread, own.scope)
                && !(is_own_thread && made.number == own.number)
            {
                let earlier = Predecessor {
                    call: made.call,
                    is_stale: is_own_thread && self.latest[&made.call].0 != made.number,
                };
                sink.range_use(Some(own.call), Resource::AfterEvent(earlier));
            }
        }
    }

    /// The last call has had more steps on the same stream.
    #[inline]
    pub fn go_on(&mut self, steps: u64) {
        if self.current.is_some() {
            self.weave.advance(steps);
        }
    }

    /// A use outside all ranges may end one test or begin the next, and so has no place.
    pub fn places(&mut self, scope: Option<u64>) -> Option<&mut Places> {
        let has_call = self.last.latest().is_some_and(|last| last.is_in(scope));
        Some(self.weave.places(scope?, has_call))
    }

    pub fn queue(&mut self, thread: ThreadId, queued: UseOnStream) {
        let earlier = (self.record(queued.stream))
            .filter(|made| made.thread == thread && made.is_in(queued.scope));
        let follows = self.weave.positions(earlier.map(Made::strand));
        if let Some(places) = self.places(queued.scope) {
            places.queue(queued.used, follows);
        }
    }

    /// The calls that an event comes after if it is recorded on this stream now.
    pub fn record(&self, stream: Stream) -> impl Iterator<Item = Made> {
        let awaited = self.awaited.get(&stream.id).into_iter().flatten();
        awaited.copied().chain(self.last.before(stream))
    }

    /// The stream has been made to wait for an event that comes after these calls.
    pub fn follow(&mut self, stream: u64, calls: &[Made]) {
        for &made in calls {
            let awaited = self.awaited.entry(stream).or_default();
            remember(awaited, made, |made| (made.call, made.thread, made.stream));
        }
    }

    /// Whether a wait for these calls leaves none of the thread's last call running.
    pub fn ends_last(&self, thread: ThreadId, mut calls: impl Iterator<Item = Made>) -> bool {
        self.current.is_none()
            || self.last.latest().is_none()
            || calls.any(|made| self.is_last(&made, thread))
    }

    fn is_last(&self, made: &Made, thread: ThreadId) -> bool {
        made.thread == thread && (self.last.latest()).is_some_and(|last| last.number == made.number)
    }

    /// The host waits for a stream.
    pub fn wait_for_stream(&mut self, sink: &mut dyn Sink, waiter: Waiter, stream: Stream) {
        let awaited = self.awaited.remove(&stream.id).unwrap_or_default();
        let calls = awaited.iter().copied().chain(self.last.on(stream.id));
        self.weave_wait(waiter, calls.map(Some));
        if stream.kind == StreamKind::Legacy {
            self.weave.forget_running();
        }
        self.join(sink, waiter, &awaited);
    }

    /// The host waits for an event that comes after these calls. As a rule that is its last call alone.
    pub fn wait_for_event(&mut self, sink: &mut dyn Sink, waiter: Waiter, calls: &[Made]) {
        self.weave_wait(waiter, calls.iter().copied().map(Some));
        if let Some(last) = self.last.latest()
            && last.waits == self.waits
            && !self.ends_last(waiter.thread, calls.iter().copied())
        {
            sink.range_use(Some(last.call), Resource::MissedByWait);
        }
        let others = calls
            .iter()
            .filter(|made| !self.is_last(made, waiter.thread));
        self.join(sink, waiter, others);
    }

    pub fn wait_for_all(&mut self, waiter: Waiter) {
        self.weave_wait(waiter, [None].into_iter());
    }

    /// No call stands for all of them.
    fn weave_wait(&mut self, waiter: Waiter, calls: impl Iterator<Item = Option<Made>>) {
        let last = self.last.latest();
        for made in calls.filter(|made| made.is_none_or(|made| made.thread == waiter.thread)) {
            self.weave.wait(Wait {
                work: made.map(Made::strand),
                is_steady: waiter.is_steady,
                shares_scope: last.is_some_and(|last| last.is_in(waiter.scope)),
            });
        }
    }

    fn join<'m>(
        &self,
        sink: &mut dyn Sink,
        Waiter { thread, scope, .. }: Waiter,
        calls: impl IntoIterator<Item = &'m Made>,
    ) {
        for made in calls {
            if self.reaches(made, thread, scope) {
                sink.range_use(Some(made.call), Resource::JoinedByWait);
            }
        }
    }

    /// Tests may run in any order, so outside a common scope a wait for the last call parts two calls of a thread.
    fn reaches(&self, made: &Made, thread: ThreadId, scope: Option<u64>) -> bool {
        made.thread != thread || made.waits == self.waits || made.is_in(scope)
    }
}

#[derive(Clone, Copy)]
pub struct Waiter {
    pub thread: ThreadId,
    pub scope: Option<u64>,
    /// As for [the weave](Wait::is_steady).
    pub is_steady: bool,
}
