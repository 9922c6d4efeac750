//! Checks a run against a snapshot, one architecture at a time.

use std::collections::BTreeMap;

use launchtrace_model::Trace;

use super::compare::Comparison;
use super::contents::count_calls;
use super::file::SnapshotFile;
use super::observe::observe;
use super::scope::Observed;
use crate::check::facts::Facts;
use crate::check::failure::Report;
use crate::gate::{Note, differing};

pub fn verify(mut file: SnapshotFile, trace: &Trace, report: &mut Report) {
    let scope = file.scope();
    let listings = file.stored.take().unwrap_or_default().architectures;
    // The run is seen once with each set of facts that some architecture is listed with.
    let mut views: BTreeMap<&Facts, BTreeMap<String, Observed>> = BTreeMap::new();
    for listing in listings.values() {
        let view = views.entry(&listing.omitted);
        view.or_insert_with(|| observe(&mut file, trace, &listing.omitted));
    }
    let mut architectures = Vec::from_iter(views.values().take(1).flat_map(BTreeMap::keys));
    let has_run = !architectures.is_empty();
    if !has_run {
        let listed = listings
            .iter()
            .find(|(_, listing)| !listing.sections.is_empty());
        architectures.extend(listed.map(|(name, _)| name));
    }
    if architectures.is_empty() {
        return report.add_missing_snapshot(&file.path);
    }
    let nothing = Observed::default();
    let mut kept = 0;
    for architecture in architectures {
        let is_listed = listings.contains_key(architecture);
        let candidates = (listings.iter()).filter(|&(name, _)| !is_listed || name == architecture);
        let candidates = candidates.map(|(name, listing)| {
            let run = views[&listing.omitted]
                .get(architecture)
                .unwrap_or(&nothing);
            (
                name,
                &listing.omitted,
                scope.partition(&listing.sections, run),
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
        if !omitted.is_empty() {
            report.notes.push(Note::FactsNotHeld(omitted.clone()));
        }
        let comparison = Comparison {
            expected: &sections.judged,
            found: &sections.found,
            steps: &file.steps.table,
        };
        report.checked.extend(comparison.cases());
        kept += count_calls(&sections.kept);
    }
    (report.notes).extend((kept > 0).then_some(Note::CallsNotJudged(kept)));
    if has_run {
        report.offer_update();
    }
}
