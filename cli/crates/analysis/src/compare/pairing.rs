//! Decides which calls stand for each other.
//!
//! Each side in turn is paired with the rows so far. Rules run from the strictest to the loosest,
//! each on what is left over, and calls that a rule cannot tell apart pair in order.

use std::hash::{Hash, Hasher};

use launchtrace_model::align::Runs;
use launchtrace_model::{Call, Id, Interner, Mode};
use launchtrace_names::calls::without_lines;
use rustc_hash::{FxHashMap, FxHasher};
use serde::Serialize;

use super::kernels::{KernelIds, KernelMatch};
use super::key_types::KeyTypes;
use super::{Row, Side, has_kernels};

/// The evidence that calls stand for each other, from the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PairedBy {
    NameAndRanges,
    Name,
    RangesAndOrder,
    /// The sides had nothing in common.
    Order,
}

impl PairedBy {
    pub fn label(self) -> &'static str {
        match self {
            PairedBy::NameAndRanges => "name and enclosing ranges",
            PairedBy::Name => "name",
            PairedBy::RangesAndOrder => "enclosing ranges and order",
            PairedBy::Order => "order alone",
        }
    }
}

/// What a rule asks two calls to agree in.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Program,
    Path,
    Name,
    Mode,
    Steps,
    KeyType,
    /// The last call before it, in the same ranges, that has a partner. So a call that one side
    /// lost at the start does not meet one that the other gained at the end.
    Place,
}

const RULES: [(PairedBy, &[Part]); 19] = {
    use Part::*;
    [
        (PairedBy::NameAndRanges, &[Program, Path, Name, Mode, Steps]),
        (
            PairedBy::NameAndRanges,
            &[Program, Path, Name, Mode, KeyType],
        ),
        (PairedBy::NameAndRanges, &[Path, Name, Mode, Steps]),
        (PairedBy::NameAndRanges, &[Path, Name, Mode, KeyType]),
        (PairedBy::NameAndRanges, &[Program, Path, Name, Mode]),
        (PairedBy::NameAndRanges, &[Path, Name, Mode]),
        (PairedBy::NameAndRanges, &[Path, Name, KeyType]),
        (PairedBy::NameAndRanges, &[Path, Name]),
        (PairedBy::Name, &[Name, Mode, KeyType]),
        (PairedBy::Name, &[Name, Mode]),
        (PairedBy::Name, &[Name, KeyType]),
        (PairedBy::Name, &[Name]),
        (PairedBy::RangesAndOrder, &[Path, Place, Mode, KeyType]),
        (PairedBy::RangesAndOrder, &[Path, Place, Mode]),
        (PairedBy::RangesAndOrder, &[Path, Place, KeyType]),
        (PairedBy::RangesAndOrder, &[Path, Place]),
        (PairedBy::Order, &[Mode, KeyType]),
        (PairedBy::Order, &[Mode]),
        (PairedBy::Order, &[]),
    ]
};

/// A call as the rules see it.
#[derive(Clone, Copy)]
struct Facts {
    program: Id<String>,
    path: Id<Vec<String>>,
    name: Id<String>,
    mode: Mode,
    steps: u64,
    key_type: Id<String>,
    has_kernels: bool,
}

/// A row or a call that looks for a partner.
struct Candidate {
    facts: Facts,
    /// The row that it was paired in, and how.
    pair: Option<(usize, PairedBy)>,
}

pub(super) fn pair<'t>(
    sides: &[Side<'t>],
    kernels: &[KernelIds],
    key_types: &[KeyTypes],
) -> Vec<Row<'t>> {
    let (mut texts, mut paths) = (Interner::default(), Interner::default());
    // Each row has the facts of the last call that joined it.
    let mut rows: Vec<(Row, Facts)> = Vec::new();
    for (index, (side, kernels)) in sides.iter().zip(kernels).enumerate() {
        let facts = |&call: &Call<'t>| Facts {
            program: texts.id(call.program().to_owned()),
            path: paths.id(call.path().into_iter().map(without_lines).collect()),
            name: texts.id(without_lines(call.name())),
            key_type: texts.id(key_types[index]
                .of(call)
                .map_or(String::new(), ToString::to_string)),
            mode: call.mode(),
            steps: hash_of_steps(call, kernels),
            has_kernels: has_kernels(call),
        };
        let calls = find_partners(
            rows.iter().map(|(_, facts)| *facts),
            side.calls.iter().map(facts),
        );
        // A new row goes after the row of the call before it.
        let mut places: Vec<usize> = (1..=rows.len()).collect();
        let mut place = 0;
        for (&call, Candidate { facts, pair }) in side.calls.iter().zip(calls) {
            let at = pair.map_or(rows.len(), |(row, _)| row);
            if pair.is_some() {
                place = places[at];
            } else {
                rows.push((
                    Row {
                        calls: vec![None; sides.len()],
                        paired_by: None,
                    },
                    facts,
                ));
                places.push(place);
            }
            let (row, latest) = &mut rows[at];
            (row.calls[index], *latest) = (Some(call), facts);
            row.paired_by = row.paired_by.max(pair.map(|(_, by)| by));
        }
        let mut placed: Vec<_> = places.into_iter().zip(rows).collect();
        placed.sort_by_key(|(place, _)| *place);
        rows = placed.into_iter().map(|(_, row)| row).collect();
    }
    rows.into_iter().map(|(row, _)| row).collect()
}

/// A collision could only change which of two calls of one name is taken first.
pub(super) fn hash_of_steps(call: Call<'_>, kernels: &KernelIds) -> u64 {
    let mut hasher = FxHasher::default();
    for (work, times) in Runs::of(call).weighted() {
        let work = &call.trace.works[work];
        let token = kernels.token(work.shape(), |_| KernelMatch::FullName);
        (token, work.launch().map(|launch| launch.block), times).hash(&mut hasher);
    }
    hasher.finish()
}

