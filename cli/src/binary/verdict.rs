//! Whether compiled code has changed, or why that cannot be known.

use std::collections::BTreeSet;

use super::Binary;
use super::definitions::{self, Subject};
use super::diff::{Change, Diff};
use super::disassembly::{self, Explained};
use crate::render::units::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Pass,
    Differs,
    CannotJudge,
}

impl Verdict {
    /// A difference is certain even where more might be hidden.
    pub fn new(differs: bool, obstacles: &[String]) -> Self {
        match (differs, obstacles) {
            (true, _) => Self::Differs,
            (false, []) => Self::Pass,
            (false, _) => Self::CannotJudge,
        }
    }

    pub fn status(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Differs => 1,
            Self::CannotJudge => 2,
        }
    }
}

/// A [`Diff`] of kernels, with all else that tells whether and how two builds differ.
pub(crate) struct Review<'a> {
    pub diff: &'a Diff<'a>,
    /// The device functions and variables that differ, and that no kernel is seen to reach.
    pub definitions: Vec<Subject>,
    /// Why the builds might differ in more than was found.
    pub obstacles: Vec<String>,
    pub explained: Vec<Explained>,
}

impl<'a> Review<'a> {
    /// Disassembles at most `explained` of the changed kernels.
    pub fn new(diff: &'a Diff<'a>, explained: usize) -> Self {
        let (old, new) = (diff.old, diff.new);
        let mut obstacles = unread(old.binaries.iter().chain(new.binaries));
        if old.kernels.is_empty() && new.kernels.is_empty() {
            obstacles.push("there are no kernels to compare".to_owned());
        }
        Self {
            diff,
            definitions: definitions::changed(old.binaries, new.binaries),
            obstacles,
            explained: disassembly::explain(diff, explained),
        }
    }

    /// A kernel that was only renamed, or is in more or fewer units, makes no difference.
    pub fn verdict(&self) -> Verdict {
        let is_same = self.diff.added.is_empty()
            && self.diff.removed.is_empty()
            && self.definitions.is_empty()
            && !self.diff.changed.iter().any(Change::matters);
        Verdict::new(!is_same, &self.obstacles)
    }
}

/// A sentence for each binary that has images whose code is unknown.
pub(super) fn unread<'b>(binaries: impl IntoIterator<Item = &'b Binary>) -> Vec<String> {
    let sentence = |binary: &Binary| {
        let reasons: BTreeSet<_> = binary.unread().map(|i| i.reason.to_string()).collect();
        let images = count(binary.unread().count() as u64, "image");
        let (path, reasons) = (binary.path.display(), Vec::from_iter(reasons).join(", "));
        (!reasons.is_empty()).then(|| format!("{images} of {path} cannot be read: {reasons}"))
    };
    binaries.into_iter().filter_map(sentence).collect()
}
