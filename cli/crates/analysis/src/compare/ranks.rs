//! Tells which ranks of a job made other calls than the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use launchtrace_model::{Call, Trace};
use rustc_hash::FxHashMap;

/// The calls that are named for each group of ranks.
const DIFFERENCES: usize = 3;

/// The ranks of a trace, grouped by the calls that they made and how often. As when calls fold,
/// grids, byte counts and times may differ within a group.
pub struct Ranks<'t> {
    /// The largest group, or of several the one with the lowest rank.
    pub usual: Vec<u32>,
    pub others: Vec<OtherRanks<'t>>,
}

pub struct OtherRanks<'t> {
    pub ranks: Vec<u32>,
    /// The first few.
    pub differences: Vec<Difference<'t>>,
}

/// The calls of one title. If the counts agree, it is their steps that differ.
pub struct Difference<'t> {
    pub call: Call<'t>,
    pub count: u64,
    pub usual_count: u64,
}

/// How often a rank made each call. The outer key is the first call with the same title, and both
/// keys are a [`Call::index`].
type Made = BTreeMap<usize, BTreeMap<usize, u64>>;

impl<'t> Ranks<'t> {
    /// Absent unless the trace has several ranks. The processes of one rank count together.
    pub fn of(trace: &'t Trace) -> Option<Self> {
        let ranks = trace.processes.values().iter().filter_map(|it| it.rank);
        let mut made: BTreeMap<u32, Made> = ranks.map(|rank| (rank, Made::new())).collect();
        if made.len() < 2 {
            return None;
        }
        let (calls, mut titles) = (Vec::from_iter(trace.calls()), FxHashMap::default());
        for &call in &calls {
            let (origin, gpu) = (call.origin(), call.gpu());
            let title = (call.program(), origin.path, origin.name, origin.mode, gpu);
            let title = *titles.entry(title).or_insert(call.index());
            for cohort in call.cohorts() {
                if let Some(rank) = trace.processes[cohort.began.process].rank {
                    let variants = made.entry(rank).or_default().entry(title).or_default();
                    *variants.entry(call.index()).or_default() += cohort.count;
                }
            }
        }
        let mut groups: FxHashMap<Made, Vec<u32>> = FxHashMap::default();
        for (rank, made) in made {
            groups.entry(made).or_default().push(rank);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, ranks)| (Reverse(ranks.len()), ranks[0]));
        let (usually_made, usual) = groups.remove(0);
        let others = groups.into_iter().map(|(made, ranks)| OtherRanks {
            ranks,
            differences: differences(&made, &usually_made, &calls),
        });
        let others = others.collect();
        Some(Ranks { usual, others })
    }
}

fn differences<'t>(made: &Made, usual: &Made, calls: &[Call<'t>]) -> Vec<Difference<'t>> {
    let other = made.keys().filter(|it| made.get(it) != usual.get(it));
    let missing = usual.keys().filter(|it| !made.contains_key(it));
    let count = |made: &Made, title| made.get(&title).map_or(0, |it| it.values().sum());
    let titles = other.chain(missing).take(DIFFERENCES);
    let differences = titles.map(|&title| Difference {
        call: calls[title],
        count: count(made, title),
        usual_count: count(usual, title),
    });
    differences.collect()
}
