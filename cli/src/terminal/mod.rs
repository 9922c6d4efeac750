//! The terminal: its streams, its width and its progress bars.

pub mod progress;
pub mod streams;

use launchtrace_report::render::ENDLESS;

/// The columns that a report on stdout may fill: the terminal's, else `COLUMNS`, else any number.
pub fn width() -> usize {
    width_of(std::io::stdout())
}

/// The columns that a report on another stream may fill.
pub fn width_of(stream: impl std::os::fd::AsFd) -> usize {
    terminal_size::terminal_size_of(stream)
        .map(|(width, _)| usize::from(width.0))
        .or_else(|| std::env::var("COLUMNS").ok()?.parse().ok())
        .filter(|&width| width > 0)
        .unwrap_or(ENDLESS)
}
