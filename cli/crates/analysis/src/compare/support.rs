//! Withholds the verdicts on time that a recording cannot support.

use launchtrace_model::Call;

use super::runs;
use super::time::{Judgement, Trend};

/// Whether the call did all its work in each of these runs, as far as anything shows.
pub fn is_sound(runs: &[Call<'_>]) -> bool {
    runs.iter()
        .all(|call| !call.trace.is_faulty() && !call.lost_work())
}

/// The judgement of two spans, or of a phase of them, as far as it holds. Each side is the call as
/// each of its runs made it.
pub(super) fn of_spans(calls: [&[Call<'_>]; 2], mut judgement: Judgement) -> Option<Judgement> {
    let [old, new] = calls.map(runs::times);
    let [faster, slower] = if judgement.change.ratio < 1.0 {
        [new, old]
    } else {
        [old, new]
    };
    // A lower bound can show only that its own side is slower.
    let is_open = faster.span_is_lower_bound()
        || (slower.span_is_lower_bound() && !judgement.change.is_beyond_spread());
    if is_open || !calls.into_iter().all(is_sound) {
        return None;
    }
    let gain = slower.span?.median.abs_diff(faster.span?.median);
    if judgement.change.is_beyond_spread()
        && gain < faster.uncovered.saturating_sub(slower.uncovered)
    {
        judgement.change.trend = Trend::WithinSpread;
    }
    Some(judgement)
}
