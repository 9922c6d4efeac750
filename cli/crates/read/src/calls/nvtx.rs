//! Opens and closes ranges.

use launchtrace_model::{Ending, InAndBefore, ProblemKind, Usage};

use super::ranges::{OpenRange, Opening, RangeKind};
use super::rules::{Mark, Marker};
use super::succession::Succession;
use super::{Caller, Grouper, ThreadId};
use crate::builder::Builder;
use crate::sink::{Consumed, Finished, RangeOpening};

/// The most distinct calls without a step that one process keeps.
const MOST_EMPTY_CALLS: usize = 10_000;

impl Grouper<'_> {
    #[inline]
    pub fn open_range(&mut self, builder: &mut Builder<'_>, thread: ThreadId, opening: Opening) {
        let (number, time) = (self.ranges_opened, opening.start);
        self.ranges_opened += 1;
        if opening.id != 0 {
            self.started.insert(opening.id, thread);
        }
        builder.sink.open_range(RangeOpening {
            number,
            thread: self.threads[thread].tid,
            name: &opening.name,
            start: time,
            pushed: opening.id == 0,
        });
        let domain = self
            .definitions
            .names
            .get(&opening.domain)
            .map(|name| &**name);
        let stacks = self.definitions.process.stacks;
        let kind = RangeKind::of(domain, &opening.name, stacks);
        let is_chosen = self.naming.is_chosen(domain, &opening.name);
        if let Some(domain) = domain {
            builder
                .log
                .domains
                .entry(opening.domain)
                .or_insert_with(|| domain.to_owned());
        }
        if kind == Some(RangeKind::Compilation) {
            self.compilers.push(thread);
        }
        let mut range = OpenRange::new(opening, number, kind, is_chosen);
        range.began = self.threads[thread].clock.at(time);
        range.activity = self.threads[thread].activity;
        let ranges = &mut self.threads[thread].ranges;
        if ranges.is_empty() {
            self.in_ranges.insert(thread);
        }
        if let Some(dropped) = ranges.push(range) {
            self.started.remove(&dropped.opening.id);
            self.abandon_range(builder, thread, dropped, time);
        }
    }

    #[inline]
    pub fn close_range(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        id: u64,
        domain: u32,
        time: u64,
    ) {
        let owner = match id {
            0 => thread,
            _ => self.started.remove(&id).unwrap_or(thread),
        };
        let is_it = |range: &OpenRange| {
            range.opening.id == id && (id != 0 || range.opening.domain == domain)
        };
        match self.threads[owner].ranges.find(is_it) {
            Some(position) => {
                if self.threads[owner].activity == self.threads[owner].ranges.at(position).activity
                    && !self.is_paused
                {
                    self.count_empty_range(builder, owner, position, time);
                }
                let range = self.remove_range(owner, position);
                self.end_range(builder, owner, range, time, true);
            }
            None => builder.log.problem(
                ProblemKind::UnbalancedRanges,
                false,
                "a range was closed that was not open",
            ),
        }
    }

    /// Counts a range that had nothing inside it, and a call if the rules make it one.
    fn count_empty_range(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        position: usize,
        end: u64,
    ) {
        let name = &*self.threads[thread].ranges.at(position).opening.name;
        let has_room = self.empty_calls.len() < MOST_EMPTY_CALLS;
        if !has_room && !self.request.contents && builder.tables.names.find(name).is_none() {
            return;
        }
        let at = &self.locate(builder, Caller { thread, stack: 0 }, None, None);
        self.each_contents(builder, at, |_| ());
        let is_it = |mark: &Mark| {
            mark.holder == thread && matches!(mark.what, Marker::Range(found) if found == position)
        };
        let Some(mark) = self.mark(at).filter(is_it) else {
            return;
        };
        self.note_activity(at);
        let label = self.label(builder.tables, at, mark);
        let origin = builder.tables.origins.id(label.direct());
        self.empty_calls.extend(has_room.then_some(origin));
        if self.empty_calls.contains(&origin) {
            let ended = self.threads[thread].clock.at(end);
            let range = self.threads[thread].ranges.at(position);
            let (host, host_split) = range.began.until(&ended);
            let finished = Finished {
                origin,
                raw: label.raw(),
                host,
                host_split,
            };
            let usage = range.usage.take().map(|inside| {
                Box::new(InAndBefore {
                    inside: *inside,
                    before: Usage::default(),
                })
            });
            builder.sink.empty_call(
                builder.tables,
                finished,
                Consumed {
                    usage,
                    ..Consumed::default()
                },
            );
        }
    }

    #[inline(always)]
    fn remove_range(&mut self, thread: ThreadId, position: usize) -> OpenRange {
        let range = self.threads[thread].ranges.remove_at(position);
        if range.is(RangeKind::Compilation)
            && self.threads[thread]
                .ranges
                .outermost(RangeKind::Compilation)
                .is_none()
        {
            self.compilers.retain(|&compiler| compiler != thread);
        }
        if self.threads[thread].ranges.is_empty() {
            self.in_ranges.remove(&thread);
        }
        range
    }

    /// Ends the thread's ranges that match, which were never closed.
    pub(super) fn abandon_ranges(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        time: u64,
        matches: fn(&OpenRange) -> bool,
    ) {
        while let Some(position) = self.threads[thread].ranges.find(matches) {
            let range = self.remove_range(thread, position);
            self.abandon_range(builder, thread, range, time);
        }
    }

    fn abandon_range(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        range: OpenRange,
        time: u64,
    ) {
        // A program that is cut short has had no chance to close it.
        if self.definitions.process.ending == Ending::Exited(0) {
            let message = format!("the range {} was never closed", range.opening.name);
            builder
                .log
                .problem(ProblemKind::UnbalancedRanges, false, message);
        }
        self.end_range(builder, thread, range, time, false);
    }

    #[inline(always)]
    fn end_range(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        range: OpenRange,
        end: u64,
        closed: bool,
    ) {
        let start = range.opening.start;
        if let Some(call) = range.call {
            let span = closed.then_some([range.began, self.threads[thread].clock.at(end)]);
            call.close(builder, &mut self.templates, span);
        }
        if let Some(inside) = range.inside {
            inside
                .contents
                .hand_on(builder.sink, inside.node, None, start);
        }
        Succession::hand_on(range.succession, builder.sink);
        if let Some(usage) = range.usage {
            self.threads[thread].usage.get_or_insert_default().outside += &usage;
        }
        builder.sink.close_range(range.number, end);
    }
}
