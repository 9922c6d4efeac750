//! What a sweep found: each call in each configuration, and each build, against its baseline.

mod baseline;
mod builds;
mod calls;
mod extract;
mod findings;

use std::collections::BTreeMap;

pub use baseline::Baseline;
pub use builds::{Built, Specialisation};
pub use calls::{Entry, Measured, Stage, Standing, StudiedCall};
pub use extract::{Extract, Pattern};
pub use findings::{Findings, Run};
use launchtrace_model::select::Selection;
use launchtrace_model::{Call, Mode};

use super::{Directory, Plan};
use crate::compare::Comparison;

pub struct Study<'t> {
    pub directory: &'t Directory,
    pub findings: &'t Findings,
    pub baseline: &'t Baseline,
    pub calls: Vec<StudiedCall<'t>>,
    pub builds: Vec<Built<'t>>,
    pub warnings: Vec<String>,
    pub extract: Option<Extract>,
}

impl<'t> Study<'t> {
    pub fn new(
        directory: &'t Directory,
        findings: &'t Findings,
        baseline: &'t Baseline,
        selection: &Selection,
        extract: Option<Extract>,
    ) -> Self {
        let (plan, ids) = (
            &directory.plan,
            Vec::from_iter(findings.runs.keys().copied()),
        );
        // Direct calls pair among themselves, and so do replays.
        let comparisons = [Mode::Direct, Mode::Replay].map(|mode| {
            Comparison::pooled(findings.runs.iter().map(|(&id, runs)| {
                let runs = runs.iter().map(|run| run.side(selection).in_mode(mode));
                (plan.label(id), runs.collect())
            }))
        });
        let cautions = comparisons
            .iter()
            .flat_map(|it| it.cautions(&|side| plan.label(ids[side])));
        let mut warnings = builds::doubts(directory, findings);
        for caution in cautions {
            if !warnings.contains(&caution.message) {
                warnings.push(caution.message);
            }
        }
        let sides = Vec::from_iter(ids.iter().map(|&id| calls::SideOf {
            configuration: id,
            baseline: baseline.of(plan, id),
            counters: findings.counters.get(&id).map(|run| run.side(selection)),
        }));
        let calls = calls::study(&comparisons, &sides);
        warnings.extend(missing_counters(plan, findings, &calls));
        Study {
            calls,
            builds: builds::study(plan, findings, baseline),
            directory,
            findings,
            baseline,
            warnings,
            extract,
        }
    }
}

/// A warning, if a run that was to read counters gave none for any of the calls.
fn missing_counters(plan: &Plan, findings: &Findings, calls: &[StudiedCall<'_>]) -> Option<String> {
    let has_counters = |call: Call<'_>| call.has_counted_steps() || call.graph_counters().is_some();
    let mut is_counted = BTreeMap::new();
    for entry in calls.iter().flat_map(|call| &call.entries) {
        let mut counted = entry.modes.iter().flatten().filter_map(|it| it.counted);
        *is_counted.entry(entry.configuration).or_default() |= counted.any(has_counters);
    }
    let mut ids = findings.counters.keys();
    let id = ids.find(|id| is_counted.get(id) == Some(&false))?;
    Some(format!(
        "no counters were read for {}; a call is measured from its second instance on",
        plan.label(*id)
    ))
}
