//! A sequence that holds each repeating block once, so that a long loop takes no room.

use std::cmp::Ordering;
use std::ops::Range;

/// A block of items, `times` over.
#[derive(Clone, Debug)]
pub struct Run<T> {
    /// The position of its first item in the whole sequence.
    pub start: u64,
    pub block: Vec<T>,
    pub times: u64,
}

/// Two of these are equal if their items are, however those are folded.
#[derive(Clone, Debug)]
pub struct Runs<T>(Vec<Run<T>>);

impl<T: Copy> Run<T> {
    pub fn end(&self) -> u64 {
        self.start + self.block.len() as u64 * self.times
    }

    pub fn item(&self, position: u64) -> T {
        self.block[((position - self.start) % self.block.len() as u64) as usize]
    }

    /// The items from `position` on, as if the run never ended.
    fn items_from(&self, position: u64) -> impl Iterator<Item = &T> {
        let offset = (position - self.start) % self.block.len() as u64;
        self.block.iter().cycle().skip(offset as usize)
    }
}

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Runs(Vec::new())
    }
}

impl<T: Copy + Ord> Runs<T> {
    pub fn push(&mut self, block: impl IntoIterator<Item = T>, times: u64) {
        let start = self.len();
        match self.0.last_mut() {
            Some(last) if last.times == 1 && times == 1 => last.block.extend(block),
            _ => {
                let block = Vec::from_iter(block);
                if !block.is_empty() && times > 0 {
                    self.0.push(Run {
                        start,
                        block,
                        times,
                    });
                }
            }
        }
    }

    pub fn runs(&self) -> &[Run<T>] {
        &self.0
    }

    pub fn into_runs(self) -> Vec<Run<T>> {
        self.0
    }

    pub fn len(&self) -> u64 {
        self.0.last().map_or(0, Run::end)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a round to the last run.
    #[inline]
    pub fn repeat_last(&mut self) {
        self.0.last_mut().expect("there is a run").times += 1;
    }

    /// The run that holds `position`, and those after it.
    pub(crate) fn runs_from(&self, position: u64) -> &[Run<T>] {
        &self.0[self.0.partition_point(|run| run.end() <= position)..]
    }

    fn run_at(&self, position: u64) -> &Run<T> {
        &self.runs_from(position)[0]
    }

    pub fn get(&self, position: u64) -> T {
        self.run_at(position).item(position)
    }

    /// The items at these positions, unfolded.
    pub fn slice(&self, positions: Range<u64>) -> Vec<T> {
        positions.map(|position| self.get(position)).collect()
    }

    /// Each item of each block, with the number of times that it stands for.
    pub fn weighted(&self) -> impl Iterator<Item = (T, u64)> + Clone {
        let runs = self.0.iter();
        runs.flat_map(|run| run.block.iter().map(|&item| (item, run.times)))
    }

    pub fn map<U: Copy + Ord>(&self, mut convert: impl FnMut(T) -> U) -> Runs<U> {
        let mut mapped = Runs::default();
        for run in &self.0 {
            mapped.push(run.block.iter().map(|&item| convert(item)), run.times);
        }
        mapped
    }

    /// How many items agree at the start. The time does not grow with the number of repeats.
    fn common_prefix(&self, other: &Self) -> u64 {
        let (mut at, end) = (0, self.len().min(other.len()));
        while at < end {
            let (ours, theirs) = (self.run_at(at), other.run_at(at));
            let until = ours.end().min(theirs.end());
            // Two periodic sequences that agree for the sum of their periods agree for ever.
            let enough = until.min(at + (ours.block.len() + theirs.block.len()) as u64);
            let pairs = ours.items_from(at).zip(theirs.items_from(at));
            if let Some((first, _)) = (at..enough).zip(pairs).find(|(_, (a, b))| a != b) {
                return first;
            }
            at = until;
        }
        end
    }

    /// The items at the same positions of two sequences. A pair that only repeats is not given again.
    pub fn aligned<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = [T; 2]> + 'a {
        let starts = self.0.iter().chain(&other.0).map(|run| run.start);
        let end = self.len().min(other.len());
        starts.filter(move |&at| at < end).flat_map(move |at| {
            let (ours, theirs) = (self.run_at(at), other.run_at(at));
            let period = (ours.block.len() as u64).saturating_mul(theirs.block.len() as u64);
            let until = ours.end().min(theirs.end()).min(at.saturating_add(period));
            (at..until).map(move |at| [ours.item(at), theirs.item(at)])
        })
    }

