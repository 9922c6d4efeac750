//! Reads the records and traces of a sweep's directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use launchtrace_model::Trace;
use launchtrace_model::select::Selection;
use launchtrace_names as names;
use launchtrace_names::KernelName;

use crate::compare::Side;
use crate::sweep::{self, BuildId, BuildRecord, ConfigurationId, Directory, Failure};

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
    /// By symbol, each kernel that was built or launched, with the name that all tables give it.
    pub names: BTreeMap<String, (KernelName, String)>,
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
            let read = || {
                let trace = read(&file)?;
                found.check_modules(directory, plan.build_of(id.configuration), &trace)?;
                anyhow::Ok(trace)
            };
            match record.failure.is_none().then(read) {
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
        found.name_kernels();
        Ok(found)
    }

    /// An error if the run measured a later build, whose library was not put back.
    fn check_modules(&self, directory: &Directory, build: BuildId, trace: &Trace) -> Result<()> {
        let Some(own) = self.builds.get(&build) else {
            return Ok(());
        };
        for module in sweep::modules(trace) {
            let is_kept = own.outputs.iter().any(|output| output.path == module.path);
            if is_kept || module.modified <= own.finished {
                continue;
            }
            let mut builds = self.builds.iter();
            if let Some((&later, _)) = builds.find(|(_, other)| other.ran_at(module.modified)) {
                bail!(
                    "it loaded {}, which {} wrote later; name it with --binary",
                    module.path.display(),
                    directory.build_name(later)
                );
            }
        }
        Ok(())
    }

    /// A trace's own names tell its kernels apart only from each other, so this replaces them.
    fn name_kernels(&mut self) {
        let runs = self.runs.values_mut().flatten();
        let runs = Vec::from_iter(runs.chain(self.counters.values_mut()));
        let launched = runs.iter().flat_map(|run| run.trace.kernels.values());
        let built = self.builds.values().flat_map(|build| &build.code.kernels);
        let mut symbols = BTreeSet::from_iter(built.map(|kernel| &*kernel.symbol));
        symbols.extend(launched.map(|kernel| &*kernel.names.symbol));
        let parsed = Vec::from_iter(symbols.into_iter().map(KernelName::new));
        let shown = names::report_names(&Vec::from_iter(&parsed));
        for (name, shown) in parsed.into_iter().zip(shown) {
            self.names.insert(name.symbol.clone(), (name, shown));
        }
        for run in runs {
            let mut uses = BTreeMap::new();
            for kernel in run.trace.kernels.values_mut() {
                let (name, shown) = &self.names[&kernel.names.symbol];
                let number = uses.entry(&name.symbol).or_insert(0);
                *number += 1;
                kernel.name = match number {
                    1 => shown.clone(),
                    _ => format!("{shown} #{number}"),
                };
            }
        }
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
