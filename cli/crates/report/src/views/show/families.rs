//! Calls that the default view shows as one: those that differ only in a number, and variants.

use std::cmp::Reverse;
use std::hash::Hash;

use launchtrace_model::align::{Edit, align};
use launchtrace_model::{Call, FoundBy, Shape, Work};
use launchtrace_names::calls::{numbered_pattern, without_numbers};
use launchtrace_text::units;
use rustc_hash::FxHashMap;

/// Fewer calls that differ in a number are more likely cases that their author wants apart.
const MANY: usize = 5;
/// A variant differs in no more than this part of the steps, or in one.
const PART: usize = 4;
/// A longer call has no variants, and a call is tried against only so many of its name.
const MAX_LENGTH: usize = 4096;
const MAX_TRIED: usize = 8;

pub struct Family<'t> {
    /// The one whose steps are shown.
    pub call: Call<'t>,
    pub numbered: Option<Numbered<'t>>,
    pub variants: Vec<Variant<'t>>,
}

pub struct Numbered<'t> {
    /// In order, with the one that is shown.
    pub calls: Vec<Call<'t>>,
    /// Their path and name, with `*` for each number that varies.
    pub parts: Vec<String>,
    /// Those parts that have one.
    pub globs: Vec<String>,
}

pub struct Variant<'t> {
    pub call: Call<'t>,
    edits: Vec<Edit>,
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
        let own = (self.numbered.as_ref()).map_or(std::slice::from_ref(&self.call), |it| &it.calls);
        (own.iter().copied()).chain(self.variants.iter().map(|variant| variant.call))
    }

    pub fn count(&self) -> u64 {
        self.members().map(Call::count).sum()
    }
}

/// In the order of their first calls.
pub fn families<'t>(calls: &[Call<'t>]) -> Vec<Family<'t>> {
    let (mut families, mut others) = (Vec::new(), Vec::new());
    let has_number = |call: &Call| parts(*call).iter().any(|it| it.contains(char::is_numeric));
    let (with_number, plain): (Vec<Call>, Vec<Call>) = calls.iter().copied().partition(has_number);
    let likeness = |call: Call<'t>| {
        let (key, parts) = (call.key(), parts(call).into_iter().map(without_numbers));
        (
            key.program,
            key.gpu,
            key.mode,
            key.steps,
            Vec::from_iter(parts),
        )
    };
    for alike in classes(with_number, likeness) {
        match alike.len() {
            MANY.. => families.push(numbered(alike)),
            _ => others.extend(alike),
        }
    }
    let place = |call: Call<'t>| {
        // An unmarked call is named after its first kernel, which may be just what differs.
        let (key, is_named) = (call.key(), call.found_by() != FoundBy::Sync);
        (
            key.program,
            key.gpu,
            key.mode,
            key.path,
            is_named.then_some(key.name),
        )
    };
    others.extend(plain);
    families.extend(classes(others, place).into_iter().flat_map(with_variants));
    families.sort_by_cached_key(|family| family.members().map(Call::index).min());
    families
}

pub fn classes<T: Copy, K: Hash + Eq>(items: Vec<T>, key: impl Fn(T) -> K) -> Vec<Vec<T>> {
    let (mut positions, mut classes) = (FxHashMap::default(), Vec::<Vec<T>>::new());
    for item in items {
        let position = *positions.entry(key(item)).or_insert(classes.len());
        classes.resize_with(classes.len().max(position + 1), Vec::new);
        classes[position].push(item);
    }
    classes
}

fn parts(call: Call<'_>) -> Vec<&str> {
    let mut parts = call.path();
    parts.push(call.name());
    parts
}

/// What many paths have in common, if they differ only in numbers.
pub fn pattern(paths: &[Vec<&str>]) -> Option<Vec<String>> {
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
        let [old, new] = [usual, call].map(|it| Vec::from_iter(it.works().map(Work::shape)));
        let edits = align(&old, &new).edits;
        let kept = edits.iter().filter(|&&edit| edit == Edit::Keep).count();
        let olds = edits.iter().filter(|edit| edit.takes()[0]).zip(&old);
        let kernels = olds.filter(|(_, shape)| matches!(shape, Shape::Kernel { .. }));
        let (kept_kernels, lost): (Vec<_>, Vec<_>) = kernels.partition(|it| *it.0 == Edit::Keep);
        let is_near = (1..=allowed).contains(&(longer - kept)) && kept_kernels.len() > lost.len();
        is_near.then_some(Variant { call, edits })
    }

    /// `adds fill after step 3`, and so on for each place where it is unlike the usual call.
    pub fn differences(&self, usual: Call<'t>) -> Vec<String> {
        let name = |call: Call, position| call.trace.works[call.work_at(position)].name(call.trace);
        let (mut old, mut new, mut found) = (0, 0, Vec::new());
        for gap in self.edits.split(|&edit| edit == Edit::Keep) {
            let removed = gap.iter().filter(|&&edit| edit == Edit::Remove).count();
            let added = match gap.len() - removed {
                0 => None,
                few @ 1..=2 => Some(
                    Vec::from_iter((new..new + few).map(|at| name(self.call, at))).join(" and "),
                ),
                many => Some(units::count(many as u64, "step")),
            };
            let steps = match removed {
                1 => format!("step {}", old + 1),
                _ => format!("steps {}–{}", old + 1, old + removed),
            };
            let launch = |call: Call<'t>, at| call.trace.works[call.work_at(at)].launch();
            let both = (removed == 1 && gap.len() == 2)
                .then(|| launch(usual, old).zip(launch(self.call, new)));
            let added = match both.flatten() {
                Some((was, is)) if was.kernel == is.kernel => {
                    Some(format!("block {}", units::dim3(is.block)))
                }
                _ => added,
            };
            found.extend(match (removed, added) {
                (0, None) => None,
                (0, Some(added)) if old == 0 => Some(format!("starts with {added}")),
                (0, Some(added)) => Some(format!("adds {added} after step {old}")),
                (_, None) => Some(format!("lacks {steps}")),
                (_, Some(added)) => Some(format!("has {added} for {steps}")),
            });
            (old, new) = (old + removed + 1, new + gap.len() - removed + 1);
        }
        found
    }
}
