//! The views of one trace.

mod by_kernel;
mod call;
mod calls;
pub mod ending;
mod families;
mod launches;
pub mod overview;
mod steps;
mod summary;
mod waits;

use std::io::{self, Write};
use std::path::Path;

pub use by_kernel::by_kernel;
pub use call::{origin_line, remarks, title};
pub use calls::calls;
pub use launches::launches;
use launchtrace_model::Trace;
use launchtrace_text::units;
use launchtrace_text::units::few;
pub use summary::summary;
pub use waits::waits;

use super::{problems, ranks, words};
use crate::render::{Document, Format, document};

pub struct Layout<'a> {
    pub format: Format,
    pub width: usize,
    /// Leave nothing out for its length.
    pub all: bool,
    pub details: bool,
    /// The trace, for a hint at how to see more.
    pub file: &'a Path,
}

impl Layout<'_> {
    /// Writes `json`, or a document in which `body` follows the trace's heading.
    fn report<J: serde::Serialize>(
        &self,
        out: &mut dyn Write,
        trace: &Trace,
        json: impl FnOnce() -> J,
        body: impl FnOnce(&mut Document) -> io::Result<()>,
    ) -> io::Result<()> {
        let (format, width, all) = (self.format, self.width, self.all);
        let layout = document::Layout { format, width, all };
        super::report(out, layout, json, |document| {
            heading(document, trace)?;
            overview::notes(document, trace, self)?;
            body(document)
        })
    }

    fn how_to_see_all(&self) -> String {
        format!("{} shows all", self.command("--all"))
    }

    /// The command that shows this trace with these options.
    fn command(&self, options: &str) -> String {
        let file = self.file.to_string_lossy();
        let file = shlex::try_quote(&file).unwrap_or_default();
        format!("`launchtrace show {file} {options}`")
    }
}

/// `segsort · NVIDIA H100 · 20 calls · 80 kernels · complete`, then the tags and the problems.
fn heading(document: &mut Document, trace: &Trace) -> io::Result<()> {
    let (programs, processes) = (trace.programs(), trace.processes.len() as u64);
    let command = trace.run.as_ref().and_then(|run| run.command.first());
    let kernels = units::count(trace.totals.kernels, "kernel");
    let parts = [
        match programs[..] {
            [] => command.cloned(),
            _ => Some(few(&programs)),
        },
        (processes > 1).then(|| units::count(processes, "process")),
        Some(words::gpus(trace)).filter(|gpus| !gpus.is_empty()),
        Some(units::count(trace.instance_count() as u64, "call")),
        Some(match trace.grouping.profiler_window {
            true => format!("{} of {kernels}", units::number(trace.window.kernels)),
            false => kernels,
        }),
        words::run_failure(trace),
        Some(words::completeness(trace.is_complete())),
    ];
    document.title(&Vec::from_iter(parts.into_iter().flatten()))?;
    if !trace.tags.is_empty() {
        document.note(&Vec::from_iter(words::tags(trace)).join(" · "))?;
    }
    problems::list(document, trace, "")?;
    ranks::write(document, trace)
}
