//! Describes a trace's calls as a snapshot does, with nothing that varies between runs or builds.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::select::{CallPath, Selection};
use launchtrace_model::summary::{StepWorks, in_order};
use launchtrace_model::{Call, Failure, Gpu, Id, Origin, ProblemKind, Process, Text, Trace, Work};
use launchtrace_names::calls::FIXTURES;
use rustc_hash::FxHashMap;

use super::contents::{Key, NO_CALL, START, Seen, Topic};
use super::file::SnapshotFile;
use super::scope::Observed;
use super::sizes::with_sizes;
use super::{kept, ranges, streams, weave};
use crate::check::Run;
use crate::check::detail::Detail;
use crate::check::facts::{Fact, Facts};
use crate::check::failure::add_source;
use crate::check::step::{Kind, Sequencer, Step, Steps, spell};
use crate::check::test_names;
use crate::findings::{Finding, Level, Place};

struct Observer<'a> {
    trace: &'a Trace,
    selection: &'a Selection,
    facts: &'a Facts,
    is_update: bool,
    sequencer: Sequencer<'a>,
    /// What each process is listed as.
    programs: Vec<Text>,
    /// The architecture on which each process made each call.
    homes: FxHashMap<(Id<Process>, Text), String>,
    found: BTreeMap<String, Observed>,
    /// What the steps of each sequence did on each architecture.
    works: BTreeMap<(String, Key, Steps), Vec<&'a StepWorks>>,
    weaves: weave::Digests,
    /// A process of each program on each architecture, which stands for all of them.
    firsts: FxHashMap<(String, Text), Id<Process>>,
}

/// What ran on each architecture, with the facts of the file's settings that are not `omitted`.
pub fn observe(
    file: &mut SnapshotFile,
    Run { trace, findings }: &Run<'_>,
    omitted: &Facts,
) -> BTreeMap<String, Observed> {
    let facts = &(&file.settings.facts() - omitted);
    let selection = &file.globs.selection();
    let program = |process| spell(&test_names::of_owner(trace, process, file.settings.by_test));
    let mut sequencer = Sequencer::new(facts, &mut file.steps);
    sequencer.pools_sizes = file.settings.is_stable();
    let mut observer = Observer {
        trace,
        selection,
        facts,
        is_update: file.options.update,
        programs: trace.processes.ids().map(program).collect(),
        sequencer,
        works: BTreeMap::new(),
        weaves: weave::Digests::default(),
        firsts: FxHashMap::default(),
        homes: FxHashMap::default(),
        found: BTreeMap::new(),
    };
    for call in selection.calls(trace) {
        observer.add_call(call);
    }
    observer.add_sizes();
    observer.add_ranges();
    observer.add_findings(&findings.list);
    if facts.contains(&Fact::FailedCalls) {
        observer.add_failed_calls();
    }
    if facts.contains(&Fact::Waits) {
        observer.add_waits();
    }
    observer.found
}

