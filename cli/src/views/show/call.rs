//! One call: its heading, the lines under that, and its steps.

use std::io;

use super::{Layout, steps};
use crate::model::{Call, CallTimes, FoundBy, PATH_SEPARATOR, Stats};
use crate::render::{Document, units};
use crate::views::{watched, words};

/// `program: path › name (replay)`
pub fn title(call: Call<'_>, with_program: bool) -> String {
    let inferred = call.is_inferred().then(|| match call.found_by() {
        FoundBy::Sync => "inferred",
        _ => "boundaries inferred",
    });
    words::qualified(call, &call.title(), with_program, inferred)
}

pub fn write(
    document: &mut Document,
    call: Call<'_>,
    with_program: bool,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let (title, times) = (title(call, with_program), call.times());
    document.counted_heading(&title, call.count(), &words::totals(&call.totals()))?;
    document.aside(&time_line(call, &times, layout.details))?;
    remarks(call).try_for_each(|line| document.aside(&line))?;
    steps::write(document, call, &times, layout)
}

/// The lines that `show` and the page give under a call's times.
pub(crate) fn remarks(call: Call<'_>) -> impl Iterator<Item = String> {
    let delays = words::delays(&call.delays());
    let delays = delays.map(|delays| format!("in all calls of this name: {delays}"));
    watched::remarks(call).chain([delays, origin_line(call)].into_iter().flatten())
}

fn time_line(call: Call<'_>, times: &CallTimes, details: bool) -> String {
    let time = |name: &str, time: u64| format!("{name} {}", units::duration(time));
    let median = |name, stats: Option<Stats>| Some(time(name, stats?.median));
    let first = |name, stats: Option<Stats>| {
        Some(time(name, stats?.first?)).filter(|_| details && call.count() > 1)
    };
    let busy = times.share_of_span(times.busy);
    let queries = times.queries.filter(|it| details || it.median > 0);
    let parts = [
        median("span", times.span),
        busy.map(|share| format!("kernels busy {}", words::percent(share))),
        median("host", times.host),
        median("waiting", times.waits),
        median("queries", queries),
        first("first span", times.span),
        first("first host", times.host),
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
