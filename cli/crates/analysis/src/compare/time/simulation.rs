//! Counts the marks on synthetic runs, whose true ratio is known.

use std::f64::consts::TAU;

use fastrand::Rng;
use launchtrace_model::Stats;

use super::{TimeChange, interval};

/// How the runs of one side vary. A spread is the standard deviation of the logarithm.
#[derive(Clone, Copy, Debug)]
struct Noise {
    /// The share of runs that meet the slow speed, and how many times slower that is.
    slow: (f64, f64),
    /// The spread that the span and the launches have in common.
    host: f64,
    span: f64,
    launch: f64,
}

const STEADY: Noise = Noise {
    slow: (0.0, 1.0),
    host: 0.003,
    span: 0.0,
    launch: 0.02,
};

fn spread(host: f64) -> Noise {
    Noise { host, ..STEADY }
}

fn two_speeds(share: f64, ratio: f64, host: f64) -> Noise {
    let slow = (share, ratio);
    Noise {
        slow,
        ..spread(host)
    }
}

fn run(random: &mut Rng, noise: Noise, change: f64) -> interval::Quotient {
    let (share, ratio) = noise.slow;
    let speed = if random.f64() < share { ratio } else { 1.0 };
    let mut factor = |spread: f64| {
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
        (spread * normal).exp()
    };
    let pace = speed * factor(noise.host);
    let span = 100_000.0 * change * pace * factor(noise.span);
    (span as u64, (5000.0 * pace * factor(noise.launch)) as u64)
}

/// The share of trials in which the test or the retest marks a direct call's span.
fn marked(counts: [usize; 2], noise: [Noise; 2], change: f64, trials: usize) -> f64 {
    let mut random = Rng::with_seed(1);
    let mut is_marked = || {
        let sides = [0, 1].map(|side| {
            let runs =
                (0..counts[side]).map(|_| run(&mut random, noise[side], [1.0, change][side]));
            Vec::from_iter(runs)
        });
        let [old, new] = sides.each_ref().map(|runs| {
            Vec::from_iter(runs.iter().filter_map(|&(span, _)| Stats::of([Some(span)])))
        });
        let retest = || TimeChange::given(Some(interval::of_quotients(&sides)?), &old, &new);
        let marks = TimeChange::is_beyond_spread;
        TimeChange::of(&old, &new).is_some_and(marks) || retest().is_some_and(marks)
    };
    (0..trials).filter(|_| is_marked()).count() as f64 / trials as f64
}

fn trials() -> usize {
    std::env::var("TRIALS").map_or(1000, |trials| trials.parse().unwrap())
}

#[test]
fn at_most_one_unchanged_span_in_a_hundred_is_marked() {
    let hosts = [
        [spread(0.1); 2],
        [spread(0.2), spread(0.05)],
        [spread(0.05), spread(0.2)],
        [spread(0.003), spread(0.2)],
        [two_speeds(0.5, 1.4, 0.003); 2],
        [two_speeds(0.5, 1.4, 0.05); 2],
        [two_speeds(0.2, 1.4, 0.003); 2],
        [two_speeds(0.5, 2.0, 0.01); 2],
    ];
    let few = [
        [20, 1],
        [2, 2],
        [5, 2],
        [20, 2],
        [3, 3],
        [20, 3],
        [4, 4],
        [20, 4],
    ];
    let enough = [
        [5, 5],
        [6, 5],
        [8, 5],
        [40, 5],
        [6, 6],
        [7, 7],
        [10, 10],
        [20, 7],
        [20, 20],
    ];
    // A single case may be off by three standard errors of the simulation itself.
    let limit = 0.01 + 3.0 * (0.01 / trials() as f64).sqrt();
    for counts in few.into_iter().chain(enough) {
        let shares = hosts.map(|noise| marked(counts, noise, 1.0, trials()));
        println!("{counts:?} runs: {shares:.4?} marked");
        assert!(shares.iter().all(|&share| share <= limit));
        assert!(shares.iter().sum::<f64>() / shares.len() as f64 <= 0.01);
    }
}

#[test]
fn five_runs_a_side_find_a_change() {
    let unexplained = |span| Noise { span, ..STEADY };
    for (noise, change, least) in [
        (STEADY, 1.05, 0.99),
        (spread(0.1), 1.3, 0.99),
        (two_speeds(0.5, 1.4, 0.02), 1.3, 0.7),
        // The launches say nothing of these spreads, so the retest is no help.
        (unexplained(0.05), 1.3, 0.98),
        (unexplained(0.1), 1.3, 0.5),
    ] {
        let share = marked([5, 5], [noise; 2], change, trials());
        println!("{change} times as long with {noise:?}: {share:.4} found");
        assert!(share >= least);
    }
}
