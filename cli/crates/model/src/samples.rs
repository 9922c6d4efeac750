//! Percentiles: exact for a few thousand measurements, and from a histogram for more.

use smallvec::SmallVec;

use crate::histogram::Histogram;

/// The position of a percentile among `count` sorted values, by nearest rank. So an exact
/// percentile is a value that was measured, and a median is the lower one of an even number.
fn rank(count: u64, percent: u64) -> u64 {
    (count * percent).div_ceil(100).saturating_sub(1)
}

/// The median of the finite values.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values.into_iter().filter(|value| value.is_finite()));
    values.sort_by(f64::total_cmp);
    values.get(rank(values.len() as u64, 50) as usize).copied()
}

/// The measurements of one thing. Their number, sum, least and greatest are always exact. So are
/// percentiles up to [`Samples::EXACT`] measurements, and beyond that they are within 1 %.
#[derive(Clone, Debug)]
pub struct Samples {
    count: u64,
    sum: u64,
    min: u64,
    max: u64,
    /// The measurements as they are, until there is a histogram.
    exact: SmallVec<[Nanos; 4]>,
    histogram: Option<Box<Histogram>>,
}

impl Default for Samples {
    #[inline]
    fn default() -> Self {
        Samples {
            count: 0,
            sum: 0,
            min: u64::MAX,
            max: 0,
            exact: SmallVec::new(),
            histogram: None,
        }
    }
}

impl FromIterator<u64> for Samples {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut samples = Samples::default();
        samples.extend(values);
        samples
    }
}

impl Extend<u64> for Samples {
    #[inline]
    fn extend<I: IntoIterator<Item = u64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl Samples {
    pub const EXACT: usize = 4096;

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn is_rounded(&self) -> bool {
        self.histogram.is_some()
    }

    pub fn sum(&self) -> Option<u64> {
        (self.count > 0).then_some(self.sum)
    }

    pub fn median(&self) -> Option<u64> {
        Some(self.percentiles([50])?[0])
    }

    /// What so many further executions would take, at the mean of these.
    pub fn estimate(&self, executions: u64) -> u64 {
        let estimate =
            u128::from(self.sum) * u128::from(executions) / u128::from(self.count.max(1));
        estimate.try_into().unwrap_or(u64::MAX)
    }

    #[inline]
    pub fn add(&mut self, value: u64) {
        self.add_within(value, Self::EXACT);
    }

    /// Adds a measurement, and keeps at most `exact` of them as they are.
    #[inline(always)]
    pub fn add_within(&mut self, value: u64, exact: usize) {
        self.note(1, value, value, value);
        match &mut self.histogram {
            Some(histogram) => histogram.add(value),
            None if self.exact.len() < exact => self.exact.push(Nanos::new(value)),
            None => self.give_up_exact().add(value),
        }
    }

    pub fn merge(&mut self, other: &Samples) {
        self.merge_within(other, Self::EXACT);
    }

    pub fn merge_within(&mut self, other: &Samples, exact: usize) {
        if other.count == 0 {
            return;
        }
        self.note(other.count, other.sum, other.min, other.max);
        let is_exact = self.histogram.is_none() && other.histogram.is_none();
        if is_exact && self.exact.len() + other.exact.len() <= exact {
            self.exact.extend_from_slice(&other.exact);
        } else {
            let histogram = match &mut self.histogram {
                Some(histogram) => histogram,
                None => self.give_up_exact(),
            };
            other.add_exact_to(histogram);
            (other.histogram.iter()).for_each(|more| histogram.merge(more));
        }
    }

    #[inline]
    fn note(&mut self, count: u64, sum: u64, min: u64, max: u64) {
        self.min = self.min.min(min);
        self.max = self.max.max(max);
        self.sum = self.sum.saturating_add(sum);
        self.count += count;
    }

    /// Moves the exact measurements into the histogram.
    #[cold]
    fn give_up_exact(&mut self) -> &mut Histogram {
        let mut histogram = Box::default();
        self.add_exact_to(&mut histogram);
        self.exact = SmallVec::new();
        self.histogram.insert(histogram)
    }

    fn add_exact_to(&self, histogram: &mut Histogram) {
        match self.max <= Nanos::MASK.into() {
            true => (self.exact.iter()).for_each(|value| histogram.add(value.0.into())),
            false => (self.exact.iter()).for_each(|value| histogram.add(value.get())),
        }
    }

    /// The values at these percentiles, unless there is no measurement.
    pub fn percentiles<const N: usize>(&self, percents: [u64; N]) -> Option<[u64; N]> {
        self.percentiles_among(self.count, percents)
    }

    /// The percentiles of `all` values, of which those that were not measured are 0.
    pub fn percentiles_among<const N: usize>(
        &self,
        all: u64,
        percents: [u64; N],
    ) -> Option<[u64; N]> {
        let (mut exact, zeros) = (self.exact.clone(), all.saturating_sub(self.count));
        let value = |percent| match rank(all, percent).checked_sub(zeros) {
            None => 0,
            Some(0) => self.min,
            Some(rank) if rank + 1 >= self.count => self.max,
            Some(rank) => match &self.histogram {
                Some(histogram) => histogram.at_rank(rank),
                None => exact.select_nth_unstable(rank as usize).1.get(),
            }
            .clamp(self.min, self.max),
        };
        (all > 0).then(|| percents.map(value))
    }
}

/// A duration in 32 bits: exact up to a second, and within a millionth beyond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Nanos(u32);

impl Nanos {
    const DIGITS: u32 = 30;
    const SCALE: u32 = 10;
    const MASK: u32 = (1 << Self::DIGITS) - 1;

    #[inline]
    fn new(value: u64) -> Self {
        if value <= Self::MASK.into() {
            return Nanos(value as u32);
        }
        let scale = (1..4).find(|scale| value >> (scale * Self::SCALE) <= Self::MASK.into());
        Nanos(scale.map_or(u32::MAX, |scale| {
            scale << Self::DIGITS | (value >> (scale * Self::SCALE)) as u32
        }))
    }

    #[inline]
    fn get(self) -> u64 {
        u64::from(self.0 & Self::MASK) << ((self.0 >> Self::DIGITS) * Self::SCALE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_exact_below_a_second_and_close_above() {
        for value in [0, 1, 999_999_999, (1 << 30) - 1] {
            assert_eq!(Nanos::new(value).get(), value);
        }
        for value in [1 << 30, 3_000_000_001, 86_400_000_000_123] {
            assert!(value - Nanos::new(value).get() <= value / 1_000_000);
        }
        assert!(Nanos::new(u64::MAX) > Nanos::new(86_400_000_000_123));
    }
}
