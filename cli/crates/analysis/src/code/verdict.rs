//! Whether compiled code has changed, or why that cannot be known.

use std::collections::BTreeSet;

use launchtrace_cubin::definitions::{self, Subject};
use launchtrace_cubin::diff::{Change, Diff};
use launchtrace_cubin::disassembly::{self, Explained};
use launchtrace_cubin::{Binary, Skipped};
use launchtrace_text::units::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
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
pub struct Review<'a> {
    pub diff: &'a Diff<'a>,
    /// The device functions and variables that differ, and that no kernel is seen to reach.
    pub definitions: Vec<Subject>,
    /// Why the builds might differ in more than was found.
    pub obstacles: Vec<String>,
    /// How many images cannot be read and have no equal in the other build.
    pub not_compared: usize,
    pub explained: Vec<Explained>,
}

impl<'a> Review<'a> {
    /// Disassembles at most `explained` of the changed kernels.
    pub fn new(diff: &'a Diff<'a>, explained: usize) -> Self {
        let (old, new) = (diff.old, diff.new);
        let binaries = || old.binaries.iter().chain(new.binaries);
        let [old_unread, new_unread] = [old, new].map(|side| {
            let images = side.binaries.iter().flat_map(Binary::unread);
            BTreeSet::from_iter(images.map(|image| image.digest))
        });
        let equal = &old_unread & &new_unread;
        let is_unknown = |image: &Skipped| !equal.contains(&image.digest);
        let mut obstacles = unread(binaries(), is_unknown);
        let all_unread = binaries().flat_map(Binary::unread);
        // If only unread images hold kernels, equal bytes answer for whichever were asked for.
        let mut images = binaries().flat_map(|binary| &binary.images);
        let is_all_unread = !equal.is_empty() && images.all(|image| image.entries.is_empty());
        if old.kernels.is_empty() && new.kernels.is_empty() && !is_all_unread {
            obstacles.push("there are no kernels to compare".to_owned());
        }
        Self {
            diff,
            definitions: definitions::changed(old.binaries, new.binaries),
            obstacles,
            not_compared: all_unread.filter(|image| is_unknown(image)).count(),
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

/// A sentence for each binary that has unread images for which `is_unknown` holds.
pub(super) fn unread<'b>(
    binaries: impl IntoIterator<Item = &'b Binary>,
    is_unknown: impl Fn(&Skipped) -> bool,
) -> Vec<String> {
    let sentence = |binary: &Binary| {
        let images = Vec::from_iter(binary.unread().filter(|image| is_unknown(image)));
        let reasons = BTreeSet::from_iter(images.iter().map(|image| image.reason.to_string()));
        let images = count(images.len() as u64, "image");
        let (path, reasons) = (binary.path.display(), Vec::from_iter(reasons).join(", "));
        (!reasons.is_empty()).then(|| format!("{images} of {path} cannot be read: {reasons}"))
    };
    binaries.into_iter().filter_map(sentence).collect()
}
