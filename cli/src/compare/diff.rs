//! The aligned steps of two calls.

use serde::Serialize;

use super::align::{Edit, align};
use super::kernels::{self, KernelIds, KernelMatch, Matches};
use super::time::TimeChange;
use crate::model::{Call, Id, Interner, Op, Shape, Step, Walk};
use crate::repeats::{self, Repeat};

/// What differs between two steps that stand for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Built-in types among the kernel's template arguments.
    Arguments,
    Grid,
    Block,
    Cluster,
    Registers,
    Shared,
    Bytes,
}

/// A step that was removed (only `old`), added (only `new`) or kept.
#[derive(Clone, Debug)]
pub struct Line<'t> {
    pub old: Option<Step<'t>>,
    pub new: Option<Step<'t>>,
    /// The rest is for a kept step.
    pub changes: Vec<Change>,
    /// Absent for a host wait, whose length follows from the work before it.
    pub time: Option<TimeChange>,
    pub kernel_match: Option<KernelMatch>,
}

impl Line<'_> {
    pub fn is_retimed(&self) -> bool {
        self.time.is_some_and(TimeChange::is_beyond_spread)
    }

    pub fn differs(&self) -> bool {
        self.old.is_none() || self.new.is_none() || !self.changes.is_empty() || self.is_retimed()
    }
}

/// Lines that follow each other `repeats` times, summarised over all of those.
#[derive(Clone, Debug)]
pub struct DiffBlock<'t> {
    pub lines: Vec<Line<'t>>,
    pub repeats: usize,
}

/// A diff in figures. Steps are counted with their repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub removed: u64,
    pub added: u64,
    /// Kept, with some [`Change`].
    pub changed: u64,
    /// Kept, with a time beyond the spread.
    pub retimed: u64,
    pub span: Option<TimeChange>,
}

impl Summary {
    pub fn launches_differ(&self) -> bool {
        self.removed + self.added + self.changed > 0
    }

    pub fn differs(&self) -> bool {
        self.launches_differ()
            || self.retimed > 0
            || self.span.is_some_and(TimeChange::is_beyond_spread)
    }
}

/// Lines fold into a repeating block if these agree.
type LineShape = [Option<Shape>; 2];

pub struct Diff<'t> {
    pub old: Call<'t>,
    pub new: Call<'t>,
    /// The calls differ too much to be aligned at once, so a shorter diff may exist.
    pub approximate: bool,
    edits: Vec<Edit>,
    shapes: Vec<Id<LineShape>>,
    /// Of the old call's kernels.
    matches: Matches,
}

impl<'t> Diff<'t> {
    pub(super) fn new(calls: [Call<'t>; 2], ids: [&KernelIds; 2]) -> Self {
        let matches = kernels::matches(calls, ids);
        let alignment = {
            let mut tokens = Interner::default();
            let [old, new] = [0, 1].map(|side| {
                let level = |kernel| *matches[side].get(&kernel).unwrap_or(&KernelMatch::FullName);
                let ops = calls[side].first().ops();
                ops.map(|op| tokens.id(ids[side].token(op.work(), level)))
                    .collect::<Vec<_>>()
            });
            align(&old, &new)
        };
        let (mut shapes, mut ops) = (Interner::default(), calls.map(|call| call.first().ops()));
        let shape = |edit: &Edit| {
            let mut take = |side: usize| ops[side].next().map(|op| op.work().shape());
            shapes.id([0, 1].map(|side| edit.takes()[side].then(|| take(side)).flatten()))
        };
        let ([old, new], [matches, _]) = (calls, matches);
        Diff {
            old,
            new,
            approximate: alignment.approximate,
            shapes: alignment.edits.iter().map(shape).collect(),
            edits: alignment.edits,
            matches,
        }
    }

    /// The lines in order, with each run of a repeating block given once. Each block is computed
    /// as it is asked for.
    pub fn blocks(&self) -> impl Iterator<Item = DiffBlock<'t>> {
        let mut walks = [self.old, self.new].map(Walk::new);
        let mut starts = [0, 0];
        repeats::find(self.edits.len(), |a, b| self.shapes[a] == self.shapes[b]).map(
            move |repeat| {
                let edits = &self.edits[repeat.start..][..repeat.length];
                let parts = [0, 1].map(|side| {
                    let (start, length) = (
                        starts[side],
                        edits.iter().filter(|edit| edit.takes()[side]).count(),
                    );
                    starts[side] += length * repeat.times;
                    Repeat {
                        start,
                        length,
                        ..repeat
                    }
                });
                // Even an empty block would go through all of a call's instances.
                let mut steps = [0, 1].map(|side| match parts[side].length {
                    0 => Vec::new().into_iter(),
                    _ => walks[side].block(parts[side]).steps.into_iter(),
                });
                let line = |edit: &Edit| {
                    let [old, new] =
                        [0, 1].map(|side| edit.takes()[side].then(|| steps[side].next()).flatten());
                    self.line(old, new, parts)
                };
                DiffBlock {
                    lines: edits.iter().map(line).collect(),
                    repeats: repeat.times,
                }
            },
        )
    }