fn find_partners(
    rows: impl Iterator<Item = Facts>,
    calls: impl Iterator<Item = Facts>,
) -> Vec<Candidate> {
    let candidate = |facts| Candidate { facts, pair: None };
    let mut rows: Vec<Candidate> = rows.map(candidate).collect();
    let mut calls: Vec<Candidate> = calls.map(candidate).collect();
    for (by, parts) in RULES {
        let has_evidence = |call: &Candidate| {
            call.facts.has_kernels && call.pair.is_some_and(|(_, other)| other < by)
        };
        if by == PairedBy::Order && calls.iter().any(has_evidence) {
            break;
        }
        let mut waiting: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (row, key) in keys(&rows, parts).into_iter().rev() {
            waiting.entry(key).or_default().push(row);
        }
        for (call, key) in keys(&calls, parts) {
            if let Some(row) = waiting.get_mut(&key).and_then(Vec::pop) {
                (rows[row].pair, calls[call].pair) = (Some((row, by)), Some((row, by)));
            }
        }
    }
    calls
}

/// The candidates that a rule applies to, each with what it must agree in.
fn keys(candidates: &[Candidate], parts: &[Part]) -> Vec<(usize, [u64; 5])> {
    let (by_name, by_place) = (parts.contains(&Part::Name), parts.contains(&Part::Place));
    let mut last_paired = FxHashMap::default();
    let mut keys = Vec::new();
    for (at, Candidate { facts, pair }) in candidates.iter().enumerate() {
        // Set-up, which launches no kernel, pairs by name alone and marks no place.
        if !by_name && !facts.has_kernels {
            continue;
        }
        if let Some((row, _)) = pair {
            if by_place {
                last_paired.insert(facts.path, *row as u64);
            }
            continue;
        }
        let mut key = [0; 5];
        for (value, part) in key.iter_mut().zip(parts) {
            *value = match part {
                Part::Program => facts.program.index() as u64,
                Part::Path => facts.path.index() as u64,
                Part::Name => facts.name.index() as u64,
                Part::Mode => facts.mode as u64,
                Part::KeyType => facts.key_type.index() as u64,
                Part::Steps => facts.steps,
                Part::Place => last_paired.get(&facts.path).copied().unwrap_or(u64::MAX),
            };
        }
        keys.push((at, key));
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each of `new`, its partner among `old`. A call is written `path/name`, with `!` after a
    /// replay, `#` after other steps and `.` after set-up. A key type follows a colon.
    fn partners<'a>(old: &'a str, new: &'a str) -> String {
        let (mut texts, mut paths) = (Interner::default(), Interner::default());
        let mut facts = |call: &'a str| {
            let (path, name) = call.split_once('/').unwrap_or(("", call));
            let (name, key_type) = name.split_once(':').unwrap_or((name, ""));
            Facts {
                program: texts.id(String::new()),
                key_type: texts.id(key_type.to_owned()),
                path: paths.id(vec![path.to_owned()]),
                name: texts.id(name.trim_end_matches(['!', '#', '.']).to_owned()),
                mode: if name.contains('!') {
                    Mode::Replay
                } else {
                    Mode::Direct
                },
                steps: name.contains('#').into(),
                has_kernels: !name.contains('.'),
            }
        };
        let old: Vec<&str> = old.split(' ').collect();
        let rows: Vec<Facts> = old.iter().map(|call| facts(call)).collect();
        let calls = find_partners(rows.into_iter(), new.split(' ').map(facts));
        let partner = |call: &Candidate| call.pair.map_or("-", |(row, _)| old[row]);
        calls.iter().map(partner).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn backends_meet_in_their_workload() {
        assert_eq!(
            partners("few/cub skewed/cub", "skewed/lrb skewed/lrb! few/lrb"),
            "skewed/cub - few/cub"
        );
    }

    #[test]
    fn a_name_counts_for_more_than_a_place() {
        assert_eq!(
            partners("a/scan a/sort", "b/sort a/reduce"),
            "a/sort a/scan"
        );
    }

    #[test]
    fn variants_of_a_call_meet_their_own_steps() {
        assert_eq!(partners("sort sort#", "sort# sort"), "sort# sort");
    }

    #[test]
    fn a_partner_of_the_same_key_type_comes_first() {
        assert_eq!(partners("w/cub:int", "w/lrb:long w/lrb:int"), "- w/cub:int");
        assert_eq!(
            partners("sort:int sort:long", "sort#:long sort#:int"),
            "sort:long sort:int"
        );
        assert_eq!(partners("w/cub:int", "w/lrb:long"), "w/cub:int");
    }

    #[test]
    fn direct_meets_replay_only_for_want_of_better() {
        assert_eq!(partners("sort", "sort! sort"), "- sort");
        assert_eq!(partners("w/cub", "w/lrb!"), "w/cub");
    }

    #[test]
    fn a_lost_call_does_not_meet_one_gained_elsewhere() {
        assert_eq!(partners("lost sort", "sort gained"), "sort -");
        assert_eq!(partners("scan cub", "scan lrb"), "scan cub");
    }

    #[test]
    fn set_up_pairs_by_name_alone() {
        assert_eq!(
            partners("upload. setup. cub", "setup. fill. lrb"),
            "setup. - cub"
        );
    }

    #[test]
    fn order_alone_is_the_last_resort() {
        assert_eq!(partners("a/x a/x!", "b/y! b/y"), "a/x! a/x");
        assert_eq!(partners("sort a/x", "sort b/y"), "sort -");
    }
}
