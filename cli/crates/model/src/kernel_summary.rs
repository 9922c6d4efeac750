//! Counts and times by kernel, over all calls.

use crate::summary::Row;
use crate::{Call, Id, Kernel, Launch, Samples, Stats, Trace};

/// All launches of one kernel.
pub struct KernelSummary<'t> {
    pub id: Id<Kernel>,
    pub first: &'t Launch,
    pub launches: u64,
    /// The folded calls that launch it.
    pub calls: Vec<Call<'t>>,
    pub time: Option<Stats>,
    /// The sum of its times, with an estimate for the launches that have none on purpose.
    pub total_time: Option<u64>,
}

impl Trace {
    /// Whether any launch of the kernel has no time on purpose, which makes its total an estimate.
    pub fn is_estimated(&self, summary: &KernelSummary<'_>) -> bool {
        let is_skipped = |row: &Row| {
            row.skipped() > 0
                && self.works[row.work()]
                    .launch()
                    .is_some_and(|launch| launch.kernel == summary.id)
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
