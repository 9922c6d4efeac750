//! Pools the runs of one configuration into one side of a comparison.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use itertools::Itertools;
use launchtrace_model::{Call, Mode, Trace};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::kernels::KernelKeys;
use super::pooled::PooledCall;
use crate::findings::Findings;
use crate::pairing::Unpaired;

/// The selected calls of one run.
pub struct Recording<'t> {
    /// What the user knows the run by, such as its file's name.
    pub label: String,
    pub trace: &'t Trace,
    /// The calls in the trace's order.
    pub calls: Vec<Call<'t>>,
}

impl<'t> Recording<'t> {
    /// The recording with just its direct calls, or just its replays.
    pub fn in_mode(&self, mode: Mode) -> Self {
        let calls = self.calls.iter().filter(|call| call.mode() == mode);
        Recording {
            label: self.label.clone(),
            trace: self.trace,
            calls: calls.copied().collect(),
        }
    }
}

/// One column of a comparison.
pub struct Side<'t> {
    pub label: String,
    /// The run that is shown: the first sound one among those that launched as most did.
    pub trace: &'t Trace,
    /// The calls of that run, in its order.
    pub calls: Vec<Rc<PooledCall<'t>>>,
    pub findings: Findings,
    /// The label and the trace of every run.
    pub runs: Vec<(String, &'t Trace)>,
    /// The labels of the runs that made other calls or grids than the one that is shown.
    pub(super) odd_runs: Vec<String>,
}

impl<'t> Side<'t> {
    /// Pools at least one run.
    pub fn new(label: String, runs: Vec<Recording<'t>>) -> Self {
        let mut kernels = Vec::from_iter(runs.iter().map(|run| KernelKeys::new(run.trace)));
        let outlines = Vec::from_iter(
            runs.iter()
                .zip(&kernels)
                .map(|(run, keys)| outline(run, keys)),
        );
        let votes = outlines.iter().counts();
        let preference =
            |&run: &usize| (runs[run].trace.is_faulty(), Reverse(votes[&outlines[run]]));
        let shown = (0..runs.len())
            .min_by_key(preference)
            .expect("a side has a run");

        let Recording { trace, calls, .. } = &runs[shown];
        let mut by_run = BTreeMap::<usize, Vec<Call>>::new();
        for (run, keys) in runs.iter().zip(&kernels) {
            for [own, other] in same_calls([calls, &run.calls], [&kernels[shown], keys]) {
                by_run.entry(own.index()).or_default().push(other);
            }
        }
        let kernels = Rc::new(kernels.swap_remove(shown));
        let title = |call: Call| (call.key().path, call.key().name);
        let typed = calls
            .iter()
            .filter_map(|&call| Some((title(call), kernels.key_type(call)?)));
        let titles = BTreeSet::from_iter(typed)
            .into_iter()
            .map(|(title, _)| title);
        let namesakes = titles.dedup_with_count().filter(|&(types, _)| types > 1);
        let namesakes = BTreeSet::from_iter(namesakes.map(|(_, title)| title));
        let pool = |&call: &Call<'t>| PooledCall {
            call,
            runs: by_run
                .remove(&call.index())
                .expect("a call pairs with itself"),
            has_namesake: namesakes.contains(&title(call)),
            kernels: Rc::clone(&kernels),
        };
        let odd_runs = runs
            .iter()
            .zip(&outlines)
            .filter(|&(_, outline)| *outline != outlines[shown]);
        Side {
            label,
            trace,
            findings: Findings::of_calls(trace, calls),
            calls: calls.iter().map(pool).map(Rc::new).collect(),
            odd_runs: odd_runs.map(|(run, _)| run.label.clone()).collect(),
            runs: runs
                .iter()
                .map(|run| (run.label.clone(), run.trace))
                .collect(),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.runs.iter().all(|(_, trace)| trace.is_complete())
    }

    /// Each of the side's calls as a further run made it, by its [`Call::index`].
    pub fn counterparts(&self, run: &Recording<'t>) -> FxHashMap<usize, Call<'t>> {
        let calls = Vec::from_iter(self.calls.iter().map(|pooled| pooled.call));
        let keys = [self.trace, run.trace].map(KernelKeys::new);
        let pairs = same_calls([&calls, &run.calls], keys.each_ref()).into_iter();
        pairs.map(|[own, other]| (own.index(), other)).collect()
    }
}

/// What a call has in common with itself in another run.
fn identity<'t>(call: Call<'t>, kernels: &KernelKeys) -> impl Hash + Eq + use<'t> {
    let steps = (kernels.hash_of_steps(call, true), call.length());
    (call.program(), call.path(), call.name(), call.mode(), steps)
}

/// Pairs the calls of two runs of one configuration.
fn same_calls<'t>(calls: [&[Call<'t>]; 2], kernels: [&KernelKeys; 2]) -> Vec<[Call<'t>; 2]> {
    let [own, other] = [0, 1].map(|run| calls[run].iter().map(move |&call| (call, kernels[run])));
    let pairs = Unpaired::new(own, other).take(|(call, kernels)| identity(call, kernels));
    pairs
        .into_iter()
        .map(|pair| pair.map(|(call, _)| call))
        .collect()
}

/// A hash of a run's calls and their grids, in whatever order it made them.
fn outline(run: &Recording<'_>, kernels: &KernelKeys) -> u64 {
    let hashes = run.calls.iter().map(|&call| {
        let grids = Vec::from_iter(call.works().filter_map(|work| Some(work.launch()?.grid)));
        FxBuildHasher.hash_one((identity(call, kernels), grids))
    });
    hashes.fold(0, u64::wrapping_add)
}
