//! The totals of a trace, and its processes.

use std::io;

use launchtrace_model::Trace;
use launchtrace_text::units;

use crate::render::{Column, Document, Table};
use crate::views::{usage, words};

pub fn write(document: &mut Document, trace: &Trace) -> io::Result<()> {
    let all = words::totals(&trace.totals);
    let timed = units::number(trace.totals.confirmed);
    let graphs = units::count(trace.totals.graph_launches, "graph launch");
    document.note(&format!("{all}; {timed} of the kernels timed; {graphs}"))?;
    if let Some(usage) = usage::list(&trace.summary.usage, true) {
        document.note(&usage)?;
    }
    if !trace.has_usage() {
        document.note(usage::LACKING)?;
    }
    document.table_apart(&processes(trace))
}

fn processes(trace: &Trace) -> Table {
    let columns = [
        Column::left("process").flexible(),
        Column::left("timing"),
        Column::left("driver").optional(),
        Column::left("CUPTI"),
        Column::left("counts"),
    ];
    Table::new(columns).with_rows(trace.processes.ids().map(|id| {
        let process = &trace.processes[id];
        let is_whole = trace.is_process_complete(id);
        [
            process.label(),
            process.timing_label().into(),
            process.driver.clone().unwrap_or_default(),
            process.cupti.clone().unwrap_or_default(),
            if is_whole { "complete" } else { "not complete" }.into(),
        ]
    }))
}
