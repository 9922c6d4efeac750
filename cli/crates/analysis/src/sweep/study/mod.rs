//! What a sweep found: each call in each configuration, and each build, against its baseline.

mod baseline;
mod builds;
mod calls;
mod doubts;
mod extract;

pub use baseline::Baseline;
pub use builds::{Added, Built, Specialisation};
pub use calls::{MODES, Measured, Stage, StageKey, Standing, StudiedCall};
pub use doubts::Doubt;
pub use extract::{Extract, Extracted, Pattern};
use indexmap::IndexMap;
use launchtrace_model::select::Selection;

use super::directory::Directory;
use super::plan::ConfigurationId;
use super::results::Results;
use crate::compare::{Comparison, Side};
use crate::findings::Finding;

pub struct Study<'t> {
    pub directory: &'t Directory,
    pub results: &'t Results,
    pub baseline: &'t Baseline,
    /// A comparison for each of [`MODES`], with a side for each configuration that has runs.
    pub comparisons: [Comparison<'t>; 2],
    pub calls: Vec<StudiedCall<'t>>,
    pub builds: Vec<Built<'t>>,
    pub doubts: Vec<Doubt>,
    pub extract: Option<Extract>,
}

impl<'t> Study<'t> {
    /// Each distinct finding, with the configurations that have it.
    pub fn findings(&self) -> Vec<(&Finding, Vec<ConfigurationId>)> {
        let mut all = IndexMap::<_, (_, Vec<_>)>::new();
        for comparison in &self.comparisons {
            for (side, &id) in comparison.sides.iter().zip(self.results.runs.keys()) {
                for finding in &side.findings.list {
                    let key = (finding.level, finding.id, &finding.call, &finding.subject);
                    let (_, ids) = all.entry(key).or_insert((finding, Vec::new()));
                    ids.extend(Some(id).filter(|id| !ids.contains(id)));
                }
            }
        }
        all.sort_keys();
        all.into_values().collect()
    }

    pub fn new(
        directory: &'t Directory,
        results: &'t Results,
        baseline: &'t Baseline,
        selection: &Selection,
        extract: Option<Extract>,
    ) -> Self {
        let plan = &directory.plan;
        let comparisons = MODES.map(|mode| {
            let sides = results.runs.iter().map(|(&id, runs)| {
                let runs = runs
                    .iter()
                    .map(|run| run.recording(selection).in_mode(mode));
                Side::new(plan.label(id), runs.collect())
            });
            Comparison::new(sides.collect())
        });
        let configurations = results.runs.keys().enumerate().map(|(side, &id)| {
            let run = results
                .counters
                .get(&id)
                .map(|run| run.recording(selection));
            let counted = |comparison: &Comparison<'t>| {
                Some(comparison.sides[side].counterparts(run.as_ref()?))
            };
            calls::Configuration {
                id,
                baseline: baseline.of(plan, id),
                counted: comparisons
                    .each_ref()
                    .map(counted)
                    .map(Option::unwrap_or_default),
            }
        });
        let calls = calls::study(&comparisons, &Vec::from_iter(configurations));
        Study {
            builds: builds::study(plan, results, baseline),
            doubts: doubts::find(directory, results, &calls),
            directory,
            results,
            baseline,
            comparisons,
            calls,
            extract,
        }
    }
}
