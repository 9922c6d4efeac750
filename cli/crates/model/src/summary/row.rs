//! The executions of one step.

use crate::work::volume;
use crate::{Bounds, Dim3, Id, Placement, Samples, Table, Work};

/// An optional number of nanoseconds, in half the room of an `Option`. No time in a trace is the largest number.
#[derive(Clone, Copy, Debug)]
pub struct Time(u64);

impl Time {
    #[inline]
    pub fn new(value: Option<u64>) -> Self {
        Time(value.unwrap_or(u64::MAX))
    }

    #[inline]
    pub fn get(self) -> Option<u64> {
        (self.0 != u64::MAX).then_some(self.0)
    }
}

/// One execution. The fields mean what those of [`Step`](crate::Step) do.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub work: Id<Work>,
    pub placement: Id<Placement>,
    pub time: Time,
    pub gap: Time,
    pub offset: Time,
    pub gap_holds_untimed: bool,
    /// The execution has no time on purpose.
    pub is_skipped: bool,
}

/// What follows the data, and so may vary between executions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sizes {
    pub grids: Option<Bounds<Dim3>>,
    pub bytes: Option<Bounds<u64>>,
    pub shared: Option<Bounds<u64>>,
}

impl Sizes {
    fn widen(&mut self, work: &Work) {
        if let Some(launch) = work.launch() {
            Bounds::widen(&mut self.grids, launch.grid, volume);
            if let Some(shared) = launch.shared() {
                Bounds::widen(&mut self.shared, shared.into(), |bytes| bytes);
            }
        }
        if let Some(bytes) = work.bytes() {
            Bounds::widen(&mut self.bytes, bytes, |bytes| bytes);
        }
    }

    pub fn join(&mut self, other: &Sizes) {
        Bounds::join(&mut self.grids, other.grids, volume);
        Bounds::join(&mut self.bytes, other.bytes, |bytes| bytes);
        Bounds::join(&mut self.shared, other.shared, |bytes| bytes);
    }
}

/// Any number of executions.
#[derive(Clone, Debug)]
pub struct Tally {
    /// What the first execution did.
    pub work: Id<Work>,
    pub placement: Id<Placement>,
    pub executions: u64,
    /// The executions that lack a time by accident or for lack of timing, and those skipped on purpose.
    pub untimed: u64,
    pub skipped: u64,
    pub time: Samples,
    pub gap: Samples,
    pub offset: Samples,
    pub gap_holds_untimed: bool,
    pub sizes: Sizes,
    /// The last work that was taken into the sizes.
    sized: Option<Id<Work>>,
}

impl Tally {
    /// A tally of no execution yet, for the step of this row.
    pub fn new(row: &Row) -> Self {
        Tally {
            work: row.work(),
            placement: row.placement(),
            executions: 0,
            untimed: 0,
            skipped: 0,
            time: Samples::default(),
            gap: Samples::default(),
            offset: Samples::default(),
            gap_holds_untimed: false,
            sizes: Sizes::default(),
            sized: None,
        }
    }

    /// `exact` is the most samples to keep as they are.
    #[inline(always)]
    pub fn add(&mut self, row: &Row, exact: usize, works: &Table<Work>) {
        self.add_without_offset(row, exact, works);
        match row {
            Row::One(sample) => {
                if let Some(offset) = sample.offset.get() {
                    self.offset.add_within(offset, exact);
                }
            }
            Row::Many(other) => self.offset.merge_within(&other.offset, exact),
        }
    }

    #[inline(always)]
    pub fn add_without_offset(&mut self, row: &Row, exact: usize, works: &Table<Work>) {
        match row {
            Row::One(sample) => self.add_sample(sample, exact, works),
            Row::Many(other) => self.merge(other, exact),
        }
    }

