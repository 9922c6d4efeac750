//! Gathers the failures that one change causes in many calls, so that they are told once.

use indexmap::IndexMap;
use itertools::Itertools;
use launchtrace_analysis::check::failure::Suite;
use launchtrace_text::units;

use super::reasons::in_short;
use super::words::WordedFailure;

/// Fewer failures than this are each told by themselves.
const MANY: usize = 3;

pub struct Alike<'a> {
    pub example: WordedFailure<'a>,
    /// `9 calls: block 192 → 256` and which those are, unless the example stands alone.
    pub summary: Option<[String; 2]>,
    pub failures: usize,
}

pub fn gather<'a>(
    failures: impl Iterator<Item = WordedFailure<'a>>,
    keeps_apart: bool,
) -> Vec<Alike<'a>> {
    let short = |worded: &WordedFailure<'_>| {
        Vec::from_iter(worded.failure.reasons.iter().flat_map(in_short))
    };
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (number, worded) in failures.enumerate() {
        let stands_alone = keeps_apart || worded.case.suite != Suite::Snapshot;
        let kinds = Vec::from_iter(short(&worded).into_iter().map(|(kind, _)| kind).unique());
        groups
            .entry((stands_alone.then_some(number), kinds))
            .or_default()
            .push(worded);
    }
    let mut gathered = Vec::new();
    for mut group in groups.into_values() {
        let calls = group
            .iter()
            .map(|worded| (worded.heading(), &worded.case.group));
        let calls = Vec::from_iter(calls.unique().map(|(call, _)| call));
        if calls.len() < MANY {
            let alone = |example| Alike {
                example,
                summary: None,
                failures: 1,
            };
            gathered.extend(group.into_iter().map(alone));
            continue;
        }
        let changes = Vec::from_iter(group.iter().flat_map(short).map(|(_, text)| text).unique());
        let more = if changes.len() > MANY { "; …" } else { "" };
        let count = units::count(calls.len() as u64, "call");
        gathered.push(Alike {
            summary: Some([
                format!("{count}: {}{more}", changes.iter().take(MANY).join("; ")),
                units::few(&calls),
            ]),
            failures: group.len(),
            example: group.swap_remove(0),
        });
    }
    gathered
}
