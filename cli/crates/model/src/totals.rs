//! Counts over the whole trace, by range and by kernel.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::summary::Row;
use super::{Call, Id, Kernel, Launch, Op, PathNode, Samples, Stats, Trace, Work};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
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
            totals.count(op.work(), op.gpu().is_some());
        }
        totals
    }
}

impl Totals {
    /// Counts one more operation.
    #[inline]
    pub fn count(&mut self, work: &Work, timed: bool) {
        match work {
            Work::Kernel(_) => {
                self.kernels += 1;
                self.confirmed += u64::from(timed);
            }
            Work::Memset { .. } => self.memsets += 1,
            Work::Copy { .. } => self.copies += 1,
            Work::Sync { .. } => self.syncs += 1,
        }
    }

    pub fn operations(self) -> u64 {
        self.kernels + self.memsets + self.copies + self.syncs
    }

    pub fn times(self, factor: u64) -> Totals {
        Totals {
            kernels: self.kernels * factor,
            confirmed: self.confirmed * factor,
            memsets: self.memsets * factor,
            copies: self.copies * factor,
            syncs: self.syncs * factor,
            graph_launches: self.graph_launches * factor,
        }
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
#[derive(Clone, Debug, Serialize)]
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
    /// With an estimate for the launches that have no time on purpose.
    pub total_time: Option<u64>,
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
        let ranges: Vec<Id<PathNode>> = self
            .paths
            .ids()
            .filter(|node| inside[node.index()].calls > 0)
            .collect();
        let by_name: FxHashMap<PathNode, Id<PathNode>> = ranges
            .iter()
            .map(|&node| (self.paths[node], node))
            .collect();
        // A range's own operations are a call of its name.
        for &call in calls {
            let origin = call.origin();
            if let Some(node) = by_name.get(&PathNode {
                parent: origin.path,
                name: origin.name,
            }) {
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

    /// Whether any launch of the kernel has no time on purpose, which makes its total an estimate.
    pub fn is_estimated(&self, summary: &KernelSummary<'_>) -> bool {
        let is_skipped = |row: &Row| {
            row.skipped() > 0
                && self.works[row.work()]
                    .launch()
                    .is_some_and(|it| it.kernel == summary.id)
        };
        self.skips_times
            && summary
                .calls
                .iter()
                .any(|call| call.data().all_rows().any(is_skipped))
    }

    /// The kernels that these calls launch, in order of their first launch.
    pub fn kernel_summaries<'t>(&'t self, calls: &[Call<'t>]) -> Vec<KernelSummary<'t>> {
        let mut tallies: Vec<KernelTally> = Vec::new();
        let mut positions = vec![None; self.kernels.len()];
        for &call in calls {
            for row in call.data().all_rows() {
                let Some(launch) = self.works[row.work()].launch() else {
                    continue;
                };
                let position = *positions[launch.kernel.index()].get_or_insert_with(|| {
                    tallies.push(KernelTally::new(launch));
                    tallies.len() - 1
                });
                tallies[position].add(call, row);
            }
        }
        tallies.into_iter().map(KernelTally::finish).collect()
    }
}

struct KernelTally<'t> {
    summary: KernelSummary<'t>,
    first: Samples,
    later: Samples,
    /// The skipped launches of steps that were never timed.
    unsampled: u64,
}

impl<'t> KernelTally<'t> {
    fn new(first: &'t Launch) -> Self {
        KernelTally {
            summary: KernelSummary {
                id: first.kernel,
                first,
                launches: 0,
                calls: Vec::new(),
                time: None,
                total_time: None,
            },
            first: Samples::default(),
            later: Samples::default(),
            unsampled: 0,
        }
    }

    fn add(&mut self, call: Call<'t>, row: &Row) {
        let summary = &mut self.summary;
        // In the row of an endless loop, the first launch can no longer be told from the others.
        let is_first = summary.launches == 0 && row.executions() == 1;
        row.add_times_to(if is_first {
            &mut self.first
        } else {
            &mut self.later
        });
        summary.launches += row.executions();
        match row.total_time() {
            Some(time) => {
                summary.total_time = Some(time.saturating_add(summary.total_time.unwrap_or(0)))
            }
            None => self.unsampled += row.skipped(),
        }
        if summary.calls.last().map(|last| last.index()) != Some(call.index()) {
            summary.calls.push(call);
        }
    }

    fn finish(self) -> KernelSummary<'t> {
        let timed = if self.later.count() > 0 {
            &self.later
        } else {
            &self.first
        };
        let rest = timed.estimate(self.unsampled);
        KernelSummary {
            time: Stats::apart(&self.first, &self.later),
            total_time: self
                .summary
                .total_time
                .map(|time| time.saturating_add(rest)),
            ..self.summary
        }
    }
}
