//! The terminal: its streams, its width and its progress bars.

pub mod progress;
pub mod streams;

use launchtrace_report::render::document::Layout;
use launchtrace_report::render::{ENDLESS, Format};

/// The layout of a report on stdout.
pub fn layout(format: Format, all: bool) -> Layout {
    let width = width_of(std::io::stdout());
    Layout { format, width, all }
}

/// The columns that a report on a stream may fill: the terminal's, else `COLUMNS`, else any number.
pub fn width_of(stream: impl std::os::fd::AsFd) -> usize {
    terminal_size::terminal_size_of(stream)
        .map(|(width, _)| usize::from(width.0))
        .or_else(|| std::env::var("COLUMNS").ok()?.parse().ok())
        .filter(|&width| width > 0)
        .unwrap_or(ENDLESS)
}
