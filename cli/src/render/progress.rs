//! A progress bar on stderr, for work that turns out to be long.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Chunks that take about half a second. Less than that is over before a bar could be read.
const WORTH_SHOWING: u64 = 1000;

/// Draws only on a terminal, and clears itself when dropped.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(doing: &'static str, chunks: u64) -> Self {
        Progress((chunks >= WORTH_SHOWING).then(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3} %")
                .unwrap_or(ProgressStyle::default_bar());
            ProgressBar::new(chunks)
                .with_style(style)
                .with_message(doing)
                .with_finish(ProgressFinish::AndClear)
        }))
    }

    pub fn tick(&self) {
        if let Some(bar) = &self.0 {
            bar.inc(1);
        }
    }
}
