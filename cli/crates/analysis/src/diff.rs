//! The diff of two sequences: its lines, the places where they differ, and an excerpt of those.
//!
//! A diff holds positions, so the items may be anything that can be compared: steps or instructions.

use std::hash::Hash;
use std::ops::Range;

use launchtrace_model::align::{Runs, align};
use serde::Serialize;

/// The unchanged lines that an excerpt has on each side of a difference.
const CONTEXT: usize = 3;
/// The items of a long sequence that are aligned, from the first that differs.
const WINDOW: u64 = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    Same,
    Removed,
    Added,
}

/// One item of a diff, with its position from 0 on each side that has it.
#[derive(Clone, Copy)]
pub struct Line {
    pub old: Option<usize>,
    pub new: Option<usize>,
}

impl Line {
    pub fn edit(self) -> Edit {
        match (self.old, self.new) {
            (None, _) => Edit::Added,
            (_, None) => Edit::Removed,
            _ => Edit::Same,
        }
    }

    pub fn is_same(&self) -> bool {
        self.edit() == Edit::Same
    }
}

/// A place where the sequences differ: `added` stands for `removed`. One of them may be empty.
pub struct Gap {
    pub removed: Range<usize>,
    pub added: Range<usize>,
}

pub struct Diff {
    /// Between two unchanged lines, the removed ones come first.
    pub lines: Vec<Line>,
    /// The position of the first line, which is the same on both sides.
    start: usize,
    /// Differences may lie beyond the last line.
    is_cut: bool,
}

impl Diff {
    pub fn new<T: Copy + Eq + Hash>(old: &[T], new: &[T]) -> Self {
        Self::starting_at(0, old, new)
    }

    /// Aligns only a window that starts just before the first difference, so the cost does not
    /// follow the lengths. The sequences must differ.
    pub fn of_window<T: Copy + Ord + Hash>(old: &Runs<T>, new: &Runs<T>) -> Self {
        let (prefix, suffix) = old.common_ends(new);
        let start = prefix.saturating_sub(CONTEXT as u64);
        let end = |side: &Runs<T>| side.len() - suffix.saturating_sub(CONTEXT as u64);
        let window = |side: &Runs<T>| side.slice(start..end(side).min(prefix + WINDOW));
        let mut diff = Self::starting_at(start as usize, &window(old), &window(new));
        diff.is_cut = end(old).max(end(new)) > prefix + WINDOW;
        // What is left over at the window's edge may have its match just beyond.
        let last_same = diff.lines.iter().rposition(Line::is_same);
        if let Some(last) = last_same.filter(|&last| diff.is_cut && last >= CONTEXT) {
            diff.lines.truncate(last + 1);
        }
        diff
    }

    fn starting_at<T: Copy + Eq + Hash>(start: usize, old: &[T], new: &[T]) -> Self {
        let line = |positions: [Option<usize>; 2]| {
            let [old, new] = positions.map(|position| Some(start + position?));
            Line { old, new }
        };
        Diff {
            lines: align(old, new).positions().map(line).collect(),
            start,
            is_cut: false,
        }
    }

    /// The old and the new position of each item that both sides have.
    pub fn kept(&self) -> impl Iterator<Item = [usize; 2]> {
        self.lines
            .iter()
            .filter_map(|line| Some([line.old?, line.new?]))
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let mut next = [self.start; 2];
        self.lines.split(Line::is_same).filter_map(move |lines| {
            let removed = lines.iter().filter(|line| line.old.is_some()).count();
            let gap = Gap {
                removed: next[0]..next[0] + removed,
                added: next[1]..next[1] + lines.len() - removed,
            };
            next = [gap.removed.end + 1, gap.added.end + 1];
            (!lines.is_empty()).then_some(gap)
        })
    }

    /// Up to `limit` lines that differ or are near one that does, and whether more differences
    /// follow them.
    pub fn excerpt(&self, limit: usize) -> (Vec<Line>, bool) {
        let is_near_a_difference = |&(at, _): &(usize, &Line)| {
            let around = at.saturating_sub(CONTEXT)..self.lines.len().min(at + CONTEXT + 1);
            !self.lines[around].iter().all(Line::is_same)
        };
        let near = self.lines.iter().enumerate().filter(is_near_a_difference);
        let mut near = near.map(|(_, line)| *line);
        let lines = near.by_ref().take(limit).collect();
        (lines, self.is_cut || near.any(|line| !line.is_same()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gaps(diff: &Diff) -> Vec<[Range<usize>; 2]> {
        diff.gaps().map(|gap| [gap.removed, gap.added]).collect()
    }

    #[test]
    fn gaps_say_what_stands_for_what() {
        let diff = Diff::new(b"abcde", b"xacyze");
        assert_eq!(gaps(&diff), [[0..0, 0..1], [1..2, 2..2], [3..4, 3..5]]);
    }

    #[test]
    fn a_window_keeps_the_positions_of_the_whole_sequence() {
        let [old, new] = [b'x', b'y'].map(|middle| {
            let mut runs = Runs::default();
            runs.push(*b"ab", 1_000_000);
            runs.push([middle], 1);
            runs.push(*b"cd", 1_000_000);
            runs
        });
        let diff = Diff::of_window(&old, &new);
        assert_eq!(gaps(&diff), [[2_000_000..2_000_001, 2_000_000..2_000_001]]);
        let (lines, is_cut) = diff.excerpt(40);
        assert_eq!((lines.len(), is_cut), (2 * CONTEXT + 2, false));
        assert!(diff.excerpt(CONTEXT + 1).1);
    }
}
