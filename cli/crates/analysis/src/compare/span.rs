//! Judges the change in a call's span, as a whole and phase by phase.

use enum_map::EnumMap;
use itertools::Itertools;
use launchtrace_model::summary::Phase;
use launchtrace_model::{Mode, SpanPart, Stats};
use serde::Serialize;

use super::interval;
use super::pooled::PooledCall;
use super::time::{TimeChange, Trend, beats, pooled};

/// One position in the phases of two calls.
#[derive(Serialize)]
pub struct PhasePair {
    pub old: Option<Phase>,
    pub new: Option<Phase>,
    /// The change, if the calls have equally many phases. Nothing else says which is which.
    pub span: Option<TimeChange>,
}

impl PhasePair {
    /// Whether only one of the calls has this phase.
    pub fn is_lone(&self) -> bool {
        self.old.is_none() || self.new.is_none()
    }
}

/// The span of a call, or of one of its phases, on one side.
struct Spans {
    /// The span in each run that timed it.
    runs: Vec<Stats>,
    busy: Option<Stats>,
    mode: Mode,
}

/// Pairs the phases of two calls in order.
pub(super) fn pair_phases(calls: [&PooledCall<'_>; 2]) -> Vec<PhasePair> {
    let phases = calls.map(PooledCall::phases_with_spans);
    let change = |number: usize| {
        let spans = [0, 1].map(|side| Spans {
            runs: phases[side][number].1.clone(),
            busy: Stats::of([phases[side][number].0.least_busy]),
            mode: calls[side].call.mode(),
        });
        supported(calls, between(spans)?)
    };
    let pair = |number: usize| {
        let [old, new] = [0, 1].map(|side| Some(phases[side].get(number)?.0.clone()));
        let is_judged = phases.iter().map(Vec::len).all_equal();
        PhasePair {
            old,
            new,
            span: is_judged.then(|| change(number)).flatten(),
        }
    };
    (0..phases[0].len().max(phases[1].len()))
        .map(pair)
        .collect()
}

/// Whether the two calls spend unlike numbers of instances in their phases. A median over all phases
/// can then move, run after run, though none of them has.
pub(super) fn are_mixed_unlike(pairs: &[PhasePair]) -> bool {
    let count = |phase: &Option<Phase>| phase.as_ref().map(|phase| phase.count);
    pairs
        .iter()
        .any(|pair| count(&pair.old) != count(&pair.new))
}

/// The nanoseconds that each part of a span has gained.
pub type SpanParts = EnumMap<SpanPart, i64>;

/// Divides the change of the median span. Calls with phases have no one span.
pub(super) fn span_parts(calls: [&PooledCall<'_>; 2]) -> Option<SpanParts> {
    let [old, new] = calls.map(|call| {
        let times = Some(call.times()).filter(|times| !times.span_is_lower_bound());
        times?
            .span_split
            .filter(|_| call.is_sound() && call.phases().is_empty())
    });
    let (old, new) = old.zip(new)?;
    // A fifth of the range leaves room for the sum of all parts.
    let signed = |time: u64| time.min(i64::MAX as u64 / 5) as i64;
    Some(EnumMap::from_fn(|part| {
        signed(new[part]) - signed(old[part])
    }))
}

/// The change from the old call's span to the new one's. If they go through the same phases, it is
/// that of the phase that changed most.
pub fn span_change(calls: [&PooledCall<'_>; 2]) -> Option<TimeChange> {
    let pairs = pair_phases(calls);
    let size = |change: &TimeChange| (change.is_beyond_spread(), change.ratio.ln().abs());
    let of_phases = pairs.iter().filter_map(|pair| pair.span);
    let greatest = of_phases.reduce(|most, next| {
        if size(&next) > size(&most) {
            next
        } else {
            most
        }
    });
    greatest.or_else(|| supported(calls, of_whole_calls(calls, are_mixed_unlike(&pairs))?))
}

fn of_whole_calls(calls: [&PooledCall<'_>; 2], are_mixed_unlike: bool) -> Option<TimeChange> {
    let plain = between(calls.map(|side| Spans {
        runs: match are_mixed_unlike {
            // As for one run a side, all of one call's spans must lie beyond the other's.
            true => Vec::from_iter(pooled(&side.spans())),
            false => side.spans(),
        },
        busy: side.times().busy,
        mode: side.call.mode(),
    }))?;
    if are_mixed_unlike || plain.trend != Trend::WithinSpread {
        return Some(plain);
    }
    // The host's changing speed may have hidden a change.
    let paced = interval::at_equal_pace(calls.map(|side| &side.runs[..])).and_then(|interval| {
        TimeChange::given(Some(interval), &calls[0].spans(), &calls[1].spans())
    });
    Some(
        paced
            .filter(|change| change.is_beyond_spread())
            .unwrap_or(plain),
    )
}

fn between([old, new]: [Spans; 2]) -> Option<TimeChange> {
    let mut change = TimeChange::of(&old.runs, &new.runs)?;
    let has_direct = [old.mode, new.mode].contains(&Mode::Direct);
    if change.interval.is_none() && change.trend != Trend::TooFewSamples && has_direct {
        // A host that is slow for a whole run stretches every direct span in it. It cannot
        // stretch the kernels, so those alone must outlast the other side's span.
        let [fast, slow] = if change.ratio > 1.0 {
            [old, new]
        } else {
            [new, old]
        };
        let least = match slow.mode {
            Mode::Direct => slow.busy,
            Mode::Replay => pooled(&slow.runs),
        };
        let span = pooled(&fast.runs)?;
        if !least.is_some_and(|least| beats(span, least)) {
            change.trend = Trend::TooFewSamples;
            change.needs_runs = true;
        }
    }
    Some(change)
}

/// The change as far as the recordings support it.
fn supported(calls: [&PooledCall<'_>; 2], mut change: TimeChange) -> Option<TimeChange> {
    let [old, new] = calls.map(PooledCall::times);
    let [faster, slower] = if change.ratio < 1.0 {
        [new, old]
    } else {
        [old, new]
    };
    // A lower bound can show only that its own side is slower.
    let is_open = faster.span_is_lower_bound()
        || (slower.span_is_lower_bound() && !change.is_beyond_spread());
    if is_open || !calls.into_iter().all(PooledCall::is_sound) {
        return None;
    }
    let gain = slower.span?.median.abs_diff(faster.span?.median);
    if change.is_beyond_spread() && gain < faster.uncovered.saturating_sub(slower.uncovered) {
        change.trend = Trend::WithinSpread;
    }
    Some(change)
}
