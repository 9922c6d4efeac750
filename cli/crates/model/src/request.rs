//! What a reader is asked for.

use super::Glob;
use crate::select::Selection;

/// What must agree, step for step, for two instances to fold into one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fold {
    /// The [`Shape`](super::Shape), and whether a launch is programmatic.
    #[default]
    Shapes,
    /// Those, a launch's cluster, whether it is cooperative, and whether a copy is pageable.
    Attributes,
    /// The attributes, and a launch's grid, registers, shared memory and local memory.
    Launches,
    /// The shape, a launch's grid and dynamic shared memory, and the size of a memset or copy.
    Sizes,
}

/// What changes the calls, apart from the choice of ranges and functions.
#[derive(Clone, Debug, Default)]
pub struct Grouping {
    /// The ranges that match one of these are one range, named by it.
    pub merge: Vec<Glob>,
    /// Only what lies between `cudaProfilerStart` and `cudaProfilerStop` is part of a call.
    pub profiler_window: bool,
}

/// How to group and fold a trace, and which of the summary's costlier parts to fill.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Ranges and functions that are calls, before any other rule.
    pub calls: Vec<Glob>,
    pub grouping: Grouping,
    /// Keep the names that were merged or lost a counter, for rows. Their number may follow the launches.
    pub raw_names: bool,
    /// Total the host waits by call even where there are no stacks to give their lines.
    pub waits: bool,
    pub fold: Fold,
    /// Fill [`Cohort::launches`](super::Cohort) and [`Summary::range_contents`](super::Summary).
    pub contents: bool,
    /// Fill what a stable snapshot of these calls needs.
    pub steady: Option<Selection>,
    /// This many first instances of each cohort are cohorts of their own, so that they can be
    /// passed over.
    pub warm_ups: u64,
}
