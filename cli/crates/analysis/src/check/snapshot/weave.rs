//! Digests of how the instances of repeated calls stand to each other. They hold only for the same
//! calls, and cannot say what changed, so they are judged where nothing else fails.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::summary::{Aspect, Resource};
use launchtrace_model::{Interner, Table, Trace};

use super::contents::{Key, Section, Sections, Topic};
use super::ranges::{Entry, title};
use crate::check::facts::{Fact, Facts};
use crate::check::failure::Reason;
use crate::check::step::{Kind, Step, Steps};

/// One line for each aspect of each outermost range or test, in whatever order its instances came.
pub fn digests(trace: &Trace, facts: &Facts, steps: &mut Interner<Step>) -> Vec<Entry> {
    let mut sums = BTreeMap::<_, [u32; 2]>::new();
    for used in &trace.summary.range_uses {
        let Resource::Weave {
            aspect,
            calls,
            digest,
        } = used.resource
        else {
            continue;
        };
        let needed: &[Fact] = match aspect {
            Aspect::Order => &[Fact::Counts, Fact::Order],
            Aspect::Streams => &[Fact::Counts, Fact::Order, Fact::Streams, Fact::Usage],
        };
        if needed.iter().all(|fact| facts.contains(fact)) {
            let outermost = title(trace.path_names(used.range).into_iter().take(1));
            let sums = sums.entry((used.process, outermost, aspect)).or_default();
            for (sum, part) in sums.iter_mut().zip([calls, digest]) {
                *sum = sum.wrapping_add(part.wrapping_mul(used.count as u32));
            }
        }
    }
    let entry = |((process, title, aspect), [calls, digest]): ((_, _, Aspect), [u32; 2])| {
        let line = format!("{aspect} of calls {calls:08x}: {digest:08x}");
        Entry {
            process,
            title,
            topic: Topic::Weave,
            steps: Steps::from_iter([steps.id(Step::new(Kind::Digest, &line, Vec::new()))]),
            count: None,
        }
    };
    sums.into_iter().map(entry).collect()
}

/// The aspect and the calls that a line is about.
fn subject<'s>(line: &Steps, steps: &'s Table<Step>) -> Option<&'s str> {
    Some(steps[line.get(0)].name.split_once(':')?.0)
}

/// Adds the listed lines for other calls than those of `found`, which the tests that did not run may have had a part in.
pub fn add_other_calls(listed: &Section, found: &mut Section, steps: &Table<Step>) {
    let known = BTreeSet::from_iter(found.sequences.keys().map(|line| subject(line, steps)));
    let others =
        (listed.sequences.iter()).filter(|(line, _)| !known.contains(&subject(line, steps)));
    (found.sequences).extend(others.map(|(line, seen)| (line.clone(), seen.clone())));
}

/// The sections in which the same calls have another digest, unless something among them is free to vary so.
pub fn changes<'s>(
    expected: &Sections,
    found: &'s Sections,
    steps: &Table<Step>,
) -> Vec<(&'s Key, Reason)> {
    let loosening = [Fact::Order, Fact::Streams, Fact::Waits, Fact::Repeats].into();
    let loose = expected.iter().filter(|(key, section)| {
        let is_optional = section.sequences.values().any(|seen| seen.is_optional);
        key.topic != Topic::Kept
            && (!section.free.is_disjoint(&loosening) || (is_optional && key.is_call()))
    });
    let (mut ranges, mut programs) = (BTreeSet::new(), BTreeSet::new());
    for (key, _) in loose {
        ranges.extend(key.ranges().take(1));
        programs
            .extend((key.path().is_empty() && !key.topic.is_about_order()).then_some(&key.program));
    }
    // The weave of a call that is in no range goes on through the calls after it.
    let is_loose = |key: &Key| {
        let is_call = [Topic::Direct, Topic::Replay]
            .iter()
            .any(|&topic| expected.contains_key(&key.about(topic)));
        ranges.contains(&(&key.program, &*key.title))
            || (is_call && programs.contains(&key.program))
    };
    let mut changes = Vec::new();
    for (key, section) in found.iter().filter(|(key, _)| key.topic == Topic::Weave) {
        let Some(Section { sequences, .. }) = expected.get(key).filter(|_| !is_loose(key)) else {
            continue;
        };
        let known = BTreeSet::from_iter(sequences.keys().filter_map(|line| subject(line, steps)));
        let new = (section.sequences.keys()).filter(|line| !sequences.contains_key(line));
        let changed = new.filter_map(|line| known.get(subject(line, steps)?));
        let aspects = changed.filter_map(|subject| subject.split_once(' ')?.0.parse().ok());
        changes.extend(
            aspects
                .min()
                .map(|aspect| (key, Reason::OtherWeave(aspect))),
        );
    }
    changes
}
