//! Reports, as text, Markdown and JSON. They word what the model and the analyses give them.
//!
//! A verb has one value, such as a comparison, which its JSON and its document both read. Whatever
//! a report shows of a step comes from `columns`.

mod account;
pub mod check;
pub(crate) mod columns;
pub mod compare;
pub mod doctor;
pub mod findings;
mod json;
pub mod kernels;
pub mod problems;
mod remarks;
pub mod show;
pub mod sweep;
pub(crate) mod usage;
pub(crate) mod words;

use std::io::{self, Write};

use crate::render::document::Layout;
use crate::render::{Document, Format};

/// Writes a report in the layout's format.
fn report<J: serde::Serialize>(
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
