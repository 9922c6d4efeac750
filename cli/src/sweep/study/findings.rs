//! Reads the records and traces of a sweep's directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::compare::Side;
use crate::model::Trace;
use crate::select::Selection;
use crate::sweep::{BuildId, BuildRecord, ConfigurationId, Directory, Failure};

/// All that a directory holds.
#[derive(Default)]
pub struct Findings {
    pub builds: BTreeMap<BuildId, BuildRecord>,
    /// Of the configurations that have a run which ended well.
    pub runs: BTreeMap<ConfigurationId, Vec<Run>>,
    pub counters: BTreeMap<ConfigurationId, Run>,
    pub failures: Vec<Failure>,
    /// The builds and runs that have not been tried, other than the runs of a failed build.
    pub pending: usize,
}

pub struct Run {
    pub name: String,
    pub command: String,
    /// The program's output.
    pub log: PathBuf,
    pub trace: Trace,
}

impl Findings {
    /// A trace that `read` refuses counts as a failed run.
    pub fn read(directory: &Directory, read: impl Fn(&Path) -> Result<Trace>) -> Result<Self> {
        let (plan, mut found) = (&directory.plan, Findings::default());
        for build in plan.builds() {
            let record = directory.build_record(build)?;
            found.pending += usize::from(record.is_none());
            found.failures.extend(
                record
                    .as_ref()
                    .and_then(|it| directory.build_failure(build, it)),
            );
            found.builds.extend(record.map(|record| (build, record)));
        }
        for id in directory.runs() {
            let Some(mut record) = directory.run_record(id)? else {
                let build = found.builds.get(&plan.build_of(id.configuration));
                found.pending += usize::from(build.is_none_or(|it| it.failure.is_none()));
                continue;
            };
            let file = directory.run_file(id, "ltrace");
            match record.failure.is_none().then(|| read(&file)) {
                Some(Ok(trace)) => {
                    let (name, command) = (file.display().to_string(), record.command);
                    let run = Run {
                        name,
                        command,
                        log: directory.run_file(id, "log"),
                        trace,
                    };
                    match id.number {
                        Some(_) => found.runs.entry(id.configuration).or_default().push(run),
                        None => drop(found.counters.insert(id.configuration, run)),
                    }
                    continue;
                }
                Some(Err(error)) => record.failure = Some(format!("{error:#}")),
                None => {}
            }
            found.failures.extend(directory.run_failure(id, record));
        }
        Ok(found)
    }

    pub fn traces(&self) -> impl Iterator<Item = &Trace> + Clone {
        self.runs.values().flatten().map(|run| &run.trace)
    }

    /// Whether every step has been done, and has gone well.
    pub fn is_complete(&self) -> bool {
        self.pending == 0 && self.failures.is_empty() && self.traces().all(Trace::is_complete)
    }
}

impl Run {
    pub(super) fn side(&self, selection: &Selection) -> Side<'_> {
        Side {
            label: self.name.clone(),
            trace: &self.trace,
            calls: selection.calls(&self.trace),
        }
    }
}
