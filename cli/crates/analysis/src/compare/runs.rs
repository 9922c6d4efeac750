//! Pools several runs of one configuration into one side.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};

use launchtrace_model::{Call, CallTimes, Samples, Stats, Trace};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::{Side, kernels, pairing};

/// The runs behind a side.
pub struct Pool<'t> {
    pub traces: Vec<&'t Trace>,
    /// The labels of the runs that made other calls or launches than the one that is shown.
    pub(super) odd: Vec<String>,
    /// The labels of those that failed or are not complete.
    pub(super) faulty: Vec<String>,
    /// By [`Call::index`] in the run that is shown, the same call in each run that has it.
    calls: FxHashMap<usize, Vec<Call<'t>>>,
}

/// A call as every run knows it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    /// Of its names and steps.
    hash: u64,
    /// How many calls before it have that hash.
    earlier: usize,
}

impl<'t> Pool<'t> {
    pub(super) fn single(side: &Side<'t>) -> Self {
        Pool {
            traces: vec![side.trace],
            odd: Vec::new(),
            faulty: Vec::new(),
            calls: FxHashMap::default(),
        }
    }

    /// Also gives the run to show: the first sound one among those that launched as most did.
    pub(super) fn new(mut runs: Vec<Side<'t>>) -> (Side<'t>, Self) {
        if let [only] = &runs[..] {
            let pool = Self::single(only);
            return (runs.remove(0), pool);
        }
        let ids = kernels::identify(&runs);
        let keys = Vec::from_iter(runs.iter().zip(&ids).map(|(run, ids)| keys(run, ids)));
        let outlines = runs.iter().zip(&keys).map(|(run, keys)| outline(run, keys));
        let outlines = Vec::from_iter(outlines);
        let mut votes: FxHashMap<u64, usize> = FxHashMap::default();
        (outlines.iter()).for_each(|&outline| *votes.entry(outline).or_default() += 1);
        let preference = |&at: &usize| (runs[at].trace.is_faulty(), Reverse(votes[&outlines[at]]));
        let shown = (0..runs.len()).min_by_key(preference);
        let shown = shown.expect("a side has a run");

        let mut by_key: FxHashMap<Key, Vec<Call>> = FxHashMap::default();
        for (run, keys) in runs.iter().zip(&keys) {
            for (&call, &key) in run.calls.iter().zip(keys) {
                by_key.entry(key).or_default().push(call);
            }
        }
        let calls = runs[shown].calls.iter().zip(&keys[shown]);
        let calls = calls.filter_map(|(call, key)| Some((call.index(), by_key.remove(key)?)));
        let labels = |is: &dyn Fn(usize) -> bool| {
            let found = (0..runs.len()).filter(|&at| is(at));
            found.map(|at| runs[at].label.clone()).collect()
        };
        let pool = Pool {
            traces: runs.iter().map(|run| run.trace).collect(),
            odd: labels(&|at| outlines[at] != outlines[shown]),
            faulty: labels(&|at| runs[at].trace.is_faulty()),
            calls: calls.collect(),
        };
        (runs.swap_remove(shown), pool)
    }

    pub fn is_complete(&self) -> bool {
        self.traces.iter().all(|trace| trace.is_complete())
    }

    /// A call of the side, as each run made it.
    pub fn runs(&self, call: Call<'t>) -> Vec<Call<'t>> {
        let pooled = self.calls.get(&call.index());
        pooled.map_or_else(|| vec![call], Vec::clone)
    }
}

/// By [`Call::index`], each call of `side` as another run of it made it.
pub fn counterparts<'t>(side: &Side<'t>, other: &Side<'t>) -> FxHashMap<usize, Call<'t>> {
    let ids = kernels::identify([side, other]);
    let others = FxHashMap::from_iter(keys(other, &ids[1]).into_iter().zip(&other.calls));
    let calls = side.calls.iter().zip(keys(side, &ids[0]));
    calls
        .filter_map(|(call, key)| Some((call.index(), **others.get(&key)?)))
        .collect()
}

fn keys(run: &Side<'_>, ids: &kernels::KernelIds) -> Vec<Key> {
    let mut seen: FxHashMap<u64, usize> = FxHashMap::default();
    let key = |&call: &Call<'_>| {
        let steps = (pairing::hash_of_steps(call, ids), call.length());
        let hash = FxBuildHasher.hash_one((call.program(), call.title(), call.mode(), steps));
        let earlier = seen.entry(hash).or_default();
        *earlier += 1;
        Key {
            hash,
            earlier: *earlier - 1,
        }
    };
    run.calls.iter().map(key).collect()
}

/// A hash of a run's calls and their grids, in whatever order it made them.
fn outline(run: &Side<'_>, keys: &[Key]) -> u64 {
    let of_call = |(call, key): (&Call<'_>, &Key)| {
        let mut hasher = FxHasher::default();
        key.hash(&mut hasher);
        let launches = call.works().filter_map(|work| work.launch());
        launches.for_each(|launch| launch.grid.hash(&mut hasher));
        hasher.finish()
    };
    let hashes = run.calls.iter().zip(keys).map(of_call);
    hashes.fold(0, u64::wrapping_add)
}

/// One time over several runs. Its ends are those of all, and the rest are medians of the runs'.
pub(super) fn pooled(runs: &[Stats]) -> Option<Stats> {
    if let [only] = runs {
        return Some(*only);
    }
    let median =
        |pick: fn(&Stats) -> Option<u64>| Samples::from_iter(runs.iter().filter_map(pick)).median();
    Some(Stats {
        min: runs.iter().map(|it| it.min).min()?,
        median: median(|it| Some(it.median))?,
        p95: median(|it| Some(it.p95))?,
        max: runs.iter().map(|it| it.max).max()?,
        first: median(|it| it.first),
        samples: runs.iter().map(|it| it.samples).sum(),
    })
}

/// The times of one call over its runs.
pub fn times(runs: &[Call<'_>]) -> CallTimes {
    let each = Vec::from_iter(runs.iter().map(|call| call.times()));
    let over_runs = |pick: fn(&CallTimes) -> Option<Stats>| {
        pooled(&Vec::from_iter(each.iter().filter_map(pick)))
    };
    CallTimes {
        host: over_runs(|it| it.host),
        span: over_runs(|it| it.span),
        uncovered: each.iter().map(|times| times.uncovered).max().unwrap_or(0),
        busy: over_runs(|it| it.busy),
        waits: over_runs(|it| it.waits),
        queries: over_runs(|it| it.queries),
    }
}
