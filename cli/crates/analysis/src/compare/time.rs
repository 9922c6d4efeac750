//! Tells a change in time from noise.

#[cfg(test)]
mod simulation;

use launchtrace_model::{Call, Mode, Stats};
use serde::Serialize;

use super::interval::{self, Interval};
use super::phases;
use super::runs::{self, pooled};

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
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Faster,
    Slower,
    WithinSpread,
    TooFewSamples,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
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

/// Whether one run of each shows a difference.
fn beats(fast: Stats, slow: Stats) -> bool {
    let gain = slow.median.saturating_sub(fast.median);
    fast.p95 < slow.min
        && gain >= LEAST_NANOSECONDS
        && gain as f64 >= LEAST_PART * fast.median as f64
}

/// A change in time, with all that its runs can say of it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub change: TimeChange,
    /// The least and the greatest that the ratio may be. One run a side gives none.
    pub interval: Option<[f64; 2]>,
    /// More instances would not help, since the time depends on the host.
    #[serde(skip)]
    pub needs_runs: bool,
}

impl Judgement {
    /// Of a time on the GPU, as each run of each side measured it.
    pub(super) fn of(old: &[Stats], new: &[Stats]) -> Option<Self> {
        Self::given(interval::of_medians([old, new]), old, new)
    }

    fn given(interval: Option<Interval>, old: &[Stats], new: &[Stats]) -> Option<Self> {
        let (before, after) = (pooled(old)?, pooled(new)?);
        let mut change = TimeChange::between(Some(before), Some(after))?;
        let ratio = change.ratio;
        let has_few_runs = interval.is_some_and(|interval| interval.needs_runs);
        let interval = interval.map(|it| [it.low.min(ratio), it.high.max(ratio)]);
        if let Some([low, high]) = interval {
            let matters = ratio.max(ratio.recip()) >= 1.0 + LEAST_PART_OF_RUNS
                && before.median.abs_diff(after.median) >= LEAST_NANOSECONDS_OF_RUNS;
            change.trend = match matters {
                true if high < 1.0 => Trend::Faster,
                true if low > 1.0 => Trend::Slower,
                _ => Trend::WithinSpread,
            };
        }
        Some(Judgement {
            change,
            interval,
            needs_runs: has_few_runs && !change.is_beyond_spread(),
        })
    }

    /// Why it shows no change, if it shows none.
    pub fn doubt(self) -> Option<&'static str> {
        match self.change.trend {
            _ if self.needs_runs && self.interval.is_some() => Some("too few runs to tell"),
            _ if self.needs_runs => Some("one run cannot tell"),
            Trend::TooFewSamples => Some("too few instances to judge"),
            Trend::WithinSpread => Some("within the spread"),
            Trend::Faster | Trend::Slower => None,
        }
    }

    /// Of a call's span, given the call as each run of each side made it. For calls that go through
    /// the same phases, it is of the phase that changed most.
    pub fn of_spans(calls: [&[Call<'_>]; 2]) -> Option<Self> {
        super::support::of_spans(calls, Self::of_timed_work(calls)?)
    }

    fn of_timed_work(calls: [&[Call<'_>]; 2]) -> Option<Self> {
        let spans = |runs: &[Call<'_>]| Spans {
            runs: runs.iter().filter_map(|it| it.span()).collect(),
            busy: runs::times(runs).busy,
            mode: runs[0].mode(),
        };
        let pairs = phases::pair(calls);
        if let Some(of_a_phase) = phases::greatest_change(&pairs) {
            return Some(of_a_phase);
        }
        if phases::are_mixed_unlike(&pairs) {
            // As for one run a side, all of one call's spans must lie beyond the other's.
            let as_one_run = |spans: Spans| Spans {
                runs: Vec::from_iter(pooled(&spans.runs)),
                ..spans
            };
            return Self::between(calls.map(spans).map(as_one_run));
        }
        let plain = Self::between(calls.map(spans))?;
        if plain.change.trend != Trend::WithinSpread {
            return Some(plain);
        }
        // The host's changing speed may have hidden a change.
        let paced = interval::at_equal_pace(calls).and_then(|interval| {
            let [old, new] = calls.map(spans);
            Self::given(Some(interval), &old.runs, &new.runs)
        });
        paced
            .filter(|it| it.change.is_beyond_spread())
            .or(Some(plain))
    }

    pub(super) fn between([old, new]: [Spans; 2]) -> Option<Self> {
        let mut judgement = Self::of(&old.runs, &new.runs)?;
        let is_judged = judgement.change.trend != Trend::TooFewSamples;
        let has_direct = [old.mode, new.mode].contains(&Mode::Direct);
        if judgement.interval.is_none() && is_judged && has_direct {
            // A host that is slow for a whole run stretches every direct span in it. It cannot
            // stretch the kernels, so those alone must outlast the other side's span.
            let is_slower = judgement.change.ratio > 1.0;
            let [fast, slow] = if is_slower { [old, new] } else { [new, old] };
            let least = match slow.mode {
                Mode::Direct => slow.busy,
                Mode::Replay => pooled(&slow.runs),
            };
            let span = pooled(&fast.runs)?;
            if !least.is_some_and(|least| beats(span, least)) {
                judgement.change.trend = Trend::TooFewSamples;
                judgement.needs_runs = true;
            }
        }
        Some(judgement)
    }
}

/// The span of a call, or of one of its phases, on one side.
pub(super) struct Spans {
    /// One for each run that timed it.
    pub runs: Vec<Stats>,
    pub busy: Option<Stats>,
    pub mode: Mode,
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

    fn over_runs(old: &[u64], new: &[u64]) -> Judgement {
        let run = |&median: &u64| Stats::of([Some(median)]).unwrap();
        let [old, new] = [old, new].map(|runs| Vec::from_iter(runs.iter().map(run)));
        Judgement::of(&old, &new).unwrap()
    }

    #[test]
    fn the_spread_between_runs_decides() {
        let steady = over_runs(
            &[75_000, 75_100, 74_900, 75_050, 74_950],
            &[78_700, 78_800, 78_600, 78_750, 78_650],
        );
        assert_eq!(steady.change.trend, Trend::Slower);
        let [low, high] = steady.interval.unwrap();
        assert!(1.04 < low && low < steady.change.ratio && high < 1.06);
        let wild = over_runs(
            &[96_000, 115_000, 101_000, 99_000, 108_000],
            &[113_000, 98_000, 114_000, 109_000, 117_000],
        );
        assert_eq!(wild.change.trend, Trend::WithinSpread);
    }

    #[test]
    fn fewer_than_five_runs_show_only_a_change_beyond_twofold() {
        let slow_host = over_runs(&[100_000; 20], &[140_000; 4]);
        assert_eq!(slow_host.change.trend, Trend::WithinSpread);
        assert_eq!(slow_host.doubt(), Some("too few runs to tell"));
        let [low, high] = slow_host.interval.unwrap();
        assert!((0.69..0.7).contains(&low) && (2.8..2.81).contains(&high));
        let tripled = over_runs(&[100_000; 2], &[300_000; 2]);
        assert_eq!(
            (tripled.change.trend, tripled.doubt()),
            (Trend::Slower, None)
        );
    }

    #[test]
    fn runs_that_agree_exactly_do_not_make_a_tick_a_change() {
        let trend = |old, new| over_runs(&[old; 5], &[new; 5]).change.trend;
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
