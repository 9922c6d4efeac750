//! Summaries of repeated measurements.

use serde::Serialize;

use super::Nanos;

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

#[derive(Clone, Debug, Default)]
pub(super) struct Samples {
    first: Vec<Nanos>,
    later: Vec<Nanos>,
}

impl Samples {
    pub fn add(&mut self, of_first_instance: bool, value: Option<u64>) {
        if of_first_instance {
            &mut self.first
        } else {
            &mut self.later
        }
        .extend(value.map(Nanos::new));
    }

    pub fn stats(mut self) -> Option<Stats> {
        let first = percentile(&mut self.first, 50);
        let values = if self.later.is_empty() {
            &mut self.first
        } else {
            &mut self.later
        };
        Some(Stats {
            min: values.iter().min()?.get(),
            max: values.iter().max()?.get(),
            median: percentile(values, 50)?,
            p95: percentile(values, 95)?,
            first,
            samples: values.len() as u64,
        })
    }
}

/// By nearest rank, so it is always a value that was measured.
fn percentile(values: &mut [Nanos], percent: usize) -> Option<u64> {
    let rank = (values.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(values.select_nth_unstable(rank).1.get())
}

impl Stats {
    /// Of one value for each instance, in order. Absent values are left out.
    pub fn of(values: impl IntoIterator<Item = Option<u64>>) -> Option<Stats> {
        let mut samples = Samples::default();
        values
            .into_iter()
            .enumerate()
            .for_each(|(index, value)| samples.add(index == 0, value));
        samples.stats()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bounds<T> {
    pub min: T,
    pub max: T,
}

impl<T: Copy + PartialEq> Bounds<T> {
    pub fn varies(&self) -> bool {
        self.min != self.max
    }

    pub(super) fn widen(bounds: &mut Option<Self>, value: T, size: impl Fn(T) -> u64) {
        let bounds = bounds.get_or_insert(Bounds {
            min: value,
            max: value,
        });
        if size(value) < size(bounds.min) {
            bounds.min = value;
        } else if size(value) > size(bounds.max) {
            bounds.max = value;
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
    fn a_missing_time_is_absent() {
        assert_eq!(Stats::of([None, None]), None);
    }
}
