//! A `[[call]]` rule: which instances it is about, and what must hold for each.

use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::kernels::{KernelJudge, KernelRule};
use super::{order, replay};
use crate::check::Failure;
use crate::check::diff::Aligner;
use crate::check::report::MAX_SOURCES;
use crate::count::Count;
use crate::model::{Call, Direction, Instance, Mode, PATH_SEPARATOR, Source, Trace, Work};
use crate::render::units;
use crate::select::Glob;
use crate::stored;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[call]] table")]
pub struct CallRule {
    pub name: Glob,
    path: Option<Glob>,
    program: Option<Glob>,
    architecture: Option<Glob>,
    mode: Option<WantedMode>,
    #[serde(default)]
    skip_first: usize,
    #[serde(default)]
    optional: bool,

    instances: Option<Count>,
    kernels: Option<Count>,
    memsets: Option<Count>,
    syncs: Option<Count>,
    copies: Option<Count>,
    copies_host_to_device: Option<Count>,
    copies_device_to_host: Option<Count>,
    copies_device_to_device: Option<Count>,
    copies_host_to_host: Option<Count>,
    copies_peer: Option<Count>,
    #[serde(default)]
    order: Vec<order::Item>,
    #[serde(default)]
    forbid: Vec<Glob>,
    #[serde(default)]
    replay_equals_direct: bool,
    #[serde(default)]
    kernel: Vec<KernelRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WantedMode {
    Direct,
    Replay,
}

#[derive(Default)]
pub struct Findings {
    pub failures: Vec<Failure>,
    /// What the rule asks about and the trace does not say.
    pub unknown: BTreeSet<String>,
}

/// The instances that are passed over, by their index.
type WarmUps = FxHashSet<usize>;

impl CallRule {
    pub fn judge(&self, trace: &Trace, all: &[Call<'_>], aligner: &Aligner) -> Findings {
        let mut calls: Vec<Call> = all
            .iter()
            .copied()
            .filter(|&call| self.selects(call))
            .collect();
        let (matched, warm_ups) = (!calls.is_empty(), self.warm_ups(&calls));
        calls.retain(|&call| judged(call, &warm_ups).next().is_some());

        let mut findings = Findings::default();
        let mut kernels: Vec<_> = self
            .kernel
            .iter()
            .map(|rule| KernelJudge::new(rule, trace))
            .collect();
        for &call in &calls {
            let mut reasons = self.wrong_counts(call.first());
            reasons.extend(self.forbidden(call.first()));
            reasons.extend(order::breach(&self.order, call));
            // Sequences are the same in all of a call's instances, but sizes are not.
            let mut culprits: Vec<Instance> = Vec::new();
            if !reasons.is_empty() {
                culprits.extend(judged(call, &warm_ups));
            }
            for kernel in &mut kernels {
                for (instance, reason) in
                    kernel.breaches(judged(call, &warm_ups), &mut findings.unknown)
                {
                    culprits.push(instance);
                    reasons.push(reason);
                }
            }
            if !reasons.is_empty() {
                findings.failures.push(Failure {
                    reasons,
                    ..located(call, culprits.into_iter())
                });
            }
        }

        let instances = calls
            .iter()
            .map(|&call| judged(call, &warm_ups).count() as u64)
            .sum();
        let mut reasons = Vec::new();
        if calls.is_empty() {
            let may_be_absent =
                self.optional || self.instances.is_some_and(|count| count.contains(0));
            reasons.extend((!may_be_absent).then(|| self.why_nothing(all, matched)));
        } else {
            reasons.extend(wrong_count(self.instances, instances, "instance"));
            reasons.extend(kernels.iter().filter_map(KernelJudge::unmatched));
            if self.replay_equals_direct {
                findings
                    .failures
                    .extend(replay::failures(&calls, self.optional, aligner));
            }
        }
        if !reasons.is_empty() {
            findings.failures.push(Failure {
                reasons,
                ..Failure::default()
            });
        }
        findings
    }

    fn selects(&self, call: Call<'_>) -> bool {
        let on_gpu = |glob: &Glob| {
            call.gpu()
                .is_some_and(|gpu| glob.matches(&gpu.architecture()))
        };
        let within = |glob: &Glob| {
            let holds = |path: &Vec<&str>| {
                path.iter().any(|range| glob.matches(range))
                    || glob.matches(&path.join(PATH_SEPARATOR))
            };
            holds(&call.path()) || call.launched_from().iter().any(holds)
        };
        self.name.matches(call.name())
            && self
                .mode
                .is_none_or(|mode| (mode == WantedMode::Replay) == (call.mode() == Mode::Replay))
            && self
                .program
                .as_ref()
                .is_none_or(|glob| glob.matches(call.program()))
            && self.architecture.as_ref().is_none_or(on_gpu)
            && self.path.as_ref().is_none_or(within)
    }

    /// The earliest instances of each name in each process.
    fn warm_ups(&self, calls: &[Call<'_>]) -> WarmUps {
        let mut earliest: FxHashMap<_, BinaryHeap<(u64, usize)>> = FxHashMap::default();
        for instance in calls
            .iter()
            .filter(|_| self.skip_first > 0)
            .flat_map(|call| call.instances())
        {
            let heap = earliest
                .entry((instance.process(), instance.origin().name))
                .or_default();
            heap.push((instance.op(0).host().start, instance.index()));
            if heap.len() > self.skip_first {
                heap.pop();
            }
        }
        earliest
            .into_values()
            .flatten()
            .map(|(_, index)| index)
            .collect()
    }

    fn why_nothing(&self, all: &[Call<'_>], matched: bool) -> String {
        const CANDIDATES: usize = 1_000;
        let why = if matched {
            "`skip_first` leaves no instance".to_owned()
        } else if all.iter().any(|call| self.name.matches(call.name())) {
            "the calls of that name have another path, program, architecture or mode".to_owned()
        } else {
            let names = all.iter().take(CANDIDATES).map(|call| call.name());
            let nearest = stored::nearest(&self.name.to_string(), names);
            nearest.map_or("there are no calls".to_owned(), |name| {
                format!("the nearest name is {name}")
            })
        };
        format!("no call matches {}: {why}", self.name)
    }

    fn wrong_counts(&self, instance: Instance<'_>) -> Vec<String> {
        let count = |holds: &dyn Fn(&Work) -> bool| {
            instance.ops().filter(|op| holds(op.work())).count() as u64
        };
        let kinds = [
            (self.kernels, "kernel", "kernel"),
            (self.memsets, "memset", "memset"),
            (self.copies, "copy", "copy"),
            (self.syncs, "sync", "host wait"),
        ];
        let directions = [
            (self.copies_host_to_device, Direction::HostToDevice),
            (self.copies_device_to_host, Direction::DeviceToHost),
            (self.copies_device_to_device, Direction::DeviceToDevice),
            (self.copies_host_to_host, Direction::HostToHost),
            (self.copies_peer, Direction::Peer),
        ];
        let of_kind = |(expected, kind, noun): (Option<Count>, &str, &str)| {
            wrong_count(Some(expected?), count(&|work| work.kind() == kind), noun)
        };
        let of_direction = |(expected, way): (Option<Count>, Direction)| {
            // A batch that goes several ways may go this one.
            let goes = |work: &Work| matches!(*work, Work::Copy { direction, .. } if direction == way || direction == Direction::Mixed);
            wrong_count(
                Some(expected?),
                count(&goes),
                &format!("{} copy", way.label()),
            )
        };
        kinds
            .into_iter()
            .filter_map(of_kind)
            .chain(directions.into_iter().filter_map(of_direction))
            .collect()
    }

    fn forbidden(&self, instance: Instance<'_>) -> Vec<String> {
        let first_match = |glob: &Glob| {
            let mut seen = FxHashSet::default();
            instance.ops().enumerate().find_map(|(at, op)| {
                let is_new = seen.insert(op.work().launch()?.kernel);
                let kernel = op
                    .kernel()
                    .filter(|kernel| is_new && glob.matches_kernel(kernel))?;
                Some(format!(
                    "step {}, kernel {}: forbidden by {glob}",
                    at + 1,
                    kernel.name
                ))
            })
        };
        self.forbid.iter().filter_map(first_match).collect()
    }
}

fn judged<'t>(call: Call<'t>, warm_ups: &WarmUps) -> impl Iterator<Item = Instance<'t>> {
    call.instances()
        .filter(|instance| !warm_ups.contains(&instance.index()))
}

fn wrong_count(expected: Option<Count>, found: u64, noun: &str) -> Option<String> {
    let expected = expected.filter(|expected| !expected.contains(found))?;
    Some(format!(
        "{}, expected {expected}",
        units::count(found, noun)
    ))
}

/// A failure of `call`, with the places that made these of its instances.
pub fn located<'t>(call: Call<'t>, instances: impl Iterator<Item = Instance<'t>>) -> Failure {
    let mut sources: Vec<Source> = Vec::new();
    for source in instances.filter_map(Instance::source) {
        if sources.len() < MAX_SOURCES && !sources.contains(source) {
            sources.push(source.clone());
        }
    }
    Failure {
        program: Some(call.program().to_owned()),
        call: Some(call.title()),
        mode: Some(call.mode()),
        sources,
        ..Failure::default()
    }
}
