//! The files that a build leaves for its runs.
//!
//! Builds often write to one path, while their runs take turns. So each build's files are copied
//! aside, and put back before its runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use launchtrace_analysis::sweep::{BuildId, BuildRecord, Directory, Output};
use launchtrace_files::atomic::Draft;
use launchtrace_files::make_parent;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// The state of some files, from which to tell those that a command has written.
#[derive(PartialEq)]
pub struct Listing(BTreeMap<PathBuf, State>);

/// Writing or replacing a file changes this, even if its time of modification is then put back.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct State {
    inode: u64,
    bytes: u64,
    changed: [i64; 2],
}

impl State {
    /// The state of a regular file, if its path is UTF-8 and so can be recorded.
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path.to_str()?)
            .ok()
            .filter(Metadata::is_file)?;
        Some(State {
            inode: file.ino(),
            bytes: file.size(),
            changed: [file.ctime(), file.ctime_nsec()],
        })
    }
}

impl Listing {
    /// Lists the `named` files and, with `search`, all under the working directory.
    pub fn new(directory: &Directory, named: &[PathBuf], search: bool) -> Self {
        let own = directory
            .folders()
            .map(|folder| folder.canonicalize().unwrap_or(folder));
        let roots = std::env::current_dir().into_iter().filter(|_| search);
        let found = roots.flat_map(|root| {
            let entries = WalkDir::new(root).same_file_system(true).into_iter();
            let entries = entries.filter_entry(|entry| {
                entry.file_name() != ".git" && !own.iter().any(|own| own == entry.path())
            });
            entries
                .flatten()
                .filter(|entry| entry.file_type().is_file())
                .map(|entry| entry.into_path())
        });
        let named = named.iter().filter_map(|path| path.canonicalize().ok());
        let states = named.chain(found);
        let states = states.filter_map(|path| State::of(&path).map(|state| (path, state)));
        Listing(states.collect())
    }

    pub fn written_since(self, before: &Listing) -> Vec<PathBuf> {
        let written = self
            .0
            .into_iter()
            .filter(|(path, state)| before.0.get(path) != Some(state));
        written.map(|(path, _)| path).collect()
    }
}

pub fn digest(path: &Path) -> io::Result<String> {
    let digest = launchtrace_files::digest(&fs::read(path)?);
    Ok(format!("{digest:016x}"))
}

/// The copy keeps the time, so that `make` sees a file that was put back as the old one that it is.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (mut source, mut draft) = (File::open(from)?, Draft::begin(to)?);
    let metadata = source.metadata()?;
    io::copy(&mut source, draft.file())?;
    draft.file().set_permissions(metadata.permissions())?;
    draft.file().set_modified(metadata.modified()?)?;
    draft.finish()
}

fn copy_of(directory: &Directory, build: BuildId, position: usize) -> PathBuf {
    directory.build_file(build, &format!("output{position}"))
}

/// Notes the files as they are, with a copy of each if a later build could overwrite it.
pub fn keep(directory: &Directory, build: BuildId, paths: Vec<PathBuf>) -> Result<Vec<Output>> {
    let plan = &directory.plan;
    let may_be_overwritten = plan.builds_anything() && plan.builds().len() > 1;
    let keep = |(position, path): (usize, PathBuf)| {
        let cannot = || format!("cannot keep {}", path.display());
        if may_be_overwritten {
            copy(&path, &copy_of(directory, build, position)).with_context(cannot)?;
        }
        let digest = digest(&path).with_context(cannot)?;
        Ok(Output { path, digest })
    };
    paths.into_iter().enumerate().map(keep).collect()
}

pub type Records = BTreeMap<BuildId, BuildRecord>;

/// Removes the copies of the files that no other build changed, once there is none left to do so.
pub fn prune(directory: &Directory, records: &Records) {
    if records.values().any(|record| record.failure.is_some()) {
        return;
    }
    let all = records.values().flat_map(|record| &record.outputs);
    let digests = all
        .map(|output| (&output.path, &output.digest))
        .into_group_map();
    for (&build, record) in records {
        for (position, output) in record.outputs.iter().enumerate() {
            let is_in_place = || digest(&output.path).is_ok_and(|now| now == output.digest);
            if digests[&output.path].iter().all_equal() && is_in_place() {
                // There is none if it was never made, or was removed before the sweep was resumed.
                let _ = fs::remove_file(copy_of(directory, build, position));
            }
        }
    }
}

/// The builds' files that none of the builds left as they are now, or that cannot be put back.
pub fn changed(directory: &Directory, records: &Records) -> BTreeSet<PathBuf> {
    let all = || records.values().flat_map(|record| &record.outputs);
    let paths = BTreeSet::from_iter(all().map(|output| &output.path));
    let found = BTreeMap::from_iter(paths.into_iter().map(|path| (path, digest(path).ok())));
    let is_in_place = |output: &Output| found[&output.path].as_ref() == Some(&output.digest);
    let ours = all().filter(|output| is_in_place(output));
    let ours = BTreeSet::from_iter(ours.map(|output| &output.path));
    let mut changed = BTreeSet::new();
    for (&build, record) in records
        .iter()
        .filter(|(_, record)| record.failure.is_none())
    {
        for (position, output) in record.outputs.iter().enumerate() {
            let may_be_replaced = ours.contains(&output.path) || !output.path.exists();
            let is_kept = copy_of(directory, build, position).exists();
            if !(is_in_place(output) || may_be_replaced && is_kept) {
                changed.insert(output.path.clone());
            }
        }
    }
    changed
}

/// The states of all builds' files, from which to tell those that have been written since.
pub fn listing(directory: &Directory, records: &Records) -> Listing {
    let outputs = records.values().flat_map(|record| &record.outputs);
    let paths = BTreeSet::from_iter(outputs.map(|output| output.path.clone()));
    Listing::new(directory, &Vec::from_iter(paths), false)
}

/// Puts a build's files in place. None of the files may have [`changed`].
pub fn restore(directory: &Directory, records: &Records, build: BuildId) -> Result<()> {
    for (position, Output { path, digest: own }) in records[&build].outputs.iter().enumerate() {
        if digest(path).ok().as_ref() != Some(own) {
            let kept = copy_of(directory, build, position);
            (make_parent(path).and_then(|()| copy(&kept, path)))
                .with_context(|| format!("cannot put {} back", path.display()))?;
        }
    }
    Ok(())
}