    /// Goes through all the blocks.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary {
            span: TimeChange::between(self.old.span(), self.new.span()),
            ..Summary::default()
        };
        for block in self.blocks() {
            let count = |is: fn(&Line) -> bool| {
                (block.lines.iter().filter(|line| is(line)).count() * block.repeats) as u64
            };
            summary.removed += count(|line| line.new.is_none());
            summary.added += count(|line| line.old.is_none());
            summary.changed += count(|line| !line.changes.is_empty());
            summary.retimed += count(|line| line.is_retimed());
        }
        summary
    }

    /// `parts` are the two calls' steps in the line's block.
    fn line(&self, old: Option<Step<'t>>, new: Option<Step<'t>>, parts: [Repeat; 2]) -> Line<'t> {
        let mut line = Line {
            old,
            new,
            changes: Vec::new(),
            time: None,
            kernel_match: None,
        };
        if let (Some(old), Some(new)) = (&line.old, &line.new) {
            line.kernel_match = old
                .work
                .launch()
                .and_then(|launch| self.matches.get(&launch.kernel).copied());
            line.time = TimeChange::between(old.time, new.time).filter(|_| !old.work.is_sync());
            let in_round = |round: usize| {
                let old = self.old.first().op(old.position + round * parts[0].length);
                [
                    old,
                    self.new.first().op(new.position + round * parts[1].length),
                ]
            };
            // The bounds of a repeated step can agree while its rounds do not.
            let rounds = if parts[0].times > 1 {
                parts[0].times
            } else {
                0
            };
            line.changes = changes(old, new, line.kernel_match, (0..rounds).map(in_round));
        }
        line
    }
}

fn changes<'t>(
    old: &Step<'_>,
    new: &Step<'_>,
    kernel: Option<KernelMatch>,
    rounds: impl Iterator<Item = [Op<'t>; 2]>,
) -> Vec<Change> {
    // What the driver did not say has not changed.
    fn known_to_differ<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
        old.zip(new).is_some_and(|(old, new)| old != new)
    }
    let mut grid = old.grids != new.grids;
    let mut bytes = old.bytes != new.bytes;
    let mut shared = known_to_differ(old.shared, new.shared);
    for [old, new] in rounds.map(|ops| ops.map(Op::work)) {
        bytes |= old.bytes() != new.bytes();
        if let (Some(old), Some(new)) = (old.launch(), new.launch()) {
            grid |= old.grid != new.grid;
            shared |= known_to_differ(old.shared(), new.shared());
        }
    }
    let launches = old.work.launch().zip(new.work.launch());
    let found = [
        (Change::Arguments, kernel == Some(KernelMatch::BaseName)),
        (Change::Grid, grid),
        (
            Change::Block,
            launches.is_some_and(|(old, new)| old.block != new.block),
        ),
        (
            Change::Cluster,
            launches.is_some_and(|(old, new)| old.cluster != new.cluster),
        ),
        (
            Change::Registers,
            launches.is_some_and(|(old, new)| known_to_differ(old.registers, new.registers)),
        ),
        (Change::Shared, shared),
        (Change::Bytes, bytes),
    ];
    found
        .into_iter()
        .filter_map(|(change, is)| is.then_some(change))
        .collect()
}
