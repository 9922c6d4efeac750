//! The files that a build leaves for its runs.
//!
//! Builds often write to one path, while their runs take turns. So each build's files are copied
//! aside, and put back before its runs.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{BuildId, BuildRecord, Directory};
use crate::files::atomic::Draft;
use crate::files::make_parent;

/// A file as one build left it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub path: PathBuf,
    pub digest: String,
}

/// The state of some files, from which to tell those that a command has written.
pub struct Listing(BTreeMap<PathBuf, State>);

/// Writing or replacing a file changes this, even if its time of modification is then put back.
#[derive(PartialEq)]
struct State {
    inode: u64,
    bytes: u64,
    changed: [i64; 2],
}

impl Listing {
    /// Of the `named` files and, if it is to `search`, of all under the working directory.
    pub fn new(directory: &Directory, named: &[PathBuf], search: bool) -> Self {
        let own = directory
            .folders()
            .map(|it| it.canonicalize().unwrap_or(it));
        let roots = std::env::current_dir().into_iter().filter(|_| search);
        let found = roots.flat_map(|root| {
            let entries = WalkDir::new(root).same_file_system(true).into_iter();
            let entries = entries.filter_entry(|it| {
                it.file_name() != ".git" && !own.iter().any(|own| own == it.path())
            });
            entries
                .flatten()
                .filter(|it| it.file_type().is_file())
                .map(|it| it.into_path())
        });
        let named = named.iter().filter_map(|path| path.canonicalize().ok());
        let states = named.chain(found).filter_map(|path| {
            let it = fs::metadata(&path).ok().filter(Metadata::is_file)?;
            let state = State {
                inode: it.ino(),
                bytes: it.size(),
                changed: [it.ctime(), it.ctime_nsec()],
            };
            // A path that is not UTF-8 could not be recorded.
            path.to_str().is_some().then_some((path, state))
        });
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

fn digest(path: &Path) -> io::Result<String> {
    let digest = twox_hash::XxHash3_64::oneshot(&fs::read(path)?);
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
    let may_be_overwritten = plan.build.is_some() && plan.builds().len() > 1;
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
    let mut digests: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
    for output in records.values().flat_map(|record| &record.outputs) {
        digests
            .entry(&output.path)
            .or_default()
            .push(&output.digest);
    }
    for (&build, record) in records {
        for (position, output) in record.outputs.iter().enumerate() {
            let is_in_place = || digest(&output.path).is_ok_and(|it| it == output.digest);
            if digests[&*output.path].iter().all(|it| *it == output.digest) && is_in_place() {
                // There is none if it was never made, or was removed before the sweep was resumed.
                let _ = fs::remove_file(copy_of(directory, build, position));
            }
        }
    }
}

/// Puts a build's files in place. It replaces only what another of the sweep's builds wrote.
pub fn restore(directory: &Directory, records: &Records, build: BuildId) -> Result<()> {
    for (position, output) in records[&build].outputs.iter().enumerate() {
        let (path, kept) = (&output.path, copy_of(directory, build, position));
        let found = digest(path).ok();
        if found.as_ref() == Some(&output.digest) {
            continue;
        }
        let is_ours = |digest: String| {
            let found = Output {
                path: path.clone(),
                digest,
            };
            records.values().any(|it| it.outputs.contains(&found))
        };
        if !kept.exists() || !found.map_or(!path.exists(), is_ours) {
            bail!(
                "{} has changed since the sweep began, so its runs would not be comparable; give -o a new directory",
                path.display()
            );
        }
        let parent = make_parent(path);
        (parent.and_then(|()| copy(&kept, path)))
            .with_context(|| format!("cannot put {} back", path.display()))?;
    }
    Ok(())
}
