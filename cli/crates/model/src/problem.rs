//! Whatever was unseen, lost, refused or inferred.

use launchtrace_names::KernelName;
use serde::Serialize;

use super::{Id, Origin, Process, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// No process started CUDA with the tracer attached.
    CudaNeverStarted,
    /// The driver refused a launch or another call.
    Refused,
    CaptureFailed,
    DeviceFault,
    /// A kernel may launch work from the device.
    DeviceLaunch,
    /// Kernels have no GPU time, though timing was on.
    Untimed,
    /// How often conditional bodies ran is not known.
    ConditionalUnknown,
    /// GPU records were matched to graph nodes or launches by inference, or not at all.
    GraphUnmatched,
    /// The GPU ran kernels that the host journal lacks.
    UnseenLaunch,
    JournalStopped,
    Damaged,
    StillRunning,
    /// A process of the run used the GPU, and is not in the trace.
    UntracedProcess,
    /// A process below the program died of a signal.
    Crashed,
    TracerFailed,
    CuptiConflict,
    /// Another tool's variable was replaced.
    Environment,
    UnbalancedRanges,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    /// Whether it makes the trace not complete.
    pub affects_counts: bool,
    /// `None` if it concerns the whole trace.
    pub process: Option<Id<Process>>,
    /// The call that it happened in, with its path.
    pub call: Option<String>,
    /// How often it happened.
    pub count: u64,
}

/// A driver call that failed in one way, however often.
#[derive(Debug)]
pub struct FailedCall {
    pub process: Id<Process>,
    pub failure: Failure,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Failure {
    /// `Refused`, `CaptureFailed` or `DeviceFault`.
    pub kind: ProblemKind,
    /// The marked call that it happened in.
    pub call: Option<Id<Origin>>,
    /// The driver's entry point.
    pub function: String,
    /// The driver's error code.
    pub result: u32,
    /// The kernel that was to be launched.
    pub kernel: Option<KernelName>,
    pub source: Option<Id<Source>>,
}

impl Failure {
    /// Whether the driver refused work for the GPU, which then never ran.
    pub fn lost_work(&self) -> bool {
        let submits = ["cuLaunch", "cuGraphLaunch", "cuMemset", "cuMemcpy"];
        self.kind == ProblemKind::Refused
            && submits.iter().any(|start| self.function.starts_with(start))
    }
}
