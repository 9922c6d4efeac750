//! Phrases about what calls allocate, load and do to graphs.

use itertools::Itertools;
use launchtrace_analysis::compare::UsageChange;
use launchtrace_model::{Amount, Call, InAndBefore, MemoryKind, Trace, Usage, UsageKind, Used};
use launchtrace_text::units;
use strum::VariantArray;

use super::words;

pub const OWN_POOLS: &str = "Memory that a program's own pool hands out is not seen.";
pub const LACKING: &str = "A trace of launchtrace 0.1 has no allocations, loads or prefetches, \
    cannot show every finding, and takes the per-thread stream for an ordinary one.";

/// Every program loads some code, so a load that takes less is left to `--details`.
pub const SLOW_LOAD_NS: u64 = 10_000_000;
/// A shorter time of any kind is left to `--details` too.
const SLOW_NS: u64 = 100_000;

pub fn noun(kind: UsageKind) -> &'static str {
    match kind {
        UsageKind::Update => "graph update",
        other => other.into(),
    }
}

/// What follows the size of an allocation that is not of plain device memory.
fn memory(kind: UsageKind, amount: Amount) -> String {
    match amount.memory == MemoryKind::Device.into() || kind != UsageKind::Allocation {
        true => String::new(),
        false => format!(" {}", amount.memory.iter().map(<&str>::from).join(" and ")),
    }
}

/// `2 allocations (265 MiB pinned, 1.20 ms)`, and where the first was made if that is wanted and known.
fn amount(kind: UsageKind, amount: Amount, details: bool, lines: Option<&Trace>) -> String {
    let source = lines
        .zip(amount.source)
        .map(|(trace, source)| &trace.sources[source]);
    let facts = [
        (amount.bytes > 0).then(|| units::bytes(amount.bytes) + &memory(kind, amount)),
        (amount.host_ns >= if details { 1 } else { SLOW_NS })
            .then(|| units::duration(amount.host_ns)),
        source
            .filter(|source| source.line.is_some())
            .map(|source| format!("at {source}")),
    ];
    let facts = words::joined(facts, ", ").map(|facts| format!(" ({facts})"));
    units::count(amount.count, noun(kind)) + &facts.unwrap_or_default()
}

/// Whether the default view tells of an amount that does not recur.
fn is_notable(kind: UsageKind, amount: Amount) -> bool {
    match kind {
        UsageKind::Free => false,
        UsageKind::Load => amount.host_ns >= SLOW_LOAD_NS,
        _ => true,
    }
}

/// All of some usage with `details`, and otherwise what is notable.
pub fn list(usage: &Usage, details: bool) -> Option<String> {
    let told = usage
        .iter()
        .filter(|&(kind, found)| details || is_notable(kind, found));
    words::joined(
        told.map(|(kind, found)| Some(amount(kind, found, details, None))),
        ", ",
    )
}

/// The lines on what happens just before a call's instances, and in them.
pub fn of_call(call: Call<'_>, details: bool) -> Vec<String> {
    let kinds = UsageKind::VARIANTS.iter();
    let all = Vec::from_iter(kinds.map(|&kind| (kind, call.used(kind))));
    let before = all
        .iter()
        .filter_map(|&(kind, used)| Some(("before", kind, used.before?)));
    let inside = all
        .iter()
        .filter_map(|&(kind, used)| Some(("in", kind, used.inside?)));
    let mut lines = indexmap::IndexMap::<_, Vec<_>>::new();
    for (place, kind, used) in before.chain(inside) {
        let with_line = details || place == "before";
        // A free outside the call belongs to what came earlier.
        if (place, kind) == ("before", UsageKind::Free) && !details {
            continue;
        }
        for (instances, found, recurs) in by_instances(call, &used) {
            if details || recurs || is_notable(kind, found) {
                let phrase = amount(kind, found, details, with_line.then_some(call.trace));
                lines.entry((place, instances)).or_default().push(phrase);
            }
        }
    }
    let line = |((place, instances), phrases): (_, Vec<String>)| {
        format!("{place} {instances}: {}", phrases.join(", "))
    };
    lines.into_iter().map(line).collect()
}

/// A call's usage in one phrase of totals, for a call that gets only a row.
pub fn in_short(call: Call<'_>) -> Option<String> {
    let mut totals = InAndBefore::<Usage>::default();
    for &kind in UsageKind::VARIANTS {
        let InAndBefore { inside, before } = call.used(kind);
        [totals.inside[kind], totals.before[kind]] =
            [inside, before].map(|used| used.map(|used| used.total).unwrap_or_default());
    }
    let them = if call.count() == 1 { "it" } else { "them" };
    let parts = [("before", &totals.before), ("in", &totals.inside)];
    let phrase = |(place, usage)| Some(format!("{place} {them}, {}", list(usage, false)?));
    words::joined(parts.map(phrase), "; ")
}

/// Divides a call's usage among its instances: which they are, how much they have, and whether it recurs.
fn by_instances(call: Call<'_>, used: &Used) -> Vec<(String, Amount, bool)> {
    let size = |amount: Amount| (amount.count, amount.bytes);
    let mut later = used.total;
    later.count -= used.first.count;
    later.bytes = later.bytes.saturating_sub(used.first.bytes);
    later.host_ns = later.host_ns.saturating_sub(used.first.host_ns);
    let (others, first) = (call.count() - 1, used.first.count > 0);
    let usual = used.usual;
    let is_steady = (usual.count * others, usual.bytes.saturating_mul(others)) == size(later)
        && !used.bytes_range.varies();
    let with_any = used.instances - u64::from(first);
    let rest = match is_steady {
        _ if others == 0 => return vec![("it".into(), used.first, false)],
        true if size(usual) == size(used.first) => return vec![("each".into(), usual, true)],
        true => ("each later one".into(), usual, true),
        false if with_any == 1 => ("one other".into(), later, false),
        false => (
            format!("{} others together", units::number(with_any)),
            later,
            true,
        ),
    };
    let parts = [("the first".into(), used.first, false), rest];
    parts
        .into_iter()
        .filter(|(_, amount, _)| amount.count > 0)
        .collect()
}

/// `allocations before it: 1 (4 MiB) → 2 (8 MiB)`
pub fn change(change: &UsageChange) -> String {
    let amounts = [change.old, change.new];
    // Rounding must not make two sizes look the same.
    let [was, is] = amounts.map(|amount| amount.bytes);
    let is_hidden = was != is && units::bytes(was) == units::bytes(is);
    let [old, new] = amounts.map(
        |amount @ Amount { count, bytes, .. }| match (count, bytes) {
            (0, _) => "none".to_owned(),
            (_, 0) => units::number(count),
            _ if is_hidden => format!("{} ({} B)", units::number(count), units::number(bytes)),
            _ => format!(
                "{} ({})",
                units::number(count),
                units::bytes(bytes) + &memory(change.kind, amount)
            ),
        },
    );
    let place = if change.before { " before it" } else { "" };
    let instances = if change.in_all { ", in all" } else { "" };
    format!(
        "{}{place}{instances}: {old} → {new}",
        units::plural(noun(change.kind))
    )
}
