//! The aligned steps of two calls.

use std::rc::Rc;

use launchtrace_model::align::{Pair, Runs, align_runs};
use launchtrace_model::repeats::{self, Repeat};
use launchtrace_model::{Call, Id, Interner, Placement, Shape, Step};
use serde::Serialize;

use super::changes::{self, Change};
use super::kernels::{KernelMatch, Matches};
use super::placement::{Moved, Placements};
use super::pooled::{PooledCall, PooledStep, SharedSteps};
use super::span::{self, PhasePair};
use super::time::TimeChange;
use super::usage::{self, UsageChange};

/// The rounds of a repeating block whose sizes are compared one by one. A longer call keeps only
/// their bounds.
const MAX_ROUNDS: usize = 1 << 16;

/// A step that was removed (only `old`), added (only `new`) or kept. Only a kept step has changes.
#[derive(Default)]
pub struct StepPair<'t> {
    pub old: Option<Step<'t>>,
    pub new: Option<Step<'t>>,
    pub changes: Vec<Change>,
    /// The change in time. A host wait has none, since its length follows from the work before it.
    pub time: Option<TimeChange>,
    pub kernel_match: Option<KernelMatch>,
    pub moved: Moved,
}

impl StepPair<'_> {
    pub fn is_retimed(&self) -> bool {
        self.time.is_some_and(TimeChange::is_beyond_spread)
    }

    pub fn differs(&self) -> bool {
        self.old.is_none() || self.new.is_none() || !self.changes.is_empty() || self.is_retimed()
    }
}

/// Steps that follow each other `repeats` times, summarised over all of those.
pub struct DiffBlock<'t> {
    pub steps: Vec<StepPair<'t>>,
    pub repeats: usize,
}

/// A diff in figures. Steps are counted with their repeats.
#[derive(Default, Serialize)]
pub struct DiffSummary {
    pub removed: u64,
    pub added: u64,
    /// The kept steps with some [`Change`].
    pub changed: u64,
    /// The kept steps whose time moved beyond the spread.
    pub retimed: u64,
    /// One call was made more often than the other, in the same mode.
    pub count_differs: bool,
    pub usage: Vec<UsageChange>,
    pub span: Option<TimeChange>,
    #[serde(rename = "span_parts_ns")]
    pub span_parts: Option<span::SpanParts>,
    /// The phases of both calls, if either has any.
    pub phases: Option<Vec<PhasePair>>,
    /// The calls differ too much to be aligned at once, so a shorter diff may exist.
    pub approximate: bool,
}

impl DiffSummary {
    pub fn launches_differ(&self) -> bool {
        self.removed + self.added + self.changed > 0
    }

    pub fn has_lone_phases(&self) -> bool {
        self.phases.iter().flatten().any(PhasePair::is_lone)
    }

    pub fn differs(&self) -> bool {
        self.launches_differ()
            || !self.usage.is_empty()
            || self.retimed > 0
            || self.span.is_some_and(TimeChange::is_beyond_spread)
            || self.has_lone_phases()
    }
}

/// The blocks of a diff that a table has room for.
#[derive(Default)]
pub struct Excerpt<'t> {
    /// Each block, after the number of agreeing steps that are left out before it.
    pub blocks: Vec<(usize, DiffBlock<'t>)>,
    /// The agreeing steps that are left out after the last block.
    pub skipped_after: usize,
    pub only_differences: bool,
    /// More steps that differ follow.
    pub is_cut: bool,
}

#[derive(Clone)]
pub struct Diff<'t> {
    /// The old call and the new one.
    pub sides: [Rc<PooledCall<'t>>; 2],
    approximate: bool,
    pairs: Runs<Pair<Outline>>,
    matches: Matches,
    placements: Placements,
}

/// What the steps of a repeating block agree in from round to round.
type Outline = (Id<Shape>, Id<Placement>);

