//! Reads the records and traces of a sweep's directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use launchtrace_model::select::Selection;
use launchtrace_model::{Module, Trace};
use launchtrace_names as names;
use launchtrace_names::KernelName;

use super::directory::{Directory, FailedStep};
use super::plan::{BuildId, ConfigurationId, Plan, RunKind};
use super::records::BuildRecord;
use crate::compare::Recording;

/// All that a directory holds.
#[derive(Default)]
pub struct Results {
    pub builds: BTreeMap<BuildId, BuildRecord>,
    /// The runs that ended well.
    pub runs: BTreeMap<ConfigurationId, Vec<FinishedRun>>,
    pub counters: BTreeMap<ConfigurationId, FinishedRun>,
    /// The output of each run without the tracer that ended well.
    pub untraced: BTreeMap<ConfigurationId, Vec<PathBuf>>,
    pub failures: Vec<FailedStep>,
    /// The builds and runs that have not been tried, other than the runs of a failed build.
    pub pending: usize,
    /// Each kernel that was built or launched, by its symbol, with the name that all tables give it.
    pub names: BTreeMap<String, (KernelName, String)>,
}

pub struct FinishedRun {
    pub name: String,
    pub command: String,
    /// The program's output.
    pub log: PathBuf,
    pub trace: Trace,
}

impl Results {
    /// A trace that `read` refuses counts as a failed run.
    pub fn read(directory: &Directory, read: impl Fn(&Path) -> Result<Trace>) -> Result<Self> {
        let plan = &directory.plan;
        let mut found = Results::default();
        for build in plan.builds() {
            let Some(record) = directory.build_record(build)? else {
                found.pending += 1;
                continue;
            };
            found
                .failures
                .extend(directory.build_failure(build, &record));
            found.builds.insert(build, record);
        }
        for id in plan.all_runs() {
            let build = plan.build_of(id.configuration);
            let Some(mut record) = directory.run_record(id)? else {
                let built = found.builds.get(&build);
                found.pending += usize::from(built.is_none_or(|built| built.failure.is_none()));
                continue;
            };
            if matches!(id.kind, RunKind::Untraced(_)) && record.failure.is_none() {
                let logs = found.untraced.entry(id.configuration).or_default();
                logs.push(directory.run_file(id, "log"));
                continue;
            }
            let file = directory.run_file(id, "ltrace");
            let read = || {
                let trace = read(&file)?;
                found.check_modules(plan, build, &trace).map(|()| trace)
            };
            match record.failure.is_none().then(read) {
                Some(Ok(trace)) => {
                    let run = FinishedRun {
                        name: file.display().to_string(),
                        command: record.command,
                        log: directory.run_file(id, "log"),
                        trace,
                    };
                    match id.kind {
                        RunKind::Counters => drop(found.counters.insert(id.configuration, run)),
                        _ => found.runs.entry(id.configuration).or_default().push(run),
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
    fn check_modules(&self, plan: &Plan, build: BuildId, trace: &Trace) -> Result<()> {
        let Some(own) = self.builds.get(&build) else {
            return Ok(());
        };
        for module in modules(trace) {
            let is_kept = own.outputs.iter().any(|output| output.path == module.path);
            if is_kept || module.modified <= own.finished {
                continue;
            }
            let mut builds = self.builds.iter();
            if let Some((&later, _)) = builds.find(|(_, other)| other.ran_at(module.modified)) {
                bail!(
                    "it loaded {}, which {} wrote later; name it with --binary",
                    module.path.display(),
                    plan.build_name(later)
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

    /// Each problem of the traces once, with the configurations that have it. The key is whether
    /// the problem is only a note, and its message.
    pub fn problems(&self) -> BTreeMap<(bool, &str), BTreeSet<ConfigurationId>> {
        let mut found: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let runs = (self.runs.iter()).flat_map(|(id, runs)| runs.iter().map(move |run| (id, run)));
        for (&id, run) in runs.chain(&self.counters) {
            for problem in &run.trace.problems {
                found
                    .entry((!problem.affects_counts, &*problem.message))
                    .or_default()
                    .insert(id);
            }
        }
        found
    }

    /// Whether every step has been done, and has gone well.
    pub fn is_complete(&self) -> bool {
        self.pending == 0 && self.failures.is_empty() && self.traces().all(Trace::is_complete)
    }
}

impl FinishedRun {
    pub(super) fn recording(&self, selection: &Selection) -> Recording<'_> {
        Recording {
            label: self.name.clone(),
            trace: &self.trace,
            calls: selection.calls(&self.trace),
        }
    }
}

/// The files that a run loaded, other than launchtrace's own libraries.
pub fn modules(trace: &Trace) -> impl Iterator<Item = &Module> {
    let processes = trace.processes.values().iter();
    let modules = processes.flat_map(|process| &process.modules);
    // The vDSO is a module with no file.
    modules.filter(|module| {
        let name = module.path.file_name().unwrap_or_default();
        module.path.is_absolute() && !name.as_encoded_bytes().starts_with(b"liblaunchtrace")
    })
}
