//! The steps of a call, with a [`Row`] of measurements for each.
//!
//! An ordinary call has a row for every position. An endless loop cannot, so a call of more than
//! [`Sequence::LONGEST_FLAT`] steps is run-length coded as it is read: all rounds of a repeating
//! block share their rows, and so do equal blocks.

use std::ops::Range;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::row::{Row, Tally};
use super::tallying::{SHARED_OUT, SHARES, Tallying, add_samples, exact_samples};
use crate::align::Runs;
use crate::repeats::{self, Repeat};
use crate::{Id, Placement, Samples, Table, Work};

/// So many instances take less room as they are than tallies would.
const FEW_INSTANCES: u64 = 8;

/// A call saves up steps to share out only once it has had eight times as many. As it goes on it saves
/// up more, to this limit, since each sharing out wakes every core.
const MOST_SHARED_OUT: usize = 1 << 18;
/// The fewest instances that are shared out together, since a wide call's tallies do not fit a cache.
const ADDED_TOGETHER: usize = 16;
/// The rounds of a block that one core sums up.
const ROUNDS_AT_ONCE: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct Sequence {
    rows: Vec<Row>,
    /// Which positions share which rows. Without it, there is a row for each position.
    coding: Option<Box<Coding>>,
    /// The steps of further instances, one instance after another, which are not yet added to `rows`.
    waiting: Vec<Row>,
    /// What has `rows`, from some [`Self::absorb_timed`] until [`Self::settle`].
    tallying: Option<Tallying>,
}

#[derive(Clone, Debug, Default)]
struct Coding {
    /// The number of each step's row.
    runs: Runs<u32>,
    /// How each row is used.
    uses: Vec<Use>,
}

#[derive(Clone, Copy, Debug)]
struct Use {
    first: usize,
    positions: u64,
}

impl Sequence {
    pub const LONGEST_FLAT: usize = 1 << 16;

    pub fn flat(rows: Vec<Row>) -> Self {
        Sequence {
            rows,
            ..Sequence::default()
        }
    }

    /// Moves the sequence out, in no more room than it needs, and leaves room for another like it.
    pub fn take(&mut self) -> Self {
        self.rows.shrink_to_fit();
        std::mem::replace(self, Sequence::flat(Vec::with_capacity(self.rows.len())))
    }

    pub fn into_rows(self) -> Vec<Row> {
        self.rows
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The rows, and those that are waiting to be added to them.
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().chain(&self.waiting)
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.rows.iter_mut()
    }

    pub fn ids_mut(&mut self) -> impl Iterator<Item = (&mut Id<Work>, &mut Id<Placement>)> {
        (self.rows.iter_mut().chain(&mut self.waiting)).map(Row::ids_mut)
    }

    pub fn length(&self) -> usize {
        self.coding
            .as_ref()
            .map_or(self.rows.len(), |coding| coding.runs.len() as usize)
    }

    fn row_number(&self, position: usize) -> usize {
        self.coding
            .as_ref()
            .map_or(position, |coding| coding.runs.get(position as u64) as usize)
    }

    pub fn row_at(&self, position: usize) -> &Row {
        &self.rows[self.row_number(position)]
    }

    /// Something of each step's row. The rounds of a coded block all give the sizes of the first.
    pub fn map<T: Copy + Ord>(&self, pick: impl Fn(&Row) -> T) -> Runs<T> {
        match &self.coding {
            Some(coding) => coding.runs.map(|row| pick(&self.rows[row as usize])),
            None => self.rows.iter().map(pick).collect(),
        }
    }

    /// Covers the steps with the blocks that repeat: those that are coded, and short ones between.
    pub fn repeats(
        &self,
        same: impl Fn(Id<Work>, Id<Work>) -> bool + Copy,
    ) -> impl Iterator<Item = Repeat> {
        self.map(|row| (row.work(), row.placement()))
            .into_runs()
            .into_iter()
            .flat_map(move |run| {
                let (start, length, times) =
                    (run.start as usize, run.block.len(), run.times as usize);
                let coded = (times > 1).then_some(Repeat {
                    start,
                    length,
                    times,
                });
                let uncoded = if times > 1 { 0 } else { length };
                let short = repeats::find(uncoded, move |a, b| {
                    let (a, b) = (run.block[a], run.block[b]);
                    a.1 == b.1 && same(a.0, b.0)
                });
                short
                    .map(move |repeat| Repeat {
                        start: start + repeat.start,
                        ..repeat
                    })
                    .chain(coded)
            })
    }

    /// The position of the first step that shares its row with this one.
    pub fn first_alike(&self, position: usize) -> usize {
        self.first_position(self.row_number(position))
    }

    /// The position of the first step that has this row.
    fn first_position(&self, row: usize) -> usize {
        self.coding
            .as_ref()
            .map_or(row, |coding| coding.uses[row].first)
    }

