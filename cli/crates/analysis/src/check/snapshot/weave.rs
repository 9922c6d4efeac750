//! Digests of what tells the instances of calls apart. They hold only for the same calls, and cannot
//! say what changed, so they are judged where nothing else fails.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use launchtrace_model::summary::{Aspect, Resource, StepWork};
use launchtrace_model::{Id, Interner, PATH_SEPARATOR, Process, Table, Text, Trace};
use twox_hash::XxHash3_64;

use super::contents::{Key, NO_RANGE, Section, Sections, Topic};
use super::ranges::{Entry, title};
use crate::check::detail::Detail;
use crate::check::facts::{Fact, Facts};
use crate::check::failure::Reason;
use crate::check::step::{Kind, Step, Steps};

/// For each aspect of each outermost range or test, a digest of its calls and one of their weave.
/// They are sums, and so the same in whatever order the parts come.
#[derive(Default)]
pub struct Digests(BTreeMap<(Id<Process>, Text, Aspect), [u32; 2]>);

impl Digests {
    fn add(&mut self, place: (Id<Process>, Text, Aspect), parts: [u32; 2], times: u64) {
        for (sum, part) in self.0.entry(place).or_default().iter_mut().zip(parts) {
            *sum = sum.wrapping_add(part.wrapping_mul(times as u32));
        }
    }

    /// Adds how often something has each size, if it has several.
    fn add_sizes(&mut self, process: Id<Process>, title: &str, sizes: BTreeMap<String, u64>) {
        if sizes.len() > 1 {
            let digest = |text: String| XxHash3_64::oneshot(text.as_bytes()) as u32;
            let total: u64 = sizes.values().sum();
            let known = format!("{title} {total} {}", sizes.keys().format(";"));
            let counts = format!("{known} {}", sizes.values().format(";"));
            let place = (process, outermost(title).into(), Aspect::Sizes);
            self.add(place, [known, counts].map(digest), 1);
        }
    }

    /// `process` is any of those that made the call.
    pub fn add_call(
        &mut self,
        (trace, facts): (&Trace, &Facts),
        (process, title): (Id<Process>, &str),
        works: &[(StepWork, u64)],
    ) {
        for at_position in (works.chunk_by(|a, b| a.0.0 == b.0.0)).filter(|own| own.len() > 1) {
            let works = (at_position.iter()).map(|&((_, work), count)| (&trace.works[work], count));
            for alike in works
                .into_group_map_by(|(work, _)| work.shape())
                .into_values()
            {
                let mut sizes = BTreeMap::new();
                for (work, count) in alike {
                    let details = Detail::of_sizes([work].into_iter(), facts);
                    *sizes.entry(details.iter().join(",")).or_default() += count;
                }
                self.add_sizes(process, title, sizes);
            }
        }
    }

    /// Calls outside all ranges, and those of a graph, are woven with any that a selection leaves out.
    pub fn add_ranges(&mut self, trace: &Trace, facts: &Facts, is_selective: bool) {
        let mut allocations = BTreeMap::<_, BTreeMap<String, u64>>::new();
        let holds = |needed: &[Fact]| needed.iter().all(|fact| facts.contains(fact));
        for used in &trace.summary.range_uses {
            let names = || trace.path_names(used.range).into_iter();
            match used.resource {
                Resource::Weave { is_nested, .. } if is_selective && !is_nested => {}
                Resource::Weave {
                    aspect,
                    calls,
                    digest,
                    ..
                } => {
                    let (needed, times): (&[Fact], _) = match aspect {
                        Aspect::Streams => (&[Fact::Order, Fact::Streams, Fact::Usage], used.count),
                        Aspect::Graph => (&[Fact::Order, Fact::Streams], 1),
                        Aspect::Uses => (
                            &[
                                Fact::Order,
                                Fact::Streams,
                                Fact::Uses,
                                Fact::Allocations,
                                Fact::Usage,
                            ],
                            used.count,
                        ),
                        Aspect::Order | Aspect::Sizes => (&[Fact::Order], used.count),
                    };
                    if holds(needed) {
                        let place = (used.process, title(names().take(1)), aspect);
                        self.add(place, [calls, digest], times);
                    }
                }
                Resource::Allocation {
                    bytes,
                    is_kept: false,
                    ..
                } if holds(&[Fact::Allocations, Fact::Sizes, Fact::Usage]) => {
                    let range = used.range.map_or(NO_RANGE.into(), |_| title(names()));
                    let sizes = allocations.entry((used.process, range)).or_default();
                    *sizes.entry(bytes.to_string()).or_default() += used.count;
                }
                _ => {}
            }
        }
        for ((process, title), sizes) in allocations {
            self.add_sizes(process, &title, sizes);
        }
    }

