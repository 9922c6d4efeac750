//! The marked calls that are open on one thread, and which of them an operation joins.

use super::loose::LooseWaits;
use super::open::{Label, OpenCall, Templates};
use super::ranges::{self, OpenRanges};
use super::stacks::{Clues, Found};
use crate::model::{FoundBy, Id};
use crate::read::builder::Builder;
use crate::read::tables::Tables;

pub type ThreadId = Id<Thread>;

#[derive(Default)]
pub struct Thread {
    pub tid: u32,
    pub ranges: OpenRanges,
    stack_call: Option<StackCall>,
    /// Time in queries that no call has been given yet.
    pub queries: u64,
    pub loose: LooseWaits,
}

/// A call that was found on the stack, and so has no mark where it ends.
struct StackCall {
    call: OpenCall,
    site: u32,
    first_step: u32,
}

/// What marks an operation's call.
pub enum Mark<'c> {
    /// By its position among the open ranges.
    Range(usize),
    Stack(&'c Found),
}

impl Thread {
    pub fn new(tid: u32) -> Self {
        Thread {
            tid,
            ..Thread::default()
        }
    }

    /// Whether the call that is open on the stack was made from this place.
    pub fn is_in_call_from(&self, site: u32) -> bool {
        self.stack_call
            .as_ref()
            .is_some_and(|open| open.site == site)
    }

    /// The last operation turned out to last until `end`. A range has an end of its own.
    pub fn extend_last(&mut self, end: u64) {
        if let Some(open) = &mut self.stack_call {
            open.call.extend(end);
        }
    }

    /// The first rule of `docs/calls.md` that applies.
    #[inline]
    pub fn mark<'c>(&self, clues: Option<&'c Clues>) -> Option<Mark<'c>> {
        let on_stack =
            |pick: fn(&'c Clues) -> &'c Option<Found>| pick(clues?).as_ref().map(Mark::Stack);
        (self.ranges.chosen().map(Mark::Range))
            .or_else(|| on_stack(|clues| &clues.chosen))
            .or_else(|| self.ranges.library().map(Mark::Range))
            .or_else(|| on_stack(|clues| &clues.library))
            .or_else(|| self.ranges.innermost().map(Mark::Range))
            .or_else(|| on_stack(|clues| &clues.launcher))
    }

    pub fn label(&mut self, tables: &mut Tables, mark: &Mark<'_>, clues: Option<&Clues>) -> Label {
        match *mark {
            Mark::Range(position) => {
                self.ranges
                    .label(tables, position, clues.and_then(|clues| clues.source))
            }
            Mark::Stack(found) => Label {
                name: found.name,
                path: self.ranges.path_outside_library(tables),
                found_by: FoundBy::Stack,
                inferred: false,
                chosen: found.chosen,
                source: found.source,
            },
        }
    }

    pub fn end_stack_call(&mut self, builder: &mut Builder<'_>, templates: &mut Templates) {
        if let Some(open) = self.stack_call.take() {
            open.call.close(builder, templates, None);
        }
    }

    /// The call that is open for `mark`, after ending one that it shows to be over.
    pub fn call(
        &mut self,
        builder: &mut Builder<'_>,
        templates: &mut Templates,
        mark: &Mark<'_>,
        clues: Option<&Clues>,
    ) -> &mut OpenCall {
        let queries = std::mem::take(&mut self.queries);
        let call = match *mark {
            Mark::Range(position) => {
                self.end_stack_call(builder, templates);
                if self.ranges.at(position).call.is_none() {
                    let label = self.label(builder.tables, mark, clues);
                    self.ranges.at(position).call = Some(OpenCall::new(label));
                }
                let call = self.ranges.at(position).call.as_mut();
                call.expect("it has just been made")
            }
            Mark::Stack(found) => {
                let mut label = self.label(builder.tables, mark, clues);
                if let Some(open) = self
                    .stack_call
                    .as_mut()
                    .filter(|open| open.site == found.site)
                {
                    let moved = open.call.label.path != label.path;
                    if open.first_step == found.step {
                        // The same line again is a new call, or a loop around all of this one.
                        label.inferred = !moved;
                        open.call.label.inferred |= !moved;
                    } else if found.chosen || !moved {
                        // A chosen function may open ranges of its own, which are not around it.
                        open.call.label.path =
                            ranges::common_path(builder.tables, open.call.label.path, label.path);
                        open.call.queries = open.call.queries.saturating_add(queries);
                        return &mut self.stack_call.as_mut().expect("it was just seen").call;
                    }
                }
                self.end_stack_call(builder, templates);
                let open = StackCall {
                    call: OpenCall::new(label),
                    site: found.site,
                    first_step: found.step,
                };
                &mut self.stack_call.insert(open).call
            }
        };
        call.queries = call.queries.saturating_add(queries);
        call
    }

    /// Gives the queries so far to the range that they were made in, before the ranges change.
    pub fn settle_queries(&mut self) {
        if let (queries @ 1.., Some(Mark::Range(position))) =
            (std::mem::take(&mut self.queries), self.mark(None))
        {
            let range = self.ranges.at(position);
            range.queries = range.queries.saturating_add(queries);
        }
    }
}
