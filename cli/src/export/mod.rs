//! Writes traces in forms that other tools open.

mod csv;
mod destination;
mod html;
mod parquet;
mod perfetto;
mod table;

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use crate::model::{Call, Trace};
use crate::read::{self, Entry, Options, Order};
use crate::select::Selection;
pub use destination::Destination;
pub(crate) use html::document::write as write_page;
pub(crate) use parquet::Parquet;

pub trait Exporter {
    /// Writes as it goes, so that the output is never held in memory.
    fn write(&self, out: &mut dyn Write, subjects: &[Subject<'_>]) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// One page that needs no network (.html)
    Html,
    /// A timeline for ui.perfetto.dev (.pftrace)
    Perfetto,
    /// A row for each operation (.csv)
    Csv,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(file: &Path) -> Option<Format> {
        match &*file.extension()?.to_str()?.to_ascii_lowercase() {
            "html" | "htm" => Some(Format::Html),
            "pftrace" | "perfetto-trace" => Some(Format::Perfetto),
            "csv" => Some(Format::Csv),
            _ => None,
        }
    }

    pub fn exporter(self) -> &'static dyn Exporter {
        match self {
            Format::Html => &html::Html,
            Format::Perfetto => &perfetto::Perfetto,
            Format::Csv => &csv::Csv,
        }
    }

    /// Reads what this format needs of a trace.
    pub fn read(self, path: &Path, selection: &Selection) -> Result<Trace> {
        read::open(
            path,
            &Options {
                keep_ranges: self == Format::Perfetto,
                ..selection.options()
            },
        )
    }
}

/// A trace, and the part of it that is to be exported.
pub struct Subject<'t> {
    /// Tells it from the other traces of the export.
    pub label: String,
    pub trace: &'t Trace,
    pub calls: Vec<Call<'t>>,
    /// By [`Call::index`].
    selected: Vec<bool>,
    /// Whether to keep the host waits that are part of no call.
    loose_waits: bool,
}

impl<'t> Subject<'t> {
    pub fn new(label: String, trace: &'t Trace, selection: &Selection) -> Self {
        let calls = selection.calls(trace);
        let mut selected = vec![false; trace.calls().len()];
        for call in &calls {
            selected[call.index()] = true;
        }
        Subject {
            label,
            trace,
            calls,
            selected,
            loose_waits: selection.only.is_empty(),
        }
    }

    /// Gives `take` the selected operations, and any ranges that `order` includes.
    pub(crate) fn rows<T>(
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
        read::rows(self.trace, order, |entries| {
            take(&mut entries.filter(is_selected))
        })
    }

    fn is_whole(&self) -> bool {
        self.loose_waits && self.calls.len() == self.trace.calls().len()
    }
}
