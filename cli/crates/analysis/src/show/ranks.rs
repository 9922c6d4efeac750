//! Tells which ranks of a job made other calls than the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use launchtrace_model::{Call, Title, Trace};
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
    /// The first few ways in which these ranks differ from the usual ones.
    pub differences: Vec<UnequalCalls<'t>>,
}

/// The calls of one title. If the counts agree, it is their steps that differ.
pub struct UnequalCalls<'t> {
    pub call: Call<'t>,
    pub count: u64,
    pub usual_count: u64,
}

/// How often a rank made each call. The outer key is the first call with the same title, and both
/// keys are a [`Call::index`].
type Made = BTreeMap<usize, BTreeMap<usize, u64>>;

impl<'t> Ranks<'t> {
    /// Groups the ranks, if the trace has several. The processes of one rank count together.
    pub fn of(trace: &'t Trace) -> Option<Self> {
        let ranks = trace
            .processes
            .values()
            .iter()
            .filter_map(|process| process.rank);
        let mut made: BTreeMap<u32, Made> = ranks.map(|rank| (rank, Made::new())).collect();
        if made.len() < 2 {
            return None;
        }
        let calls = Vec::from_iter(trace.calls());
        let mut titles = FxHashMap::default();
        for &call in &calls {
            let title = (
                call.key().program,
                call.key().gpu,
                Title::from(call.origin()),
            );
            let title = *titles.entry(title).or_insert(call.index());
            for cohort in call.cohorts() {
                if let Some(rank) = trace.processes[cohort.began.process].rank {
                    let variants = made.entry(rank).or_default().entry(title).or_default();
                    *variants.entry(call.index()).or_default() += cohort.count;
                }
            }
        }
        let ranks = made.into_iter().map(|(rank, made)| (made, rank));
        let mut groups = Vec::from_iter(ranks.into_group_map());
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

fn differences<'t>(made: &Made, usual: &Made, calls: &[Call<'t>]) -> Vec<UnequalCalls<'t>> {
    let other = made
        .keys()
        .filter(|title| made.get(title) != usual.get(title));
    let missing = usual.keys().filter(|title| !made.contains_key(title));
    let count = |made: &Made, title| made.get(&title).map_or(0, |calls| calls.values().sum());
    let titles = other.chain(missing).take(DIFFERENCES);
    let differences = titles.map(|&title| UnequalCalls {
        call: calls[title],
        count: count(made, title),
        usual_count: count(usual, title),
    });
    differences.collect()
}
