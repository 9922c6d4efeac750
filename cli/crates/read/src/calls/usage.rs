//! Gives allocations, loads and graph work to the call that they were made in, or else to the time
//! before the thread's next call.
//!
//! They begin no call and end none. A range is a call only once it has a step of its own, and a stack
//! does not show where a call ends, so most wait for the thread's next step to show whose they are.

use std::mem::take;

use launchtrace_model::{InAndBefore, MemoryKind, Usage, UsageEvent, UsageKind};

use super::context::CallContext;
use super::ranges::RangeKind;
use super::rules::{Mark, Marker, Rule};
use super::{Caller, Grouper};
use crate::builder::Builder;

impl Grouper<'_> {
    /// `follows_step` gives it to the open call from the same place, if there is one.
    pub fn note_usage(
        &mut self,
        builder: &mut Builder<'_>,
        caller: Caller,
        mut event: UsageEvent,
        follows_step: bool,
        address: u64,
    ) {
        if self.is_paused {
            return;
        }
        let at = &self.locate(builder, caller, None, None);
        event.amount.source = at.source();
        let mark = self.mark(at);
        // A test case that runs with many inputs is no loop.
        if let Some(Mark {
            holder,
            what: Marker::Range(position),
            ..
        }) = mark
        {
            event.amount.is_renewal &= !self.threads[holder]
                .ranges
                .at(position)
                .is(RangeKind::TestCase);
        }
        let UsageEvent { kind, amount, .. } = event;
        builder.sink.usage(event);
        self.hold_usage(builder, at, event, address);
        self.threads[at.thread].has_new_memory |=
            kind == UsageKind::Allocation && amount.memory != MemoryKind::Pool.into();
        self.each_contents(builder, at, |contents| contents.footprint.add(kind, amount));

        let holder = &mut self.threads[mark.map_or(at.owner(), |mark| mark.holder)];
        let [began, ended] = holder.clock.around(event.span);
        let open = match mark.map(|mark| (mark.rule, mark.what)) {
            Some((_, Marker::Range(position))) => holder.ranges.at(position).call.as_mut(),
            _ if !follows_step => None,
            Some((Rule::Operator, Marker::Function(found))) => {
                holder.operator.call_from(found.site)
            }
            Some((_, Marker::Function(found))) => holder.function.call_from(found.site),
            None => holder.group.as_mut().map(|group| &mut group.call),
        };
        if let Some(call) = open
            && let Some(instance) = call.instance()
        {
            call.extend(ended);
            builder.state(instance).usage.get_or_insert_default().inside[kind] += amount;
            return;
        }
        let pending = holder.usage.get_or_insert_default();
        if let Some(Marker::Range(position)) = mark.map(|mark| mark.what) {
            holder.ranges.at(position).usage.get_or_insert_default()[kind] += amount;
            return;
        }
        if pending.site != site_of(mark) {
            pending.outside += &take(&mut pending.at_site);
            (pending.site, pending.since) = (site_of(mark), began);
        }
        pending.at_site[kind] += amount;
    }

    /// Takes what has been waiting for a step of the call that `mark` finds. Without a mark the step
    /// is a replay's or unmarked, and `goes_on` says that its call has had one before.
    #[inline]
    pub(super) fn claim_usage(
        &mut self,
        at: &CallContext,
        mark: Option<Mark>,
        goes_on: bool,
    ) -> Option<Box<InAndBefore<Usage>>> {
        let holder = mark.map_or(at.owner(), |mark| mark.holder);
        let mut claimed: Option<Box<InAndBefore<Usage>>> = None;
        for id in [holder, at.thread, at.owner()] {
            let thread = &mut self.threads[id];
            let Some(pending) = thread.usage.take() else {
                continue;
            };
            let claimed = claimed.get_or_insert_default();
            let mut claim = |usage: &Usage, is_own| match is_own {
                true => claimed.inside += usage,
                false => claimed.before += usage,
            };
            claim(&pending.outside, false);
            let is_own = pending.site == site_of(mark) && (pending.site.is_some() || goes_on);
            claim(&pending.at_site, is_own);
            for (position, range) in thread.ranges.iter_mut().enumerate() {
                let is_own = id == holder
                    && matches!(mark, Some(Mark { what: Marker::Range(own), .. }) if own == position);
                if let Some(usage) = range.usage.take() {
                    claim(&usage, is_own);
                }
            }
        }
        claimed
    }
}

fn site_of(mark: Option<Mark>) -> Option<u32> {
    match mark?.what {
        Marker::Function(found) => Some(found.site),
        Marker::Range(_) => None,
    }
}
