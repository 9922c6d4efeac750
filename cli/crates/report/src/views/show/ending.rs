//! After a crash: the last launches of each stream.

use std::io;

use launchtrace_analysis::show::crash;
use launchtrace_model::{Op, Trace};

use crate::render::{Column, Document, Table};
use crate::views::columns::{OPERATIONS, StepColumn, StepFacts};

const STREAMS: usize = 16;

pub fn write(document: &mut Document, trace: &Trace) -> io::Result<()> {
    let (heading, table) = table(trace, document.layout.limit(STREAMS));
    document.section(&heading, &table)
}

/// A heading and a table for at most `shown` streams. It has no rows unless a process crashed.
pub fn table(trace: &Trace, shown: usize) -> (String, Table) {
    let streams = crash::last_launches(trace);
    let left_out = streams.len().saturating_sub(shown);

    let mut columns = Vec::from(["pid", "stream"].map(Column::right));
    columns.push(Column::left("kernel").flexible());
    columns.extend(OPERATIONS.iter().map(StepColumn::column));
    columns.push(Column::left("call").optional());
    let rows = streams.into_iter().skip(left_out).flatten().map(|last| {
        let op = Op::new(trace, last.op, None);
        let step = StepFacts::of_op(trace, op);
        let pid = trace.processes[op.process()].pid;
        let stream = op
            .stream()
            .map_or(String::new(), |stream| stream.to_string());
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
