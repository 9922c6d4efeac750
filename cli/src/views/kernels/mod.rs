//! The views of `launchtrace kernels`: what some binaries hold, and how two builds differ.

mod contents;
mod difference;
mod document;
mod families;
mod json;
mod listing;

use std::io::{self, Write};

use crate::binary::Inventory;
use crate::binary::budget::Failure;
use crate::binary::diff::Diff;
use crate::binary::usage::Usage;
use crate::render::Format;
use document::Document;

/// How a report is written.
#[derive(Clone, Copy)]
pub struct Layout {
    pub format: Format,
    pub width: usize,
    /// Text and Markdown list everything, not just the top of each list. JSON always does.
    pub all: bool,
}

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
    if layout.format == Format::Json {
        return json::write_diff(out, diff);
    }
    difference::write(&mut Document::new(out, layout), diff)
}