impl<'a> Observer<'a> {
    fn add_call(&mut self, call: Call<'a>) {
        let title = ranges::title(call.path().into_iter().chain([call.name()]));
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
            if let Some(works) = &cohort.works {
                let place = (self.home(process, &title), key.clone(), steps.clone());
                (self.firsts.entry((place.0.clone(), key.program.clone()))).or_insert(process);
                self.works.entry(place).or_default().push(works);
            }
            self.add(
                process,
                key,
                steps.clone(),
                cohort.count,
                Some(cohort.origin),
            );
        }
    }

    fn add_sizes(&mut self) {
        for ((architecture, key, shape), works) in std::mem::take(&mut self.works) {
            let works = in_order(&works);
            let process = self.firsts[&(architecture.clone(), key.program.clone())];
            (self.weaves).add_call((self.trace, self.facts), (process, &key.title), &works);
            let sized = with_sizes(self.trace, &shape, &works, self.facts, self.sequencer.steps);
            let sections = &mut self.found.entry(architecture).or_default().sections;
            let sequences = &mut sections.entry(key).or_default().sequences;
            let seen = sequences.remove(&shape).unwrap_or_default();
            sequences.insert(sized, seen);
        }
    }

    fn add_ranges(&mut self) {
        let active = self.active_processes();
        let steps = &mut *self.sequencer.steps;
        let mut entries = ranges::uses(self.trace, self.facts, &self.programs, steps);
        entries.extend(kept::digests(self.trace, &entries, &self.programs, steps));
        if self.facts.contains(&Fact::Counts) && self.sequencer.pools_sizes {
            let mut weaves = std::mem::take(&mut self.weaves);
            weaves.add_ranges(self.trace, self.facts, !self.selection.is_everything());
            entries.extend(weaves.entries(steps));
        }
        if self.facts.contains(&Fact::Order) {
            entries.extend(ranges::orders(self.trace, steps));
        }
        if self.facts.is_superset(&[Fact::Streams, Fact::Usage].into()) {
            entries.extend(streams::shared(self.trace, steps));
            entries.extend(streams::handovers(self.trace, self.is_update, steps));
        }
        for entry in entries {
            if active.contains(&entry.process) {
                let key = self.key(entry.process, entry.title, entry.topic);
                let seen = self.add(
                    entry.process,
                    key,
                    entry.steps,
                    entry.count.unwrap_or(0),
                    None,
                );
                if entry.count.is_none() {
                    (seen.instances, seen.is_optional) = (None, entry.topic == Topic::Uses);
                }
            }
        }
    }

    fn add_findings(&mut self, findings: &[Finding]) {
        let holds_warnings = self.facts.contains(&Fact::Warnings);
        let is_held = |finding: &&Finding| {
            (finding.level == Level::Error || holds_warnings) && !finding.is_denied
        };
        for finding in findings.iter().filter(is_held) {
            for &place in &finding.places {
                let (title, line) = accepted_as(self.trace, finding, place);
                let step = self
                    .sequencer
                    .steps
                    .id(Step::new(Kind::Finding, &line, Vec::new()));
                let key = self.key(place.0, title, Topic::Findings);
                self.add(place.0, key, Steps::from_iter([step]), 0, None);
            }
        }
    }

    /// A process that made no call has no part in a snapshot, though it may have waited or allocated.
    fn active_processes(&self) -> BTreeSet<Id<Process>> {
        self.homes.keys().map(|&(process, _)| process).collect()
    }

    fn add(
        &mut self,
        process: Id<Process>,
        key: Key,
        steps: Steps,
        instances: u64,
        origin: Option<Id<Origin>>,
    ) -> &mut Seen {
        let source = origin.and_then(|origin| self.trace.source(&self.trace.origins[origin]));
        let is_counted = self.facts.contains(&Fact::Counts) && key.has_counts();
        let is_stable = self.sequencer.pools_sizes;
        // How often a fixture runs depends on how the tests are shared among workers.
        let is_fixture = is_stable && key.title.starts_with(FIXTURES);
        let gpu = self.trace.processes[process]
            .gpus
            .first()
            .filter(|_| is_stable && key.has_sizes());
        let sms = gpu.map_or(0, |&gpu| self.trace.gpus[gpu].limits.sms);
        let section = self
            .run_of(process, &key.title)
            .sections
            .entry(key)
            .or_default();
        section.sms = sms;
        section
            .free
            .extend((is_counted && is_fixture).then_some(Fact::Counts));
        let seen = section.sequences.entry(steps).or_default();
        if is_counted && !is_fixture {
            *seen.instances.get_or_insert(0) += instances;
        }
        add_source(&mut seen.sources, source);
        seen
    }

    fn add_failed_calls(&mut self) {
        for failed in &self.trace.failed_calls {
            let origin = failed.failure.call;
            if self.selection.keeps_path(&CallPath::of(self.trace, origin)) {
                let key = self.key(
                    failed.process,
                    title_or(self.trace, origin, NO_CALL),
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

    fn add_waits(&mut self) {
        let active = self.active_processes();
        if self.selection.keeps_path(&CallPath::default()) {
            for &process in &active {
                let key = self.key(process, START.into(), Topic::WaitsAfter);
                let tallies = &mut self.run_of(process, &key.title).tallies;
                tallies.entry(key).or_default().instances += 1;
            }
        }
        for loose in &self.trace.summary.loose_waits {
            let key = self.key(
                loose.process,
                title_or(self.trace, loose.wait.after, START),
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
}

fn title_or(trace: &Trace, origin: Option<Id<Origin>>, otherwise: &str) -> Text {
    let path = CallPath::of(trace, origin);
    origin.map_or(otherwise.into(), |_| ranges::title(path.names))
}

/// The title and the line under which a snapshot accepts a finding in one of its places.
pub fn accepted_as(trace: &Trace, finding: &Finding, (_, origin): Place) -> (Text, Text) {
    let id = finding.id.to_string();
    let line = finding
        .subject
        .iter()
        .fold(id, |id, subject| format!("{id} at {subject}"));
    (title_or(trace, origin, NO_CALL), spell(&line))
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
    Step::new(kind, &spell(&name), vec![Detail::Error(failure.result)])
}
