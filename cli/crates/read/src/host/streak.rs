//! Reads a *streak*: launches, memsets and copies that go straight on with a call, on its stream.
//!
//! No record lies between them that could change their call, so they are not grouped one by one. A
//! test holds this path to the general one, which takes any record.

use launchtrace_format::source::Cursor;
use launchtrace_format::{Blocking, Encoded};
use launchtrace_model::{Id, Operation, Span, Work};
use rustc_hash::FxHashMap;

use super::Host;
use super::submissions::note_times;
use crate::builder::Builder;
use crate::calls::{Placed, Sort, Streak};
use crate::definitions::LaneClock;
use crate::tables::UNNAMED;

/// The most operations that are handed on together, and the most distinct ones that are known.
const LONGEST: usize = 256;
const MOST_KNOWN: usize = 1 << 14;

/// A submission that may be part of a streak, known by the bytes before its duration.
struct Familiar {
    head: Box<[u8]>,
    work: Id<Work>,
    stream: u32,
    sort: Sort,
    /// The position of the submission that followed it last time.
    next: usize,
}

#[derive(Default)]
pub struct Familiars {
    all: Vec<Familiar>,
    positions: FxHashMap<Box<[u8]>, usize>,
    /// The position of the submission that began the last streak after each work.
    openers: FxHashMap<Id<Work>, usize>,
    /// A list that ends with the streak's operations, and their correlation ids.
    ops: Vec<Operation>,
    correlations: Vec<u32>,
}

impl Familiars {
    /// Takes submissions for as long as each is the one that followed its predecessor last time.
    #[inline(never)]
    fn take_likely(
        &mut self,
        cursor: &mut Cursor<'_>,
        streak: &mut Streak,
        progress: &mut Progress,
        clock: LaneClock,
    ) {
        let (all, mut at, mut total) = (&self.all[..], *progress, 0);
        let like = Operation {
            placement: streak.placement,
            ..Operation::new(Id::default(), streak.site, Span::ending_at(0, 0))
        };
        let (mut ops, correlations) = (
            std::mem::take(&mut self.ops),
            &mut self.correlations[..LONGEST],
        );
        cursor.take_while(
            #[inline(always)]
            |stamp, record| {
                let end = clock.time(stamp.time);
                if let Some(familiar) = all.get(at.likely)
                    && let Some(duration) = record.duration_after(&familiar.head)
                    && (at.end < end && end <= at.until && duration <= end - at.end)
                    // The room is reserved. Checking it keeps the list's growth out of this loop.
                    && (at.count < LONGEST && ops.len() < ops.capacity())
                    && streak.takes(familiar.stream, familiar.sort, familiar.work)
                {
                    let (work, host) = (
                        familiar.work,
                        Span {
                            start: end - duration,
                            end,
                        },
                    );
                    ops.push(Operation { work, host, ..like });
                    correlations[at.count] = stamp.correlation;
                    (at.last, at.likely) = (at.likely, familiar.next);
                    (at.count, at.end, total) = (at.count + 1, end, total + duration);
                    return true;
                }
                false
            },
        );
        if at.count > progress.count {
            streak.launch(ops[ops.len() - 1].host, total);
        }
        (*progress, self.ops) = (at, ops);
    }
}

/// What a submission came after: a familiar one at some position, or the work that its streak follows.
enum Predecessor {
    Familiar(usize),
    First(Id<Work>),
}

/// How far a streak has been read.
#[derive(Clone, Copy)]
struct Progress {
    count: usize,
    /// The time of its last record, and the latest time that another may have.
    end: u64,
    until: u64,
    /// The position of its last submission, if it has any, and that of the submission that is likely to follow.
    last: usize,
    likely: usize,
}

