//! Snapshots: each call's distinct sequences, as text for review. `docs/ci.md` gives the format.

mod compare;
mod observe;
mod parse;
mod unmarked;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::diff::{Aligner, Line};
use super::{Report, Update};
use crate::model::{Call, Interner, Mode, Source, Text, Trace};
use crate::select::Selection;
use crate::stored;

pub(super) use observe::step_text;

const FORMAT: stored::Format = stored::Format {
    magic: "launchtrace snapshot",
    version: 1,
};

/// How much a snapshot says about a launch. Each level adds to the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Strictness {
    /// Kernels, memsets, copies and host waits, in order
    Sequence,
    /// And block sizes, which do not follow the number of SMs
    #[default]
    Block,
    /// And grids
    Grid,
    /// And registers, shared memory and local memory
    Resources,
}

impl Strictness {
    const ALL: [Self; 4] = [Self::Sequence, Self::Block, Self::Grid, Self::Resources];

    fn label(self) -> &'static str {
        match self {
            Self::Sequence => "sequence",
            Self::Block => "block",
            Self::Grid => "grid",
            Self::Resources => "resources",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Settings {
    strictness: Strictness,
    counts: bool,
}

/// Names a call, as the file spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    program: Text,
    title: Text,
    mode: Mode,
}

/// What is known about one sequence of a call.
#[derive(Clone, Debug, Default)]
struct Seen {
    /// Only if the snapshot has counts.
    instances: Option<u64>,
    /// For failures. They are never written, and never compared.
    sources: Vec<Source>,
}

impl PartialEq for Seen {
    fn eq(&self, other: &Self) -> bool {
        self.instances == other.instances
    }
}

type Steps = Rc<[Line]>;
type Sequences = BTreeMap<Steps, Seen>;
type Calls = BTreeMap<Key, Sequences>;
/// All the calls of each architecture. Only the file sets apart those that they share.
type Architectures = BTreeMap<String, Calls>;

/// The calls that are judged.
pub(super) struct Subject<'a> {
    pub trace: &'a Trace,
    pub calls: &'a [Call<'a>],
    pub selection: &'a Selection,
    /// It made no call at all, and that is allowed.
    pub uses_no_gpu: bool,
}

/// What the command line asks of a snapshot. What it leaves open stays as the file has it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub strictness: Option<Strictness>,
    pub counts: Option<bool>,
    pub update: bool,
}

pub struct SnapshotFile {
    path: PathBuf,
    update: bool,
    settings: Settings,
    /// `None` if there is no file yet.
    expected: Option<Architectures>,
    lines: Interner<Text>,
}

impl SnapshotFile {
    pub fn open(path: &Path, request: Request) -> Result<Self> {
        let name = path.display();
        let mut lines = Interner::default();
        let parsed = FORMAT
            .open(path)?
            .map(|file| parse::parse(&file, &mut lines));
        let (stored, mut expected) = parsed.transpose()?.unzip();
        let settings = Settings {
            strictness: request
                .strictness
                .unwrap_or(stored.unwrap_or_default().strictness),
            counts: request.counts.unwrap_or(stored.unwrap_or_default().counts),
        };
        if let Some(stored) = stored.filter(|&stored| stored != settings) {
            let (strictness, counts) = (stored.strictness.label(), stored.counts);
            let written =
                format!("{name} was written with --strictness {strictness} --counts={counts}");
            if !request.update {
                bail!("{written}: leave those options out, or add --update to change them");
            }
            if expected
                .take()
                .is_some_and(|architectures| architectures.len() > 1)
            {
                bail!(
                    "{written}, for several architectures: to change that, delete it and update it on each"
                );
            }
        }
        Ok(SnapshotFile {
            path: path.to_owned(),
            update: request.update,
            settings,
            expected,
            lines,
        })
    }

    pub(super) fn judge(
        mut self,
        subject: &Subject<'_>,
        aligner: &Aligner,
        report: &mut Report,
    ) -> Result<()> {
        let found = observe::observe(subject, self.settings, &mut self.lines);
        let expects_calls = self
            .expected
            .iter()
            .flat_map(BTreeMap::values)
            .any(|calls| !calls.is_empty());
        if found.is_empty() && (self.update || !expects_calls) {
            if expects_calls || !subject.uses_no_gpu {
                report.obstacles.push(nothing_to_record(subject).to_owned());
            }
        } else if self.update {
            report.update = Some(self.store(found)?);
        } else if let Some(expected) = &self.expected {
            compare::compare(expected, &found, &self.lines.table, aligner, report);
            report.wants_update = !found.is_empty() && report.failures().next().is_some();
        } else {
            report.obstacles.push(stored::missing(&self.path));
            report.wants_update = true;
        }
        Ok(())
    }

    /// Replaces the architectures that were seen, and keeps the others.
    fn store(self, found: Architectures) -> Result<Update> {
        let calls = found.values().map(|calls| calls.len() as u64).sum();
        let is_stored =
            |(name, calls)| self.expected.as_ref().and_then(|all| all.get(name)) == Some(calls);
        let changed = !found.iter().all(is_stored);
        if changed {
            let mut all = self.expected.unwrap_or_default();
            all.extend(found);
            let text = write::text(self.settings, &all, &self.lines.table);
            FORMAT.write(&self.path, &text)?;
        }
        Ok(Update {
            file: self.path,
            calls,
            changed,
        })
    }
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
