//! One call: its heading, the lines under that, and its steps.

use std::cmp::Reverse;
use std::io;

use anstyle::Style;
use launchtrace_model::summary::Phase;
use launchtrace_model::{Call, CallTimes, FoundBy, PATH_SEPARATOR, Stats};
use launchtrace_text::units;
use launchtrace_text::units::few;

use super::families::{Family, Numbered};
use super::{Layout, steps};
use crate::render::{Column, Document, Table, document};
use crate::views::{watched, words};

/// Phases and variants that are shown before the rest is left to `--all`.
const PHASES_SHOWN: usize = 16;
/// The longest kernels, whose medians are given for each phase. JSON has every step.
const PHASE_STEPS_SHOWN: usize = 4;
const VARIANTS_SHOWN: usize = 5;

/// `program: path › name (replay)`
pub fn title(call: Call<'_>, with_program: bool) -> String {
    family_title(&Family::alone(call), with_program)
}

pub(super) fn family_title(
    family @ &Family { call, .. }: &Family<'_>,
    with_program: bool,
) -> String {
    let inferred = call.is_inferred().then(|| match call.found_by() {
        FoundBy::Sync => "inferred",
        _ => "boundaries inferred",
    });
    let title = (family.numbered.as_ref()).map_or(call.title(), |it| it.parts.join(PATH_SEPARATOR));
    words::qualified(call, &title, with_program, inferred)
}

pub(super) fn write(
    document: &mut Document,
    family @ &Family { call, .. }: &Family<'_>,
    with_program: bool,
    layout: &Layout<'_>,
) -> io::Result<()> {
    let (title, times, phases) = (
        family_title(family, with_program),
        call.times(),
        call.phases(),
    );
    let mut contents = words::totals(&call.totals());
    if !family.variants.is_empty() {
        contents = format!("{contents} in {} of them", units::number(call.count()));
    }
    document.counted_heading(&title, family.count(), &contents)?;
    if let Some(numbered) = &family.numbered {
        write_numbered(document, call, numbered)?;
    }
    let time_line = time_line(call, &times, layout.details);
    if phases.is_empty() && !time_line.is_empty() {
        document.aside(&time_line)?;
    }
    remarks(call).try_for_each(|line| document.aside(&line))?;
    if !phases.is_empty() {
        write_phases(document, call, &phases)?;
    }
    steps::write(
        document,
        call,
        &times,
        !phases.is_empty() || times.are_spread(),
        layout,
    )?;
    let shown = document.layout.top(&family.variants, VARIANTS_SHOWN);
    for variant in shown {
        let (count, differences) = (variant.call.count(), variant.differences(call));
        let span = words::span(&variant.call.times()).map(|span| format!("; span {span}"));
        let (count, span) = (units::times(count), span.unwrap_or_default());
        let line = format!("variant {count}: {}{span}", few(&differences));
        document.paragraph(document::INDENT, &line, Style::new())?;
    }
    document.rest(family.variants.len(), shown.len())
}

/// The options that fold the calls.
pub(super) fn merge_options(globs: &[String]) -> String {
    let option = |glob: &String| format!("--merge {}", shlex::try_quote(glob).unwrap_or_default());
    Vec::from_iter(globs.iter().map(option)).join(" ")
}

/// The options begin a line, so that wrapping does not part them.
fn write_numbered(
    document: &mut Document,
    shown: Call<'_>,
    numbered: &Numbered<'_>,
) -> io::Result<()> {
    let spans = || {
        numbered
            .calls
            .iter()
            .filter_map(|call| Some(call.span()?.median))
    };
    let spans = spans().min().zip(spans().max());
    let spans =
        spans.map(|(least, most)| format!(", with spans of {}", words::between(least, most)));
    let count = units::count(numbered.calls.len() as u64, "call");
    document.aside(&format!(
        "{count} that differ only in a number{}",
        spans.unwrap_or_default()
    ))?;
    let (options, title) = (merge_options(&numbered.globs), shown.title());
    document.aside(&format!("{options} folds them; this is {title}"))
}

fn write_phases(document: &mut Document, call: Call<'_>, phases: &[Phase]) -> io::Result<()> {
    let has_spans = phases.iter().any(|it| it.span.is_some());
    let has_grids = phases
        .iter()
        .any(|it| it.largest_grid != phases[0].largest_grid);
    let column = |heading, is_wanted| Column::right(if is_wanted { heading } else { "" });
    let mut kernels = Vec::from_iter((0..phases[0].steps.len()).filter(|&at| {
        call.trace.works[call.work_at(at)].launch().is_some()
            && phases.iter().any(|phase| phase.steps[at].time.is_some())
    }));
    kernels.sort_by_key(|&at| {
        Reverse(
            phases
                .iter()
                .filter_map(|phase| Some(phase.steps[at].time?.median))
                .max(),
        )
    });
    kernels.truncate(if call.length() > 1 {
        PHASE_STEPS_SHOWN
    } else {
        0
    });
    kernels.sort_unstable();
    let own = [
        Column::right("phase"),
        Column::right("count"),
        column("span", has_spans),
        column("min–p95", has_spans),
        column("largest grid", has_grids),
    ];
    let steps = kernels
        .iter()
        .map(|at| Column::right(format!("step {}", at + 1)));
    let table = Table::indented(own.into_iter().chain(steps));
    let shown = document.layout.top(phases, PHASES_SHOWN);
    let rows = shown.iter().zip(1_usize..).map(|(phase, number)| {
        let spread = phase.span.map(|it| words::between(it.min, it.p95));
        let grid = phase.largest_grid.filter(|_| has_grids).map(units::dim3);
        let [spread, grid] = [spread, grid].map(Option::unwrap_or_default);
        let (count, span) = (units::times(phase.count), words::median(phase.span));
        let steps = kernels
            .iter()
            .map(|&at| words::median(phase.steps[at].time));
        Vec::from_iter(
            [number.to_string(), count, span, spread, grid]
                .into_iter()
                .chain(steps),
        )
    });
    document.table(&table.with_rows(rows))?;
    document.rest(phases.len(), shown.len())
}

/// The lines that `show` and the page give under a call's times.
pub fn remarks(call: Call<'_>) -> impl Iterator<Item = String> {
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
    let busy = (times.share_of_span(times.busy)).filter(|_| !times.span_is_lower_bound());
    let queries = times.queries.filter(|it| details || it.median > 0);
    let parts = [
        words::span(times).map(|span| match times.span.filter(|_| times.are_spread()) {
            Some(spread) => format!("span {span} ({})", words::between(spread.min, spread.p95)),
            None => format!("span {span}"),
        }),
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
    let own = [&path[..], &[call.name()]].concat();
    let is_inside = |from: &[&str]| from.len() > own.len() && from.starts_with(&own);
    let elsewhere = launched
        .iter()
        .filter(|from| !from.is_empty() && **from != path && !is_inside(from));
    let elsewhere: Vec<String> = elsewhere.map(|from| from.join(PATH_SEPARATOR)).collect();
    let parts = [("at", sources), ("launched from", elsewhere)];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(word, list)| format!("{word} {}", few(list)))
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}
