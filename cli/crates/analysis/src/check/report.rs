//! What a check found. Its texts hold names from the traced program, so views escape them.

use std::path::PathBuf;

use launchtrace_model::{Mode, Source};
use serde::Serialize;

use super::Diff;

/// The places of one call that a failure names.
const MAX_SOURCES: usize = 8;

pub(super) fn add_source(sources: &mut Vec<Source>, source: Option<&Source>) {
    let is_wanted = |source: &&Source| sources.len() < MAX_SOURCES && !sources.contains(source);
    let wanted = source.filter(is_wanted).cloned();
    sources.extend(wanted);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Differs,
    CannotJudge,
    ProgramFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Suite {
    Snapshot,
    Rule,
    Budget,
}

/// One thing that was checked: a call of the snapshot, a rule or a budget.
#[derive(Debug)]
pub struct Case {
    pub suite: Suite,
    /// For a call its program, else the rules file.
    pub group: String,
    pub name: String,
    pub failures: Vec<Failure>,
}

#[derive(Debug, Default, Serialize)]
pub struct Failure {
    pub program: Option<String>,
    /// `path › name`
    pub call: Option<String>,
    pub mode: Option<Mode>,
    /// Where the call was made, if stacks were recorded.
    pub sources: Vec<Source>,
    /// `FILE:LINE` of the rule or budget.
    pub rule: Option<String>,
    pub reasons: Vec<String>,
    pub diff: Option<Diff>,
}

/// What `--update` did.
#[derive(Debug)]
pub struct Update {
    pub file: PathBuf,
    pub calls: u64,
    pub changed: bool,
}

#[derive(Debug, Default)]
pub struct Report {
    /// The status of a program that `check` ran itself and that failed.
    pub program_status: Option<u8>,
    /// Why no pass can be given, whatever the cases say.
    pub obstacles: Vec<String>,
    pub notes: Vec<String>,
    pub cases: Vec<Case>,
    pub update: Option<Update>,
    /// Whether `--update` would mend something.
    pub wants_update: bool,
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        if self.program_status.is_some() {
            Verdict::ProgramFailed
        } else if !self.obstacles.is_empty() {
            Verdict::CannotJudge
        } else if self.failures().next().is_some() {
            Verdict::Differs
        } else {
            Verdict::Pass
        }
    }

    pub fn status(&self) -> u8 {
        self.program_status.unwrap_or(match self.verdict() {
            Verdict::Pass => 0,
            Verdict::Differs => 1,
            Verdict::CannotJudge | Verdict::ProgramFailed => 2,
        })
    }

    pub fn failures(&self) -> impl Iterator<Item = (&Case, &Failure)> {
        let cases = self.cases.iter();
        cases.flat_map(|case| case.failures.iter().map(move |failure| (case, failure)))
    }
}
