//! The aligned steps of two calls.

use launchtrace_model::align::{Pair, Runs, align_runs};
use launchtrace_model::repeats::{self, Repeat};
use launchtrace_model::{Call, Id, Interner, Shape, Stats, Step};
use serde::Serialize;

use super::changes::{self, AnyChange, AttributeChange, Change};
use super::kernels::{self, KernelIds, KernelMatch, Matches};
use super::phases::{self, PhasePair};
use super::runs::pooled;
use super::time::{Judgement, TimeChange};

/// A step that was removed (only `old`), added (only `new`) or kept.
#[derive(Clone, Debug)]
pub struct Line<'t> {
    pub old: Option<Step<'t>>,
    pub new: Option<Step<'t>>,
    /// This and the fields below are empty unless the step was kept.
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
        self.old.is_none() || self.new.is_none() || self.is_changed() || self.is_retimed()
    }

    pub fn is_changed(&self) -> bool {
        self.all_changes().next().is_some()
    }

    pub fn all_changes(&self) -> impl Iterator<Item = AnyChange> {
        let listed = self.changes.iter().copied().map(AnyChange::Listed);
        listed.chain(self.attribute_changes().map(AnyChange::Attribute))
    }

    pub fn attribute_changes(&self) -> impl Iterator<Item = AttributeChange> {
        let [old, new] = [&self.old, &self.new].map(|step| step.as_ref()?.work.launch());
        let both = old.zip(new).into_iter();
        both.flat_map(|(old, new)| AttributeChange::between(old, new))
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
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Summary {
    pub removed: u64,
    pub added: u64,
    /// Kept, with some [`Change`] or other attributes of its launch.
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

/// The rounds of a repeating block whose sizes are compared one by one. A longer call keeps only
/// their bounds.
const MAX_ROUNDS: usize = 1 << 16;

#[derive(Clone)]
pub struct Diff<'t> {
    pub old: Call<'t>,
    pub new: Call<'t>,
    /// The calls differ too much to be aligned at once, so a shorter diff may exist.
    pub approximate: bool,
    /// The shapes of each line's steps. Lines fold into a repeating block if these agree.
    lines: Runs<Pair<Id<Shape>>>,
    /// Of the old call's kernels.
    matches: Matches,
    /// The old call and the new one, as each run of their sides made them.
    pub runs: [Vec<Call<'t>>; 2],
}

/// A block with the judgement of each line's time.
pub struct JudgedBlock<'t> {
    pub block: DiffBlock<'t>,
    pub times: Vec<Option<Judgement>>,
}

/// A step whose time is that over all runs.
struct PooledStep<'t> {
    step: Step<'t>,
    /// One for each run that timed it.
    times: Vec<Stats>,
}

