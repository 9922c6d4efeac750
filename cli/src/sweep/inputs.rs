//! The files that a sweep's results depend on, as they were when the results were recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use launchtrace_analysis::sweep::{BuildRecord, Directory, read};
use launchtrace_files::same_file::{describe, is_same};
use launchtrace_model::Module;
use serde::{Deserialize, Serialize};

use super::outputs::{self, State};
use super::search::{self, Role};
use super::store::write;

const FILE: &str = "inputs.json";
/// A larger file is known by its size and time, and is not read.
const MAX_DIGESTED: u64 = 64 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Inputs {
    lookup: BTreeMap<String, String>,
    files: BTreeMap<PathBuf, Input>,
    /// The files that the sweep's own steps write, which are free to change.
    products: BTreeSet<PathBuf>,
    /// The flag stays set if the sweep is killed, when the last step's products are not yet known.
    is_recording: bool,
}

#[derive(Serialize, Deserialize)]
struct Input {
    role: Role,
    state: State,
    digest: String,
    /// The ends of the first two builds during which this source changed.
    rewritten: Vec<u64>,
}

impl Inputs {
    /// Reads the stored inputs. A new sweep has none, and nor has one that release 0.1 recorded.
    pub fn read(directory: &Directory) -> Result<Option<Self>> {
        read(&directory.path.join(FILE))
    }

    pub fn save(&self, directory: &Directory) -> Result<()> {
        write(&directory.path.join(FILE), self)
    }

    /// Describes each thing that has changed since the last invocation.
    pub fn changes_since_invocation(&mut self, directory: &Directory) -> Vec<String> {
        let now = search::lookup(&directory.plan);
        let settings = self.lookup.iter();
        let settings = settings.filter(|&(name, value)| now.get(name) != Some(value));
        let mut changes = Vec::from_iter(settings.map(|(name, _)| name.clone()));
        let changed = match self.is_recording {
            true => self.changed_by_others(),
            false => self.changed(),
        };
        changes.extend(changed.iter().map(|path| shown(path)));
        if self.is_recording {
            self.end_invocation(directory);
        }
        changes
    }

    /// Takes the inputs as they are now, for a sweep that has no results to keep.
    pub fn forget(&mut self) {
        self.files.clear();
        self.lookup.clear();
    }

    pub fn begin_invocation(&mut self, directory: &Directory) {
        self.lookup.extend(search::lookup(&directory.plan));
        for (path, role) in search::inputs(directory) {
            self.add(path, role);
        }
        self.is_recording = true;
    }

    /// The files that have appeared since the invocation began are taken for its products.
    pub fn end_invocation(&mut self, directory: &Directory) {
        let found = search::inputs(directory).into_keys();
        let new = found.filter(|path| path.is_file() && path.to_str().is_some());
        (self.products).extend(new.filter(|path| !self.files.contains_key(path)));
        self.is_recording = false;
    }

    /// Takes what changed during a build as it is now. An interrupted build has an empty record.
    pub fn note_build(&mut self, record: &BuildRecord) {
        let binaries = record.code.binaries.iter().map(Path::new);
        let made = record.outputs.iter().map(|output| &*output.path);
        let made = made
            .chain(binaries)
            .filter_map(|path| path.canonicalize().ok());
        let made = BTreeSet::from_iter(made);
        for path in self.changed() {
            let is_made = path.canonicalize().is_ok_and(|real| made.contains(&real));
            let now = State::of(&path).zip(digest(&path)).filter(|_| !is_made);
            let (Some(input), Some(now)) = (self.files.get_mut(&path), now) else {
                self.add_product(path);
                continue;
            };
            (input.state, input.digest) = now;
            if input.role != Role::Source {
                input.role = Role::Mentioned;
            } else if input.rewritten.len() < 2 {
                input.rewritten.push(record.finished);
            }
        }
        let new = made
            .into_iter()
            .filter(|path| !self.files.contains_key(path));
        self.products.extend(new);
    }

    /// A source that changed during two builds is generated. One that changed during a single
    /// build may have been edited, after that build or an earlier one had read it.
    pub fn may_be_newer_than(&self, record: &BuildRecord) -> bool {
        let mut inputs = self.files.values();
        inputs.any(|input| matches!(input.rewritten[..], [end] if record.finished <= end))
    }

    /// Adds the modules that a run loaded, and describes the code that changed `during` it.
    pub fn note_run(&mut self, loaded: &[&Module], during: Range<u64>) -> Vec<String> {
        let mut changed = BTreeSet::new();
        for module in loaded {
            let path = &module.path;
            let is_known = |input: &Input| input.role != Role::Mentioned;
            if self.products.contains(path) || self.files.get(path).is_some_and(is_known) {
                continue;
            }
            if during.contains(&module.modified) {
                self.add_product(path.clone());
            } else if describe(path).is_some_and(|now| !is_same(module, &now)) {
                changed.insert(path.clone());
            } else {
                let names = links_to(path).chain([path.clone()]);
                names.for_each(|name| self.add(name, Role::Used));
            }
        }
        changed.extend(self.changed_by_others());
        changed.iter().map(|path| shown(path)).collect()
    }

    /// A file that is only mentioned, and changed while the program ran, is the program's output.
    fn changed_by_others(&mut self) -> Vec<PathBuf> {
        let changed = self.changed().into_iter();
        let (written, code): (Vec<_>, _) =
            changed.partition(|path| self.files[path].role == Role::Mentioned);
        written.into_iter().for_each(|path| self.add_product(path));
        code
    }

    fn changed(&mut self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (path, input) in &mut self.files {
            match State::of(path) {
                Some(state) if state == input.state => {}
                Some(state) if digest(path).as_ref() == Some(&input.digest) => input.state = state,
                _ => changed.push(path.clone()),
            }
        }
        changed
    }

    fn add(&mut self, path: PathBuf, role: Role) {
        if let Some(input) = self.files.get_mut(&path) {
            input.role = input.role.max(role);
        } else if !self.products.contains(&path)
            && let Some(state) = State::of(&path)
            && let Some(digest) = digest(&path)
        {
            let input = Input {
                role,
                state,
                digest,
                rewritten: Vec::new(),
            };
            self.files.insert(path, input);
        }
    }

    fn add_product(&mut self, path: PathBuf) {
        self.files.remove(&path);
        self.products.extend(path.to_str().map(Into::into));
    }
}

/// There is no digest of an unreadable file, or of the kernel's own, which change by themselves.
fn digest(path: &Path) -> Option<String> {
    let is_stored = |_: &_| !path.starts_with("/proc") && !path.starts_with("/sys");
    let file = path.metadata().ok().filter(is_stored)?;
    match file.size() {
        ..=MAX_DIGESTED => outputs::digest(path).ok(),
        bytes => Some(format!("{bytes}@{}.{:09}", file.mtime(), file.mtime_nsec())),
    }
}

/// The links beside a library that lead to it. A new version is often installed by moving them.
fn links_to(library: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = library
        .parent()
        .and_then(|parent| fs::read_dir(parent).ok());
    let paths = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths.filter(move |path| {
        fs::read_link(path).is_ok_and(|target| target.file_name() == library.file_name())
    })
}

pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here)
        .unwrap_or(path)
        .display()
        .to_string()
}
