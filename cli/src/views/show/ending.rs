//! After a crash: the last launches of each stream.

use std::io::{self, Write};

use super::Layout;
use crate::model::summary::LastLaunch;
use crate::model::{Ending, Id, Op, ProblemKind, Process, Trace};
use crate::render::{Column, Table, style, units};
use crate::views::write_paragraph;

const STREAMS: usize = 16;

/// A process that left no mark of its exit crashed if the run as a whole failed.
fn crashed(trace: &Trace, id: Id<Process>) -> bool {
    let run_failed = trace
        .run
        .as_ref()
        .is_some_and(|run| run.ending.is_failure());
    let was_killed = trace
        .run
        .as_ref()
        .is_some_and(|run| matches!(run.ending, Ending::Signalled(_)))
        && trace.processes.len() == 1;
    was_killed
        || (run_failed && trace.processes[id].ending == Ending::Unknown)
        || trace
            .problems
            .iter()
            .any(|problem| problem.kind == ProblemKind::DeviceFault && problem.process == Some(id))
}

pub fn write(out: &mut dyn Write, trace: &Trace, layout: &Layout<'_>) -> io::Result<()> {
    let crashed: Vec<bool> = trace.processes.ids().map(|id| crashed(trace, id)).collect();
    if !crashed.contains(&true) {
        return Ok(());
    }
    let streams = trace.summary.last_launches.iter().map(|last| &last.0[..]);
    let has_crashed =
        |last: &&[LastLaunch]| last.iter().any(|it| crashed[it.op.site.process.index()]);
    let mut streams: Vec<_> = streams.filter(has_crashed).collect();
    streams.sort_by_key(|last| last.last().map(|it| it.op.host.start));
    let left_out = streams.len().saturating_sub(layout.limit(STREAMS));

    let columns = [
        Column::right("pid"),
        Column::right("stream"),
        Column::left("kernel").flexible(),
        Column::right("grid"),
        Column::right("block"),
        Column::right("time"),
        Column::left("call").optional(),
    ];
    let mut table = Table::new(columns).indent(2);
    for last in streams.into_iter().skip(left_out).flatten() {
        let op = Op::new(trace, last.op, None);
        let Some(launch) = op.work().launch() else {
            continue;
        };
        table.row([
            trace.processes[op.process()].pid.to_string(),
            op.stream()
                .map_or(String::new(), |stream| stream.to_string()),
            op.work().name(trace),
            units::dim3(launch.grid),
            units::dim3(launch.block),
            op.time().map_or("untimed".to_owned(), units::duration),
            trace.names[trace.origins[last.origin].name].to_string(),
        ]);
    }
    if table.is_empty() {
        return Ok(());
    }
    let which = if left_out > 0 {
        format!("the {STREAMS} streams used last")
    } else {
        "each stream".to_owned()
    };
    layout.gap(out)?;
    write_paragraph(
        out,
        "",
        &format!("The last launches of {which}"),
        style::HEADING,
        layout.format,
        layout.width,
    )?;
    layout.table(out, &table)
}
