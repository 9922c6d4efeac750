//! Tells a change in time from noise.

use serde::Serialize;

use crate::model::Stats;

/// Fewer measurements than this have no spread to speak of.
const LEAST_SAMPLES: u64 = 4;
/// Two runs of one program differ by more than the instances within a run do, so a change must
/// also be this part of the faster median,
const LEAST_PART: f64 = 0.05;
/// and this many nanoseconds.
const LEAST_NANOSECONDS: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Faster,
    Slower,
    WithinSpread,
    TooFewSamples,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TimeChange {
    /// The new median over the old.
    pub ratio: f64,
    pub trend: Trend,
}

impl TimeChange {
    /// Absent unless both were timed. The spread of each is from its minimum to its p95.
    pub fn between(old: Option<Stats>, new: Option<Stats>) -> Option<Self> {
        let (old, new) = (
            old.filter(|old| old.median > 0)?,
            new.filter(|new| new.median > 0)?,
        );
        let beats = |fast: Stats, slow: Stats| {
            let gain = slow.median.saturating_sub(fast.median);
            fast.p95 < slow.min
                && gain >= LEAST_NANOSECONDS
                && gain as f64 >= LEAST_PART * fast.median as f64
        };
        let trend = if old.samples.min(new.samples) < LEAST_SAMPLES {
            Trend::TooFewSamples
        } else if beats(new, old) {
            Trend::Faster
        } else if beats(old, new) {
            Trend::Slower
        } else {
            Trend::WithinSpread
        };
        Some(TimeChange {
            ratio: new.median as f64 / old.median as f64,
            trend,
        })
    }

    pub fn is_beyond_spread(self) -> bool {
        matches!(self.trend, Trend::Faster | Trend::Slower)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of times after a first instance, which is left out.
    fn trend(old: &[u64], new: &[u64]) -> Option<Trend> {
        let stats =
            |times: &[u64]| Stats::of([None].into_iter().chain(times.iter().copied().map(Some)));
        TimeChange::between(stats(old), stats(new)).map(|change| change.trend)
    }

    #[test]
    fn spreads_must_not_overlap() {
        let old = [10_000, 10_100, 10_200, 12_000];
        assert_eq!(
            trend(&old, &[12_001, 13_000, 13_000, 13_000]),
            Some(Trend::Slower)
        );
        assert_eq!(
            trend(&old, &[11_900, 13_000, 13_000, 13_000]),
            Some(Trend::WithinSpread)
        );
        assert_eq!(trend(&old, &[5000; 4]), Some(Trend::Faster));
    }

    #[test]
    fn a_steady_but_tiny_change_is_noise() {
        assert_eq!(
            trend(&[100_000; 9], &[104_000; 9]),
            Some(Trend::WithinSpread)
        );
        assert_eq!(trend(&[800; 9], &[960; 9]), Some(Trend::WithinSpread));
    }

    #[test]
    fn few_or_no_times_prove_nothing() {
        assert_eq!(trend(&[1000; 3], &[9000; 50]), Some(Trend::TooFewSamples));
        assert_eq!(trend(&[], &[9000; 50]), None);
    }
}
