//! A `[[call]]` rule: what must hold for each instance of a call, or of a range.
//!
//! A range may hold nested calls and replays beside its own steps. A rule covers those too, apart
//! from `order`, `replay_equals_direct` and, with `inclusive = false`, its counts.

use std::collections::BTreeSet;

use launchtrace_model::align::Runs;
use launchtrace_model::{
    Bounds, Call, Cohort, Direction, Figure, Footprint, Glob, Shape, Trace, Work,
};
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::kernels::{Breaches, KernelJudge, KernelRule};
use super::outcome::Outcome;
use super::pattern::Pattern;
use super::selected::Selected;
use super::selector::{Group, Matches, Selector, WantedMode};
use super::shapes::{self, ShapeCounts};
use super::{order, replay};
use crate::check::failure::{Counted, Coverage, Reason, Site, Sought};
use crate::check::step::Kind;
use crate::count::Count;
use crate::findings::capture;
use crate::gate::Unknown;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[call]] table")]
pub struct CallRule {
    pub name: Glob,
    path: Option<Glob>,
    program: Option<Glob>,
    architecture: Option<Glob>,
    mode: Option<WantedMode>,
    #[serde(default)]
    pub skip_first: u64,
    #[serde(default)]
    optional: bool,
    inclusive: Option<bool>,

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
    streams: Option<Count>,
    allocations: Option<Count>,
    allocated_bytes: Option<Count>,
    loads: Option<Count>,
    captures: Option<Count>,
    instantiations: Option<Count>,
    updates: Option<Count>,
    prefetches: Option<Count>,
    #[serde(default)]
    order: Vec<order::Item>,
    #[serde(default)]
    forbid: Vec<Pattern>,
    #[serde(default)]
    replay_equals_direct: bool,
    #[serde(default)]
    capturable: bool,
    #[serde(default)]
    kernel: Vec<KernelRule>,
}

/// Applies one rule to what it matched.
struct Judge<'a, 't> {
    rule: &'a CallRule,
    selected: &'a Selected<'t>,
    matches: &'a Matches<'t>,
    kernels: Vec<KernelJudge<'a>>,
    outcome: Outcome,
}

impl CallRule {
    pub(super) fn judge(&self, selected: &Selected<'_>) -> Outcome {
        let trace = selected.trace;
        let mut outcome = Outcome::default();
        let items = self.order.iter().map(|item| &item.name).chain(&self.forbid);
        (outcome.unknown).extend(items.filter_map(|item| item.mistake(trace)));
        let kinds = self
            .footprint()
            .filter_map(|(figure, _)| Some((figure, figure.kind()?)));
        let unrecorded = kinds.filter(|&(_, kind)| !trace.has_recorded(kind));
        (outcome.unknown)
            .extend(unrecorded.map(|(figure, _)| Unknown::Usage { key: figure.into() }));
        if self.capturable && !trace.has_usage() {
            outcome.unknown.insert(Unknown::Usage { key: "capturable" });
        }
        if !outcome.unknown.is_empty() {
            return outcome;
        }
        let selector = Selector {
            name: &self.name,
            path: self.path.as_ref(),
            program: self.program.as_ref(),
            architecture: self.architecture.as_ref(),
            mode: self.mode,
            skip_first: self.skip_first,
        };
        let matches = &selector.find(selected);
        if matches.groups.is_empty() {
            if !self.optional && !self.instances.is_some_and(Count::states_absence) {
                outcome.fail(vec![self.why_nothing(selected, matches)], Site::default);
            }
            return outcome;
        }
        let kernels = self.kernel.iter().map(|rule| KernelJudge::new(rule, trace));
        let kernels = kernels.collect();
        let mut judge = Judge {
            rule: self,
            selected,
            matches,
            kernels,
            outcome,
        };
        for group in &matches.groups {
            judge.own_steps(group);
            judge.whole_ranges(group);
            judge.footprints(group);
        }
        judge.nested_launches();
        judge.all_instances();
        judge.outcome
    }

    fn why_nothing(&self, selected: &Selected<'_>, matches: &Matches<'_>) -> Reason {
        if matches.any {
            Reason::OnlyWarmUps(self.name.to_string())
        } else if selected.names().any(|name| self.name.matches(name)) {
            Reason::OnlyElsewhere(self.name.to_string())
        } else {
            Reason::no_such_name(Sought::Call, &self.name, selected.names())
        }
    }

