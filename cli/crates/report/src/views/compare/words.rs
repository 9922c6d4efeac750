//! Phrases about a comparison, which `compare`, `sweep` and the page share.

use anstyle::Style;
use itertools::{Itertools, chain};
use launchtrace_analysis::compare::{
    BySide, Change, Comparison, Diff, DiffSummary, OddRuns, PooledCall, Side, StepPair, TimeChange,
    Trend, Warning,
};
use launchtrace_model::{Call, SharedMode};
use launchtrace_text::units;

use crate::render::{Cell, style};
use crate::views::{account, usage, words};

/// What reports call a side: `A`, `B`, and after `Z` its number.
pub fn letter(side: usize) -> String {
    ('A'..='Z')
        .nth(side)
        .map_or_else(|| (side + 1).to_string(), String::from)
}

/// What a side is a recording of, and how much it holds.
pub fn side_facts(side: &Side<'_>, with_calls: bool) -> Vec<String> {
    let calls = || side.calls.iter().map(|pooled| pooled.call);
    let instances = calls().map(|call| call.count()).sum();
    let kernels = calls().map(|call| call.all_totals().kernels).sum();
    let mut facts = vec![units::few(&side.trace.programs()), words::gpus(side.trace)];
    facts.extend(words::tags(side.trace));
    facts.extend(with_calls.then(|| units::count(instances, "call")));
    facts.push(units::count(kernels, "kernel"));
    facts.retain(|fact| !fact.is_empty());
    facts
}

/// A warning's message. `name` gives what the report calls a side.
pub fn warning(warning: &Warning<'_>, name: &dyn Fn(usize) -> String) -> String {
    let list = |facts: &BySide<String>| {
        facts
            .iter()
            .map(|(side, fact)| format!("{}: {fact}", name(*side)))
            .join("; ")
    };
    let runs = |OddRuns { side, labels, all }: &OddRuns, what: &str| {
        let (count, first) = (labels.len(), &labels[0]);
        format!(
            "{count} of the {all} runs of {} {what}, such as {first}",
            name(*side)
        )
    };
    match warning {
        Warning::GpusDiffer(gpus) => format!(
            "the GPUs differ ({}), which changes grids and times",
            list(gpus)
        ),
        Warning::DriversDiffer(drivers) => format!("the drivers differ ({})", list(drivers)),
        Warning::TimingDiffers(modes) => format!(
            "--timing differs ({}), and a span covers only what was timed",
            list(modes)
        ),
        Warning::UsageNotRecorded(sides) => format!(
            "allocations, loads and prefetches are not compared: launchtrace 0.1 recorded {} without them",
            sides.iter().map(|&side| name(side)).join(" and ")
        ),
        Warning::FoundDifferently { call, ways, others } => {
            let ways = ways
                .iter()
                .map(|(side, way)| (*side, way.label().to_owned()));
            let mut calls = call.title();
            if *others > 0 {
                calls += &format!(" and {}", units::count(*others as u64, "more call"));
            }
            format!(
                "the sides found {calls} in different ways ({}), so they may not cover the same \
                 work; --call GLOB regroups",
                list(&ways.collect())
            )
        }
        Warning::ModesDiffer => {
            "tracing stretches tiny kernels more in a replay than in a direct launch".into()
        }
        Warning::TimingAll => "--timing all stretches spans, those of replays most; compare spans \
            that were recorded with --timing kernels"
            .into(),
        Warning::Counters => "--counters slows the host's launches; compare the spans of direct \
            calls that were recorded without it"
            .into(),
        Warning::RefusedWork => {
            "the driver refused some work of a call, whose times are therefore not judged".into()
        }
        Warning::UntimedTransfers => "a span marked ≥ leaves out memsets or copies that have no \
            time; record with --timing all"
            .into(),
        Warning::RunsDiffer(odd) => runs(odd, "made other calls or grids than the run shown"),
        Warning::FaultyRuns(odd) => runs(
            odd,
            "failed or could not be traced whole, so times are not judged",
        ),
    }
}

/// The call's median span or, since no one median stands for phases, the range of theirs.
pub fn span(pooled: &PooledCall<'_>) -> Option<String> {
    let medians = pooled
        .phases()
        .into_iter()
        .filter_map(|phase| Some(phase.span?.median));
    words::range_of(medians).or_else(|| words::span(&pooled.times()))
}

pub fn unequal_loose_waits(comparison: &Comparison<'_>) -> Option<String> {
    let of_side = |(side, count)| format!("{}: {}", letter(side), units::number(count));
    let counts = comparison.unequal_loose_waits()?.into_iter().enumerate();
    let list = counts.map(of_side).join("; ");
    Some(format!(
        "the host waits that belong to no call differ ({list})"
    ))
}

/// How a change of span divides, if the span may have changed and gaps have a part in that.
pub fn divided_change(summary: &DiffSummary) -> Option<String> {
    (summary.span).filter(|span| span.is_beyond_spread() || span.needs_runs)?;
    let parts = account::change(summary.span_parts.as_ref()?)?;
    Some(format!("the span's change: {parts}"))
}