    pub fn entries(self, steps: &mut Interner<Step>) -> impl Iterator<Item = Entry> {
        (self.0.into_iter()).map(|((process, title, aspect), [calls, digest])| {
            let line = format!("{aspect} of calls {calls:08x}: {digest:08x}");
            Entry {
                process,
                title,
                topic: match aspect {
                    Aspect::Sizes => Topic::Mix,
                    _ => Topic::Weave,
                },
                steps: Steps::from_iter([steps.id(Step::new(Kind::Digest, &line, Vec::new()))]),
                count: None,
            }
        })
    }
}

fn outermost(title: &str) -> &str {
    (title.split_once(PATH_SEPARATOR)).map_or(title, |(first, _)| first)
}

/// Tells the sections of digests that take in something which is free to vary.
pub fn loose(sections: &Sections) -> impl Fn(&Key) -> bool + use<> {
    use Fact::{Counts, Grids, Order, Presence, Repeats, Shared, Sizes, Streams, Waits};
    let (mut loose, mut programs) = (BTreeSet::new(), BTreeSet::new());
    for (key, section) in sections {
        let is_optional = key.is_call() && section.sequences.values().any(|seen| seen.is_optional);
        let frees = |facts: &[Fact]| {
            let is_free = facts.iter().any(|fact| section.free.contains(fact));
            (is_free || is_optional) && key.topic != Topic::Kept && !key.topic.has_digests()
        };
        let around = |topic| Key {
            title: outermost(&key.title).into(),
            ..key.about(topic)
        };
        if frees(&[Presence, Counts, Repeats, Grids, Sizes, Shared]) {
            loose.insert(around(Topic::Mix));
        }
        if frees(&[Presence, Counts, Repeats, Order, Streams, Waits]) {
            loose.insert(around(Topic::Weave));
        }
        // The weave of a call that is in no range goes on through the calls after it.
        if key.path().is_empty() && !key.is_range() && frees(&[Repeats, Streams, Waits]) {
            programs.insert(&key.program);
        }
    }
    let is_unranged = |key: &&Key| key.is_call() && key.path().is_empty();
    let unranged =
        (sections.keys().filter(is_unranged)).filter(|key| programs.contains(&key.program));
    loose.extend(unranged.map(|key| key.about(Topic::Weave)));
    move |key| loose.contains(key)
}

/// The sections in which the same calls have another digest.
pub fn changes<'s>(
    expected: &Sections,
    found: &'s Sections,
    steps: &Table<Step>,
) -> Vec<(&'s Key, Reason)> {
    let (is_loose, mut changes) = (loose(expected), Vec::new());
    let subject = |line: &Steps| Some(steps[line.get(0)].name.split_once(':')?.0);
    for (key, section) in found.iter().filter(|(key, _)| key.topic.has_digests()) {
        let Some(Section { sequences, .. }) = expected.get(key).filter(|_| !is_loose(key)) else {
            continue;
        };
        let known = BTreeSet::from_iter(sequences.keys().filter_map(subject));
        let new = (section.sequences.keys()).filter(|line| !sequences.contains_key(line));
        let changed = new.filter_map(|line| known.get(subject(line)?));
        let aspects = changed.filter_map(|subject| subject.split_once(' ')?.0.parse().ok());
        changes.extend(
            aspects
                .min()
                .map(|aspect| (key, Reason::OtherWeave(aspect))),
        );
    }
    changes
}
