//! What is kept of one call.

use rustc_hash::FxHashMap;

use super::hazards::Hazards;
use super::measured::{Began, Later, Measured};
use super::phases::{Phase, PhaseFinder};
use super::row::Row;
use crate::{
    Bounds, Footprint, Gpu, Id, Mode, Name, Origin, Path, Readings, Samples, Span, Table, Work,
};

/// What the instances of one call agree in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallKey {
    pub program: Id<Name>,
    pub gpu: Option<Id<Gpu>>,
    pub name: Id<Name>,
    pub path: Path,
    pub mode: Mode,
    /// A fingerprint of the steps. It does not depend on the ids that a reader has given out.
    pub steps: [u64; 2],
    pub length: usize,
}

/// The instances of a call that share their process and origin.
#[derive(Debug)]
pub struct Cohort {
    pub origin: Id<Origin>,
    /// When the earliest of the instances began.
    pub began: Began,
    pub count: u64,
    /// Every distinct launch in them. Filled if [`Request::contents`](crate::Request) asks.
    pub launches: FxHashMap<Id<Work>, Launches>,
    /// The least and the most of each figure in one of them, filled likewise.
    pub footprint: Option<Box<Bounds<Footprint>>>,
    pub hazards: Option<Box<Hazards>>,
    /// The works of the steps, if [`Request::steady`](crate::Request) asks.
    pub works: Option<Box<StepWorks>>,
}

/// A work, with its step's position unless the call is too long for that.
pub type StepWork = (Option<u32>, Id<Work>);
/// How often each was done.
pub type StepWorks = FxHashMap<StepWork, u64>;

/// The works of some cohorts by position, with those that have none first. The sort is here, and not
/// with its caller, since an install from source optimises this crate for speed.
pub fn in_order(cohorts: &[&StepWorks]) -> Vec<(StepWork, u64)> {
    let all = cohorts.iter().copied().flatten();
    let mut all = Vec::from_iter(all.map(|(&work, &count)| (work, count)));
    all.sort_unstable_by_key(|&((position, work), _)| {
        position.map_or(0, |position| u64::from(position) + 1) << 32 | work.index() as u64
    });
    all.dedup_by(|(work, count), (first, sum)| {
        *sum += if work == first { *count } else { 0 };
        work == first
    });
    all
}

#[derive(Clone, Copy, Debug)]
pub struct Launches {
    /// A step that made one of them, from 0.
    pub position: usize,
    pub count: u64,
}

#[derive(Debug)]
pub struct CallData {
    pub key: CallKey,
    pub count: u64,
    /// The kernels of all its instances that the GPU timed.
    pub confirmed: u64,
    pub cohorts: Vec<Cohort>,
    pub first: Measured,
    pub later: Option<Box<Later>>,
    pub readings: Option<Box<Readings>>,
    /// The call's phases, if one process made it and it went through several.
    pub phases: Vec<Phase>,
    /// The finder lives from the second instance until [`Self::finish`]. Meanwhile `later` has only
    /// the open phase.
    finder: Option<Box<PhaseFinder>>,
    /// Some later instance has no span.
    has_untimed: bool,
}

impl CallData {
    /// A call of one instance, whose cohort is yet to be added.
    pub fn new(key: CallKey, first: Measured) -> Self {
        CallData {
            key,
            count: 1,
            confirmed: first.totals.confirmed,
            cohorts: Vec::new(),
            first,
            later: None,
            readings: None,
            phases: Vec::new(),
            finder: None,
            has_untimed: false,
        }
    }

    /// Adds an instance. What is left in `instance` is only good for its allocation.
    #[inline]
    pub fn add(&mut self, instance: &mut Measured, works: &Table<Work>) {
        let finder = self
            .finder
            .get_or_insert_with(|| PhaseFinder::new(&self.first).into());
        finder.add(instance, &self.first, &mut self.later, works);
        self.tally(instance, works);
    }

    /// Closes the last phase, once the call's process has been read.
    pub fn finish(&mut self, works: &Table<Work>) {
        self.settle();
        if let Some(finder) = self.finder.take() {
            self.phases = finder.finish(&self.first, &mut self.later, works);
            self.phases.retain(|_| self.key.length > 0);
        }
    }

    /// Takes back the rows that [`Self::tally`] may have left with other cores.
    fn settle(&mut self) {
        (self.later.iter_mut()).for_each(|later| drop(later.steps.settle()));
    }

    #[inline]
    fn tally(&mut self, instance: &mut Measured, works: &Table<Work>) {
        self.count += 1;
        self.confirmed += instance.totals.confirmed;
        if instance.began < self.first.began {
            std::mem::swap(&mut self.first, instance);
        }
        let later = self.add_later(instance, works);
        if let Some(usage) = &instance.usage {
            later.usage.inside.add(&usage.inside);
            later.usage.before.add(&usage.before);
        }
        if instance.times.host.is_some() {
            later.host_splits.add(instance.host_split);
        }
        if instance.times.span.is_some() {
            later.span_splits.add(instance.span_split);
        }
        (later.times).combine(
            &instance.times,
            #[inline(always)]
            |samples, &time| {
                if let Some(time) = time {
                    samples.add_within(time, Samples::EXACT)
                }
            },
        );
    }

    /// Adds later instances that are all like `instance`, which is untimed, but for their host time.
    pub fn add_alike(
        &mut self,
        instance: &mut Measured,
        host: &Samples,
        during: Span,
        works: &Table<Work>,
    ) {
        let finder = self
            .finder
            .get_or_insert_with(|| PhaseFinder::new(&self.first).into());
        finder.add_counted(during.start, during.end, host.count());
        self.count += host.count();
        instance.steps.multiply(host.count(), works);
        let times = &mut self.add_later(instance, works).times;
        times.host.merge(host);
        if let Some(queries) = instance.times.queries {
            (0..host.count()).for_each(|_| times.queries.add(queries));
        }
    }

    #[inline]
    fn add_later(&mut self, instance: &mut Measured, works: &Table<Work>) -> &mut Later {
        let steps = &mut instance.steps;
        // The time of a skipped launch is estimated from its own row, which must then have all others.
        self.has_untimed |= instance.times.span.is_none();
        match &mut self.later {
            Some(later) if self.has_untimed => later.steps.absorb(steps, works),
            Some(later) => later.steps.absorb_timed(steps, self.count, works),
            None => {}
        }
        self.later.get_or_insert_with(|| {
            Box::new(Later {
                steps: steps.take(),
                ..Later::default()
            })
        })
    }

    /// Takes in the same call from another process.
    pub fn merge(&mut self, mut other: CallData, works: &Table<Work>) {
        self.count += other.count - 1;
        self.confirmed += other.confirmed - other.first.totals.confirmed;
        self.phases.clear();
        self.has_untimed |= other.has_untimed;
        self.tally(&mut other.first, works);
        self.settle();
        Later::merge(&mut self.later, other.later, works);
        self.cohorts.append(&mut other.cohorts);
        self.add_readings(other.readings);
    }

    #[inline]
    pub fn add_readings(&mut self, readings: Option<Box<Readings>>) {
        if let Some(readings) = readings {
            if let Some(finder) = &mut self.finder {
                finder.readings.absorb((*readings).clone());
            }
            self.readings.get_or_insert_default().absorb(*readings);
        }
    }

    /// The first instance's rows, then those of the later ones.
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        let later = self.later.iter().flat_map(|later| later.steps.all_rows());
        self.first.steps.all_rows().chain(later)
    }
}
