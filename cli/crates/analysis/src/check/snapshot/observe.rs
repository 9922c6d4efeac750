//! Describes a trace's calls as a snapshot does, with nothing that varies between runs or builds.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::align::Runs;
use launchtrace_model::select::Selection;
use launchtrace_model::{
    Call, Failure, FoundBy, Gpu, Id, Interner, Kernel, Origin, PATH_SEPARATOR, ProblemKind,
    Process, Source, Text, Trace, Work,
};
use launchtrace_names as names;
use rustc_hash::FxHashMap;

use super::contents::{Key, NO_CALL, START, Sections, Topic};
use super::settings::{Names, Settings};
use super::waits::Tallies;
use crate::check::place::Place;
use crate::check::report::add_source;
use crate::check::step::{Detail, Kind, Step, Steps, spell};
use crate::check::test_names;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Kernels have only the template arguments that tell them apart within their sequence, and
    /// there are no sections but those of calls.
    Format1,
    Current,
}

/// What ran on one architecture.
#[derive(Default)]
pub struct Observed {
    /// All but those of host waits, which also depend on what the snapshot expects.
    pub sections: Sections,
    pub tallies: Tallies,
}

struct Observer<'a> {
    trace: &'a Trace,
    selection: &'a Selection,
    settings: Settings,
    dialect: Dialect,
    steps: &'a mut Interner<Step>,
    /// What each process is listed as.
    programs: Vec<Text>,
    /// The step of each work. In format 1 that holds within one call only.
    known: FxHashMap<Id<Work>, Id<Step>>,
    /// The architecture on which each process made each call.
    homes: FxHashMap<(Id<Process>, Text), String>,
    found: BTreeMap<String, Observed>,
}

/// By architecture.
pub fn observe(
    trace: &Trace,
    selection: &Selection,
    settings: Settings,
    dialect: Dialect,
    steps: &mut Interner<Step>,
) -> BTreeMap<String, Observed> {
    let by_test = settings.by_test && dialect == Dialect::Current;
    let program = |process| spell(&test_names::of_owner(trace, process, by_test));
    let programs = trace.processes.ids().map(program).collect();
    let mut observer = Observer {
        trace,
        selection,
        settings,
        dialect,
        steps,
        programs,
        known: FxHashMap::default(),
        homes: FxHashMap::default(),
        found: BTreeMap::new(),
    };
    for call in selection.calls(trace) {
        observer.add_call(call);
    }
    if dialect == Dialect::Current {
        observer.add_failures();
        observer.add_waits();
    }
    observer.found
}

