//! Each call in each configuration, direct beside replayed.

use std::rc::Rc;

use itertools::{Either, Itertools};
use launchtrace_model::repeats::Repeat;
use launchtrace_model::{Call, CallTimes, Mode, Step};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::compare::{
    Change, Comparison, Diff, PairedCalls, PhasePair, PooledCall, SharedSteps, StepPair,
    TimeChange, Trend, span_change,
};
use crate::pairing::Unpaired;
use crate::sweep::plan::ConfigurationId;

pub const MODES: [Mode; 2] = [Mode::Direct, Mode::Replay];

/// The calls that stand for each other.
pub struct StudiedCall<'t> {
    /// The distinct titles.
    pub titles: Vec<String>,
    /// The calls by configuration, each direct one before its replay.
    pub measured: Vec<Measured<'t>>,
}

/// One call of one configuration in one mode, over all its runs.
pub struct Measured<'t> {
    pub configuration: ConfigurationId,
    pub baseline: ConfigurationId,
    pub pooled: Rc<PooledCall<'t>>,
    pub times: CallTimes,
    /// The diff from the baseline's call, if that is another.
    pub diff: Option<Diff<'t>>,
    pub change: Option<TimeChange>,
    /// The call has no standing if it, or a call that it competes with, has phases.
    pub standing: Option<Standing>,
    /// The call's own phases as `new`, each with the baseline's.
    pub phases: Vec<PhasePair>,
    /// The same call in the run that read counters.
    pub counted: Option<Call<'t>>,
    /// The fewest instructions of each stage among the configurations that share its baseline.
    leanest: Rc<FxHashMap<StageKey, u64>>,
}

/// A step's name, and how many steps of that name come before it in its call.
pub type StageKey = (String, usize);

/// A call's place among the configurations that share a baseline.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The call has the shortest span.
    Best,
    /// The runs cannot tell the call from the best.
    Tied,
}

/// A step, with its time over all runs and the counters of the run that read them.
pub struct Stage<'t> {
    pub key: StageKey,
    /// The baseline has the step too, and launches it otherwise or in another time.
    pub differs: bool,
    pub step: Step<'t>,
    pub repeats: usize,
    pub change: Option<TimeChange>,
}

impl<'t> StudiedCall<'t> {
    /// Each configuration that made the call, with its call in each of [`MODES`].
    pub fn by_configuration(
        &self,
    ) -> impl Iterator<Item = (ConfigurationId, [Option<&Measured<'t>>; 2])> {
        let groups = self
            .measured
            .chunk_by(|a, b| a.configuration == b.configuration);
        groups.map(|group| {
            let in_mode = |mode| group.iter().find(|measured| measured.call().mode() == mode);
            (group[0].configuration, MODES.map(in_mode))
        })
    }
}

impl<'t> Measured<'t> {
    pub fn call(&self) -> Call<'t> {
        self.pooled.call
    }

    /// Each run's median span.
    pub fn spans(&self) -> Vec<u64> {
        self.pooled.spans().iter().map(|span| span.median).collect()
    }

    /// The part of the span in which none of the call's kernels ran.
    pub fn idle_share(&self) -> Option<f64> {
        Some(1.0 - self.times.share_of_span(self.times.busy)?)
    }

    pub fn stages(&self) -> impl Iterator<Item = Stage<'t>> {
        let mut shared = SharedSteps::default();
        let blocks = match &self.diff {
            Some(diff) => Either::Left(diff.blocks().map(|block| {
                let own = block.steps.into_iter().filter_map(|pair| {
                    let differs = pair.old.is_some() && pair.differs();
                    Some((pair.new?, pair.time, differs))
                });
                (own.collect_vec(), block.repeats)
            })),
            None => Either::Right(self.call().repeats().map(move |block| {
                let own = self
                    .pooled
                    .steps(block, &mut shared)
                    .map(|pooled| (pooled.step, None, false));
                (own.collect_vec(), block.times)
            })),
        };
        let steps = blocks.flat_map(|(steps, repeats)| {
            let length = steps.len();
            steps.into_iter().map(move |step| (step, length, repeats))
        });
        let mut seen = FxHashMap::<String, usize>::default();
        steps.map(move |((mut step, change, differs), length, repeats)| {
            let name = step.work.name(self.call().trace);
            let earlier = *seen
                .entry(name.clone())
                .and_modify(|count| *count += 1)
                .or_default();
            let key = (name, earlier);
            if let Some(call) = self.counted {
                let counted = call.step(Repeat {
                    start: step.position,
                    length,
                    times: repeats,
                });
                step.counters = counted.counters;
                step.direct_counters = counted.direct_counters;
            }
            if let Some(&leanest) = self.leanest.get(&key) {
                step.set_against(leanest);
            }
            Stage {
                key,
                differs,
                step,
                repeats,
                change,
            }
        })
    }

    /// The diff, if the call's steps differ from the baseline's in more than their sizes.
    pub fn diff_of_steps(&self) -> Option<&Diff<'t>> {
        let is_size = |change: &Change| matches!(change, Change::Grid | Change::Bytes);
        let differs = |pair: &StepPair| {
            pair.old.is_none() || pair.new.is_none() || !pair.changes.iter().all(is_size)
        };
        (self.diff.as_ref())
            .filter(|diff| diff.blocks().any(|block| block.steps.iter().any(differs)))
    }
}

/// What a side of the comparisons stands for.
pub(super) struct Configuration<'t> {
    pub id: ConfigurationId,
    pub baseline: ConfigurationId,
    /// Each call in the run that read counters, by its [`Call::index`] in each of [`MODES`].
    pub counted: [FxHashMap<usize, Call<'t>>; 2],
}

