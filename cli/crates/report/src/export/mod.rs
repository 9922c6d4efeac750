//! Writes traces in forms that other tools open.

mod csv;
mod destination;
mod html;
mod parquet;
mod perfetto;
mod table;

use std::io::{self, Write};

pub use csv::Csv;
pub use destination::Destination;
pub use html::Html;
pub use html::document::write as write_page;
use launchtrace_model::select::Selection;
use launchtrace_model::{Call, Entry, Order, Rows, Trace};
pub use parquet::Parquet;
pub use perfetto::Perfetto;

pub trait Exporter {
    /// Writes as it goes, so that the output is never held in memory.
    fn write(&self, out: &mut dyn Write, subjects: &[Subject<'_>]) -> io::Result<()>;
}

/// A trace, and the part of it that is to be exported.
pub struct Subject<'t> {
    /// Tells it from the other traces of the export.
    pub label: String,
    pub trace: &'t Trace,
    pub calls: Vec<Call<'t>>,
    rows: &'t dyn Rows,
    /// By [`Call::index`].
    selected: Vec<bool>,
    /// Whether to keep the host waits that are part of no call.
    loose_waits: bool,
}

impl<'t> Subject<'t> {
    pub fn new(label: String, trace: &'t Trace, rows: &'t dyn Rows, selection: &Selection) -> Self {
        let calls = selection.calls(trace);
        let mut selected = vec![false; trace.calls().len()];
        for call in &calls {
            selected[call.index()] = true;
        }
        Subject {
            label,
            trace,
            calls,
            rows,
            selected,
            loose_waits: selection.only.is_empty(),
        }
    }

    /// Gives `take` the selected operations, and any ranges that `order` includes. If reading
    /// fails, they end early and this gives the error.
    pub fn rows<T>(
        &self,
        order: Order,
        take: impl FnOnce(&mut dyn Iterator<Item = Entry<'t>>) -> io::Result<T>,
    ) -> io::Result<T> {
        let is_selected = |entry: &Entry<'_>| match entry {
            Entry::Op(op) => {
                (op.instance()).map_or(self.loose_waits, |it| self.selected[it.call().index()])
            }
            Entry::Range(_) => true,
        };
        let mut failure = None;
        let entries = self
            .rows
            .rows(order)
            .map_while(|entry| entry.map_err(|error| failure = Some(error)).ok());
        let taken = take(&mut entries.filter(is_selected));
        failure.map_or(taken, Err)
    }

    fn is_whole(&self) -> bool {
        self.loose_waits && self.calls.len() == self.trace.calls().len()
    }
}
