//! Aligns the steps that were expected with those that were found, and says how they differ.

use std::fmt::Write;
use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::model::{Id, Table, Text};
use crate::render::units;

/// A step as one line of text, such as `kernel scan, block 128`, stored once.
pub type Line = Id<Text>;

/// Ends a kernel's name in its line, and begins what is said about its launch.
pub const DETAILS: &str = ", block ";

const CONTEXT: usize = 3;
const MAX_LINES: usize = 40;
const MAX_CHANGED_LAUNCHES: usize = 3;
/// Steps that are aligned, from the first that differs.
const WINDOW: usize = 2_000;
/// For all of a report's diffs. Later ones are still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Same,
    Removed,
    Added,
}

#[derive(Debug, Serialize)]
pub struct DiffLine {
    pub change: Change,
    /// The step's number from 1, on each side that has it.
    pub expected: Option<usize>,
    pub found: Option<usize>,
    pub step: String,
}

/// The steps that differ, with a few around them.
#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub lines: Vec<DiffLine>,
    /// More differences follow.
    pub truncated: bool,
}

pub struct Aligner {
    deadline: Instant,
}

/// Two sequences, and the texts of their lines.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub expected: &'a [Line],
    pub found: &'a [Line],
    pub texts: &'a Table<Text>,
}

impl Aligner {
    pub fn new() -> Self {
        Aligner {
            deadline: Instant::now() + PATIENCE,
        }
    }

    /// What differs in words, and the diff.
    pub fn explain(&self, sides: Sides<'_>) -> (Vec<String>, Diff) {
        let (operations, windowed) = self.align(sides.expected, sides.found);
        let mut reasons = sides.changed_totals();
        reasons.extend(
            sides
                .changed_launches(&operations)
                .take(MAX_CHANGED_LAUNCHES),
        );
        if reasons.is_empty() {
            reasons.push("other steps, or another order".to_owned());
        }
        let hunks = similar::group_diff_ops(operations, CONTEXT);
        let mut lines = hunks
            .iter()
            .flatten()
            .flat_map(|operation| sides.lines(operation));
        let shown = lines.by_ref().take(MAX_LINES).collect();
        let truncated = windowed || lines.any(|line| line.change != Change::Same);
        (
            reasons,
            Diff {
                lines: shown,
                truncated,
            },
        )
    }

    /// Also says whether differences lie beyond the window.
    fn align(&self, old: &[Line], new: &[Line]) -> (Vec<DiffOp>, bool) {
        let (prefix, suffix) = common_ends(old, new);
        let start = prefix.saturating_sub(CONTEXT);
        let wanted = |side: &[Line]| side.len() - suffix.saturating_sub(CONTEXT);
        let window = |side: &[Line]| start..wanted(side).min(prefix + WINDOW);
        let (old_window, new_window) = (window(old), window(new));
        let windowed = old_window.end < wanted(old) || new_window.end < wanted(new);
        let deadline = Some(self.deadline);
        let mut operations = similar::capture_diff_deadline(
            Algorithm::Myers,
            old,
            old_window,
            new,
            new_window,
            deadline,
        );
        // What is left over at the window's edge may have its match just beyond.
        if windowed && operations.len() > 2 {
            operations.pop_if(|last| last.tag() != DiffTag::Equal);
        }
        (operations, windowed)
    }
}

/// How many items agree at the start, and how many of the rest at the end.
fn common_ends<T: PartialEq>(a: &[T], b: &[T]) -> (usize, usize) {
    let prefix = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let rest = a[prefix..].iter().rev().zip(b[prefix..].iter().rev());
    (prefix, rest.take_while(|(a, b)| a == b).count())
}

/// The position of the candidate most like `steps`. It looks at a few only, to stay linear.
pub fn closest<'a, T: PartialEq + 'a>(
    steps: &[T],
    candidates: impl Iterator<Item = &'a [T]>,
) -> Option<usize> {
    const CANDIDATES: usize = 32;
    let distance = |other: &[T]| {
        let (prefix, suffix) = common_ends(steps, other);
        steps.len() + other.len() - 2 * (prefix + suffix)
    };
    let numbered = candidates.take(CANDIDATES).enumerate();
    numbered
        .min_by_key(|(_, other)| distance(other))
        .map(|(at, _)| at)
}

impl<'a> Sides<'a> {
    fn changed_totals(self) -> Vec<String> {
        let kinds = [
            ("kernel", "kernel"),
            ("memset", "memset"),
            ("copy", "copy"),
            ("sync", "host wait"),
        ];
        let changed = |(word, noun)| {
            let count = |steps: &[Line]| {
                steps
                    .iter()
                    .filter(|&&line| self.texts[line].starts_with(word))
                    .count() as u64
            };
            let (expected, found) = (count(self.expected), count(self.found));
            (expected != found).then(|| {
                format!(
                    "{}, expected {}",
                    units::count(found, noun),
                    units::number(expected)
                )
            })
        };
        kinds.into_iter().filter_map(changed).collect()
    }

    /// Kernels that kept their place and are launched in another way.
    fn changed_launches(self, operations: &[DiffOp]) -> impl Iterator<Item = String> {
        let replaced = operations
            .iter()
            .filter(|operation| operation.tag() == DiffTag::Replace);
        let pairs = replaced.flat_map(|operation| operation.old_range().zip(operation.new_range()));
        pairs.filter_map(move |(old, new)| {
            let (was, is) = (
                &self.texts[self.expected[old]],
                &self.texts[self.found[new]],
            );
            let name = was.rsplit_once(DETAILS)?.0;
            if is.rsplit_once(DETAILS)?.0 != name {
                return None;
            }
            let mut reason = format!("step {}, {name}", new + 1);
            let details = was[name.len()..]
                .split(", ")
                .zip(is[name.len()..].split(", "));
            for (index, (was, is)) in details.filter(|(was, is)| was != is).enumerate() {
                let _ = write!(
                    reason,
                    "{} {is}, expected {was}",
                    if index == 0 { ':' } else { ';' }
                );
            }
            Some(reason)
        })
    }

    fn lines(self, operation: &DiffOp) -> impl Iterator<Item = DiffLine> + use<'a> {
        let (tag, old, new) = operation.as_tag_tuple();
        let same = tag == DiffTag::Equal;
        let (old_start, new_start) = (old.start, new.start);
        let before = old.map(move |at| DiffLine {
            change: if same { Change::Same } else { Change::Removed },
            expected: Some(at + 1),
            found: same.then_some(new_start + (at - old_start) + 1),
            step: self.texts[self.expected[at]].to_string(),
        });
        let after = new.filter(move |_| !same).map(move |at| DiffLine {
            change: Change::Added,
            expected: None,
            found: Some(at + 1),
            step: self.texts[self.found[at]].to_string(),
        });
        before.chain(after)
    }
}
