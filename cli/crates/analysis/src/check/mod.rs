//! Judges a trace against a [`snapshot`] and [`rules`], and gives a [`Report`].
//!
//! Nothing is compared until the trace has been found fit to be judged.

mod call_path;
mod evidence;
pub mod facts;
pub mod failure;
mod quota;
pub mod rules;
pub mod snapshot;
pub mod step;
mod step_diff;
pub mod test_names;

use anyhow::Result;
pub use evidence::Allowances;
use failure::Report;
use launchtrace_model::select::{Selection, unmatched};
use launchtrace_model::{Grouping, Request, Trace};
use rules::Rules;
use snapshot::SnapshotFile;

use crate::gate::Note;

/// What a trace is held to.
pub struct Expectations {
    pub snapshot: Option<SnapshotFile>,
    pub rules: Option<Rules>,
    /// The command line's selection, without what the snapshot remembers.
    pub selection: Selection,
    pub allowances: Allowances,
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

    pub fn judge(self, trace: &Trace) -> Result<Report> {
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
        if let Some(file) = self.snapshot {
            snapshot::judge(file, trace, uses_no_gpu, &mut report)?;
        }
        if uses_no_gpu {
            report.notes.push(Note::NoGpuAllowed);
        } else if let Some(rules) = &self.rules {
            rules.judge(trace, &self.selection, by_test, &mut report);
        }
        Ok(report)
    }
}
