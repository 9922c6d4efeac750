//! A row for each operation. The steps of an instance follow each other, and instances are in
//! the order in which the host began them.

use std::fmt::Display;
use std::io::{self, Write};

use csv::{ByteRecord, QuoteStyle, WriterBuilder};
use rustc_hash::FxHashMap;

use super::{Exporter, Subject};
use crate::model::{Call, Id, Instance, Op, PATH_SEPARATOR, Trace, Work};
use crate::render::escape;

const CALL_COLUMNS: [&str; 3] = ["call", "path", "call_id"];
const PLACE_COLUMNS: [&str; 2] = ["instance", "step"];
const WORK_COLUMNS: [&str; 17] = [
    "kind",
    "name",
    "base_name",
    "grid_x",
    "grid_y",
    "grid_z",
    "block_x",
    "block_y",
    "block_z",
    "registers",
    "shared_static",
    "shared_dynamic",
    "local",
    "blocks_per_sm",
    "theoretical_occupancy",
    "waves",
    "bytes",
];
const RUN_COLUMNS: [&str; 10] = [
    "mode",
    "program",
    "pid",
    "thread",
    "device",
    "stream",
    "host_start_ns",
    "host_ns",
    "start_ns",
    "time_ns",
];

/// The most works whose cells are remembered, since grids that follow the data make ever new ones.
const REMEMBERED_WORKS: usize = 1 << 14;

pub struct Csv;

impl Exporter for Csv {
    fn write(&self, out: &mut dyn Write, subjects: &[Subject<'_>]) -> io::Result<()> {
        // DuckDB guesses from the first rows whether a file uses quotes, so the heading has some.
        let heading = [
            &["trace"][..],
            &CALL_COLUMNS,
            &PLACE_COLUMNS,
            &WORK_COLUMNS,
            &RUN_COLUMNS,
        ]
        .concat();
        let mut quoted = WriterBuilder::new()
            .quote_style(QuoteStyle::Always)
            .from_writer(&mut *out);
        quoted.write_record(heading).map_err(io_error)?;
        quoted.flush()?;
        drop(quoted);

        let mut out = csv::Writer::from_writer(out);
        for subject in subjects {
            let mut rows = Rows::new(subject);
            for entry in entries(subject) {
                match entry {
                    Entry::Instance(call, instance) => {
                        for (step, op) in instance.ops().enumerate() {
                            out.write_byte_record(rows.row(op, Some((call, instance, step))))
                                .map_err(io_error)?;
                        }
                    }
                    Entry::LooseWait(op) => out
                        .write_byte_record(rows.row(op, None))
                        .map_err(io_error)?,
                }
            }
        }
        out.flush()
    }
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

enum Entry<'t> {
    /// With the position of its call in [`Subject::calls`].
    Instance(u32, Instance<'t>),
    LooseWait(Op<'t>),
}

fn entries<'t>(subject: &Subject<'t>) -> Vec<Entry<'t>> {
    let instances = (0..).zip(&subject.calls).flat_map(|(at, call)| {
        call.instances()
            .map(move |instance| Entry::Instance(at, instance))
    });
    let waits = subject
        .trace
        .ops()
        .filter(|&op| op.instance().is_none() && subject.holds(op));
    let mut entries: Vec<Entry> = instances.chain(waits.map(Entry::LooseWait)).collect();
    entries.sort_by_key(|entry| match entry {
        Entry::Instance(_, instance) => (instance.op(0).host().start, instance.index()),
        Entry::LooseWait(op) => (op.host().start, usize::MAX),
    });
    entries
}

/// Makes rows from cells that are prepared once for each call, work and process.
struct Rows<'t> {
    trace: &'t Trace,
    label: String,
    calls: Vec<[String; CALL_COLUMNS.len()]>,
    programs: Vec<String>,
    works: FxHashMap<Id<Work>, [String; WORK_COLUMNS.len()]>,
    record: ByteRecord,
}

