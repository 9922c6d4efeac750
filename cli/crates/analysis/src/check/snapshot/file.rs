//! An open snapshot, with the command line's options laid over those that it remembers.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use launchtrace_files::snapshot::{Format, Stored};
use launchtrace_model::select::Selection;
use launchtrace_model::{Fold, Interner, Request, Trace};

use super::contents::Contents;
use super::parse::parse;
use super::scope::Scope;
use super::settings::{Globs, Options, Settings};
use crate::check::facts::{Fact, Facts};
use crate::check::step::Step;

pub const FORMAT: Format = Format {
    magic: "launchtrace snapshot",
    version: 3,
};

pub struct SnapshotFile {
    pub(super) path: PathBuf,
    pub(super) options: Options,
    /// The settings and globs of this run: the file's, with what the command line changes.
    pub(super) settings: Settings,
    pub(super) globs: Globs,
    /// What the file holds, if it exists.
    pub(super) stored: Option<Contents>,
    pub(super) steps: Interner<Step>,
}

impl SnapshotFile {
    pub fn open(path: &Path, options: Options) -> Result<Self> {
        Self::new(path, FORMAT.open(path)?, options)
    }

    pub(super) fn new(path: &Path, stored: Option<Stored>, options: Options) -> Result<Self> {
        let mut steps = Interner::<_>::default();
        let stored = stored
            .map(|stored| parse(&stored, &mut steps))
            .transpose()?;
        let (settings, globs) = match &stored {
            Some(stored) => (stored.settings.clone(), stored.globs.clone()),
            None => Default::default(),
        };
        let file = SnapshotFile {
            path: path.to_owned(),
            settings: settings.with(&options),
            globs: globs.unwrap_or_default().with(&options),
            options,
            stored,
            steps,
        };
        file.ensure_options_may_change()?;
        Ok(file)
    }

    /// The options that the file was written with and that this run changes. `--only` and `--skip`
    /// are not among them, since they leave each call as it is.
    pub(super) fn overridden_options(&self) -> Vec<String> {
        let Some(stored) = &self.stored else {
            return Vec::new();
        };
        let spell = |settings: &Settings, globs: &Globs| {
            [settings.options(), globs.grouping_options()].concat()
        };
        let mut written = spell(
            &stored.settings,
            stored.globs.as_ref().unwrap_or(&self.globs),
        );
        let wanted = spell(&self.settings, &self.globs);
        written.retain(|option| !wanted.contains(option));
        written
    }

    fn ensure_options_may_change(&self) -> Result<()> {
        let overridden = self.overridden_options().join(" and ");
        let Some(stored) = self.stored.as_ref().filter(|_| !overridden.is_empty()) else {
            return Ok(());
        };
        let written = format!("{} was written with {overridden}", self.path.display());
        ensure!(
            self.options.update,
            "{written}: leave those options out, or add --update to change them"
        );
        ensure!(
            !self.options.subset,
            "{written}: to change that, update it from a run of all its tests, without --subset"
        );
        ensure!(
            stored.architectures.len() < 2,
            "{written}, for several architectures: to change that, delete it and update it on each"
        );
        Ok(())
    }

    /// How a trace has to be read for this snapshot.
    pub(in crate::check) fn request(&self) -> Request {
        let is_stable = self.settings.is_stable();
        let sizes_matter = self.settings.facts().contains(&Fact::Grids) && !is_stable;
        Request {
            calls: self.globs.selection().call,
            grouping: self.globs.grouping(),
            fold: if sizes_matter {
                Fold::Launches
            } else {
                Fold::Attributes
            },
            steady: is_stable.then(|| self.lasting_selection()),
            ..Request::default()
        }
    }

    /// The selection that the file will have after this run. What a range holds depends on it.
    fn lasting_selection(&self) -> Selection {
        let written = self.stored.as_ref().and_then(|stored| stored.globs.clone());
        let mut globs = written.unwrap_or_else(|| self.globs.clone());
        if self.options.update && !globs.only.is_empty() {
            globs.only.extend(self.globs.only.iter().cloned());
        }
        globs.selection()
    }

    /// The facts of the settings that this trace cannot give.
    pub(super) fn lacking(&self, trace: &Trace) -> Facts {
        let is_lacking = self.settings.facts().contains(&Fact::Usage) && !trace.has_usage();
        Facts::from_iter(is_lacking.then_some(Fact::Usage))
    }

    /// How often an update runs its program at most, unless the command line says.
    pub fn usual_runs(&self) -> u32 {
        if self.settings.is_stable() { 5 } else { 1 }
    }

    pub(in crate::check) fn selection(&self) -> Selection {
        self.globs.selection()
    }

    pub(in crate::check) fn is_by_test(&self) -> bool {
        self.settings.by_test
    }

    /// Whether this run selects other calls than the file was written for. If the file does not
    /// remember its selection, an update must take any selection for a narrower one.
    pub(super) fn is_narrowed(&self) -> bool {
        match self
            .stored
            .as_ref()
            .and_then(|stored| stored.globs.as_ref())
        {
            Some(written) => written.only != self.globs.only || written.skip != self.globs.skip,
            None => self.options.update && !self.globs.selection().is_everything(),
        }
    }

    pub(super) fn scope(&self) -> Scope {
        Scope {
            subset: self.options.subset,
            by_test: self.settings.by_test,
            replaces: false,
            is_update: self.options.update,
            is_selective: self.settings.is_stable() && !self.globs.selection().is_everything(),
            narrowed: self.is_narrowed().then(|| self.globs.selection()),
        }
    }
}
