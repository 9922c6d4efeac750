//! What a [streak](crate::host) of operations does to the call that it goes on with.

use launchtrace_model::{Direction, HostPart, Id, Kernel, Operation, Placement, Site, Span, Work};

use super::clock::{Clock, Moment};
use super::thread::TestKind;
use super::{Grouper, Placed};
use crate::builder::Builder;
use crate::order::StepKind;

/// The sorts of work that grouping and the order of streams tell apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Kernel,
    Harness,
    Memset,
    Upload,
    ReadBack,
    OtherCopy,
}

impl Sort {
    pub fn of(work: &Work, kernel: Option<&Kernel>) -> Self {
        match (kernel, work.direction()) {
            (Some(kernel), _) if kernel.names.is_harness() => Sort::Harness,
            (Some(_), _) => Sort::Kernel,
            (_, None) => Sort::Memset,
            (_, Some(Direction::HostToDevice)) => Sort::Upload,
            (_, Some(Direction::DeviceToHost)) => Sort::ReadBack,
            _ => Sort::OtherCopy,
        }
    }
}

/// The operations of one sort in a streak.
#[derive(Clone, Copy, Default)]
struct OfSort {
    is_allowed: bool,
    count: u32,
    latest: Id<Work>,
}

pub struct Streak {
    stream: u32,
    /// The site and the placement of all its operations.
    pub site: Site,
    pub placement: Id<Placement>,
    sorts: [OfSort; 6],
    /// The thread's clock, and its reading after the last operation if a query has come since.
    clock: Clock,
    ended: Option<Moment>,
}

impl Streak {
    /// Counts a work, unless it does not go on with the call.
    #[inline(always)]
    pub fn takes(&mut self, stream: u32, sort: Sort, work: Id<Work>) -> bool {
        let own = &mut self.sorts[sort as usize];
        let goes_on = stream == self.stream && own.is_allowed;
        if goes_on {
            (own.count, own.latest) = (own.count + 1, work);
        }
        goes_on
    }

    /// Counts the time of driver calls that follow each other. `total` includes the `last`.
    #[inline]
    pub fn launch(&mut self, last: Span, total: u64) {
        self.clock.spend(last, HostPart::Launching, 0);
        (self.clock).add_earlier(HostPart::Launching, total - last.duration());
        self.ended = None;
    }

    #[inline]
    pub fn query(&mut self, host: Span) {
        self.ended.get_or_insert_with(|| self.clock.at(0));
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
        // The first kernel ends the filling of new memory, and gives an unmarked call its name.
        let kernels = match &thread.group {
            _ if !is_plain => return None,
            Some(_) if thread.is_in(TestKind::Fixtures) || !self.in_ranges.is_empty() => {
                return None;
            }
            _ if thread.has_new_memory => [false; 2],
            None => [true; 2],
            Some(group) => {
                [!group.is_harness, group.is_harness].map(|is_it| is_it && group.has_kernel)
            }
        };
        Some(Streak {
            stream: *stream,
            site: first.site,
            placement: builder.state(*instance).order.only_placement()?,
            sorts: std::array::from_fn(|sort| OfSort {
                is_allowed: kernels.get(sort) != Some(&false),
                ..OfSort::default()
            }),
            clock: thread.clock,
            ended: None,
        })
    }

    /// Adds the operations of a streak to their call.
    #[inline]
    pub fn end_streak(
        &mut self,
        builder: &mut Builder<'_>,
        &Placed {
            instance, ref at, ..
        }: &Placed,
        streak: &Streak,
        ops: &[Operation],
        untimed_kernels: u64,
    ) {
        let has_new_memory = self.has_new_memory(at.thread);
        let thread = &mut self.threads[at.thread];
        thread.clock = streak.clock;
        let Some(last) = ops.last() else {
            return;
        };
        let mut ended = streak.ended.unwrap_or_else(|| streak.clock.at(0));
        ended.time = last.host.end;
        thread.extend_instance(instance, ended);
        thread.activity += ops.len() as u64;
        thread.events.go_on(ops.len() as u64);

        let state = builder.slots.state(instance);
        state.submitted = last.host.start;
        for alike in streak.sorts.iter().filter(|alike| alike.count > 0) {
            let (work, count) = (builder.tables.work(alike.latest), alike.count.into());
            state.order.go_on(StepKind::of(work, has_new_memory), count);
            builder.log.totals.count_alike(work, true, count);
        }
        builder.log.totals.confirmed -= untimed_kernels;
        if self.request.contents {
            let mut shapes = std::mem::take(&mut self.shapes);
            let alike = ops.chunk_by(|a, b| a.work == b.work);
            let shape =
                |ops: &[Operation]| (builder.tables.work(ops[0].work).shape(), ops.len() as u64);
            shapes.clear();
            shapes.extend(alike.map(shape));
            self.each_contents(builder, at, |contents| {
                contents.add_shapes(shapes.iter().copied())
            });
            self.shapes = shapes;
        }
    }
}
