//! `allocates-each-time`, `loads-after-warm-up` and `rebuilds-graph`: what a loop does again that it
//! could do once.

use indexmap::IndexMap;
use launchtrace_model::summary::Renewals;
use launchtrace_model::{Call, Cohort, FoundBy, Trace, UsageKind};
use rustc_hash::FxHashMap;
use strum::VariantArray;

use super::{Finding, FindingId, Findings, Level};

/// The instances in which a call may still be warming up. Doing something this often is a habit.
const WARM_UPS: u64 = 3;
/// One operator or function serves many shapes, and loads code for each as a model first runs. It has
/// to load in this many instances, and in a quarter of all.
const MANY_LOADS: u64 = 12;

pub fn find(trace: &Trace, found: &mut Findings) {
    let cohorts = || trace.calls_with_empty().flat_map(Call::cohorts);
    let repeated = |cohort: &Cohort| {
        (
            cohort.began.process,
            trace.origins[cohort.origin].repeated(),
        )
    };
    let mut all = IndexMap::<_, (_, Renewals)>::new();
    for cohort in cohorts() {
        for (&kind, &renewals) in cohort.hazards.iter().flat_map(|hazards| &hazards.renewals) {
            let place = (cohort.began.process, Some(cohort.origin));
            all.entry((repeated(cohort), kind))
                .or_insert((place, Renewals::default()))
                .1
                .add(renewals);
        }
    }
    let mut instances = FxHashMap::<_, u64>::default();
    for cohort in cohorts().filter(|_| !all.is_empty()) {
        *instances.entry(repeated(cohort)).or_default() += cohort.count;
    }
    for ((call, kind), (place, renewals)) in all {
        let (times, instances, total) = (renewals.instances, instances[&call], renewals.total);
        let is_habit = times >= WARM_UPS && times + WARM_UPS >= instances;
        let loads_late = match call.1.found_by {
            FoundBy::Nvtx => renewals.latest >= WARM_UPS,
            _ => {
                times >= MANY_LOADS && 4 * times >= instances
                    || times >= WARM_UPS && times + 1 >= instances
            }
        };
        let id = match kind {
            UsageKind::Allocation if is_habit => FindingId::AllocatesEachTime,
            UsageKind::Load if loads_late => FindingId::LoadsAfterWarmUp,
            // A program may set up some graphs one after another, and then keep them.
            UsageKind::Instantiation if times >= WARM_UPS && 2 * renewals.latest >= instances => {
                FindingId::RebuildsGraph
            }
            _ => continue,
        };
        let finding = Finding::new(id, Level::Warning, trace, place, times);
        let source = total.source.map(|source| trace.sources[source].clone());
        found.list.push(Finding {
            bytes: total.bytes,
            host_ns: total.host_ns,
            source: source.or(finding.source),
            ..finding
        });
    }
    if !trace.has_usage() {
        (found.unseen).extend(FindingId::VARIANTS.iter().filter(|id| id.needs_usage()));
    }
}
