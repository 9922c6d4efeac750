//! Shows where two builds of a kernel part. No verdict depends on this.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use regex::bytes::Regex;
use serde::Serialize;
use similar::{Algorithm, ChangeTag};

use super::diff::Diff;
use super::read::{self, EntryCode, Function};
use super::{CodeKind, Placed, Target};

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

enum Disassembler {
    Nvdisasm(PathBuf),
    Cuobjdump(PathBuf),
}

pub struct Explained {
    /// The position among the changes.
    pub change: usize,
    pub target: Target,
    /// `None` for machine code if no disassembler was found.
    pub outcome: Option<Result<Explanation>>,
}

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub old_instructions: usize,
    pub new_instructions: usize,
    /// From just before the first difference. Empty if the two listings read the same.
    pub excerpt: Vec<ExcerptLine>,
    /// The opcodes whose count differs, the largest change first.
    pub opcodes: Vec<OpcodeChange>,
}

#[derive(Debug, Serialize)]
pub struct ExcerptLine {
    pub side: Side,
    /// The offset in its function, in hexadecimal. PTX has none.
    pub address: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Both,
    Old,
    New,
}

#[derive(Debug, Serialize)]
pub struct OpcodeChange {
    pub opcode: String,
    pub old: u64,
    pub new: u64,
}

struct Line {
    address: Option<String>,
    text: String,
}

impl Disassembler {
    /// Looks on `PATH`, and then in the toolkit that `CUDA_HOME` or `CUDA_PATH` names.
    fn find() -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let toolkits = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(std::env::var_os);
        let directories: Vec<_> = std::env::split_paths(&path)
            .chain(toolkits.map(|toolkit| PathBuf::from(toolkit).join("bin")))
            .filter(|directory| !directory.as_os_str().is_empty())
            .collect();
        let find = |name| (directories.iter().map(|d| d.join(name))).find(|tool| tool.is_file());
        (find("nvdisasm").map(Self::Nvdisasm)).or_else(|| find("cuobjdump").map(Self::Cuobjdump))
    }

    fn list(&self, entry: &EntryCode) -> Result<Vec<Line>> {
        let mut cubin = tempfile::Builder::new().suffix(".cubin").tempfile()?;
        cubin.write_all(&entry.image)?;
        let (Self::Nvdisasm(tool) | Self::Cuobjdump(tool)) = self;
        let join = |each: fn(&Function) -> String| {
            Vec::from_iter(entry.functions.iter().map(each)).join(",")
        };
        let (mode, functions) = match self {
            Self::Nvdisasm(_) => ("--print-code", join(|f| f.symbol_index.to_string())),
            Self::Cuobjdump(_) => ("--dump-sass", join(|f| f.symbol.clone())),
        };
        let output = Command::new(tool)
            .args([mode, &format!("-fun={functions}")])
            .arg(cubin.path())
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", tool.display()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let mut listed = by_function(&text);
        let each = entry.functions.iter();
        let lines: Vec<_> = each
            .filter_map(|f| listed.remove(&*f.symbol))
            .flatten()
            .collect();
        if !output.status.success() || lines.is_empty() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let complaint = complaint
                .lines()
                .next()
                .unwrap_or("it listed no instruction");
            bail!("{} failed: {complaint}", tool.display());
        }
        Ok(lines)
    }
}

/// The instructions in either tool's output, by symbol, without the `NOP`s that pad a function.
fn by_function(output: &str) -> BTreeMap<&str, Vec<Line>> {
    let mut functions: BTreeMap<&str, Vec<Line>> = BTreeMap::new();
    let mut symbol = "";
    for line in output.lines().map(str::trim) {
        let label = || line.strip_prefix(".text.")?.strip_suffix(':');
        if let Some(next) = line.strip_prefix("Function : ").or_else(label) {
            symbol = next;
        }
        let instruction = line
            .strip_prefix("/*")
            .and_then(|rest| rest.split_once("*/"));
        let instruction = instruction.and_then(|(at, rest)| Some((at, rest.split_once(';')?.0)));
        if let Some((address, text)) = instruction {
            functions.entry(symbol).or_default().push(Line {
                address: Some(address.to_owned()),
                text: text.trim().to_owned(),
            });
        }
    }
    for lines in functions.values_mut() {
        while lines.pop_if(|line| line.text == "NOP").is_some() {}
    }
    functions
}