/// `comparisons` has one for each of [`MODES`], whose sides are the `configurations`.
pub(super) fn study<'t>(
    comparisons: &[Comparison<'t>; 2],
    configurations: &[Configuration<'t>],
) -> Vec<StudiedCall<'t>> {
    let study = |modes: Vec<&PairedCalls<'t>>| {
        let titles = modes
            .iter()
            .flat_map(|paired| paired.calls().map(Call::title));
        let measured = modes
            .iter()
            .flat_map(|paired| measure(paired, configurations));
        StudiedCall {
            titles: titles.unique().collect(),
            measured: measured
                .sorted_by_key(|measured| measured.configuration)
                .collect(),
        }
    };
    beside(comparisons).into_iter().map(study).collect()
}

/// Sets replays beside the direct calls that have their title in some configuration or, failing
/// that, in the first that made each.
fn beside<'c, 't>(comparisons: &'c [Comparison<'t>; 2]) -> Vec<Vec<&'c PairedCalls<'t>>> {
    let [direct, replays] = comparisons.each_ref().map(|comparison| {
        let launching = comparison
            .calls
            .iter()
            .filter(|paired| paired.has_kernels());
        launching.enumerate()
    });
    let mut found = Vec::from_iter(direct.clone().map(|(_, paired)| vec![paired]));
    let mut unpaired = Unpaired::new(direct, replays);
    let mut pairs = Vec::new();
    for side in 0..comparisons[0].sides.len() {
        // Calls that this configuration lacks get a key of their own.
        let title = |paired: &PairedCalls| Some(paired.sides[side].as_ref()?.call.title());
        pairs.extend(unpaired.take(|(_, paired)| title(paired).ok_or(&raw const *paired)));
    }
    pairs.extend(unpaired.take(|(_, paired)| paired.baseline().1.call.title()));
    for [(position, _), (_, replay)] in pairs {
        found[position].push(replay);
    }
    let [_, alone] = unpaired.rest();
    found.extend(alone.into_iter().map(|(_, replay)| vec![replay]));
    found
}

/// Sets the call of each configuration against that of its baseline.
fn measure<'t>(
    paired: &PairedCalls<'t>,
    configurations: &[Configuration<'t>],
) -> Vec<Measured<'t>> {
    let measure = |(side, pooled): (usize, &Rc<PooledCall<'t>>)| {
        let Configuration {
            id,
            baseline,
            ref counted,
        } = configurations[side];
        let other = configurations
            .binary_search_by_key(&baseline, |other| other.id)
            .ok();
        let other = other
            .filter(|&other| other != side)
            .and_then(|other| paired.sides[other].as_ref());
        let diff = other.map(|other| Diff::new([other, pooled]));
        let alone = |phase| PhasePair {
            old: None,
            new: Some(phase),
            span: None,
        };
        let mut phases = (diff.as_ref()).map_or_else(
            || pooled.phases().into_iter().map(alone).collect(),
            Diff::phases,
        );
        phases.retain(|pair| pair.new.is_some());
        Measured {
            configuration: id,
            baseline,
            pooled: Rc::clone(pooled),
            times: pooled.times(),
            change: diff.as_ref().and_then(Diff::span),
            diff,
            standing: None,
            phases,
            counted: counted[usize::from(pooled.call.mode() == Mode::Replay)]
                .get(&pooled.call.index())
                .copied(),
            leanest: Rc::default(),
        }
    };
    let mut all = Vec::from_iter(paired.present().map(measure));
    let counted = all
        .iter_mut()
        .filter(|measured| measured.counted.is_some() && measured.pooled.is_sound());
    (counted
        .into_group_map_by(|measured| measured.baseline)
        .into_values())
    .for_each(find_leanest);
    let timed = all
        .iter_mut()
        .filter(|measured| measured.times.span.is_some() && measured.pooled.is_sound());
    timed
        .into_group_map_by(|measured| measured.baseline)
        .into_values()
        .for_each(award_standings);
    all
}

/// Finds the fewest instructions of each stage that several of these calls have.
fn find_leanest(rivals: Vec<&mut Measured<'_>>) {
    let stages = rivals.iter().flat_map(|rival| rival.stages());
    let counts = stages
        .filter_map(|stage| Some((stage.key, stage.step.instructions()?)))
        .into_group_map();
    let shared = counts.into_iter().filter(|(_, counts)| counts.len() > 1);
    let leanest = Rc::new(
        shared
            .filter_map(|(key, counts)| Some((key, counts.into_iter().min()?)))
            .collect(),
    );
    rivals
        .into_iter()
        .for_each(|rival| rival.leanest = Rc::clone(&leanest));
}

/// Finds the best of the calls that share a baseline.
fn award_standings(mut rivals: Vec<&mut Measured<'_>>) {
    rivals.sort_by_key(|rival| rival.times.span.map(|span| span.median));
    let has_phases = rivals.iter().any(|rival| !rival.phases.is_empty());
    let [best, others @ ..] = &mut rivals[..] else {
        return;
    };
    // A lower bound may hide any length, so no other span is known to be the shortest either.
    if others.is_empty() || has_phases || best.times.span_is_lower_bound() {
        return;
    }
    best.standing = Some(Standing::Best);
    for other in others {
        let change = span_change([&best.pooled, &other.pooled]);
        let is_slower = change.is_some_and(|change| change.trend == Trend::Slower);
        other.standing = (!is_slower).then_some(Standing::Tied);
    }
}