impl<'t> Diff<'t> {
    pub(super) fn new(
        calls: [Call<'t>; 2],
        runs: [Vec<Call<'t>>; 2],
        ids: [&KernelIds; 2],
    ) -> Self {
        let matches = kernels::matches(calls, ids);
        let mut shapes = [Interner::default(), Interner::default()];
        let steps = [0, 1].map(|side| {
            let works = &calls[side].trace.works;
            Runs::of(calls[side]).map(|work| shapes[side].id(works[work].shape()))
        });
        let tokens = [0, 1].map(|side| {
            let level = |kernel| *matches[side].get(&kernel).unwrap_or(&KernelMatch::FullName);
            let shapes = shapes[side].table.values().iter();
            Vec::from_iter(shapes.map(|&shape| ids[side].token(shape, level)))
        });
        let paired = align_runs(steps.each_ref(), |side, shape| tokens[side][shape.index()]);
        let ([old, new], [matches, _]) = (calls, matches);
        Diff {
            old,
            new,
            approximate: paired.approximate,
            lines: paired.pairs,
            matches,
            runs,
        }
    }

    /// The lines in order, with each run of a repeating block given once. Each block is computed
    /// as it is asked for.
    pub fn blocks(&self) -> impl Iterator<Item = DiffBlock<'t>> {
        self.judged_blocks().map(|judged| judged.block)
    }

    pub fn judged_blocks(&self) -> impl Iterator<Item = JudgedBlock<'t>> {
        let blocks = self.lines.runs().iter().flat_map(|run| {
            let (lines, times) = (&run.block[..], run.times as usize);
            let unfolded = if times == 1 { lines.len() } else { 0 };
            let found = repeats::find(unfolded, move |a, b| lines[a] == lines[b]);
            let found = found.map(move |it| (&lines[it.start..][..it.length], it.times));
            found.chain((times > 1).then_some((lines, times)))
        });
        let (mut starts, is_mixed_unlike) = ([0, 0], phases::are_mixed_unlike(&self.phases()));
        let is_sound = self.runs.iter().all(|runs| super::support::is_sound(runs));
        blocks.map(move |(lines, times)| {
            let parts = [0, 1].map(|side| {
                let length = lines.iter().filter(|line| line[side].is_some()).count();
                let start = starts[side];
                starts[side] += length * times;
                Repeat {
                    start,
                    length,
                    times,
                }
            });
            let mut steps = [0, 1].map(|side| self.steps(side, parts[side]));
            let line = |shapes: &Pair<Id<Shape>>| {
                let [old, new] = [0, 1].map(|side| shapes[side].and_then(|_| steps[side].next()));
                let both = old.as_ref().zip(new.as_ref());
                let both = both.filter(|(old, _)| is_sound && !old.step.work.is_sync());
                let time = both.and_then(|(old, new)| match is_mixed_unlike {
                    true => Judgement::of(old.step.time.as_slice(), new.step.time.as_slice()),
                    false => Judgement::of(&old.times, &new.times),
                });
                let mut line = self.line(old.map(|it| it.step), new.map(|it| it.step), parts);
                line.time = time.map(|it| it.change);
                (line, time)
            };
            let repeats = times;
            let (lines, times) = lines.iter().map(line).unzip();
            let block = DiffBlock { lines, repeats };
            JudgedBlock { block, times }
        })
    }

    /// One side's steps in a block.
    fn steps(&self, side: usize, part: Repeat) -> impl Iterator<Item = PooledStep<'t>> + use<'t> {
        let shown = [self.old, self.new][side];
        let others = self.runs[side].iter();
        let others = others.filter(|it| !std::ptr::eq(it.trace, shown.trace));
        let others = Vec::from_iter(others.map(|call| call.block(part).steps));
        let steps = shown.block(part).steps.into_iter().enumerate();
        steps.map(move |(at, mut step)| {
            let times = others.iter().map(|steps| steps[at].time);
            let times = Vec::from_iter(times.chain([step.time]).flatten());
            step.time = pooled(&times);
            PooledStep { step, times }
        })
    }

    pub fn span(&self) -> Option<Judgement> {
        Judgement::of_spans([&self.runs[0], &self.runs[1]])
    }

    pub fn phases(&self) -> Vec<PhasePair> {
        phases::pair([&self.runs[0], &self.runs[1]])
    }

    /// Goes through all the blocks.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary {
            span: self.span().map(|it| it.change),
            ..Summary::default()
        };
        for block in self.blocks() {
            let count = |is: fn(&Line) -> bool| {
                (block.lines.iter().filter(|line| is(line)).count() * block.repeats) as u64
            };
            summary.removed += count(|line| line.new.is_none());
            summary.added += count(|line| line.old.is_none());
            summary.changed += count(|line| line.is_changed());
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
            let in_round = |round: usize| {
                let work = |call: Call<'t>, position| &call.trace.works[call.work_at(position)];
                [
                    work(self.old, old.position + round * parts[0].length),
                    work(self.new, new.position + round * parts[1].length),
                ]
            };
            // The bounds of a repeated step can agree while its rounds do not.
            let rounds = if parts[0].times > 1 {
                parts[0].times.min(MAX_ROUNDS)
            } else {
                0
            };
            line.changes = changes::between(old, new, line.kernel_match, (0..rounds).map(in_round));
        }
        line
    }
}
