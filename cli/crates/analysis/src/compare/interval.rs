//! The interval for the ratio of two times, from the spread between their runs.
//!
//! This is Welch's interval for the logarithms, with two rules for runs that agree by chance, as they
//! do on a host with two speeds. The side with more runs counts as having only as many as the other.
//! And with fewer than [`ENOUGH_RUNS`] on a side, the interval allows for a speed that no run met.

use std::collections::BTreeSet;

use launchtrace_model::{Call, Mode, Stats};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

// The nominal levels of the test and of the retest. Welch's approximation errs up to half as often
// again as its level says, and both tests together must stay within 1 %.
const LEVEL: f64 = 0.005;
const LEVEL_AT_EQUAL_PACE: f64 = 0.001;
/// Chance alone puts all runs of one side beyond the other's once in 35 times with four runs a
/// side, and once in 126 times with five.
const ENOUGH_RUNS: usize = 5;
/// How far apart a host's speeds are taken to be, where the runs are too few to show it.
const UNSEEN_SPEED_RATIO: f64 = 2.0;
/// The step of the GPU's clock in nanoseconds. Medians that are equal are only known that well.
const TICK: f64 = 32.0;

/// The least and the greatest that the new time over the old may be.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
    /// Whether the interval was widened because a side has too few runs.
    pub needs_runs: bool,
}

/// One run's time, and what to divide that by.
pub(super) type Quotient = (u64, u64);

/// The interval from each run's median, unless there is just one run a side.
pub(super) fn of_medians(sides: [&[Stats]; 2]) -> Option<Interval> {
    let undivided = |runs: &[Stats]| runs.iter().map(|run| (run.median, 1)).collect();
    welch(&sides.map(undivided), LEVEL)
}

/// The interval for the spans of two direct calls, with each run's span divided by its quickest launch.
///
/// A call of short kernels goes as fast as the host can launch them, and a host can be 40 % slower
/// from one moment to the next. Its launches are then slower by as much. Launching the same kernel
/// costs both sides the same, so the division takes out the host's speed and leaves the ratio.
///
/// Calls that launch different kernels have no such interval.
pub(super) fn at_equal_pace(calls: [&[Call<'_>]; 2]) -> Option<Interval> {
    let is_direct = calls.iter().all(|runs| runs[0].mode() == Mode::Direct);
    let quotient = |call: &Call<'_>| Some((call.span()?.median, call.quickest_launch()?.median));
    let sides = calls.map(|runs| runs.iter().filter_map(quotient).collect());
    of_quotients(&sides).filter(|_| is_direct && kernels(calls[0][0]) == kernels(calls[1][0]))
}

/// The interval of the quotients, unless the division makes the runs agree less.
pub(super) fn of_quotients(sides: &[Vec<Quotient>; 2]) -> Option<Interval> {
    let undivided = |runs: &Vec<Quotient>| runs.iter().map(|&(time, _)| (time, 1)).collect();
    let plain = welch(&sides.each_ref().map(undivided), LEVEL_AT_EQUAL_PACE)?;
    welch(sides, LEVEL_AT_EQUAL_PACE)
        .filter(|paced| paced.high / paced.low < plain.high / plain.low)
}

fn kernels(call: Call<'_>) -> BTreeSet<&str> {
    let launches = call.works().filter_map(|work| work.launch());
    let names = launches.map(|launch| &*call.trace.kernels[launch.kernel].names.full_name);
    names.collect()
}

fn welch([old, new]: &[Vec<Quotient>; 2], level: f64) -> Option<Interval> {
    let fewest = old.len().min(new.len());
    if fewest == 0 || old.len().max(new.len()) == 1 {
        return None;
    }
    let [old, new] = [old, new].map(|runs| Estimate::of(runs, fewest.max(ENOUGH_RUNS)));
    let variance = old.variance + new.variance;
    let weight = |side: &Estimate| side.variance.powi(2) / side.freedom;
    let freedom = variance.powi(2) / (weight(&old) + weight(&new));
    let distribution = StudentsT::new(0.0, 1.0, freedom).ok()?;
    let mut margin = distribution.inverse_cdf(1.0 - level / 2.0) * variance.sqrt();
    let needs_runs = fewest < ENOUGH_RUNS;
    if needs_runs {
        margin += UNSEEN_SPEED_RATIO.ln();
    }
    let [low, high] = [-margin, margin].map(|end| (new.mean - old.mean + end).exp());
    Some(Interval {
        low,
        high,
        needs_runs,
    })
}

/// The logarithm of a time, as some runs give it.
struct Estimate {
    mean: f64,
    /// The variance of the mean.
    variance: f64,
    freedom: f64,
}

impl Estimate {
    /// All runs give the mean and the spread, but at most `counted` of them add to the certainty.
    fn of(runs: &[Quotient], counted: usize) -> Self {
        let logarithm = |value: u64| (value.max(1) as f64).ln();
        let times = runs.iter().map(|&(time, _)| logarithm(time));
        let quotients = (runs.iter()).map(|&(time, divisor)| logarithm(time) - logarithm(divisor));
        let least_variance = (TICK / 2.0 / times.mean().exp()).powi(2);
        let count = runs.len().min(counted) as f64;
        Estimate {
            mean: quotients.clone().mean(),
            // The variance of a single run is NaN, which `max` passes over.
            variance: quotients.variance().max(least_variance) / count,
            freedom: (count - 1.0).max(1.0),
        }
    }
}
