//! `--update`: replaces what a snapshot says of the sections that a run answers for.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Result, bail};
use launchtrace_files as files;
use launchtrace_text::units;

use super::contents::{Key, Sections};
use super::observe::{Dialect, Observed};
use super::scope::{Meeting, Scope};
use super::{FORMAT, SnapshotFile, Subject, count_calls, write};
use crate::check::{Judgement, Update};

impl SnapshotFile {
    pub(super) fn update(self, subject: &Subject<'_>, judgement: &mut Judgement) -> Result<()> {
        // Tests that run side by side may each update their part, so the file is read again.
        let _lock = lock_directory_of(&self.path);
        Self::open_with(&self.path, self.request, self.options.clone())?.store(subject, judgement)
    }

    fn store(mut self, subject: &Subject<'_>, judgement: &mut Judgement) -> Result<()> {
        let globs = self.globs(subject.selection);
        let selection = globs.selection();
        let remembered = self.remembered().cloned();
        // Format 1 does not say what selection it was written with, so any may be a narrower one.
        let is_narrowed = match remembered {
            Some(_) => self.is_narrowed(&globs),
            None => !selection.is_everything(),
        };
        let scope = Scope {
            subset: self.options.subset,
            by_test: self.settings.by_test,
            narrowed: is_narrowed.then_some(&selection),
        };
        let before = self.stored.take().unwrap_or_default();
        let is_regrouped =
            (remembered.as_ref()).is_some_and(|it| it.grouped_unlike(&globs).is_some());
        let is_respelled = before.settings != self.settings || is_regrouped;
        let runs = self.observe(subject.trace, &selection, Dialect::Current);
        let mut old_runs = Default::default();
        if !before.in_format_1.is_empty() {
            old_runs = self.observe(subject.trace, &selection, Dialect::Format1);
        }

        let (mut after, nothing) = (before.clone(), Sections::new());
        let (notes, changes) = (&mut judgement.report.notes, &mut judgement.changes);
        let (mut calls, mut kept, mut is_upgraded) = (0, 0, false);
        for (architecture, run) in &runs {
            let listed = before.architectures.get(architecture).unwrap_or(&nothing);
            let is_old = after.in_format_1.remove(architecture);
            let no_run = Observed::default();
            let as_listed = if is_old {
                old_runs.get(architecture).unwrap_or(&no_run)
            } else {
                run
            };
            let mut meeting = scope.meet(listed, as_listed, &mut self.steps);
            let is_partial = !meeting.kept.is_empty() || (scope.subset && !listed.is_empty());
            if is_partial && (is_old || is_respelled) {
                bail!(
                    "{} has to be rewritten whole, and this run leaves out some of its calls: \
                     update it once without --subset, and with the --only and --skip that it was written with",
                    self.path.display()
                );
            }
            let name = namer(&meeting, (runs.len() > 1).then_some(architecture));
            changes.note(&meeting.judged, &meeting.found, name);
            if is_old {
                is_upgraded = true;
                meeting = scope.meet(&nothing, run, &mut self.steps);
            }
            notes.extend(meeting.doubtful.iter().map(|key| {
                format!(
                    "{} keeps the sequences that did not occur, which may be other tests'; \
                     an update without --subset removes those that are not",
                    key.label()
                )
            }));
            calls += count_calls(&meeting.found);
            kept += count_calls(&meeting.kept);
            meeting.found.append(&mut meeting.kept);
            (after.architectures).insert(architecture.clone(), meeting.found);
        }

        after.settings = self.settings;
        let covers_all = kept == 0 && runs.len() == after.architectures.len() && !scope.subset;
        match remembered {
            // The calls that were kept have to stay selected, and the new ones have to become so.
            Some(_) if !covers_all => {
                if !after.globs.only.is_empty() && !changes.added.is_empty() {
                    after.globs.only.extend(globs.only);
                }
            }
            _ => after.globs = globs,
        }
        if kept > 0 {
            let calls = units::count(kept, "call");
            notes.push(format!(
                "kept as they were: {calls} that this run leaves out"
            ));
        }
        if is_upgraded {
            notes.push(format!("upgraded to format {}", FORMAT.version));
        }
        if after.globs != before.globs && !before.is_empty() {
            let lines = after.globs.lines().join(" ");
            notes.push(format!("the snapshot now remembers {lines}"));
        }
        let changed =
            !changes.is_empty() || is_upgraded || is_respelled || after.globs != before.globs;
        if changed {
            FORMAT.write(&self.path, &write::text(&after, &self.steps.table))?;
        }
        judgement.report.update = Some(Update {
            file: self.path,
            calls,
            changed,
        });
        Ok(())
    }
}

/// Names a section, with its program and architecture only where there are several.
fn namer(meeting: &Meeting, architecture: Option<&String>) -> impl Fn(&Key) -> String + use<> {
    let all = [&meeting.judged, &meeting.kept, &meeting.found].map(Sections::keys);
    let programs: BTreeSet<_> = all.into_iter().flatten().map(|key| &key.program).collect();
    let names_programs = programs.len() > 1;
    let suffix = architecture.map_or(String::new(), |name| format!(" on {name}"));
    move |key| {
        if names_programs {
            format!("{}, in {}{suffix}", key.label(), key.program)
        } else {
            format!("{}{suffix}", key.label())
        }
    }
}

/// The file itself is replaced, so it cannot hold the lock. Without a lock the write is still whole.
fn lock_directory_of(path: &Path) -> Option<File> {
    let path = files::resolve(path).ok()?;
    files::make_parent(&path).ok()?;
    let directory = File::open(path.parent()?).ok()?;
    directory.lock().ok().map(|()| directory)
}
