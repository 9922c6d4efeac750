//! A progress bar on stderr, for work that turns out to be long.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use launchtrace_format::source::Source;
use launchtrace_model::Request;
use launchtrace_read::Summarised;
use launchtrace_report::render::escape;

use super::streams;

/// Chunks that take about half a second. Less than that is over before a bar could be read.
pub const WORTH_SHOWING: u64 = 1000;

fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("our templates are valid");
    let bar = ProgressBar::new(length).with_style(style);
    bar.with_finish(ProgressFinish::AndClear)
}

/// Draws only on a terminal, and clears itself when dropped.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(doing: &'static str, chunks: u64) -> Self {
        Progress(
            (chunks >= WORTH_SHOWING)
                .then(|| bar(chunks, "{msg} {wide_bar} {percent:>3} %").with_message(doing)),
        )
    }

    pub fn tick(&self) {
        if let Some(bar) = &self.0 {
            bar.inc(1);
        }
    }
}

/// Reads a trace's summary, with a bar if that takes long.
pub fn summarise(source: Arc<Source>, request: Request) -> io::Result<Summarised> {
    let progress = Progress::new("reading", source.chunks());
    launchtrace_read::summarise(source, request, &|| progress.tick())
}

/// The progress of long steps, with the time left: a bar on a terminal, and elsewhere a line each.
pub struct Steps {
    bar: ProgressBar,
    began: Instant,
}

impl Default for Steps {
    fn default() -> Self {
        Steps {
            bar: bar(0, "{bar:20} {wide_msg}"),
            began: Instant::now(),
        }
    }
}

impl Steps {
    /// The time left is that of the `all` steps of this kind, judging by those that are `done`.
    pub fn start(&mut self, step: &str, done: usize, all: usize) {
        let mut text = format!("{}/{all} {step}", done + 1);
        if done == 0 {
            self.began = Instant::now();
        } else {
            let left = self.began.elapsed() / done as u32 * (all - done) as u32;
            text += &format!(", about {} left", HumanDuration(left));
        }
        if self.bar.is_hidden() {
            return streams::say(text);
        }
        self.bar.set_length(all as u64);
        self.bar.set_position(done as u64);
        self.bar.set_message(escape::terminal(&text).into_owned());
    }

    /// A line that stays above the bar.
    pub fn say(&self, line: &str) {
        self.bar.suspend(|| streams::say(line));
    }
}
