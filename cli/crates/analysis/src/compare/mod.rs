//! Sets the calls of several traces side by side.
//!
//! [`Comparison::new`] pairs calls into [`Row`]s, and [`Comparison::diff`] aligns the steps of two
//! calls of a row. Time and memory follow the distinct steps, not the turns of a loop.

mod changes;
mod diff;
mod interval;
mod kernels;
mod key_types;
mod pairing;
pub mod phases;
pub mod ranks;
pub mod runs;
pub mod support;
mod time;
mod warnings;

pub use changes::{AnyChange, Change};
pub use diff::{Diff, DiffBlock, Line, Summary};
use kernels::KernelIds;
pub use kernels::KernelMatch;
use key_types::KeyTypes;
use launchtrace_model::{Call, CallTimes, Mode, Trace};
pub use pairing::PairedBy;
use runs::Pool;
pub use time::{Judgement, TimeChange, Trend};
pub use warnings::{Caution, Warning, WarningKind};

/// One column of a comparison: a trace, or some of its calls.
pub struct Side<'t> {
    /// What the user knows it by, such as its file's name.
    pub label: String,
    pub trace: &'t Trace,
    /// In the trace's order.
    pub calls: Vec<Call<'t>>,
}

impl<'t> Side<'t> {
    /// Just its direct calls, or its replays.
    pub fn in_mode(&self, mode: Mode) -> Self {
        let calls = self.calls.iter().filter(|call| call.mode() == mode);
        Side {
            label: self.label.clone(),
            trace: self.trace,
            calls: calls.copied().collect(),
        }
    }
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
    pub pools: Vec<Pool<'t>>,
}

impl<'t> Comparison<'t> {
    pub fn new(sides: Vec<Side<'t>>) -> Self {
        let pools = sides.iter().map(Pool::single).collect();
        Self::with_pools(sides, pools)
    }

    /// Each side is a label and at least one run. Its times are those over all its runs.
    pub fn pooled(sides: impl IntoIterator<Item = (String, Vec<Side<'t>>)>) -> Self {
        let pool = |(label, runs)| {
            let (shown, pool) = Pool::new(runs);
            (Side { label, ..shown }, pool)
        };
        let (sides, pools) = sides.into_iter().map(pool).unzip();
        Self::with_pools(sides, pools)
    }

    fn with_pools(sides: Vec<Side<'t>>, pools: Vec<Pool<'t>>) -> Self {
        let kernels = kernels::identify(&sides);
        let key_types: Vec<KeyTypes> = sides.iter().map(KeyTypes::new).collect();
        let rows = pairing::pair(&sides, &kernels, &key_types);
        let warnings = warnings::find(&pools, &rows, &letter);
        Comparison {
            sides,
            rows,
            warnings,
            kernels,
            key_types,
            pools,
        }
    }

    /// All warnings. `name` gives what the report calls a side.
    pub fn cautions(&self, name: &dyn Fn(usize) -> String) -> Vec<Caution> {
        warnings::cautions(self, name)
    }

    /// The times of a call of `side`, over all its runs.
    pub fn times(&self, side: usize, call: Call<'t>) -> CallTimes {
        runs::times(&self.pools[side].runs(call))
    }

    /// The type of the keys of the row's call on `side`.
    pub fn key_type(&self, row: &Row<'t>, side: usize) -> Option<&str> {
        self.key_types[side]
            .of(row.calls[side]?)
            .map(|name| &**name)
    }

    /// Whether key types tell the row's calls from each other, or from others of their name.
    pub fn needs_key_types(&self, row: &Row<'t>) -> bool {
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
        let (first, _) = row.baseline();
        (side != first).then(|| self.diff_between(row, [first, side]))?
    }

    /// From the row's call on one side to that on another. Absent if either is missing.
    pub fn diff_between(&self, row: &Row<'t>, sides: [usize; 2]) -> Option<Diff<'t>> {
        let calls = [row.calls[sides[0]]?, row.calls[sides[1]]?];
        let runs = [0, 1].map(|at| self.pools[sides[at]].runs(calls[at]));
        Some(Diff::new(calls, runs, sides.map(|it| &self.kernels[it])))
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
