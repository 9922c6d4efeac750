//! The views of one trace.

mod by_kernel;
pub(crate) mod call;
mod calls;
pub(crate) mod ending;
mod hints;
mod launches;
mod overview;
mod phases;
mod ranks;
mod steps;
mod summary;
pub(crate) mod waits;

use std::io::{self, Write};
use std::path::Path;

pub use hints::Hints;
use launchtrace_analysis::findings::Findings;
use launchtrace_analysis::show::waits::WaitingLine;
use launchtrace_model::{Call, KernelSummary, Op, Trace};

use super::findings;
use super::json::trace::TraceJson;
use super::json::{self, Streamed, extended};
use crate::render::document::Layout;
use crate::render::{Document, Format, style};

/// What follows the heading of a report.
pub enum View<'a, 't> {
    /// The launch sequence of each call.
    Calls {
        calls: &'a [Call<'t>],
        details: bool,
    },
    Summary,
    Kernels(Vec<KernelSummary<'t>>),
    Waits(Vec<WaitingLine<'t>>),
    Launches(&'a mut dyn Iterator<Item = Op<'t>>),
}

/// `file` is the trace's path, for hints at how to see more.
pub fn write<'t>(
    out: &mut dyn Write,
    trace: &'t Trace,
    found: &Findings,
    file: &Path,
    view: View<'_, 't>,
    layout: Layout,
) -> io::Result<()> {
    if layout.format == Format::Json {
        return write_json(out, trace, found, view);
    }
    let document = &mut Document::new(out, layout);
    let hints = Hints(file);
    overview::heading(document, trace, hints)?;
    if matches!(view, View::Calls { .. } | View::Summary) {
        findings::write(document, &found.list, "")?;
    }
    write_unseen(document, trace, found)?;
    match view {
        View::Calls { calls, details } => calls::write(document, trace, calls, details, hints),
        View::Summary => summary::write(document, trace),
        View::Kernels(kernels) => by_kernel::write(document, trace, &kernels),
        View::Waits(lines) => waits::write(document, trace, &lines),
        View::Launches(ops) => launches::write(document, trace, ops),
    }
}

fn write_unseen(document: &mut Document, trace: &Trace, found: &Findings) -> io::Result<()> {
    // A trace of release 0.1 has one note on all that it lacks.
    if !found.unseen.is_empty() && trace.has_usage() || !found.unjudged.is_empty() {
        document.paragraph("note: ", &findings::unseen(&found.unseen), style::WARNING)?;
    }
    Ok(())
}

/// All that the default view says of a trace as a whole, apart from its problems and findings.
pub fn write_notes(
    document: &mut Document,
    trace: &Trace,
    found: &Findings,
    hints: Hints,
) -> io::Result<()> {
    overview::main_loop(document, trace)?;
    overview::notes(document, trace, hints)?;
    write_unseen(document, trace, found)?;
    calls::write_surroundings(document, trace, false)
}

fn write_json<'t>(
    out: &mut dyn Write,
    trace: &'t Trace,
    found: &Findings,
    view: View<'_, 't>,
) -> io::Result<()> {
    let head = TraceJson::new(trace, found);
    match view {
        View::Calls { calls, .. } => {
            let with_steps = &calls[..calls.partition_point(|call| call.length() > 0)];
            let ranges = Streamed::new(trace.range_totals(with_steps));
            let head = extended(head, "ranges", ranges);
            let calls = calls.iter().copied().map(json::call::with_steps);
            json::write(out, &extended(head, "calls", Streamed::new(calls)))
        }
        View::Summary => json::write(out, &head),
        View::Kernels(kernels) => {
            let kernels = kernels.iter().map(|kernel| by_kernel::json(trace, kernel));
            json::write(out, &extended(head, "kernels", Streamed::new(kernels)))
        }
        View::Waits(lines) => json::write(out, &extended(head, "waits", lines)),
        View::Launches(ops) => {
            let ops = ops.map(|op| launches::json(trace, op));
            json::write(out, &extended(head, "launches", Streamed::new(ops)))
        }
    }
}
