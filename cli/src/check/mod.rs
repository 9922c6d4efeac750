//! Judges a trace against a [`snapshot`] and [`rules`], and gives a [`Report`].
//!
//! Nothing is compared until [`evidence`] has found the trace fit to be judged.

mod diff;
pub mod evidence;
mod place;
mod report;
pub mod rules;
pub mod snapshot;
mod step;
pub(crate) mod test_names;

pub use diff::{Change, Diff, DiffLine};
pub use report::{Case, Failure, Report, Suite, Update, Verdict};

use anyhow::Result;

use crate::files::stored::Changes;
use crate::model::{Grouping, Request, Trace};
use crate::read;
use crate::render::units;
use crate::select::Selection;
use crate::select::unmatched;
use evidence::Allowances;
use rules::Rules;
use snapshot::SnapshotFile;

/// What a trace is held to.
pub struct Expectations {
    pub snapshot: Option<SnapshotFile>,
    pub rules: Option<Rules>,
    pub selection: Selection,
    pub allowances: Allowances,
}

/// A report, with what an update did to the snapshot.
#[derive(Default)]
pub(crate) struct Judgement {
    pub report: Report,
    pub changes: Changes,
}

/// Fails only if the trace cannot be read again, or a snapshot cannot be updated.
pub fn judge(trace: &Trace, expected: Expectations) -> Result<Report> {
    let request = expected.request(Grouping::default())?;
    Ok(expected.judge(&read::again(trace, request)?)?.report)
}

impl Expectations {
    /// The command line's selection, together with the one that the snapshot remembers.
    fn whole_selection(&self) -> Result<Selection> {
        match &self.snapshot {
            Some(file) => file.selection(&self.selection),
            None => Ok(self.selection.clone()),
        }
    }

    /// How the trace has to be read for [`Self::judge`].
    pub(crate) fn request(&self, grouping: Grouping) -> Result<Request> {
        let calls = self.whole_selection()?.call;
        Ok(match (&self.snapshot, &self.rules) {
            (Some(file), _) => file.request(calls),
            (None, Some(rules)) => rules.request(calls, grouping),
            (None, None) => Request::default(),
        })
    }

    pub(crate) fn judge(self, trace: &Trace) -> Result<Judgement> {
        let mut judgement = Judgement::default();
        evidence::weigh(trace, self.allowances, &mut judgement.report);
        if !judgement.report.obstacles.is_empty() {
            return Ok(judgement);
        }
        let selection = self.whole_selection()?;
        let uses_no_gpu = self.allowances.allow_no_gpu && trace.calls().len() == 0;
        if !uses_no_gpu {
            // What a snapshot remembers was checked when it was given.
            let notes = unmatched::notes(&self.selection, &[trace]);
            judgement.report.notes.extend(notes);
        }
        let has_snapshot = self.snapshot.is_some();
        let by_test = self.snapshot.as_ref().is_some_and(|it| it.is_by_test());
        if let Some(file) = self.snapshot {
            let subject = snapshot::Subject {
                trace,
                selection: &self.selection,
                uses_no_gpu,
            };
            file.judge(&subject, &mut judgement)?;
        }
        let report = &mut judgement.report;
        if uses_no_gpu {
            let note = "nothing ran on a GPU, which --allow-no-gpu allows";
            report.notes.push(note.to_owned());
        } else if let Some(rules) = &self.rules {
            // Rules and snapshots group the unmarked work of several threads differently.
            let request = rules.request(selection.call, trace.provenance.request.grouping.clone());
            let again = has_snapshot.then(|| read::again(trace, request));
            let again = again.transpose()?;
            let subject = rules::Subject {
                trace: again.as_ref().unwrap_or(trace),
                selection: &self.selection,
                by_test,
            };
            rules.judge(&subject, report);
            if let kernels @ 1.. = subject.trace.bystanders.kernels {
                let kernels = units::count(kernels, "kernel");
                let ranges = subject.trace.bystanders.ranges.join(", ");
                let note = format!(
                    "other threads launched {kernels} in no range during {ranges}; rules on ranges do not count those"
                );
                report.notes.push(note);
            }
        }
        Ok(judgement)
    }
}
