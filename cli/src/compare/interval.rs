//! The interval for the ratio of two times, from the spread between their runs.

use std::collections::BTreeSet;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::model::{Call, Mode, Stats};

/// How often the interval holds the true ratio.
const CONFIDENCE: f64 = 0.99;
/// The step of the GPU's clock in nanoseconds. Medians that are equal are only known that well.
const TICK: f64 = 32.0;

/// The least and the greatest that the new time over the old may be.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

/// Absent unless each side has two runs.
pub(super) fn of_medians(sides: [&[Stats]; 2]) -> Option<Interval> {
    let [old, new] = sides.map(|runs| Estimate::of(runs.iter().map(|run| (run.median, 1))));
    welch(old?, new?)
}

/// For the spans of two direct calls, with each run's span divided by its quickest launch.
///
/// A call of short kernels goes as fast as the host can launch them, and a host can be 40 % slower
/// from one moment to the next. Its launches are then slower by as much. Launching the same kernel
/// costs both sides the same, so the division takes out the host's speed and leaves the ratio.
///
/// Absent if the calls launch different kernels, or if the division makes the runs agree less.
pub(super) fn at_equal_pace(calls: [&[Call<'_>]; 2]) -> Option<Interval> {
    let is_direct = calls.iter().all(|runs| runs[0].mode() == Mode::Direct);
    let estimates = |divisor: fn(Call<'_>) -> Option<u64>| {
        let [old, new] = calls.map(|runs| {
            let run = |&call: &Call<'_>| Some((call.span()?.median, divisor(call)?));
            Estimate::of(runs.iter().filter_map(run))
        });
        welch(old?, new?)
    };
    let paced = estimates(|call| Some(call.quickest_launch()?.median)).filter(|_| is_direct)?;
    let plain = estimates(|_| Some(1))?;
    let is_narrower = paced.high / paced.low < plain.high / plain.low;
    (is_narrower && kernels(calls[0][0]) == kernels(calls[1][0])).then_some(paced)
}

fn kernels(call: Call<'_>) -> BTreeSet<&str> {
    let launches = call.works().filter_map(|work| work.launch());
    let names = launches.map(|launch| &*call.trace.kernels[launch.kernel].names.full_name);
    names.collect()
}

fn welch(old: Estimate, new: Estimate) -> Option<Interval> {
    let variance = old.variance + new.variance;
    let weight = |it: &Estimate| it.variance.powi(2) / it.freedom;
    let freedom = variance.powi(2) / (weight(&old) + weight(&new));
    let distribution = StudentsT::new(0.0, 1.0, freedom).ok()?;
    let margin = distribution.inverse_cdf((1.0 + CONFIDENCE) / 2.0) * variance.sqrt();
    let [low, high] = [-margin, margin].map(|end| (new.mean - old.mean + end).exp());
    Some(Interval { low, high })
}

/// The logarithm of a time, as some runs give it.
struct Estimate {
    mean: f64,
    /// Of the mean.
    variance: f64,
    freedom: f64,
}

impl Estimate {
    /// Each run gives its time, and what to divide that by.
    fn of(runs: impl Iterator<Item = (u64, u64)>) -> Option<Self> {
        let logarithm = |value: u64| (value.max(1) as f64).ln();
        let runs =
            runs.map(|(time, divisor)| (logarithm(time), logarithm(time) - logarithm(divisor)));
        let (times, quotients): (Vec<f64>, Vec<f64>) = runs.unzip();
        let (count, least_variance) = (
            times.len() as f64,
            (TICK / 2.0 / times.mean().exp()).powi(2),
        );
        (quotients.len() > 1).then(|| Estimate {
            mean: quotients.iter().mean(),
            variance: quotients.iter().variance().max(least_variance) / count,
            freedom: count - 1.0,
        })
    }
}
