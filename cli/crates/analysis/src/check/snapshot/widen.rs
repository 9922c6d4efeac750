//! Makes sections that two runs both agree with, by freeing just what differs between them.

use std::collections::BTreeSet;

use launchtrace_model::{Id, Interner, Text};

use super::contents::{Key, Section, Sections, Seen, Topic};
use super::variation::{FREEABLE, project};
use super::{kept, weave};
use crate::check::facts::{Fact, Facts};
use crate::check::quota::Quota;
use crate::check::step::{Step, Steps};
use crate::gate::differing;

/// A sequence with this many instances does not go missing by chance.
const FREQUENT: u64 = 8;

/// Something that differed between two runs.
pub struct Variation {
    pub section: String,
    /// The fact that differed, unless a whole sequence did.
    pub fact: Option<Fact>,
    /// What each run had, where that can be said in a few words.
    pub values: Option<[String; 2]>,
}

pub fn widen(
    listed: &Sections,
    found: &Sections,
    steps: &mut Interner<Step>,
) -> (Sections, Vec<Variation>) {
    let is_unsteady = kept::unsteady(listed, found);
    let (mut widened, mut variations) = (found.clone(), Vec::new());
    widened.retain(|key, _| !is_unsteady(key));
    for (key, sides) in differing(listed, found).filter(|(key, _)| !is_unsteady(key)) {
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
    let varying = varying_ranges(&widened);
    for key in Vec::from_iter(widened.keys().cloned()) {
        for fact in [Fact::Repeats, Fact::Counts, Fact::Order, Fact::Waits] {
            if !will_vary(&widened, &varying, &key, fact, steps) {
                continue;
            }
            let mut section = widened[&key].clone().freed(&[fact].into(), steps);
            let has_choice = fact == Fact::Counts && section.sequences.len() > 1;
            if let Some(found) = found.get(&key).filter(|_| has_choice) {
                excuse_rare(&mut section, found, steps);
            }
            widened.insert(key.clone(), section);
            variations.push(Variation {
                section: key.label(),
                fact: Some(fact),
                values: None,
            });
        }
    }
    let is_loose = weave::loose(&widened);
    let dropped = widened.extract_if(.., |key, _| is_loose(key));
    let dropped = BTreeSet::from_iter(dropped.map(|(key, _)| key.label()));
    variations.retain(|variation| !dropped.contains(&variation.section));
    (widened, variations)
}

fn has_varying_sizes(section: &Section) -> bool {
    section.free.contains(&Fact::Grids) || section.free.contains(&Fact::Sizes)
}

/// The ranges, each with its program, that hold a call whose sizes vary.
fn varying_ranges(sections: &Sections) -> BTreeSet<(Text, Text)> {
    let calls = (sections.iter()).filter(|(key, call)| key.is_call() && has_varying_sizes(call));
    calls
        .map(|(key, _)| (key.program.clone(), key.path().into()))
        .collect()
}

/// Whether a fact that is still held follows from one that varies, so that the runs agreed by chance.
fn will_vary(
    sections: &Sections,
    varying: &BTreeSet<(Text, Text)>,
    key: &Key,
    fact: Fact,
    steps: &mut Interner<Step>,
) -> bool {
    let section = &sections[key];
    // Random sizes choose among the sequences of a call, and among those of the test around it.
    let is_chosen_by_size = section.sequences.len() > 1
        && (has_varying_sizes(section)
            || varying.contains(&(key.program.clone(), key.title.clone())));
    match fact {
        _ if section.free.contains(&fact) => false,
        Fact::Repeats if key.is_call() && is_chosen_by_size => {
            let merged = section.clone().freed(&[fact].into(), steps);
            merged.sequences.len() < section.sequences.len()
        }
        Fact::Counts if key.is_call() => {
            let around = sections.get(&Key {
                title: key.path().into(),
                ..key.about(Topic::Order)
            });
            let has_several_courses = around.is_some_and(|order| {
                order.sequences.len() > 1 || order.free.contains(&Fact::Order)
            });
            is_chosen_by_size || (has_varying_sizes(section) && has_several_courses)
        }
        Fact::Order => key.topic == Topic::Order && is_chosen_by_size,
        // The waits that follow only some instances of a call cannot be counted if the instances cannot.
        Fact::Waits if key.topic == Topic::WaitsAfter => {
            let call = sections.get(&key.about(Topic::Direct));
            let is_irregular = |quota: &Quota| matches!(quota, Quota::Regular { more: 2.., .. });
            call.is_some_and(|call| call.free.contains(&Fact::Counts))
                && section.waits.values().any(is_irregular)
        }
        _ => false,
    }
}

/// Makes the sequences optional that are so rare in `found` that the next run may lack them.
fn excuse_rare(section: &mut Section, found: &Section, steps: &mut Interner<Step>) {
    let counted = (found.clone()).freed(&(&section.free - &[Fact::Counts].into()), steps);
    for (sequence, seen) in &mut section.sequences {
        let instances = (counted.sequences.get(sequence)).and_then(|seen| seen.instances);
        seen.is_optional |= instances < Some(FREQUENT);
    }
}

/// The fact that stands for all of a section, where it cannot be freed in part.
fn whole_fact(key: &Key, is_on_both_sides: bool) -> Option<Fact> {
    match key.topic {
        Topic::WaitsAfter => Some(Fact::Waits),
        topic if topic.is_about_order() => Some(Fact::Order),
        Topic::Kept if key.is_digest() && is_on_both_sides => Some(Fact::Order),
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
    let mut partial = FREEABLE.to_vec();
    partial.retain(|fact| ![Fact::Presence, Fact::Waits, Fact::Order].contains(fact));
    let all = Facts::from_iter(partial.clone());
    let outlines = sides.each_ref().map(|side| {
        let sequences = side.sequences.keys();
        BTreeSet::from_iter(sequences.map(|sequence| project(sequence, &all, steps)))
    });
    let common = &outlines[0] & &outlines[1];
    let mut is_common = |sequence: &Steps| common.contains(&project(sequence, &all, steps));
    let mut shared = sides.clone();
    (shared.iter_mut()).for_each(|side| side.sequences.retain(|sequence, _| is_common(sequence)));

    let mut free = &all | &sides[0].free;
    partial.retain(|fact| !sides[0].free.contains(fact));
    for fact in partial {
        free.remove(&fact);
        let [listed, found] = shared.clone().map(|side| side.freed(&free, steps));
        if let Some(values) = disagreement(&listed, &found, fact, steps) {
            varied(Some(fact), values);
            free.insert(fact);
        }
    }
    let sms = sides[usize::from(sides[0].sequences.is_empty())].sms;
    let [mut united, found] = sides.clone().map(|side| side.freed(&free, steps));
    let is_optional = |seen: &Seen| seen.is_optional;
    let lone = Vec::from_iter(
        differing(&united.sequences, &found.sequences)
            .filter(|(_, seen)| seen.contains(&None))
            .map(|(sequence, _)| sequence.clone()),
    );
    let was_optional = |sequence| united.sequences.get(sequence).is_some_and(is_optional);
    if !lone.iter().all(was_optional) {
        varied(None, None);
    }
    // Where the counts vary too, the data choose the sequence, and a rare one may be missing from the next run.
    let has_choice = !lone.is_empty() || united.sequences.values().any(is_optional);
    if free.contains(&Fact::Counts) && has_choice {
        excuse_rare(&mut united, &sides[1], steps);
    }
    for sequence in lone {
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
    let detail = |id: Id<Step>| (steps.table[id].details.iter()).find(|own| own.fact() == fact);
    let alike = other_side
        .sequences
        .keys()
        .filter(|other| other.len() == first.len());
    let mut values = alike
        .flat_map(|other| first.aligned(other))
        .filter_map(|pair| {
            let [ours, theirs] = pair.map(detail);
            let mut both = [ours?.to_string(), theirs?.to_string()];
            both.rotate_left(old.is_none().into());
            (both[0] != both[1]).then_some(both)
        });
    Some(values.next())
}
