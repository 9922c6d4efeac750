//! What a trace means: operations, the call instances that they belong to, and the calls that
//! those fold into. [`crate::read`] builds it, and views read it.
//!
//! Times are nanoseconds since the trace began, with host and GPU on one axis.

mod call;
mod op;
mod problem;
mod process;
mod stats;
mod steps;
mod table;
mod totals;
mod work;

use std::rc::Rc;

pub use call::{Call, FoundBy, Instance, Mode, Source};
pub(crate) use call::{CallData, InstanceData, Origin, Path, PathNode};
pub(crate) use op::{Nanos, OpData, Site};
pub use op::{Op, Span};
pub use problem::{Problem, ProblemKind};
pub use process::{Ending, Gpu, Module, Process, Range, Run, Timing};
pub use stats::{Bounds, Stats};
pub(crate) use steps::Walk;
pub use steps::{Block, CallTimes, Step};
pub(crate) use table::Interner;
pub use table::{Id, Table};
pub use totals::{KernelSummary, RangeTotals, Totals};
pub use work::{Cause, Dim3, Direction, Fit, Kernel, Launch, Shape, Work};

/// A name from the traced program. It may hold anything, so views escape it.
pub type Text = Rc<str>;

/// Between the ranges of a path, and before a call's name.
pub const PATH_SEPARATOR: &str = " › ";

#[derive(Debug, Default)]
pub struct Trace {
    /// The command that was run, if `launchtrace` started it.
    pub run: Option<Run>,
    /// `KEY=VALUE` pairs.
    pub tags: Vec<(String, String)>,
    /// The processes that started CUDA, or tried to, in the order in which they began.
    pub processes: Table<Process>,
    pub problems: Vec<Problem>,
    /// One for each model of GPU.
    pub gpus: Table<Gpu>,
    pub kernels: Table<Kernel>,
    /// Every NVTX range, if [`Options::keep_ranges`](crate::read::Options) asked for them.
    pub ranges: Vec<Range>,
    pub totals: Totals,

    pub(crate) texts: Table<Text>,
    pub(crate) paths: Table<PathNode>,
    pub(crate) works: Table<Work>,
    pub(crate) sites: Table<Site>,
    pub(crate) origins: Table<Origin>,
    pub(crate) ops: Table<OpData>,
    pub(crate) instances: Table<InstanceData>,
    /// The operations of all instances, one instance after another.
    pub(crate) members: Vec<Id<OpData>>,
    pub(crate) calls: Table<CallData>,
}

impl Trace {
    /// Whether the counts are known to be exact.
    pub fn is_complete(&self) -> bool {
        self.problems.iter().all(|problem| !problem.affects_counts)
    }

    pub fn is_process_complete(&self, process: Id<Process>) -> bool {
        let concerns = |problem: &&Problem| problem.process.is_none_or(|only| only == process);
        self.problems
            .iter()
            .filter(concerns)
            .all(|problem| !problem.affects_counts)
    }

    /// The folded calls, in order of their first instance.
    pub fn calls(&self) -> impl ExactSizeIterator<Item = Call<'_>> {
        self.calls.ids().map(|id| Call::new(self, id))
    }

    /// Every operation, in no promised order.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = Op<'_>> {
        self.ops.ids().map(|id| Op::new(self, id))
    }

    /// Every operation, in the order in which the host submitted them.
    pub fn ops_in_order(&self) -> impl ExactSizeIterator<Item = Op<'_>> + DoubleEndedIterator {
        let mut ids: Vec<_> = self.ops.ids().collect();
        ids.sort_unstable_by_key(|&id| (self.ops[id].host_start, id));
        ids.into_iter().map(|id| Op::new(self, id))
    }

    /// The distinct programs, for a heading.
    pub fn programs(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self
            .processes
            .values()
            .iter()
            .map(|process| &*process.program)
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The names of the ranges in a path, outermost first.
    pub(crate) fn path_names(&self, path: Path) -> Vec<&str> {
        PathNode::names(path, &self.paths, &self.texts)
    }
}
