//! Shows where two builds of a kernel part. No verdict depends on this.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use launchtrace_cubin::{CodeKind, Placed, Target, entry_code};
use rayon::prelude::*;
use regex::bytes::Regex;
use serde::Serialize;

use super::disassembler::{Disassembler, Instruction, list_ptx};
use super::kernel_change::KernelChange;
use crate::diff::{Diff, Edit};

/// The lines before the first difference that are shown, and the most lines in all.
const CONTEXT_LINES: usize = 2;
const EXCERPT_LINES: usize = 12;
/// How many lines from the first difference on are aligned.
const WINDOW_LINES: usize = 200;

/// What moves when other code does: labels, jumps, symbols and places in the banks of constants.
static MOVING_IN_SASS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)`\(.*\)|(32@..)\(.*\)|(c\[0x[1-9]\])\[[^\]]*\]|((?:BRA|BSSY|CALL|RET|BRX|LEPC)\b.*)0x[0-9a-f]+$";
    Regex::new(pattern).expect("the pattern is valid")
});
/// The numbers of registers and labels, and the names made from the function's own.
static MOVING_IN_PTX: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)(%[a-z]+)[0-9]+|\$[\w$]+|\w+(_param_[0-9]+)|\b_\w+|\s";
    Regex::new(pattern).expect("the pattern is valid")
});

pub struct Explained {
    /// The kernel's position among the changes.
    pub change: usize,
    pub target: Target,
    /// How the listings differ. Machine code has no outcome if no disassembler was found.
    pub outcome: Option<Result<Explanation>>,
}

#[derive(Serialize)]
pub struct Explanation {
    pub old_instructions: usize,
    pub new_instructions: usize,
    /// The lines from just before the first difference, or none if the listings read the same.
    pub excerpt: Vec<ExcerptLine>,
    /// The opcodes whose count differs, the largest change first.
    pub opcodes: Vec<OpcodeChange>,
}

#[derive(Serialize)]
pub struct ExcerptLine {
    pub side: Side,
    #[serde(flatten)]
    pub instruction: Instruction,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Both,
    Old,
    New,
}

#[derive(Serialize)]
pub struct OpcodeChange {
    pub opcode: String,
    pub old: u64,
    pub new: u64,
}

/// Explains the first `limit` kernels whose instructions differ, each for one target.
pub fn explain(changes: &[KernelChange], limit: usize) -> Vec<Explained> {
    let changes = changes.iter().enumerate();
    let examples = changes.filter_map(|(at, change)| Some((at, change.example()?)));
    let disassembler = Disassembler::find();
    let explained = |(change, entries): (usize, [Placed; 2])| Explained {
        change,
        target: entries[0].image.target,
        outcome: explain_entries(entries, disassembler.as_ref()),
    };
    let examples = Vec::from_iter(examples.take(limit));
    examples.into_par_iter().map(explained).collect()
}

fn explain_entries(
    entries: [Placed; 2],
    disassembler: Option<&Disassembler>,
) -> Option<Result<Explanation>> {
    let kind = entries[0].image.target.kind;
    let disassembler = match kind {
        CodeKind::Sass => Some(disassembler?),
        CodeKind::Ptx => None,
    };
    let list = |placed: &Placed| {
        let entry = entry_code(placed)?;
        disassembler.map_or_else(|| Ok(list_ptx(&entry)), |tool| tool.list(&entry))
    };
    let listings: Result<Vec<_>> = entries.par_iter().map(list).collect();
    Some(listings.map(|listings| Explanation::new(&listings[0], &listings[1], kind)))
}

impl Explanation {
    fn new(old: &[Instruction], new: &[Instruction], kind: CodeKind) -> Self {
        let moving = match kind {
            CodeKind::Sass => &MOVING_IN_SASS,
            CodeKind::Ptx => &MOVING_IN_PTX,
        };
        let steady =
            |line: &Instruction| moving.replace_all(line.text.as_bytes(), b"$1$2$3").to_vec();
        let mut lines = excerpt(old, new, steady);
        if lines.is_empty() {
            lines = excerpt(old, new, |line| line.text.clone().into_bytes());
        }
        Self {
            old_instructions: old.len(),
            new_instructions: new.len(),
            excerpt: lines,
            opcodes: opcodes(old, new),
        }
    }
}

/// The lines around the first place at which `key` tells the two listings apart.
fn excerpt(
    old: &[Instruction],
    new: &[Instruction],
    key: impl Fn(&Instruction) -> Vec<u8>,
) -> Vec<ExcerptLine> {
    let pairs = old.iter().zip(new);
    let same = pairs.take_while(|(old, new)| key(old) == key(new)).count();
    if same == old.len().max(new.len()) {
        return Vec::new();
    }
    let start = same.saturating_sub(CONTEXT_LINES);
    let (old, new) = (&old[start..], &new[start..]);
    let keys = [old, new].map(|lines| Vec::from_iter(lines.iter().take(WINDOW_LINES).map(&key)));
    let diff = Diff::new(&Vec::from_iter(&keys[0]), &Vec::from_iter(&keys[1]));
    let mut lines = Vec::new();
    for run in diff.lines.chunk_by(|a, b| a.is_same() == b.is_same()) {
        // A long run of one side must leave room for the other.
        let mut room = [EXCERPT_LINES / 3; 3];
        for line in run {
            let (side, instruction) = match (line.edit(), line.new.or(line.old).unwrap_or(0)) {
                (Edit::Same, at) => (Side::Both, new[at].clone()),
                (Edit::Added, at) => (Side::New, new[at].clone()),
                (Edit::Removed, at) => (Side::Old, old[at].clone()),
            };
            if room[side as usize] > 0 {
                room[side as usize] -= 1;
                lines.push(ExcerptLine { side, instruction });
            }
        }
        // What follows a run that was cut would seem to come straight after it.
        if room.contains(&0) || lines.len() >= EXCERPT_LINES {
            break;
        }
    }
    lines
}

fn opcodes(old: &[Instruction], new: &[Instruction]) -> Vec<OpcodeChange> {
    let mut counts: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
    for (side, lines) in [old, new].into_iter().enumerate() {
        for line in lines {
            // A predicate can come first, and modifiers follow a dot.
            let mut words = line.text.split_whitespace();
            let word = words.find(|word| !word.starts_with(['@', '{']));
            let opcode = word.and_then(|word| word.split('.').next());
            counts.entry(opcode.unwrap_or_default()).or_default()[side] += 1;
        }
    }
    let changed = counts.into_iter().filter(|(_, [old, new])| old != new);
    let mut changes = Vec::from_iter(changed.map(|(opcode, [old, new])| OpcodeChange {
        opcode: opcode.to_owned(),
        old,
        new,
    }));
    changes.sort_by_key(|change| std::cmp::Reverse(change.old.abs_diff(change.new)));
    changes
}
