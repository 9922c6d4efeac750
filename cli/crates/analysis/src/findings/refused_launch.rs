//! `refused-launch`

use launchtrace_model::{FailedCall, Trace};

use super::{Finding, FindingId, Findings, Level};

pub fn find(trace: &Trace, found: &mut Findings) {
    for FailedCall {
        process,
        failure,
        count,
    } in &trace.failed_calls
    {
        if failure.lost_work() && failure.function.contains("Launch") {
            let place = (*process, failure.call);
            found.list.push(Finding {
                subject: failure
                    .kernel
                    .as_ref()
                    .map(|kernel| kernel.base_name.clone()),
                kernel: failure.kernel.clone(),
                source: failure.source.map(|source| trace.sources[source].clone()),
                ..Finding::new(
                    FindingId::RefusedLaunch,
                    Level::Warning,
                    trace,
                    place,
                    *count,
                )
            });
        }
    }
}
