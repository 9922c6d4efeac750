//! Tells a change in time from noise.

#[cfg(test)]
mod simulation;

use launchtrace_model::{Stats, median};
use serde::Serialize;

use super::interval::{self, Interval};

/// Fewer measurements than this have no spread to speak of.
const LEAST_SAMPLES: u64 = 4;

// With one run a side, a change must be both this part of the faster median and this long. Two runs
// of one program differ by more than the instances within a run do.
const LEAST_PART: f64 = 0.05;
const LEAST_NANOSECONDS: u64 = 500;

// With several runs a side, these take their place. Runs can agree more closely than two builds or
// two placements in memory do.
const LEAST_PART_OF_RUNS: f64 = 0.02;
const LEAST_NANOSECONDS_OF_RUNS: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Faster,
    Slower,
    WithinSpread,
    TooFewSamples,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TimeChange {
    /// The new median over the old.
    pub ratio: f64,
    pub trend: Trend,
    /// The least and the greatest that the ratio may be. One run a side gives none.
    pub interval: Option<[f64; 2]>,
    /// More instances would not help, since the time depends on the host.
    #[serde(skip)]
    pub needs_runs: bool,
}

impl TimeChange {
    /// The change of a time that each run of each side measured, if both sides have it.
    pub(super) fn of(old: &[Stats], new: &[Stats]) -> Option<Self> {
        Self::given(interval::of_medians([old, new]), old, new)
    }

    pub(super) fn given(interval: Option<Interval>, old: &[Stats], new: &[Stats]) -> Option<Self> {
        let old = pooled(old).filter(|old| old.median > 0)?;
        let new = pooled(new).filter(|new| new.median > 0)?;
        let ratio = new.median as f64 / old.median as f64;
        let ends = interval.map(|Interval { low, high, .. }| [low.min(ratio), high.max(ratio)]);
        let matters = ratio.max(ratio.recip()) >= 1.0 + LEAST_PART_OF_RUNS
            && old.median.abs_diff(new.median) >= LEAST_NANOSECONDS_OF_RUNS;
        let trend = match ends {
            Some([_, high]) if matters && high < 1.0 => Trend::Faster,
            Some([low, _]) if matters && low > 1.0 => Trend::Slower,
            None if old.samples.min(new.samples) < LEAST_SAMPLES => Trend::TooFewSamples,
            None if beats(new, old) => Trend::Faster,
            None if beats(old, new) => Trend::Slower,
            _ => Trend::WithinSpread,
        };
        let has_few_runs = interval.is_some_and(|interval| interval.needs_runs);
        Some(TimeChange {
            ratio,
            trend,
            interval: ends,
            needs_runs: has_few_runs && trend == Trend::WithinSpread,
        })
    }

    pub fn is_beyond_spread(self) -> bool {
        matches!(self.trend, Trend::Faster | Trend::Slower)
    }
}

/// Whether one run of each shows a difference. The spread of a run is from its minimum to its p95.
pub(super) fn beats(fast: Stats, slow: Stats) -> bool {
    let gain = slow.median.saturating_sub(fast.median);
    fast.p95 < slow.min
        && gain >= LEAST_NANOSECONDS
        && gain as f64 >= LEAST_PART * fast.median as f64
}

/// One time over several runs. Its ends are those of all, and the rest are medians of the runs'.
pub(super) fn pooled(runs: &[Stats]) -> Option<Stats> {
    if let [only] = runs {
        return Some(*only);
    }
    let middle = |pick: fn(&Stats) -> Option<u64>| {
        Some(median(runs.iter().filter_map(pick).map(|time| time as f64))? as u64)
    };
    Some(Stats {
        min: runs.iter().map(|run| run.min).min()?,
        median: middle(|run| Some(run.median))?,
        p95: middle(|run| Some(run.p95))?,
        max: runs.iter().map(|run| run.max).max()?,
        first: middle(|run| run.first),
        samples: runs.iter().map(|run| run.samples).sum(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The trend of times that follow a first instance, which is left out.
    fn trend(old: &[u64], new: &[u64]) -> Option<Trend> {
        let stats =
            |times: &[u64]| Stats::of([None].into_iter().chain(times.iter().copied().map(Some)));
        TimeChange::of(stats(old).as_slice(), stats(new).as_slice()).map(|change| change.trend)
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

    fn over_runs(old: &[u64], new: &[u64]) -> TimeChange {
        let run = |&median: &u64| Stats::of([Some(median)]).unwrap();
        let [old, new] = [old, new].map(|runs| Vec::from_iter(runs.iter().map(run)));
        TimeChange::of(&old, &new).unwrap()
    }

    #[test]
    fn the_spread_between_runs_decides() {
        let steady = over_runs(
            &[75_000, 75_100, 74_900, 75_050, 74_950],
            &[78_700, 78_800, 78_600, 78_750, 78_650],
        );
        assert_eq!(steady.trend, Trend::Slower);
        let [low, high] = steady.interval.unwrap();
        assert!(1.04 < low && low < steady.ratio && high < 1.06);
        let wild = over_runs(
            &[96_000, 115_000, 101_000, 99_000, 108_000],
            &[113_000, 98_000, 114_000, 109_000, 117_000],
        );
        assert_eq!(wild.trend, Trend::WithinSpread);
    }

    #[test]
    fn fewer_than_five_runs_show_only_a_change_beyond_twofold() {
        let slow_host = over_runs(&[100_000; 20], &[140_000; 4]);
        assert_eq!(slow_host.trend, Trend::WithinSpread);
        assert!(slow_host.needs_runs);
        let [low, high] = slow_host.interval.unwrap();
        assert!((0.69..0.7).contains(&low) && (2.8..2.81).contains(&high));
        let tripled = over_runs(&[100_000; 2], &[300_000; 2]);
        assert_eq!((tripled.trend, tripled.needs_runs), (Trend::Slower, false));
    }

    #[test]
    fn runs_that_agree_exactly_do_not_make_a_tick_a_change() {
        let trend = |old, new| over_runs(&[old; 5], &[new; 5]).trend;
        assert_eq!(trend(800, 832), Trend::WithinSpread);
        assert_eq!(trend(100_000, 101_000), Trend::WithinSpread);
        assert_eq!(trend(100_000, 95_000), Trend::Faster);
    }

    #[test]
    fn few_or_no_times_prove_nothing() {
        assert_eq!(trend(&[1000; 3], &[9000; 50]), Some(Trend::TooFewSamples));
        assert_eq!(trend(&[], &[9000; 50]), None);
    }
}
