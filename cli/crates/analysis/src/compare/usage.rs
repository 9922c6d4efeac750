//! Compares what two calls allocate, load and do to graphs.

use launchtrace_model::{Amount, Call, UsageKind, Used};
use serde::Serialize;
use strum::VariantArray;

#[derive(Clone, Copy, Serialize)]
pub struct UsageChange {
    pub kind: UsageKind,
    /// The usage lies outside every call, just before this one.
    pub before: bool,
    /// The usual instances agree, and these are the amounts of all instances together.
    pub in_all: bool,
    pub old: Amount,
    pub new: Amount,
}

/// The kinds whose number, bytes or kind of memory differ, among those that both traces hold.
pub(super) fn changes(calls: [Call<'_>; 2]) -> Vec<UsageChange> {
    // Of a direct call's usage, a graph repeats only its allocations and frees.
    let is_one_mode = calls[0].mode() == calls[1].mode();
    let has_like_totals = is_one_mode && calls[0].count() == calls[1].count();
    let mut changes = Vec::new();
    for &kind in UsageKind::VARIANTS {
        let is_replayed = matches!(kind, UsageKind::Allocation | UsageKind::Free);
        if !calls.iter().all(|call| call.trace.has_recorded(kind)) || !(is_one_mode || is_replayed)
        {
            continue;
        }
        let used = calls.map(|call| call.used(kind));
        let change = |before: bool, in_all: bool| {
            let pick = |used: Used| if in_all { used.total } else { used.usual };
            let [old, new] = used
                .map(|used| if before { used.before } else { used.inside })
                .map(|used| used.map(pick).unwrap_or_default());
            // A graph's allocation is of no pool that the program chose.
            let has_other_memory = kind == UsageKind::Allocation
                && is_one_mode
                && old.count > 0
                && old.memory != new.memory;
            ((old.count, old.bytes) != (new.count, new.bytes) || has_other_memory).then_some(
                UsageChange {
                    kind,
                    before,
                    in_all,
                    old,
                    new,
                },
            )
        };
        for before in [false, true]
            .into_iter()
            .filter(|before| is_one_mode || !before)
        {
            let in_all = || change(before, true).filter(|_| has_like_totals);
            changes.extend(change(before, false).or_else(in_all));
        }
    }
    changes
}