impl<'t> Rows<'t> {
    fn new(subject: &Subject<'t>) -> Self {
        Rows {
            trace: subject.trace,
            label: text(&subject.label),
            calls: subject.calls.iter().copied().map(call_cells).collect(),
            programs: subject
                .trace
                .processes
                .values()
                .iter()
                .map(|process| text(&process.program))
                .collect(),
            works: FxHashMap::default(),
            record: ByteRecord::new(),
        }
    }

    fn row(&mut self, op: Op<'t>, place: Option<(u32, Instance<'t>, usize)>) -> &ByteRecord {
        if self.works.len() > REMEMBERED_WORKS {
            self.works.clear();
        }
        let record = &mut self.record;
        record.clear();
        record.extend([&self.label]);
        match place {
            Some((call, instance, step)) => {
                record.extend(&self.calls[call as usize]);
                push_numbers(
                    record,
                    [instance.index(), step + 1].map(|number| Some(number as u64)),
                );
            }
            None => record.extend([""; CALL_COLUMNS.len() + PLACE_COLUMNS.len()]),
        }
        record.extend(
            &*self
                .works
                .entry(op.work_id())
                .or_insert_with(|| work_cells(self.trace, op)),
        );
        record.extend([op.mode().label(), &self.programs[op.process().index()]]);
        let site = [
            Some(self.trace.processes[op.process()].pid),
            Some(op.thread()),
            op.device(),
            op.stream(),
        ];
        push_numbers(record, site.map(|number| number.map(u64::from)));
        push_numbers(
            record,
            [
                Some(op.host().start),
                Some(op.host().duration()),
                op.gpu().map(|span| span.start),
                op.time(),
            ],
        );
        record
    }
}

fn push_numbers<const N: usize>(record: &mut ByteRecord, numbers: [Option<u64>; N]) {
    let mut digits = itoa::Buffer::new();
    for number in numbers {
        record.push_field(number.map_or("", |number| digits.format(number)).as_bytes());
    }
}

fn call_cells(call: Call<'_>) -> [String; CALL_COLUMNS.len()] {
    [
        text(call.name()),
        text(&call.path().join(PATH_SEPARATOR)),
        call.index().to_string(),
    ]
}

fn work_cells(trace: &Trace, op: Op<'_>) -> [String; WORK_COLUMNS.len()] {
    let (work, launch) = (op.work(), op.work().launch());
    let fit = launch.and_then(|launch| launch.fit(trace));
    let [grid_x, grid_y, grid_z] =
        [0, 1, 2].map(|axis| cell(launch.map(|launch| launch.grid[axis])));
    let [block_x, block_y, block_z] =
        [0, 1, 2].map(|axis| cell(launch.map(|launch| launch.block[axis])));
    // Always with decimals, so that no reader takes the column for one of integers.
    let fraction = |value: Option<f64>| cell(value.map(|value| format!("{value:.6}")));
    [
        work.kind().to_owned(),
        text(&work.name(trace)),
        cell(op.kernel().map(|kernel| text(&kernel.names.base_name))),
        grid_x,
        grid_y,
        grid_z,
        block_x,
        block_y,
        block_z,
        cell(launch.and_then(|launch| launch.registers)),
        cell(launch.and_then(|launch| launch.shared_static)),
        cell(launch.map(|launch| launch.shared_dynamic)),
        cell(launch.and_then(|launch| launch.local)),
        cell(fit.as_ref().map(|fit| fit.blocks_per_sm)),
        fraction(fit.map(|fit| fit.occupancy)),
        fraction(launch.and_then(|launch| launch.waves(trace))),
        cell(work.bytes()),
    ]
}

fn cell(value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

/// A name on one line, in a form that no spreadsheet takes for a formula.
fn text(name: &str) -> String {
    let name = escape::terminal(name);
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{guard}{name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_formula() {
        let names = ["=1+1", " +1", "-1", "@a", "\t=1", "\r=1", "a=1"];
        assert_eq!(
            names.map(text),
            ["'=1+1", "' +1", "'-1", "'@a", r"\t=1", r"\r=1", "a=1"]
        );
    }
}
