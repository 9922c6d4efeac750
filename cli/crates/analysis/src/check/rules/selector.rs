//! Finds the instances of calls and ranges that a `[[call]]` rule is about.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use launchtrace_model::summary::RangeContents;
use launchtrace_model::{
    Call, Cohort, Glob, Id, Mode, Name, PATH_SEPARATOR, Path, PathNode, Process, Trace,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::selected::Selected;
use super::shapes::{self, ShapeCounts};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WantedMode {
    Direct,
    Replay,
}

/// The keys of a rule that choose calls and ranges.
pub struct Selector<'r> {
    pub name: &'r Glob,
    pub path: Option<&'r Glob>,
    pub program: Option<&'r Glob>,
    pub architecture: Option<&'r Glob>,
    pub mode: Option<WantedMode>,
    pub skip_first: u64,
}

/// A call, and the instances of it that are judged.
pub struct MatchedCall<'t> {
    pub call: Call<'t>,
    pub cohorts: Vec<&'t Cohort>,
    pub shapes: ShapeCounts,
}

/// The judged instances of a range that hold the same steps, counting nested calls and replays.
pub struct MatchedRange<'t> {
    pub contents: &'t RangeContents,
    pub instances: u64,
    pub shapes: ShapeCounts,
}

/// The calls and range instances of one program that share their path, name and mode.
#[derive(Default)]
pub struct Group<'t> {
    pub calls: Vec<MatchedCall<'t>>,
    /// The instances of the range, if any of them holds more than its own steps.
    pub ranges: Vec<MatchedRange<'t>>,
    /// The instances of the range in any case.
    pub contents: Vec<&'t RangeContents>,
}

impl Group<'_> {
    pub fn call_instances(&self) -> u64 {
        let cohorts = self.calls.iter().flat_map(|matched| &matched.cohorts);
        cohorts.map(|cohort| cohort.count).sum()
    }

    /// The instances that are calls, and those of the range that have no step of their own.
    pub fn instances(&self) -> u64 {
        let of_range = self.ranges.iter().map(|matched| matched.instances).sum();
        self.call_instances().max(of_range)
    }
}

pub struct Matches<'t> {
    pub groups: Vec<Group<'t>>,
    /// Something matched, even if `skip_first` then passed over it.
    pub any: bool,
}

/// How many warm-up instances of each name in each process have been passed over.
type Skipped = FxHashMap<(Id<Process>, Id<Name>), u64>;

