//! The outcome of a gate. Its texts hold names from the traced program, so views escape them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use launchtrace_files::snapshot::{self, Format, Stored};
use serde::Serialize;

use super::changes::Changes;
use super::remarks::{Note, Obstacle};
use crate::findings::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[strum(to_string = "pass")]
    Pass,
    #[strum(to_string = "differs")]
    Differs,
    #[strum(to_string = "cannot judge")]
    CannotJudge,
    #[strum(to_string = "program failed")]
    ProgramFailed,
}

/// The results of one kind of gate: calls and rules, budgets, a code snapshot or two builds.
pub trait Checked {
    fn differs(&self) -> bool;
}

#[derive(Default)]
pub struct Report<C> {
    pub checked: C,
    /// The status of a program that `check` ran itself and that failed.
    pub program_status: Option<u8>,
    pub obstacles: Vec<Obstacle>,
    pub notes: Vec<Note>,
    pub update: Option<Update>,
    pub remedy: Option<Remedy>,
    /// All findings that are not allowed, whether or not they fail.
    pub findings: Vec<Finding>,
    /// The verdict is only reported, and the status is 0 unless the program failed.
    pub is_advisory: bool,
}

/// What `--update` would mend.
#[derive(Clone, Copy)]
pub enum Remedy {
    WriteSnapshot,
    AcceptChange,
    /// What differs may be something that varies from run to run.
    AcceptOrWiden,
}

/// What an update makes of a snapshot.
pub struct Revision {
    /// The text after the header, unless the file is up to date.
    pub body: Option<String>,
    /// How many calls or lines the update recorded.
    pub entries: u64,
    pub changes: Changes,
}

/// What `--update` did.
pub struct Update {
    pub file: PathBuf,
    pub is_new: bool,
    pub is_written: bool,
    pub entries: u64,
    pub changes: Changes,
}

impl<C: Checked> Report<C> {
    pub fn new(checked: C, obstacles: Vec<Obstacle>) -> Self {
        Report {
            checked,
            program_status: None,
            obstacles,
            notes: Vec::new(),
            update: None,
            remedy: None,
            findings: Vec::new(),
            is_advisory: false,
        }
    }

    /// A difference is certain even where an obstacle may hide more, so it comes first. Nothing is
    /// compared at all on evidence that could show a false difference.
    pub fn verdict(&self) -> Verdict {
        if self.program_status.is_some() {
            Verdict::ProgramFailed
        } else if self.checked.differs() {
            Verdict::Differs
        } else if self.obstacles.is_empty() {
            Verdict::Pass
        } else {
            Verdict::CannotJudge
        }
    }

    pub fn status(&self) -> u8 {
        self.program_status.unwrap_or(match self.verdict() {
            Verdict::Pass => 0,
            _ if self.is_advisory => 0,
            Verdict::Differs => 1,
            Verdict::CannotJudge | Verdict::ProgramFailed => 2,
        })
    }

    pub(crate) fn add_missing_snapshot(&mut self, path: &Path) {
        self.remedy = self.obstacles.is_empty().then_some(Remedy::WriteSnapshot);
        self.obstacles.push(Obstacle::NoSnapshot(path.to_owned()));
    }

    /// Offers to accept the differences that a snapshot has shown, if there are any.
    pub(crate) fn offer_update(&mut self) {
        self.remedy = self.checked.differs().then_some(Remedy::AcceptChange);
    }

    /// Replaces a snapshot by what `revise` makes of it. Tests that run side by side may each
    /// update their part, so the file is read and written under a lock.
    pub(crate) fn update_snapshot(
        &mut self,
        format: Format,
        path: &Path,
        revise: impl FnOnce(Option<Stored>, &mut Vec<Note>) -> Result<Revision>,
    ) -> Result<()> {
        let _lock = snapshot::lock(path);
        let stored = format.open(path)?;
        let is_new = stored.is_none();
        let revision = revise(stored, &mut self.notes)?;
        if let Some(body) = &revision.body {
            format.write(path, body)?;
        }
        self.update = Some(Update {
            file: path.to_owned(),
            is_new,
            is_written: revision.body.is_some(),
            entries: revision.entries,
            changes: revision.changes,
        });
        Ok(())
    }
}
