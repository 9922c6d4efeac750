//! `allocates-each-time`, `loads-after-warm-up` and `rebuilds-graph`: what a loop does again that it
//! could do once.

use std::collections::BTreeMap;

use launchtrace_model::summary::Renewals;
use launchtrace_model::{Call, Trace, UsageKind};
use rustc_hash::FxHashMap;
use strum::VariantArray;

use super::{Finding, FindingId, Findings, Level};

/// The instances in which a call may still be warming up. Doing something this often is a habit.
const WARM_UPS: u64 = 3;

pub fn find(trace: &Trace, found: &mut Findings) {
    let cohorts = || trace.calls_with_empty().flat_map(Call::cohorts);
    let mut all: BTreeMap<_, Renewals> = BTreeMap::new();
    for cohort in cohorts() {
        for (&kind, &renewals) in cohort.hazards.iter().flat_map(|hazards| &hazards.renewals) {
            all.entry((cohort.began.process, cohort.origin, kind))
                .or_default()
                .add(renewals);
        }
    }
    let mut instances = FxHashMap::<_, u64>::default();
    for cohort in cohorts().filter(|_| !all.is_empty()) {
        *instances
            .entry((cohort.began.process, cohort.origin))
            .or_default() += cohort.count;
    }
    for ((process, origin, kind), renewals) in all {
        let is_habit = renewals.instances >= WARM_UPS;
        let id = match kind {
            UsageKind::Allocation
                if is_habit && renewals.instances + 1 >= instances[&(process, origin)] =>
            {
                FindingId::AllocatesEachTime
            }
            UsageKind::Load if renewals.latest >= WARM_UPS => FindingId::LoadsAfterWarmUp,
            UsageKind::Instantiation if is_habit => FindingId::RebuildsGraph,
            _ => continue,
        };
        let (place, total) = ((process, Some(origin)), renewals.total);
        let finding = Finding::new(id, Level::Warning, trace, place, renewals.instances);
        found.list.push(Finding {
            bytes: total.bytes,
            host_ns: total.host_ns,
            source: total
                .source
                .map(|source| trace.sources[source].clone())
                .or(finding.source),
            ..finding
        });
    }
    if !trace.has_usage() {
        (found.unseen).extend(FindingId::VARIANTS.iter().filter(|id| id.needs_usage()));
    }
}
