//! What a reader is asked for.

use super::Glob;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Ranges and functions that are calls, before any other rule.
    pub calls: Vec<Glob>,
    /// Instances fold only if their grids and byte counts agree too.
    pub split: bool,
    /// Fill [`Trace::ranges`](super::Trace::ranges).
    pub keep_ranges: bool,
}

/// What must agree, step for step, for two instances to fold into one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Fold {
    /// The [`Shape`](super::Shape).
    #[default]
    Shapes,
    /// Also a launch's cluster, and whether it is cooperative or programmatic.
    Attributes,
    /// Also those, and a launch's grid, registers, shared memory and local memory.
    Launches,
    /// The shape, a launch's grid and dynamic shared memory, and the size of a memset or copy.
    Sizes,
}

/// What changes the calls, apart from the choice of ranges and functions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Grouping {
    /// The ranges that match one of these are one range, named by it.
    pub merge: Vec<Glob>,
    /// Only what lies between `cudaProfilerStart` and `cudaProfilerStop` is part of a call.
    pub profiler_window: bool,
}

/// Which rules find the calls. The earlier ones explain why an older snapshot lists other calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Edition {
    #[default]
    Current,
    /// Without tests as paths, operators, jitted functions and normalised names, and with a kernel
    /// template's stub taken for its launcher. It is coarser or finer, but never wrong.
    Unrefined,
    /// Also without work for other threads, and turns beside pending work.
    Uncorrected,
}

/// How to group and fold a trace, and which of the summary's costlier parts to fill.
#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    /// Ranges and functions that are calls, before any other rule.
    pub calls: Vec<Glob>,
    pub grouping: Grouping,
    pub edition: Edition,
    /// Keep the names that were merged or lost a counter, for rows. Their number may follow the launches.
    pub raw_names: bool,
    /// Total the host waits by call even where there are no stacks to give their lines.
    pub waits: bool,
    pub fold: Fold,
    /// In a process with several threads, group unmarked work in a way that no schedule changes: a
    /// group ends only at its own thread's next wait or marked operation. What a thread never waits
    /// for may be its share of a pool's tasks, so each of those steps is a call of its own.
    pub schedule_free: bool,
    /// Fill [`Cohort::launches`](super::Cohort) and [`Trace::range_contents`](super::Trace).
    pub contents: bool,
    /// This many first instances of each cohort are cohorts of their own, so that they can be
    /// passed over.
    pub warm_ups: u64,
}

impl From<&Options> for Request {
    fn from(options: &Options) -> Self {
        Request {
            calls: options.calls.clone(),
            fold: if options.split {
                Fold::Sizes
            } else {
                Fold::Shapes
            },
            ..Request::default()
        }
    }
}
