//! What is measured of one instance, and of all the later instances of a call.

use super::sequence::Sequence;
use super::usage::UsageTally;
use crate::account::Splits;
use crate::work::volume;
use crate::{
    Dim3, HostPart, HostSplit, Id, InAndBefore, Process, Samples, Source, SpanPart, SpanSplit,
    Stats, Table, Totals, Usage, Work,
};

/// When an instance's first operation was submitted. No two instances have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Began {
    pub time: u64,
    pub process: Id<Process>,
    /// The instance's number among the process's instances.
    pub number: u64,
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
    /// The time that its steps would take one after another, less the time that they took.
    pub overlap: T,
    /// The least that [`SpanPart::HostLate`] would be without the tracer.
    pub late_untraced: T,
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
            overlap: change(self.overlap),
            late_untraced: change(self.late_untraced),
            quickest_launch: change(self.quickest_launch),
        }
    }

    #[inline]
    pub(super) fn combine<U>(&mut self, other: &Measures<U>, mut combine: impl FnMut(&mut T, &U)) {
        combine(&mut self.host, &other.host);
        combine(&mut self.span, &other.span);
        combine(&mut self.uncovered, &other.uncovered);
        combine(&mut self.busy, &other.busy);
        combine(&mut self.waits, &other.waits);
        combine(&mut self.queries, &other.queries);
        combine(&mut self.overlap, &other.overlap);
        combine(&mut self.late_untraced, &other.late_untraced);
        combine(&mut self.quickest_launch, &other.quickest_launch);
    }
}

/// One finished instance.
#[derive(Clone, Debug)]
pub struct Measured {
    pub began: Began,
    pub totals: Totals,
    pub times: Measures<Option<u64>>,
    /// The two splits have a meaning where the host time and the span are known.
    pub host_split: HostSplit,
    pub span_split: SpanSplit,
    pub steps: Sequence,
    pub setting: Setting,
    /// What its process had submitted before it.
    pub submitted: Submitted,
    /// The line of each step, as far as any has one.
    pub sources: Vec<Option<Id<Source>>>,
    pub usage: Option<Box<InAndBefore<Usage>>>,
}

impl Measured {
    /// Copies the instance, and moves its steps to the copy.
    pub fn take(&mut self) -> Self {
        let steps = self.steps.take();
        Measured {
            steps,
            ..self.clone()
        }
    }

    /// Summarises one of the measures over a first instance and the later ones.
    pub(crate) fn stats(
        first: Option<&Measured>,
        later: Option<&Later>,
        pick: fn(&Measures<Samples>) -> &Samples,
    ) -> Option<Stats> {
        let none = Measures::default();
        let first = first.map(|first| first.times.map(Samples::from_iter));
        let later = later.map_or(&none, |later| &later.times);
        Stats::apart(pick(first.as_ref().unwrap_or(&none)), pick(later))
    }

    pub(super) fn submitted_after(&self) -> Submitted {
        Submitted {
            kernels: self.submitted.kernels + self.totals.kernels,
            transfers: self.submitted.transfers + self.totals.memsets + self.totals.copies,
        }
    }
}

/// All instances of a call but the first, which pays for loading code and warming caches.
#[derive(Debug, Default)]
pub struct Later {
    pub times: Measures<Samples>,
    pub host_splits: Splits<HostPart>,
    pub span_splits: Splits<SpanPart>,
    pub usage: InAndBefore<UsageTally>,
    pub steps: Sequence,
}

impl Later {
    pub(super) fn merge(
        into: &mut Option<Box<Later>>,
        other: Option<Box<Later>>,
        works: &Table<Work>,
    ) {
        match (into, other) {
            (Some(into), Some(other)) => {
                into.steps.absorb(&other.steps, works);
                into.times.combine(&other.times, Samples::merge);
                into.host_splits.merge(&other.host_splits);
                into.span_splits.merge(&other.span_splits);
                into.usage.inside.merge(&other.usage.inside);
                into.usage.before.merge(&other.usage.before);
            }
            (into @ None, other) => *into = other,
            (Some(_), None) => {}
        }
    }
}

/// The grids of an instance's kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grids {
    fingerprint: u64,
    pub largest: Dim3,
    most_blocks: u64,
}

impl Grids {
    pub fn of(grid @ [x, y, z]: Dim3) -> Self {
        Grids {
            fingerprint: u64::from(x) ^ u64::from(y) << 32 ^ u64::from(z) << 48,
            largest: grid,
            most_blocks: volume(grid),
        }
    }

    /// Adds the grid of the next kernel.
    #[inline]
    pub fn add(&mut self, next: &Grids) {
        let mixed = self.fingerprint.rotate_left(23) ^ next.fingerprint;
        self.fingerprint = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if next.most_blocks > self.most_blocks {
            (self.largest, self.most_blocks) = (next.largest, next.most_blocks);
        }
    }
}

/// What all instances of a phase have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// The stream of a direct call's first operation.
    pub stream: Option<u32>,
    pub grids: Grids,
}

/// A count of the work that a process has given the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Submitted {
    pub kernels: u64,
    pub transfers: u64,
}
