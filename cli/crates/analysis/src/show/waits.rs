//! The host waits by the line that made them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use launchtrace_model::{Call, Cause, Lines, Samples, Source, Stats, Trace};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

#[derive(Serialize)]
pub struct WaitingLine<'t> {
    pub source: Option<&'t Source>,
    /// The innermost line of Python, if that is another.
    pub via: Option<&'t Source>,
    pub cause: Cause,
    /// The names of the calls that the line's waits are part of.
    pub calls: BTreeSet<&'t str>,
    pub count: u64,
    pub total_ns: u64,
    pub time_ns: Option<Stats>,
    #[serde(skip)]
    is_python: bool,
}

/// The waits of these calls and, with `loose`, those of no call. The longest in all come first.
pub fn by_line<'t>(trace: &'t Trace, calls: &[Call<'t>], loose: bool) -> Vec<WaitingLine<'t>> {
    let cohorts = calls.iter().flat_map(|call| call.cohorts());
    let origins: FxHashSet<_> = cohorts.map(|cohort| cohort.origin).collect();
    let mut found: FxHashMap<_, (Samples, BTreeSet<&str>)> = FxHashMap::default();
    for waits in &trace.summary.waits_by_line {
        let place = waits.place;
        if place.call.map_or(loose, |origin| origins.contains(&origin)) {
            let name = (place.call).map(|origin| &*trace.names[trace.origins[origin].name]);
            // Without a line, the call is all that tells one wait from another.
            let apart = name.filter(|_| place.lines.own.is_none());
            let (times, names) = found.entry((place.lines, place.cause, apart)).or_default();
            times.merge(&waits.times);
            names.extend(name);
        }
    }
    let line =
        |((Lines { own, inner }, cause, _), (times, calls)): (_, (Samples, _))| WaitingLine {
            source: own.map(|id| &trace.sources[id]),
            via: inner.filter(|_| inner != own).map(|id| &trace.sources[id]),
            cause,
            calls,
            is_python: inner.is_some(),
            count: times.count(),
            total_ns: times.sum().unwrap_or(0),
            time_ns: Stats::apart(&Samples::default(), &times),
        };
    let mut lines = Vec::from_iter(found.into_iter().map(line));
    lines.sort_by_cached_key(|line| {
        let place = [line.source, line.via].map(|source| source.map(Source::to_string));
        (
            Reverse(line.total_ns),
            place,
            line.cause,
            line.calls.clone(),
        )
    });
    lines
}

/// The lines of Python that wait. Those of the main loop come first, and then the most frequent.
pub fn of_python<'t>(trace: &'t Trace, calls: &[Call<'t>]) -> Vec<WaitingLine<'t>> {
    let all = &trace.summary.waits_by_line;
    if all.iter().all(|waits| waits.place.lines.inner.is_none()) {
        return Vec::new();
    }
    let mut lines = by_line(trace, calls, calls.len() == trace.calls().len());
    lines.retain(|line| line.is_python);
    // A line may wait in every turn, or between each two.
    let turns = trace.summary.main_loop().map_or(1, |found| found.turns);
    let is_in_loop = |count: u64| count.is_multiple_of(turns) || count.is_multiple_of(turns - 1);
    lines.sort_by_key(|line| Reverse((is_in_loop(line.count), line.count)));
    lines
}
