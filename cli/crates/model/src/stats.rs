//! Summaries of repeated measurements.

use std::fmt;

use serde::Serialize;

use super::sketch::Sketch;

/// Times in nanoseconds. The first instance pays for loading code and warming caches, so where
/// there are others, it is given apart and left out of the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Stats {
    pub min: u64,
    pub median: u64,
    pub p95: u64,
    pub max: u64,
    pub first: Option<u64>,
    /// The measurements behind `min` to `max`.
    pub samples: u64,
}

impl Stats {
    /// Of one value for each instance, in order. Absent values are left out.
    pub fn of(values: impl IntoIterator<Item = Option<u64>>) -> Option<Stats> {
        let (mut values, mut later) = (values.into_iter(), Samples::default());
        let first = Samples::from_iter(values.next().flatten());
        values.flatten().for_each(|value| later.add(value));
        Stats::apart(&first, &later)
    }

    /// Of the first instance's measurements and those of the later ones.
    pub fn apart(first: &Samples, later: &Samples) -> Option<Stats> {
        let samples = if later.count == 0 { first } else { later };
        let [median, p95] = samples.percentiles([50, 95])?;
        Some(Stats {
            min: samples.min,
            max: samples.max,
            median,
            p95,
            first: first.median(),
            samples: samples.count,
        })
    }
}

/// The measurements of one thing. Their number, sum, least and greatest are always exact. So are
/// percentiles up to [`Samples::EXACT`] measurements, and beyond that they are within 1 %.
#[derive(Clone, Default)]
pub struct Samples {
    count: u64,
    sum: u64,
    min: u64,
    max: u64,
    store: Store,
}

#[derive(Clone)]
enum Store {
    Exact(Vec<Nanos>),
    Sketched(Box<Sketch>),
}

impl Default for Store {
    fn default() -> Self {
        Store::Exact(Vec::new())
    }
}

impl fmt::Debug for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {} to {}", self.count, self.min, self.max)
    }
}

impl FromIterator<u64> for Samples {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut samples = Samples::default();
        values.into_iter().for_each(|value| samples.add(value));
        samples
    }
}

impl Samples {
    pub const EXACT: usize = 4096;

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn sum(&self) -> Option<u64> {
        (self.count > 0).then_some(self.sum)
    }

    pub fn median(&self) -> Option<u64> {
        Some(self.percentiles([50])?[0])
    }

    pub fn add(&mut self, value: u64) {
        self.add_within(value, Self::EXACT);
    }

