//! Judges a trace against a [`snapshot`] and [`rules`], and gives a [`Report`].
//!
//! Nothing is compared until [`evidence`] has found the trace fit to be judged.

mod diff;
pub mod evidence;
mod report;
pub mod rules;
pub mod snapshot;

pub use diff::{Change, Diff, DiffLine};
pub use report::{Case, Failure, Report, Suite, Update, Verdict};

use anyhow::Result;

use crate::model::Trace;
use crate::select::Selection;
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

/// Fails only if a snapshot that is to be updated cannot be written.
pub fn judge(trace: &Trace, expected: Expectations) -> Result<Report> {
    let mut report = Report::default();
    evidence::weigh(trace, expected.allowances, &mut report);
    if !report.obstacles.is_empty() {
        return Ok(report);
    }
    let unmatched = crate::unmatched::notes(&expected.selection, &[trace]);
    report.notes.extend(unmatched);
    let calls = expected.selection.calls(trace);
    let uses_no_gpu = expected.allowances.allow_no_gpu && trace.calls().len() == 0;
    let aligner = diff::Aligner::new();
    if let Some(file) = expected.snapshot {
        let subject = snapshot::Subject {
            trace,
            calls: &calls,
            selection: &expected.selection,
            uses_no_gpu,
        };
        file.judge(&subject, &aligner, &mut report)?;
    }
    if uses_no_gpu {
        let note = "nothing ran on a GPU, which --allow-no-gpu allows";
        report.notes.push(note.to_owned());
    } else if let Some(rules) = &expected.rules {
        rules.judge(trace, &calls, &aligner, &mut report);
    }
    Ok(report)
}
