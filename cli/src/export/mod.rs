//! Writes traces in forms that other tools open.

mod csv;
mod destination;
mod html;
mod perfetto;

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use crate::model::{Call, Instance, Op, Trace};
use crate::read::{self, Options};
use crate::select::Selection;
pub use destination::Destination;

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
    /// By [`Instance::index`].
    selected: Vec<bool>,
    /// Whether to keep the host waits that are part of no call.
    loose_waits: bool,
}

impl<'t> Subject<'t> {
    pub fn new(label: String, trace: &'t Trace, selection: &Selection) -> Self {
        let calls = selection.calls(trace);
        let mut selected = vec![false; trace.instance_count()];
        for instance in calls.iter().flat_map(|call| call.instances()) {
            selected[instance.index()] = true;
        }
        Subject {
            label,
            trace,
            calls,
            selected,
            loose_waits: selection.only.is_empty(),
        }
    }

    fn instances(&self) -> impl Iterator<Item = Instance<'t>> {
        self.calls.iter().flat_map(|call| call.instances())
    }

    fn holds(&self, op: Op<'_>) -> bool {
        op.instance()
            .map_or(self.loose_waits, |instance| self.selected[instance.index()])
    }

    fn is_whole(&self) -> bool {
        self.loose_waits && self.calls.len() == self.trace.calls().len()
    }
}
