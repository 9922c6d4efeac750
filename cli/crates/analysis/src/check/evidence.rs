//! Whether a trace can be judged at all.

use launchtrace_model::select::unmatched::NO_WINDOW;
use launchtrace_model::{Ending, ProblemKind, Trace};

use super::Report;

/// What the user has said not to hold against a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    pub allow_no_gpu: bool,
    pub allow_device_launches: bool,
}

pub(super) fn weigh(trace: &Trace, allowances: Allowances, report: &mut Report) {
    report.obstacles.extend(failed_programs(trace));
    let is_windowed = trace.grouping.profiler_window;
    if is_windowed && trace.window.openings == 0 && trace.totals.operations() > 0 {
        report.obstacles.push(NO_WINDOW.to_owned());
    }
    report.notes.extend(unknown_endings(trace));
    for problem in &trace.problems {
        let text = problem.located(trace);
        match problem.kind {
            ProblemKind::CudaNeverStarted if allowances.allow_no_gpu => {}
            ProblemKind::CudaNeverStarted => report.obstacles.push(
                "the tracer never attached: the program did not start CUDA, or lost the tracer's \
                 variables. For a test that uses no GPU, pass --allow-no-gpu"
                    .to_owned(),
            ),
            ProblemKind::DeviceLaunch if allowances.allow_device_launches => {
                report.notes.push(text)
            }
            ProblemKind::DeviceLaunch => report.obstacles.push(format!(
                "{text}. To judge only what the host launched, pass --allow-device-launches"
            )),
            ProblemKind::DeviceFault => report.obstacles.push(text),
            _ if problem.affects_counts => {
                report
                    .obstacles
                    .push(format!("the trace is not complete: {text}"));
            }
            // No check looks at times.
            ProblemKind::Untimed => {}
            _ => report.notes.push(text),
        }
    }
}

/// How the traced command ended, if launchtrace ran it and saw that.
fn command_ending(trace: &Trace) -> Option<Ending> {
    Some(trace.run.as_ref()?.ending).filter(|&ending| ending != Ending::Unknown)
}

/// The command's own status speaks for all that it started, which may be meant to fail. Without a
/// command, each process speaks for itself.
fn failed_programs(trace: &Trace) -> Vec<String> {
    let failed = |who: &str, ending: Ending| {
        let how = match ending {
            Ending::Exited(0) | Ending::Unknown => return None,
            Ending::Exited(status) => format!("with exit status {status}"),
            Ending::Signalled(signal) => format!("by signal {signal}"),
        };
        Some(format!("{who} failed {how}"))
    };
    match command_ending(trace) {
        Some(ending) => failed("the program", ending).into_iter().collect(),
        None => (trace.processes.values().iter())
            .filter_map(|process| failed(&process.label(), process.ending))
            .collect(),
    }
}

/// With no wrapper to see it, a kill leaves the same journal as a worker's `_exit`.
fn unknown_endings(trace: &Trace) -> Option<String> {
    let has_status = command_ending(trace).is_some();
    let mut unknown = trace
        .processes
        .values()
        .iter()
        .filter(|process| process.ending == Ending::Unknown);
    let first = unknown.next().filter(|_| !has_status)?.label();
    let others = match unknown.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(format!(
        "no exit status was seen for {first}{others}: the counts are exact, but only the test runner knows of a kill"
    ))
}
