//! Decides whether a trace can be judged at all.

use launchtrace_model::{Ending, ProblemKind, Trace};

use super::failure::Report;
use crate::gate::{Note, Obstacle};

/// What the user has said not to hold against a run.
#[derive(Clone, Copy)]
pub struct Allowances {
    pub no_gpu: bool,
    pub device_launches: bool,
}

/// A report with the trace's obstacles and notes, and no case yet.
pub fn find_obstacles(trace: &Trace, allowed: Allowances) -> Report {
    let mut report = Report::default();
    add_endings(trace, &mut report);
    let is_windowed = trace.grouping.profiler_window;
    if is_windowed && trace.window.openings == 0 && trace.totals.operations() > 0 {
        report.obstacles.push(Obstacle::ProfilerWindowNeverOpened);
    }
    let Report {
        obstacles, notes, ..
    } = &mut report;
    for problem in &trace.problems {
        let text = problem.located(trace);
        match problem.kind {
            ProblemKind::CudaNeverStarted if allowed.no_gpu => {}
            ProblemKind::CudaNeverStarted => obstacles.push(Obstacle::NeverAttached),
            ProblemKind::DeviceLaunch if allowed.device_launches => notes.push(Note::Trace(text)),
            ProblemKind::DeviceLaunch => obstacles.push(Obstacle::DeviceLaunch(text)),
            ProblemKind::DeviceFault => obstacles.push(Obstacle::DeviceFault(text)),
            _ if problem.affects_counts => obstacles.push(Obstacle::Incomplete(text)),
            // No check looks at times.
            ProblemKind::Untimed => {}
            _ => notes.push(Note::Trace(text)),
        }
    }
    report
}

/// The command's own status speaks for all that it started, which may be meant to fail. Without a
/// command each process speaks for itself, and a kill looks like a worker's `_exit`.
fn add_endings(trace: &Trace, report: &mut Report) {
    let command = trace.run.as_ref().map(|run| run.ending);
    if let Some(ending) = command.filter(|&ending| ending != Ending::Unknown) {
        let failure = ending
            .is_failure()
            .then_some(Obstacle::ProgramFailed(None, ending));
        return report.obstacles.extend(failure);
    }
    let mut unknown = Vec::new();
    for process in trace.processes.values() {
        if process.ending == Ending::Unknown {
            unknown.push(process);
        } else if process.ending.is_failure() {
            (report.obstacles).push(Obstacle::ProgramFailed(
                Some(process.label()),
                process.ending,
            ));
        }
    }
    if let [first, others @ ..] = &unknown[..] {
        report.notes.push(Note::NoExitStatus {
            process: first.label(),
            others: others.len(),
        });
    }
}
