//! Checks a run against a snapshot, one architecture at a time.

use std::collections::BTreeMap;

use super::compare::Comparison;
use super::contents::{Topic, count_calls};
use super::file::SnapshotFile;
use super::observe::observe;
use super::scope::Observed;
use super::widen::widen;
use crate::check::Run;
use crate::check::facts::Facts;
use crate::check::failure::Report;
use crate::gate::{Note, Obstacle, Remedy, differing};

pub fn verify(mut file: SnapshotFile, run: &Run<'_>, report: &mut Report) {
    let scope = file.scope();
    let mut listings = file.stored.take().unwrap_or_default().architectures;
    for listing in listings.values_mut() {
        (listing.sections).retain(|key, _| key.topic != Topic::Findings);
    }
    let lacking = file.lacking(run.trace);
    let run = &Run {
        trace: run.trace,
        findings: Default::default(),
    };
    // The run is seen once with each set of facts that some architecture is listed with.
    let mut views: BTreeMap<Facts, BTreeMap<String, Observed>> = BTreeMap::new();
    for listing in listings.values() {
        let view = views.entry(listing.omitted.clone());
        view.or_insert_with(|| observe(&mut file, run, &listing.omitted));
    }
    let mut architectures =
        Vec::from_iter(views.values().take(1).flat_map(BTreeMap::keys).cloned());
    let has_run = !architectures.is_empty();
    if !has_run {
        let listed = listings
            .iter()
            .find(|(_, listing)| !listing.sections.is_empty());
        architectures.extend(listed.map(|(name, _)| name.clone()));
    }
    if architectures.is_empty() {
        return report.add_missing_snapshot(&file.path);
    }
    let nothing = Observed::default();
    let (mut kept, mut may_vary) = (0, false);
    for architecture in &architectures {
        let is_listed = listings.contains_key(architecture);
        let is_last = Some(architecture) == architectures.last();
        let candidates =
            (listings.iter_mut()).filter(|&(name, _)| !is_listed || name == architecture);
        let candidates = candidates.map(|(name, listing)| {
            let run = views[&listing.omitted]
                .get(architecture)
                .unwrap_or(&nothing);
            let listed = match is_last {
                true => std::mem::take(&mut listing.sections),
                false => listing.sections.clone(),
            };
            (
                name,
                &listing.omitted,
                scope.partition(listed, run, &mut file.steps),
            )
        });
        // An architecture that is not listed is held to the nearest of those with the most facts.
        let nearest = candidates.min_by_key(|(_, omitted, sections)| {
            (
                omitted.len(),
                differing(&sections.judged, &sections.found).count(),
            )
        });
        let (name, omitted, sections) = nearest.expect("some architecture is listed");
        if !is_listed {
            report.notes.push(Note::UnlistedArchitecture {
                found: architecture.clone(),
                nearest: name.clone(),
            });
        }
        if !lacking.is_subset(omitted) {
            return report.obstacles.push(Obstacle::TraceTooOld);
        }
        if sections.unjudged_sizes > 0 {
            report
                .notes
                .push(Note::SizesNotJudged(sections.unjudged_sizes));
        }
        (report.notes).extend(
            sections
                .has_unjudged_memory
                .then_some(Note::MemoryNotJudged),
        );
        if *omitted != lacking {
            report.notes.push(Note::FactsNotHeld(omitted.clone()));
        }
        let comparison = Comparison {
            expected: &sections.judged,
            found: &sections.found,
            steps: &file.steps.table,
        };
        report.checked.extend(comparison.cases());
        if sections.judged != sections.found {
            let (_, variations) = widen(&sections.judged, &sections.found, &mut file.steps);
            may_vary |= variations.iter().any(|variation| variation.fact.is_some());
        }
        kept += count_calls(&sections.kept);
    }
    (report.notes).extend((kept > 0).then_some(Note::CallsNotJudged(kept)));
    if has_run {
        report.offer_update();
        if may_vary && file.settings.is_stable() {
            report.remedy = report.remedy.and(Some(Remedy::AcceptOrWiden));
        }
    }
}
