//! `--update`: replaces what a snapshot says of the sections that some runs answer for.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::contents::{Key, Listing, Sections, count_calls};
use super::file::SnapshotFile;
use super::observe::observe;
use super::widen::widen;
use super::{weave, write};
use crate::check::Run;
use crate::gate::{Changes, Note, Revision};

/// What an update has made of one architecture so far.
struct Revised {
    /// What the file listed, and what the first run showed of the same facts if it lists others now.
    before: Sections,
    in_old_terms: Option<Sections>,
    recorded: u64,
    kept: u64,
}

/// The first run replaces what the file says, unless `--widen` is given. The others widen that.
pub fn revise(mut file: SnapshotFile, runs: &[Run<'_>], notes: &mut Vec<Note>) -> Result<Revision> {
    let mut scope = file.scope();
    let changes_options = !file.overridden_options().is_empty();
    let mut after = file.stored.take().unwrap_or_default();
    let (was_empty, old_globs) = (after.is_empty(), after.globs.clone());
    let old_selection = after.selection_lines();
    let mut revised: BTreeMap<String, Revised> = BTreeMap::new();
    for run in runs {
        let lacking = file.lacking(run.trace);
        for (architecture, observed) in observe(&mut file, run, &lacking) {
            let listing = after.architectures.entry(architecture.clone()).or_default();
            let Listing {
                omitted,
                sections: listed,
            } = std::mem::take(listing);
            let (is_first, is_listed) = (!revised.contains_key(&architecture), !listed.is_empty());
            scope.replaces = is_first && !file.options.widen;
            // A fact that the file did not hold before is no change of the program.
            let has_other_facts = omitted != lacking && is_listed;
            let old_terms = has_other_facts.then(|| {
                observe(&mut file, run, &omitted)
                    .remove(&architecture)
                    .unwrap_or_default()
            });
            let sections = scope.partition(
                listed,
                old_terms.as_ref().unwrap_or(&observed),
                &mut file.steps,
            );
            let is_partial = !sections.kept.is_empty() || (scope.subset && is_listed);
            let is_rewritten = is_first && (has_other_facts || changes_options);
            ensure!(
                !is_partial || !is_rewritten,
                "{} has to be rewritten whole, and this run leaves out some of its calls: \
                 update it once without --subset, and with the --only and --skip that it was written with",
                file.path.display()
            );
            notes.extend(
                (sections.doubtful.iter().filter(|_| is_first))
                    .map(|key| Note::SequencesKept(key.label())),
            );
            notes.extend(
                (is_first && sections.has_unjudged_memory).then_some(Note::MemoryNotJudged),
            );
            let mut found = sections.found;
            let in_old_terms = has_other_facts.then(|| found.clone());
            if is_rewritten {
                found = scope
                    .partition(Sections::new(), &observed, &mut file.steps)
                    .found;
                notes.extend(
                    Some(&omitted - &lacking)
                        .filter(|added| !added.is_empty())
                        .map(Note::FactsAdded),
                );
            } else if !is_first || (file.options.widen && is_listed) {
                let variations;
                (found, variations) = widen(&sections.judged, &found, &mut file.steps);
                notes.extend(variations.into_iter().map(Note::Varied));
            }
            let is_loose = weave::loose(&found);
            found.retain(|key, _| !is_loose(key));
            let state = revised.entry(architecture).or_insert_with(|| {
                let mut before = sections.judged;
                before.extend(sections.kept.clone());
                Revised {
                    before,
                    in_old_terms,
                    recorded: 0,
                    kept: 0,
                }
            });
            (state.recorded, state.kept) = (count_calls(&found), count_calls(&sections.kept));
            found.extend(sections.kept);
            *listing = Listing {
                omitted: lacking.clone(),
                sections: found,
            };
        }
    }
    let mut changes = Changes::default();
    for (architecture, state) in &revised {
        let now = state
            .in_old_terms
            .as_ref()
            .unwrap_or(&after.architectures[architecture].sections);
        let name = section_namer(
            [&state.before, now],
            (revised.len() > 1).then_some(architecture),
        );
        changes.add(&state.before, now, name);
    }
    let kept = revised.values().map(|state| state.kept).sum();
    notes.extend((kept > 0).then_some(Note::CallsKept(kept)));

    after.settings = file.settings;
    let covers_all = kept == 0 && revised.len() == after.architectures.len() && !scope.subset;
    match &mut after.globs {
        // The calls that were kept have to stay selected, and the new ones have to become so.
        Some(globs) if !covers_all => {
            if !globs.only.is_empty() && !changes.added.is_empty() {
                globs.only.extend(file.globs.only);
            }
        }
        globs => *globs = Some(file.globs),
    }
    if after.selection_lines() != old_selection && !was_empty {
        notes.push(Note::SelectionRemembered(after.selection_lines()));
    }
    let must_rewrite =
        changes_options || revised.values().any(|state| state.in_old_terms.is_some());
    let is_changed = must_rewrite || !changes.is_empty() || after.globs != old_globs;
    Ok(Revision {
        body: is_changed.then(|| write::text(&after, &file.steps.table)),
        entries: revised.values().map(|state| state.recorded).sum(),
        changes,
    })
}

/// Names a section, with its program and architecture only where there are several.
fn section_namer(
    sections: [&Sections; 2],
    architecture: Option<&String>,
) -> impl Fn(&Key) -> String {
    let is_one_program = sections
        .into_iter()
        .flat_map(Sections::keys)
        .map(|key| &key.program)
        .all_equal();
    let suffix = architecture.map_or(String::new(), |name| format!(" on {name}"));
    move |key| match is_one_program {
        true => format!("{}{suffix}", key.label()),
        false => format!("{}, in {}{suffix}", key.label(), key.program),
    }
}
