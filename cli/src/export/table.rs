//! A row for each operation, as CSV and Parquet both have them. The steps of an instance follow each
//! other, and instances are in the order in which the host began them.

use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;

use super::Subject;
use crate::model::{Call, Id, Mode, PATH_SEPARATOR, Process, Trace, Work};
use crate::read::{Entry, Order};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// A whole number that takes few distinct values.
    Integer,
    /// A whole number that rises from row to row, or takes many values.
    Series,
    Real,
}

/// In the order in which [`write`] fills them. New ones go at the end.
pub const COLUMNS: [(&str, Kind); 36] = [
    ("trace", Kind::Text),
    ("call", Kind::Text),
    ("path", Kind::Text),
    ("call_id", Kind::Integer),
    ("instance", Kind::Series),
    ("step", Kind::Series),
    ("kind", Kind::Text),
    ("name", Kind::Text),
    ("base_name", Kind::Text),
    ("grid_x", Kind::Integer),
    ("grid_y", Kind::Integer),
    ("grid_z", Kind::Integer),
    ("block_x", Kind::Integer),
    ("block_y", Kind::Integer),
    ("block_z", Kind::Integer),
    ("registers", Kind::Integer),
    ("shared_static", Kind::Integer),
    ("shared_dynamic", Kind::Integer),
    ("local", Kind::Integer),
    ("blocks_per_sm", Kind::Integer),
    ("theoretical_occupancy", Kind::Real),
    ("waves", Kind::Real),
    ("bytes", Kind::Integer),
    ("mode", Kind::Text),
    ("program", Kind::Text),
    ("pid", Kind::Integer),
    ("thread", Kind::Integer),
    ("device", Kind::Integer),
    ("stream", Kind::Integer),
    ("host_start_ns", Kind::Series),
    ("host_ns", Kind::Series),
    ("start_ns", Kind::Series),
    ("time_ns", Kind::Integer),
    ("tags", Kind::Text),
    ("host", Kind::Text),
    ("rank", Kind::Integer),
];

/// The most works whose cells are remembered, since grids that follow the data make ever new ones.
const REMEMBERED_WORKS: usize = 1 << 14;

pub enum Value {
    Absent,
    Text(String),
    Integer(u64),
    Real(f64),
}

/// A file that is filled a cell at a time.
pub trait TableWriter {
    /// A value in the form that is quickest to write many times.
    type Cell;

    fn prepare(value: Value) -> Self::Cell;
    fn push(&mut self, cell: &Self::Cell);
    fn push_integer(&mut self, value: Option<u64>);
    fn end_row(&mut self) -> io::Result<()>;
}

pub fn write<W: TableWriter>(out: &mut W, subject: &Subject<'_>) -> io::Result<()> {
    let trace = subject.trace;
    let label = W::prepare(text(&subject.label));
    let calls: Vec<_> = (trace.calls())
        .map(|call| call_values(call).map(W::prepare))
        .collect();
    let no_call = [const { Value::Absent }; 3].map(W::prepare);
    let [direct, replay] = [Mode::Direct, Mode::Replay].map(|it| W::prepare(text(it.label())));
    let processes: Vec<_> = (trace.processes.values().iter())
        .map(|process| process_values(trace, process).map(W::prepare))
        .collect();
    let mut works: FxHashMap<Id<Work>, _> = FxHashMap::default();
    subject.rows(Order::Instances, |entries| {
        for op in entries.filter_map(Entry::into_op) {
            if works.len() > REMEMBERED_WORKS {
                works.clear();
            }
            let work = (works.entry(op.work_id()))
                .or_insert_with(|| work_values(trace, op.work()).map(W::prepare));
            let (instance, [program, pid, job @ ..]) =
                (op.instance(), &processes[op.process().index()]);
            out.push(&label);
            let call = instance.map_or(&no_call, |it| &calls[it.call().index()]);
            call.iter().for_each(|cell| out.push(cell));
            out.push_integer(instance.map(|it| it.index() as u64));
            out.push_integer(op.step().map(|step| step + 1));
            work.iter().for_each(|cell| out.push(cell));
            let mode = if op.mode() == Mode::Direct {
                &direct
            } else {
                &replay
            };
            [mode, program, pid].into_iter().for_each(|it| out.push(it));
            for number in [Some(op.thread()), op.device(), op.stream()] {
                out.push_integer(number.map(u64::from));
            }
            out.push_integer(Some(op.host().start));
            out.push_integer(Some(op.host().duration()));
            out.push_integer(op.gpu().map(|span| span.start));
            out.push_integer(op.time());
            job.iter().for_each(|cell| out.push(cell));
            out.end_row()?;
        }
        Ok(())
    })
}

fn text(text: &str) -> Value {
    match text {
        "" => Value::Absent,
        _ => Value::Text(text.to_owned()),
    }
}

fn integer(value: Option<impl Into<u64>>) -> Value {
    value.map_or(Value::Absent, |value| Value::Integer(value.into()))
}

fn call_values(call: Call<'_>) -> [Value; 3] {
    [
        text(call.name()),
        text(&call.path().join(PATH_SEPARATOR)),
        Value::Integer(call.index() as u64),
    ]
}

/// The program and the pid, then the columns that tell the processes of a job apart.
fn process_values(trace: &Trace, process: &Process) -> [Value; 5] {
    let tags: BTreeMap<_, _> = trace.tags.iter().cloned().collect();
    let tags = serde_json::to_string(&tags)
        .ok()
        .filter(|_| !tags.is_empty());
    [
        text(&process.program),
        integer(Some(process.pid)),
        tags.map_or(Value::Absent, Value::Text),
        text(&process.host),
        integer(process.rank),
    ]
}

fn work_values(trace: &Trace, work: &Work) -> [Value; 17] {
    let launch = work.launch();
    let fit = launch.and_then(|launch| launch.fit(trace));
    let [grid_x, grid_y, grid_z] = [0, 1, 2].map(|axis| integer(launch.map(|it| it.grid[axis])));
    let [block_x, block_y, block_z] =
        [0, 1, 2].map(|axis| integer(launch.map(|it| it.block[axis])));
    let real = |value: Option<f64>| value.map_or(Value::Absent, Value::Real);
    [
        text(work.kind()),
        text(&work.name(trace)),
        text(launch.map_or("", |it| &trace.kernels[it.kernel].names.base_name)),
        grid_x,
        grid_y,
        grid_z,
        block_x,
        block_y,
        block_z,
        integer(launch.and_then(|launch| launch.registers)),
        integer(launch.and_then(|launch| launch.shared_static)),
        integer(launch.map(|launch| launch.shared_dynamic)),
        integer(launch.and_then(|launch| launch.local)),
        integer(fit.as_ref().map(|fit| fit.blocks_per_sm)),
        real(fit.map(|fit| fit.occupancy)),
        real(launch.and_then(|launch| launch.waves(trace))),
        integer(work.bytes()),
    ]
}
