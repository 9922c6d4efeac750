//! After a crash: the last launches of each stream.

use std::io;

use launchtrace_model::summary::LastLaunch;
use launchtrace_model::{Ending, Id, Op, ProblemKind, Process, Trace};

use crate::render::{Column, Document, Table};
use crate::views::columns::{OPERATIONS, StepColumn, StepFacts};

const STREAMS: usize = 16;

/// A process that left no mark of its exit crashed if the run as a whole failed.
fn crashed(trace: &Trace, id: Id<Process>) -> bool {
    let run = trace.run.as_ref().map(|run| run.ending);
    let was_killed = matches!(run, Some(Ending::Signalled(_))) && trace.processes.len() == 1;
    let left_no_mark = trace.processes[id].ending == Ending::Unknown;
    let mut faults = (trace.problems.iter()).filter(|it| it.kind == ProblemKind::DeviceFault);
    was_killed
        || (run.is_some_and(|run| run.is_failure()) && left_no_mark)
        || faults.any(|fault| fault.process == Some(id))
}

/// Those of each stream of the processes that crashed. The stream that was used last comes last.
pub fn streams(trace: &Trace) -> Vec<&[LastLaunch]> {
    let crashed: Vec<bool> = trace.processes.ids().map(|id| crashed(trace, id)).collect();
    let streams = trace.summary.last_launches.iter().map(|last| &last.0[..]);
    let has_crashed =
        |last: &&[LastLaunch]| last.iter().any(|it| crashed[it.op.site.process.index()]);
    let mut streams: Vec<_> = streams.filter(has_crashed).collect();
    streams.sort_by_key(|last| last.last().map(|it| it.op.host.start));
    streams
}

pub fn write(document: &mut Document, trace: &Trace) -> io::Result<()> {
    let (heading, table) = table(trace, document.layout.limit(STREAMS));
    document.section(&heading, &table)
}

/// A heading and a table for at most `shown` streams. It has no rows unless a process crashed.
pub fn table(trace: &Trace, shown: usize) -> (String, Table) {
    let streams = streams(trace);
    let left_out = streams.len().saturating_sub(shown);

    let mut columns = Vec::from(["pid", "stream"].map(Column::right));
    columns.push(Column::left("kernel").flexible());
    columns.extend(OPERATIONS.iter().map(StepColumn::column));
    columns.push(Column::left("call").optional());
    let rows = streams.into_iter().skip(left_out).flatten().map(|last| {
        let op = Op::new(trace, last.op, None);
        let (step, pid) = (
            StepFacts::of_op(trace, op),
            trace.processes[op.process()].pid,
        );
        let stream = op.stream().map_or(String::new(), |it| it.to_string());
        let mut cells = vec![pid.to_string(), stream, step.label()];
        cells.extend(OPERATIONS.iter().map(|column| column.text(&step)));
        cells.push(trace.names[trace.origins[last.origin].name].to_string());
        cells
    });
    let heading = match left_out {
        0 => "The last launches of each stream".to_owned(),
        _ => format!("The last launches of the {shown} streams used last"),
    };
    (heading, Table::indented(columns).with_rows(rows))
}
