//! Runs the program for `check`: once, or for an update until two runs agree.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use launchtrace_analysis::check::Expectations;
use launchtrace_analysis::check::failure::Report;
use launchtrace_analysis::gate::{Note, Obstacle};
use launchtrace_files::make_parent;
use launchtrace_model::{Request, Trace};

use crate::record::{self, RecordArgs};

pub struct Runner<'a> {
    pub recording: &'a RecordArgs,
    pub command: &'a [OsString],
    pub request: Request,
    /// Where the first run's trace is kept, if anywhere.
    pub output: Option<&'a Path>,
    pub most_runs: u32,
}

impl Runner<'_> {
    /// The status of a program that failed, and its trace or the reason that there is none.
    fn run(&self, output: &Path) -> (Option<u8>, Result<Trace, Obstacle>) {
        let request = self.request.clone();
        match record::record(self.recording, self.command, output, request, |_| ()) {
            Ok(recording) => (
                recording.ending.failing_status(),
                (recording.trace).map_err(|error| Obstacle::NoTrace(error.to_string())),
            ),
            Err(failure) => {
                let is_ours = matches!(failure, record::Failure::CannotTrace(_));
                (
                    (!is_ours).then(|| failure.status()),
                    Err(Obstacle::NoTrace(failure.to_string())),
                )
            }
        }
    }

    pub fn judge(&self, mut expected: Expectations) -> Result<Report> {
        let scratch = tempfile::Builder::new()
            .prefix("launchtrace-")
            .tempdir()
            .context("cannot make a directory for the trace")?;
        let unkept = &scratch.path().join("check.ltrace");
        let output = self.output.unwrap_or(unkept);
        make_parent(output).with_context(|| format!("cannot write {}", output.display()))?;
        let (program_status, trace) = self.run(output);
        let report = match trace {
            Ok(trace) => {
                let mut traces = vec![trace];
                let note = self.repeat(&mut expected, &mut traces, unkept);
                let mut report = expected.judge(&traces)?;
                report.notes.splice(..0, note);
                report
            }
            Err(obstacle) => Report::new(Vec::new(), vec![obstacle]),
        };
        Ok(Report {
            program_status,
            ..report
        })
    }

    /// Adds the further runs of an update, and says how that went.
    fn repeat(
        &self,
        expected: &mut Expectations,
        traces: &mut Vec<Trace>,
        output: &Path,
    ) -> Option<Note> {
        let has_work = traces[0].calls().len() > 0;
        if self.most_runs < 2 || !has_work || !expected.obstacles(&traces[0]).is_empty() {
            return None;
        }
        loop {
            let (status, trace) = self.run(output);
            let obstacles = match trace {
                Ok(trace) if trace.calls().len() == 0 && status.is_none() => {
                    vec![Obstacle::NoGpuWork]
                }
                Ok(trace) => {
                    let obstacles = expected.obstacles(&trace);
                    traces.extend(obstacles.is_empty().then_some(trace));
                    obstacles
                }
                Err(obstacle) => vec![obstacle],
            };
            if !obstacles.is_empty() {
                return Some(Note::RunFailed(traces.len() + 1, obstacles));
            }
            let (count, has_settled) = (traces.len(), expected.has_settled(traces));
            if has_settled || count == self.most_runs as usize {
                return Some(Note::Runs { count, has_settled });
            }
        }
    }
}