    /// Adds the measurements of other instances with the same steps.
    pub fn absorb(&mut self, other: &Sequence, works: &Table<Work>) {
        self.settle();
        let exact = exact_samples(self.rows.len());
        for (row, more) in self.rows.iter_mut().zip(&other.rows) {
            row.tally(works).add(more, exact, works);
        }
        if !(self.waiting.is_empty() && other.waiting.is_empty()) {
            add_samples(&mut self.rows, &other.waiting, works);
            add_samples(&mut self.rows, &std::mem::take(&mut self.waiting), works);
        }
    }

    /// Takes the rows of the call's instance of this number, if every kernel of the call so far has a time.
    #[inline]
    pub fn absorb_timed(&mut self, other: &mut Sequence, number: u64, works: &Table<Work>) {
        let width = other.rows.len();
        let is_early = number <= FEW_INSTANCES;
        let so_far = (number as usize).saturating_mul(width);
        let is_busy = width >= SHARES && so_far > 8 * SHARED_OUT;
        if self.coding.is_some() || !(is_early || is_busy) {
            return self.absorb(other, works);
        }
        self.waiting.append(&mut other.rows);
        let enough = (so_far / 64).clamp(SHARED_OUT, MOST_SHARED_OUT);
        if self.waiting.len() >= enough.max(ADDED_TOGETHER * width) && !is_early {
            self.share_out(works);
        }
    }

    fn share_out(&mut self, works: &Table<Work>) {
        let spare = self.settle();
        if Tallying::is_worthwhile(self.waiting.len(), works) {
            let steps = std::mem::replace(&mut self.waiting, spare.unwrap_or_default());
            self.tallying = Some(Tallying::start(
                std::mem::take(&mut self.rows),
                steps,
                works,
            ));
        } else {
            add_samples(&mut self.rows, &self.waiting, works);
            self.waiting.clear();
        }
    }

    /// Waits for the rows if other cores have them, and then gives the room that their steps had.
    #[inline]
    pub fn settle(&mut self) -> Option<Vec<Row>> {
        let [rows, room] = self.tallying.take()?.finish();
        self.rows = rows;
        Some(room)
    }

    /// Makes one untimed instance stand for `count` of them.
    pub fn multiply(&mut self, count: u64, works: &Table<Work>) {
        for row in &mut self.rows {
            let tally = row.tally(works);
            tally.executions *= count;
            tally.untimed *= count;
            tally.skipped *= count;
        }
    }

    /// The step at `rounds.start`, over all rounds of its block. The offset is the first round's.
    pub fn tally(&self, rounds: Repeat, works: &Table<Work>) -> Tally {
        let Some(coding) = &self.coding else {
            return self.tally_flat(rounds, works);
        };
        let mut sum = Tally::new(self.row_at(rounds.start));
        for (row, positions) in self.rows_among(rounds) {
            let (before, used) = ([sum.untimed, sum.skipped], coding.uses[row]);
            match used.first == rounds.start {
                true => sum.add(&self.rows[row], Samples::EXACT, works),
                false => sum.add_without_offset(&self.rows[row], Samples::EXACT, works),
            }
            // A shared row has counted executions at other positions too.
            for (count, before) in [&mut sum.untimed, &mut sum.skipped].into_iter().zip(before) {
                let added = u128::from(*count - before) * u128::from(positions);
                *count = before + added.div_ceil(used.positions.into()) as u64;
            }
        }
        sum
    }

    fn tally_flat(&self, rounds: Repeat, works: &Table<Work>) -> Tally {
        let tally_from = |first: usize, exact: usize| {
            let mut sum = Tally::new(&self.rows[rounds.start]);
            for steps in [&self.rows[..]]
                .into_iter()
                .chain(self.waiting.chunks(self.rows.len()))
            {
                for round in first..rounds.times.min(first + ROUNDS_AT_ONCE) {
                    let row = &steps[rounds.start + round * rounds.length];
                    match round {
                        0 => sum.add(row, exact, works),
                        _ => sum.add_without_offset(row, exact, works),
                    }
                }
            }
            sum
        };
        let mut sum = tally_from(0, Samples::EXACT);
        if rounds.times > ROUNDS_AT_ONCE {
            // Samples that will be added to a histogram need not be kept as they are.
            let is_rounded = sum.time.is_rounded() && sum.gap.is_rounded();
            let exact = if is_rounded { 0 } else { Samples::EXACT };
            let firsts = (ROUNDS_AT_ONCE..rounds.times)
                .into_par_iter()
                .step_by(ROUNDS_AT_ONCE);
            for later in firsts
                .map(|first| tally_from(first, exact))
                .collect::<Vec<_>>()
            {
                sum.add_without_offset(&Row::Many(later.into()), Samples::EXACT, works);
            }
        }
        sum
    }

