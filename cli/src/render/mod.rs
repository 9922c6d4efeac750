//! What every report shares: output formats, the document model, escaping, units and tables.
//!
//! Views write styled text to a `&mut dyn Write`. [`streams`] drops the styles where they are not
//! wanted.

pub(crate) mod ci_log;
mod cut;
pub(crate) mod document;
pub mod escape;
mod labels;
pub(crate) mod plot;
pub mod progress;
pub mod streams;
pub mod style;
mod table;
pub mod units;

pub use cut::truncate_middle;
pub(crate) use document::Document;
pub use labels::labels;
pub use table::{Cell, Column, Table};

/// The width of a pipe or a file, in which nothing is cut.
pub(crate) const ENDLESS: usize = usize::MAX;
/// The width at which prose wraps there.
const PROSE_WIDTH: usize = 100;

/// The form of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

// The options of a verb that reports. A doc comment here would replace that verb's own help.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct FormatArgs {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl FormatArgs {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }
}

/// The columns that a report on stdout may fill: the terminal's, else `COLUMNS`, else any number.
pub fn width() -> usize {
    width_of(std::io::stdout())
}

/// Like [`width`], for a report on another stream.
pub fn width_of(stream: impl std::os::fd::AsFd) -> usize {
    terminal_size::terminal_size_of(stream)
        .map(|(width, _)| usize::from(width.0))
        .or_else(|| std::env::var("COLUMNS").ok()?.parse().ok())
        .filter(|&width| width > 0)
        .unwrap_or(ENDLESS)
}
