//! What `check` checked, and each way in which that can fail. Steps are numbered from 1.

use launchtrace_model::select::unmatched::nearest_name;
use launchtrace_model::summary::Aspect;
use launchtrace_model::{Dim3, Direction, Figure, Glob, Mode, Source, Text};
use launchtrace_names::Difference;
use serde::Serialize;

use super::detail::Detail;
use super::quota::Quota;
use super::step::{Kind, Step};
use crate::code::budget::Breach;
use crate::count::{Count, Extent};
use crate::diff::Edit;
use crate::findings::Finding;
use crate::findings::capture::Blocker;
use crate::gate::{self, Checked};

/// The most lines of source that one failure names.
const MAX_SOURCES: usize = 8;

pub type Report = gate::Report<Vec<Case>>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Suite {
    Snapshot,
    Rule,
    Budget,
    Finding,
}

/// One thing that was checked: a call of the snapshot, a rule or a budget.
pub struct Case {
    pub suite: Suite,
    /// The program that made the call, or the file that holds the rule or budget.
    pub group: String,
    /// The line of that file.
    pub line: Option<usize>,
    pub name: String,
    pub failures: Vec<Failure>,
}

impl Checked for Vec<Case> {
    fn differs(&self) -> bool {
        self.iter().any(|case| !case.failures.is_empty())
    }
}

#[derive(Default)]
pub struct Failure {
    pub site: Site,
    pub reasons: Vec<Reason>,
    pub diff: Option<StepDiff>,
    pub finding: Option<Box<Finding>>,
}

/// Where a failure happened, as far as it has a place.
#[derive(Default, Serialize)]
pub struct Site {
    pub program: Option<String>,
    /// The call's title, `path › name`.
    pub call: Option<String>,
    pub mode: Option<Mode>,
    /// The lines that made the call, if stacks were recorded.
    pub sources: Vec<Source>,
}

impl Site {
    pub(super) fn fails(self, reasons: Vec<Reason>) -> Failure {
        Failure {
            site: self,
            reasons,
            ..Failure::default()
        }
    }
}

pub(super) fn add_source(sources: &mut Vec<Source>, source: Option<&Source>) {
    let is_wanted = |source: &&Source| sources.len() < MAX_SOURCES && !sources.contains(source);
    let wanted = source.filter(is_wanted).cloned();
    sources.extend(wanted);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Reason {
    Count {
        counted: Counted,
        found: u64,
        expected: Count,
        coverage: Coverage,
    },
    /// A step kept its place and its kind, and changed. A kernel is named by its base name.
    Changed {
        step: Option<u64>,
        name: String,
        mismatches: Vec<Mismatch>,
    },
    /// Two sequences differ, and neither their totals nor their launches say how.
    OtherSteps,
    NewCall,
    NewSequence,
    /// A line of a section that is no call's: a failure, a use or an order.
    NewEntry(Kind),
    MissingCall,
    MissingSequence,
    MissingEntry(Kind),
    OtherOrder,
    OtherUsers,
    OtherWeave(Aspect),
    NotCapturable(Blocker),
    /// The snapshot has the same steps under this title, and perhaps in another program.
    Moved {
        title: Text,
        program: Option<Text>,
        is_renamed: bool,
    },
    WaitsAtStart(QuotaChange),
    WaitsAfterCall(QuotaChange),
    /// A rule's glob matches nothing. `hint` gives the nearest name, as for any glob.
    NoSuchName {
        sought: Sought,
        glob: String,
        hint: String,
    },
    /// `skip_first` passes over all that this glob matches.
    OnlyWarmUps(String),
    /// The rule's other keys leave out all that this glob matches.
    OnlyElsewhere(String),
    NoCalls,
    /// A step is forbidden by an item. A step inside a range has no number.
    Forbidden {
        step: Option<u64>,
        name: String,
        item: String,
    },
    /// A step, or else the call's end, comes where `order` expects one of these items or the end.
    OutOfOrder {
        step: Option<(u64, String)>,
        items: Vec<String>,
        may_end: bool,
    },
    NoStepsToOrder,
    /// More launches of these kernels break a rule than are spelled out.
    ManyLaunches {
        kernels: String,
        broken: u64,
        launches: u64,
    },
    /// The counters of this many further steps break a rule.
    MoreSteps(u64),
    /// So many of the waits that a rule counted follow this call, or come before the first.
    WaitsAfter {
        call: Option<String>,
        name: String,
        count: u64,
    },
    NoReplay,
    NoDirectCall,
    ReplayDiffers,
    Budget(Breach),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Counted {
    Steps(Kind),
    /// The uses of one kind that have this name.
    Uses(Kind, Text),
    Copies(Direction),
    Launches(String),
    Figure(Figure),
    Instances,
    WaitsInNoCall,
}

/// The host waits of one cause that belong to no call, and are not as the snapshot lists them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct QuotaChange {
    pub cause: Text,
    pub found: Quota,
    pub expected: Quota,
}

/// What part of a range a count covers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Coverage {
    /// There are no nested calls or replays to tell from the own steps.
    Whole,
    OwnSteps,
    WithNested,
}

/// What a glob of a rule was to match.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Sought {
    Call,
    Kernel,
    Program,
}

/// One way in which a launch is not as expected.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Mismatch {
    Name(Difference),
    Detail {
        found: Detail,
        expected: Detail,
    },
    NewDetail(Detail),
    LostDetail(Detail),
    /// A key of a rule, what was found, and what the key expects.
    Extent(&'static str, Dim3, Extent),
    Figure(&'static str, u64, Count),
}

impl Reason {
    pub(super) fn no_such_name<'n>(
        sought: Sought,
        glob: &Glob,
        names: impl Iterator<Item = &'n str>,
    ) -> Self {
        Reason::NoSuchName {
            sought,
            glob: glob.to_string(),
            hint: nearest_name(glob, names),
        }
    }

    /// The reason to fail if the count is not as expected.
    pub(super) fn if_miscounted(
        counted: Counted,
        found: u64,
        expected: Count,
        coverage: Coverage,
    ) -> Option<Self> {
        (!expected.contains(found)).then_some(Reason::Count {
            counted,
            found,
            expected,
            coverage,
        })
    }
}

/// The steps that differ, with a few around them.
#[derive(Serialize)]
pub struct StepDiff {
    pub lines: Vec<StepLine>,
    /// More differences follow.
    pub truncated: bool,
}

#[derive(Serialize)]
pub struct StepLine {
    pub change: Edit,
    /// The step's number on each side that has it.
    pub expected: Option<usize>,
    pub found: Option<usize>,
    /// The step, with its kernel's name shortened.
    pub step: Step,
}
