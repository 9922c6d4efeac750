//! Snapshots: each call's distinct sequences, as text for review. `docs/snapshots.md` gives the
//! format.
//!
//! A *section* is all that the file says under one heading, such as a call's sequences.

mod compare;
mod contents;
mod glossary;
mod observe;
mod parse;
mod scope;
mod settings;
mod update;
mod waits;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use contents::{Contents, Sections};
use launchtrace_files::stored;
use launchtrace_model as model;
use launchtrace_model::select::Selection;
use launchtrace_model::{Fold, Glob, Interner, Trace};
use launchtrace_text::units;
use observe::{Dialect, Observed};
use scope::Scope;
use settings::{Globs, Settings};
pub use settings::{Names, Options, Request, Strictness};

use super::step::Step;
use super::{Judgement, Report};

const FORMAT: stored::Format = stored::Format {
    magic: "launchtrace snapshot",
    version: 2,
};
const FORMAT_1_NOTE: &str = "the snapshot has format 1, which does not see most template arguments \
    and namespaces, host waits between calls, or refused launches; --update upgrades it";

/// What is judged.
pub(super) struct Subject<'a> {
    pub trace: &'a Trace,
    /// As the command line gives it.
    pub selection: &'a Selection,
    /// The trace has no call at all, and `--allow-no-gpu` allows that.
    pub uses_no_gpu: bool,
}

pub struct SnapshotFile {
    path: PathBuf,
    request: Request,
    options: Options,
    /// The file's, with what the command line changes.
    settings: Settings,
    /// `None` if there is no file yet.
    stored: Option<Contents>,
    steps: Interner<Step>,
}

impl SnapshotFile {
    pub fn open(path: &Path, request: Request) -> Result<Self> {
        Self::open_with(path, request, Options::default())
    }

    pub fn open_with(path: &Path, request: Request, options: Options) -> Result<Self> {
        let mut steps = Interner::default();
        let parsed = FORMAT.open(path)?.map(|it| parse::parse(&it, &mut steps));
        let stored = parsed.transpose()?;
        let remembered = stored.as_ref().map(|contents| contents.settings);
        let file = SnapshotFile {
            path: path.to_owned(),
            request,
            settings: remembered.unwrap_or_default().with(request, &options),
            options,
            stored,
            steps,
        };
        if let Some(remembered) = remembered.filter(|&it| it != file.settings) {
            file.may_change(&remembered.unlike(file.settings))?;
        }
        Ok(file)
    }

    /// Whether the options that the file was `written` with may give way to the command line's.
    fn may_change(&self, written: &str) -> Result<()> {
        let written = format!("{} was written with {written}", self.path.display());
        ensure!(
            self.request.update,
            "{written}: leave those options out, or add --update to change them"
        );
        ensure!(
            !self.options.subset,
            "{written}: to change that, update it from a run of all its tests, without --subset"
        );
        ensure!(
            (self.stored.as_ref()).is_none_or(|it| it.architectures.len() < 2),
            "{written}, for several architectures: to change that, delete it and update it on each"
        );
        Ok(())
    }

    /// The selection that the file remembers. One of format 1 remembers none.
    fn remembered(&self) -> Option<&Globs> {
        let is_current = |it: &&Contents| it.in_format_1.len() < it.architectures.len().max(1);
        self.stored.as_ref().filter(is_current).map(|it| &it.globs)
    }

    fn globs(&self, given: &Selection) -> Globs {
        (self.remembered().unwrap_or(&Globs::default())).with(given, &self.options.grouping)
    }

    /// The selection that the trace has to be read with.
    pub fn selection(&self, given: &Selection) -> Result<Selection> {
        let globs = self.globs(given);
        if let Some(written) = self.remembered().and_then(|it| it.grouped_unlike(&globs)) {
            self.may_change(&written)?;
        }
        Ok(globs.selection())
    }

    /// How a trace has to be read, given the globs of `--call`.
    pub(super) fn request(&self, calls: Vec<Glob>) -> model::Request {
        let sizes_matter = self.settings.strictness >= Strictness::Grid;
        model::Request {
            calls,
            grouping: self.globs(&Selection::default()).grouping(),
            fold: if sizes_matter {
                Fold::Launches
            } else {
                Fold::Attributes
            },
            ..Default::default()
        }
    }

    pub fn is_by_test(&self) -> bool {
        self.settings.by_test
    }

    /// Whether these globs choose other calls than the file was written for.
    fn is_narrowed(&self, globs: &Globs) -> bool {
        self.remembered()
            .is_some_and(|it| (&it.only, &it.skip) != (&globs.only, &globs.skip))
    }

