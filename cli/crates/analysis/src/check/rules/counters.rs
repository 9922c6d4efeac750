//! The keys of a `[[call.kernel]]` rule that bound hardware counters.

use std::collections::BTreeSet;

use launchtrace_model::{Call, Counters, Work};
use launchtrace_text::units;
use rustc_hash::FxHashSet;

use super::kernels::{SHOWN, out_of_range};
use crate::count::Count;

pub struct CounterBounds {
    pub achieved_occupancy: Option<Count>,
    pub sm_active: Option<Count>,
    pub dram_bytes: Option<Count>,
}

impl CounterBounds {
    /// What is wrong with the median figures of the steps that `is_judged` chooses. A launch that
    /// was measured at no step of the call cannot be judged, and is added to `unknown`.
    pub fn breaches(
        &self,
        call: Call<'_>,
        is_judged: impl Fn(&Work) -> bool,
        unknown: &mut BTreeSet<String>,
    ) -> Vec<String> {
        if self
            .achieved_occupancy
            .or(self.sm_active)
            .or(self.dram_bytes)
            .is_none()
        {
            return Vec::new();
        }
        let (mut reasons, mut measured) = (Vec::new(), FxHashSet::default());
        let launch = |work: &Work| work.launch().map(|it| (it.kernel, it.grid, it.block));
        for (position, counters) in call.counted_steps() {
            let work = &call.trace.works[call.work_at(position)];
            measured.insert(launch(work));
            if let Some(fault) = self.fault(&counters).filter(|_| is_judged(work)) {
                let (step, name) = (position + 1, work.name(call.trace));
                reasons.push(format!("step {step}, kernel {name}: {fault}"));
            }
        }
        let mut judged = call.works().filter(|work| is_judged(work));
        if let Some(work) = judged.find(|work| !measured.contains(&launch(work))) {
            unknown.insert(format!(
                "{} in {} has no counters: record with --counters, and make the call at least twice outside a graph",
                work.name(call.trace),
                call.title()
            ));
        }
        if reasons.len() > SHOWN {
            let more = units::count((reasons.len() - SHOWN) as u64, "more step");
            reasons.truncate(SHOWN);
            reasons.push(format!("and {more}"));
        }
        reasons
    }

    fn fault(&self, counters: &Counters) -> Option<String> {
        let percent = |share: f64| (share * 100.0).round() as u64;
        let figures = [
            (
                "achieved_occupancy",
                self.achieved_occupancy,
                percent(counters.achieved_occupancy),
            ),
            ("sm_active", self.sm_active, percent(counters.sm_active)),
            ("dram_bytes", self.dram_bytes, counters.dram_bytes),
        ];
        let fault =
            |(key, expected, found): (_, Option<Count>, _)| out_of_range(key, expected?, found);
        let faults = Vec::from_iter(figures.into_iter().filter_map(fault));
        (!faults.is_empty()).then(|| faults.join("; "))
    }
}