impl<'t> Diff<'t> {
    pub fn new(sides: [&Rc<PooledCall<'t>>; 2]) -> Self {
        let calls = sides.map(|side| side.call);
        let matches = Matches::new(calls, sides.map(|side| &*side.kernels));
        let mut shapes = [Interner::<_>::default(), Interner::<_>::default()];
        let steps = [0, 1].map(|side| {
            let works = &calls[side].trace.works;
            let steps = calls[side].placed_works();
            steps.map(|(work, placement)| (shapes[side].id(works[work].shape()), placement))
        });
        let aligned = align_runs(steps.each_ref(), |side, (shape, _)| {
            matches.token(side, shapes[side].table[shape])
        });
        Diff {
            sides: sides.map(Rc::clone),
            approximate: aligned.approximate,
            placements: Placements::new(calls, &aligned.pairs),
            pairs: aligned.pairs,
            matches,
        }
    }

    pub fn calls(&self) -> [Call<'t>; 2] {
        self.pooled().map(|side| side.call)
    }

    fn pooled(&self) -> [&PooledCall<'t>; 2] {
        self.sides.each_ref().map(|side| &**side)
    }

    pub fn span(&self) -> Option<TimeChange> {
        span::span_change(self.pooled())
    }

    pub fn span_parts(&self) -> Option<span::SpanParts> {
        span::span_parts(self.pooled())
    }

    pub fn phases(&self) -> Vec<PhasePair> {
        span::pair_phases(self.pooled())
    }

    /// The steps in order, with each run of a repeating block given once. Each block is computed
    /// as it is asked for.
    pub fn blocks(&self) -> impl Iterator<Item = DiffBlock<'t>> {
        let blocks = self.pairs.runs().iter().flat_map(|run| {
            let (pairs, times) = (&run.block[..], run.times as usize);
            let unfolded = if times == 1 { pairs.len() } else { 0 };
            let found = repeats::find(unfolded, move |a, b| pairs[a] == pairs[b]);
            let found =
                found.map(move |repeat| (&pairs[repeat.start..][..repeat.length], repeat.times));
            found.chain((times > 1).then_some((pairs, times)))
        });
        let is_sound = self.sides.iter().all(|side| side.is_sound());
        let are_mixed_unlike = span::are_mixed_unlike(&self.phases());
        let time = move |old: &PooledStep, new: &PooledStep| match are_mixed_unlike {
            _ if !is_sound || old.step.work.is_sync() => None,
            true => TimeChange::of(old.step.time.as_slice(), new.step.time.as_slice()),
            false => TimeChange::of(&old.times, &new.times),
        };
        let (mut starts, mut shared) = ([0, 0], <[SharedSteps; 2]>::default());
        blocks.map(move |(pairs, times)| {
            let parts = [0, 1].map(|side| {
                let length = pairs.iter().filter(|pair| pair[side].is_some()).count();
                let start = starts[side];
                starts[side] += length * times;
                Repeat {
                    start,
                    length,
                    times,
                }
            });
            let mut steps = [0, 1].map(|side| {
                Vec::from_iter(self.sides[side].steps(parts[side], &mut shared[side])).into_iter()
            });
            let pair = |shapes: &Pair<Outline>| match [0, 1]
                .map(|side| shapes[side].and_then(|_| steps[side].next()))
            {
                [Some(old), Some(new)] => self.kept(time(&old, &new), [old.step, new.step], parts),
                [old, new] => StepPair {
                    old: old.map(|pooled| pooled.step),
                    new: new.map(|pooled| pooled.step),
                    ..StepPair::default()
                },
            };
            DiffBlock {
                steps: pairs.iter().map(pair).collect(),
                repeats: times,
            }
        })
    }

    /// Compares a step that both calls have. `parts` are the two calls' stretches in its block.
    fn kept(
        &self,
        time: Option<TimeChange>,
        mut steps: [Step<'t>; 2],
        parts: [Repeat; 2],
    ) -> StepPair<'t> {
        let kernel_match = self.matches.level(steps[0].work.shape());
        let calls = self.calls();
        let in_round = |round: usize| {
            [0, 1].map(|side| {
                let work = calls[side].work_at(steps[side].position + round * parts[side].length);
                &calls[side].trace.works[work]
            })
        };
        let rounds = (0..parts[0].times.min(MAX_ROUNDS)).filter(|_| parts[0].times > 1);
        let moved = self.placements.compare(&steps);
        let changes = changes::between(
            &steps[0],
            &steps[1],
            kernel_match,
            &moved,
            rounds.map(in_round),
        );
        let [old, new] = steps.each_ref().map(Step::instructions);
        if let Some((old, new)) = old
            .zip(new)
            .filter(|_| !changes.contains(&Change::Arguments))
        {
            steps
                .iter_mut()
                .for_each(|step| step.set_against(old.min(new)));
        }
        let [old, new] = steps.map(Some);
        StepPair {
            old,
            new,
            changes,
            time,
            kernel_match,
            moved,
        }
    }

    /// Counts the steps of all the blocks.
    pub fn summary(&self) -> DiffSummary {
        let [old, new] = self.calls();
        let mut summary = DiffSummary {
            count_differs: old.mode() == new.mode() && old.count() != new.count(),
            usage: usage::changes([old, new]),
            span: self.span(),
            span_parts: self.span_parts(),
            phases: Some(self.phases()).filter(|pairs| !pairs.is_empty()),
            approximate: self.approximate,
            ..DiffSummary::default()
        };
        for DiffBlock { steps, repeats } in self.blocks() {
            let count = |is: fn(&StepPair) -> bool| {
                (steps.iter().filter(|pair| is(pair)).count() * repeats) as u64
            };
            summary.removed += count(|pair| pair.new.is_none());
            summary.added += count(|pair| pair.old.is_none());
            summary.changed += count(|pair| !pair.changes.is_empty());
            summary.retimed += count(|pair| pair.is_retimed());
        }
        summary
    }

    /// The whole diff if it takes about `limit` rows at most, and otherwise the first blocks that differ.
    pub fn excerpt(&self, limit: usize) -> Excerpt<'t> {
        let select = |only_differences: bool| {
            let mut excerpt = Excerpt {
                only_differences,
                ..Excerpt::default()
            };
            let mut room = limit;
            for block in self.blocks() {
                if only_differences && !block.steps.iter().any(StepPair::differs) {
                    excerpt.skipped_after += block.steps.len() * block.repeats;
                } else if room == 0 {
                    excerpt.is_cut = true;
                    break;
                } else {
                    // A block's bracket must close, so one that starts in time is kept whole.
                    room = room.saturating_sub(block.steps.len());
                    excerpt
                        .blocks
                        .push((std::mem::take(&mut excerpt.skipped_after), block));
                }
            }
            excerpt
        };
        Some(select(false))
            .filter(|whole| !whole.is_cut)
            .unwrap_or_else(|| select(true))
    }
}
