//! The totals of a trace, and its processes.

use std::io::{self, Write};

use launchtrace_model::Trace;
use launchtrace_text::units;

use super::Layout;
use crate::render::{Column, Table};
use crate::views::json::TraceJson;
use crate::views::words;

pub fn summary(out: &mut dyn Write, trace: &Trace, layout: &Layout<'_>) -> io::Result<()> {
    let json = || TraceJson::new(trace);
    layout.report(out, trace, json, |document| {
        let all = words::totals(&trace.totals);
        let timed = units::number(trace.totals.confirmed);
        let graphs = units::count(trace.totals.graph_launches, "graph launch");
        document.note(&format!("{all}; {timed} of the kernels timed; {graphs}"))?;
        document.table_apart(&processes(trace))
    })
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
        let (process, is_whole) = (&trace.processes[id], trace.is_process_complete(id));
        [
            process.label(),
            trace.processes[id].timing_label().into(),
            process.driver.clone().unwrap_or_default(),
            process.cupti.clone().unwrap_or_default(),
            if is_whole { "complete" } else { "not complete" }.into(),
        ]
    }))
}
