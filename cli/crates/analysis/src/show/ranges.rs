//! The totals of the ranges around calls.

use launchtrace_model::{Call, PATH_SEPARATOR, Totals, Trace};

use super::families::{groups, numberless, pattern};

/// One range, or many that differ only in a number.
pub struct RangeGroup {
    /// The range's path, with `*` for each number that varies.
    pub path: String,
    pub calls: u64,
    pub totals: Totals,
}

/// The ranges around these calls, in order. With `fold`, many that differ only in a number are one.
pub fn ranges<'t>(trace: &'t Trace, calls: &[Call<'t>], fold: bool) -> Vec<RangeGroup> {
    let mut found = Vec::new();
    for alike in groups(trace.range_totals(calls).enumerate(), |(_, range)| {
        numberless(&range.path)
    }) {
        let paths = Vec::from_iter(alike.iter().map(|(_, range)| range.path.clone()));
        let pattern = pattern(&paths)
            .filter(|_| fold)
            .map(|parts| parts.join(PATH_SEPARATOR));
        for part in alike.chunks(if pattern.is_some() { alike.len() } else { 1 }) {
            let (position, first) = &part[0];
            let mut totals = Totals::default();
            part.iter().for_each(|(_, range)| totals += range.totals);
            let path = pattern
                .clone()
                .unwrap_or_else(|| first.path.join(PATH_SEPARATOR));
            let calls = part.iter().map(|(_, range)| range.calls).sum();
            found.push((
                *position,
                RangeGroup {
                    path,
                    calls,
                    totals,
                },
            ));
        }
    }
    found.sort_by_key(|(position, _)| *position);
    found.into_iter().map(|(_, group)| group).collect()
}
