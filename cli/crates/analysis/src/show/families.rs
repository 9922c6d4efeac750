//! Calls that the default view shows as one: those that differ only in a number, and variants.

use std::cmp::Reverse;
use std::hash::Hash;

use indexmap::IndexMap;
use launchtrace_model::summary::CallKey;
use launchtrace_model::{Call, FoundBy, Placement, Shape, Work};
use launchtrace_names::calls::{numbered_pattern, without_numbers};

use crate::diff::{Diff, Gap};

/// Fewer calls that differ in a number are more likely cases that their author wants apart.
const MANY: usize = 5;
/// A variant differs in no more than this part of the steps, or in one.
const PART: usize = 4;
/// A longer call has no variants, and a call is tried against only so many of its name.
const MAX_LENGTH: usize = 4096;
const MAX_TRIED: usize = 8;

pub struct Family<'t> {
    /// The call whose steps are shown.
    pub call: Call<'t>,
    pub numbered: Option<Numbered<'t>>,
    pub variants: Vec<Variant<'t>>,
}

pub struct Numbered<'t> {
    /// All the calls in order, the shown one included.
    pub calls: Vec<Call<'t>>,
    /// The calls' path and name, with `*` for each number that varies.
    pub parts: Vec<String>,
    /// The parts that have a `*`.
    pub globs: Vec<String>,
}

pub struct Variant<'t> {
    pub call: Call<'t>,
    /// The places where its steps are unlike the usual call's.
    pub gaps: Vec<Gap>,
    /// Some step that both have is on another stream, or waits for other streams' steps.
    pub has_moved_steps: bool,
}

impl<'t> Family<'t> {
    pub fn alone(call: Call<'t>) -> Self {
        Family {
            call,
            numbered: None,
            variants: Vec::new(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = Call<'t>> {
        let own = (self.numbered.as_ref())
            .map_or(std::slice::from_ref(&self.call), |numbered| &numbered.calls);
        (own.iter().copied()).chain(self.variants.iter().map(|variant| variant.call))
    }

    pub fn count(&self) -> u64 {
        self.members().map(Call::count).sum()
    }
}

/// The families of these calls, in the order of their first members.
pub fn families<'t>(calls: &[Call<'t>]) -> Vec<Family<'t>> {
    let (with_number, mut others): (Vec<Call>, Vec<Call>) = calls
        .iter()
        .copied()
        .partition(|&call| has_number(&parts(call)));
    let likeness = |&call: &Call| {
        let &CallKey {
            program,
            gpu,
            mode,
            steps,
            ..
        } = call.key();
        (program, gpu, mode, steps, numberless(&parts(call)))
    };
    let mut families = Vec::new();
    for alike in groups(with_number, likeness) {
        match alike.len() {
            MANY.. => families.push(numbered(alike)),
            _ => others.extend(alike),
        }
    }
    let place = |call: &Call| {
        let key = call.key();
        // An unmarked call is named after its first kernel, which may be just what differs.
        let name = Some(key.name).filter(|_| call.found_by() != FoundBy::Sync);
        (key.program, key.gpu, key.mode, key.path, name)
    };
    families.extend(groups(others, place).flat_map(with_variants));
    families.sort_by_cached_key(|family| family.members().map(Call::index).min());
    families
}

/// Groups `items` by `key`, in order of first appearance.
pub(super) fn groups<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = Vec<T>> {
    let mut groups: IndexMap<K, Vec<T>> = IndexMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_values()
}

pub(super) fn has_number(path: &[&str]) -> bool {
    path.iter().any(|part| part.contains(char::is_numeric))
}

/// A key that is equal for paths that differ only in numbers.
pub(super) fn numberless(path: &[&str]) -> Vec<String> {
    path.iter().map(|part| without_numbers(part)).collect()
}

fn parts(call: Call<'_>) -> Vec<&str> {
    let mut parts = call.path();
    parts.push(call.name());
    parts
}

/// What many paths have in common, if they differ only in numbers.
pub(super) fn pattern(paths: &[Vec<&str>]) -> Option<Vec<String>> {
    let part = |at: usize| numbered_pattern(paths.iter().map(move |path| path[at]));
    (paths.len() >= MANY).then(|| (0..paths[0].len()).map(part).collect())
}

fn numbered(calls: Vec<Call<'_>>) -> Family<'_> {
    let paths = Vec::from_iter(calls.iter().copied().map(parts));
    let parts = pattern(&paths).unwrap_or_default();
    let changed = parts
        .iter()
        .zip(&paths[0])
        .filter(|(part, first)| part != *first);
    let globs = changed.map(|(part, _)| part.clone()).collect();
    let mut by_span = calls.clone();
    by_span.sort_by_cached_key(|call| call.span().map(|span| span.median));
    Family {
        numbered: Some(Numbered {
            calls,
            parts,
            globs,
        }),
        ..Family::alone(by_span[(by_span.len() - 1) / 2])
    }
}

/// The most frequent calls are shown, and others as variants of those if they can be.
fn with_variants(mut calls: Vec<Call<'_>>) -> Vec<Family<'_>> {
    calls.sort_by_key(|call| (Reverse(call.count()), call.index()));
    let mut families: Vec<Family> = Vec::new();
    for call in calls {
        let mut tried = families.iter_mut().take(MAX_TRIED);
        match tried.find_map(|family| Some((Variant::of(family.call, call)?, family))) {
            Some((variant, family)) => family.variants.push(variant),
            None => families.push(Family::alone(call)),
        }
    }
    families
}

impl<'t> Variant<'t> {
    fn of(usual: Call<'t>, call: Call<'t>) -> Option<Self> {
        let longer = usual.length().max(call.length());
        let allowed = (longer / PART).max(1);
        let is_apart = longer > MAX_LENGTH || usual.length().abs_diff(call.length()) > allowed;
        // Each phase of a call has to be seen, which takes more than a line.
        if is_apart || !call.phases().is_empty() {
            return None;
        }
        let [old, new] = [usual, call].map(|call| Vec::from_iter(call.works().map(Work::shape)));
        let diff = Diff::new(&old, &new);
        let is_kernel = |shape: &&Shape| matches!(shape, Shape::Kernel { .. });
        let kept_kernels = diff
            .kept()
            .map(|[at, _]| &old[at])
            .filter(is_kernel)
            .count();
        // Calls that differ only among several streams need their tables to tell them apart.
        let least = usize::from(usual.has_several_streams() || call.has_several_streams());
        let is_near = (least..=allowed).contains(&(longer - diff.kept().count()))
            && 2 * kept_kernels > old.iter().filter(is_kernel).count();
        let place = |call: Call<'_>, position| {
            let Placement { role, distances } = call.placement_at(position);
            (*role, distances.len())
        };
        is_near.then(|| Variant {
            call,
            gaps: diff.gaps().collect(),
            has_moved_steps: diff
                .kept()
                .any(|[old, new]| place(usual, old) != place(call, new)),
        })
    }
}