    /// Shorter sequences come first, and then the first items that differ decide.
    pub fn cmp_by(&self, other: &Self, order: impl Fn(T, T) -> Ordering) -> Ordering {
        self.len().cmp(&other.len()).then_with(|| {
            let at = self.common_prefix(other);
            if at == self.len() {
                Ordering::Equal
            } else {
                order(self.get(at), other.get(at))
            }
        })
    }

    /// How often the `length` items before `position` are known to follow again from there.
    pub(super) fn further_rounds(&self, position: u64, length: u64) -> u64 {
        let run = self.run_at(position - length);
        let is_whole_rounds = length.is_multiple_of(run.block.len() as u64);
        run.end().saturating_sub(position) / length * u64::from(is_whole_rounds)
    }

    fn reversed(&self) -> Self {
        let mut reversed = Runs::default();
        for run in self.0.iter().rev() {
            reversed.push(run.block.iter().rev().copied(), run.times);
        }
        reversed
    }

    /// How many items agree at the start, and how many of the rest agree at the end.
    pub fn common_ends(&self, other: &Self) -> (u64, u64) {
        let prefix = self.common_prefix(other);
        let rest = self.len().min(other.len()) - prefix;
        let suffix = self.reversed().common_prefix(&other.reversed());
        (prefix, suffix.min(rest))
    }
}

impl<T: Copy + Ord> FromIterator<T> for Runs<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut runs = Runs::default();
        runs.push(items, 1);
        runs
    }
}

impl<T: Copy + Ord> Ord for Runs<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.cmp_by(other, |ours, theirs| ours.cmp(&theirs))
    }
}

impl<T: Copy + Ord> PartialOrd for Runs<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Copy + Ord> PartialEq for Runs<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T: Copy + Ord> Eq for Runs<T> {}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn runs(parts: &[(Vec<u8>, u64)]) -> Runs<u8> {
        let mut runs = Runs::default();
        for (block, times) in parts {
            runs.push(block.iter().copied(), *times);
        }
        runs
    }

    #[test]
    fn endless_loops_are_compared_without_being_unfolded() {
        let turns = 1 << 50;
        let plain = runs(&[(b"ab".into(), turns)]);
        let shifted = [
            (b"a".into(), 1),
            (b"ba".into(), turns - 1),
            (b"b".into(), 1),
        ];
        assert_eq!(plain, runs(&shifted));
        let longer = runs(&[(b"ab".into(), turns), (b"c".into(), 1)]);
        assert_eq!(plain.common_ends(&longer), (2 * turns, 0));
    }

    proptest! {
        #[test]
        fn folding_changes_no_answer(parts in vec(vec((vec(0..2u8, 0..4), 0..6u64), 0..4), 2)) {
            let [a, b] = [runs(&parts[0]), runs(&parts[1])];
            let [flat_a, flat_b] = [&a, &b].map(|runs| runs.slice(0..runs.len()));
            let prefix = flat_a.iter().zip(&flat_b).take_while(|(a, b)| a == b).count();
            prop_assert_eq!(a.common_prefix(&b), prefix as u64);
            prop_assert_eq!(a.cmp(&b), (flat_a.len(), &flat_a).cmp(&(flat_b.len(), &flat_b)));
        }
    }
}
