//! What is kept of a trace's instances once they have folded.
//!
//! A summary owns its data. Each process is summarised on its own, and the summaries are merged.

mod busy;
mod phases;
mod row;
mod sequence;

use std::cmp::Reverse;

pub use busy::Busy;
use phases::PhaseFinder;
pub use phases::{Grids, Phase, Setting, Submitted};
pub use row::{Row, Sample, Tally, Time};
use rustc_hash::FxHashMap;
pub use sequence::{LoopBuilder, Sequence};

use super::{
    Cause, Gpu, Id, Lines, Loop, Mode, Name, Operation, Origin, Path, PathNode, Process, Readings,
    Samples, Shape, Source, Span, Table, Totals, Work,
};

#[derive(Debug, Default)]
pub struct Summary {
    pub calls: Table<CallData>,
    pub call_ids: FxHashMap<CallKey, Id<CallData>>,
    pub loose_waits: Vec<LooseWaits>,
    /// Filled for the processes that have stacks, or if [`Request::waits`](super::Request) asks.
    pub waits_by_line: Vec<LineWaits>,
    /// At most one for each process.
    pub loops: Vec<Loop>,
    /// Filled if [`Request::contents`](super::Request) asks.
    pub range_contents: Vec<RangeContents>,
    /// Filled for the processes that may have crashed.
    pub last_launches: Vec<LastLaunches>,
}

/// What the instances of one call agree in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// When an instance's first operation was submitted. No two instances have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Began {
    pub time: u64,
    pub process: Id<Process>,
    /// Its number among the process's instances.
    pub number: u64,
}

/// The instances of a call that share their process and origin.
#[derive(Clone, Debug)]
pub struct Cohort {
    pub origin: Id<Origin>,
    /// Of the earliest.
    pub began: Began,
    pub count: u64,
    /// Every distinct launch in them. Filled if [`Request::contents`](super::Request) asks.
    pub launches: FxHashMap<Id<Work>, Launches>,
}

#[derive(Clone, Copy, Debug)]
pub struct Launches {
    /// A step that made one of them, from 0.
    pub position: usize,
    pub count: u64,
}

/// One value of `T` for each thing that is measured of a whole instance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measures<T> {
    pub host: T,
    pub span: T,
    /// The most that the untimed memsets and copies outside the span may add to it.
    pub uncovered: T,
    pub busy: T,
    pub waits: T,
    pub queries: T,
    /// The shortest driver call that launched a kernel. It tells how fast the host was running.
    pub quickest_launch: T,
}

impl<T> Measures<T> {
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Measures<U> {
        Measures {
            host: change(self.host),
            span: change(self.span),
            uncovered: change(self.uncovered),
            busy: change(self.busy),
            waits: change(self.waits),
            queries: change(self.queries),
            quickest_launch: change(self.quickest_launch),
        }
    }

    #[inline]
    fn combine<U>(&mut self, other: &Measures<U>, mut combine: impl FnMut(&mut T, &U)) {
        combine(&mut self.host, &other.host);
        combine(&mut self.span, &other.span);
        combine(&mut self.uncovered, &other.uncovered);
        combine(&mut self.busy, &other.busy);
        combine(&mut self.waits, &other.waits);
        combine(&mut self.queries, &other.queries);
        combine(&mut self.quickest_launch, &other.quickest_launch);
    }
}

/// One finished instance.
#[derive(Clone, Debug)]
pub struct Measured {
    pub began: Began,
    pub totals: Totals,
    pub times: Measures<Option<u64>>,
    pub steps: Sequence,
    pub setting: Setting,
    /// What its process had submitted before it.
    pub submitted: Submitted,
    /// The line of each step, as far as any has one.
    pub sources: Vec<Option<Id<Source>>>,
}

impl Measured {
    fn submitted_after(&self) -> Submitted {
        Submitted {
            kernels: self.submitted.kernels + self.totals.kernels,
            transfers: self.submitted.transfers + self.totals.memsets + self.totals.copies,
        }
    }
}

/// All instances of a call but the first, which pays for loading code and warming caches.
#[derive(Debug)]
pub struct Later {
    pub times: Measures<Samples>,
    pub steps: Sequence,
}

impl Later {
    fn merge(into: &mut Option<Box<Later>>, other: Option<Box<Later>>, works: &Table<Work>) {
        match (into, other) {
            (Some(into), Some(other)) => {
                into.steps.absorb(&other.steps, works);
                into.times.combine(&other.times, Samples::merge);
            }
            (into @ None, other) => *into = other,
            (Some(_), None) => {}
        }
    }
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
    /// Empty unless one process made the call, and it went through several.
    pub phases: Vec<Phase>,
    /// Present from the second instance until [`Self::finish`]. `later` then has only the open phase.
    finder: Option<Box<PhaseFinder>>,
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

    /// To be called once its process has been read.
    pub fn finish(&mut self, works: &Table<Work>) {
        if let Some(finder) = self.finder.take() {
            self.phases = finder.finish(&self.first, &mut self.later, works);
        }
    }

