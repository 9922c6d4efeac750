//! Counts of all that lies inside each range.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::{Call, Id, PathNode, Totals, Trace};

/// Everything within a range that holds other calls, over all its instances.
#[derive(Debug, Serialize)]
pub struct RangeTotals<'t> {
    /// The range's path, with its own name last.
    pub path: Vec<&'t str>,
    /// Instances of the calls inside it.
    pub calls: u64,
    pub totals: Totals,
}

/// The instances and the operations inside one range.
#[derive(Clone, Copy, Default)]
struct Inside {
    calls: u64,
    totals: Totals,
}

impl Trace {
    /// The ranges around these calls, each after those around it.
    pub fn range_totals<'t>(
        &'t self,
        calls: &[Call<'t>],
    ) -> impl ExactSizeIterator<Item = RangeTotals<'t>> + use<'t> {
        let mut inside = vec![Inside::default(); self.paths.len()];
        for &call in calls.iter().filter(|call| call.origin().path.is_some()) {
            let totals = call.all_totals();
            for node in std::iter::successors(call.origin().path, |&node| self.paths[node].parent) {
                inside[node.index()].calls += call.count();
                inside[node.index()].totals += totals;
            }
        }
        let holds_calls = |node: &Id<PathNode>| inside[node.index()].calls > 0;
        let ranges = Vec::from_iter(self.paths.ids().filter(holds_calls));
        let by_name = FxHashMap::from_iter(ranges.iter().map(|&node| (self.paths[node], node)));
        // A range's own operations are a call of its name.
        for &call in calls {
            if let Some(node) = by_name.get(&call.origin().node()) {
                inside[node.index()].totals += call.all_totals();
            }
        }
        ranges.into_iter().map(move |node| {
            let Inside { calls, totals } = inside[node.index()];
            RangeTotals {
                path: self.path_names(Some(node)),
                calls,
                totals,
            }
        })
    }
}