    /// The rule's bounds on streams, memory, code and graphs.
    fn footprint(&self) -> impl Iterator<Item = (Figure, Count)> {
        let keys = [
            (Figure::Streams, self.streams),
            (Figure::Allocations, self.allocations),
            (Figure::AllocatedBytes, self.allocated_bytes),
            (Figure::Loads, self.loads),
            (Figure::Captures, self.captures),
            (Figure::Instantiations, self.instantiations),
            (Figure::Updates, self.updates),
            (Figure::Prefetches, self.prefetches),
        ];
        keys.into_iter()
            .filter_map(|(figure, count)| Some((figure, count?)))
    }

    fn blockers(&self, call: Call<'_>) -> impl Iterator<Item = Reason> + use<> {
        let blockers = self.capturable.then(|| capture::blockers(call));
        blockers.into_iter().flatten().map(Reason::NotCapturable)
    }

    fn is_inclusive(&self) -> bool {
        self.inclusive.unwrap_or(true)
    }
}

fn kind_of(shape: Shape) -> Kind {
    match shape {
        Shape::Kernel { .. } => Kind::Kernel,
        Shape::Memset => Kind::Memset,
        Shape::Copy(_) => Kind::Copy,
        Shape::Sync(_) => Kind::Sync,
    }
}

impl<'t> Judge<'_, 't> {
    /// The rule's counts that one instance with these steps breaks.
    fn miscounts(&self, shapes: &ShapeCounts, coverage: Coverage) -> Vec<Reason> {
        let rule = self.rule;
        let by_kind = [
            (Kind::Kernel, rule.kernels),
            (Kind::Memset, rule.memsets),
            (Kind::Copy, rule.copies),
            (Kind::Sync, rule.syncs),
        ];
        let by_kind = by_kind.into_iter().filter_map(|(kind, expected)| {
            let found = shapes::count(shapes, |shape| kind_of(shape) == kind);
            Reason::if_miscounted(Counted::Steps(kind), found, expected?, coverage)
        });
        let by_direction = [
            (Direction::HostToDevice, rule.copies_host_to_device),
            (Direction::DeviceToHost, rule.copies_device_to_host),
            (Direction::DeviceToDevice, rule.copies_device_to_device),
            (Direction::HostToHost, rule.copies_host_to_host),
            (Direction::Peer, rule.copies_peer),
        ];
        let by_direction = by_direction.into_iter().filter_map(|(way, expected)| {
            // A batch that goes several ways may go this one.
            let copies = [way, Direction::Mixed].map(Shape::Copy);
            let found = shapes::count(shapes, |shape| copies.contains(&shape));
            Reason::if_miscounted(Counted::Copies(way), found, expected?, coverage)
        });
        let launches = (self.kernels.iter()).filter_map(|kernel| kernel.miscount(shapes, coverage));
        by_kind.chain(by_direction).chain(launches).collect()
    }

    /// Judges each call of a group. If its range holds more, whatever covers that is left to
    /// [`Self::whole_ranges`].
    fn own_steps(&mut self, group: &Group<'t>) {
        for matched in &group.calls {
            let mut reasons = Vec::new();
            if group.ranges.is_empty() {
                reasons = self.miscounts(&matched.shapes, Coverage::Whole);
                let forbidden = |item| first_forbidden(item, matched.call);
                reasons.extend(self.rule.forbid.iter().filter_map(forbidden));
            } else if !self.rule.is_inclusive() {
                reasons = self.miscounts(&matched.shapes, Coverage::OwnSteps);
            }
            reasons.extend(order::breach(&self.rule.order, matched.call));
            reasons.extend(self.rule.blockers(matched.call));
            self.fail_call(matched.call, &matched.cohorts, reasons, |_| true);
        }
    }

    /// Fails a call for `reasons`, and for its launches that are `judged` and break a kernel rule.
    fn fail_call(
        &mut self,
        call: Call<'t>,
        cohorts: &[&'t Cohort],
        reasons: Vec<Reason>,
        is_judged: impl Fn(&Work) -> bool,
    ) {
        // Sequences are the same in all of a call's instances, but sizes are not.
        let culprits = if reasons.is_empty() { &[] } else { cohorts }.to_vec();
        let unknown = &mut self.outcome.unknown;
        let mut breaches = Breaches {
            reasons,
            culprits,
            unknown,
        };
        for kernel in &mut self.kernels {
            kernel.judge(call, cohorts, &is_judged, &mut breaches);
        }
        let Breaches {
            reasons, culprits, ..
        } = breaches;
        (self.outcome).fail(reasons, || self.selected.call_site(call, &culprits));
    }

    fn whole_ranges(&mut self, group: &Group<'t>) {
        let mut told = FxHashSet::default();
        for matched in &group.ranges {
            let site = || self.selected.range_site(matched.contents);
            let mut reasons = Vec::new();
            if self.rule.is_inclusive() {
                reasons = self.miscounts(&matched.shapes, Coverage::WithNested);
            } else if group.instances() > group.call_instances() {
                reasons = self.miscounts(&ShapeCounts::new(), Coverage::OwnSteps);
            }
            let forbidden = |item| forbidden_among(item, &matched.shapes, self.selected.trace);
            reasons.extend(self.rule.forbid.iter().filter_map(forbidden));
            reasons.retain(|reason| told.insert(reason.clone()));
            self.outcome.fail(reasons, site);
            if !self.rule.order.is_empty() && self.matches.calls().next().is_some() {
                self.outcome.partly_ordered.extend(site().call);
            }
        }
    }

    fn footprints(&mut self, group: &Group<'t>) {
        let Judge { rule, selected, .. } = *self;
        let coverage = match (group.ranges.is_empty(), rule.is_inclusive()) {
            (true, _) => Coverage::Whole,
            (false, true) => Coverage::WithNested,
            (false, false) => Coverage::OwnSteps,
        };
        let mut told = FxHashSet::default();
        let mut miscounts = |found: &Bounds<Footprint>| {
            let breaches = rule.footprint().filter_map(|(figure, expected)| {
                [found.max[figure], found.min[figure]]
                    .into_iter()
                    .find_map(|found| {
                        Reason::if_miscounted(Counted::Figure(figure), found, expected, coverage)
                    })
            });
            Vec::from_iter(breaches.filter(|reason| told.insert(reason.clone())))
        };
        if rule.is_inclusive() && !group.contents.is_empty() {
            for contents in &group.contents {
                (self.outcome).fail(miscounts(&contents.footprint), || {
                    selected.range_site(contents)
                });
            }
            return;
        }
        for matched in &group.calls {
            for &cohort in &matched.cohorts {
                let reasons = cohort.footprint.as_deref().map(&mut miscounts);
                let site = || selected.call_site(matched.call, &[cohort]);
                self.outcome.fail(reasons.unwrap_or_default(), site);
            }
        }
    }

    fn nested_launches(&mut self) {
        if self.kernels.is_empty() && !self.rule.capturable {
            return;
        }
        // A launch that only a warm-up made is in no range instance that is judged.
        let ranges = self.matches.ranges();
        let shapes = FxHashSet::from_iter(ranges.flat_map(|matched| matched.shapes.keys()));
        let is_judged = |work: &Work| shapes.contains(&work.shape());
        for (call, cohorts) in self.matches.nested(self.selected.trace) {
            self.fail_call(
                call,
                &cohorts,
                self.rule.blockers(call).collect(),
                is_judged,
            );
        }
    }

    /// Judges what the rule asks of all its matches together.
    fn all_instances(&mut self) {
        let Judge { rule, matches, .. } = *self;
        let found = matches.groups.iter().map(Group::instances).sum();
        let miscount =
            |expected| Reason::if_miscounted(Counted::Instances, found, expected, Coverage::Whole);
        let mut reasons = Vec::from_iter(rule.instances.and_then(miscount));
        let own = matches.calls().map(|matched| &matched.shapes);
        let all = own.chain(matches.ranges().map(|matched| &matched.shapes));
        let shapes = BTreeSet::from_iter(all.flat_map(ShapeCounts::keys).copied());
        reasons.extend(
            self.kernels
                .iter()
                .filter_map(|kernel| kernel.unmatched(&shapes)),
        );
        if !rule.order.is_empty() && matches.calls().next().is_none() {
            reasons.push(Reason::NoStepsToOrder);
        }
        if rule.replay_equals_direct {
            let failures = replay::failures(self.selected, matches, rule.optional);
            self.outcome.failures.extend(failures);
        }
        self.outcome.fail(reasons, Site::default);
    }
}

fn first_forbidden(item: &Pattern, call: Call<'_>) -> Option<Reason> {
    let mut start = 0;
    let mut seen = FxHashSet::default();
    for run in Runs::of(call).runs() {
        for (number, &work) in (start + 1..).zip(&run.block) {
            let shape = call.trace.works[work].shape();
            if seen.insert(shape) && item.forbids(shape, call.trace) {
                return Some(Reason::Forbidden {
                    step: Some(number),
                    name: shapes::spelling(shape, call.trace),
                    item: item.to_string(),
                });
            }
        }
        start += run.block.len() as u64 * run.times;
    }
    None
}

fn forbidden_among(item: &Pattern, shapes: &ShapeCounts, trace: &Trace) -> Option<Reason> {
    let forbidden = shapes.keys().filter(|&&shape| item.forbids(shape, trace));
    Some(Reason::Forbidden {
        step: None,
        name: forbidden
            .map(|&shape| shapes::spelling(shape, trace))
            .min()?,
        item: item.to_string(),
    })
}