    #[inline]
    fn tally(&mut self, instance: &mut Measured, works: &Table<Work>) {
        self.count += 1;
        self.confirmed += instance.totals.confirmed;
        if instance.began < self.first.began {
            std::mem::swap(&mut self.first, instance);
        }
        let times = &mut self.add_later(&instance.steps, works).times;
        times.combine(&instance.times, |samples, time| {
            time.iter().for_each(|&time| samples.add(time));
        });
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
        let times = &mut self.add_later(&instance.steps, works).times;
        times.host.merge(host);
        if let Some(queries) = instance.times.queries {
            (0..host.count()).for_each(|_| times.queries.add(queries));
        }
    }

    #[inline]
    fn add_later(&mut self, steps: &Sequence, works: &Table<Work>) -> &mut Later {
        if let Some(later) = &mut self.later {
            later.steps.absorb(steps, works);
        }
        self.later.get_or_insert_with(|| {
            Box::new(Later {
                times: Measures::default(),
                steps: steps.clone(),
            })
        })
    }

    /// Takes in the same call from another process.
    pub fn merge(&mut self, mut other: CallData, works: &Table<Work>) {
        self.count += other.count - 1;
        self.confirmed += other.confirmed - other.first.totals.confirmed;
        self.phases.clear();
        self.tally(&mut other.first, works);
        Later::merge(&mut self.later, other.later, works);
        self.cohorts.append(&mut other.cohorts);
        self.add_readings(other.readings);
    }

    #[inline]
    pub fn add_readings(&mut self, readings: Option<Box<Readings>>) {
        if let Some(readings) = readings {
            self.readings.get_or_insert_default().absorb(*readings);
        }
    }

    /// The first instance's rows, then those of the later ones.
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        let later = self.later.iter().flat_map(|later| later.steps.rows());
        self.first.steps.rows().iter().chain(later)
    }
}

impl Summary {
    /// The loop that launches the most kernels.
    pub fn main_loop(&self) -> Option<&Loop> {
        self.loops
            .iter()
            .max_by_key(|found| found.turns * found.kernels)
    }

    /// Takes in another process's summary, whose ids are this one's.
    pub fn merge(&mut self, mut other: Summary, works: &Table<Work>) {
        for call in other.calls.into_values() {
            match self.call_ids.get(&call.key) {
                Some(&known) => self.calls[known].merge(call, works),
                None => drop(self.call_ids.insert(call.key, self.calls.push(call))),
            }
        }
        self.loose_waits.append(&mut other.loose_waits);
        self.waits_by_line.append(&mut other.waits_by_line);
        self.loops.append(&mut other.loops);
        self.range_contents.append(&mut other.range_contents);
        self.last_launches.append(&mut other.last_launches);
    }

    /// Puts the calls and their cohorts in order of time.
    pub fn sort(&mut self) {
        let mut calls = std::mem::take(&mut self.calls).into_values();
        calls.sort_by_cached_key(|call| call.first.began);
        for call in &mut calls {
            call.cohorts.sort_unstable_by_key(|cohort| cohort.began);
        }
        self.calls = calls.into_iter().collect();
        let keys = self.calls.values().iter().map(|call| call.key);
        self.call_ids = keys.zip(self.calls.ids()).collect();
    }
}

/// Host waits that are part of no call, and alike.
#[derive(Clone, Debug)]
pub struct LooseWaits {
    pub process: Id<Process>,
    pub wait: LooseWait,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LooseWait {
    pub work: Id<Work>,
    /// The call that its thread last submitted work for.
    pub after: Option<Id<Origin>>,
    /// How many such waits the thread had made since that call, up to [`Self::MAX_EARLIER`].
    pub earlier: u32,
    /// Whether no call follows it on its thread.
    pub trailing: bool,
    pub source: Option<Id<Source>>,
}

impl LooseWait {
    pub const MAX_EARLIER: u32 = 1000;
}

/// The host waits of one line.
#[derive(Clone, Debug)]
pub struct LineWaits {
    pub place: WaitPlace,
    pub times: Samples,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WaitPlace {
    pub lines: Lines,
    pub cause: Cause,
    pub call: Option<Id<Origin>>,
}

/// The instances of a range that held the same operations, counting those of nested calls and of
/// the graphs that were launched inside it.
#[derive(Clone, Debug)]
pub struct RangeContents {
    pub process: Id<Process>,
    pub range: RangeInstance,
    /// When the earliest was opened or, in a replay, launched.
    pub began: u64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RangeInstance {
    /// The range's name and the path around it.
    pub node: Id<PathNode>,
    /// `Replay` for a range that was open at a capture, each time that the graph runs.
    pub mode: Mode,
    pub launched_from: Path,
    /// How often each shape occurs in one instance. It is not empty.
    pub contents: Vec<(Shape, u64)>,
}

/// The last kernels that a process submitted to a stream, the earliest first.
#[derive(Clone, Debug, Default)]
pub struct LastLaunches(pub Vec<LastLaunch>);

#[derive(Clone, Copy, Debug)]
pub struct LastLaunch {
    pub op: Operation,
    /// The operation's number in its process, which tells apart those of one graph launch.
    pub number: u64,
    pub origin: Id<Origin>,
}

impl LastLaunches {
    pub const KEPT: usize = 3;

    pub fn add(&mut self, launch: LastLaunch) {
        let order = |launch: &LastLaunch| Reverse((launch.op.host.start, launch.number));
        let position = self
            .0
            .partition_point(|other| order(other) > order(&launch));
        self.0.insert(position, launch);
        if self.0.len() > Self::KEPT {
            self.0.remove(0);
        }
    }
}
