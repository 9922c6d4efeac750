//! Unmarked operations, which are grouped up to the host wait that covers them.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::naming::Trail;
use super::open::{Label, OpenCall};
use super::order::{Covered, Order, Queue, Reach};
use super::thread::ThreadId;
use crate::model::{FoundBy, Id, Span, Work};
use crate::read::builder::Builder;
use crate::read::sink::OpenInstance;

/// One thread's unmarked operations that no host wait has covered yet.
pub struct Group {
    pub call: OpenCall,
    pending: FxHashMap<u32, Pending>,
    has_kernel: bool,
    /// Its thread has waited for some of its work or of the turn before, so a turn has ended.
    pub has_waited: bool,
    /// A wait has covered all its work in some stream.
    pub is_partly_done: bool,
    /// A wait has covered some of its work.
    pub is_reached: bool,
}

/// A group's operations in one stream.
#[derive(Clone, Copy)]
struct Pending {
    /// When the first and the last of them were submitted.
    first: u64,
    submitted: u64,
    /// The time that it is listed under. That may be earlier, so that a launch need not move it.
    listed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listing {
    queue: Queue,
    time: u64,
    /// Absent only in the bound of a search.
    owner: Option<(ThreadId, u32)>,
}

/// The open groups. They are listed by what they have pending, so that a wait looks only at those
/// that it may cover.
#[derive(Default)]
pub struct Groups {
    open: FxHashMap<ThreadId, Group>,
    listings: BTreeSet<Listing>,
}

impl Groups {
    /// Adds a launch, a memset or a copy to the thread's group.
    #[inline]
    pub fn add(
        &mut self,
        builder: &mut Builder<'_>,
        order: &Order,
        submission: &Submission,
    ) -> (OpenInstance, Label) {
        let Submission {
            thread,
            stream,
            host,
            ..
        } = *submission;
        let group = self.open.entry(thread);
        let group = group.or_insert_with(|| Group::new(builder, submission));
        let pending = group.pending.entry(stream).or_insert_with(|| {
            self.listings
                .extend(listings(order, thread, stream, host.end));
            Pending {
                first: host.end,
                submitted: host.end,
                listed: host.end,
            }
        });
        pending.submitted = host.end;
        (group.add(builder, submission), group.call.label)
    }

    /// The threads that have a group.
    pub fn threads(&self) -> Vec<ThreadId> {
        Vec::from_iter(self.open.keys().copied())
    }

    #[inline]
    pub fn of(&mut self, thread: ThreadId) -> Option<&mut Group> {
        self.open.get_mut(&thread)
    }

    #[inline]
    pub fn take(&mut self, order: &Order, thread: ThreadId) -> Option<Group> {
        if self.open.is_empty() {
            return None;
        }
        let group = self.open.remove(&thread)?;
        for (&stream, pending) in &group.pending {
            for listing in listings(order, thread, stream, pending.listed) {
                self.listings.remove(&listing);
            }
        }
        Some(group)
    }

    /// The groups that have nothing pending after a wait that began at `began`, by thread.
    pub fn take_covered(&mut self, order: &Order, covered: Covered, began: u64) -> Vec<Group> {
        if self.open.is_empty() {
            return Vec::new();
        }
        let mut done = Vec::new();
        for Reach { queue, until } in order.reach(covered, began) {
            let least = Listing {
                queue,
                time: 0,
                owner: None,
            };
            while let Some(&listing) = self.listings.range(least..).next()
                && listing.queue == queue
                && listing.time <= until
                && let Some((thread, stream)) = listing.owner
            {
                done.extend(self.settle(order, thread, stream, until).then_some(thread));
            }
        }
        done.sort_unstable();
        let groups = done.iter().filter_map(|thread| self.open.remove(thread));
        groups.collect()
    }

    /// What the thread had submitted to the stream by `until` has finished. True if that leaves its
    /// group with nothing pending.
    fn settle(&mut self, order: &Order, thread: ThreadId, stream: u32, until: u64) -> bool {
        let group = self.open.get_mut(&thread).expect("a listed group is open");
        let pending @ Pending {
            submitted, listed, ..
        } = group.pending[&stream];
        for listing in listings(order, thread, stream, listed) {
            self.listings.remove(&listing);
        }
        group.is_reached = true;
        if submitted <= until {
            group.pending.remove(&stream);
            group.is_partly_done = true;
        } else {
            let listed = submitted;
            group.pending.insert(stream, Pending { listed, ..pending });
            self.listings
                .extend(listings(order, thread, stream, listed));
        }
        group.pending.is_empty()
    }
}

#[derive(Clone, Copy)]
pub struct Submission {
    pub thread: ThreadId,
    pub work: Id<Work>,
    pub stream: u32,
    pub host: Span,
    /// The time in queries since the thread's last operation.
    pub queries: u64,
    pub trail: Trail,
}

fn listings(order: &Order, thread: ThreadId, stream: u32, time: u64) -> [Listing; 2] {
    order.queues_of(stream).map(|queue| Listing {
        queue,
        time,
        owner: Some((thread, stream)),
    })
}

impl Group {
    /// A group that is yet to take `first`.
    pub fn new(builder: &mut Builder<'_>, first: &Submission) -> Self {
        builder.log.has_unmarked_work = true;
        let name = builder.tables.name_of(first.work);
        Group {
            call: OpenCall::new(Label {
                inferred: true,
                ..Label::new(name, first.trail, FoundBy::Sync)
            }),
            pending: FxHashMap::default(),
            has_kernel: builder.tables.work(first.work).launch().is_some(),
            has_waited: false,
            is_partly_done: false,
            is_reached: false,
        }
    }

    #[inline]
    pub fn add(&mut self, builder: &mut Builder<'_>, next: &Submission) -> OpenInstance {
        if self.call.has_run() {
            self.call.queries = self.call.queries.saturating_add(next.queries);
        }
        if !self.has_kernel && builder.tables.work(next.work).launch().is_some() {
            self.has_kernel = true;
            self.call.label.name = builder.tables.name_of(next.work);
        }
        self.call.add(builder, next.host)
    }

    /// The streams in which it has work pending, with when the first and last of that was submitted.
    pub fn leftovers(&self) -> impl Iterator<Item = (u32, Span)> {
        self.pending.iter().map(|(&stream, pending)| {
            let (start, end) = (pending.first, pending.submitted);
            (stream, Span { start, end })
        })
    }
}
