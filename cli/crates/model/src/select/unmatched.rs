//! Says which globs of a selection match nothing, since a typing slip would otherwise go unseen.

use std::collections::BTreeSet;

use launchtrace_text::spelling;
use launchtrace_text::units::few;

use crate::select::Selection;
use crate::{Call, Glob, Trace};

pub const NO_WINDOW: &str =
    "--profiler-window leaves nothing of a program that never calls cudaProfilerStart";
/// The most names that are searched for the nearest.
const CANDIDATES: usize = 10_000;

/// A sentence for each `--call`, `--only` and `--skip` that matches no call in any of the traces.
pub fn notes(selection: &Selection, traces: &[&Trace]) -> Vec<String> {
    let calls = || traces.iter().flat_map(|trace| trace.calls_with_empty());
    let by_name: fn(&Glob, Call<'_>) -> bool = |glob, call| {
        let is_in_domain = |(domain, name): (Glob, Glob)| {
            name.matches(call.name())
                && call.trace.domains.iter().any(|known| domain.matches(known))
        };
        glob.matches(call.name()) || glob.in_domain().is_some_and(is_in_domain)
    };
    let options = [
        ("--call", &selection.call, by_name),
        ("--only", &selection.only, Glob::matches_call),
        ("--skip", &selection.skip, Glob::matches_call),
    ];
    let mut notes = Vec::new();
    for (option, globs, matches) in options {
        for glob in globs {
            if !calls().any(|call| matches(glob, call)) {
                let names = calls().flat_map(|call| [call.path(), vec![call.name()]].concat());
                let domains = BTreeSet::from_iter(traces.iter().flat_map(|trace| &trace.domains));
                let hint = match glob.in_domain() {
                    Some(_) if !domains.is_empty() => {
                        format!("the domains are {}", few(&Vec::from_iter(domains)))
                    }
                    _ => nearest_name(glob, names),
                };
                notes.push(format!("{option} '{glob}' matches no call: {hint}"));
            }
        }
    }
    notes.extend(of_grouping(traces));
    notes
}

/// A sentence for each `--merge` or `--profiler-window` that found nothing.
fn of_grouping(traces: &[&Trace]) -> Vec<String> {
    let Some(grouping) = traces.first().map(|trace| &trace.grouping) else {
        return Vec::new();
    };
    let names = || (traces.iter().flat_map(|trace| trace.names.values())).map(|name| &**name);
    let is_unused = |glob: &&Glob| !names().any(|name| glob.matches(name));
    let note = |glob| {
        format!(
            "--merge '{glob}' matches no range: {}",
            nearest_name(glob, names())
        )
    };
    let mut notes = Vec::from_iter(grouping.merge.iter().filter(is_unused).map(note));
    if grouping.profiler_window && traces.iter().any(|trace| trace.window.openings == 0) {
        notes.push(NO_WINDOW.to_owned());
    }
    notes
}

/// `the nearest name is NAME`, or that there is none.
pub fn nearest_name<'n>(glob: &Glob, names: impl Iterator<Item = &'n str>) -> String {
    let names: BTreeSet<&str> = names.take(CANDIDATES).collect();
    match spelling::nearest(glob.to_string().trim_matches('*'), names) {
        Some(name) => format!("the nearest name is {name}"),
        None => "there is none at all".to_owned(),
    }
}
