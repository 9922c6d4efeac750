//! Makes sections that two runs both agree with, by freeing just what differs between them.

use std::collections::BTreeSet;

use launchtrace_model::Interner;

use super::contents::{Key, Section, Sections, Topic};
use super::variation::{FREEABLE, project};
use crate::check::facts::{Fact, Facts};
use crate::check::quota::Quota;
use crate::check::step::{Step, Steps};
use crate::gate::differing;

/// A sequence with this many instances does not go missing by chance.
const FREQUENT: u64 = 8;

/// Something that differed between two runs.
pub struct Variation {
    pub section: String,
    /// There is none if it was a whole sequence.
    pub fact: Option<Fact>,
    /// What each run had, where that can be said in a few words.
    pub values: Option<[String; 2]>,
}

pub fn widen(
    listed: &Sections,
    found: &Sections,
    steps: &mut Interner<Step>,
) -> (Sections, Vec<Variation>) {
    let (mut widened, mut variations) = (found.clone(), Vec::new());
    for (key, sides) in differing(listed, found) {
        let mut varied = |fact, values| {
            variations.push(Variation {
                section: key.label(),
                fact,
                values,
            })
        };
        let [listed, found] = sides.map(|side| side.cloned().unwrap_or_default());
        let is_on_both_sides = sides.iter().all(Option::is_some);
        let section = match whole_fact(key, is_on_both_sides) {
            Some(fact) => {
                varied(Some(fact), None);
                if sides[0].is_some() { listed } else { found }.freed(&[fact].into(), steps)
            }
            None => unite([listed, found], steps, varied),
        };
        widened.insert(key.clone(), section);
    }
    // The waits that follow only some instances of a call cannot be counted if the instances cannot.
    let is_uncounted = |key: &Key| {
        let call = widened.get(&key.about(Topic::Direct));
        key.topic == Topic::WaitsAfter && call.is_some_and(|call| call.free.contains(&Fact::Counts))
    };
    let is_irregular = |quota: &Quota| matches!(quota, Quota::Regular { more: 2.., .. });
    let loose = widened
        .iter()
        .filter(|(key, section)| is_uncounted(key) && section.waits.values().any(is_irregular));
    for (key, section) in
        Sections::from_iter(loose.map(|(key, section)| (key.clone(), section.clone())))
    {
        variations.push(Variation {
            section: key.label(),
            fact: Some(Fact::Waits),
            values: None,
        });
        widened.insert(key, section.freed(&[Fact::Waits].into(), steps));
    }
    (widened, variations)
}

/// The fact that stands for all of a section, where it cannot be freed in part.
fn whole_fact(key: &Key, is_on_both_sides: bool) -> Option<Fact> {
    match key.topic {
        Topic::WaitsAfter => Some(Fact::Waits),
        Topic::Order => Some(Fact::Order),
        _ => (key.is_call() && !is_on_both_sides).then_some(Fact::Presence),
    }
}

/// Frees all facts, and then holds each again that the sequences of both sides agree in. A sequence
/// that one side lacks in every form is optional.
fn unite(
    sides: [Section; 2],
    steps: &mut Interner<Step>,
    mut varied: impl FnMut(Option<Fact>, Option<[String; 2]>),
) -> Section {
    let partial = || {
        FREEABLE
            .into_iter()
            .filter(|fact| ![Fact::Presence, Fact::Waits, Fact::Order].contains(fact))
    };
    let all = Facts::from_iter(partial());
    let outlines = sides.each_ref().map(|side| {
        BTreeSet::from_iter(
            side.sequences
                .keys()
                .map(|sequence| project(sequence, &all, steps)),
        )
    });
    let common = &outlines[0] & &outlines[1];
    let mut is_common = |sequence: &Steps| common.contains(&project(sequence, &all, steps));
    let mut shared = sides.clone();
    (shared.iter_mut()).for_each(|side| side.sequences.retain(|sequence, _| is_common(sequence)));

    let mut free = &all | &sides[0].free;
    for fact in partial().filter(|fact| !sides[0].free.contains(fact)) {
        free.remove(&fact);
        let [listed, found] = shared.clone().map(|side| side.freed(&free, steps));
        if let Some(values) = disagreement(&listed, &found, fact, steps) {
            varied(Some(fact), values);
            free.insert(fact);
        }
    }
    let sms = sides[usize::from(sides[0].sequences.is_empty())].sms;
    let counted = sides[1]
        .clone()
        .freed(&(&free - &[Fact::Counts].into()), steps);
    let is_frequent = |sequence: &Steps| {
        counted
            .sequences
            .get(sequence)
            .is_some_and(|seen| seen.instances >= Some(FREQUENT))
    };
    let [mut united, found] = sides.map(|side| side.freed(&free, steps));
    let was_optional = Vec::from_iter(
        united
            .sequences
            .iter()
            .filter(|(_, seen)| seen.is_optional)
            .map(|(sequence, _)| sequence.clone()),
    );
    let lone = Vec::from_iter(
        differing(&united.sequences, &found.sequences)
            .filter(|(_, seen)| seen.contains(&None))
            .map(|(sequence, _)| sequence.clone()),
    );
    if lone.iter().any(|sequence| !was_optional.contains(sequence)) {
        varied(None, None);
    }
    // Where the counts vary too, the data choose the sequence, and a rare one may be missing from the next run.
    let is_by_chance =
        free.contains(&Fact::Counts) && !(lone.is_empty() && was_optional.is_empty());
    let optional = lone.into_iter().chain(
        united
            .sequences
            .keys()
            .filter(|sequence| is_by_chance && !is_frequent(sequence))
            .cloned(),
    );
    for sequence in Vec::from_iter(optional) {
        let seen = united.sequences.entry(sequence).or_default();
        (seen.is_optional, seen.instances) = (true, None);
    }
    Section { sms, ..united }
}

/// `None` if the run's section keeps to the listed one, and else two values of `fact` that differ.
fn disagreement(
    listed: &Section,
    found: &Section,
    fact: Fact,
    steps: &Interner<Step>,
) -> Option<Option<[String; 2]>> {
    let unlike = differing(&listed.sequences, &found.sequences);
    let unlike = Vec::from_iter(
        unlike.filter(|(_, [listed, _])| !listed.is_some_and(|seen| seen.is_optional)),
    );
    let (first, [old, new]) = *unlike.first()?;
    if let Some(counts) = old
        .zip(new)
        .and_then(|(old, new)| old.instances.zip(new.instances))
    {
        return Some(Some(
            [counts.0, counts.1].map(|count| format!("instances {count}")),
        ));
    }
    let other_side = if old.is_some() { found } else { listed };
    let details = |id| {
        Vec::from_iter(
            steps.table[id]
                .details
                .iter()
                .filter(|detail| detail.fact() == fact),
        )
    };
    let alike = other_side
        .sequences
        .keys()
        .filter(|other| other.len() == first.len());
    let mut values = alike
        .flat_map(|other| first.aligned(other))
        .filter_map(|pair| {
            let [ours, theirs] = pair.map(details);
            let mut both = [ours.first()?.to_string(), theirs.first()?.to_string()];
            both.rotate_left(old.is_none().into());
            (both[0] != both[1]).then_some(both)
        });
    Some(values.next())
}
