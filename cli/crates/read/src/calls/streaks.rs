//! What a [streak](crate::host) of operations does to the call that it goes on with.

use launchtrace_model::{HostPart, Kernel, Operation, Span};

use super::clock::{Clock, Moment};
use super::thread::TestKind;
use super::{Grouper, Placed};
use crate::builder::Builder;
use crate::order::StepKind;

/// The sorts of work that an unmarked call tells apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Transfer,
    Kernel,
    Harness,
}

impl Sort {
    pub fn of(kernel: Option<&Kernel>) -> Self {
        match kernel {
            None => Sort::Transfer,
            Some(kernel) if kernel.names.is_harness() => Sort::Harness,
            Some(_) => Sort::Kernel,
        }
    }
}

pub struct Streak {
    stream: u32,
    /// An operation with the site and the placement that all of the streak have.
    pub like: Operation,
    /// Whether each sort of work goes on with the call.
    sorts: [bool; 3],
    /// The thread's clock, and its reading after the last operation if a query has come since.
    clock: Clock,
    ended: Option<Moment>,
}

impl Streak {
    #[inline(always)]
    pub fn takes(&self, stream: u32, sort: Sort) -> bool {
        stream == self.stream && self.sorts[sort as usize]
    }

    /// Counts the time of driver calls that follow each other.
    #[inline]
    pub fn launch(&mut self, mut hosts: impl DoubleEndedIterator<Item = Span>) {
        if let Some(last) = hosts.next_back() {
            self.clock.spend(last, HostPart::Launching, 0);
            (self.clock).add_earlier(
                HostPart::Launching,
                hosts.map(|host| host.end - host.start).sum(),
            );
            self.ended = None;
        }
    }

    #[inline]
    pub fn query(&mut self, host: Span) {
        self.ended.get_or_insert(self.clock.at(0));
        self.clock.spend(host, HostPart::Queries, 0);
    }
}

impl Grouper<'_> {
    /// A streak that may follow the operation just placed, unless each has to be looked at.
    #[inline]
    pub fn streak(
        &mut self,
        builder: &mut Builder<'_>,
        Placed {
            instance,
            at,
            stream,
        }: &Placed,
        first: &Operation,
    ) -> Option<Streak> {
        let (thread, own) = (&self.threads[at.thread], self.stream(*stream)?);
        let is_plain = (at.parent.is_none() && at.stack_facts.is_none())
            && (thread.pass.is_none() && thread.capturing.is_none())
            && (own.awaited_at <= first.host.start && !thread.clock.is_past(first.host.end))
            && !first.site.timing.disturbs();
        let sorts = match &thread.group {
            _ if !is_plain => return None,
            None => [true; 3],
            Some(_) if thread.is_in(TestKind::Fixtures) || !self.in_ranges.is_empty() => {
                return None;
            }
            Some(group) if !group.has_kernel => [true, false, false],
            Some(group) => [true, !group.is_harness, group.is_harness],
        };
        Some(Streak {
            stream: *stream,
            like: Operation {
                placement: builder.state(*instance).order.only_placement()?,
                ..*first
            },
            sorts,
            clock: thread.clock,
            ended: None,
        })
    }

    /// Hands on the operations of a streak.
    #[inline]
    pub fn end_streak(
        &mut self,
        builder: &mut Builder<'_>,
        &Placed {
            instance, ref at, ..
        }: &Placed,
        streak: Streak,
        ops: &[Operation],
    ) {
        self.threads[at.thread].clock = streak.clock;
        let Some(last) = ops.last() else {
            return;
        };
        let mut ended = streak.ended.unwrap_or(streak.clock.at(0));
        ended.time = last.host.end;
        let (thread, records_usage) = (
            &mut self.threads[at.thread],
            self.definitions.process.records_usage,
        );
        thread.extend_instance(instance, ended);
        thread.activity += ops.len() as u64;

        builder.slots.state(instance).submitted = last.host.start;
        for alike in ops.chunk_by(|a, b| (a.work, a.gpu.is_some()) == (b.work, b.gpu.is_some())) {
            let (work, count) = (builder.tables.work(alike[0].work), alike.len() as u64);
            let kind = StepKind::of(work, thread.has_new_memory || !records_usage);
            thread.has_new_memory &= work.launch().is_none();
            builder.slots.state(instance).order.go_on(kind, count);
            builder
                .log
                .totals
                .count_alike(work, alike[0].gpu.is_some(), count);
        }
        if self.request.contents {
            let mut shapes = std::mem::take(&mut self.shapes);
            let alike = ops.chunk_by(|a, b| a.work == b.work);
            let shape =
                |ops: &[Operation]| (builder.tables.work(ops[0].work).shape(), ops.len() as u64);
            shapes.clear();
            shapes.extend(alike.map(shape));
            self.each_contents(builder, at, |contents| contents.add_shapes(&shapes));
            self.shapes = shapes;
        }
        builder.sink.steps(builder.tables, Some(instance), ops);
    }
}
