//! `refused-launch`

use launchtrace_model::Trace;

use super::{Finding, FindingId, Findings, Level};

const ID: FindingId = FindingId::RefusedLaunch;

pub fn find(trace: &Trace, found: &mut Findings) {
    for failed in &trace.failed_calls {
        let failure = &failed.failure;
        if failure.lost_work() && failure.function.contains("Launch") {
            let place = (failed.process, failure.call);
            found.list.push(Finding {
                subject: (failure.kernel.as_ref()).map(|kernel| kernel.base_name.clone()),
                kernel: failure.kernel.clone(),
                source: failure.source.map(|source| trace.sources[source].clone()),
                ..Finding::new(ID, Level::Warning, trace, place, failed.count)
            });
        }
    }
}
