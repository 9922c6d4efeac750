//! What a program had last launched when it crashed.

use launchtrace_model::summary::LastLaunch;
use launchtrace_model::{Call, Ending, Id, Problem, ProblemKind, Process, Trace};

/// A process that left no mark of its exit crashed if the run as a whole failed.
fn crashed(trace: &Trace, id: Id<Process>) -> bool {
    let run = trace.run.as_ref().map(|run| run.ending);
    let was_killed = matches!(run, Some(Ending::Signalled(_))) && trace.processes.len() == 1;
    let left_no_mark = trace.processes[id].ending == Ending::Unknown;
    let is_own_fault =
        |problem: &Problem| problem.kind == ProblemKind::DeviceFault && problem.process == Some(id);
    was_killed
        || (run.is_some_and(|run| run.is_failure()) && left_no_mark)
        || trace.problems.iter().any(is_own_fault)
}

/// The last launches of each stream of the processes that crashed. The stream that was used last
/// comes last.
pub fn last_launches(trace: &Trace) -> Vec<&[LastLaunch]> {
    let crashed: Vec<bool> = trace.processes.ids().map(|id| crashed(trace, id)).collect();
    let mut streams = Vec::from_iter(trace.summary.last_launches.iter().map(|last| &last.0[..]));
    streams.retain(|last| {
        last.iter()
            .any(|launch| crashed[launch.op.site.process.index()])
    });
    streams.sort_by_key(|last| last.last().map(|launch| launch.op.host.start));
    streams
}

/// The call that made the last launch before a crash.
pub fn last_call(trace: &Trace) -> Option<Call<'_>> {
    let last = *last_launches(trace).last()?.last()?;
    let shape = trace.works[last.op.work].shape();
    let made_it = |call: &Call<'_>| {
        let mut cohorts = call.cohorts().iter();
        cohorts.any(|cohort| {
            cohort.origin == last.origin && cohort.began.process == last.op.site.process
        }) && call.works().any(|work| work.shape() == shape)
    };
    // A range that the crash cut short is a call of its own, which begins after the whole ones.
    trace.calls().filter(made_it).last()
}
