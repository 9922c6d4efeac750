//! Summaries of repeated measurements.

use serde::Serialize;

use crate::Samples;

/// Times in nanoseconds. The first instance pays for loading code and warming caches, so where
/// there are others, it is given apart and left out of the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    /// Summarises one value for each instance, in order. Absent values are left out.
    pub fn of(values: impl IntoIterator<Item = Option<u64>>) -> Option<Stats> {
        let mut values = values.into_iter();
        let first = Samples::from_iter(values.next().flatten());
        Stats::apart(&first, &values.flatten().collect())
    }

    /// Summarises the first instance's measurements and those of the later ones.
    pub fn apart(first: &Samples, later: &Samples) -> Option<Stats> {
        let samples = if later.count() == 0 { first } else { later };
        let [min, median, p95, max] = samples.percentiles([0, 50, 95, 100])?;
        Some(Stats {
            min,
            max,
            median,
            p95,
            first: first.median(),
            samples: samples.count(),
        })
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

    pub(crate) fn widen(bounds: &mut Option<Self>, value: T, size: impl Fn(T) -> u64) {
        let bounds = bounds.get_or_insert(Bounds::only(value));
        if size(value) < size(bounds.min) {
            bounds.min = value;
        } else if size(value) > size(bounds.max) {
            bounds.max = value;
        }
    }

    pub(crate) fn join(bounds: &mut Option<Self>, other: Option<Self>, size: impl Fn(T) -> u64) {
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
    fn any_one_value_among_many_is_within_one_percent() {
        for value in (0..2000).chain((11..63).map(|bits| (1 << bits) + 1)) {
            let mut samples = Samples::default();
            for sample in [0, value, value, u64::MAX] {
                samples.add_within(sample, 0);
            }
            let found = samples.median().unwrap();
            assert!(found.abs_diff(value) <= value / 100, "{found} for {value}");
        }
    }

    #[test]
    fn a_missing_time_is_absent() {
        assert_eq!(Stats::of([None, None]), None);
    }
}
