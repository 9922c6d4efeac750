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

/// The sections in which the same calls have another digest, unless something in their range is free to vary so.
pub fn changes<'s>(
    expected: &Sections,
    found: &'s Sections,
    steps: &Table<Step>,
) -> Vec<(&'s Key, Reason)> {
    let is_free = |section: &Section| {
        !section
            .free
            .is_disjoint(&[Fact::Order, Fact::Streams].into())
    };
    let freed = expected.iter().filter(|(_, section)| is_free(section));
    let freed = BTreeSet::from_iter(freed.flat_map(|(key, _)| key.ranges().take(1)));
    let calls = |line: &Steps| Some(steps[line.get(0)].name.split_once(':')?.0);
    let mut changes = Vec::new();
    for (key, section) in found.iter().filter(|(key, _)| key.topic == Topic::Weave) {
        let listed = expected
            .get(key)
            .filter(|_| !freed.contains(&(&key.program, &*key.title)));
        let Some(Section { sequences, .. }) = listed else {
            continue;
        };
        let known = BTreeSet::from_iter(sequences.keys().filter_map(calls));
        let new = (section.sequences.keys()).filter(|line| !sequences.contains_key(line));
        let changed = new.filter_map(calls).filter(|calls| known.contains(calls));
        let aspects = changed.filter_map(|calls| calls.split_once(' ')?.0.parse().ok());
        changes.extend(
            aspects
                .min()
                .map(|aspect| (key, Reason::OtherWeave(aspect))),
        );
    }
    changes
}
