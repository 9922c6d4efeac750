//! The lines of a snapshot of compiled code: made from binaries, written, and read back.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use launchtrace_cubin::fingerprint::{Alignment, combine};
use launchtrace_cubin::{CodeKind, Inventory, Placed, bodies};
use launchtrace_files::snapshot::{Stored, first_word, on_one_line};
use serde::Serialize;

use super::v1;
use crate::code::definitions;

const COLUMNS: &str = "# target, digest, bytes, registers, alignments, kernel";
/// The word for a figure that the code does not have.
const ABSENT: &str = "-";
/// The start of the name of a device function or variable that no kernel reaches.
const NO_KERNEL: &str = "(no kernel) ";

/// What a line is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Key {
    pub name: String,
    pub target: String,
}

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Code {
    /// The digest, as 16 hexadecimal digits.
    digest: String,
    /// The size of machine code. PTX has none, since its length follows that of its names.
    pub code_bytes: Option<u64>,
    pub registers: Option<u64>,
    /// The alignments of the variables that the code uses.
    #[serde(skip)]
    alignments: Vec<Alignment>,
}

pub type Lines = BTreeMap<Key, Code>;

pub fn of(inventory: &Inventory) -> Lines {
    let name = |text: &str| on_one_line(text).trim().to_owned();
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
    let others =
        definitions::bodies(inventory.binaries, |definition| !definition.is_blank).into_iter();
    let others = others.map(|(definition, bodies)| {
        let key = Key {
            name: name(&format!("{NO_KERNEL}{}", definition.name)),
            target: definition.target.to_string(),
        };
        let code = Code {
            digest: hex(combine(bodies.keys().copied())),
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
        let machine_code =
            || (entries.iter()).filter(|placed| placed.image.target.kind == CodeKind::Sass);
        let registers = machine_code().filter_map(|placed| placed.entry.resources.registers);
        let bodies = bodies(entries);
        let alignments = (bodies.iter()).flat_map(|placed| &placed.entry.fingerprint.alignments);
        Self {
            digest: hex(combine(bodies.iter().map(|placed| placed.entry.digest))),
            code_bytes: machine_code().map(|placed| placed.entry.code_bytes).max(),
            registers: registers.max().map(u64::from),
            alignments: alignments.copied().collect(),
        }
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.digest == other.digest
            && self.code_bytes == other.code_bytes
            && self.registers == other.registers
            && Alignment::all_agree(&self.alignments, &other.alignments)
    }
}

pub fn text(lines: &Lines) -> String {
    let figure = |value: Option<u64>| value.map_or(ABSENT.to_owned(), |value| value.to_string());
    let mut text = format!("{COLUMNS}\n\n");
    for (Key { name, target }, code) in lines {
        let (bytes, registers) = (figure(code.code_bytes), figure(code.registers));
        let digest = &code.digest;
        let bounds = |Alignment { least, most }: &Alignment| format!("{least}-{most}");
        let alignments = match &code.alignments[..] {
            [] => ABSENT.to_owned(),
            all => all.iter().map(bounds).join(","),
        };
        text +=
            &format!("{target:12} {digest} {bytes:>7} {registers:>3} {alignments:>5}  {name}\n");
    }
    text
}

pub fn parse(stored: &Stored) -> Result<Lines> {
    let mut lines = Lines::new();
    for (number, line) in stored.lines() {
        let expected = "expected a target, a digest, bytes, registers, alignments and a name";
        let (key, code) =
            parse_line(&v1::migrate(stored, line)).ok_or_else(|| stored.error(number, expected))?;
        if lines.insert(key, code).is_some() {
            return Err(stored.error(number, "this kernel and target already have a line"));
        }
    }
    Ok(lines)
}

fn parse_line(mut line: &str) -> Option<(Key, Code)> {
    let mut word = || {
        let word;
        (word, line) = first_word(line);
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
        digest: hex(u64::from_str_radix(word(), 16).ok()?),
        code_bytes: figure(word())?,
        registers: figure(word())?,
        alignments: match word() {
            ABSENT => Vec::new(),
            list => list.split(',').map(bounds).collect::<Option<_>>()?,
        },
    };
    let name = line.to_owned();
    Some((Key { name, target }, code))
}

fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}
