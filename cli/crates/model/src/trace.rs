//! The summary of a whole trace.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{
    Bystanders, DelaysByCall, DependencyWait, FailedCall, Gpu, Grouping, Id, Kernel, Launch, Name,
    Origin, Path, PathNode, Placement, Problem, ProblemKind, Process, Run, Source, Summary, Table,
    Totals, UsageKind, Window, Work,
};

#[derive(Debug, Default)]
pub struct Trace {
    /// The command that was run, if `launchtrace` started it.
    pub run: Option<Run>,
    /// `KEY=VALUE` pairs.
    pub tags: Vec<(String, String)>,
    /// The processes that started CUDA, or tried to, in the order in which they began.
    pub processes: Table<Process>,
    pub problems: Vec<Problem>,
    /// Each model of GPU, and each size of green context on it.
    pub gpus: Table<Gpu>,
    pub kernels: Table<Kernel>,
    pub totals: Totals,

    pub names: Arc<Table<Name>>,
    pub paths: Arc<Table<PathNode>>,
    pub sources: Table<Source>,
    pub origins: Table<Origin>,
    pub works: Table<Work>,
    pub placements: Table<Placement>,
    /// The NVTX domains that the processes opened ranges in.
    pub domains: BTreeSet<String>,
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
        let mut kinds = self.problems.iter().map(|problem| problem.kind);
        let ending = match &self.run {
            Some(run) => run.ending.is_failure(),
            None => (self.processes.values().iter()).any(|process| process.ending.is_failure()),
        };
        ending
            || !self.is_complete()
            || kinds.any(|kind| matches!(kind, ProblemKind::DeviceFault | ProblemKind::Crashed))
    }

    /// Whether every process recorded its allocations, frees, loads and prefetches, as those of
    /// release 0.1 did not.
    pub fn has_usage(&self) -> bool {
        (self.processes.values().iter()).all(|process| process.records_usage || !process.traced)
    }

    pub fn has_recorded(&self, kind: UsageKind) -> bool {
        kind.is_always_recorded() || self.has_usage()
    }

    pub fn is_process_complete(&self, process: Id<Process>) -> bool {
        let concerns = |problem: &&Problem| problem.process.is_none_or(|only| only == process);
        self.problems
            .iter()
            .filter(concerns)
            .all(|problem| !problem.affects_counts)
    }

    /// The distinct programs, for a heading.
    pub fn programs(&self) -> Vec<&str> {
        let processes = self.processes.values().iter();
        Vec::from_iter(BTreeSet::from_iter(
            processes.map(|process| &*process.program),
        ))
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

    /// The place in the user's code that made the instances of this origin.
    pub fn source(&self, origin: &Origin) -> Option<&Source> {
        origin.source.map(|source| &self.sources[source])
    }
}

impl Problem {
    /// The message, led by its process where the trace has several.
    pub fn located(&self, trace: &Trace) -> String {
        let needs_process = trace.processes.len() > 1 || self.kind == ProblemKind::Crashed;
        match self.process.filter(|_| needs_process) {
            Some(process) => format!("{}: {}", trace.processes[process].label(), self.message),
            None => self.message.clone(),
        }
    }
}

impl Work {
    /// The kernel's display name, `memset`, `copy device→host` or `sync stream`.
    pub fn name(&self, trace: &Trace) -> String {
        match self {
            Work::Kernel(launch) => trace.kernels[launch.kernel].name.clone(),
            Work::Memset { .. } => "memset".to_owned(),
            Work::Copy { direction, .. } => format!("copy {}", direction.label()),
            Work::Sync { cause } => format!("sync {}", cause.label()),
        }
    }
}

impl Launch {
    /// Where the kernel waits for the one before it, if this launch lets it start early. Other
    /// architectures either have no such launches or may spell the wait in another way.
    pub fn dependency_wait(&self, trace: &Trace) -> Option<DependencyWait> {
        let major = trace.gpus[self.gpu.filter(|_| self.programmatic)?]
            .limits
            .major;
        match major {
            ..9 => None,
            9..=12 => Some(trace.kernels[self.kernel].code.dependency_wait),
            _ => Some(DependencyWait::Unknown),
        }
    }
}
