//! Finds the instances of calls and ranges that a `[[call]]` rule is about.

use std::collections::BTreeMap;

use launchtrace_model::summary::RangeContents;
use launchtrace_model::{
    Call, Cohort, Glob, Id, Mode, Name, PATH_SEPARATOR, Path, PathNode, Process, Trace,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::Subject;
use super::contents::{self, Contents};
use crate::check::place::Place;
use crate::check::report::add_source;
use crate::check::{Failure, test_names};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WantedMode {
    Direct,
    Replay,
}

/// The keys of a rule that choose.
pub struct Selector<'r> {
    pub name: &'r Glob,
    pub path: Option<&'r Glob>,
    pub program: Option<&'r Glob>,
    pub architecture: Option<&'r Glob>,
    pub mode: Option<WantedMode>,
    pub skip_first: u64,
}

/// All that `--only` and `--skip` leave.
pub struct Candidates<'t> {
    pub calls: Vec<Call<'t>>,
    ranges: Vec<&'t RangeContents>,
}

/// A call, and those of its instances that are judged.
pub struct Chosen<'t> {
    pub call: Call<'t>,
    pub cohorts: Vec<&'t Cohort>,
    pub contents: Contents,
}

/// Instances of a range that hold the same, counting nested calls and replays.
pub struct Held<'t> {
    pub range: &'t RangeContents,
    pub count: u64,
    pub contents: Contents,
}

/// The calls and range instances of one program that share their path, name and mode.
#[derive(Default)]
pub struct Group<'t> {
    pub calls: Vec<Chosen<'t>>,
    /// Empty unless some instance holds more than its own steps.
    pub held: Vec<Held<'t>>,
}

#[derive(Default)]
pub struct Matches<'t> {
    pub groups: Vec<Group<'t>>,
    /// Something matched, even if `skip_first` then passed over it.
    pub any: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'t> {
    program: &'t str,
    node: PathNode,
    mode: Mode,
}

/// Counts down the warm-up instances of each name in each process.
struct WarmUps {
    each: u64,
    passed: FxHashMap<(Id<Process>, Id<Name>), u64>,
}

impl WarmUps {
    fn new(each: u64) -> Self {
        let passed = FxHashMap::default();
        WarmUps { each, passed }
    }

    /// How many of the next `count` instances are judged.
    fn leave(&mut self, process: Id<Process>, name: Id<Name>, count: u64) -> u64 {
        let passed = self.passed.entry((process, name)).or_default();
        let skipped = count.min(self.each - *passed);
        *passed += skipped;
        count - skipped
    }
}

fn place_of<'t>(trace: &'t Trace, range: &RangeContents) -> Place<'t> {
    Place {
        names: trace.path_names(Some(range.range.node)),
        launched_from: trace.path_names(range.range.launched_from),
    }
}

impl<'t> Candidates<'t> {
    pub fn new(subject: &Subject<'t>) -> Self {
        let trace = subject.trace;
        let mut ranges = Vec::from_iter(&trace.summary.range_contents);
        ranges.retain(|range| place_of(trace, range).is_in(subject.selection));
        ranges.sort_by_key(|range| range.began);
        let calls = subject.selection.calls(trace);
        Candidates { calls, ranges }
    }

    pub fn names(&self, trace: &'t Trace) -> impl Iterator<Item = &'t str> {
        let of_range = |range: &&RangeContents| &*trace.names[trace.paths[range.range.node].name];
        let calls = self.calls.iter().map(|call| call.name());
        calls.chain(self.ranges.iter().map(of_range))
    }
}

impl Selector<'_> {
    pub fn find<'t>(&self, trace: &'t Trace, candidates: &Candidates<'t>) -> Matches<'t> {
        let mut matches = Matches::default();
        let mut positions: FxHashMap<GroupKey, usize> = FxHashMap::default();
        let calls = Vec::from_iter(
            candidates
                .calls
                .iter()
                .copied()
                .filter(|&it| self.takes(it)),
        );
        matches.any = !calls.is_empty();
        for chosen in self.past_warm_up(&calls) {
            let origin = chosen.call.origin();
            let key = GroupKey {
                program: chosen.call.program(),
                node: PathNode {
                    parent: origin.path,
                    name: origin.name,
                },
                mode: origin.mode,
            };
            matches.group(&mut positions, key).calls.push(chosen);
        }

        // `*` means every call, and not also every range around one.
        let takes_any_name = self.name.to_string().trim_matches('*').is_empty();
        let mut warm_ups = WarmUps::new(self.skip_first);
        for &range in &candidates.ranges {
            if !self.takes_range(trace, range) {
                continue;
            }
            let key = GroupKey {
                program: &trace.processes[range.process].program,
                node: trace.paths[range.range.node],
                mode: range.range.mode,
            };
            if takes_any_name && !positions.contains_key(&key) {
                continue;
            }
            matches.any = true;
            let count = warm_ups.leave(range.process, key.node.name, range.count);
            if count > 0 {
                let contents = range.range.contents.iter().copied().collect();
                let held = Held {
                    range,
                    count,
                    contents,
                };
                matches.group(&mut positions, key).held.push(held);
            }
        }
        for group in &mut matches.groups {
            let own = group.calls.iter().map(|it| contents::sorted(&it.contents));
            let own: FxHashSet<_> = own.collect();
            let is_own = |held: &Held| own.contains(&contents::sorted(&held.contents));
            if group.held.iter().all(is_own) {
                group.held.clear();
            }
        }
        matches
    }

