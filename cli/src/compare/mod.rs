//! Sets the calls of several traces side by side.
//!
//! [`Comparison::new`] pairs calls into [`Row`]s, and [`Comparison::diff`] aligns the steps of two
//! calls of a row. Time and memory follow the distinct steps, not the turns of a loop.

mod diff;
mod kernels;
mod key_types;
mod pairing;
pub(crate) mod ranks;
mod time;
mod warnings;

pub use diff::{Change, Diff, DiffBlock, Line, Summary};
pub use kernels::KernelMatch;
pub use pairing::PairedBy;
pub use time::{TimeChange, Trend};
pub use warnings::{Warning, WarningKind};

use crate::model::{Call, Trace};
use kernels::KernelIds;
use key_types::KeyTypes;

/// One column of a comparison: a trace, or some of its calls.
pub struct Side<'t> {
    /// What the user knows it by, such as its file's name.
    pub label: String,
    pub trace: &'t Trace,
    /// In the trace's order.
    pub calls: Vec<Call<'t>>,
}

/// The calls that stand for each other.
pub struct Row<'t> {
    /// One for each side. At least one is present.
    pub calls: Vec<Option<Call<'t>>>,
    /// The weakest evidence that joined a call to the row. Absent if it has only one.
    pub paired_by: Option<PairedBy>,
}

impl<'t> Row<'t> {
    /// Its calls, each with the index of its side.
    pub fn present(&self) -> impl Iterator<Item = (usize, Call<'t>)> {
        let calls = self.calls.iter().enumerate();
        calls.filter_map(|(side, call)| Some((side, (*call)?)))
    }

    /// The call that the others are measured against, with the index of its side.
    pub fn baseline(&self) -> (usize, Call<'t>) {
        self.present().next().expect("a row has a call")
    }

    /// A row without any kernel is mostly set-up.
    pub fn has_kernels(&self) -> bool {
        self.present().any(|(_, call)| has_kernels(call))
    }

    /// Whether its calls were found by different rules, and so may not cover the same work.
    pub fn found_differently(&self) -> bool {
        let first = self.baseline().1.found_by();
        self.present().any(|(_, call)| call.found_by() != first)
    }
}

pub struct Comparison<'t> {
    pub sides: Vec<Side<'t>>,
    /// In the first side's order. A call that it lacks follows the one before it on its own side.
    pub rows: Vec<Row<'t>>,
    /// What makes the sides less than comparable. Each trace has its own problems besides.
    pub warnings: Vec<Warning>,
    /// One for each side.
    kernels: Vec<KernelIds>,
    key_types: Vec<KeyTypes>,
}

impl<'t> Comparison<'t> {
    pub fn new(sides: Vec<Side<'t>>) -> Self {
        let kernels = kernels::identify(&sides);
        let key_types: Vec<KeyTypes> = sides.iter().map(KeyTypes::new).collect();
        let rows = pairing::pair(&sides, &kernels, &key_types);
        let warnings = warnings::find(&sides, &rows);
        Comparison {
            sides,
            rows,
            warnings,
            kernels,
            key_types,
        }
    }

    /// The type of the keys of the row's call on `side`.
    pub(crate) fn key_type(&self, row: &Row<'t>, side: usize) -> Option<&str> {
        self.key_types[side]
            .of(row.calls[side]?)
            .map(|name| &**name)
    }

    /// Whether key types tell the row's calls from each other, or from others of their name.
    pub(crate) fn needs_key_types(&self, row: &Row<'t>) -> bool {
        let mut types = row
            .present()
            .filter_map(|(side, _)| self.key_type(row, side));
        let first = types.next();
        types.any(|other| Some(other) != first)
            || row
                .present()
                .any(|(side, call)| self.key_types[side].is_telling(call))
    }

    /// From the row's baseline to its call on `side`. Absent if that is missing or the baseline.
    pub fn diff(&self, row: &Row<'t>, side: usize) -> Option<Diff<'t>> {
        let (first, old) = row.baseline();
        let new = row.calls[side].filter(|_| side != first)?;
        Some(Diff::new(
            [old, new],
            [&self.kernels[first], &self.kernels[side]],
        ))
    }
}

/// What reports call a side: `A`, `B`, and after `Z` its number.
pub fn letter(side: usize) -> String {
    ('A'..='Z')
        .nth(side)
        .map_or_else(|| (side + 1).to_string(), String::from)
}

fn has_kernels(call: Call<'_>) -> bool {
    call.totals().kernels > 0
}
