//! The views of `launchtrace kernels`: what some binaries hold, and how two builds differ.

mod contents;
mod difference;
mod each;
mod families;
mod instructions;
mod json;
mod listing;
mod repeated;
mod snapshot;

use std::io::{self, Write};
use std::path::Path;

use launchtrace_analysis::code::budget::Failure;
use launchtrace_analysis::code::snapshot::Outcome;
use launchtrace_analysis::code::verdict::Review;
use launchtrace_cubin::Inventory;
use launchtrace_cubin::diff::Diff;
use launchtrace_cubin::usage::Usage;

pub use crate::render::document::Layout;
use crate::render::{Document, Format};

pub struct Report<'a> {
    pub inventory: &'a Inventory<'a>,
    pub usage: Option<&'a Usage<'a>>,
    pub budgets: Option<Budgets<'a>>,
    /// Reasons to doubt the figures.
    pub warnings: &'a [String],
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Budgets<'a> {
    pub checked: usize,
    pub failures: &'a [Failure],
}

pub fn write_report(out: &mut dyn Write, report: &Report, layout: Layout) -> io::Result<()> {
    if layout.format == Format::Json {
        return json::write_report(out, report);
    }
    contents::write(&mut Document::new(out, layout), report)
}

pub fn write_diff(out: &mut dyn Write, diff: &Diff, layout: Layout) -> io::Result<()> {
    write_review(out, &Review::new(diff, 0), layout)
}

pub fn write_review(out: &mut dyn Write, review: &Review, layout: Layout) -> io::Result<()> {
    if layout.format == Format::Json {
        return json::write_diff(out, review);
    }
    difference::write(&mut Document::new(out, layout), review)
}

/// Each of `inventories` is of one binary.
pub fn write_each(
    out: &mut dyn Write,
    inventories: &[Inventory],
    budgets: Option<Budgets>,
    layout: Layout,
) -> io::Result<()> {
    if layout.format == Format::Json {
        return json::write_each(out, inventories, budgets);
    }
    each::write(&mut Document::new(out, layout), inventories, budgets)
}

pub fn write_snapshot(
    out: &mut dyn Write,
    path: &Path,
    outcome: &Outcome,
    layout: Layout,
) -> io::Result<()> {
    if layout.format == Format::Json {
        return json::write_snapshot(out, outcome);
    }
    snapshot::write(&mut Document::new(out, layout), path, outcome)
}
