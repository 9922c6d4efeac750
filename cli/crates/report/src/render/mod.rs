//! What every report shares: output formats, the document model, escaping and tables.
//!
//! Views write styled text to a `&mut dyn Write`. The caller drops the styles where they are not
//! wanted.

pub mod ci_log;
pub mod document;
pub mod escape;
mod labels;
pub(crate) mod markup;
pub(crate) mod plot;
pub mod style;
mod table;

pub use document::Document;
pub use labels::labels;
pub use table::{Cell, Column, Table};

/// The width of a pipe or a file, in which nothing is cut.
pub const ENDLESS: usize = usize::MAX;
/// The width at which prose wraps there.
const PROSE_WIDTH: usize = 100;

/// The form of a report.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Text,
    Json,
    Markdown,
}
