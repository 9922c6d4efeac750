//! A `[[call.kernel]]` rule: what must hold for every launch that it names.

use std::collections::BTreeSet;

use launchtrace_model::{Call, Cohort, Counters, Glob, Id, Launch, Shape, Trace, Work};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::shapes::{self, ShapeCounts};
use crate::check::failure::{Counted, Coverage, Mismatch, Reason, Sought};
use crate::count::{Count, Extent};
use crate::gate::Unknown;

/// The most launches of one call that a failure spells out.
const MAX_SHOWN: usize = 3;

/// Memory is in bytes, and the two occupancies and `sm_active` are in whole per cent.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[call.kernel]] table")]
pub struct KernelRule {
    name: Glob,
    #[serde(default)]
    optional: bool,
    launches: Option<Count>,
    block: Option<Extent>,
    grid: Option<Extent>,
    registers: Option<Count>,
    shared: Option<Count>,
    local: Option<Count>,
    occupancy: Option<Count>,
    achieved_occupancy: Option<Count>,
    sm_active: Option<Count>,
    dram_bytes: Option<Count>,
}

/// What is wrong with one call.
pub struct Breaches<'t, 'u> {
    pub reasons: Vec<Reason>,
    /// The instances that show the reasons.
    pub culprits: Vec<&'t Cohort>,
    pub unknown: &'u mut BTreeSet<Unknown>,
}

/// Applies one rule to many calls.
pub struct KernelJudge<'a> {
    rule: &'a KernelRule,
    trace: &'a Trace,
    /// Whether the rule names each kernel of the trace.
    named: Vec<bool>,
    /// What is wrong with each distinct launch that has been looked at.
    mismatches: FxHashMap<Id<Work>, Vec<Mismatch>>,
}

impl<'a> KernelJudge<'a> {
    pub fn new(rule: &'a KernelRule, trace: &'a Trace) -> Self {
        let kernels = trace.kernels.values().iter();
        KernelJudge {
            rule,
            trace,
            named: kernels
                .map(|kernel| rule.name.matches_kernel(kernel))
                .collect(),
            mismatches: FxHashMap::default(),
        }
    }

    fn names(&self, shape: Shape) -> bool {
        matches!(shape, Shape::Kernel { kernel, .. } if self.named[kernel.index()])
    }

    /// How one instance with these steps breaks the rule's `launches`.
    pub fn miscount(&self, shapes: &ShapeCounts, coverage: Coverage) -> Option<Reason> {
        let expected = self.rule.launches?;
        let found = shapes::count(shapes, |shape| self.names(shape));
        Reason::if_miscounted(
            Counted::Launches(self.rule.name.to_string()),
            found,
            expected,
            coverage,
        )
    }

    /// Judges the launches in these instances of a call, as far as `is_judged` lets them through.
    pub fn judge<'t>(
        &mut self,
        call: Call<'_>,
        cohorts: &[&'t Cohort],
        is_judged: impl Fn(&Work) -> bool,
        breaches: &mut Breaches<'t, '_>,
    ) {
        let mut shown = Vec::new();
        let [mut broken, mut launches] = [0; 2];
        for &cohort in cohorts {
            let mut distinct = Vec::from_iter(&cohort.launches);
            distinct.sort_unstable_by_key(|&(&work, uses)| (uses.position, work));
            for (&id, uses) in distinct {
                let work = &self.trace.works[id];
                let is_named = self.names(work.shape()) && is_judged(work);
                let Some(launch) = work.launch().filter(|_| is_named) else {
                    continue;
                };
                launches += uses.count;
                let mismatches = (self.mismatches.entry(id))
                    .or_insert_with(|| self.rule.mismatches(launch, self.trace, breaches.unknown));
                if mismatches.is_empty() {
                    continue;
                }
                broken += uses.count;
                breaches.culprits.push(cohort);
                if shown.len() < MAX_SHOWN && !shown.contains(&id) {
                    shown.push(id);
                    breaches.reasons.push(Reason::Changed {
                        step: Some(uses.position as u64 + 1),
                        name: format!("kernel {}", work.name(self.trace)),
                        mismatches: mismatches.clone(),
                    });
                }
            }
        }
        if broken > shown.len() as u64 {
            let kernels = self.rule.name.to_string();
            breaches.reasons.push(Reason::ManyLaunches {
                kernels,
                broken,
                launches,
            });
        }
        let rule = self.rule;
        let on_counters = [rule.achieved_occupancy, rule.sm_active, rule.dram_bytes];
        if launches > 0 && on_counters != [None; 3] {
            let is_judged = |work: &Work| self.names(work.shape()) && is_judged(work);
            let measured = self.judge_counters(call, is_judged, breaches.unknown);
            (breaches.culprits).extend(cohorts.iter().filter(|_| !measured.is_empty()));
            breaches.reasons.extend(measured);
        }
    }

