//! What is said of the program as a whole, before its calls: its heading, its window and its loop.

use std::io;

use launchtrace_model::{Loop, Totals, Trace};
use launchtrace_text::units;

use super::hints::Hints;
use super::ranks;
use crate::render::{Document, style};
use crate::views::{problems, words};

/// Writes a sentence on the loop that launched most, if there is one.
pub fn main_loop(document: &mut Document, trace: &Trace) -> io::Result<()> {
    let loops = &trace.summary.loops;
    let Some(found) = trace.summary.main_loop() else {
        return Ok(());
    };
    let is_alike = |other: &&Loop| (other.turns, other.kernels) == (found.turns, found.kernels);
    let place = match (trace.processes.len(), loops.iter().filter(is_alike).count()) {
        (1, _) => String::new(),
        (_, 1) => format!(" in {}", trace.processes[found.process].label()),
        (_, alike) => format!(" in each of {alike} processes"),
    };
    let each = words::totals(&Totals {
        kernels: found.kernels,
        memsets: found.memsets,
        copies: found.copies,
        syncs: found.syncs,
        ..Totals::default()
    });
    let each = match found.calls {
        0 | 1 => each,
        calls => format!("{each}, in {}", units::count(calls, "call")),
    };
    let turns = units::count(found.turns, "turn");
    let mut text = format!("A loop of {turns}{place}. Each turn: {each}");
    if found.kernels_range.varies() {
        let range = words::bounds(Some(found.kernels_range), units::number);
        text = format!("A loop of {turns}{place}, of {range} kernels. The usual turn: {each}");
    }
    document.gap()?;
    document.paragraph("", &text, style::HEADING)?;
    if found.syncs > 0 && !trace.processes[found.process].stacks {
        document.note("Record with --stacks for the lines that launch and wait.")?;
    }
    Ok(())
}

/// `segsort · NVIDIA H100 · 20 calls · 80 kernels · complete`, then the tags, problems and notes.
pub(super) fn heading(document: &mut Document, trace: &Trace, hints: Hints) -> io::Result<()> {
    let processes = trace.processes.len() as u64;
    let kernels = units::count(trace.totals.kernels, "kernel");
    let parts = [
        match &trace.programs()[..] {
            [] => trace
                .run
                .as_ref()
                .and_then(|run| run.command.first().cloned()),
            programs => Some(units::few(programs)),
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
    notes(document, trace, hints)
}

pub(super) fn notes(document: &mut Document, trace: &Trace, hints: Hints) -> io::Result<()> {
    ranks::write(document, trace)?;
    let window = trace.window;
    let inside = units::number(window.kernels);
    let between = "between cudaProfilerStart and cudaProfilerStop";
    match (trace.grouping.profiler_window, window.openings) {
        (_, 0) => {}
        (false, _) => document.note(&format!(
            "{inside} of the kernels are {between}; {} shows just those.",
            hints.command("--profiler-window")
        ))?,
        (true, _) => document.note(&format!("Only what lies {between} is shown."))?,
    }
    words::bystanders(trace).map_or(Ok(()), |note| document.note(&note))
}
