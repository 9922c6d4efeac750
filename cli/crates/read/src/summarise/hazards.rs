//! Counts the hazards of finished instances in their cohorts, and takes back those that are excused.

use std::collections::BTreeMap;

use launchtrace_model::summary::{CallData, Hazard, Renewals};
use launchtrace_model::{Cohort, FoundBy, Id, InAndBefore, Table, Usage, UsageKind};
use rustc_hash::FxHashMap;

use crate::order::{Excuse, Suspect};

/// A cohort, by its call and its position there.
pub type CohortId = (Id<CallData>, usize);

#[derive(Default)]
pub struct Excusable(FxHashMap<Excuse, BTreeMap<(CohortId, Hazard), u64>>);

impl Excusable {
    #[inline]
    pub fn add(&mut self, id: CohortId, cohort: &mut Cohort, suspects: &[Suspect]) {
        for &Suspect { hazard, excuse } in suspects {
            let hazards = cohort.hazards.get_or_insert_default();
            *hazards.steps.entry(hazard).or_default() += 1;
            if let Some(excuse) = excuse {
                let excusable = self.0.entry(excuse).or_default();
                *excusable.entry((id, hazard)).or_default() += 1;
            }
        }
    }

    pub fn settle(&mut self, calls: &mut Table<CallData>, excuse: Excuse, is_excused: bool) {
        let excused = self.0.remove(&excuse).filter(|_| is_excused);
        for (((call, cohort), hazard), excused) in excused.into_iter().flatten() {
            let steps = &mut calls[call].cohorts[cohort]
                .hazards
                .get_or_insert_default()
                .steps;
            steps.entry(hazard).and_modify(|count| *count -= excused);
            steps.retain(|_, count| *count > 0);
        }
    }
}

/// What an instance after `earlier` others renewed. Unmarked work has no start that an allocation or a
/// load could lie behind, and a graph is made before the call that replays it.
pub fn renewals(
    usage: &InAndBefore<Usage>,
    found_by: FoundBy,
    earlier: u64,
) -> Vec<(UsageKind, Renewals)> {
    let kinds = [
        UsageKind::Allocation,
        UsageKind::Load,
        UsageKind::Instantiation,
    ];
    let renewed = kinds.into_iter().filter_map(|kind| {
        let mut total = usage.inside[kind];
        if found_by == FoundBy::Sync || kind == UsageKind::Instantiation {
            total += usage.before[kind];
        }
        let renewals = Renewals {
            instances: 1,
            latest: earlier,
            total,
        };
        (earlier > 0 && total.is_renewal).then_some((kind, renewals))
    });
    renewed.collect()
}
