//! Reports, as text, Markdown and JSON. They see the model and never raw records.
//!
//! A verb's report is one call of `report`, with a struct for JSON and a function that fills a
//! document. Whatever it shows of a step comes from `columns`.

pub mod check;
pub mod columns;
pub mod compare;
pub mod doctor;
pub mod json;
pub mod kernels;
pub mod problems;
mod ranks;
pub mod show;
pub mod sweep;
mod watched;
pub mod words;

use std::cmp::Reverse;
use std::io::{self, Write};

use launchtrace_analysis::compare::Row;
use launchtrace_model::Call;

use crate::render::document::Layout;
use crate::render::{Document, Format};

/// Writes a report in the layout's format.
pub fn report<J: serde::Serialize>(
    out: &mut dyn Write,
    layout: Layout,
    json: impl FnOnce() -> J,
    document: impl FnOnce(&mut Document) -> io::Result<()>,
) -> io::Result<()> {
    match layout.format {
        Format::Json => json::write(out, &json()),
        Format::Text | Format::Markdown => document(&mut Document::new(out, layout)),
    }
}

/// The order in which calls are kept when a report has no room for all: those whose kernels took
/// most time in all come first, and without times those that launched most.
pub fn rank(call: Call<'_>) -> impl Ord + Copy + use<> {
    rank_together([call].into_iter())
}

/// The same for calls that are shown as one.
fn rank_together<'t>(calls: impl Iterator<Item = Call<'t>>) -> Reverse<(u64, u64)> {
    Reverse(calls.fold((0, 0), |(time, kernels): (u64, u64), call| {
        let time = time.saturating_add(call.kernel_time());
        (time, kernels + call.all_totals().kernels)
    }))
}

/// A row of a comparison ranks with the first of its calls.
pub fn rank_row(row: &Row<'_>) -> impl Ord + Copy + use<> {
    row.present().map(|(_, call)| rank(call)).min()
}