/// `+23%`, if the change is beyond the spread.
pub fn flag(change: Option<TimeChange>) -> Option<(String, Style)> {
    let change = change?;
    let style = match change.trend {
        Trend::Faster => style::GOOD,
        Trend::Slower => style::BAD,
        Trend::WithinSpread | Trend::TooFewSamples => return None,
    };
    // Rounding must not say that the time has gone.
    let percent = ((change.ratio - 1.0) * 100.0).max(-99.0);
    Some((format!("{percent:+.0}%"), style))
}

pub fn flag_cell(change: Option<TimeChange>) -> Cell {
    flag(change).map_or_else(Cell::default, |(text, style)| Cell::styled(text, style))
}

/// `+23% (+20 to +26)`, or for a change that may be noise `≈ (-3 to +4)`. Without an interval it
/// is the [`flag`].
pub fn interval_cell(change: Option<TimeChange>) -> Cell {
    let Some((ratio, interval)) = change.and_then(|change| Some((change.ratio, change.interval?)))
    else {
        return flag_cell(change);
    };
    let [low, mut high] = interval.map(|ratio| (ratio - 1.0) * 100.0);
    // Two runs a side can leave an upper end of a dozen digits.
    if interval[1] > 100.0 * ratio {
        high = f64::INFINITY;
    }
    // Adding zero turns -0 into 0.
    let interval = format!("({:+} to {:+})", low.floor() + 0.0, high.ceil() + 0.0);
    match flag(change) {
        Some((text, style)) => Cell::styled(format!("{text} {interval}"), style),
        None => Cell::styled(format!("≈ {interval}"), style::DIM),
    }
}

/// Why a time counts as neither faster nor slower.
pub fn doubt(change: TimeChange) -> Option<&'static str> {
    match change.trend {
        _ if change.needs_runs && change.interval.is_some() => Some("too few runs to tell"),
        _ if change.needs_runs => Some("one run cannot tell"),
        Trend::TooFewSamples => Some("too few instances to judge"),
        Trend::WithinSpread => Some("within the spread"),
        Trend::Faster | Trend::Slower => None,
    }
}

/// What a report says when more runs might have given a verdict.
pub fn lack_of_runs(mut spans: impl Iterator<Item = TimeChange>) -> Option<&'static str> {
    Some(match spans.find(|span| span.needs_runs)?.interval {
        Some(_) => {
            "a few runs can agree by chance, so fewer than 5 show only a change beyond twofold"
        }
        None => "a direct call's span varies from run to run, so one run shows only a large change",
    })
}

/// What a launch becomes, for each change that takes a line of its own: `local 8 B` or `not cooperative`.
pub fn attributes(pair: &StepPair<'_>) -> Vec<String> {
    let changes = pair.changes.iter();
    Vec::from_iter(changes.filter_map(|&change| attribute(change, pair)))
}

fn attribute(change: Change, pair: &StepPair<'_>) -> Option<String> {
    let new = pair.new.as_ref()?.work.launch()?;
    let switch = |is_on: bool, name: &str| format!("{}{name}", if is_on { "" } else { "not " });
    Some(match change {
        Change::Local => format!("local {} B", units::number(new.local?.into())),
        Change::Cooperative => switch(new.cooperative, "cooperative"),
        Change::Programmatic => switch(new.programmatic, "programmatic"),
        Change::PreferredCluster => {
            let cluster = new.preferred_cluster.map_or("none".into(), units::dim3);
            format!("preferred cluster {cluster}")
        }
        Change::SharedMode => {
            let mode = new.shared_mode.map_or("as compiled", SharedMode::label);
            format!("shared memory {mode}")
        }
        _ => return None,
    })
}

/// `no longer after 2, bravo` for each dependency that a step lost or gained.
pub fn dependencies(diff: &Diff<'_>, pair: &StepPair<'_>) -> Vec<String> {
    let [old, new] = diff.calls();
    let lost = pair.moved.lost.iter().map(|&at| ("no longer", old, at));
    let gained = pair.moved.gained.iter().map(|&at| ("now", new, at));
    let phrase = |(when, call, at): (&str, Call, usize)| {
        format!("{when} after {}, {}", at + 1, words::step_name(call, at))
    };
    lost.chain(gained).map(phrase).collect()
}

/// Each difference of two calls that is not in their steps.
pub fn beside_steps(diff: &Diff<'_>, summary: &DiffSummary) -> Vec<String> {
    let [old, new] = diff.calls().map(|call| units::times(call.count()));
    let count = summary
        .count_differs
        .then(|| format!("count: {old} → {new}"));
    chain!(count, summary.usage.iter().map(usage::change)).collect()
}

/// `2 added, 1 changed`, leaving out what there is none of.
pub fn tally<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> String {
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    present
        .map(|(count, what)| format!("{} {what}", units::number(count)))
        .join(", ")
}

/// A call's title, with its key type if that tells it from others.
pub fn title(pooled: &PooledCall<'_>, is_type_telling: bool) -> String {
    let mut name = pooled.call.title();
    let key_type = pooled.key_type().filter(|_| is_type_telling);
    name.extend(key_type.map(|key_type| format!("<{key_type}>")));
    words::qualified(pooled.call, &name, None)
}