    fn takes(&self, call: Call<'_>) -> bool {
        self.name.matches(call.name())
            && self.admits(
                call.mode(),
                call.program(),
                &[call.path()],
                &call.launched_from(),
            )
            && self.architecture.is_none_or(|glob| {
                (call.gpu()).is_some_and(|gpu| glob.matches(&gpu.architecture()))
            })
    }

    fn takes_range(&self, trace: &Trace, contents: &RangeContents) -> bool {
        let (range, process) = (&contents.range, &trace.processes[contents.process]);
        let node = trace.paths[range.node];
        let names = |path| [trace.path_names(path)];
        self.name.matches(&trace.names[node.name])
            && self.admits(
                range.mode,
                &process.program,
                &names(node.parent),
                &names(range.launched_from),
            )
            && self.architecture.is_none_or(|glob| {
                let mut gpus = process.gpus.iter();
                gpus.any(|&gpu| glob.matches(&trace.gpus[gpu].architecture()))
            })
    }

    fn admits(&self, mode: Mode, program: &str, path: &[Vec<&str>], from: &[Vec<&str>]) -> bool {
        let within = |glob: &Glob| {
            path.iter().chain(from).any(|path| {
                path.iter().any(|range| glob.matches(range))
                    || glob.matches(&path.join(PATH_SEPARATOR))
            })
        };
        let is_replay = mode == Mode::Replay;
        self.mode
            .is_none_or(|it| (it == WantedMode::Replay) == is_replay)
            && self.program.is_none_or(|glob| glob.matches(program))
            && self.path.is_none_or(within)
    }

    /// The reader has made each warm-up instance a cohort of its own.
    fn past_warm_up<'t>(&self, calls: &[Call<'t>]) -> Vec<Chosen<'t>> {
        let of_call =
            |(at, call): (usize, &Call<'t>)| call.cohorts().iter().map(move |it| (at, it));
        let mut cohorts = Vec::from_iter(calls.iter().enumerate().flat_map(of_call));
        cohorts.sort_by_key(|(_, cohort)| cohort.began);
        let mut warm_ups = WarmUps::new(self.skip_first);
        let mut judged: BTreeMap<usize, Vec<&Cohort>> = BTreeMap::new();
        for (at, cohort) in cohorts {
            if warm_ups.leave(cohort.began.process, calls[at].origin().name, cohort.count) > 0 {
                judged.entry(at).or_default().push(cohort);
            }
        }
        let chosen = |(at, cohorts): (usize, _)| Chosen {
            call: calls[at],
            cohorts,
            contents: contents::of_call(calls[at]),
        };
        judged.into_iter().map(chosen).collect()
    }
}

impl<'t> Matches<'t> {
    fn group(
        &mut self,
        positions: &mut FxHashMap<GroupKey<'t>, usize>,
        key: GroupKey<'t>,
    ) -> &mut Group<'t> {
        let at = *positions.entry(key).or_insert(self.groups.len());
        if at == self.groups.len() {
            self.groups.push(Group::default());
        }
        &mut self.groups[at]
    }

    pub fn calls(&self) -> impl Iterator<Item = &Chosen<'t>> {
        self.groups.iter().flat_map(|group| &group.calls)
    }

    pub fn held(&self) -> impl Iterator<Item = &Held<'t>> {
        self.groups.iter().flat_map(|group| &group.held)
    }

    /// The other calls that were made inside these ranges, or replayed from inside them.
    pub fn nested(&self, trace: &'t Trace) -> Vec<(Call<'t>, Vec<&'t Cohort>)> {
        let ranges = self
            .held()
            .map(|it| (it.range.process, it.range.range.node, it.range.range.mode));
        let ranges: FxHashSet<_> = ranges.collect();
        if ranges.is_empty() {
            return Vec::new();
        }
        let is_inside = |cohort: &&Cohort| {
            let origin = &trace.origins[cohort.origin];
            let lies_in = |path: Path, mode| {
                let mut nodes = std::iter::successors(path, |&node| trace.paths[node].parent);
                nodes.any(|node| ranges.contains(&(cohort.began.process, node, mode)))
            };
            lies_in(origin.path, origin.mode) || lies_in(origin.launched_from, Mode::Direct)
        };
        let own: FxHashSet<usize> = self.calls().map(|chosen| chosen.call.index()).collect();
        let others = trace.calls().filter(|call| !own.contains(&call.index()));
        let inside = others.map(|call| {
            (
                call,
                Vec::from_iter(call.cohorts().iter().filter(is_inside)),
            )
        });
        inside.filter(|(_, cohorts)| !cohorts.is_empty()).collect()
    }
}

impl Subject<'_> {
    pub(super) fn owner(&self, process: Id<Process>) -> String {
        test_names::of_owner(self.trace, process, self.by_test)
    }

    /// A failure of `call`, with the places that made these of its instances.
    pub(super) fn located(&self, call: Call<'_>, culprits: &[&Cohort]) -> Failure {
        let mut sources = Vec::new();
        for cohort in culprits {
            let origin = &self.trace.origins[cohort.origin];
            add_source(&mut sources, self.trace.source(origin));
        }
        Failure {
            program: culprits.first().map(|it| self.owner(it.began.process)),
            call: Some(call.title()),
            mode: Some(call.mode()),
            sources,
            ..Failure::default()
        }
    }

    pub(super) fn located_range(&self, range: &RangeContents) -> Failure {
        Failure {
            program: Some(self.owner(range.process)),
            call: Some(place_of(self.trace, range).title()),
            mode: Some(range.range.mode),
            ..Failure::default()
        }
    }
}
