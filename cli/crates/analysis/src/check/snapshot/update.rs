//! `--update`: replaces what a snapshot says of the sections that a run answers for.

use anyhow::{Result, ensure};
use itertools::Itertools;
use launchtrace_model::Trace;

use super::contents::{Key, Listing, Sections, count_calls};
use super::file::SnapshotFile;
use super::observe::observe;
use super::scope::ScopedSections;
use super::write;
use crate::check::facts::Facts;
use crate::gate::{Changes, Note, Revision};

pub fn revise(mut file: SnapshotFile, trace: &Trace, notes: &mut Vec<Note>) -> Result<Revision> {
    let scope = file.scope();
    let changes_options = !file.overridden_options().is_empty();
    let mut must_rewrite = changes_options;
    let before = file.stored.take().unwrap_or_default();
    let mut after = before.clone();
    let runs = observe(&mut file, trace, &Facts::new());
    let mut changes = Changes::default();
    let [mut recorded, mut kept] = [0; 2];
    for (architecture, run) in &runs {
        let listing = after.architectures.entry(architecture.clone()).or_default();
        let Listing {
            omitted,
            sections: listed,
        } = std::mem::take(listing);
        // A fact that the file did not hold before is no change of the program.
        let mut sections = match omitted.is_empty() {
            true => scope.partition(&listed, run),
            false => {
                let run = observe(&mut file, trace, &omitted).remove(architecture);
                scope.partition(&listed, &run.unwrap_or_default())
            }
        };
        let is_partial = !sections.kept.is_empty() || (scope.subset && !listed.is_empty());
        ensure!(
            !is_partial || (omitted.is_empty() && !changes_options),
            "{} has to be rewritten whole, and this run leaves out some of its calls: \
             update it once without --subset, and with the --only and --skip that it was written with",
            file.path.display()
        );
        let name = section_namer(&sections, (runs.len() > 1).then_some(architecture));
        changes.add(&sections.judged, &sections.found, name);
        if !omitted.is_empty() {
            sections = scope.partition(&Sections::new(), run);
            notes.push(Note::FactsAdded(omitted));
            must_rewrite = true;
        }
        notes.extend((sections.doubtful.iter()).map(|key| Note::SequencesKept(key.label())));
        recorded += count_calls(&sections.found);
        kept += count_calls(&sections.kept);
        listing
            .sections
            .extend(sections.found.into_iter().chain(sections.kept));
    }
    notes.extend((kept > 0).then_some(Note::CallsKept(kept)));

    after.settings = file.settings;
    let covers_all = kept == 0 && runs.len() == after.architectures.len() && !scope.subset;
    match &mut after.globs {
        // The calls that were kept have to stay selected, and the new ones have to become so.
        Some(globs) if !covers_all => {
            if !globs.only.is_empty() && !changes.added.is_empty() {
                globs.only.extend(file.globs.only);
            }
        }
        globs => *globs = Some(file.globs),
    }
    if after.selection_lines() != before.selection_lines() && !before.is_empty() {
        notes.push(Note::SelectionRemembered(after.selection_lines()));
    }
    let is_changed = must_rewrite || !changes.is_empty() || after.globs != before.globs;
    Ok(Revision {
        body: is_changed.then(|| write::text(&after, &file.steps.table)),
        entries: recorded,
        changes,
    })
}

/// Names a section, with its program and architecture only where there are several.
fn section_namer(
    sections: &ScopedSections,
    architecture: Option<&String>,
) -> impl Fn(&Key) -> String {
    let all = [&sections.judged, &sections.kept, &sections.found].map(Sections::keys);
    let is_one_program = all
        .into_iter()
        .flatten()
        .map(|key| &key.program)
        .all_equal();
    let suffix = architecture.map_or(String::new(), |name| format!(" on {name}"));
    move |key| match is_one_program {
        true => format!("{}{suffix}", key.label()),
        false => format!("{}, in {}{suffix}", key.label(), key.program),
    }
}
