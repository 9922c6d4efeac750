//! Describes a trace's calls as a snapshot does, with nothing that varies between runs or builds.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use launchtrace_model::select::Selection;
use launchtrace_model::{
    Call, Failure, FoundBy, Gpu, Id, Origin, PATH_SEPARATOR, ProblemKind, Process, Text, Trace,
    Work,
};
use launchtrace_names::calls::without_lines;
use rustc_hash::FxHashMap;

use super::contents::{Key, NO_CALL, START, Topic};
use super::file::SnapshotFile;
use super::scope::Observed;
use crate::check::call_path::CallPath;
use crate::check::facts::{Fact, Facts};
use crate::check::failure::add_source;
use crate::check::step::{Detail, Kind, Sequencer, Step, Steps, spell};
use crate::check::test_names;

struct Observer<'a> {
    trace: &'a Trace,
    selection: &'a Selection,
    facts: &'a Facts,
    sequencer: Sequencer<'a>,
    /// What each process is listed as.
    programs: Vec<Text>,
    /// The architecture on which each process made each call.
    homes: FxHashMap<(Id<Process>, Text), String>,
    found: BTreeMap<String, Observed>,
}

/// What ran on each architecture, with the facts of the file's settings that are not `omitted`.
pub fn observe(
    file: &mut SnapshotFile,
    trace: &Trace,
    omitted: &Facts,
) -> BTreeMap<String, Observed> {
    let facts = &(&file.settings.facts() - omitted);
    let selection = &file.globs.selection();
    let program = |process| spell(&test_names::of_owner(trace, process, file.settings.by_test));
    let mut observer = Observer {
        trace,
        selection,
        facts,
        programs: trace.processes.ids().map(program).collect(),
        sequencer: Sequencer::new(facts, &mut file.steps),
        homes: FxHashMap::default(),
        found: BTreeMap::new(),
    };
    for call in selection.calls(trace) {
        observer.add_call(call);
    }
    if facts.contains(&Fact::FailedCalls) {
        observer.add_failed_calls();
    }
    if facts.contains(&Fact::WaitsBetweenCalls) {
        observer.add_waits();
    }
    observer.found
}

impl Observer<'_> {
    fn add_call(&mut self, call: Call<'_>) {
        let title = self.title(call.origin());
        let steps = self.sequencer.sequence(call);
        for cohort in call.cohorts() {
            let process = cohort.began.process;
            let key = self.key(process, title.clone(), call.mode().into());
            (self.homes).insert((process, title.clone()), architecture(call.gpu()));
            let tallies = &mut self.run_of(process, &title).tallies;
            tallies
                .entry(key.about(Topic::WaitsAfter))
                .or_default()
                .instances += cohort.count;
            self.add(
                process,
                key,
                steps.clone(),
                cohort.count,
                Some(cohort.origin),
            );
        }
    }

    fn add(
        &mut self,
        process: Id<Process>,
        key: Key,
        steps: Steps,
        instances: u64,
        origin: Option<Id<Origin>>,
    ) {
        let source = origin.and_then(|origin| self.trace.source(&self.trace.origins[origin]));
        let is_counted = self.facts.contains(&Fact::Counts);
        let section = self
            .run_of(process, &key.title)
            .sections
            .entry(key)
            .or_default();
        let seen = section.sequences.entry(steps).or_default();
        if is_counted {
            *seen.instances.get_or_insert(0) += instances;
        }
        add_source(&mut seen.sources, source);
    }

    fn add_failed_calls(&mut self) {
        for failed in &self.trace.failed_calls {
            let origin = failed.failure.call;
            if CallPath::of(self.trace, origin).is_in(self.selection) {
                let key = self.key(
                    failed.process,
                    self.title_or(origin, NO_CALL),
                    Topic::FailedCalls,
                );
                let step = self.sequencer.steps.id(failed_step(&failed.failure));
                self.add(
                    failed.process,
                    key,
                    Steps::from_iter([step]),
                    failed.count,
                    origin,
                );
            }
        }
    }

    /// A process that made no call has no part in a snapshot, though it may have waited.
    fn add_waits(&mut self) {
        let active = BTreeSet::from_iter(self.homes.keys().map(|&(process, _)| process));
        if CallPath::default().is_in(self.selection) {
            for &process in &active {
                let key = self.key(process, START.into(), Topic::WaitsAfter);
                let tallies = &mut self.run_of(process, &key.title).tallies;
                tallies.entry(key).or_default().instances += 1;
            }
        }
        for loose in &self.trace.summary.loose_waits {
            let key = self.key(
                loose.process,
                self.title_or(loose.wait.after, START),
                Topic::WaitsAfter,
            );
            if let Work::Sync { cause } = self.trace.works[loose.wait.work]
                && active.contains(&loose.process)
                && let Some(run) = self.found.get_mut(&self.home(loose.process, &key.title))
                && let Some(tally) = run.tallies.get_mut(&key)
            {
                let waits = tally.waits.entry(cause.label().into()).or_default();
                *waits.by_place.entry(loose.wait.earlier).or_default() += loose.count;
                waits.trailing += loose.count * u64::from(loose.wait.trailing);
            }
        }
    }

    /// The architecture on which a process made a call, or else that of its first GPU.
    fn home(&self, process: Id<Process>, title: &Text) -> String {
        let known = self.homes.get(&(process, title.clone())).cloned();
        let first = self.trace.processes[process].gpus.first();
        known.unwrap_or_else(|| architecture(first.map(|&gpu| &self.trace.gpus[gpu])))
    }

    fn run_of(&mut self, process: Id<Process>, title: &Text) -> &mut Observed {
        self.found.entry(self.home(process, title)).or_default()
    }

    fn key(&self, process: Id<Process>, title: Text, topic: Topic) -> Key {
        let program = self.programs[process.index()].clone();
        Key {
            program,
            title,
            topic,
        }
    }

    fn title_or(&self, origin: Option<Id<Origin>>, otherwise: &str) -> Text {
        origin.map_or(otherwise.into(), |origin| {
            self.title(&self.trace.origins[origin])
        })
    }

    fn title(&self, origin: &Origin) -> Text {
        let name: &str = &self.trace.names[origin.name];
        // A function in a stripped binary is `module+0xoffset`, which moves with every build.
        let name = match name.rsplit_once("+0x") {
            Some((module, _)) if origin.found_by == FoundBy::Stack => module,
            _ => name,
        };
        let names = self.trace.path_names(origin.path).into_iter().chain([name]);
        spell(&names.map(without_lines).join(PATH_SEPARATOR))
    }
}

fn architecture(gpu: Option<&Gpu>) -> String {
    gpu.map_or("unknown".to_owned(), Gpu::architecture)
}

fn failed_step(failure: &Failure) -> Step {
    // A function's version and its per-thread twin depend on the toolkit and the compiler's flags.
    let function = failure.function.split('_').next().unwrap_or_default();
    let (kind, name) = match (failure.kind, &failure.kernel) {
        (ProblemKind::CaptureFailed, _) => (Kind::Capture, format!("broken by {function}")),
        (_, Some(kernel)) => (Kind::Refused, format!("launch of {}", kernel.base_name)),
        (_, None) => (Kind::Refused, function.to_owned()),
    };
    Step {
        kind,
        name: spell(&name),
        details: vec![Detail::Error(failure.result)],
    }
}
