//! A trace, and the part of it that is to be exported.

use std::io;

use launchtrace_model::select::Selection;
use launchtrace_model::{Call, Entry, Mode, Order, Rows, Trace};

pub struct Selected<'t> {
    /// The name that tells the trace from the others of the export.
    pub label: String,
    pub trace: &'t Trace,
    pub calls: Vec<Call<'t>>,
    rows: &'t dyn Rows,
    /// Whether each call is selected, by its [`Call::index`].
    selected: Vec<bool>,
    /// Whether to keep the host waits that are part of no call.
    loose_waits: bool,
}

impl<'t> Selected<'t> {
    pub fn new(label: String, trace: &'t Trace, rows: &'t dyn Rows, selection: &Selection) -> Self {
        let calls = selection.calls(trace);
        let mut selected = vec![false; trace.calls().len()];
        for call in &calls {
            selected[call.index()] = true;
        }
        Selected {
            label,
            trace,
            calls,
            rows,
            selected,
            loose_waits: selection.only.is_empty(),
        }
    }

    /// The selection's direct calls, or its replays.
    pub fn in_mode(&self, mode: Mode) -> Self {
        let calls = self.calls.iter().filter(|call| call.mode() == mode);
        Selected {
            label: format!("{} ({})", self.label, mode.label()),
            calls: calls.copied().collect(),
            selected: self.selected.clone(),
            ..*self
        }
    }

    /// Gives `take` the selected operations, and any ranges and usage that `order` includes. If reading
    /// fails, they end early and this gives the error.
    pub fn rows<T>(
        &self,
        order: Order,
        take: impl FnOnce(&mut dyn Iterator<Item = Entry<'t>>) -> io::Result<T>,
    ) -> io::Result<T> {
        let is_selected = |entry: &Entry<'_>| match entry {
            Entry::Op(op) => (op.instance()).map_or(self.loose_waits, |instance| {
                self.selected[instance.call().index()]
            }),
            Entry::Range(_) | Entry::Usage(_) => true,
        };
        self.all_rows(order, |entries| take(&mut entries.filter(is_selected)))
    }

    /// Does as [`Self::rows`] does, with the operations that are not selected too.
    pub fn all_rows<T>(
        &self,
        order: Order,
        take: impl FnOnce(&mut dyn Iterator<Item = Entry<'t>>) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut failure = None;
        let mut entries = self
            .rows
            .rows(order)
            .map_while(|entry| entry.map_err(|error| failure = Some(error)).ok());
        let taken = take(&mut entries);
        drop(entries);
        failure.map_or(taken, Err)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.loose_waits && self.calls.len() == self.trace.calls().len()
    }
}
