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
struct Repeat {
    head: Box<[u8]>,
    work: Id<Work>,
    stream: u32,
    sort: Sort,
    /// The position of the one that followed it last time.
    next: usize,
}

#[derive(Default)]
pub struct Repeats {
    all: Vec<Repeat>,
    positions: FxHashMap<Box<[u8]>, usize>,
    /// The position of the one that began the last streak after each work.
    openers: FxHashMap<Id<Work>, usize>,
    /// The operations of the streak that is being read, and their correlation ids.
    ops: Vec<Operation>,
    correlations: Vec<u32>,
}

impl Repeats {
    /// Takes submissions for as long as each is the one that followed its predecessor last time.
    #[inline(never)]
    fn take_likely(
        &mut self,
        cursor: &mut Cursor<'_>,
        streak: &Streak,
        progress: &mut Progress,
        clock: LaneClock,
        until: u64,
    ) {
        let (all, ops, correlations) = (&self.all[..], &mut self.ops, &mut self.correlations);
        let (mut at, like) = (*progress, streak.like);
        cursor.take_while(
            #[inline(always)]
            |stamp, record| {
                let Some(repeat) = all.get(at.likely) else {
                    return false;
                };
                let Some(duration) = record.duration_after(&repeat.head) else {
                    return false;
                };
                let end = clock.time(stamp.time);
                let is_in_order = end > at.end && end - at.end >= duration && stamp.time <= until;
                if !is_in_order || !streak.takes(repeat.stream, repeat.sort) || ops.len() == LONGEST
                {
                    return false;
                }
                let (work, host) = (
                    repeat.work,
                    Span {
                        start: end - duration,
                        end,
                    },
                );
                ops.push(Operation {
                    work,
                    host,
                    gpu: None,
                    ..like
                });
                correlations.push(stamp.correlation);
                at = Progress {
                    recorded: Some(stamp.time),
                    end,
                    last: Some(at.likely),
                    likely: repeat.next,
                };
                true
            },
        );
        *progress = at;
    }
}

/// How far a streak has been read.
#[derive(Clone, Copy)]
struct Progress {
    /// The time of its last record, on the host's clock and on the trace's.
    recorded: Option<u64>,
    end: u64,
    /// The position of its last repeat, and that of the one that is likely to follow.
    last: Option<usize>,
    likely: usize,
}

impl Host<'_> {
    /// Reads the streak after `first`, as far as the records of time `until`. Gives the time of the
    /// last record that it took.
    #[inline(never)]
    pub(super) fn read_streak(
        &mut self,
        builder: &mut Builder<'_>,
        cursor: &mut Cursor<'_>,
        (placed, first): (&Placed, &Operation),
        until: u64,
    ) -> Option<u64> {
        let mut streak = self.grouper.streak(builder, placed, first)?;
        let mut at = Progress {
            recorded: None,
            end: first.host.end,
            last: None,
            likely: self.repeats.openers.get(&first.work).copied().unwrap_or(0),
        };
        self.repeats.ops.clear();
        self.repeats.correlations.clear();
        loop {
            let from = self.repeats.ops.len();
            self.repeats
                .take_likely(cursor, &streak, &mut at, self.definitions.host_clock, until);
            streak.launch(self.repeats.ops[from..].iter().map(|op| op.host));
            // A query is taken here. A submission is left, to be taken once it is the likely one.
            let mut is_mistaken = false;
            let query = cursor.take_if(|stamp, record| {
                let time = self.definitions.host_time(stamp.time);
                (stamp.time <= until && time > at.end).then_some(())?;
                let Some(duration) = record.query() else {
                    let found = self.look_up(builder, record, at.last.ok_or(first.work))?;
                    is_mistaken = std::mem::replace(&mut at.likely, found) != found;
                    return None;
                };
                (at.recorded, at.end) = (Some(stamp.time), time);
                Some(Span::ending_at(time, duration))
            });
            match query {
                Some(host) => streak.query(host),
                None if is_mistaken => {}
                None => break,
            }
        }
        let Repeats {
            ops, correlations, ..
        } = &mut self.repeats;
        self.join.direct_all(builder.tables, ops, correlations);
        self.busy_until = note_times(builder, ops, self.busy_until);
        self.grouper.end_streak(builder, placed, streak, ops);
        at.recorded
    }

    /// The position of a submission among the repeats. It came `after` the repeat at
    /// some position, or else after the work that its streak follows.
    #[inline(never)]
    fn look_up(
        &mut self,
        builder: &mut Builder<'_>,
        record: Encoded<'_>,
        after: Result<usize, Id<Work>>,
    ) -> Option<usize> {
        let head = record.submission_head()?;
        let known = self.repeats.positions.get(head).copied();
        let position = known.or_else(|| self.learn(builder, record, head))?;
        match after {
            Ok(last) => self.repeats.all[last].next = position,
            Err(work) => drop(self.repeats.openers.insert(work, position)),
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
        let (work, kernel) = (known.work?, builder.tables.kernel_of(known.work?));
        // The GPU's record may give an unnamed kernel another sort.
        let is_plain =
            (found.stack == 0 && !found.node.is_some() && known.blocking == Blocking::No)
                && kernel.is_none_or(|kernel| {
                    kernel.names.symbol != UNNAMED && !kernel.may_launch_from_device
                });
        is_plain.then_some(())?;
        if self.repeats.all.len() == MOST_KNOWN {
            let Repeats {
                all,
                positions,
                openers,
                ..
            } = &mut self.repeats;
            (*all, *positions, *openers) = Default::default();
            return None;
        }
        let position = self.repeats.all.len();
        self.repeats.positions.insert(head.into(), position);
        self.repeats.all.push(Repeat {
            head: head.into(),
            work,
            stream: found.stream,
            sort: Sort::of(kernel),
            next: position,
        });
        Some(position)
    }
}
