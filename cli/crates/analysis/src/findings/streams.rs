//! `escaped-capture`, `default-stream`, `unforked-stream` and `unjoined-stream`, which the reader
//! has marked at their steps.

use launchtrace_model::summary::{Hazard, HazardKind};
use launchtrace_model::{FoundBy, Trace};

use super::{Finding, FindingId, Findings, Level};

pub fn find(trace: &Trace, found: &mut Findings) {
    // A call that was cut short had no chance to join its streams.
    let may_be_cut = trace.is_faulty();
    for call in trace.calls() {
        let is_escaped = |step| {
            let kind = HazardKind::Escaped;
            (call.hazards()).any(|(_, hazard, _)| hazard == Hazard { step, kind })
        };
        for (cohort, hazard, count) in call.hazards() {
            let (id, is_ordered) = match hazard.kind {
                HazardKind::Escaped => (FindingId::EscapedCapture, false),
                _ if is_escaped(hazard.step) => continue,
                HazardKind::OnDefault { is_ordered } => (FindingId::DefaultStream, is_ordered),
                HazardKind::Unforked => (FindingId::UnforkedStream, false),
                // Unmarked work ends at its first host wait, and the join may be the next.
                HazardKind::Unjoined if call.found_by() == FoundBy::Sync => continue,
                HazardKind::Unjoined if may_be_cut && count == 1 => continue,
                HazardKind::Unjoined => (FindingId::UnjoinedStream, false),
                HazardKind::Prefetch | HazardKind::UnjoinedPrefetch | HazardKind::Query => continue,
            };
            let breaks_promise = trace.origins[cohort.origin].is_library && !is_ordered;
            let level = match breaks_promise || id == FindingId::EscapedCapture {
                true => Level::Error,
                false => Level::Warning,
            };
            found.list.push(Finding {
                is_ordered,
                ..Finding::at_step(id, level, call, cohort, hazard.step, count)
            });
        }
    }
}
