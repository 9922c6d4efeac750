//! The steps of a call, with a [`Row`] of measurements for each.
//!
//! An ordinary call has a row for every position. An endless loop cannot, so a call of more than
//! [`Sequence::LONGEST_FLAT`] steps is run-length coded as it is read: all rounds of a repeating
//! block share their rows, and so do equal blocks.

use rustc_hash::FxHashMap;

use super::{Row, Tally};
use crate::repeats::{self, Repeat};
use crate::{Samples, Table, Work};

/// Samples of one kind that the rows of a call may keep exactly between them.
const EXACT_IN_A_CALL: usize = 1024 * Samples::EXACT;

#[derive(Clone, Debug, Default)]
pub struct Sequence {
    rows: Vec<Row>,
    /// Absent if there is a row for each position.
    coding: Option<Box<Coding>>,
}

#[derive(Clone, Debug, Default)]
struct Coding {
    runs: Vec<Run>,
    /// The rows of each run's steps, one run after another.
    members: Vec<u32>,
    /// For each row, the position of its first step, and how many positions share it.
    uses: Vec<Use>,
}

#[derive(Clone, Copy, Debug)]
struct Use {
    first: usize,
    positions: u64,
}

/// The steps from `start` on are a block of `length`, `times` over.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub start: usize,
    pub length: usize,
    pub times: usize,
    first_member: usize,
}

impl Run {
    fn end(self) -> usize {
        self.start + self.length * self.times
    }

    pub fn repeat(self) -> Repeat {
        Repeat {
            start: self.start,
            length: self.length,
            times: self.times,
        }
    }
}

impl Sequence {
    pub const LONGEST_FLAT: usize = 1 << 16;

    pub fn flat(rows: Vec<Row>) -> Self {
        Sequence { rows, coding: None }
    }

