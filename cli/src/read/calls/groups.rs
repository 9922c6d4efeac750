//! Unmarked operations, which are grouped up to the host wait that covers them.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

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
}

/// A group's operations in one stream.
#[derive(Clone, Copy)]
struct Pending {
    /// When the last of them was submitted.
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
        submission: Submission,
        queries: u64,
    ) -> (OpenInstance, Label) {
        let Submission {
            thread,
            work,
            stream,
            host,
        } = submission;
        let group = match self.open.entry(thread) {
            Entry::Occupied(group) => {
                let group = group.into_mut();
                group.call.queries = group.call.queries.saturating_add(queries);
                group
            }
            Entry::Vacant(place) => place.insert(Group::new(builder, work)),
        };
        if !group.has_kernel && builder.tables.work(work).launch().is_some() {
            group.has_kernel = true;
            group.call.label.name = builder.tables.name_of(work);
        }
        let pending = group.pending.entry(stream).or_insert_with(|| {
            self.listings
                .extend(listings(order, thread, stream, host.end));
            Pending {
                submitted: host.end,
                listed: host.end,
            }
        });
        pending.submitted = host.end;
        (group.call.add(builder, host), group.call.label)
    }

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
        let Pending { submitted, listed } = group.pending[&stream];
        for listing in listings(order, thread, stream, listed) {
            self.listings.remove(&listing);
        }
        if submitted <= until {
            group.pending.remove(&stream);
        } else {
            let listed = submitted;
            group.pending.insert(stream, Pending { submitted, listed });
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
}

fn listings(order: &Order, thread: ThreadId, stream: u32, time: u64) -> [Listing; 2] {
    order.queues_of(stream).map(|queue| Listing {
        queue,
        time,
        owner: Some((thread, stream)),
    })
}

impl Group {
    fn new(builder: &mut Builder<'_>, first: Id<Work>) -> Self {
        builder.log.has_unmarked_work = true;
        Group {
            call: OpenCall::new(Label {
                name: builder.tables.name_of(first),
                path: None,
                found_by: FoundBy::Sync,
                inferred: true,
                chosen: false,
                source: None,
            }),
            pending: FxHashMap::default(),
            has_kernel: builder.tables.work(first).launch().is_some(),
        }
    }
}
