//! The flat list of every operation.

use std::io;

use launchtrace_model::{Mode, Op, Trace};
use serde::Serialize;

use crate::render::{Column, Document, Table};
use crate::views::columns::{OPERATIONS, StepColumn, StepFacts};
use crate::views::json::call::{PlacementJson, WorkJson};

/// Rows of text that are aligned together, which bounds the memory that the list takes.
const PAGE: usize = 2000;

#[derive(Serialize)]
pub struct OpJson<'t> {
    #[serde(flatten)]
    work: WorkJson<'t>,
    call: Option<&'t str>,
    path: Option<Vec<&'t str>>,
    instance: Option<usize>,
    mode: Mode,
    pid: u32,
    thread: u32,
    device: Option<u32>,
    stream: Option<u32>,
    host_start_ns: u64,
    host_ns: Option<u64>,
    start_ns: Option<u64>,
    time_ns: Option<u64>,
    #[serde(flatten)]
    placement: PlacementJson,
}

pub fn json<'t>(trace: &'t Trace, op: Op<'t>) -> OpJson<'t> {
    OpJson {
        work: WorkJson::new(trace, op.work()),
        call: op.instance().map(|instance| instance.name()),
        path: op.instance().map(|instance| instance.path()),
        instance: op.instance().map(|instance| instance.index()),
        mode: op.mode(),
        pid: trace.processes[op.process()].pid,
        thread: op.thread(),
        device: op.device(),
        stream: op.stream(),
        host_start_ns: op.host().start,
        host_ns: op.host_time(),
        start_ns: op.gpu().map(|span| span.start),
        time_ns: op.time(),
        placement: PlacementJson::new(op.placement(), op.step().unwrap_or(0) as usize),
    }
}

pub fn write<'t>(
    document: &mut Document,
    trace: &'t Trace,
    ops: &mut dyn Iterator<Item = Op<'t>>,
) -> io::Result<()> {
    let pages = std::iter::repeat_with(|| table(trace, ops.take(PAGE)));
    (pages.take_while(|page| !page.is_empty())).try_for_each(|page| document.table_apart(&page))
}

fn table<'t>(trace: &'t Trace, ops: impl Iterator<Item = Op<'t>>) -> Table {
    let mut columns = vec![Column::right("host ms")];
    columns.push(Column::left("operation").flexible());
    columns.extend(OPERATIONS.iter().map(StepColumn::column));
    columns.push(Column::left("call").optional());
    columns.extend(["stream", "thread"].map(|heading| Column::right(heading).optional()));
    Table::new(columns).with_rows(ops.map(|op| {
        let step = StepFacts::of_op(trace, op);
        let call = op.instance().map(|instance| match op.mode() {
            Mode::Direct => instance.name().to_owned(),
            Mode::Replay => format!("{} (replay)", instance.name()),
        });
        let stream = op.stream().map(|stream| stream.to_string());
        let mut cells = vec![format!("{:.3}", op.host().start as f64 / 1e6), step.label()];
        cells.extend(OPERATIONS.iter().map(|column| column.text(&step)));
        cells.extend([call, stream, Some(op.thread().to_string())].map(Option::unwrap_or_default));
        cells
    }))
}