/// The statements of each function's body, without source lines or the declarations of registers.
fn ptx_lines(entry: &EntryCode) -> Vec<Line> {
    let bodies = (entry.functions.iter()).filter_map(|each| Some(each.text.split_once('{')?.1));
    let code = bodies
        .flat_map(str::lines)
        .filter_map(|line| line.split("//").next());
    let code = code.filter(|line| {
        let start = line.trim_start();
        !(start.starts_with(".loc") && !start.starts_with(".local") || start.starts_with(".reg"))
    });
    let words = code.flat_map(str::split_whitespace);
    let words = words.filter(|word| !word.ends_with(':') && !["{", "}"].contains(word));
    let text = Vec::from_iter(words).join(" ");
    let statements = text.split_terminator(';').map(|statement| Line {
        address: None,
        text: statement.trim().to_owned(),
    });
    statements.collect()
}

/// Explains the first `limit` kernels whose instructions differ, each for one target.
pub fn explain(diff: &Diff, limit: usize) -> Vec<Explained> {
    let changes = diff.changed.iter().enumerate();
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
        let entry = read::entry_code(placed)?;
        disassembler.map_or_else(|| Ok(ptx_lines(&entry)), |tool| tool.list(&entry))
    };
    let listings: Result<Vec<_>> = entries.par_iter().map(list).collect();
    Some(listings.map(|listings| Explanation::new(&listings[0], &listings[1], kind)))
}

impl Explanation {
    fn new(old: &[Line], new: &[Line], kind: CodeKind) -> Self {
        let moving = match kind {
            CodeKind::Sass => &MOVING_IN_SASS,
            CodeKind::Ptx => &MOVING_IN_PTX,
        };
        let steady = |line: &Line| moving.replace_all(line.text.as_bytes(), b"$1$2$3").to_vec();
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
fn excerpt(old: &[Line], new: &[Line], key: impl Fn(&Line) -> Vec<u8>) -> Vec<ExcerptLine> {
    let pairs = old.iter().zip(new);
    let same = pairs.take_while(|(old, new)| key(old) == key(new)).count();
    if same == old.len().max(new.len()) {
        return Vec::new();
    }
    let start = same.saturating_sub(CONTEXT_LINES);
    let (old, new) = (&old[start..], &new[start..]);
    let keys = [old, new].map(|lines| Vec::from_iter(lines.iter().take(WINDOW_LINES).map(&key)));
    let mut lines = Vec::new();
    for operation in similar::capture_diff_slices(Algorithm::Myers, &keys[0], &keys[1]) {
        // A long run of one side must leave room for the other.
        let mut left = [EXCERPT_LINES / 3; 3];
        for change in operation.iter_changes(&keys[0], &keys[1]) {
            let (side, line) = match (change.tag(), change.old_index(), change.new_index()) {
                (ChangeTag::Equal, _, Some(at)) => (Side::Both, &new[at]),
                (_, _, Some(at)) => (Side::New, &new[at]),
                (_, at, None) => (Side::Old, &old[at.unwrap_or(0)]),
            };
            let room = &mut left[side as usize];
            if *room > 0 {
                *room -= 1;
                lines.push(ExcerptLine {
                    side,
                    address: line.address.clone(),
                    text: line.text.clone(),
                });
            }
        }
        // What follows a run that was cut would seem to come straight after it.
        if left.contains(&0) || lines.len() >= EXCERPT_LINES {
            break;
        }
    }
    lines
}

fn opcodes(old: &[Line], new: &[Line]) -> Vec<OpcodeChange> {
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
