//! The snapshot of compiled code: a line for each kernel and target, with a digest of its code.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::fingerprint::combine;
use super::inventory::bodies;
use super::verdict::{self, Verdict};
use super::{CodeKind, Inventory, Placed, definitions};
use crate::files::stored::{self, Changes, Format, Stored};
use crate::render::escape;

const FORMAT: Format = Format {
    magic: "launchtrace kernels",
    version: 1,
};
const COLUMNS: &str = "# target, digest, bytes, registers, kernel";
/// Stands for a figure that the code does not have.
const ABSENT: &str = "-";
/// Starts the name of a device function or variable that no kernel reaches.
const NO_KERNEL: &str = "(no kernel) ";

/// What a line is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub name: String,
    pub target: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Code {
    pub digest: Digest,
    /// Of machine code only, since the length of PTX follows that of the names in it.
    pub code_bytes: Option<u64>,
    pub registers: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub(crate) struct Digest(u64);

type Lines = BTreeMap<Key, Code>;

pub(crate) struct Mismatch {
    pub key: Key,
    pub old: Option<Code>,
    pub new: Option<Code>,
}

pub(crate) struct Outcome {
    pub verdict: Verdict,
    /// Why there is no verdict.
    pub obstacles: Vec<String>,
    /// How many lines the binaries come to.
    pub lines: usize,
    pub mismatches: Vec<Mismatch>,
    /// What `--update` did, if it was given and nothing stood in its way.
    pub updated: Option<Changes>,
    /// Whether `--update` would make it pass.
    pub can_accept: bool,
    pub is_new: bool,
}

/// Sets `inventory` against the snapshot at `path`, or makes the snapshot agree with it.
pub(crate) fn judge(inventory: &Inventory, path: &Path, update: bool) -> Result<Outcome> {
    let stored = FORMAT.open(path)?;
    let is_new = stored.is_none();
    let old = match stored.as_ref().map(parse).transpose() {
        // The header shows it to be a snapshot of ours, so an update may mend it.
        Err(_) if update => None,
        parsed => parsed?,
    };
    let must_write = old.is_none();
    let (old, new) = (old.unwrap_or_default(), lines(inventory));
    let mut obstacles = verdict::unread(inventory.binaries);
    if inventory.kernels.is_empty() {
        obstacles.push("there are no kernels to record".to_owned());
    }
    let can_accept = obstacles.is_empty();
    let (mut updated, mut found) = (None, Vec::new());
    if update && can_accept {
        let mut changes = Changes::default();
        changes.note(&old, &new, |key| format!("{} {}", key.target, key.name));
        if must_write || !changes.is_empty() {
            FORMAT.write(path, &text(&new))?;
        }
        updated = Some(changes);
    } else if is_new && !update {
        obstacles.push(stored::missing(path));
    } else if can_accept {
        found = mismatches(&old, &new);
    }
    Ok(Outcome {
        verdict: Verdict::new(!found.is_empty(), &obstacles),
        obstacles,
        lines: new.len(),
        mismatches: found,
        updated,
        can_accept,
        is_new,
    })
}

fn lines(inventory: &Inventory) -> Lines {
    let name = |text: &str| stored::tidy(&escape::terminal(text)).trim().to_owned();
    // Kernels of numbered test cases can share an identity.
    let mut entries: BTreeMap<Key, Vec<Placed>> = BTreeMap::new();
    for kernel in &inventory.kernels {
        let name = name(&kernel.name.identity());
        for (target, own) in kernel.by_target() {
            let (name, target) = (name.clone(), target.to_string());
            entries.entry(Key { name, target }).or_default().extend(own);
        }
    }
    let kernels = entries.into_iter().map(|(key, own)| (key, Code::of(&own)));
    let others = definitions::digests(inventory.binaries, |each| !each.is_blank).into_iter();
    let others = others.map(|(subject, digests)| {
        let key = Key {
            name: name(&format!("{NO_KERNEL}{}", subject.name)),
            target: subject.target.to_string(),
        };
        let code = Code {
            digest: Digest(combine(digests)),
            code_bytes: None,
            registers: None,
        };
        (key, code)
    });
    kernels.chain(others).collect()
}

impl Code {
    fn of(entries: &[Placed]) -> Self {
        let machine_code = || (entries.iter()).filter(|p| p.image.target.kind == CodeKind::Sass);
        let registers = machine_code().filter_map(|placed| placed.entry.resources.registers);
        Self {
            digest: Digest(combine(bodies(entries).iter().map(|p| p.entry.digest))),
            code_bytes: machine_code().map(|placed| placed.entry.code_bytes).max(),
            registers: registers.max().map(u64::from),
        }
    }
}

fn mismatches(old: &Lines, new: &Lines) -> Vec<Mismatch> {
    let mut both: BTreeMap<&Key, [Option<Code>; 2]> = BTreeMap::new();
    for (side, lines) in [old, new].into_iter().enumerate() {
        for (key, &code) in lines {
            both.entry(key).or_default()[side] = Some(code);
        }
    }
    let differing = both.into_iter().filter(|(_, [old, new])| old != new);
    let mismatch = |(key, [old, new]): (&Key, [_; 2])| Mismatch {
        key: key.clone(),
        old,
        new,
    };
    differing.map(mismatch).collect()
}

fn text(lines: &Lines) -> String {
    let figure = |value: Option<u64>| value.map_or(ABSENT.to_owned(), |value| value.to_string());
    let mut text = format!("{COLUMNS}\n\n");
    for (Key { name, target }, code) in lines {
        let (bytes, registers) = (figure(code.code_bytes), figure(code.registers));
        let digest = code.digest;
        writeln!(
            text,
            "{target:12} {digest} {bytes:>7} {registers:>3}  {name}"
        )
        .expect("a string takes any text");
    }
    text
}

fn parse(stored: &Stored) -> Result<Lines> {
    let mut lines = Lines::new();
    for (number, line) in stored.lines() {
        let expected = "expected a target, a digest, bytes, registers and a name";
        let (key, code) = parse_line(line).ok_or_else(|| stored.error(number, expected))?;
        if lines.insert(key, code).is_some() {
            return Err(stored.error(number, "this kernel and target already have a line"));
        }
    }
    Ok(lines)
}

fn parse_line(mut line: &str) -> Option<(Key, Code)> {
    let mut word = || {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        line = rest.trim_start();
        word
    };
    let figure = |word: &str| match word {
        ABSENT => Some(None),
        _ => word.parse().ok().map(Some),
    };
    let target = word().to_owned();
    let code = Code {
        digest: Digest(u64::from_str_radix(word(), 16).ok()?),
        code_bytes: figure(word())?,
        registers: figure(word())?,
    };
    let name = line.to_owned();
    Some((Key { name, target }, code))
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}