    pub fn into_rows(self) -> Vec<Row> {
        self.rows
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn rows_mut(&mut self) -> &mut [Row] {
        &mut self.rows
    }

    pub fn length(&self) -> usize {
        let last = self.coding.as_ref().and_then(|coding| coding.runs.last());
        last.map_or(self.rows.len(), |run| run.end())
    }

    pub fn runs(&self) -> impl Iterator<Item = Run> {
        self.runs_from(0)
    }

    /// The run that holds `position`, and those after it.
    fn runs_from(&self, position: usize) -> impl Iterator<Item = Run> {
        let coded = self.coding.as_ref().map_or(&[][..], |coding| &coding.runs);
        let flat = self.coding.is_none().then_some(Run {
            start: 0,
            length: self.rows.len(),
            times: 1,
            first_member: 0,
        });
        let first = coded.partition_point(|run| run.end() <= position);
        flat.into_iter().chain(coded[first..].iter().copied())
    }

    fn index_in(&self, run: Run, offset: usize) -> usize {
        match &self.coding {
            Some(coding) => coding.members[run.first_member + offset % run.length] as usize,
            None => offset,
        }
    }

    pub fn row_in(&self, run: Run, offset: usize) -> &Row {
        &self.rows[self.index_in(run, offset)]
    }

    /// Of one round.
    pub fn rows_of(&self, run: Run) -> impl Iterator<Item = &Row> {
        (0..run.length).map(move |offset| self.row_in(run, offset))
    }

    pub fn row_at(&self, position: usize) -> &Row {
        let run = self.runs_from(position).next();
        let run = run.expect("the position is that of a step");
        self.row_in(run, position - run.start)
    }

    /// The position of the first step that shares its row with this one.
    pub fn first_alike(&self, position: usize) -> usize {
        let run = self.runs_from(position).next();
        run.map_or(position, |run| {
            self.first_position(self.index_in(run, position - run.start))
        })
    }

    /// The position of the first step that has this row.
    pub fn first_position(&self, row: usize) -> usize {
        self.coding.as_ref().map_or(row, |it| it.uses[row].first)
    }

    /// Adds the measurements of other instances with the same steps.
    #[inline]
    pub fn absorb(&mut self, other: &Sequence, works: &Table<Work>) {
        let exact = exact_samples(self.rows.len());
        for (row, more) in self.rows.iter_mut().zip(&other.rows) {
            row.tally(works).add(more, exact, works);
        }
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

    /// The step at `position` together with those `stride` apart from it, `times` in all. The offset
    /// is that of `position` alone.
    pub fn tally(
        &self,
        position: usize,
        stride: usize,
        times: usize,
        works: &Table<Work>,
    ) -> Tally {
        let mut sum = Tally::new(self.row_at(position).work());
        let mut offset = Samples::default();
        for (row, positions) in self.rows_among(position, stride, times) {
            let before = [sum.untimed, sum.skipped];
            sum.add(&self.rows[row], Samples::EXACT, works);
            if let Some(coding) = &self.coding {
                // A shared row has counted executions at other positions too.
                for (count, before) in [&mut sum.untimed, &mut sum.skipped].into_iter().zip(before)
                {
                    let added = u128::from(*count - before) * u128::from(positions);
                    *count = before + added.div_ceil(coding.uses[row].positions.into()) as u64;
                }
            }
            let added = std::mem::take(&mut sum.offset);
            if self.first_position(row) == position {
                offset = added;
            }
        }
        Tally { offset, ..sum }
    }

    /// The distinct rows of those positions, in order, each with how many of them share it.
    fn rows_among(&self, position: usize, stride: usize, times: usize) -> Vec<(usize, u64)> {
        if self.coding.is_none() {
            return (0..times).map(|n| (position + n * stride, 1)).collect();
        }
        let (mut found, mut places) = (Vec::new(), FxHashMap::default());
        let (mut next, end) = (position, position + stride * (times - 1) + 1);
        for run in self.runs_from(position).take_while(|run| run.start < end) {
            let inside = run.end().min(end).saturating_sub(next).div_ceil(stride);
            // After this many, the positions fall on the same rows again.
            let cycle = (1..=inside)
                .find(|n| (n * stride).is_multiple_of(run.length))
                .unwrap_or(inside);
            for n in 0..cycle {
                let row = self.index_in(run, next + n * stride - run.start);
                let place = *places.entry(row).or_insert_with(|| {
                    found.push((row, 0));
                    found.len() - 1
                });
                found[place].1 += (inside - n).div_ceil(cycle) as u64;
            }
            next += inside * stride;
        }
        found
    }
}

/// How many samples each of so many rows may keep exactly.
fn exact_samples(rows: usize) -> usize {
    if rows <= 1024 {
        Samples::EXACT
    } else {
        EXACT_IN_A_CALL / rows
    }
}

/// Codes the steps of one long instance as they come. Each has a *key*, which is equal for steps
/// that fold. The coding follows from the keys alone, so instances that fold have the same.
#[derive(Debug, Default)]
pub struct LoopBuilder {
    rows: Vec<Row>,
    coding: Coding,
    /// The first row of each distinct block, by its keys.
    blocks: FxHashMap<Vec<u64>, u32>,
    /// The steps that are in no run yet.
    pending: Vec<Row>,
    keys: Vec<u64>,
    /// The keys of the last run's block, while the pending steps may be another round of it.
    looping: Vec<u64>,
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
            self.add_round(0, works);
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
        }
    }

    /// If the pending steps end in a loop, that becomes the last run, which later steps can extend.
    fn code_pending(&mut self, works: &Table<Work>) {
        let count = self.keys.len();
        let length = repeats::period(&self.keys[count / 2..]);
        let mut coded = count;
        let breaks = |&at: &usize| self.keys[at] != self.keys[at + length];
        let start = (0..count - length).rfind(breaks).map_or(0, |at| at + 1);
        let times = (count - start) / length;
        // Fewer rounds may be a short loop that happened to be interrupted at even distances.
        if times >= 4 {
            self.code_stretch(start, works);
            let repeat = Repeat {
                start,
                length,
                times,
            };
            self.add_run(repeat, works);
            self.looping = self.keys[start..start + length].to_vec();
            coded = start + length * times;
        } else {
            self.code_stretch(count, works);
        }
        self.pending.drain(..coded);
        self.keys.drain(..coded);
    }

