//! What a trace means. The reader builds it, and the analyses and views read it.
//!
//! An *operation* is one launch, memset, copy or host wait that ran. An *instance* is one execution
//! of a call, and its operations are its *steps*. Instances that agree *fold* into a [`Call`], which
//! is all that a [`Trace`] has to keep: its size follows the distinct calls, not the launches.
//!
//! Times are nanoseconds since the trace began, with host and GPU on one axis.

#![forbid(unsafe_code)]

pub mod align;
mod call;
mod counters;
mod delay;
mod glob;
mod instance;
mod notes;
pub mod occupancy;
mod op;
mod origin;
mod problem;
mod process;
pub mod repeats;
mod request;
mod rows;
pub mod select;
mod sketch;
mod stats;
mod steps;
pub mod summary;
mod table;
mod totals;
mod work;

use std::rc::Rc;
use std::sync::Arc;

pub use call::Call;
pub use counters::{Counters, Reading, Readings, Watched};
pub use delay::{Delay, DelayCause, Delays, DelaysByCall};
pub use glob::Glob;
pub use instance::{Instance, InstanceData};
pub use notes::{Bystanders, Loop, Window};
pub use op::{Membership, Op, Operation, Site, Span, Watch};
pub use origin::{FoundBy, Lines, Mode, Origin, Path, PathNode, RawTitle, Source};
pub use problem::{FailedCall, Failure, Problem, ProblemKind};
pub use process::{Ending, Gpu, Module, Process, Range, Run, Timing};
pub use request::{Fold, Grouping, Request};
pub use rows::{Entry, Order, Rows};
pub use stats::{Bounds, Samples, Stats};
pub use steps::{Block, CallTimes, Step};
pub use summary::{Cohort, Summary};
pub use table::{Id, Interner, Table};
pub use totals::{KernelSummary, RangeTotals, Totals};
pub use work::{Cause, Code, Dim3, Direction, Fit, Kernel, Launch, Shape, SharedMode, Work};

/// A name from the traced program. It may hold anything, so views escape it.
pub type Text = Rc<str>;
/// The same where it crosses threads: the name of a call or of a range in a path.
pub type Name = Arc<str>;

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
    /// One for each model of GPU, and for each size of green context on it.
    pub gpus: Table<Gpu>,
    pub kernels: Table<Kernel>,
    pub totals: Totals,

    pub names: Table<Name>,
    pub paths: Table<PathNode>,
    pub sources: Table<Source>,
    pub origins: Table<Origin>,
    pub works: Table<Work>,
    /// One for each of [`Trace::kernels`].
    pub codes: Vec<Code>,
    pub delays: DelaysByCall,
    pub summary: Summary,
    pub window: Window,
    pub bystanders: Bystanders,
    /// The driver calls that failed, in order of their first failure.
    pub failed_calls: Vec<FailedCall>,
    /// The options that changed how its calls were found.
    pub grouping: Grouping,
    /// Some kernel has no time on purpose: sampling passed over it, or counters slowed it.
    pub skips_times: bool,
}

impl Trace {
    /// Whether the counts are known to be exact.
    pub fn is_complete(&self) -> bool {
        self.problems.iter().all(|problem| !problem.affects_counts)
    }

    /// Whether the program failed, or its counts are not exact.
    pub fn is_faulty(&self) -> bool {
        let has_failed = |problem: &Problem| {
            matches!(
                problem.kind,
                ProblemKind::DeviceFault | ProblemKind::Crashed
            )
        };
        let ending = match &self.run {
            Some(run) => run.ending.is_failure(),
            None => self
                .processes
                .values()
                .iter()
                .any(|process| process.ending.is_failure()),
        };
        ending || !self.is_complete() || self.problems.iter().any(has_failed)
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
        self.summary.calls.ids().map(|id| Call::new(self, id))
    }

    pub fn instance_count(&self) -> usize {
        self.calls().map(Call::count).sum::<u64>() as usize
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

    /// A GPU's name, with its SMs if it is a green context's share of one.
    pub fn gpu_label(&self, gpu: &Gpu) -> String {
        let is_whole = |other: &Gpu| other.name == gpu.name && other.limits.sms > gpu.limits.sms;
        match self.gpus.values().iter().any(is_whole) {
            true => format!("{} SMs of {}", gpu.limits.sms, gpu.name),
            false => gpu.name.clone(),
        }
    }

    /// The names of the ranges in a path, outermost first.
    pub fn path_names(&self, path: Path) -> Vec<&str> {
        PathNode::names(path, &self.paths, &self.names)
    }

    /// `path › name`
    pub fn title(&self, origin: &Origin) -> String {
        origin.title(&self.paths, &self.names)
    }

    /// The place in the user's code that made the instances of this origin.
    pub fn source(&self, origin: &Origin) -> Option<&Source> {
        origin.source.map(|source| &self.sources[source])
    }
}