    /// The distinct rows of that step in all rounds, in order, each with how many rounds share it.
    pub fn rows_among(&self, rounds: Repeat) -> Vec<(usize, u64)> {
        let (position, stride, times) = (rounds.start, rounds.length, rounds.times);
        let Some(coding) = &self.coding else {
            return (0..times).map(|n| (position + n * stride, 1)).collect();
        };
        let mut found: IndexMap<usize, u64> = IndexMap::new();
        let (mut next, end) = (position, position + stride * (times - 1) + 1);
        let runs = coding.runs.runs_from(position as u64).iter();
        for run in runs.take_while(|run| run.start < end as u64) {
            let inside = end
                .min(run.end() as usize)
                .saturating_sub(next)
                .div_ceil(stride);
            // After this many, the positions fall on the same rows again.
            let cycle = (1..=inside)
                .find(|n| (n * stride).is_multiple_of(run.block.len()))
                .unwrap_or(inside);
            for n in 0..cycle {
                let row = run.item((next + n * stride) as u64) as usize;
                *found.entry(row).or_default() += (inside - n).div_ceil(cycle) as u64;
            }
            next += inside * stride;
        }
        found.into_iter().collect()
    }
}

/// Codes the steps of one long instance as they come. Each has a *key*, which is equal for steps
/// that fold. The coding follows from the keys alone, so instances that fold have the same.
#[derive(Debug, Default)]
pub struct LoopBuilder {
    rows: Vec<Row>,
    coding: Coding,
    /// The first row of each distinct block, by its keys.
    blocks: FxHashMap<Vec<u64>, usize>,
    /// The steps that are in no run yet.
    pending: Vec<Row>,
    keys: Vec<u64>,
    /// The keys of the last run's block, while the pending steps may be another round of it.
    looping: Vec<u64>,
    /// The first row of that block.
    looping_row: usize,
}

impl LoopBuilder {
    #[inline]
    pub fn push(&mut self, row: Row, key: u64, works: &Table<Work>) {
        if self.looping.get(self.keys.len()) != Some(&key) {
            self.looping.clear();
        }
        self.pending.push(row);
        self.keys.push(key);
        if self.keys.len() == self.looping.len() {
            self.coding.runs.repeat_last();
            self.add_round(self.looping_row, 0..self.keys.len(), works);
            self.pending.clear();
            self.keys.clear();
        } else if self.keys.len() == Sequence::LONGEST_FLAT {
            self.code_pending(works);
        }
    }

    pub fn finish(mut self, works: &Table<Work>) -> Sequence {
        self.code_stretch(self.keys.len(), works);
        Sequence {
            rows: self.rows,
            coding: Some(Box::new(self.coding)),
            ..Sequence::default()
        }
    }

    /// If the pending steps end in a loop, that becomes the last run, which later steps can extend.
    fn code_pending(&mut self, works: &Table<Work>) {
        // Fewer rounds may be a short loop that happened to be interrupted at even distances.
        let found = repeats::final_loop(&self.keys).filter(|found| found.times >= 4);
        let mut coded = found.map_or(self.keys.len(), |found| found.start);
        self.code_stretch(coded, works);
        if let Some(found) = found {
            self.looping_row = self.add_run(found, works);
            self.looping = self.keys[found.start..][..found.length].to_vec();
            coded += found.length * found.times;
        }
        self.pending.drain(..coded);
        self.keys.drain(..coded);
    }

    /// Codes a stretch of the pending steps, and gives the first row of its block.
    fn add_run(&mut self, repeat: Repeat, works: &Table<Work>) -> usize {
        let round = |number| {
            let start = repeat.start + number * repeat.length;
            start..start + repeat.length
        };
        let known = self.blocks.get(&self.keys[round(0)]).copied();
        let first_row = known.unwrap_or(self.rows.len());
        if known.is_none() {
            self.rows.extend_from_slice(&self.pending[round(0)]);
            self.blocks.insert(self.keys[round(0)].to_vec(), first_row);
            let positions = (self.coding.runs.len() as usize..).take(repeat.length);
            self.coding.uses.extend(positions.map(|first| Use {
                first,
                positions: 1,
            }));
        }
        let rows = (first_row as u32..).take(repeat.length);
        self.coding.runs.push(rows, repeat.times as u64);
        for number in usize::from(known.is_none())..repeat.times {
            self.add_round(first_row, round(number), works);
        }
        first_row
    }

    /// Adds those pending steps to the rows from `first_row` on.
    #[inline]
    fn add_round(&mut self, first_row: usize, steps: Range<usize>, works: &Table<Work>) {
        let exact = exact_samples(self.rows.len());
        for (row, step) in (first_row..).zip(&mut self.pending[steps]) {
            step.forget_offset();
            self.coding.uses[row].positions += 1;
            self.rows[row].tally(works).add(step, exact, works);
        }
    }

