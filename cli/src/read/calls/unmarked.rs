//! Where the groups of unmarked work begin and end.

use rustc_hash::FxHashMap;

use super::groups::{Group, Submission};
use super::order::Reach;
use super::rules::Situation;
use super::thread::TestKind;
use super::{Covered, Grouper, ThreadId};
use crate::model::{Edition, Operation, Span, Strays};
use crate::read::builder::Builder;
use crate::read::sink::OpenInstance;

/// The work that was still pending when a turn of a loop ended, by stream. A stream that this
/// happened to just once is no part of the loop, and the next reading gives its work a call of its own.
#[derive(Default)]
pub struct Leftovers {
    streams: FxHashMap<u32, Option<Span>>,
    /// Turns that left work in a stream for the first time.
    turns: usize,
}

impl Leftovers {
    /// If more turns than this leave work in new streams, that is what the loop does.
    const RARE: usize = 3;

    pub fn into_strays(self) -> Strays {
        let once = self
            .streams
            .into_iter()
            .filter(|_| self.turns <= Self::RARE);
        Strays::from_iter(once.filter_map(|(stream, span)| Some((stream, span?))))
    }

    fn add(&mut self, group: &Group) {
        let before = self.streams.len();
        for (stream, span) in group.leftovers() {
            let known = self.streams.entry(stream).and_modify(|known| *known = None);
            known.or_insert(Some(span).filter(|_| group.is_partly_done));
        }
        self.turns += usize::from(self.streams.len() > before);
    }
}

impl Grouper<'_> {
    /// Whether the thread's groups are made as [`Request::schedule_free`](crate::model::Request)
    /// says. A test's must not depend on the other tests of its process.
    #[inline]
    fn is_by_thread(&self, thread: ThreadId) -> bool {
        self.by_thread || (self.request.schedule_free && self.threads[thread].test.is_some())
    }

    /// Adds a launch, a memset or a copy to its group.
    #[inline]
    pub(super) fn group(
        &mut self,
        builder: &mut Builder<'_>,
        at: Situation<'_>,
        stream: u32,
        op: &Operation,
    ) -> OpenInstance {
        let (thread, queries) = (at.owner(), &mut self.threads[at.thread].queries);
        let submission = Submission {
            thread,
            work: op.work,
            stream,
            host: op.host,
            queries: std::mem::take(queries),
            trail: self.threads[thread].ranges.root(),
        };
        let is_stray = |span: &Span| (span.start..=span.end).contains(&op.host.end);
        if self.strays.get(&stream).is_some_and(is_stray) {
            let stray = self.stray_groups.entry(stream);
            let stray = stray.or_insert_with(|| Group::new(builder, &submission));
            return stray.add(builder, &submission);
        }
        if let Some(group) = self.groups.of(thread)
            && (group.has_waited || group.call.label.trail != submission.trail)
        {
            self.leftovers.add(group);
            self.threads[thread].left_behind = group.leftovers().collect();
            self.end_group(builder, thread);
        }
        let (instance, label) = self.groups.add(builder, &self.order, &submission);
        (self.threads[thread].loose).note_call(builder, label.direct());
        instance
    }

    /// A wait in a test is a call of its own where it would otherwise follow another test's call.
    pub(super) fn wait_alone(
        &mut self,
        builder: &mut Builder<'_>,
        at: Situation,
        op: &Operation,
    ) -> Option<Group> {
        let thread = &mut self.threads[at.owner()];
        let follows_none = thread.test.is_some() && !thread.loose.follows_call();
        let submission = Submission {
            thread: at.owner(),
            work: op.work,
            stream: 0,
            host: op.host,
            queries: 0,
            trail: thread.ranges.root(),
        };
        let is_alone = follows_none || thread.is_in(TestKind::Fixtures);
        let mut group = is_alone.then(|| Group::new(builder, &submission))?;
        group.call.label.source = at.source();
        thread.loose.note_call(builder, group.call.label.direct());
        Some(group)
    }

    /// The groups that this thread's wait ends. Its own, if that is not among them, ends with the
    /// thread's next submission.
    pub(super) fn take_ended(
        &mut self,
        thread: ThreadId,
        covered: Covered,
        began: u64,
    ) -> Vec<Group> {
        if self.is_by_thread(thread) {
            return Vec::from_iter(self.groups.take(&self.order, thread));
        }
        let ended = self.groups.take_covered(&self.order, covered, began);
        if let Some(own) = self.groups.of(thread) {
            let reaches_earlier_turn = || {
                let left = &self.threads[thread].left_behind;
                let is_left = |Reach { queue, until }| {
                    let mut streams = left.iter().filter(|(_, span)| span.start <= until);
                    streams.any(|&(stream, _)| self.order.queues_of(stream).contains(&queue))
                };
                !left.is_empty() && self.order.reach(covered, began).into_iter().any(is_left)
            };
            own.has_waited |= self.request.edition != Edition::Uncorrected
                && (own.is_reached || reaches_earlier_turn());
        }
        ended
    }

    /// Which fixtures run together depends on the order of the tests.
    pub(super) fn finish_group(&self, builder: &mut Builder<'_>, thread: ThreadId, group: Group) {
        let scattered =
            self.request.schedule_free && self.threads[thread].is_in(TestKind::Fixtures);
        group.call.finish(builder, None, scattered);
    }

    #[inline]
    pub(super) fn end_group(&mut self, builder: &mut Builder<'_>, thread: ThreadId) {
        if let Some(group) = self.groups.take(&self.order, thread) {
            self.finish_group(builder, thread, group);
        }
    }

    /// Ends a group that its thread never waited for, as the thread's test or the process ends.
    pub(super) fn abandon_group(&mut self, builder: &mut Builder<'_>, id: ThreadId) {
        let thread = &self.threads[id];
        let runs_tests =
            thread.is_in(TestKind::Pytest) && thread.tid == self.definitions.process.pid;
        let scattered = self.is_by_thread(id) && !runs_tests;
        if let Some(group) = self.groups.take(&self.order, id) {
            group.call.finish(builder, None, scattered);
        }
    }

    /// The thread has begun to capture, or to add to a graph inside a marked call.
    pub fn note_capture(&mut self, builder: &mut Builder<'_>, thread: ThreadId) {
        if !self.is_by_thread(thread) {
            self.end_group(builder, thread);
        }
    }
}
