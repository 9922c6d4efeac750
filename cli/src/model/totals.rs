//! Counts over the whole trace, by range and by kernel.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Call, Id, Kernel, Launch, Op, PathNode, Stats, Trace, Work, stats::Samples};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Launches that the driver accepted, with graphs expanded.
    pub kernels: u64,
    /// Those of them that the GPU timed.
    pub confirmed: u64,
    pub memsets: u64,
    pub copies: u64,
    pub syncs: u64,
    /// Counted for the whole trace only.
    pub graph_launches: u64,
}

impl<'t> FromIterator<Op<'t>> for Totals {
    fn from_iter<I: IntoIterator<Item = Op<'t>>>(ops: I) -> Self {
        let mut totals = Totals::default();
        for op in ops {
            match op.work() {
                Work::Kernel(_) => {
                    totals.kernels += 1;
                    totals.confirmed += u64::from(op.gpu().is_some());
                }
                Work::Memset { .. } => totals.memsets += 1,
                Work::Copy { .. } => totals.copies += 1,
                Work::Sync { .. } => totals.syncs += 1,
            }
        }
        totals
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        self.kernels += other.kernels;
        self.confirmed += other.confirmed;
        self.memsets += other.memsets;
        self.copies += other.copies;
        self.syncs += other.syncs;
        self.graph_launches += other.graph_launches;
    }
}

/// Everything within a range that holds other calls, over all its instances.
#[derive(Clone, Debug)]
pub struct RangeTotals<'t> {
    /// With the range's own name last.
    pub path: Vec<&'t str>,
    /// Instances of the calls inside it.
    pub calls: u64,
    pub totals: Totals,
}

/// All launches of one kernel.
#[derive(Clone)]
pub struct KernelSummary<'t> {
    pub id: Id<Kernel>,
    pub first: &'t Launch,
    pub launches: u64,
    /// The folded calls that launch it.
    pub calls: Vec<Call<'t>>,
    pub time: Option<Stats>,
    pub total_time: Option<u64>,
}

impl Trace {
    /// The ranges around these calls, each after those around it.
    pub fn range_totals<'t>(
        &'t self,
        calls: &[Call<'t>],
    ) -> impl ExactSizeIterator<Item = RangeTotals<'t>> + use<'t> {
        let all = |call: Call<'t>| {
            call.instances()
                .flat_map(|instance| instance.ops())
                .collect::<Totals>()
        };
        // For each path, the instances and the operations inside it.
        let mut inside = vec![(0, Totals::default()); self.paths.len()];
        for &call in calls
            .iter()
            .filter(|call| call.first().origin().path.is_some())
        {
            let totals = all(call);
            for node in
                std::iter::successors(call.first().origin().path, |&node| self.paths[node].parent)
            {
                inside[node.index()].0 += call.count();
                inside[node.index()].1 += totals;
            }
        }
        let ranges: Vec<Id<PathNode>> = self
            .paths
            .ids()
            .filter(|node| inside[node.index()].0 > 0)
            .collect();
        let by_name: FxHashMap<PathNode, Id<PathNode>> = ranges
            .iter()
            .map(|&node| (self.paths[node], node))
            .collect();
        // A range's own operations are a call of its name.
        for &call in calls {
            let origin = call.first().origin();
            if let Some(node) = by_name.get(&PathNode {
                parent: origin.path,
                name: origin.name,
            }) {
                inside[node.index()].1 += all(call);
            }
        }
        ranges.into_iter().map(move |node| {
            let (calls, totals) = inside[node.index()];
            RangeTotals {
                path: self.path_names(Some(node)),
                calls,
                totals,
            }
        })
    }

    /// The kernels that these calls launch, in order of their first launch.
    pub fn kernel_summaries<'t>(&'t self, calls: &[Call<'t>]) -> Vec<KernelSummary<'t>> {
        let mut rows: Vec<(KernelSummary, Samples)> = Vec::new();
        let mut positions = vec![None; self.kernels.len()];
        for &call in calls {
            for op in call.instances().flat_map(|instance| instance.ops()) {
                let Some(first) = op.work().launch() else {
                    continue;
                };
                let position = *positions[first.kernel.index()].get_or_insert_with(|| {
                    let (id, calls) = (first.kernel, Vec::new());
                    rows.push((
                        KernelSummary {
                            id,
                            first,
                            launches: 0,
                            calls,
                            time: None,
                            total_time: None,
                        },
                        Samples::default(),
                    ));
                    rows.len() - 1
                });
                let (summary, samples) = &mut rows[position];
                samples.add(summary.launches == 0, op.time());
                summary.launches += 1;
                if let Some(time) = op.time() {
                    summary.total_time = Some(time.saturating_add(summary.total_time.unwrap_or(0)));
                }
                if summary
                    .calls
                    .last()
                    .is_none_or(|last| last.index() != call.index())
                {
                    summary.calls.push(call);
                }
            }
        }
        rows.into_iter()
            .map(|(summary, samples)| KernelSummary {
                time: samples.stats(),
                ..summary
            })
            .collect()
    }
}