    /// Codes the first `count` pending steps by the short blocks that repeat among them.
    fn code_stretch(&mut self, count: usize, works: &Table<Work>) {
        let keys = &self.keys;
        let found: Vec<Repeat> = repeats::find(count, |a, b| keys[a] == keys[b]).collect();
        for repeat in found {
            self.add_run(repeat, works);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::summary::{Sample, Time};

    fn step(work: usize, time: Option<u64>) -> Row {
        Row::One(Sample {
            work: Id::at(work),
            placement: Id::default(),
            time: Time::new(time),
            gap: Time::new(None),
            offset: Time::new(time),
            gap_holds_untimed: false,
            is_skipped: false,
        })
    }

    #[test]
    fn instances_that_wait_are_tallied_like_those_that_do_not() {
        let works = Table::from_iter([Work::Memset { bytes: 1 }]);
        for (width, instances) in [(3, 5), (3, 20), (100, 3500), (20_000, 40)] {
            let instance = |number: u64| {
                let steps = (0..width).map(|at| step(0, Some(at as u64 * 7 + number % 13)));
                Sequence::flat(steps.collect())
            };
            let (mut waited, mut direct) = (instance(1), instance(1));
            for number in 2..=instances {
                waited.absorb_timed(&mut instance(number), number, &works);
                direct.absorb(&instance(number), &works);
            }
            waited.settle();
            let executions = waited.all_rows().map(|row| row.executions());
            assert_eq!(executions.sum::<u64>(), width as u64 * instances);
            for (start, times) in [(0, 1), (width - 1, 1), (1, 2), (0, width)] {
                let rounds = Repeat {
                    start,
                    length: 1,
                    times,
                };
                let [waited, direct] = [&waited, &direct].map(|steps| {
                    let Tally { time, offset, .. } = steps.tally(rounds, &works);
                    [time, offset].map(|all| (all.count(), all.sum(), all.median()))
                });
                assert_eq!(waited, direct);
                assert_eq!(
                    waited.map(|all| all.0),
                    [times as u64 * instances, instances]
                );
            }
        }
    }

    /// Codes untimed steps whose work is their key.
    fn code(keys: &[u64]) -> (Sequence, Table<Work>) {
        let works: Table<Work> = (0..10_000).map(|bytes| Work::Memset { bytes }).collect();
        let mut builder = LoopBuilder::default();
        for &key in keys {
            builder.push(step(key as usize, None), key, &works);
        }
        let sequence = builder.finish(&works);
        assert_eq!(sequence.length(), keys.len());
        let key_at = |position| sequence.row_at(position).work().index() as u64;
        assert!((0..keys.len()).map(key_at).eq(keys.iter().copied()));
        let executions: u64 = sequence.rows().iter().map(Row::executions).sum();
        assert_eq!(executions, keys.len() as u64);
        (sequence, works)
    }

    fn turns(period: u64, count: u64) -> impl Iterator<Item = u64> {
        (0..count).map(move |step| step % period)
    }

    #[test]
    fn a_loop_is_one_run_whatever_its_period() {
        for period in [1, 5, 300, 9000] {
            let keys: Vec<u64> = [9999].into_iter().chain(turns(period, 900_000)).collect();
            let (sequence, _) = code(&keys);
            let runs: Vec<_> = sequence
                .map(Row::work)
                .runs()
                .iter()
                .map(|run| (run.block.len(), run.times as usize))
                .collect();
            let period = period as usize;
            assert_eq!(runs, [(1, 1), (period, 900_000 / period)]);
        }
    }

    #[test]
    fn a_loop_that_is_often_interrupted_needs_no_more_rows() {
        let keys = (0..100).flat_map(|n| turns(5, 8000 + 35 * n).chain([7]));
        let (sequence, _) = code(&keys.collect::<Vec<_>>());
        assert!(sequence.rows().len() < 40 && sequence.map(Row::work).runs().len() < 300);
    }

    #[test]
    fn steps_in_no_order_share_their_rows() {
        let mut rng = fastrand::Rng::with_seed(1);
        let keys: Vec<u64> = (0..100_000).map(|_| rng.u64(..20)).collect();
        assert!(code(&keys).0.rows().len() < 1000);
    }

    #[test]
    fn any_stretch_counts_its_own_executions() {
        let keys = (0..10).flat_map(|_| turns(6, 60_000).chain([7]));
        let (sequence, works) = code(&keys.collect::<Vec<_>>());
        for (start, length, times) in [(3, 1, 1), (0, 6, 10_000), (1, 4, 100_000), (9, 12, 5)] {
            let rounds = Repeat {
                start,
                length,
                times,
            };
            let tally = sequence.tally(rounds, &works);
            assert_eq!(tally.untimed, times as u64);
        }
    }
}
