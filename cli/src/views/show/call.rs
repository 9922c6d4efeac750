//! One call: its heading, its times and its steps.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Layout, steps};
use crate::model::{Call, CallTimes, FoundBy, Mode, PATH_SEPARATOR};
use crate::render::{Format, escape, style, units};
use crate::views::words;

/// `program: path › name (replay)`
pub fn title(call: Call<'_>, with_program: bool) -> String {
    let program = if with_program {
        format!("{}: ", call.program())
    } else {
        String::new()
    };
    let mut notes = Vec::new();
    let gpu = call.gpu().map(|gpu| call.trace.gpu_label(gpu));
    if call.trace.gpus.len() > 1 {
        notes.extend(gpu.as_deref());
    }
    if call.mode() == Mode::Replay {
        notes.push(call.mode().label());
    }
    if call.is_inferred() {
        notes.push(if call.found_by() == FoundBy::Sync {
            "inferred"
        } else {
            "boundaries inferred"
        });
    }
    let notes = if notes.is_empty() {
        String::new()
    } else {
        format!(" ({})", notes.join(", "))
    };
    format!("{program}{}{notes}", call.title())
}

pub fn write(
    out: &mut dyn Write,
    call: Call<'_>,
    with_program: bool,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let (title, times) = (title(call, with_program), call.times());
    let counts = format!(
        "×{}   {}",
        units::number(call.count()),
        words::totals(&call.totals())
    );
    if layout.format == Format::Markdown {
        writeln!(
            out,
            "\n### {}\n\n{}",
            escape::markdown(&title),
            counts.replace("   ", ": ")
        )?;
    } else {
        let (title, bold) = (escape::terminal(&title), style::HEADING);
        let between = if title.width() + 2 + counts.width() <= layout.width {
            "  "
        } else {
            "\n  "
        };
        writeln!(out, "\n{bold}{title}{bold:#}{between}{counts}")?;
    }
    layout.aside(out, "  ", &time_line(call, &times, layout.details))?;
    if let Some(delays) = words::delays(&call.delays()) {
        layout.aside(out, "  ", &format!("in all calls of this name: {delays}"))?;
    }
    if let Some(line) = origin_line(call) {
        layout.aside(out, "  ", &line)?;
    }
    steps::write(out, call, &times, layout)
}

fn time_line(call: Call<'_>, times: &CallTimes, details: bool) -> String {
    let median = |name: &str, stats: Option<_>| {
        stats
            .is_some()
            .then(|| format!("{name} {}", words::median(stats)))
    };
    let first = |name: &str, stats: Option<crate::model::Stats>| {
        Some(format!("first {name} {}", units::duration(stats?.first?)))
            .filter(|_| details && call.count() > 1)
    };
    let parts = [
        median("span", times.span),
        times
            .share_of_span(times.busy)
            .map(|share| format!("kernels busy {}", words::percent(share))),
        median("host", times.host),
        median("waiting", times.waits),
        median(
            "queries",
            times
                .queries
                .filter(|queries| details || queries.median > 0),
        ),
        first("span", times.span),
        first("host", times.host),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Where it was called and, for a replay, launched from if that is somewhere else.
pub fn origin_line(call: Call<'_>) -> Option<String> {
    let sources: Vec<String> = call.sources().iter().map(ToString::to_string).collect();
    let (path, launched) = (call.path(), call.launched_from());
    let elsewhere = launched
        .iter()
        .filter(|from| !from.is_empty() && **from != path);
    let elsewhere: Vec<String> = elsewhere.map(|from| from.join(PATH_SEPARATOR)).collect();
    let parts = [("at", sources), ("launched from", elsewhere)];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(word, list)| format!("{word} {}", words::few(list)))
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}