    /// Codes the first `count` pending steps by the short blocks that repeat among them.
    fn code_stretch(&mut self, count: usize, works: &Table<Work>) {
        let keys = &self.keys;
        let found: Vec<Repeat> = repeats::find(count, |a, b| keys[a] == keys[b]).collect();
        for repeat in found {
            self.add_run(repeat, works);
        }
    }

    /// `repeat` is a stretch of the pending steps.
    fn add_run(&mut self, repeat: Repeat, works: &Table<Work>) {
        let block = repeat.start..repeat.start + repeat.length;
        let start = self.coding.runs.last().map_or(0, |run| run.end());
        let known = self.blocks.get(&self.keys[block.clone()]).copied();
        let first_row = known.unwrap_or(self.rows.len() as u32);
        self.coding.runs.push(Run {
            start,
            length: repeat.length,
            times: usize::from(known.is_none()),
            first_member: self.coding.members.len(),
        });
        let rows = first_row..first_row + repeat.length as u32;
        self.coding.members.extend(rows);
        if known.is_none() {
            self.rows.extend_from_slice(&self.pending[block.clone()]);
            self.blocks.insert(self.keys[block].to_vec(), first_row);
            let uses = (start..start + repeat.length).map(|first| Use {
                first,
                positions: 1,
            });
            self.coding.uses.extend(uses);
        }
        for round in usize::from(known.is_none())..repeat.times {
            self.add_round(repeat.start + round * repeat.length, works);
        }
        // Steps that do not repeat are one run together.
        if let [.., before, last] = &mut self.coding.runs[..]
            && (before.times, last.times) == (1, 1)
        {
            before.length += last.length;
            self.coding.runs.pop();
        }
    }

    /// Takes the pending steps from `start` on as one more round of the last run.
    #[inline]
    fn add_round(&mut self, start: usize, works: &Table<Work>) {
        let run = self.coding.runs.last_mut().expect("a run has been added");
        let exact = exact_samples(self.rows.len());
        run.times += 1;
        let members = &self.coding.members[run.first_member..];
        for (&member, step) in members.iter().zip(&mut self.pending[start..]) {
            step.forget_offset();
            self.coding.uses[member as usize].positions += 1;
            let row = &mut self.rows[member as usize];
            row.tally(works).add(step, exact, works);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Id;
    use crate::summary::{Sample, Time};

    /// Codes untimed steps whose work is their key.
    fn code(keys: &[u64]) -> (Sequence, Table<Work>) {
        let works: Table<Work> = (0..10_000).map(|bytes| Work::Memset { bytes }).collect();
        let mut builder = LoopBuilder::default();
        for &key in keys {
            let sample = Sample {
                work: Id::at(key as usize),
                time: Time::new(None),
                gap: Time::new(None),
                offset: Time::new(None),
                gap_holds_untimed: false,
                is_skipped: false,
            };
            builder.push(Row::One(sample), key, &works);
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
            let runs: Vec<_> = sequence.runs().map(|run| (run.length, run.times)).collect();
            let period = period as usize;
            assert_eq!(runs, [(1, 1), (period, 900_000 / period)]);
        }
    }

    #[test]
    fn a_loop_that_is_often_interrupted_needs_no_more_rows() {
        let keys = (0..100).flat_map(|n| turns(5, 8000 + 35 * n).chain([7]));
        let (sequence, _) = code(&keys.collect::<Vec<_>>());
        assert!(sequence.rows().len() < 40 && sequence.runs().count() < 300);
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
        for (position, stride, times) in [(3, 1, 1), (0, 6, 10_000), (1, 4, 100_000), (9, 12, 5)] {
            let tally = sequence.tally(position, stride, times, &works);
            assert_eq!(tally.untimed, times as u64);
        }
    }
}
