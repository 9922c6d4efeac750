//! A row for each operation, as CSV and Parquet both have them. The steps of an instance follow each
//! other, and instances are in the order in which the host began them.

use std::collections::BTreeMap;
use std::io;

use itertools::chain;
use launchtrace_model::{
    Call, Entry, Figure, Id, Mode, Order, PATH_SEPARATOR, Placement, Process, Trace, Work,
};
use rustc_hash::FxHashMap;

use super::selected::Selected;
use crate::views::columns::{
    COUNTER_ROWS, Kind, PLACEMENT_ROWS, Plain, ROWS, StepColumn, StepFacts,
};

/// The name and type of each column, in the order in which [`write`] fills them. New ones go at
/// the end.
pub fn columns() -> impl Iterator<Item = (&'static str, Kind)> {
    let before = [
        ("trace", Kind::Text),
        ("call", Kind::Text),
        ("path", Kind::Text),
        ("call_id", Kind::Integer),
        ("instance", Kind::Series),
        ("step", Kind::Series),
    ];
    let after = [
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
    let of =
        |columns: &'static [StepColumn]| columns.iter().map(|column| (column.name, column.kind));
    let usage = USAGE.iter().flat_map(|&(_, names)| names);
    let usage = usage.map(|name| (name, Kind::Integer));
    let last = chain!(of(COUNTER_ROWS), of(PLACEMENT_ROWS), usage);
    chain!(before, of(ROWS), after, last)
}

/// The columns that an instance's first step has: for each figure, that of the instance and that of
/// the time before it.
const USAGE: [(Figure, [&str; 2]); 7] = [
    (Figure::Allocations, ["allocations", "allocations_before"]),
    (
        Figure::AllocatedBytes,
        ["allocated_bytes", "allocated_bytes_before"],
    ),
    (Figure::Loads, ["loads", "loads_before"]),
    (Figure::Captures, ["captures", "captures_before"]),
    (
        Figure::Instantiations,
        ["instantiations", "instantiations_before"],
    ),
    (Figure::Updates, ["updates", "updates_before"]),
    (Figure::Prefetches, ["prefetches", "prefetches_before"]),
];

/// The most works whose cells are remembered, since grids that follow the data make ever new ones.
const REMEMBERED_WORKS: usize = 1 << 14;

/// A file that is filled a cell at a time.
pub trait TableWriter {
    /// A value in the form that is quickest to write many times.
    type Cell;

    fn prepare(value: Option<Plain<'_>>) -> Self::Cell;
    fn push(&mut self, cell: &Self::Cell);
    fn push_integer(&mut self, value: Option<u64>);
    fn end_row(&mut self) -> io::Result<()>;
}

pub fn write<W: TableWriter>(out: &mut W, selected: &Selected<'_>) -> io::Result<()> {
    let trace = selected.trace;
    let label = W::prepare(text(&selected.label));
    let calls: Vec<_> = (trace.calls())
        .map(|call| call_values(call).map(W::prepare))
        .collect();
    let no_call = [None, None, None].map(W::prepare);
    let [direct, replay] = [Mode::Direct, Mode::Replay].map(|mode| W::prepare(text(mode.label())));
    let processes: Vec<_> = (trace.processes.values().iter())
        .map(|process| process_values(trace, process).map(W::prepare))
        .collect();
    let mut works: FxHashMap<Id<Work>, _> = FxHashMap::default();
    let mut placements: FxHashMap<Id<Placement>, Vec<_>> = FxHashMap::default();
    let cells = |columns: &[StepColumn], op| {
        let step = StepFacts::of_op(trace, op);
        Vec::from_iter(columns.iter().map(|column| W::prepare(column.plain(&step))))
    };
    let recorded =
        USAGE.map(|(figure, _)| figure.kind().is_some_and(|kind| trace.has_recorded(kind)));
    selected.rows(Order::Instances, |entries| {
        for op in entries.filter_map(Entry::into_op) {
            if works.len() > REMEMBERED_WORKS {
                works.clear();
            }
            let work = works.entry(op.work_id()).or_insert_with(|| cells(ROWS, op));
            let instance = op.instance();
            let [program, pid, job @ ..] = &processes[op.process().index()];
            out.push(&label);
            let call = instance.map_or(&no_call, |instance| &calls[instance.call().index()]);
            match instance.filter(|instance| instance.has_raw_names()) {
                Some(instance) => {
                    out.push(&W::prepare(text(instance.name())));
                    out.push(&W::prepare(text(&instance.path().join(PATH_SEPARATOR))));
                    out.push(&call[2]);
                }
                None => call.iter().for_each(|cell| out.push(cell)),
            }
            out.push_integer(instance.map(|instance| instance.index() as u64));
            out.push_integer(op.step().map(|step| step + 1));
            work.iter().for_each(|cell| out.push(cell));
            out.push(match op.mode() {
                Mode::Direct => &direct,
                Mode::Replay => &replay,
            });
            out.push(program);
            out.push(pid);
            for number in [Some(op.thread()), op.device(), op.stream()] {
                out.push_integer(number.map(u64::from));
            }
            out.push_integer(Some(op.host().start));
            out.push_integer(op.host_time());
            out.push_integer(op.gpu().map(|span| span.start));
            out.push_integer(op.time());
            job.iter().for_each(|cell| out.push(cell));
            let is_counted = instance.is_some_and(|instance| instance.call().has_counted_steps());
            let step = is_counted.then(|| StepFacts::of_op(trace, op));
            for column in COUNTER_ROWS {
                out.push(&W::prepare(
                    step.as_ref().and_then(|step| column.plain(step)),
                ));
            }
            let placement = placements.entry(op.data.placement).or_default();
            // The numbers in `after` follow the step's own.
            if placement.is_empty() || !op.placement().distances.is_empty() {
                *placement = cells(PLACEMENT_ROWS, op);
            }
            placement.iter().for_each(|cell| out.push(cell));
            let first = instance.filter(|_| op.step() == Some(0));
            let footprint = first.as_ref().map(|first| &first.data.footprint);
            for ((figure, _), is_recorded) in USAGE.into_iter().zip(recorded) {
                let used = footprint.filter(|_| is_recorded);
                out.push_integer(used.map(|used| used.inside[figure]));
                out.push_integer(used.map(|used| used.before[figure]));
            }
            out.end_row()?;
        }
        Ok(())
    })
}

fn text(text: &str) -> Option<Plain<'static>> {
    (!text.is_empty()).then(|| Plain::Text(text.to_owned().into()))
}

fn call_values(call: Call<'_>) -> [Option<Plain<'static>>; 3] {
    let (path, id) = (call.path().join(PATH_SEPARATOR), call.index() as u64);
    [text(call.name()), text(&path), Some(Plain::Integer(id))]
}

/// The program and the pid, then the columns that tell the processes of a job apart.
fn process_values(trace: &Trace, process: &Process) -> [Option<Plain<'static>>; 5] {
    let tags: BTreeMap<_, _> = trace.tags.iter().cloned().collect();
    let json = serde_json::to_string(&tags).expect("its keys are strings");
    [
        text(&process.program),
        Some(Plain::Integer(process.pid.into())),
        text(&json).filter(|_| !tags.is_empty()),
        text(&process.host),
        process.rank.map(|rank| Plain::Integer(rank.into())),
    ]
}
