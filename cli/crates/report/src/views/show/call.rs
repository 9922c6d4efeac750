//! One call: its heading, the lines under that, and its steps.

use std::io;

use anstyle::Style;
use itertools::{Itertools, chain};
use launchtrace_analysis::diff::Gap;
use launchtrace_analysis::show::families::{Family, Numbered};
use launchtrace_model::{Call, CallTimes, DependencyWait, PATH_SEPARATOR, Stats, UsageKind};
use launchtrace_text::units;

use super::hints::{Hints, merge_options};
use super::{phases, steps};
use crate::render::{Document, document};
use crate::views::{account, findings, remarks, usage, words};

/// Variants that are shown before the rest is left to `--all`.
const VARIANTS_SHOWN: usize = 5;

pub fn title(Family { call, numbered, .. }: &Family<'_>) -> String {
    match numbered {
        Some(numbered) => words::titled(*call, &numbered.parts.join(PATH_SEPARATOR)),
        None => words::title(*call),
    }
}

pub fn write(
    document: &mut Document,
    family: &Family<'_>,
    replay: Option<Call<'_>>,
    details: bool,
    hints: Hints,
) -> io::Result<()> {
    let call = family.call;
    let mut contents = words::totals(&call.totals());
    if !family.variants.is_empty() {
        let usual = units::number(call.count());
        contents = format!("{contents} (exactly these steps in {usual} of them)");
    }
    document.counted_heading(&title(family), family.count(), &contents)?;
    if let Some(numbered) = &family.numbered {
        write_numbered(document, call, numbered)?;
    }
    let times = call.times();
    let phases = call.phases();
    let time_line = time_line(call, &times, details).filter(|_| phases.is_empty());
    let blockers = details.then(|| document.layout.limit(VARIANTS_SHOWN));
    for line in chain!(time_line, lines(call, &times, replay, blockers)) {
        document.aside(&line)?;
    }
    if !phases.is_empty() {
        phases::write(document, call, &phases)?;
    }
    let is_spread = !phases.is_empty() || times.are_spread();
    steps::write(document, call, is_spread, details, hints)?;
    let shown = document.layout.top(&family.variants, VARIANTS_SHOWN);
    for variant in shown {
        let count = units::times(variant.call.count());
        let gaps = variant
            .gaps
            .iter()
            .map(|gap| difference(call, variant.call, gap));
        let mut differences = Vec::from_iter(gaps);
        if !call.stream_roles().eq(variant.call.stream_roles()) {
            let roles = variant.call.stream_roles().join(" and ");
            differences.insert(0, format!("is on {roles}"));
        } else if variant.has_moved_steps {
            differences.insert(0, "has other streams or dependencies".to_owned());
        }
        let mut line = format!("variant {count}: {}", units::few(&differences));
        let allocated = variant.call.used(UsageKind::Allocation).inside;
        line.extend(
            allocated.map(|used| format!("; allocates {} in all", units::bytes(used.total.bytes))),
        );
        let own = variant.call.times();
        line.extend(words::span(&own).map(|span| format!("; span {span}")));
        line.extend(account::of_variant(&own, &times).map(|cause| format!("; {cause}")));
        document.paragraph(document::INDENT, &line, Style::new())?;
    }
    document.rest(family.variants.len(), shown.len())
}

/// What is said of a call below its times. `details` asks for all, with so many blockers of a capture.
pub fn lines(
    call: Call<'_>,
    times: &CallTimes,
    replay: Option<Call<'_>>,
    details: Option<usize>,
) -> Vec<String> {
    let mut lines = account::causes(call, times, replay);
    if details.is_some() {
        lines.extend(account::in_full(call, times));
    }
    lines.extend(remarks::all(call).chain(usage::of_call(call, details.is_some())));
    if let Some(blockers) = details {
        lines.extend(findings::capture_verdict(call, blockers));
        lines.extend(early_reads(call));
    }
    lines
}

/// The dependent launches whose code reads memory before it waits, which is often meant.
fn early_reads(call: Call<'_>) -> Option<String> {
    let early = call
        .distinct_steps()
        .into_iter()
        .filter_map(|(position, work, _)| {
            let wait = work.launch()?.dependency_wait(call.trace)?;
            (wait == DependencyWait::AfterRead).then(|| format!("step {}", position + 1))
        });
    let early = Vec::from_iter(early);
    (!early.is_empty()).then(|| format!("reads memory before it waits: {}", units::few(&early)))
}

/// `adds fill after step 3`, and so on, for one place where a variant is unlike the usual call.
fn difference<'t>(usual: Call<'t>, variant: Call<'t>, Gap { removed, added }: &Gap) -> String {
    let work = |call: Call<'t>, position| &call.trace.works[call.work_at(position)];
    let new = match (removed.len(), added.len()) {
        (1, 1) => work(usual, removed.start)
            .launch()
            .zip(work(variant, added.start).launch()),
        _ => None,
    };
    let new = match new {
        Some((was, is)) if was.kernel == is.kernel => format!("block {}", units::dim3(is.block)),
        _ if added.len() > 2 => units::count(added.len() as u64, "step"),
        _ => added
            .clone()
            .map(|at| words::step_name(variant, at))
            .join(" and "),
    };
    let old = match removed.len() {
        0 if removed.start == 0 => return format!("starts with {new}"),
        0 => return format!("adds {new} after step {}", removed.start),
        1 => format!("step {}", removed.end),
        _ => format!("steps {}–{}", removed.start + 1, removed.end),
    };
    match added.len() {
        0 => format!("lacks {old}"),
        _ => format!("has {new} for {old}"),
    }
}

/// The options begin a line, so that wrapping does not part them.
fn write_numbered(
    document: &mut Document,
    shown: Call<'_>,
    numbered: &Numbered<'_>,
) -> io::Result<()> {
    let count = units::count(numbered.calls.len() as u64, "call");
    let mut line = format!("{count} that differ only in a number");
    let spans = numbered
        .calls
        .iter()
        .filter_map(|call| Some(call.span()?.median));
    line.extend(words::range_of(spans).map(|spans| format!(", with spans of {spans}")));
    document.aside(&line)?;
    let options = merge_options(&numbered.globs);
    document.aside(&format!("{options} folds them; this is {}", shown.title()))
}

fn time_line(call: Call<'_>, times: &CallTimes, details: bool) -> Option<String> {
    let time = |name: &str, time: u64| format!("{name} {}", units::duration(time));
    let median = |name, stats: Option<Stats>| Some(time(name, stats?.median));
    let first = |name, stats: Option<Stats>| {
        Some(time(name, stats?.first?)).filter(|_| details && call.count() > 1)
    };
    let busy = (times.share_of_span(times.busy)).filter(|_| !times.span_is_lower_bound());
    let if_large = |part: Option<Stats>, whole: Option<Stats>| {
        let (part, whole) = part.zip(whole)?;
        (account::is_large(part.median, whole.median) || (details && part.median > 0))
            .then_some(part)
    };
    let parts = [
        words::span(times).map(|span| match times.span.filter(|_| times.are_spread()) {
            Some(spread) => format!("span {span} ({})", words::between(spread.min, spread.p95)),
            None => format!("span {span}"),
        }),
        busy.map(|share| format!("kernels busy {}", words::percent(share))),
        median("steps overlap by", if_large(times.overlap, times.span)),
        median("host", times.host),
        median("waiting", times.waits),
        median("queries", if_large(times.queries, times.host)),
        first("first span", times.span),
        first("first host", times.host),
    ];
    words::joined(parts, ", ")
}