    /// Adds a measurement, and keeps at most `exact` of them as they are.
    #[inline]
    pub fn add_within(&mut self, value: u64, exact: usize) {
        self.note(1, value, value, value);
        match &mut self.store {
            Store::Exact(values) if values.len() < exact => values.push(Nanos::new(value)),
            Store::Exact(_) => self.store.sketch().add(value),
            Store::Sketched(sketch) => sketch.add(value),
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
        match (&mut self.store, &other.store) {
            (Store::Exact(values), Store::Exact(more)) if values.len() + more.len() <= exact => {
                values.extend(more);
            }
            (store, Store::Exact(more)) => add_all(store.sketch(), more),
            (store, Store::Sketched(more)) => store.sketch().merge(more),
        }
    }

    #[inline]
    fn note(&mut self, count: u64, sum: u64, min: u64, max: u64) {
        self.min = if self.count == 0 {
            min
        } else {
            self.min.min(min)
        };
        self.max = self.max.max(max);
        self.sum = self.sum.saturating_add(sum);
        self.count += count;
    }

    /// By nearest rank, so that an exact one is a value that was measured.
    pub fn percentiles<const N: usize>(&self, percents: [u64; N]) -> Option<[u64; N]> {
        let last = self.count.checked_sub(1)?;
        let ranks = percents.map(|percent| (self.count * percent).div_ceil(100) - 1);
        let values = match &self.store {
            Store::Exact(values) => {
                let mut values = values.clone();
                ranks.map(|rank| values.select_nth_unstable(rank as usize).1.get())
            }
            // The sketch rounds a rank down, so this asks for the middle of the one that is wanted.
            Store::Sketched(sketch) => {
                sketch.quantiles(ranks.map(|rank| ((rank as f64 + 0.5) / last as f64).min(1.0)))
            }
        };
        Some(values.map(|value| value.clamp(self.min, self.max)))
    }
}

impl Store {
    /// The sketch, after giving up the exact values for one.
    #[cold]
    fn sketch(&mut self) -> &mut Sketch {
        if let Store::Exact(values) = self {
            let mut sketch = Sketch::default();
            add_all(&mut sketch, values);
            *self = Store::Sketched(Box::new(sketch));
        }
        match self {
            Store::Sketched(sketch) => sketch,
            Store::Exact(_) => unreachable!("it has just been replaced"),
        }
    }
}

fn add_all(sketch: &mut Sketch, values: &[Nanos]) {
    for value in values {
        sketch.add(value.get());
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
        let scale = (0..4).find(|scale| value >> (scale * Self::SCALE) <= Self::MASK.into());
        Nanos(scale.map_or(u32::MAX, |scale| {
            scale << Self::DIGITS | (value >> (scale * Self::SCALE)) as u32
        }))
    }

    fn get(self) -> u64 {
        u64::from(self.0 & Self::MASK) << ((self.0 >> Self::DIGITS) * Self::SCALE)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bounds<T> {
    pub min: T,
    pub max: T,
}

impl<T: Copy + PartialEq> Bounds<T> {
    pub fn only(value: T) -> Self {
        Bounds {
            min: value,
            max: value,
        }
    }

    pub fn varies(&self) -> bool {
        self.min != self.max
    }

    pub(super) fn widen(bounds: &mut Option<Self>, value: T, size: impl Fn(T) -> u64) {
        let bounds = bounds.get_or_insert(Bounds::only(value));
        if size(value) < size(bounds.min) {
            bounds.min = value;
        } else if size(value) > size(bounds.max) {
            bounds.max = value;
        }
    }

    pub(super) fn join(bounds: &mut Option<Self>, other: Option<Self>, size: impl Fn(T) -> u64) {
        for value in other.into_iter().flat_map(|other| [other.min, other.max]) {
            Self::widen(bounds, value, &size);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_instance_stands_apart() {
        let stats = Stats::of([900].into_iter().chain(1..=100).map(Some)).unwrap();
        let expected = Stats {
            min: 1,
            median: 50,
            p95: 95,
            max: 100,
            first: Some(900),
            samples: 100,
        };
        assert_eq!(stats, expected);
    }

    #[test]
    fn a_single_instance_is_its_own_median() {
        let stats = Stats::of([Some(7), None]).unwrap();
        assert_eq!((stats.median, stats.first, stats.samples), (7, Some(7), 1));
    }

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

    #[test]
    fn many_samples_are_within_one_percent_however_they_are_merged() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, bits) in [(4096, 20), (4097, 8), (50_000, 12), (50_000, 44)] {
            let mut values: Vec<u64> = (0..count).map(|_| rng.u64(..1 << bits)).collect();
            let mut merged = Samples::default();
            let (few, many) = values.split_at(100);
            for part in [few].into_iter().chain(many.chunks(9000)) {
                merged.merge(&part.iter().copied().collect());
            }
            let stats = Stats::apart(&Samples::default(), &merged).unwrap();
            values.sort_unstable();
            let ends = (values[0], values[count - 1], count as u64);
            assert_eq!((stats.min, stats.max, stats.samples), ends);
            for (found, percent) in [(stats.median, 50), (stats.p95, 95)] {
                let exact = values[(count * percent).div_ceil(100) - 1];
                let allowed = if count <= Samples::EXACT {
                    0
                } else {
                    exact / 100
                };
                assert!(found.abs_diff(exact) <= allowed, "{found} for {exact}");
            }
        }
    }

    #[test]
    fn any_one_value_is_sketched_within_one_percent() {
        for value in (0..2000).chain((11..63).map(|bits| (1 << bits) + 1)) {
            let mut sketch = Sketch::default();
            for sample in [0, value, value, u64::MAX] {
                sketch.add(sample);
            }
            let [found] = sketch.quantiles([0.5]);
            assert!(found.abs_diff(value) <= value / 100, "{found} for {value}");
        }
    }

    #[test]
    fn a_missing_time_is_absent() {
        assert_eq!(Stats::of([None, None]), None);
    }
}
