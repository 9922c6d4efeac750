//! The flat list of every operation.

use std::io::{self, Write};

use serde::Serialize;

use super::Layout;
use crate::model::{Mode, Op, Trace};
use crate::render::{Column, Format, Table, units};
use crate::views::json::{self, Streamed, WorkJson};
use crate::views::words;

/// Rows of text that are aligned together, which bounds the memory that the list takes.
const PAGE: usize = 2000;

#[derive(Serialize)]
struct OpJson<'t> {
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
    host_ns: u64,
    start_ns: Option<u64>,
    time_ns: Option<u64>,
}

fn op_json<'t>(trace: &'t Trace, op: Op<'t>) -> OpJson<'t> {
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
        host_ns: op.host().duration(),
        start_ns: op.gpu().map(|span| span.start),
        time_ns: op.time(),
    }
}

pub fn launches<'t>(
    out: &mut dyn Write,
    trace: &'t Trace,
    ops: &mut dyn Iterator<Item = Op<'t>>,
    layout: &Layout<'_>,
) -> io::Result<()> {
    if layout.format == Format::Json {
        return json::write(
            out,
            &json::with(
                json::summary(trace),
                "launches",
                Streamed::new(ops.map(|op| op_json(trace, op))),
            ),
        );
    }
    super::heading(out, trace, layout)?;
    loop {
        let mut table = Table::new([
            Column::right("host ms"),
            Column::left("operation").flexible(),
            Column::right("grid"),
            Column::right("block"),
            Column::right("time"),
            Column::left("call").optional(),
            Column::right("stream").optional(),
            Column::right("thread").optional(),
        ]);
        for op in ops.take(PAGE) {
            let launch = op.work().launch();
            let replay = if op.mode() == Mode::Replay {
                " (replay)"
            } else {
                ""
            };
            table.row([
                format!("{:.3}", op.host().start as f64 / 1e6),
                words::work(trace, op.work()),
                launch.map_or(String::new(), |launch| units::dim3(launch.grid)),
                launch.map_or(String::new(), |launch| units::dim3(launch.block)),
                op.time()
                    .map_or(launch.map_or("", |_| "untimed").to_owned(), units::duration),
                op.instance().map_or(String::new(), |instance| {
                    format!("{}{replay}", instance.name())
                }),
                op.stream()
                    .map_or(String::new(), |stream| stream.to_string()),
                op.thread().to_string(),
            ]);
        }
        if table.is_empty() {
            return Ok(());
        }
        layout.gap(out)?;
        layout.table(out, &table)?;
    }
}
