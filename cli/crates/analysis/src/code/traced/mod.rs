//! The binaries and launches that traces speak of.

mod modules;

use launchtrace_cubin::ComputeCapability;
use launchtrace_cubin::usage::Launches;
use launchtrace_model::{Call, Trace};
pub use modules::Modules;

/// Adds the kernels that `calls` launched, and the GPUs of `trace`.
pub fn add_launches(launches: &mut Launches, trace: &Trace, calls: &[Call]) {
    let gpus = trace.gpus.values().iter().map(|gpu| ComputeCapability {
        major: gpu.limits.major,
        minor: gpu.limits.minor,
    });
    launches.gpus.extend(gpus);
    for &call in calls {
        for kernel in trace.kernel_summaries(&[call]) {
            launches.add(
                &trace.kernels[kernel.id].names,
                call.name(),
                kernel.launches,
            );
        }
    }
}

/// Reasons why a kernel that `trace` does not list may have been launched, or meant to be.
pub fn doubts(trace: &Trace) -> impl Iterator<Item = &'static str> {
    let failed = trace
        .run
        .as_ref()
        .is_some_and(|run| run.ending.is_failure());
    let doubts = [
        (
            !trace.is_complete(),
            "the trace is not complete, so launches may be missing",
        ),
        (
            failed,
            "the program failed, so it may not have made all its launches",
        ),
    ];
    doubts
        .into_iter()
        .filter_map(|(holds, doubt)| holds.then_some(doubt))
}
