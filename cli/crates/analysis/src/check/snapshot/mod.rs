//! Snapshots: each call's distinct sequences, as text for review. `docs/snapshots.md` gives the
//! format.
//!
//! A *section* is all that the file says under one heading, such as a call's sequences.

mod compare;
mod contents;
mod file;
mod glossary;
mod kept;
mod observe;
mod parse;
mod ranges;
mod scope;
mod settings;
mod sizes;
mod streams;
mod update;
mod v1;
mod variation;
mod verify;
mod waits;
mod weave;
mod widen;
mod write;

use anyhow::Result;
use contents::Topic;
pub use file::SnapshotFile;
pub(super) use observe::accepted_as;
use observe::observe;
use scope::Observed;
pub use settings::Options;
pub use widen::Variation;

use super::Run;
use super::facts::{Fact, Facts};
use super::failure::Report;
use super::findings::Accepted;
use crate::gate::Obstacle;

/// Checks the first run against the snapshot, or updates the snapshot from all. `uses_no_gpu` says
/// that the run has no call at all, and that `--allow-no-gpu` allows that.
pub(super) fn judge(
    mut file: SnapshotFile,
    runs: &[Run<'_>],
    uses_no_gpu: bool,
    report: &mut Report,
) -> Result<Accepted> {
    let (options, run, trace) = (file.options.clone(), &runs[0], runs[0].trace);
    let mut accepted = file.accepted();
    let lists_calls = (file.stored.as_ref()).is_some_and(|stored| !stored.is_empty());
    let expects_calls = lists_calls && !options.subset;
    let misses_calls = expects_calls && !options.update && !file.is_narrowed();
    // A run without calls may still have launches that the driver refused.
    let is_empty = file.globs.selection().calls(trace).is_empty()
        && observe(&mut file, run, &Facts::new()).is_empty();
    if is_empty && !misses_calls {
        report.obstacles.extend(match uses_no_gpu {
            true => expects_calls.then_some(Obstacle::NoGpuWorkForListedCalls),
            false if trace.calls().len() > 0 => Some(Obstacle::NoCallSelected),
            false => Some(Obstacle::NoGpuWork),
        });
    } else if options.update {
        // The update reads the file again, under its lock.
        file.stored = None;
        report.update_snapshot(file::FORMAT, &file.path, |stored, notes| {
            update::revise(SnapshotFile::new(&file.path, stored, options)?, runs, notes)
        })?;
        accepted.is_update = true;
    } else {
        verify::verify(file, run, report);
    }
    Ok(accepted)
}

/// Whether the last run shows just what an earlier one did, apart from memory that follows the order of tests.
pub(super) fn repeats_a_run(file: &mut SnapshotFile, runs: &[Run<'_>]) -> bool {
    let mut observed = runs.iter().rev().map(|run| {
        let mut observed = observe(file, run, &Facts::new());
        for Observed { sections, .. } in observed.values_mut() {
            sections.retain(|key, _| key.topic != Topic::Kept);
        }
        observed
    });
    let last = observed.next();
    observed.any(|earlier| Some(earlier) == last)
}

impl SnapshotFile {
    fn accepted(&self) -> Accepted {
        let listings = || {
            self.stored
                .iter()
                .flat_map(|stored| stored.architectures.values())
        };
        let sections = listings().flat_map(|listing| &listing.sections);
        let lines = sections
            .filter(|(key, _)| key.topic == Topic::Findings)
            .flat_map(|(key, section)| {
                let steps = section
                    .sequences
                    .keys()
                    .flat_map(|sequence| sequence.weighted());
                steps.map(|(step, _)| (key.title.clone(), self.steps.table[step].name.clone()))
            });
        let is_whole = listings().any(|listing| listing.omitted.is_empty());
        Accepted {
            listed: lines.collect(),
            holds_warnings: self.settings.facts().contains(&Fact::Warnings)
                && listings().next().is_some(),
            is_whole,
            is_update: false,
            is_covered: !self.options.subset && !self.is_narrowed(),
        }
    }
}
