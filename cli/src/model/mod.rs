//! What a trace means. [`crate::read`] builds it, and the analyses and views read it.
//!
//! An *operation* is one launch, memset, copy or host wait that ran. An *instance* is one execution
//! of a call, and its operations are its *steps*. Instances that agree *fold* into a [`Call`], which
//! is all that a [`Trace`] has to keep: its size follows the distinct calls, not the launches.
//!
//! Times are nanoseconds since the trace began, with host and GPU on one axis.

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
mod sketch;
mod stats;
mod steps;
pub(crate) mod summary;
mod table;
mod totals;
mod whole;
mod work;

use std::rc::Rc;
use std::sync::Arc;

pub use call::Call;
pub(crate) use counters::{Counters, Reading, Readings, Watched};
pub(crate) use delay::{Delay, DelayCause, Delays, DelaysByCall};
pub use glob::Glob;
pub use instance::Instance;
pub(crate) use instance::InstanceData;
pub(crate) use notes::{Bystanders, Loop, Window};
pub(crate) use op::{Membership, Operation, Site, Watch};
pub use op::{Op, Span};
pub use origin::{FoundBy, Mode, Source};
pub(crate) use origin::{Lines, Origin, Path, PathNode, RawTitle};
pub(crate) use problem::{FailedCall, Failure};
pub use problem::{Problem, ProblemKind};
pub use process::{Ending, Gpu, Module, Process, Range, Run, Timing};
pub use request::Options;
pub(crate) use request::{Edition, Fold, Grouping, Request};
pub(crate) use stats::Samples;
pub use stats::{Bounds, Stats};
pub use steps::{Block, CallTimes, Step};
pub(crate) use summary::{Cohort, Summary};
pub(crate) use table::Interner;
pub use table::{Id, Table};
pub use totals::{KernelSummary, RangeTotals, Totals};
pub(crate) use whole::Whole;
pub(crate) use work::Code;
pub use work::{Cause, Dim3, Direction, Fit, Kernel, Launch, Shape, SharedMode, Work};

/// A name from the traced program. It may hold anything, so views escape it.
pub type Text = Rc<str>;
/// The same where it crosses threads: the name of a call or of a range in a path.
pub(crate) type Name = Arc<str>;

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
    /// Every NVTX range, if [`Options::keep_ranges`] asked for them.
    pub ranges: Vec<Range>,
    pub totals: Totals,

    pub(crate) names: Table<Name>,
    pub(crate) paths: Table<PathNode>,
    pub(crate) sources: Table<Source>,
    pub(crate) origins: Table<Origin>,
    pub(crate) works: Table<Work>,
    /// One for each of [`Trace::kernels`].
    pub(crate) codes: Vec<Code>,
    pub(crate) delays: DelaysByCall,
    pub(crate) summary: Summary,
    pub(crate) window: Window,
    pub(crate) bystanders: Bystanders,
    /// The driver calls that failed, in order of their first failure.
    pub(crate) failed_calls: Vec<FailedCall>,
    pub(crate) provenance: Provenance,
    /// Every operation. Only [`crate::read::open`] and [`crate::read::from_source`] keep them.
    pub(crate) whole: Option<Whole>,
}

/// What it takes to read a trace again, for its rows or with another request.
#[derive(Debug, Default)]
pub(crate) struct Provenance {
    pub source: Arc<launchtrace_format::source::Source>,
    pub request: Request,
    /// The wall clock at time 0.
    pub epoch: u64,
    /// One for each of [`Trace::processes`].
    pub processes: Vec<ProcessProvenance>,
    /// Some kernel has no time on purpose: sampling passed over it, or counters slowed it.
    pub skips_times: bool,
}

/// Unmarked work that a loop left behind, by its stream and the times at which it was submitted.
pub(crate) type Strays = rustc_hash::FxHashMap<u32, Span>;

#[derive(Clone, Debug)]
pub(crate) struct ProcessProvenance {
    /// Its position among the source's processes.
    pub part: usize,
    /// No record of it is earlier.
    pub began: u64,
    /// The instances of the processes before it, after which its own are numbered.
    pub instances_before: u64,
    pub totals: Totals,
    /// Whether it ran with `--timing sampled`.
    pub is_sampled: bool,
    pub strays: Strays,
    pub runs_pytest: bool,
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

    /// The `--timing` that a process ran with.
    pub(crate) fn timing_of(&self, process: Id<Process>) -> &'static str {
        match self.provenance.processes.get(process.index()) {
            Some(provenance) if provenance.is_sampled => launchtrace_format::settings::SAMPLED,
            _ => self.processes[process].timing.as_str(),
        }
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
    pub(crate) fn gpu_label(&self, gpu: &Gpu) -> String {
        let is_whole = |other: &Gpu| other.name == gpu.name && other.limits.sms > gpu.limits.sms;
        match self.gpus.values().iter().any(is_whole) {
            true => format!("{} SMs of {}", gpu.limits.sms, gpu.name),
            false => gpu.name.clone(),
        }
    }

    /// The names of the ranges in a path, outermost first.
    pub(crate) fn path_names(&self, path: Path) -> Vec<&str> {
        PathNode::names(path, &self.paths, &self.names)
    }

    /// `path › name`
    pub(crate) fn title(&self, origin: &Origin) -> String {
        origin.title(&self.paths, &self.names)
    }

    /// The place in the user's code that made the instances of this origin.
    pub(crate) fn source(&self, origin: &Origin) -> Option<&Source> {
        origin.source.map(|source| &self.sources[source])
    }
}
