//! What the page leads with after a crash.

use launchtrace_model::{Call, Problem, ProblemKind, Trace};

use super::report::Crash;
use crate::views::show::ending;
use crate::views::{problems, words};

/// The most streams whose last launches are listed.
const MAX_STREAMS: usize = 64;
/// The most faults that head the page. Any others are among its problems.
const MAX_FAULTS: usize = 3;

pub fn faults(trace: &Trace) -> impl Iterator<Item = &Problem> {
    let problems = trace.problems.iter();
    let faults = problems.filter(|it| it.kind == ProblemKind::DeviceFault);
    faults.take(MAX_FAULTS)
}

/// How the run failed, in a few words. A program may survive a fault and exit with 0.
pub fn failure(trace: &Trace) -> Option<String> {
    let fault = faults(trace).next().map(|_| "GPU fault".to_owned());
    let parts = fault.into_iter().chain(words::run_failure(trace));
    parts.reduce(|fault, ending| format!("{fault}, {ending}"))
}

pub fn describe(trace: &Trace) -> Option<Crash> {
    let (heading, table) = ending::table(trace, MAX_STREAMS);
    let mut causes = Vec::from_iter(faults(trace).map(|it| problems::describe(trace, it)));
    if causes.is_empty() && !table.is_empty() {
        causes.extend(words::run_failure(trace).map(|it| format!("the program ended: {it}")));
    }
    let columns = table
        .marked_up()
        .map(|column| column.heading.clone())
        .collect();
    let rows = table
        .marked_up_rows()
        .map(|row| row.map(|(_, text)| text.to_owned()).collect())
        .collect();
    (!causes.is_empty()).then_some(Crash {
        causes,
        heading,
        columns,
        rows,
    })
}

/// The [`Call::index`] of the call that made the last launch before a crash.
pub fn last_call(trace: &Trace) -> Option<usize> {
    let last = *ending::streams(trace).last()?.last()?;
    let shape = trace.works[last.op.work].shape();
    let made_it = |call: &Call<'_>| {
        let mut cohorts = call.cohorts().iter();
        cohorts.any(|it| it.origin == last.origin && it.began.process == last.op.site.process)
            && call.works().any(|work| work.shape() == shape)
    };
    // A range that the crash cut short is a call of its own, which begins after the whole ones.
    trace.calls().filter(made_it).last().map(Call::index)
}