    fn observe(
        &mut self,
        trace: &Trace,
        selection: &Selection,
        dialect: Dialect,
    ) -> BTreeMap<String, Observed> {
        observe::observe(trace, selection, self.settings, dialect, &mut self.steps)
    }

    pub(super) fn judge(mut self, subject: &Subject<'_>, judgement: &mut Judgement) -> Result<()> {
        let globs = self.globs(subject.selection);
        let runs = self.observe(subject.trace, &globs.selection(), Dialect::Current);
        let report = &mut judgement.report;
        let lists_calls = self.stored.as_ref().is_some_and(|it| !it.is_empty());
        let expects_calls = lists_calls && !self.options.subset;
        let may_fail = expects_calls && !self.request.update && !self.is_narrowed(&globs);
        if runs.is_empty() && !may_fail {
            if expects_calls || !subject.uses_no_gpu {
                report.obstacles.push(nothing_to_record(subject).to_owned());
            }
        } else if self.request.update {
            self.update(subject, judgement)?;
        } else if self.stored.is_some() {
            self.check(subject.trace, &globs, runs, report)?;
        } else {
            report.obstacles.push(stored::missing(&self.path));
            report.wants_update = true;
        }
        Ok(())
    }

    fn check(
        mut self,
        trace: &Trace,
        globs: &Globs,
        mut runs: BTreeMap<String, Observed>,
        report: &mut Report,
    ) -> Result<()> {
        let selection = globs.selection();
        let scope = Scope {
            subset: self.options.subset,
            by_test: self.settings.by_test,
            narrowed: self.is_narrowed(globs).then_some(&selection),
        };
        let stored = self.stored.take().unwrap_or_default();
        let has_run = !runs.is_empty();
        let mut old_runs = BTreeMap::new();
        if !stored.in_format_1.is_empty() {
            old_runs = self.observe(trace, &selection, Dialect::Format1);
        }
        if !has_run {
            let mut listed = stored.architectures.iter();
            let first = listed.find(|(_, sections)| !sections.is_empty());
            runs.extend(first.map(|(name, _)| (name.clone(), Observed::default())));
        }
        let (nothing, mut kept) = (Observed::default(), 0);
        for (architecture, run) in &runs {
            let is_listed = stored.architectures.contains_key(architecture);
            let candidates = (stored.architectures.iter())
                .filter(|(name, _)| !is_listed || *name == architecture);
            let meetings = candidates.map(|(name, listed)| {
                let is_old = stored.in_format_1.contains(name);
                let old_run = old_runs.get(architecture).unwrap_or(&nothing);
                let run = if is_old { old_run } else { run };
                (name, is_old, scope.meet(listed, run, &mut self.steps))
            });
            // An architecture that is not listed is held to the nearest of the strictest kind.
            let nearest = meetings.min_by_key(|(_, is_old, meeting)| {
                (*is_old, differences(&meeting.judged, &meeting.found))
            });
            let Some((name, is_old, meeting)) = nearest else {
                report.obstacles.push(stored::missing(&self.path));
                continue;
            };
            if !is_listed {
                report.notes.push(format!(
                    "the snapshot does not list {architecture}, so it is held to {name}"
                ));
            }
            report
                .notes
                .extend(is_old.then(|| FORMAT_1_NOTE.to_owned()));
            let judge = compare::Judge {
                expected: &meeting.judged,
                found: &meeting.found,
                steps: &self.steps.table,
            };
            report.cases.extend(judge.cases());
            kept += count_calls(&meeting.kept);
        }
        if kept > 0 {
            let calls = units::count(kept, "call");
            let note = format!("not judged: {calls} of the snapshot that this run leaves out");
            report.notes.push(note);
        }
        report.wants_update = has_run && report.verdict() != super::Verdict::Pass;
        Ok(())
    }
}

fn count_calls(sections: &Sections) -> u64 {
    let calls = sections.keys().filter(|key| key.topic.mode().is_some());
    calls.count() as u64
}

fn differences(old: &Sections, new: &Sections) -> usize {
    let unlike = old.iter().filter(|(key, it)| new.get(key) != Some(it));
    unlike.count() + new.keys().filter(|key| !old.contains_key(key)).count()
}

fn nothing_to_record(subject: &Subject<'_>) -> &'static str {
    if subject.trace.calls().len() > 0 {
        "--only and --skip leave no call for the snapshot"
    } else if subject.uses_no_gpu {
        "nothing ran on a GPU, yet the snapshot lists calls. If that is intended, delete it"
    } else {
        "nothing ran on a GPU. For a test that uses none, pass --allow-no-gpu"
    }
}
