//! A `[[call]]` rule: what must hold for each instance of a call, or of a range.
//!
//! A range may hold nested calls and replays beside its own steps. Everything in a rule covers
//! those too, apart from `order` and from exact counts above 0, which are of the own steps unless
//! the rule is `inclusive`.

use std::collections::BTreeSet;

use launchtrace_model::align::Runs;
use launchtrace_model::select::unmatched;
use launchtrace_model::{Call, Direction, Glob, Shape, Trace, Work};
use launchtrace_text::units;
use rustc_hash::FxHashSet;
use serde::Deserialize;

use super::contents::{Contents, Limit, describe};
use super::kernels::{KernelJudge, KernelRule};
use super::pattern::Pattern;
use super::selector::{Candidates, Chosen, Group, Matches, Selector, WantedMode};
use super::{Findings, Subject, order, replay};
use crate::check::Failure;
use crate::count::Written;

const INSIDE: &str = " with nested calls and replays";

#[derive(Debug, Deserialize)]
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
    #[serde(default)]
    inclusive: bool,

    instances: Option<Written>,
    kernels: Option<Written>,
    memsets: Option<Written>,
    syncs: Option<Written>,
    copies: Option<Written>,
    copies_host_to_device: Option<Written>,
    copies_device_to_host: Option<Written>,
    copies_device_to_device: Option<Written>,
    copies_host_to_host: Option<Written>,
    copies_peer: Option<Written>,
    #[serde(default)]
    order: Vec<order::Item>,
    #[serde(default)]
    forbid: Vec<Pattern>,
    #[serde(default)]
    replay_equals_direct: bool,
    #[serde(default)]
    kernel: Vec<KernelRule>,
}

/// Applies one rule to what it matched.
struct Judge<'a> {
    rule: &'a CallRule,
    subject: &'a Subject<'a>,
    limits: Vec<Limit<'a>>,
    kernels: Vec<KernelJudge<'a>>,
    /// The rule matched a call, and not only ranges that have no steps of their own.
    has_calls: bool,
    findings: Findings,
}

impl CallRule {
    pub(super) fn judge<'t>(&self, subject: &Subject<'t>, all: &Candidates<'t>) -> Findings {
        let items = self
            .order
            .iter()
            .map(order::Item::pattern)
            .chain(&self.forbid);
        let unknown = BTreeSet::from_iter(items.filter_map(|item| item.mistake(subject.trace)));
        if !unknown.is_empty() {
            return Findings {
                unknown,
                ..Findings::default()
            };
        }
        let selector = Selector {
            name: &self.name,
            path: self.path.as_ref(),
            program: self.program.as_ref(),
            architecture: self.architecture.as_ref(),
            mode: self.mode,
            skip_first: self.skip_first,
        };
        let matches = selector.find(subject.trace, all);
        if matches.groups.is_empty() {
            let mut findings = Findings::default();
            if !self.optional && !self.instances.is_some_and(Written::states_absence) {
                let why = self.why_nothing(subject.trace, all, matches.any);
                findings.fail(vec![why], Failure::default);
            }
            return findings;
        }
        let kernels = self.kernel.iter();
        let kernels = Vec::from_iter(kernels.map(|it| KernelJudge::new(it, subject.trace)));
        let mut limits = self.limits();
        limits.extend(kernels.iter().filter_map(KernelJudge::limit));
        let mut judge = Judge {
            rule: self,
            subject,
            limits,
            kernels,
            has_calls: matches.calls().next().is_some(),
            findings: Findings::default(),
        };
        for group in &matches.groups {
            for chosen in &group.calls {
                judge.own_steps(chosen, !group.held.is_empty());
            }
            judge.all_inside(group);
        }
        judge.nested_launches(&matches);
        judge.as_a_whole(&matches);
        judge.findings
    }

    fn why_nothing<'t>(&self, trace: &'t Trace, all: &Candidates<'t>, matched: bool) -> String {
        let why = if matched {
            "`skip_first` leaves no instance".to_owned()
        } else if all.names(trace).any(|name| self.name.matches(name)) {
            "the calls of that name have another path, program, architecture or mode".to_owned()
        } else {
            unmatched::nearest_name(&self.name, all.names(trace))
        };
        format!("no call matches {}: {why}", self.name)
    }

    fn limits(&self) -> Vec<Limit<'static>> {
        let mut limits = Vec::new();
        limits.extend(Limit::on(self.kernels, "kernel", |it| {
            matches!(it, Shape::Kernel { .. })
        }));
        limits.extend(Limit::on(self.memsets, "memset", |it| it == Shape::Memset));
        limits.extend(Limit::on(self.copies, "copy", |it| {
            matches!(it, Shape::Copy(_))
        }));
        limits.extend(Limit::on(self.syncs, "host wait", |it| {
            matches!(it, Shape::Sync(_))
        }));
        let directions = [
            (self.copies_host_to_device, Direction::HostToDevice),
            (self.copies_device_to_host, Direction::DeviceToHost),
            (self.copies_device_to_device, Direction::DeviceToDevice),
            (self.copies_host_to_host, Direction::HostToHost),
            (self.copies_peer, Direction::Peer),
        ];
        for (expected, way) in directions {
            // A batch that goes several ways may go this one.
            let goes = move |it| it == Shape::Copy(way) || it == Shape::Copy(Direction::Mixed);
            limits.extend(Limit::on(expected, &format!("{} copy", way.label()), goes));
        }
        limits
    }
}

