//! The order in which calls are kept when a report has no room for all.

use std::cmp::Reverse;

use launchtrace_model::Call;

/// The calls whose kernels took most time in all come first, and without times those that launched most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Reverse<(u64, u64)>);

impl Rank {
    /// The rank of calls that are shown as one.
    pub fn of<'t>(calls: impl IntoIterator<Item = Call<'t>>) -> Self {
        let add = |(time, kernels): (u64, u64), call: Call| {
            (
                time.saturating_add(call.kernel_time()),
                kernels + call.all_totals().kernels,
            )
        };
        Rank(Reverse(calls.into_iter().fold((0, 0), add)))
    }
}