impl Host<'_> {
    /// Reads the streak after `first`, as far as the records of time `until`. Gives the time of the
    /// last record that it took, or else of `first`.
    #[inline(never)]
    pub(super) fn read_streak(
        &mut self,
        builder: &mut Builder<'_>,
        cursor: &mut Cursor<'_>,
        (placed, first): (&Placed, &Operation),
        until: u64,
    ) -> Option<u64> {
        let streak = &mut self.grouper.streak(builder, placed, first)?;
        let clock = self.definitions.host_clock;
        let mut at = Progress {
            count: 0,
            end: first.host.end,
            until,
            last: 0,
            likely: self
                .familiars
                .openers
                .get(&first.work)
                .copied()
                .unwrap_or(0),
        };
        builder.sink.trade_room(&mut self.familiars.ops);
        let earlier = self.familiars.ops.len();
        self.familiars.ops.reserve(LONGEST);
        self.familiars.correlations.resize(LONGEST, 0);
        loop {
            self.familiars.take_likely(cursor, streak, &mut at, clock);
            // Queries are taken here. A submission is left, to be taken once it is the likely one.
            let (mut other, mut goes_on) = (None, false);
            cursor.take_while(|stamp, record| {
                let end = clock.time(stamp.time);
                let is_in_order = at.end < end && end <= until;
                if let Some(duration) = record.query().filter(|_| is_in_order) {
                    streak.query(Span::ending_at(end, duration));
                    (at.end, goes_on) = (end, true);
                    return true;
                }
                if is_in_order && !goes_on {
                    let after = if at.count > 0 {
                        Predecessor::Familiar(at.last)
                    } else {
                        Predecessor::First(first.work)
                    };
                    other = self.look_up(builder, record, after);
                }
                false
            });
            match other {
                Some(found) if found != at.likely => at.likely = found,
                _ if goes_on => {}
                _ => break,
            }
        }
        let Familiars {
            ops: room,
            correlations,
            ..
        } = &mut self.familiars;
        let ops = &mut room[earlier..];
        (self.join).direct_all(builder.tables, ops, &correlations[..at.count]);
        let untimed_kernels = note_times(builder, ops, &mut self.busy_until);
        (self.grouper).end_streak(builder, placed, streak, ops, untimed_kernels);
        (builder.sink).steps_in_room(builder.tables, placed.instance, room, at.count);
        Some(at.end)
    }

    /// The position of a submission among the familiar ones, which becomes the likely one after its predecessor.
    #[inline(never)]
    fn look_up(
        &mut self,
        builder: &mut Builder<'_>,
        record: Encoded<'_>,
        after: Predecessor,
    ) -> Option<usize> {
        let head = record.submission_head()?;
        let known = self.familiars.positions.get(head).copied();
        let position = known.or_else(|| self.learn(builder, record, head))?;
        match after {
            Predecessor::Familiar(last) => self.familiars.all[last].next = position,
            Predecessor::First(work) => drop(self.familiars.openers.insert(work, position)),
        }
        Some(position)
    }

    #[cold]
    fn learn(
        &mut self,
        builder: &mut Builder<'_>,
        record: Encoded<'_>,
        head: &[u8],
    ) -> Option<usize> {
        let found = record.submission()?;
        let gpu = self.definitions.gpu_of(found.stream);
        let known = self.works.peek(found.work, gpu)?;
        let (work, kernel) = known
            .work
            .map(|work| (work, builder.tables.kernel_of(work)))?;
        // The GPU's record may give an unnamed kernel another sort.
        let is_plain =
            (found.stack == 0 && !found.node.is_some() && known.blocking == Blocking::No)
                && kernel.is_none_or(|kernel| {
                    kernel.names.symbol != UNNAMED && !kernel.may_launch_from_device
                });
        is_plain.then_some(())?;
        if self.familiars.all.len() == MOST_KNOWN {
            let Familiars {
                all,
                positions,
                openers,
                ..
            } = &mut self.familiars;
            (*all, *positions, *openers) = Default::default();
            return None;
        }
        let position = self.familiars.all.len();
        self.familiars.positions.insert(head.into(), position);
        self.familiars.all.push(Familiar {
            head: head.into(),
            work,
            stream: found.stream,
            sort: Sort::of(builder.tables.work(work), kernel),
            next: position,
        });
        Some(position)
    }
}
