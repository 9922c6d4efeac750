//! What a sweep found: each call in each configuration, and each build, against its baseline.

mod builds;
mod calls;
mod extract;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{BuildId, BuildRecord, ConfigurationId, Directory, Failure, Plan};
use crate::compare::{Comparison, Side};
use crate::model::{Call, Mode, Trace};
use crate::select::Selection;
pub use builds::{Built, Specialisation};
pub use calls::{Entry, Measured, Stage, Standing, StudiedCall};
pub use extract::{Extract, Pattern};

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

/// The values that make a configuration a baseline. Each configuration is set against the one that
/// has these values, and its own for the other parameters.
pub struct Baseline(BTreeMap<String, usize>);

impl Baseline {
    /// From `NAME=VALUE` pairs. Without any, every parameter has its first value.
    pub fn new(plan: &Plan, pairs: &[String]) -> Result<Self> {
        let choice = |pair: &String| {
            let (name, value) = pair.split_once('=').context("--baseline is NAME=VALUE")?;
            let parameter = plan.parameters.iter().find(|it| it.name == name);
            let values = &parameter
                .with_context(|| format!("--baseline: {name} is not a parameter"))?
                .values;
            let position = values.iter().position(|it| it == value);
            let position = position
                .with_context(|| format!("--baseline: {name} is one of {}", values.join(", ")))?;
            Ok((name.to_owned(), position))
        };
        Ok(Baseline(match pairs {
            [] => plan
                .parameters
                .iter()
                .map(|it| (it.name.clone(), 0))
                .collect(),
            _ => pairs.iter().map(choice).collect::<Result<_>>()?,
        }))
    }

    pub fn of(&self, plan: &Plan, id: ConfigurationId) -> ConfigurationId {
        plan.varied(id, |parameter| self.0.get(&parameter.name).copied())
    }

    /// `backend=cub, with the same bits`
    pub fn describe(&self, plan: &Plan) -> String {
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for it in plan.parameters.iter().filter(|it| it.values.len() > 1) {
            match self.0.get(&it.name) {
                Some(&at) => chosen.push(format!("{}={}", it.name, it.values[at])),
                None => others.push(&*it.name),
            }
        }
        match &others[..] {
            [] => chosen.join(" "),
            _ => format!("{} with the same {}", chosen.join(" "), others.join(", ")),
        }
    }
}

pub struct Study<'t> {
    pub directory: &'t Directory,
    pub findings: &'t Findings,
    pub baseline: &'t Baseline,
    pub calls: Vec<StudiedCall<'t>>,
    pub builds: Vec<Built<'t>>,
    pub warnings: Vec<String>,
    pub extract: Option<Extract>,
}

impl<'t> Study<'t> {
    pub fn new(
        directory: &'t Directory,
        findings: &'t Findings,
        baseline: &'t Baseline,
        selection: &Selection,
        extract: Option<Extract>,
    ) -> Self {
        let (plan, ids) = (
            &directory.plan,
            Vec::from_iter(findings.runs.keys().copied()),
        );
        // Direct calls pair among themselves, and so do replays.
        let comparisons = [Mode::Direct, Mode::Replay].map(|mode| {
            Comparison::pooled(findings.runs.iter().map(|(&id, runs)| {
                let runs = runs.iter().map(|run| run.side(selection).in_mode(mode));
                (plan.label(id), runs.collect())
            }))
        });
        let cautions = comparisons
            .iter()
            .flat_map(|it| it.cautions(&|side| plan.label(ids[side])));
        let mut warnings = builds::doubts(directory, findings);
        for caution in cautions {
            if !warnings.contains(&caution.message) {
                warnings.push(caution.message);
            }
        }
        let sides = Vec::from_iter(ids.iter().map(|&id| calls::SideOf {
            configuration: id,
            baseline: baseline.of(plan, id),
            counters: findings.counters.get(&id).map(|run| run.side(selection)),
        }));
        let calls = calls::study(&comparisons, &sides);
        warnings.extend(uncounted(plan, findings, &calls));
        Study {
            calls,
            builds: builds::study(plan, findings, baseline),
            directory,
            findings,
            baseline,
            warnings,
            extract,
        }
    }
}

/// A warning, if a run that was to read counters gave none for any of the calls.
fn uncounted(plan: &Plan, findings: &Findings, calls: &[StudiedCall<'_>]) -> Option<String> {
    let has_counters = |call: Call<'_>| call.has_counted_steps() || call.graph_counters().is_some();
    let mut is_counted = BTreeMap::new();
    for entry in calls.iter().flat_map(|call| &call.entries) {
        let mut counted = entry.modes.iter().flatten().filter_map(|it| it.counted);
        *is_counted.entry(entry.configuration).or_default() |= counted.any(has_counters);
    }
    let mut ids = findings.counters.keys();
    let id = ids.find(|id| is_counted.get(id) == Some(&false))?;
    Some(format!(
        "no counters were read for {}; a call is measured from its second instance on",
        plan.label(*id)
    ))
}

impl Run {
    fn side(&self, selection: &Selection) -> Side<'_> {
        Side {
            label: self.name.clone(),
            trace: &self.trace,
            calls: selection.calls(&self.trace),
        }
    }
}
