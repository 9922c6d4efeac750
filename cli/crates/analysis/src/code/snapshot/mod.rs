//! The snapshot of compiled code: a line for each kernel and target, with a digest of its code.

mod lines;
mod v1;

use std::path::Path;

use anyhow::Result;
use launchtrace_cubin::Inventory;
use launchtrace_cubin::fingerprint::Scheme;
use launchtrace_files::snapshot::{Format, Stored};
pub use lines::{Code, Key, Lines, of as lines_of};
use serde::Serialize;

use super::unread;
use crate::gate::{Changes, Checked, Obstacle, Report, Revision, differing};

const FORMAT: Format = Format {
    magic: "launchtrace kernels",
    version: 2,
};

#[derive(Serialize)]
pub struct LineDiff {
    /// How many lines the binaries come to.
    pub lines: usize,
    pub differences: Vec<ChangedLine>,
}

#[derive(Serialize)]
pub struct ChangedLine {
    #[serde(flatten)]
    pub key: Key,
    pub old: Option<Code>,
    pub new: Option<Code>,
}

impl Checked for LineDiff {
    fn differs(&self) -> bool {
        !self.differences.is_empty()
    }
}

/// Checks `inventory` against the snapshot at `path`, or updates the snapshot from it.
/// `read_again` gives the lines of the same binaries with the digests of another scheme.
pub fn judge(
    inventory: &Inventory,
    path: &Path,
    update: bool,
    read_again: impl Fn(Scheme) -> Result<Lines>,
) -> Result<Report<LineDiff>> {
    let found = lines::of(inventory);
    let unread =
        (inventory.binaries.iter()).filter_map(|binary| unread::obstacle(binary, |_| true));
    let no_kernels = inventory
        .kernels
        .is_empty()
        .then_some(Obstacle::NoKernelsToRecord);
    let diff = LineDiff {
        lines: found.len(),
        differences: Vec::new(),
    };
    let mut report = Report::new(diff, unread.chain(no_kernels).collect());
    let settled = |mut listed: Lines, stored: &Stored| -> Result<Lines> {
        settle(&mut listed, &found, &found);
        let scheme = v1::scheme(stored);
        if scheme != Scheme::default() && listed != found {
            settle(&mut listed, &read_again(scheme)?, &found);
        }
        Ok(listed)
    };
    if !update {
        match FORMAT.open(path)? {
            None => report.add_missing_snapshot(path),
            Some(stored) if report.obstacles.is_empty() => {
                let listed = settled(lines::parse(&stored)?, &stored)?;
                for (key, codes) in differing(&listed, &found) {
                    let [old, new] = codes.map(Option::<&Code>::cloned);
                    let key = key.clone();
                    (report.checked.differences).push(ChangedLine { key, old, new });
                }
                report.offer_update();
            }
            Some(_) => {}
        }
    } else if report.obstacles.is_empty() {
        report.update_snapshot(FORMAT, path, |stored, _| {
            let mut listed = Lines::new();
            let mut is_outdated = false;
            if let Some(stored) = &stored {
                // The header shows the file to be a snapshot of ours, so an update may mend it.
                listed = settled(lines::parse(stored).unwrap_or_default(), stored)?;
                is_outdated = v1::scheme(stored) != Scheme::default();
            }
            let mut changes = Changes::default();
            changes.add(&listed, &found, |key| {
                format!("{} {}", key.target, key.name)
            });
            Ok(Revision {
                body: (is_outdated || !changes.is_empty()).then(|| lines::text(&found)),
                entries: found.len() as u64,
                changes,
            })
        })?;
    }
    Ok(report)
}

/// Replaces each listed line that agrees with its line in `comparable` by its line in `found`, so
/// that only the lines of changed code differ from `found`.
fn settle(listed: &mut Lines, comparable: &Lines, found: &Lines) {
    for (key, code) in listed {
        if let Some((comparable, found)) = comparable.get(key).zip(found.get(key))
            && code.agrees_with(comparable)
        {
            code.clone_from(found);
        }
    }
}
