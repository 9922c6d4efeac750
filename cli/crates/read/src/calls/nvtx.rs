//! Opens and closes ranges.

use launchtrace_model::summary::RangeInstance;
use launchtrace_model::{Ending, Mode, ProblemKind, Span};

use super::context::CallContext;
use super::ranges::{OpenRange, Opening, RangeKind};
use super::rules::{Mark, Marker};
use super::{Grouper, ThreadId};
use crate::builder::Builder;
use crate::sink::RangeOpening;

impl Grouper<'_> {
    #[inline]
    pub fn open_range(&mut self, builder: &mut Builder<'_>, thread: ThreadId, opening: Opening) {
        let (number, time) = (self.ranges_opened, opening.start);
        self.ranges_opened += 1;
        self.settle_queries(thread);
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
        let is_chosen = self.naming.is_chosen(&opening.name);
        if kind == Some(RangeKind::Compilation) {
            self.compilers.push(thread);
        }
        let ranges = &mut self.threads[thread].ranges;
        if ranges.is_empty() {
            self.in_ranges.insert(thread);
        }
        if let Some(dropped) = ranges.push(OpenRange::new(opening, number, kind, is_chosen)) {
            self.started.remove(&dropped.opening.id);
            self.abandon_range(builder, dropped, time);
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
        self.settle_queries(owner);
        let is_it = |range: &OpenRange| {
            range.opening.id == id && (id != 0 || range.opening.domain == domain)
        };
        match self.remove_range(owner, is_it) {
            Some(range) => self.end_range(builder, range, time, true),
            None => builder.log.problem(
                ProblemKind::UnbalancedRanges,
                false,
                "a range was closed that was not open".to_owned(),
            ),
        }
    }

    /// Removes the thread's innermost range that matches.
    #[inline]
    pub(super) fn remove_range(
        &mut self,
        thread: ThreadId,
        matches: impl Fn(&OpenRange) -> bool,
    ) -> Option<OpenRange> {
        let range = self.threads[thread].ranges.remove(matches)?;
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
        Some(range)
    }

    pub(super) fn abandon_range(&mut self, builder: &mut Builder<'_>, range: OpenRange, time: u64) {
        // A program that is cut short has had no chance to close it.
        if self.definitions.process.ending == Ending::Exited(0) {
            let message = format!("the range {} was never closed", range.opening.name);
            builder
                .log
                .problem(ProblemKind::UnbalancedRanges, false, message);
        }
        self.end_range(builder, range, time, false);
    }

    #[inline]
    fn end_range(&mut self, builder: &mut Builder<'_>, range: OpenRange, end: u64, closed: bool) {
        let start = range.opening.start;
        if let Some(mut call) = range.call {
            call.queries = call.queries.saturating_add(range.queries);
            let span = closed.then_some(Span { start, end });
            call.close(builder, &mut self.templates, span);
        }
        if let Some(inside) = range.inside {
            let instance = RangeInstance {
                node: inside.node,
                mode: Mode::Direct,
                launched_from: None,
                contents: inside.contents.into_iter().collect(),
            };
            builder.sink.range_contents(instance, start);
        }
        builder.sink.close_range(range.number, end);
    }

    /// Gives the queries so far to the range that they were made in, before the ranges change.
    #[inline]
    fn settle_queries(&mut self, thread: ThreadId) {
        let (parent, stack_facts) = (None, None);
        if let queries @ 1.. = std::mem::take(&mut self.threads[thread].queries)
            && let Some(Mark {
                what: Marker::Range(position),
                ..
            }) = self.mark(&CallContext {
                thread,
                parent,
                stack_facts,
            })
        {
            let range = self.threads[thread].ranges.at(position);
            range.queries = range.queries.saturating_add(queries);
        }
    }
}
