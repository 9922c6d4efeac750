//! The snapshot of compiled code: a line for each kernel and target, with a digest of its code.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::path::Path;

use anyhow::Result;
use launchtrace_cubin::fingerprint::{Alignment, combine};
use launchtrace_cubin::{CodeKind, Inventory, Placed, bodies, definitions};
use launchtrace_files::stored::{self, Changes, Format, Stored};
use launchtrace_text::escape;
use serde::Serialize;

use super::verdict::{self, Verdict};

const FORMAT: Format = Format {
    magic: "launchtrace kernels",
    version: 2,
};
const COLUMNS: &str = "# target, digest, bytes, registers, alignments, kernel";
/// Stands for a figure that the code does not have.
const ABSENT: &str = "-";
/// Starts the name of a device function or variable that no kernel reaches.
const NO_KERNEL: &str = "(no kernel) ";

/// What a line is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: String,
    pub target: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Code {
    pub digest: Digest,
    /// Of machine code only, since the length of PTX follows that of the names in it.
    pub code_bytes: Option<u64>,
    pub registers: Option<u64>,
    /// The alignments of the variables that the code uses. Format 1 has none.
    #[serde(skip)]
    alignments: Vec<Alignment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
pub struct Digest(u64);

pub type Lines = BTreeMap<Key, Code>;

pub struct Mismatch {
    pub key: Key,
    pub old: Option<Code>,
    pub new: Option<Code>,
}

pub struct Outcome {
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
/// `lines_of_format_1` reads the same binaries with that format's digests.
pub fn judge(
    inventory: &Inventory,
    path: &Path,
    update: bool,
    lines_of_format_1: impl FnOnce() -> Result<Lines>,
) -> Result<Outcome> {
    let stored = FORMAT.open(path)?;
    let is_new = stored.is_none();
    let old = match stored.as_ref().map(parse).transpose() {
        // The header shows it to be a snapshot of ours, so an update may mend it.
        Err(_) if update => None,
        parsed => parsed?,
    };
    let is_format_1 = stored.is_some_and(|stored| stored.version == 1);
    let must_write = old.is_none() || is_format_1;
    let (mut old, new) = (old.unwrap_or_default(), lines(inventory));
    settle(&mut old, &new, &new);
    if is_format_1 && old != new {
        settle(&mut old, &lines_of_format_1()?, &new);
    }
    let mut obstacles = verdict::unread(inventory.binaries, |_| true);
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

/// Replaces each stored line that agrees with its line in `found` by its line in `new`, so that
/// only the lines of changed code differ from `new`.
fn settle(stored: &mut Lines, found: &Lines, new: &Lines) {
    for (key, code) in stored {
        if let Some((found, new)) = found.get(key).zip(new.get(key))
            && code.agrees_with(found)
        {
            code.clone_from(new);
        }
    }
}

pub fn lines(inventory: &Inventory) -> Lines {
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
    let others = definitions::bodies(inventory.binaries, |each| !each.is_blank).into_iter();
    let others = others.map(|(subject, bodies)| {
        let key = Key {
            name: name(&format!("{NO_KERNEL}{}", subject.name)),
            target: subject.target.to_string(),
        };
        let code = Code {
            digest: Digest(combine(bodies.keys().copied())),
            code_bytes: None,
            registers: None,
            alignments: bodies.into_values().flatten().copied().collect(),
        };
        (key, code)
    });
    kernels.chain(others).collect()
}

impl Code {
    fn of(entries: &[Placed]) -> Self {
        let machine_code = || (entries.iter()).filter(|p| p.image.target.kind == CodeKind::Sass);
        let registers = machine_code().filter_map(|placed| placed.entry.resources.registers);
        let bodies = bodies(entries);
        let alignments = (bodies.iter()).flat_map(|placed| &placed.entry.fingerprint.alignments);
        Self {
            digest: Digest(combine(bodies.iter().map(|p| p.entry.digest))),
            code_bytes: machine_code().map(|placed| placed.entry.code_bytes).max(),
            registers: registers.max().map(u64::from),
            alignments: alignments.copied().collect(),
        }
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let figures = |code: &Self| (code.digest, code.code_bytes, code.registers);
        figures(self) == figures(other) && Alignment::all_agree(&self.alignments, &other.alignments)
    }
}

fn mismatches(old: &Lines, new: &Lines) -> Vec<Mismatch> {
    let mut both: BTreeMap<&Key, [Option<&Code>; 2]> = BTreeMap::new();
    for (side, lines) in [old, new].into_iter().enumerate() {
        for (key, code) in lines {
            both.entry(key).or_default()[side] = Some(code);
        }
    }
    let differing = both.into_iter().filter(|(_, [old, new])| old != new);
    let mismatch = |(key, [old, new]): (&Key, [Option<&Code>; 2])| Mismatch {
        key: key.clone(),
        old: old.cloned(),
        new: new.cloned(),
    };
    differing.map(mismatch).collect()
}

fn text(lines: &Lines) -> String {
    let figure = |value: Option<u64>| value.map_or(ABSENT.to_owned(), |value| value.to_string());
    let mut text = format!("{COLUMNS}\n\n");
    for (Key { name, target }, code) in lines {
        let (bytes, registers) = (figure(code.code_bytes), figure(code.registers));
        let digest = code.digest;
        let bounds = |Alignment { least, most }: &Alignment| format!("{least}-{most}");
        let alignments = match &code.alignments[..] {
            [] => ABSENT.to_owned(),
            all => Vec::from_iter(all.iter().map(bounds)).join(","),
        };
        writeln!(
            text,
            "{target:12} {digest} {bytes:>7} {registers:>3} {alignments:>5}  {name}"
        )
        .expect("a string takes any text");
    }
    text
}

fn parse(stored: &Stored) -> Result<Lines> {
    let mut lines = Lines::new();
    for (number, line) in stored.lines() {
        let expected = "expected a target, a digest, bytes, registers, alignments and a name";
        let (key, code) =
            parse_line(line, stored.version).ok_or_else(|| stored.error(number, expected))?;
        if lines.insert(key, code).is_some() {
            return Err(stored.error(number, "this kernel and target already have a line"));
        }
    }
    Ok(lines)
}

fn parse_line(mut line: &str, version: u32) -> Option<(Key, Code)> {
    let mut word = || {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        line = rest.trim_start();
        word
    };
    let figure = |word: &str| match word {
        ABSENT => Some(None),
        _ => word.parse().ok().map(Some),
    };
    let bounds = |text: &str| {
        let (least, most) = text.split_once('-')?;
        let (least, most) = (least.parse().ok()?, most.parse().ok()?);
        Some(Alignment { least, most })
    };
    let target = word().to_owned();
    let code = Code {
        digest: Digest(u64::from_str_radix(word(), 16).ok()?),
        code_bytes: figure(word())?,
        registers: figure(word())?,
        alignments: match (version > 1).then(word) {
            None | Some(ABSENT) => Vec::new(),
            Some(list) => list.split(',').map(bounds).collect::<Option<_>>()?,
        },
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
