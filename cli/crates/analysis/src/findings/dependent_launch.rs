//! `dependent-launch-without-wait`

use itertools::Itertools;
use launchtrace_model::{DependencyWait, Trace, Work};

use super::{Finding, FindingId, Findings, Level};

const ID: FindingId = FindingId::DependentLaunchWithoutWait;

pub fn find(trace: &Trace, found: &mut Findings) {
    let mut is_unseen = false;
    let is_dependent = |work: &Work| work.launch().is_some_and(|launch| launch.programmatic);
    if !trace.works.values().iter().any(is_dependent) {
        return;
    }
    for call in trace.calls().filter(|call| call.works().any(is_dependent)) {
        let steps = call.distinct_steps().into_iter();
        let waits = steps.filter_map(|(position, work, _)| {
            let launch = work.launch()?;
            Some((position, launch.kernel, launch.dependency_wait(trace)?))
        });
        for (position, _, wait) in waits.unique_by(|&(_, kernel, _)| kernel) {
            is_unseen |= wait == DependencyWait::Unknown;
            if wait == DependencyWait::Never {
                found.list.extend(call.cohorts().iter().map(|cohort| {
                    Finding::at_step(ID, Level::Error, call, cohort, position, cohort.count)
                }));
            }
        }
    }
    found.unseen.extend(is_unseen.then_some(ID));
}
