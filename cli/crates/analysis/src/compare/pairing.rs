//! Decides which calls stand for each other.
//!
//! Each side in turn is paired with the calls so far. The rules are the variants of [`PairedBy`].
//! They run from the strictest to the loosest, each on what is left over.

use std::rc::Rc;

use itertools::iproduct;
use launchtrace_model::{Id, Interner, Mode};
use launchtrace_names::calls::without_lines;
use rustc_hash::FxHashMap;
use strum::VariantArray;

use super::paired::{PairedBy, PairedCalls};
use super::pooled::PooledCall;
use super::side::Side;
use crate::pairing::Unpaired;

/// A call as the rules see it.
#[derive(Clone, Copy)]
struct Facts {
    path: Id<Vec<String>>,
    name: Id<String>,
    has_kernels: bool,
    mode: Mode,
    key_type: Option<Id<String>>,
    program: Id<String>,
    /// Hashes of the call's steps, without their streams and with them.
    steps: [u64; 2],
}

/// The position of a call's partner among the calls so far, and the rule that found it.
type Partner = Option<(usize, PairedBy)>;

pub(super) fn pair<'t>(sides: &[Side<'t>]) -> Vec<PairedCalls<'t>> {
    let mut texts = Interner::<_>::default();
    let mut paths = Interner::<_>::default();
    let mut facts = |pooled: &Rc<PooledCall<'t>>| Facts {
        path: paths.id(pooled.call.path().into_iter().map(without_lines).collect()),
        name: texts.id(without_lines(pooled.call.name())),
        has_kernels: pooled.call.totals().kernels > 0,
        mode: pooled.call.mode(),
        key_type: pooled.key_type().map(|name| texts.id(name.to_owned())),
        program: texts.id(pooled.call.program().to_owned()),
        steps: [false, true].map(|streams| pooled.kernels.hash_of_steps(pooled.call, streams)),
    };
    // Paired calls go by the facts of the last one that joined them.
    let mut all: Vec<(PairedCalls, Facts)> = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        let old = Vec::from_iter(all.iter().map(|(_, facts)| *facts));
        let new = Vec::from_iter(side.calls.iter().map(&mut facts));
        // A call without a partner goes after the partner of the last call that has one.
        let mut places = Vec::from_iter(1..=all.len());
        let mut place = 0;
        for (at, partner) in find_partners(&old, &new).into_iter().enumerate() {
            let position = partner.map_or(all.len(), |(position, _)| position);
            if partner.is_some() {
                place = places[position];
            } else {
                let sides = vec![None; sides.len()];
                all.push((
                    PairedCalls {
                        sides,
                        paired_by: None,
                    },
                    new[at],
                ));
                places.push(place);
            }
            let (paired, latest) = &mut all[position];
            *latest = new[at];
            paired.sides[index] = Some(Rc::clone(&side.calls[at]));
            paired.paired_by = paired.paired_by.max(partner.map(|(_, rule)| rule));
        }
        let mut placed = Vec::from_iter(places.into_iter().zip(all));
        placed.sort_by_key(|(place, _)| *place);
        all = placed.into_iter().map(|(_, paired)| paired).collect();
    }
    all.into_iter().map(|(paired, _)| paired).collect()
}

/// The partner of each new call among the old ones.
fn find_partners(old: &[Facts], new: &[Facts]) -> Vec<Partner> {
    let mut partners = [old, new].map(|calls| vec![None; calls.len()]);
    for &rule in PairedBy::VARIANTS {
        let mut paired = new
            .iter()
            .zip(&partners[1])
            .filter(|(_, partner)| partner.is_some());
        if rule == PairedBy::Order && paired.any(|(facts, _)| facts.has_kernels) {
            break;
        }
        // Among the partners that the rule offers, a call prefers one of its own mode, then of its
        // key type, of its program, with its steps and with their streams.
        for (shared, steps) in iproduct!((0..8).rev(), [Some(1), Some(0), None]) {
            let old = candidates(rule, old, &partners[0]);
            let new = candidates(rule, new, &partners[1]);
            if old.is_empty() || new.is_empty() {
                break;
            }
            let pairs = Unpaired::new(old, new).take(|(_, key, facts)| {
                let mode = (shared & 4 != 0).then_some(facts.mode);
                let key_type = (shared & 2 != 0).then_some(facts.key_type);
                let program = (shared & 1 != 0).then_some(facts.program);
                (
                    key,
                    mode,
                    key_type,
                    program,
                    steps.map(|hash: usize| facts.steps[hash]),
                )
            });
            for [(old, ..), (new, ..)] in pairs {
                partners[0][old] = Some((old, rule));
                partners[1][new] = Some((old, rule));
            }
        }
    }
    let [_, of_new] = partners;
    of_new
}

/// What a rule asks two calls to agree in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    NameAndRanges(Id<String>, Id<Vec<String>>),
    Name(Id<String>),
    /// The ranges, and the last call in them that has a partner. So a call that one side lost at
    /// the start does not meet one that the other gained at the end.
    Place(Id<Vec<String>>, Option<usize>),
    Any,
}

/// The calls without a partner that a rule applies to, each with its position and its key.
fn candidates<'f>(
    rule: PairedBy,
    calls: &'f [Facts],
    partners: &[Partner],
) -> Vec<(usize, Key, &'f Facts)> {
    let mut last_paired = FxHashMap::default();
    let mut found = Vec::new();
    for (at, facts @ &Facts { path, name, .. }) in calls.iter().enumerate() {
        let key = match rule {
            PairedBy::NameAndRanges => Key::NameAndRanges(name, path),
            PairedBy::Name => Key::Name(name),
            // Set-up, which launches no kernel, pairs by name alone and marks no place.
            _ if !facts.has_kernels => continue,
            PairedBy::RangesAndOrder => Key::Place(path, last_paired.get(&path).copied()),
            PairedBy::Order => Key::Any,
        };
        match partners[at] {
            Some((position, _)) => _ = last_paired.insert(path, position),
            None => found.push((at, key, facts)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The partner of each of `new` among `old`. A call is written `path/name`, with `!` after a
    /// replay, `#` after other steps and `.` after set-up. A key type follows a colon.
    fn partners<'a>(old: &'a str, new: &'a str) -> String {
        let (mut texts, mut paths) = (Interner::<_>::default(), Interner::<_>::default());
        let mut facts = |call: &'a str| {
            let (path, name) = call.split_once('/').unwrap_or(("", call));
            let (name, key_type) = name.split_once(':').unwrap_or((name, ""));
            Facts {
                program: texts.id(String::new()),
                key_type: Some(texts.id(key_type.to_owned())),
                path: paths.id(vec![path.to_owned()]),
                name: texts.id(name.trim_end_matches(['!', '#', '.']).to_owned()),
                mode: if name.contains('!') {
                    Mode::Replay
                } else {
                    Mode::Direct
                },
                steps: [name.contains('#').into(); 2],
                has_kernels: !name.contains('.'),
            }
        };
        let old: Vec<&str> = old.split(' ').collect();
        let old_facts = Vec::from_iter(old.iter().map(|call| facts(call)));
        let found = find_partners(&old_facts, &Vec::from_iter(new.split(' ').map(facts)));
        let name = |partner: Partner| partner.map_or("-", |(position, _)| old[position]);
        Vec::from_iter(found.into_iter().map(name)).join(" ")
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
    fn a_replay_meets_the_namesake_with_its_steps() {
        assert_eq!(partners("a/sort b/sort#", "c/sort#!"), "b/sort#");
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
