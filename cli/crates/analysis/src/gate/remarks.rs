//! What a report says beside its differences. A `rule` here is the `FILE:LINE` of a rule.

use std::collections::BTreeSet;
use std::path::PathBuf;

use launchtrace_cubin::SkipReason;
use launchtrace_model::Ending;

use crate::check::facts::Facts;
use crate::check::snapshot::Variation;
use crate::findings::{Finding, FindingId};

/// A reason why no pass can be given.
pub enum Obstacle {
    /// The program could not be traced, or its trace could not be read, with this error.
    NoTrace(String),
    /// The named process failed, or without a name the traced command did.
    ProgramFailed(Option<String>, Ending),
    NeverAttached,
    ProfilerWindowNeverOpened,
    /// A fault, a launch from the device and a loss each come with the words of their problem.
    DeviceFault(String),
    DeviceLaunch(String),
    Incomplete(String),
    NoSnapshot(PathBuf),
    /// The snapshot holds facts that the trace's release did not record.
    TraceTooOld,
    /// The trace cannot show these findings, which are denied.
    FindingsUnseen(Vec<FindingId>),
    NoCallSelected,
    NoGpuWork,
    /// `--allow-no-gpu` does not excuse a snapshot that lists calls.
    NoGpuWorkForListedCalls,
    InRule {
        rule: String,
        unknown: Unknown,
    },
    BudgetInDoubt(Doubt),
    UnreadImages {
        binary: PathBuf,
        images: u64,
        reasons: BTreeSet<SkipReason>,
    },
    NoKernelsToRecord,
    NoKernelsToCompare,
}

/// What a rule asks about and the trace does not say.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    /// An item of `order` or `forbid` is another spelling of the step that is `meant`. It might
    /// instead be the name of this `kernel`.
    Step {
        item: String,
        meant: String,
        kernel: Option<String>,
    },
    Figure {
        key: &'static str,
        kernel: String,
    },
    Counters {
        kernel: String,
        call: String,
    },
    /// The trace is of a release that did not record what this key bounds.
    Usage {
        key: &'static str,
    },
}

/// A reason to doubt that some binaries and the launches of some traces go together.
#[derive(Debug, PartialEq, Eq)]
pub enum Doubt {
    BinaryChanged(PathBuf),
    BinaryNotLoaded(PathBuf),
    BinariesMissing(Vec<PathBuf>),
    /// Reading a binary gave this error.
    BinaryUnreadable(String),
    TraceIncomplete(PathBuf),
    TracedProgramFailed(PathBuf),
    OnlySelectedCalls,
}

/// Something that a reader should know, and that leaves the verdict as it is.
pub enum Note {
    /// A problem of the trace or a glob that matches nothing, as every report describes it.
    Trace(String),
    NoExitStatus {
        process: String,
        others: usize,
    },
    NoGpuAllowed,
    /// Other threads launched kernels outside any range while these ranges were open.
    OtherThreads {
        kernels: u64,
        ranges: Vec<String>,
    },
    OrderOfOwnSteps {
        rule: String,
        range: String,
    },
    UnlistedArchitecture {
        found: String,
        nearest: String,
    },
    /// A finding that does not fail, and whether an update has just accepted it.
    Finding(Box<Finding>, bool),
    FindingsUnseen(Vec<FindingId>),
    Varied(Variation),
    /// An update ran its program so many times, and the last run did or did not agree with another.
    Runs {
        count: usize,
        has_settled: bool,
    },
    /// The run of this number failed, for these reasons if they are known, and the earlier ones stand.
    RunFailed(usize, Vec<Obstacle>),
    /// The number of sections from a GPU with another number of SMs, with sizes that do not follow it.
    SizesNotJudged(u64),
    MemoryNotJudged,
    FactsNotHeld(Facts),
    FactsAdded(Facts),
    CallsNotJudged(u64),
    CallsKept(u64),
    /// The snapshot accepts so many findings that did not occur.
    FindingsGone(u64),
    /// An update could not tell this section's old sequences from those of other tests.
    SequencesKept(String),
    /// The snapshot has these options from now on.
    SelectionRemembered(Vec<String>),
}
