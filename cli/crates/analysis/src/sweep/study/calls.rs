//! Each call in each configuration, direct beside replayed.

use launchtrace_model::repeats::Repeat;
use launchtrace_model::{Call, CallTimes, Step};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::compare::phases::PhasePair;
use crate::compare::runs::counterparts;
use crate::compare::support::is_sound;
use crate::compare::{
    AnyChange, Change, Comparison, Diff, DiffBlock, Judgement, Line, Row, Side, Trend,
};
use crate::sweep::ConfigurationId;

/// The calls that stand for each other.
pub struct StudiedCall<'t> {
    /// The distinct ones.
    pub titles: Vec<String>,
    /// One for each configuration that made the call.
    pub entries: Vec<Entry<'t>>,
}

pub struct Entry<'t> {
    pub configuration: ConfigurationId,
    pub baseline: ConfigurationId,
    /// The direct call and the replay. At least one is present.
    pub modes: [Option<Measured<'t>>; 2],
}

/// One call of one configuration, over all its runs.
pub struct Measured<'t> {
    /// From the baseline's call, or from itself if it has no other to be set against.
    pub diff: Diff<'t>,
    pub has_baseline: bool,
    pub times: CallTimes,
    pub change: Option<Judgement>,
    /// Absent if it, or a call that it competes with, has phases.
    pub standing: Option<Standing>,
    /// Its own phases as `new`, if all its runs have the same ones.
    pub phases: Vec<PhasePair>,
    /// The same call in the run that read counters.
    pub counted: Option<Call<'t>>,
}

/// Among the configurations that share a baseline.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It has the shortest span.
    Best,
    /// The runs cannot tell it from the best.
    Tied,
}

/// A step, with its time over all runs.
pub struct Stage<'t> {
    pub step: Step<'t>,
    pub repeats: usize,
    pub change: Option<Judgement>,
}

impl<'t> Measured<'t> {
    pub fn call(&self) -> Call<'t> {
        self.diff.new
    }

    /// Each run's median span.
    pub fn spans(&self) -> Vec<u64> {
        let spans = self.diff.runs[1].iter().filter_map(|call| call.span());
        spans.map(|span| span.median).collect()
    }

    /// The part of the span in which none of its kernels ran.
    pub fn idle_share(&self) -> Option<f64> {
        Some(1.0 - self.times.share_of_span(self.times.busy)?)
    }

    pub fn stages(&self) -> impl Iterator<Item = Stage<'t>> {
        self.diff.judged_blocks().flat_map(move |judged| {
            let DiffBlock { lines, repeats } = judged.block;
            let length = lines.iter().filter(|line| line.new.is_some()).count();
            lines
                .into_iter()
                .zip(judged.times)
                .filter_map(move |(line, change)| {
                    let mut step = line.new?;
                    let rounds = Repeat {
                        start: step.position,
                        length,
                        times: repeats,
                    };
                    let counted = self.counted.map(|call| call.step(rounds));
                    (step.counters, step.direct_counters) = counted
                        .map(|counted| (counted.counters, counted.direct_counters))
                        .unwrap_or_default();
                    Some(Stage {
                        step,
                        repeats,
                        change: change.filter(|_| self.has_baseline),
                    })
                })
        })
    }

    /// Whether it launches other steps than the baseline, in more than their sizes.
    pub fn has_other_steps(&self) -> bool {
        let is_size = |it| matches!(it, AnyChange::Listed(Change::Grid | Change::Bytes));
        let differs = |line: &Line| {
            line.old.is_none() || line.new.is_none() || !line.all_changes().all(is_size)
        };
        self.has_baseline && self.diff.blocks().any(|it| it.lines.iter().any(differs))
    }
}

/// What a side of the comparisons stands for.
pub(super) struct SideOf<'t> {
    pub configuration: ConfigurationId,
    pub baseline: ConfigurationId,
    pub counters: Option<Side<'t>>,
}

