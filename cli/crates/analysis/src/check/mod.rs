//! Judges a trace against a [`snapshot`] and [`rules`], and gives a [`Report`].
//!
//! Nothing is compared until [`evidence`] has found the trace fit to be judged.

mod diff;
pub mod evidence;
pub mod levels;
mod place;
mod report;
pub mod rules;
pub mod snapshot;
mod step;
pub mod test_names;

use anyhow::Result;
pub use diff::{Change, Diff, DiffLine};
use evidence::Allowances;
use launchtrace_files::stored::Changes;
use launchtrace_model::select::{Selection, unmatched};
use launchtrace_model::{Grouping, Request, Trace};
use launchtrace_text::units;
pub use report::{Case, Failure, Report, Suite, Update, Verdict};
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
pub struct Judgement {
    pub report: Report,
    pub changes: Changes,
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
    pub fn request(&self, grouping: Grouping) -> Result<Request> {
        let calls = self.whole_selection()?.call;
        let request = match &self.snapshot {
            Some(file) => file.request(calls),
            None => Request {
                calls,
                grouping,
                ..Request::default()
            },
        };
        Ok(Request {
            contents: self.rules.is_some(),
            warm_ups: self.rules.as_ref().map_or(0, Rules::warm_ups),
            ..request
        })
    }

    pub fn judge(self, trace: &Trace) -> Result<Judgement> {
        let mut judgement = Judgement::default();
        evidence::weigh(trace, self.allowances, &mut judgement.report);
        if !judgement.report.obstacles.is_empty() {
            return Ok(judgement);
        }
        let uses_no_gpu = self.allowances.allow_no_gpu && trace.calls().len() == 0;
        if !uses_no_gpu {
            // What a snapshot remembers was checked when it was given.
            let notes = unmatched::notes(&self.selection, &[trace]);
            judgement.report.notes.extend(notes);
        }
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
            let subject = rules::Subject {
                trace,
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