impl Judge<'_> {
    fn is_of_own_steps(&self, expected: Written) -> bool {
        expected.is_number && !expected.states_absence() && !self.rule.inclusive && self.has_calls
    }

    /// If the call's range `holds_more`, whatever covers that is left to [`Self::all_inside`].
    fn own_steps(&mut self, chosen: &Chosen<'_>, holds_more: bool) {
        let applies = |limit: &&Limit| !holds_more || self.is_of_own_steps(limit.expected);
        let place = if holds_more { " of its own" } else { "" };
        let breach = |limit: &Limit| limit.breach(limit.found(&chosen.contents), place);
        let mut reasons = Vec::from_iter(self.limits.iter().filter(applies).filter_map(breach));
        if !holds_more {
            let forbidden = self.rule.forbid.iter();
            reasons.extend(forbidden.filter_map(|item| first_forbidden(item, chosen.call)));
        }
        reasons.extend(order::breach(&self.rule.order, chosen.call));
        // Sequences are the same in all of a call's instances, but sizes are not.
        let mut culprits = Vec::new();
        if !reasons.is_empty() {
            culprits.clone_from(&chosen.cohorts);
        }
        for kernel in &mut self.kernels {
            let unknown = &mut self.findings.unknown;
            reasons.extend(kernel.breaches(
                chosen.call,
                &chosen.cohorts,
                |_| true,
                &mut culprits,
                unknown,
            ));
        }
        let place = || self.subject.located(chosen.call, &culprits);
        self.findings.fail(reasons, place);
    }

    fn all_inside(&mut self, group: &Group<'_>) {
        let mut told = BTreeSet::new();
        for held in &group.held {
            let place = || self.subject.located_range(held.range);
            let title = place().call.unwrap_or_default();
            let mut reasons = Vec::new();
            for limit in &self.limits {
                let found = limit.found(&held.contents);
                if !self.is_of_own_steps(limit.expected) {
                    reasons.extend(limit.breach(found, INSIDE));
                } else if !limit.expected.count.contains(found) {
                    self.findings.notes.insert(format!(
                        "{title} holds {}{INSIDE}, and an exact count judges only its own steps; \
                         `inclusive = true` counts them all",
                        limit.amount(found)
                    ));
                }
            }
            let forbidden = |item| forbidden_among(item, &held.contents, self.subject.trace);
            reasons.extend(self.rule.forbid.iter().filter_map(forbidden));
            if !self.rule.order.is_empty() && self.has_calls {
                self.findings.notes.insert(format!(
                    "`order` judges only the own steps of {title}, and not its nested calls and \
                     replays; --call makes it one call"
                ));
            }
            reasons.retain(|reason| told.insert(reason.clone()));
            self.findings.fail(reasons, place);
        }
    }

    fn nested_launches(&mut self, matches: &Matches<'_>) {
        if self.kernels.is_empty() {
            return;
        }
        // A launch that only a warm-up made is in no range instance that is judged.
        let shapes: FxHashSet<&Shape> = matches.held().flat_map(|it| it.contents.keys()).collect();
        let admits = |work: &Work| shapes.contains(&work.shape());
        for (call, cohorts) in matches.nested(self.subject.trace) {
            let (mut reasons, mut culprits) = (Vec::new(), Vec::new());
            for kernel in &mut self.kernels {
                let unknown = &mut self.findings.unknown;
                reasons.extend(kernel.breaches(call, &cohorts, admits, &mut culprits, unknown));
            }
            let place = || self.subject.located(call, &culprits);
            self.findings.fail(reasons, place);
        }
    }

    fn as_a_whole(&mut self, matches: &Matches<'_>) {
        let (rule, mut reasons) = (self.rule, Vec::new());
        if let Some(expected) = rule.instances {
            let instances = |group: &Group| {
                let cohorts = group.calls.iter().flat_map(|chosen| &chosen.cohorts);
                let own: u64 = cohorts.map(|cohort| cohort.count).sum();
                let held = group
                    .held
                    .iter()
                    .filter(|_| !self.is_of_own_steps(expected));
                own.max(held.map(|held| held.count).sum())
            };
            let found = matches.groups.iter().map(instances).sum();
            if !expected.count.contains(found) {
                let found = units::count(found, "instance");
                reasons.push(format!("{found}, expected {}", expected.count));
            }
        }
        let own = matches.calls().map(|chosen| &chosen.contents);
        let shapes = own.chain(matches.held().map(|held| &held.contents));
        let launched = shapes
            .flat_map(Contents::keys)
            .filter_map(|shape| match shape {
                Shape::Kernel { kernel, .. } => Some(*kernel),
                _ => None,
            });
        let launched = BTreeSet::from_iter(launched);
        reasons.extend(self.kernels.iter().filter_map(|it| it.unmatched(&launched)));
        if !rule.order.is_empty() && !self.has_calls {
            let reason = "`order` needs a call's own steps, and this range holds only other calls; \
                          --call makes it one call";
            reasons.push(reason.to_owned());
        }
        if rule.replay_equals_direct {
            let calls = Vec::from_iter(matches.calls());
            let failures = replay::failures(self.subject, &calls, rule.optional);
            self.findings.failures.extend(failures);
        }
        self.findings.fail(reasons, Failure::default);
    }
}

fn first_forbidden(item: &Pattern, call: Call<'_>) -> Option<String> {
    let (mut start, mut allowed) = (0, FxHashSet::default());
    for run in Runs::of(call).runs() {
        for (number, &work) in (start + 1..).zip(&run.block) {
            let shape = call.trace.works[work].shape();
            if allowed.insert(shape) && item.forbids(shape, call.trace) {
                let step = describe(shape, call.trace);
                return Some(format!("step {number}, {step}: forbidden by {item}"));
            }
        }
        start += run.block.len() as u64 * run.times;
    }
    None
}

fn forbidden_among(item: &Pattern, contents: &Contents, trace: &Trace) -> Option<String> {
    let named = contents.keys().filter(|&&shape| item.forbids(shape, trace));
    let step = named.map(|&shape| describe(shape, trace)).min()?;
    Some(format!("{step}, inside the range: forbidden by {item}"))
}
