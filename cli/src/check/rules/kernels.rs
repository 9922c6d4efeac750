//! A `[[call.kernel]]` rule: what must hold for every launch that it names.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::extent::Extent;
use crate::count::Count;
use crate::model::{Id, Instance, Launch, Trace, Work};
use crate::render::units;
use crate::select::Glob;

/// Offending launches that are spelled out for one call.
const SHOWN: usize = 3;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[call.kernel]] table")]
pub struct KernelRule {
    name: Glob,
    #[serde(default)]
    optional: bool,
    launches: Option<Count>,
    block: Option<Extent>,
    grid: Option<Extent>,
    registers: Option<Count>,
    /// Static and dynamic, in bytes.
    shared: Option<Count>,
    local: Option<Count>,
    /// Theoretical, in whole per cent.
    occupancy: Option<Count>,
}

/// Applies one rule to many calls.
pub struct KernelJudge<'a> {
    rule: &'a KernelRule,
    trace: &'a Trace,
    /// By kernel.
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

    /// What is wrong in the instances of one call, each with an instance that shows it.
    pub fn breaches<'t>(
        &mut self,
        instances: impl Iterator<Item = Instance<'t>>,
        unknown: &mut BTreeSet<String>,
    ) -> Vec<(Instance<'t>, String)> {
        let (mut breaches, mut shown) = (Vec::new(), Vec::new());
        let (mut offenders, mut launches) = (0, 0);
        for (number, instance) in instances.enumerate() {
            for (at, op) in instance.ops().enumerate() {
                let Some(launch) = op
                    .work()
                    .launch()
                    .filter(|launch| self.named[launch.kernel.index()])
                else {
                    continue;
                };
                launches += 1;
                let verdict = self
                    .verdicts
                    .entry(op.work_id())
                    .or_insert_with(|| self.rule.fault(launch, self.trace, unknown));
                let Some(fault) = verdict else { continue };
                offenders += 1;
                if shown.len() < SHOWN && !shown.contains(&op.work_id()) {
                    shown.push(op.work_id());
                    let name = &self.trace.kernels[launch.kernel].name;
                    breaches.push((instance, format!("step {}, kernel {name}: {fault}", at + 1)));
                }
            }
            if let Some(expected) = self
                .rule
                .launches
                .filter(|expected| number == 0 && !expected.contains(launches))
            {
                let found = units::count(launches, "launch");
                breaches.push((
                    instance,
                    format!("{found} of {}, expected {expected}", self.rule.name),
                ));
            }
        }
        if let Some(&(instance, _)) = breaches.last().filter(|_| offenders > shown.len() as u64) {
            let (offenders, launches) = (units::number(offenders), units::number(launches));
            breaches.push((
                instance,
                format!(
                    "{offenders} of the {launches} launches of {} break the rule",
                    self.rule.name
                ),
            ));
        }
        breaches
    }

    /// After all calls: why the rule fails for having matched nothing. `launches` says its own.
    pub fn unmatched(&self) -> Option<String> {
        let may_be_absent = self.rule.optional || self.rule.launches.is_some();
        (self.verdicts.is_empty() && !may_be_absent)
            .then(|| format!("no kernel of these calls matches {}", self.rule.name))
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
                (Some(expected), Some(found)) if !expected.contains(found) => {
                    faults.push(format!(
                        "{key} {}, expected {expected}",
                        units::number(found)
                    ));
                }
                (Some(_), None) => {
                    unknown.insert(format!(
                        "`{key}` is not known for {}",
                        trace.kernels[launch.kernel].name
                    ));
                }
                _ => {}
            }
        }
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}
