//! The totals of the ranges around calls.

use launchtrace_model::{Call, PATH_SEPARATOR, RangeTotals, Totals, Trace};

use super::families::{groups, has_number, numberless, pattern};

/// One range, or many that differ only in a number.
pub struct RangeGroup {
    /// The range's path, with `*` for each number that varies.
    pub path: String,
    pub calls: u64,
    pub totals: Totals,
}

/// Beyond its limit on numbered names, the reader itself writes `*` for their numbers.
fn is_folded(path: &[&str]) -> bool {
    path.iter().any(|part| part.contains('*'))
}

/// The ranges around these calls, in order. With `fold`, many that differ only in a number are one.
pub fn ranges<'t>(trace: &'t Trace, calls: &[Call<'t>], fold: bool) -> Vec<RangeGroup> {
    let alone = |range: RangeTotals| RangeGroup {
        path: range.path.join(PATH_SEPARATOR),
        calls: range.calls,
        totals: range.totals,
    };
    let (mut found, mut numbered) = (Vec::new(), Vec::new());
    for (position, range) in trace.range_totals(calls).enumerate() {
        match fold && (has_number(&range.path) || is_folded(&range.path)) {
            true => numbered.push((position, range)),
            false => found.push((position, alone(range))),
        }
    }
    for alike in groups(numbered, |(_, range)| numberless(&range.path)) {
        let paths = Vec::from_iter(alike.iter().map(|(_, range)| range.path.clone()));
        let Some(parts) = pattern(&paths) else {
            found.extend(alike.into_iter().map(|(at, range)| (at, alone(range))));
            continue;
        };
        let parts = match paths.iter().any(|path| is_folded(path)) {
            true => numberless(&paths[0]),
            false => parts,
        };
        let mut totals = Totals::default();
        alike.iter().for_each(|(_, range)| totals += range.totals);
        let group = RangeGroup {
            path: parts.join(PATH_SEPARATOR),
            calls: alike.iter().map(|(_, range)| range.calls).sum(),
            totals,
        };
        found.push((alike[0].0, group));
    }
    found.sort_unstable_by_key(|(position, _)| *position);
    found.into_iter().map(|(_, group)| group).collect()
}
