//! Phrases about where a call's time went.

use itertools::{Itertools, chain};
use launchtrace_analysis::compare::SpanParts;
use launchtrace_model::account::total;
use launchtrace_model::{Call, CallTimes, HostPart, HostSplit, SpanPart};
use launchtrace_text::units::duration;

use super::usage::SLOW_LOAD_NS;
use super::words::{self, percent};

/// A cause gets a line if it takes a tenth of the whole, and at least this long.
const LARGE_NS: u64 = 5000;
/// An instance stands out if it takes this many times the usual host time, and this much longer.
const SLOW_FACTOR: u64 = 4;
const SLOW_NS: u64 = 1_000_000;

pub fn is_large(part: u64, whole: u64) -> bool {
    part >= LARGE_NS.max(whole / 10)
}

fn activity(part: HostPart) -> &'static str {
    match part {
        HostPart::Launching => "launching",
        HostPart::Waiting => "waiting",
        HostPart::Allocating => "allocating",
        HostPart::Loading => "loading or compiling",
        HostPart::Graphs => "building graphs",
        HostPart::Queries => "in queries",
        HostPart::OwnCode => "in its own code",
    }
}

fn label(part: SpanPart) -> &'static str {
    match part {
        SpanPart::Work => "work",
        SpanPart::HostLate => "host late",
        SpanPart::HostWait => "host waits",
        SpanPart::Dependency => "dependencies",
        SpanPart::Other => "other gaps",
    }
}

/// A line for each cause that is large. `replay` is the same call as a graph.
pub fn causes(call: Call<'_>, times: &CallTimes, replay: Option<Call<'_>>) -> Vec<String> {
    let has_others = call.count() > 1;
    let first = times.first_host_split.filter(|_| has_others);
    let lines = [
        idle(times, replay).filter(|_| call.phases().is_empty()),
        first.and_then(|split| slow("the first", split, times.host_split?, 0)),
        // One instance in a long run may be held up by anything.
        (times.slowest_host_split).and_then(|split| {
            let usual = times
                .host?
                .median
                .max(times.span.map_or(0, |span| span.median));
            let all = usual.saturating_mul(call.count());
            slow("a later one", split, times.host_split?, all / 20)
                .filter(|_| call.phases().is_empty())
        }),
    ];
    lines.into_iter().flatten().collect()
}

/// Every program loads some code, in a kernel's first launch or just before it, so a brief load is no news.
fn is_news(part: HostPart, time: u64) -> bool {
    !matches!(part, HostPart::Loading | HostPart::Launching) || time >= SLOW_LOAD_NS
}

fn idle(times: &CallTimes, replay: Option<Call<'_>>) -> Option<String> {
    let (split, span) = (times.span_split?, times.span?.median);
    let untraced = times
        .late_untraced
        .map_or(0, |late| late.median.min(split[SpanPart::HostLate]));
    let causes = [SpanPart::HostWait, SpanPart::Dependency].map(|part| (split[part], part));
    let replay = replay.map(Call::times);
    let saved = (replay.as_ref()).and_then(|replay| span.checked_sub(replay.span?.median));
    // If the host is late untraced too, what a graph saves of that is worth telling.
    let avoidable = split[SpanPart::HostLate].min(saved.filter(|_| untraced > 0).unwrap_or(0));
    let late = (untraced.max(avoidable), SpanPart::HostLate);
    let (time, part) = (causes.into_iter().chain([late])).max_by_key(|&(time, _)| time)?;
    if !is_large(time, span) || times.span_is_lower_bound() {
        return None;
    }
    let [traced, untraced] = [split[part], untraced].map(|time| percent(time as f64 / span as f64));
    let mut line = match part {
        SpanPart::HostWait => format!("host waits leave the GPU idle for {traced} of the span"),
        SpanPart::Dependency => format!("steps wait for other streams for {traced} of the span"),
        _ => format!("the GPU waits for the host {traced} of the span"),
    };
    if part == SpanPart::HostLate {
        let busy = times
            .host_split?
            .into_iter()
            .filter(|&(part, _)| part != HostPart::Waiting);
        let (doing, took) = busy.max_by_key(|&(_, took)| took)?;
        (doing == HostPart::Launching || is_news(doing, took)).then_some(())?;
        line.extend((untraced != traced).then(|| format!(", and {untraced} or more untraced")));
        if doing != HostPart::Launching && took >= time / 2 {
            line += &format!("; the host spends {} {}", duration(took), activity(doing));
        }
    }
    let replay = replay.filter(|_| saved > Some(0));
    line.extend(
        replay.and_then(|replay| Some(format!("; as a graph it takes {}", words::span(&replay)?))),
    );
    Some(line)
}

/// `the first takes 202.1 ms on the host, 201.0 ms of it loading or compiling`
fn slow(which: &str, split: HostSplit, usual: HostSplit, least: u64) -> Option<String> {
    let (took, usually) = (total(&split), total(&usual));
    let (part, time) = split
        .into_iter()
        .max_by_key(|&(part, time)| time.saturating_sub(usual[part]))?;
    let stands_out = took / SLOW_FACTOR >= usually && took - usually >= SLOW_NS.max(least);
    (stands_out && time >= SLOW_NS && is_news(part, time)).then(|| {
        format!(
            "{which} takes {} on the host, {} of it {}",
            duration(took),
            duration(time),
            activity(part)
        )
    })
}

/// Why a variant of a call takes the host much longer than the usual one does, if it does.
pub fn of_variant(variant: &CallTimes, usual: &CallTimes) -> Option<String> {
    slow("it", variant.host_split?, usual.host_split?, 0)
}

/// The whole account, for `--details`.
pub fn in_full(call: Call<'_>, times: &CallTimes) -> Vec<String> {
    let of_host = |name: &str, split: Option<HostSplit>| {
        let parts = split?.into_iter().filter(|&(_, time)| time > 0);
        let parts =
            parts.map(|(part, time)| Some(format!("{} {}", duration(time), activity(part))));
        Some(format!("{name}: {}", words::joined(parts, ", ")?))
    };
    let of_span = times.span_split.and_then(|split| {
        let parts = split.into_iter().filter(|&(_, time)| time > 0);
        let parts = parts.map(|(part, time)| Some(format!("{} {}", label(part), duration(time))));
        Some(format!("span: {}", words::joined(parts, ", ")?))
    });
    let first = times.first_host_split.filter(|_| call.count() > 1);
    let host = of_host("host", times.host_split);
    chain!(of_span, host, of_host("first host", first)).collect()
}

/// `work -26.0 µs, host late +3.1 µs`, if the gaps have a large part in a change of span.
pub fn change(parts: &SpanParts) -> Option<String> {
    let whole = parts.values().sum::<i64>().unsigned_abs();
    let mut gaps = parts.iter().filter(|&(part, _)| part != SpanPart::Work);
    gaps.any(|(_, time)| is_large(time.unsigned_abs(), whole))
        .then_some(())?;
    let told = parts
        .iter()
        .filter(|&(part, time)| part == SpanPart::Work || time.abs() >= 100);
    let part = |(part, time): (_, &i64)| {
        let sign = if *time < 0 { '-' } else { '+' };
        format!("{} {sign}{}", label(part), duration(time.unsigned_abs()))
    };
    Some(told.map(part).join(", "))
}