    /// What is wrong with the median counters of a call's steps. A launch that was measured at no
    /// step of the call cannot be judged.
    fn judge_counters(
        &self,
        call: Call<'_>,
        is_judged: impl Fn(&Work) -> bool,
        unknown: &mut BTreeSet<Unknown>,
    ) -> Vec<Reason> {
        let mut reasons = Vec::new();
        let mut measured = FxHashSet::default();
        let key = |work: &Work| (work.shape(), work.launch().map(|launch| launch.grid));
        for (position, counters) in call.counted_steps() {
            let work = &self.trace.works[call.work_at(position)];
            if self.rule.dram_bytes.is_none() || counters.dram_bytes.is_some() {
                measured.insert(key(work));
            }
            let mismatches = self.rule.counter_mismatches(&counters);
            if is_judged(work) && !mismatches.is_empty() {
                reasons.push(Reason::Changed {
                    step: Some(position as u64 + 1),
                    name: format!("kernel {}", work.name(self.trace)),
                    mismatches,
                });
            }
        }
        let mut judged = call.works().filter(|work| is_judged(work));
        if let Some(work) = judged.find(|work| !measured.contains(&key(work))) {
            unknown.insert(Unknown::Counters {
                kernel: work.name(self.trace),
                call: call.title(),
            });
        }
        if let more @ 1.. = reasons.len().saturating_sub(MAX_SHOWN) {
            reasons.splice(MAX_SHOWN.., [Reason::MoreSteps(more as u64)]);
        }
        reasons
    }

    /// The failure of a rule that named no launch in any call. `shapes` are those of all the calls.
    pub fn unmatched(&self, shapes: &BTreeSet<Shape>) -> Option<Reason> {
        let may_be_absent =
            self.rule.optional || self.rule.launches.is_some_and(Count::states_absence);
        (self.mismatches.is_empty() && !may_be_absent).then(|| {
            let names = shapes.iter().filter_map(|shape| match *shape {
                Shape::Kernel { kernel, .. } => Some(&*self.trace.kernels[kernel].names.base_name),
                _ => None,
            });
            Reason::no_such_name(Sought::Kernel, &self.rule.name, names)
        })
    }
}

impl KernelRule {
    fn mismatches(
        &self,
        launch: &Launch,
        trace: &Trace,
        unknown: &mut BTreeSet<Unknown>,
    ) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        let extents = [
            ("block", &self.block, launch.block),
            ("grid", &self.grid, launch.grid),
        ];
        for (key, expected, found) in extents {
            if let Some(expected) = expected.clone().filter(|extent| !extent.admits(found)) {
                mismatches.push(Mismatch::Extent(key, found, expected));
            }
        }
        let fit = self.occupancy.and_then(|_| launch.fit(trace));
        let percent = fit.map(|fit| (fit.occupancy * 100.0).round_ties_even() as u32);
        let figures = [
            ("registers", self.registers, launch.registers),
            ("shared", self.shared, launch.shared()),
            ("local", self.local, launch.local),
            ("occupancy", self.occupancy, percent),
        ];
        for (key, expected, found) in figures {
            if let Some(found) = found {
                mismatches.extend(out_of_range(key, expected, found.into()));
            } else if expected.is_some() {
                let kernel = trace.kernels[launch.kernel].name.clone();
                unknown.insert(Unknown::Figure { key, kernel });
            }
        }
        mismatches
    }

    fn counter_mismatches(&self, counters: &Counters) -> Vec<Mismatch> {
        let percent = |share: f64| (share * 100.0).round() as u64;
        let occupancy = percent(counters.achieved_occupancy);
        let all = [
            out_of_range("achieved_occupancy", self.achieved_occupancy, occupancy),
            out_of_range("sm_active", self.sm_active, percent(counters.sm_active)),
            (counters.dram_bytes)
                .and_then(|bytes| out_of_range("dram_bytes", self.dram_bytes, bytes)),
        ];
        all.into_iter().flatten().collect()
    }
}

fn out_of_range(key: &'static str, expected: Option<Count>, found: u64) -> Option<Mismatch> {
    let expected = expected.filter(|count| !count.contains(found))?;
    Some(Mismatch::Figure(key, found, expected))
}