/// The comparisons are of the direct calls and of the replays.
pub(super) fn study<'t>(
    comparisons: &[Comparison<'t>; 2],
    sides: &[SideOf<'t>],
) -> Vec<StudiedCall<'t>> {
    let counted = comparisons.each_ref().map(|comparison| {
        let pairs = comparison.sides.iter().zip(sides);
        let pairs = pairs.map(|(side, it)| it.counters.as_ref().map(|it| counterparts(side, it)));
        Vec::from_iter(pairs.map(Option::unwrap_or_default))
    });
    let study = |rows: [Option<&Row<'t>>; 2]| {
        let mut measured = [0, 1].map(|mode| match rows[mode] {
            Some(row) => measure(&comparisons[mode], row, sides, &counted[mode]),
            None => sides.iter().map(|_| None).collect(),
        });
        let entries = sides.iter().enumerate().map(|(at, side)| Entry {
            configuration: side.configuration,
            baseline: side.baseline,
            modes: measured.each_mut().map(|mode| mode[at].take()),
        });
        let mut titles = Vec::new();
        for (_, call) in rows.into_iter().flatten().flat_map(Row::present) {
            titles.extend(Some(call.title()).filter(|title| !titles.contains(title)));
        }
        let entries = entries
            .filter(|it| it.modes.iter().any(Option::is_some))
            .collect();
        StudiedCall { titles, entries }
    };
    beside(comparisons).into_iter().map(study).collect()
}

/// Sets each row of replays beside the first row of direct calls that shares a title with it.
fn beside<'c, 't>([direct, replays]: &'c [Comparison<'t>; 2]) -> Vec<[Option<&'c Row<'t>>; 2]> {
    let launching = |it: &'c Comparison<'t>| it.rows.iter().filter(|row| row.has_kernels());
    let mut pairs = Vec::from_iter(launching(direct).map(|row| [Some(row), None]));
    let mut by_title: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    for (at, row) in Vec::from_iter(launching(direct))
        .into_iter()
        .enumerate()
        .rev()
    {
        row.present()
            .for_each(|(_, call)| by_title.entry(call.title()).or_default().push(at));
    }
    for row in launching(replays) {
        let partner = row.present().find_map(|(_, call)| {
            let waiting = by_title.get_mut(&call.title())?;
            std::iter::from_fn(|| waiting.pop()).find(|&at| pairs[at][1].is_none())
        });
        match partner {
            Some(at) => pairs[at][1] = Some(row),
            None => pairs.push([None, Some(row)]),
        }
    }
    pairs
}

/// The row's call on each side.
fn measure<'t>(
    comparison: &Comparison<'t>,
    row: &Row<'t>,
    sides: &[SideOf<'t>],
    counted: &[FxHashMap<usize, Call<'t>>],
) -> Vec<Option<Measured<'t>>> {
    let measure = |(at, side): (usize, &SideOf)| {
        let baseline = sides.binary_search_by_key(&side.baseline, |it| it.configuration);
        let baseline = baseline
            .ok()
            .filter(|&it| it != at && row.calls[it].is_some());
        let diff = comparison.diff_between(row, [baseline.unwrap_or(at), at])?;
        let mut phases = diff.phases();
        phases.retain(|pair| pair.new.is_some());
        if baseline.is_none() {
            phases
                .iter_mut()
                .for_each(|pair| (pair.old, pair.span) = (None, None));
        }
        Some(Measured {
            phases,
            has_baseline: baseline.is_some(),
            times: comparison.times(at, diff.new),
            change: baseline.and_then(|_| diff.span()),
            standing: None,
            counted: counted[at].get(&diff.new.index()).copied(),
            diff,
        })
    };
    let mut all = Vec::from_iter(sides.iter().enumerate().map(measure));
    let mut groups: FxHashMap<ConfigurationId, Vec<&mut Measured>> = FxHashMap::default();
    for (side, measured) in sides.iter().zip(&mut all) {
        let timed = measured
            .as_mut()
            .filter(|measured| measured.times.span.is_some() && is_sound(&measured.diff.runs[1]));
        groups.entry(side.baseline).or_default().extend(timed);
    }
    let has_a_best =
        |group: &Vec<&mut Measured>| group.len() > 1 && group.iter().all(|it| it.phases.is_empty());
    for mut group in groups.into_values().filter(has_a_best) {
        group.sort_by_key(|it| it.times.span.map(|span| span.median));
        // A lower bound may hide any length, so no other span is known to be the shortest either.
        if group[0].times.span_is_lower_bound() {
            continue;
        }
        let best = group[0].diff.runs[1].clone();
        group[0].standing = Some(Standing::Best);
        for other in &mut group[1..] {
            let judgement = Judgement::of_spans([&best, &other.diff.runs[1]]);
            let is_slower = judgement.is_some_and(|it| it.change.trend == Trend::Slower);
            other.standing = (!is_slower).then_some(Standing::Tied);
        }
    }
    all
}