    #[inline(always)]
    fn add_sample(&mut self, sample: &Sample, exact: usize, works: &Table<Work>) {
        if Some(sample.work) != self.sized {
            self.sizes.widen(&works[sample.work]);
            self.sized = Some(sample.work);
        }
        self.executions += 1;
        match sample.time.get() {
            Some(time) => self.time.add_within(time, exact),
            None if sample.is_skipped => self.skipped += 1,
            None => self.untimed += 1,
        }
        if let Some(gap) = sample.gap.get() {
            self.gap.add_within(gap, exact);
        }
        self.gap_holds_untimed |= sample.gap_holds_untimed;
    }

    fn merge(&mut self, other: &Tally, exact: usize) {
        self.executions += other.executions;
        self.untimed += other.untimed;
        self.skipped += other.skipped;
        self.time.merge_within(&other.time, exact);
        self.gap.merge_within(&other.gap, exact);
        self.gap_holds_untimed |= other.gap_holds_untimed;
        if self.sizes != other.sizes {
            self.sizes.join(&other.sizes);
        }
    }
}

/// The executions of one step. Most steps of a call that runs once need no more than the one.
#[derive(Clone, Debug)]
pub enum Row {
    One(Sample),
    Many(Box<Tally>),
}

impl Row {
    /// What the step's first execution did.
    #[inline]
    pub fn work(&self) -> Id<Work> {
        match self {
            Row::One(sample) => sample.work,
            Row::Many(tally) => tally.work,
        }
    }

    #[inline]
    pub fn placement(&self) -> Id<Placement> {
        match self {
            Row::One(sample) => sample.placement,
            Row::Many(tally) => tally.placement,
        }
    }

    pub fn ids_mut(&mut self) -> (&mut Id<Work>, &mut Id<Placement>) {
        match self {
            Row::One(sample) => (&mut sample.work, &mut sample.placement),
            Row::Many(tally) => {
                tally.sized = None;
                (&mut tally.work, &mut tally.placement)
            }
        }
    }

    pub fn executions(&self) -> u64 {
        match self {
            Row::One(_) => 1,
            Row::Many(tally) => tally.executions,
        }
    }

    pub fn skipped(&self) -> u64 {
        match self {
            Row::One(sample) => sample.is_skipped.into(),
            Row::Many(tally) => tally.skipped,
        }
    }

    /// Each skipped execution counts as the mean of the timed ones.
    pub fn total_time(&self) -> Option<u64> {
        match self {
            Row::One(sample) => sample.time.get(),
            Row::Many(tally) => {
                let skipped = tally.time.estimate(tally.skipped);
                Some(tally.time.sum()?.saturating_add(skipped))
            }
        }
    }

    /// Keeps only what a kernel's own record says, which a pause before or after it cannot change.
    pub fn forget_surroundings(&mut self, is_wait: bool) {
        self.forget_offset();
        match self {
            Row::One(sample) => {
                (sample.gap, sample.gap_holds_untimed) = (Time::new(None), false);
                if is_wait {
                    (sample.time, sample.is_skipped) = (Time::new(None), true);
                }
            }
            Row::Many(tally) => {
                (tally.gap, tally.gap_holds_untimed) = (Samples::default(), false);
                if is_wait {
                    tally.skipped += std::mem::take(&mut tally.time).count();
                }
            }
        }
    }

    pub fn add_times_to(&self, samples: &mut Samples) {
        match self {
            Row::One(sample) => samples.extend(sample.time.get()),
            Row::Many(tally) => samples.merge(&tally.time),
        }
    }

    pub fn forget_offset(&mut self) {
        match self {
            Row::One(sample) => sample.offset = Time::new(None),
            Row::Many(tally) => tally.offset = Samples::default(),
        }
    }

    /// The row's executions as a tally, to which more can be added.
    #[inline(always)]
    pub fn tally(&mut self, works: &Table<Work>) -> &mut Tally {
        if matches!(self, Row::One(_)) {
            self.grow(works);
        }
        match self {
            Row::Many(tally) => tally,
            Row::One(_) => unreachable!("it has just been replaced"),
        }
    }

    #[inline(never)]
    fn grow(&mut self, works: &Table<Work>) {
        let mut tally = Box::new(Tally::new(self));
        tally.add(self, Samples::EXACT, works);
        *self = Row::Many(tally);
    }
}
