//! Judges a trace by its findings, and against a [`snapshot`] and [`rules`], and gives a [`Report`].
//!
//! Nothing is compared until the trace has been found fit to be judged.

pub mod detail;
mod evidence;
pub mod facts;
pub mod failure;
mod findings;
mod quota;
pub mod rules;
pub mod snapshot;
pub mod step;
mod step_diff;
pub mod test_names;
mod values;

use anyhow::Result;
pub use evidence::Allowances;
use failure::Report;
use launchtrace_model::select::{Selection, unmatched};
use launchtrace_model::{Grouping, Request, Trace};
use rules::Rules;
use snapshot::SnapshotFile;

use crate::findings::{Findings, Policy};
use crate::gate::{Note, Obstacle, Remedy};

/// What a trace is held to.
pub struct Expectations {
    pub snapshot: Option<SnapshotFile>,
    pub rules: Option<Rules>,
    /// The command line's selection, without what the snapshot remembers.
    pub selection: Selection,
    pub allowances: Allowances,
    pub policy: Policy,
}

/// A trace, with the findings that nothing allows.
struct Run<'t> {
    trace: &'t Trace,
    findings: Findings,
}

impl Expectations {
    /// How the trace has to be read for [`Self::judge`].
    pub fn request(&self, grouping: Grouping) -> Request {
        let request = match &self.snapshot {
            Some(file) => file.request(),
            None => Request {
                calls: self.selection.call.clone(),
                grouping,
                ..Request::default()
            },
        };
        Request {
            contents: self.rules.is_some(),
            warm_ups: self.rules.as_ref().map_or(0, Rules::warm_ups),
            ..request
        }
    }

    fn runs<'t>(&self, traces: &'t [Trace]) -> Vec<Run<'t>> {
        let selection =
            (self.snapshot.as_ref()).map_or(self.selection.clone(), SnapshotFile::selection);
        let is_excused = |finding: &_| {
            self.rules
                .as_ref()
                .is_some_and(|rules| rules.allows(finding))
        };
        let run = |trace| Run {
            trace,
            findings: Findings::without(trace, &selection, &self.policy, is_excused),
        };
        traces.iter().map(run).collect()
    }

    /// The reasons why a trace is not fit to be judged.
    pub fn obstacles(&self, trace: &Trace) -> Vec<Obstacle> {
        evidence::find_obstacles(trace, self.allowances).obstacles
    }

    /// Whether an update has seen enough, since its last run shows just what an earlier one did.
    pub fn has_settled(&mut self, traces: &[Trace]) -> bool {
        let runs = self.runs(traces);
        (self.snapshot.as_mut()).is_none_or(|file| snapshot::repeats_a_run(file, &runs))
    }

    /// Judges the first trace. An update learns from the others too.
    pub fn judge(self, traces: &[Trace]) -> Result<Report> {
        let trace = &traces[0];
        let mut report = evidence::find_obstacles(trace, self.allowances);
        if !report.obstacles.is_empty() {
            return Ok(report);
        }
        let uses_no_gpu = self.allowances.no_gpu && trace.calls().len() == 0;
        if !uses_no_gpu {
            // What a snapshot remembers was checked when it was given.
            let unmatched = unmatched::notes(&self.selection, &[trace]);
            report.notes.extend(unmatched.into_iter().map(Note::Trace));
        }
        let by_test = self.snapshot.as_ref().is_some_and(SnapshotFile::is_by_test);
        let mut runs = self.runs(traces);
        let has_snapshot = self.snapshot.is_some();
        let accepted = match self.snapshot {
            Some(file) => snapshot::judge(file, &runs, uses_no_gpu, &mut report)?,
            None => Default::default(),
        };
        let is_idle = trace.calls().len() == 0 && trace.failed_calls.is_empty();
        if is_idle && !uses_no_gpu && !has_snapshot && self.rules.is_none() {
            report.obstacles.push(Obstacle::NoGpuWork);
        }
        let cases = report.checked.len();
        findings::judge(trace, runs.swap_remove(0).findings, &accepted, &mut report);
        if has_snapshot
            && report.checked.len() > cases
            && !report.findings.iter().any(|found| found.is_denied)
        {
            report.remedy.get_or_insert(Remedy::AcceptChange);
        }
        if uses_no_gpu {
            report.notes.push(Note::NoGpuAllowed);
        } else if let Some(rules) = &self.rules {
            rules.judge(trace, &self.selection, by_test, &mut report);
        }
        Ok(report)
    }
}