impl Observer<'_> {
    fn add_call(&mut self, call: Call<'_>) {
        let (title, steps) = (self.title(call.origin()), self.sequence(call));
        let architecture = architecture(call.gpu());
        for cohort in call.cohorts() {
            let process = cohort.began.process;
            let key = self.key(process, title.clone(), call.mode().into());
            if self.dialect == Dialect::Current {
                let run = self.found.entry(architecture.clone()).or_default();
                let tally = run.tallies.entry(key.about(Topic::WaitsAfter));
                tally.or_default().instances += cohort.count;
                (self.homes).insert((process, title.clone()), architecture.clone());
            }
            let source = self.trace.source(&self.trace.origins[cohort.origin]);
            self.add(&architecture, key, &steps, cohort.count, source);
        }
    }

    fn add(
        &mut self,
        architecture: &str,
        key: Key,
        steps: &Steps,
        instances: u64,
        source: Option<&Source>,
    ) {
        let run = self.found.entry(architecture.to_owned()).or_default();
        let section = run.sections.entry(key).or_default();
        let seen = section.entry(steps.clone()).or_default();
        if self.settings.counts {
            *seen.instances.get_or_insert(0) += instances;
        }
        add_source(&mut seen.sources, source);
    }

    fn add_failures(&mut self) {
        let trace = self.trace;
        for failed in &trace.failed_calls {
            let origin = failed.failure.call.map(|origin| &trace.origins[origin]);
            if !Place::of_origin(trace, origin).is_in(self.selection) {
                continue;
            }
            let title = origin.map_or(NO_CALL.into(), |origin| self.title(origin));
            let architecture = self.home(failed.process, &title);
            let key = self.key(failed.process, title, Topic::Failures);
            let steps = Steps::from_iter([self.steps.id(failure_step(&failed.failure))]);
            let source = origin.and_then(|origin| trace.source(origin));
            self.add(&architecture, key, &steps, failed.count, source);
        }
    }

    /// A process that made no call has no part in a snapshot, though it may have waited.
    fn add_waits(&mut self) {
        let trace = self.trace;
        let active: BTreeSet<Id<Process>> = self.homes.keys().map(|it| it.0).collect();
        if Place::of_origin(trace, None).is_in(self.selection) {
            for &process in &active {
                let (key, home) = self.waits_after(process, START.into());
                let run = self.found.entry(home).or_default();
                run.tallies.entry(key).or_default().instances += 1;
            }
        }
        for loose in &trace.summary.loose_waits {
            let after = loose.wait.after.map(|origin| &trace.origins[origin]);
            let title = after.map_or(START.into(), |origin| self.title(origin));
            let (key, home) = self.waits_after(loose.process, title);
            let run = self.found.get_mut(&home);
            let tally = run.and_then(|run| run.tallies.get_mut(&key));
            let tally = tally.filter(|_| active.contains(&loose.process));
            if let (Some(tally), Work::Sync { cause }) = (tally, trace.works[loose.wait.work]) {
                let waits = tally.waits.entry(cause.label().into()).or_default();
                *waits.by_place.entry(loose.wait.earlier).or_default() += loose.count;
                waits.trailing += loose.count * u64::from(loose.wait.trailing);
            }
        }
    }

    /// The key of the waits after a call, and the architecture that they are listed under.
    fn waits_after(&self, process: Id<Process>, title: Text) -> (Key, String) {
        let home = self.home(process, &title);
        (self.key(process, title, Topic::WaitsAfter), home)
    }

    fn home(&self, process: Id<Process>, title: &Text) -> String {
        let known = self.homes.get(&(process, title.clone())).cloned();
        let first = self.trace.processes[process].gpus.first();
        known.unwrap_or_else(|| architecture(first.map(|&gpu| &self.trace.gpus[gpu])))
    }

    fn key(&self, process: Id<Process>, title: Text, topic: Topic) -> Key {
        Key {
            program: self.programs[process.index()].clone(),
            title,
            topic,
        }
    }

    fn title(&self, origin: &Origin) -> Text {
        let mut parts = self.trace.path_names(origin.path);
        let name: &str = &self.trace.names[origin.name];
        // A function in a stripped binary is `module+0xoffset`, which moves with every build.
        let module = name.rsplit_once("+0x").map(|(module, _)| module);
        parts.push(
            module
                .filter(|_| origin.found_by == FoundBy::Stack)
                .unwrap_or(name),
        );
        let stable = |part: &str| match self.dialect {
            Dialect::Format1 => part.to_owned(),
            Dialect::Current => names::calls::without_lines(part),
        };
        spell(&Vec::from_iter(parts.into_iter().map(stable)).join(PATH_SEPARATOR))
    }

    fn sequence(&mut self, call: Call<'_>) -> Steps {
        let mut short_names = FxHashMap::default();
        if self.dialect == Dialect::Format1 {
            self.known.clear();
            short_names = told_apart(call);
        }
        let (trace, level) = (self.trace, self.settings.names);
        let name = |kernel: Id<Kernel>| match (short_names.get(&kernel), level) {
            (Some(short), _) => String::clone(short),
            (None, Names::Whole) => trace.kernels[kernel].names.identity(),
            (None, Names::Base) => trace.kernels[kernel].names.base_name.clone(),
        };
        let detail = Detail {
            strictness: self.settings.strictness,
            attributes: self.dialect == Dialect::Current,
        };
        Runs::of(call).map(|id| {
            *self
                .known
                .entry(id)
                .or_insert_with(|| (self.steps).id(Step::of(trace, &trace.works[id], name, detail)))
        })
    }
}

fn architecture(gpu: Option<&Gpu>) -> String {
    gpu.map_or("unknown".to_owned(), Gpu::architecture)
}

/// Names that tell a call's kernels from each other, and from no others.
fn told_apart(call: Call<'_>) -> FxHashMap<Id<Kernel>, String> {
    let launched = call.works().filter_map(|work| Some(work.launch()?.kernel));
    let mut ids = Vec::from_iter(BTreeSet::from_iter(launched));
    let names = |id: Id<Kernel>| &call.trace.kernels[id].names;
    ids.sort_by_key(|&id| (&names(id).base_name, &names(id).full_name));
    let short = names::display_names(&Vec::from_iter(ids.iter().map(|&id| names(id))));
    ids.into_iter().zip(short).collect()
}

/// A function's version and its per-thread twin depend on the toolkit and the compiler's flags.
fn failure_step(failure: &Failure) -> Step {
    let function = failure.function.split('_').next().unwrap_or_default();
    let (kind, what) = match (failure.kind, &failure.kernel) {
        (ProblemKind::CaptureFailed, _) => (Kind::Capture, format!("broken by {function}")),
        (_, Some(kernel)) => (Kind::Refused, format!("launch of {}", kernel.base_name)),
        (_, None) => (Kind::Refused, function.to_owned()),
    };
    Step::new(kind, &format!("{}, error {}", spell(&what), failure.result))
}