impl Selector<'_> {
    pub fn find<'t>(&self, selected: &Selected<'t>) -> Matches<'t> {
        let trace = selected.trace;
        let mut groups: IndexMap<(&str, PathNode, Mode), Group> = IndexMap::new();
        // `*` means every call that has steps, and not also every other range.
        let takes_any_name = self.name.to_string().trim_matches('*').is_empty();
        let mut calls = selected.calls.clone();
        calls.retain(|&call| self.takes_call(call) && (call.length() > 0 || !takes_any_name));
        let mut any = !calls.is_empty();
        for matched in self.past_warm_up(&calls) {
            let origin = matched.call.origin();
            let node = PathNode {
                parent: origin.path,
                name: origin.name,
            };
            let key = (matched.call.program(), node, origin.mode);
            groups.entry(key).or_default().calls.push(matched);
        }

        let mut skipped = Skipped::default();
        for &contents in &selected.ranges {
            let node = trace.paths[contents.range.node];
            let key = (
                &*trace.processes[contents.process].program,
                node,
                contents.range.mode,
            );
            if !self.takes_range(trace, contents) || takes_any_name && !groups.contains_key(&key) {
                continue;
            }
            any = true;
            let skipped = skipped.entry((contents.process, node.name)).or_default();
            if let instances @ 1.. = self.skip(skipped, contents.count) {
                let shapes = contents.range.contents.iter().copied().collect();
                let matched = MatchedRange {
                    contents,
                    instances,
                    shapes,
                };
                groups.entry(key).or_default().ranges.push(matched);
            }
        }
        for group in groups.values_mut() {
            group.contents = group.ranges.iter().map(|range| range.contents).collect();
            let own = FxHashSet::from_iter(group.calls.iter().map(|call| &call.shapes));
            if group.ranges.iter().all(|range| own.contains(&range.shapes)) {
                group.ranges.clear();
            }
        }
        let groups = groups.into_values().collect();
        Matches { groups, any }
    }

    fn takes_call(&self, call: Call<'_>) -> bool {
        let paths = || [call.path()].into_iter().chain(call.launched_from());
        self.name.matches(call.name())
            && self.admits(call.mode(), call.program(), paths())
            && (self.architecture).is_none_or(|glob| {
                (call.gpu()).is_some_and(|gpu| glob.matches(&gpu.architecture()))
            })
    }

    fn takes_range(&self, trace: &Trace, contents: &RangeContents) -> bool {
        let process = &trace.processes[contents.process];
        let node = trace.paths[contents.range.node];
        let paths = [node.parent, contents.range.launched_from].into_iter();
        let paths = paths.map(|path| trace.path_names(path));
        self.name.matches(&trace.names[node.name])
            && self.admits(contents.range.mode, &process.program, paths)
            && self.architecture.is_none_or(|glob| {
                let mut gpus = process.gpus.iter();
                gpus.any(|&gpu| glob.matches(&trace.gpus[gpu].architecture()))
            })
    }

    /// `paths` are the ranges around a call and around each launch of its graph.
    fn admits<'t>(
        &self,
        mode: Mode,
        program: &str,
        mut paths: impl Iterator<Item = Vec<&'t str>>,
    ) -> bool {
        let is_replay = mode == Mode::Replay;
        (self.mode).is_none_or(|wanted| (wanted == WantedMode::Replay) == is_replay)
            && self.program.is_none_or(|glob| glob.matches(program))
            && self.path.is_none_or(|glob| {
                paths.any(|path| {
                    path.iter().any(|range| glob.matches(range))
                        || glob.matches(&path.join(PATH_SEPARATOR))
                })
            })
    }

    /// Passes over the warm-ups among the next `instances`, and says how many are left to judge.
    fn skip(&self, skipped: &mut u64, instances: u64) -> u64 {
        let warm_ups = instances.min(self.skip_first - *skipped);
        *skipped += warm_ups;
        instances - warm_ups
    }

    /// The calls without their warm-up instances, each of which the reader made a cohort.
    fn past_warm_up<'t>(&self, calls: &[Call<'t>]) -> Vec<MatchedCall<'t>> {
        let mut cohorts = Vec::new();
        for (position, call) in calls.iter().enumerate() {
            cohorts.extend(call.cohorts().iter().map(|cohort| (position, cohort)));
        }
        cohorts.sort_by_key(|(_, cohort)| cohort.began);
        let mut skipped = Skipped::default();
        let mut judged: BTreeMap<usize, Vec<&Cohort>> = BTreeMap::new();
        for (position, cohort) in cohorts {
            let key = (cohort.began.process, calls[position].origin().name);
            if self.skip(skipped.entry(key).or_default(), cohort.count) > 0 {
                judged.entry(position).or_default().push(cohort);
            }
        }
        let matched = |(position, cohorts): (usize, _)| MatchedCall {
            call: calls[position],
            cohorts,
            shapes: shapes::of_call(calls[position]),
        };
        judged.into_iter().map(matched).collect()
    }
}

impl<'t> Matches<'t> {
    pub fn calls(&self) -> impl Iterator<Item = &MatchedCall<'t>> {
        self.groups.iter().flat_map(|group| &group.calls)
    }

    pub fn ranges(&self) -> impl Iterator<Item = &MatchedRange<'t>> {
        self.groups.iter().flat_map(|group| &group.ranges)
    }

    /// The other calls that were made inside these ranges, or replayed from inside them.
    pub fn nested(&self, trace: &'t Trace) -> Vec<(Call<'t>, Vec<&'t Cohort>)> {
        let ranges = self.ranges().map(|matched| matched.contents);
        let ranges =
            FxHashSet::from_iter(ranges.map(|of| (of.process, of.range.node, of.range.mode)));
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
        let cohorts_inside =
            |call: Call<'t>| Vec::from_iter(call.cohorts().iter().filter(is_inside));
        let own = FxHashSet::from_iter(self.calls().map(|matched| matched.call.index()));
        let others = trace.calls().filter(|call| !own.contains(&call.index()));
        let inside = others.map(|call| (call, cohorts_inside(call)));
        inside.filter(|(_, cohorts)| !cohorts.is_empty()).collect()
    }
}
