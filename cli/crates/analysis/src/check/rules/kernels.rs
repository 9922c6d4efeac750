//! A `[[call.kernel]]` rule: what must hold for every launch that it names.

use std::collections::BTreeSet;

use launchtrace_model::select::unmatched;
use launchtrace_model::{Call, Cohort, Glob, Id, Kernel, Launch, Shape, Trace, Work};
use launchtrace_text::units;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::contents::Limit;
use super::counters::CounterBounds;
use super::extent::Extent;
use crate::count::{Count, Written};

/// Offending launches that are spelled out for one call.
pub(super) const SHOWN: usize = 3;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[call.kernel]] table")]
pub struct KernelRule {
    name: Glob,
    #[serde(default)]
    optional: bool,
    launches: Option<Written>,
    block: Option<Extent>,
    grid: Option<Extent>,
    registers: Option<Count>,
    /// Static and dynamic, in bytes.
    shared: Option<Count>,
    local: Option<Count>,
    /// Theoretical, in whole per cent.
    occupancy: Option<Count>,
    /// This and `sm_active` are measured, in whole per cent.
    achieved_occupancy: Option<Count>,
    sm_active: Option<Count>,
    dram_bytes: Option<Count>,
}

/// Applies one rule to many calls.
pub struct KernelJudge<'a> {
    rule: &'a KernelRule,
    trace: &'a Trace,
    /// For each kernel of the trace, whether the rule names it.
    named: Vec<bool>,
    /// What is wrong with each distinct launch that has been looked at.
    verdicts: FxHashMap<Id<Work>, Option<String>>,
}

impl<'a> KernelJudge<'a> {
    pub fn new(rule: &'a KernelRule, trace: &'a Trace) -> Self {
        let named = trace
            .kernels
            .values()
            .iter()
            .map(|kernel| rule.name.matches_kernel(kernel))
            .collect();
        KernelJudge {
            rule,
            trace,
            named,
            verdicts: FxHashMap::default(),
        }
    }

    /// The rule's `launches`, if it has that key.
    pub fn limit(&self) -> Option<Limit<'a>> {
        let named = self.named.clone();
        Some(Limit {
            expected: self.rule.launches?,
            counts: Box::new(
                move |shape| matches!(shape, Shape::Kernel { kernel, .. } if named[kernel.index()]),
            ),
            noun: "launch".to_owned(),
            of: format!(" of {}", self.rule.name),
        })
    }

    /// What is wrong with the launches that `admits` lets through, in the cohorts of one call.
    /// The cohorts that show it are added to `culprits`.
    pub fn breaches<'t>(
        &mut self,
        call: Call<'_>,
        cohorts: &[&'t Cohort],
        admits: impl Fn(&Work) -> bool,
        culprits: &mut Vec<&'t Cohort>,
        unknown: &mut BTreeSet<String>,
    ) -> Vec<String> {
        let (mut reasons, mut shown) = (Vec::new(), Vec::new());
        let (mut offenders, mut launches) = (0, 0);
        for &cohort in cohorts {
            let mut distinct = Vec::from_iter(&cohort.launches);
            distinct.sort_unstable_by_key(|&(&work, uses)| (uses.position, work));
            for (&id, uses) in distinct {
                let work = &self.trace.works[id];
                let is_named = |launch: &&Launch| self.named[launch.kernel.index()] && admits(work);
                let Some(launch) = work.launch().filter(is_named) else {
                    continue;
                };
                launches += uses.count;
                let verdict = self.verdicts.entry(id);
                let verdict =
                    verdict.or_insert_with(|| self.rule.fault(launch, self.trace, unknown));
                let Some(fault) = verdict else { continue };
                offenders += uses.count;
                culprits.push(cohort);
                if shown.len() < SHOWN && !shown.contains(&id) {
                    shown.push(id);
                    let (step, name) = (uses.position + 1, &self.trace.kernels[launch.kernel].name);
                    reasons.push(format!("step {step}, kernel {name}: {fault}"));
                }
            }
        }
        if offenders > shown.len() as u64 {
            let (offenders, launches) = (units::number(offenders), units::number(launches));
            let name = &self.rule.name;
            reasons.push(format!(
                "{offenders} of the {launches} launches of {name} break the rule"
            ));
        }
        let bounds = CounterBounds {
            achieved_occupancy: self.rule.achieved_occupancy,
            sm_active: self.rule.sm_active,
            dram_bytes: self.rule.dram_bytes,
        };
        let is_judged = |work: &Work| {
            work.launch()
                .is_some_and(|it| self.named[it.kernel.index()] && admits(work))
        };
        if launches > 0 {
            let measured = bounds.breaches(call, is_judged, unknown);
            culprits.extend(cohorts.iter().filter(|_| !measured.is_empty()));
            reasons.extend(measured);
        }
        reasons
    }

    /// After all calls: why the rule fails for having matched none of the kernels that were `launched`.
    pub fn unmatched(&self, launched: &BTreeSet<Id<Kernel>>) -> Option<String> {
        let may_be_absent =
            self.rule.optional || self.rule.launches.is_some_and(Written::states_absence);
        (self.verdicts.is_empty() && !may_be_absent).then(|| {
            let names = launched
                .iter()
                .map(|&id| &*self.trace.kernels[id].names.base_name);
            let hint = unmatched::nearest_name(&self.rule.name, names);
            format!(
                "no kernel of these calls matches {}: {hint}",
                self.rule.name
            )
        })
    }
}

impl KernelRule {
    fn fault(
        &self,
        launch: &Launch,
        trace: &Trace,
        unknown: &mut BTreeSet<String>,
    ) -> Option<String> {
        let mut faults = Vec::new();
        let extents = [
            ("block", &self.block, launch.block, launch.threads()),
            ("grid", &self.grid, launch.grid, launch.blocks()),
        ];
        for (key, expected, sides, total) in extents {
            if let Some(expected) = expected
                .as_ref()
                .filter(|expected| !expected.admits(sides, total))
            {
                faults.push(format!("{key} {}, expected {expected}", units::dim3(sides)));
            }
        }
        let percent = self
            .occupancy
            .and_then(|_| launch.fit(trace))
            .map(|fit| (fit.occupancy * 100.0).round_ties_even() as u32);
        let figures = [
            ("registers", self.registers, launch.registers),
            ("shared", self.shared, launch.shared()),
            ("local", self.local, launch.local),
            ("occupancy", self.occupancy, percent),
        ];
        for (key, expected, found) in figures {
            match (expected, found.map(u64::from)) {
                (Some(expected), Some(found)) => faults.extend(out_of_range(key, expected, found)),
                (Some(_), None) => {
                    unknown.insert(format!(
                        "`{key}` is not known for {}",
                        trace.kernels[launch.kernel].name
                    ));
                }
                (None, _) => {}
            }
        }
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}

/// `registers 168, expected at most 128`, unless the figure is as expected.
pub(super) fn out_of_range(key: &str, expected: Count, found: u64) -> Option<String> {
    (!expected.contains(found))
        .then(|| format!("{key} {}, expected {expected}", units::number(found)))
}
