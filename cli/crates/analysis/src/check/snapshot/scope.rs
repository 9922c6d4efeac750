//! Decides which of a snapshot's sections a run answers for. The others are left as they are.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::select::{CallPath, Selection};
use launchtrace_model::{Interner, PATH_SEPARATOR, Text};
use launchtrace_names::calls::FIXTURES;

use super::contents::{Key, NO_RANGE, Section, Sections, Seen, Topic};
use super::kept::{self, Reach};
use super::variation::conform;
use super::waits::{self, Tallies};
use crate::check::step::{Step, Steps};
use crate::check::test_names::PYTEST;

/// What ran on one architecture.
#[derive(Default, PartialEq)]
pub struct Observed {
    /// The sections apart from those of host waits, which depend on what the snapshot expects.
    pub sections: Sections,
    pub tallies: Tallies,
}

pub struct Scope {
    /// Only some of the tests ran.
    pub subset: bool,
    /// Each program of the snapshot is one test.
    pub by_test: bool,
    pub is_update: bool,
    /// The run's sections will replace the listed ones, and not widen them.
    pub replaces: bool,
    /// The snapshot is of some calls, and must not depend on the others.
    pub is_selective: bool,
    /// The run's selection, if that is not the one that the snapshot was written with.
    pub narrowed: Option<Selection>,
}

/// A run of one architecture, set against what the snapshot lists for it.
pub struct ScopedSections {
    /// The listed sections that the run answers for.
    pub judged: Sections,
    /// The listed sections that the run leaves out.
    pub kept: Sections,
    /// What the run makes of the judged sections.
    pub found: Sections,
    /// Sections in which an update cannot tell a changed sequence from another test's.
    pub doubtful: Vec<Key>,
    /// How many sections are from another GPU, and have sizes that cannot be judged.
    pub unjudged_sizes: u64,
    /// Memory that is never freed differs, in a run whose calls came in another order.
    pub has_unjudged_memory: bool,
}

impl Scope {
    pub fn partition(
        &self,
        listed: Sections,
        run: &Observed,
        steps: &mut Interner<Step>,
    ) -> ScopedSections {
        let reached = Reached::new(run);
        let tests: BTreeSet<&Text> = run.sections.keys().map(|key| &key.program).collect();
        let is_one_test = |key: &Key| self.by_test && &*key.program != PYTEST;
        let is_in_fixture = |key: &Key| key.title.starts_with(FIXTURES);
        let has_run = |key: &Key| {
            (is_one_test(key) && tests.contains(&key.program))
                || (!is_in_fixture(key) && reached.surrounds(key))
        };
        let is_selected = |key: &Key| (self.narrowed.iter()).all(|narrowed| selects(narrowed, key));
        // What a range holds is seen whole even in a narrower run, which must not be judged on it.
        let is_left_out = |key: &Key| key.is_range() && !is_selected(key) && !self.is_update;
        let is_judged = |key: &Key| {
            key.topic == Topic::Kept
                || (reached.has(key) && !is_left_out(key))
                || (is_selected(key) && (!self.subset || has_run(key)))
        };
        let listed = self.with_program_of(&run.sections, listed);
        let (mut judged, mut kept): (Sections, Sections) =
            listed.partition(|(key, _)| is_judged(key));
        // A range around several tests is whole only if all of them ran.
        let left_out = kept.keys().filter(|key| self.subset && key.is_call());
        let partial = BTreeSet::from_iter(left_out.flat_map(|key| {
            key.scopes()
                .map(|(program, title)| (program.clone(), Text::from(title)))
        }));
        let is_partial = |key: &Key| {
            key.is_range() && partial.contains(&(key.program.clone(), key.title.clone()))
        };
        kept.extend(judged.extract_if(.., |key, _| is_partial(key)));

        // In a fixture or outside all ranges, nothing says which test made a call.
        let is_shared = |key: &Key| {
            self.subset && !is_one_test(key) && (key.path().is_empty() || is_in_fixture(key))
        };
        // Such a call's uses may be those of the instances that did not run.
        let is_other_tests = |key: &Key| {
            let [listed, found] = [&judged, &run.sections].map(|sections| {
                let call = sections.get(&key.about(Topic::Direct));
                call.and_then(|call| instances(&call.sequences))
            });
            let is_of_all = key.topic == Topic::Mix && &*key.title == NO_RANGE;
            (key.topic == Topic::Uses || key.topic.has_digests())
                && is_shared(key)
                && (found < listed || is_of_all)
        };
        let mut found = run.sections.clone();
        // A call that is listed as leaking in each instance may have too few here to show that.
        let is_listed_leak = |key: &Key| {
            let uses = key.about(Topic::Uses);
            key.topic == Topic::Kept && judged.contains_key(&uses) && is_other_tests(&uses)
        };
        let is_partial_weave = |key: &Key| key.topic.has_digests() && is_other_tests(key);
        found.retain(|key, _| {
            !is_left_out(key) && !is_partial(key) && !is_listed_leak(key) && !is_partial_weave(key)
        });
        if !self.is_update {
            found.retain(|key, section| {
                key.topic != Topic::Handover || keep_listed(section, judged.get(key))
            });
        }
        let mut unjudged_sizes = 0;
        for (key, listed) in &judged {
            let is_call_kept = || {
                [Topic::Direct, Topic::Replay]
                    .iter()
                    .any(|&topic| found.contains_key(&key.about(topic)))
            };
            let follows_absent_call =
                key.topic == Topic::WaitsAfter && !reached.has(key) && is_call_kept();
            if let Some(section) = found.remove(key) {
                let conformed = conform(section, listed, is_shared(key), steps);
                unjudged_sizes += u64::from(conformed.has_unjudged_sizes);
                found.insert(key.clone(), conformed.section);
            } else if listed.may_be_absent(key) || follows_absent_call || is_other_tests(key) {
                found.insert(key.clone(), listed.clone());
            }
        }
        let mut doubtful = Vec::new();
        for (key, section) in found.iter_mut().filter(|(key, _)| is_shared(key)) {
            if let Some(listed) = judged.get(key).filter(|_| !key.topic.has_digests())
                && !add_other_tests(listed, section)
            {
                doubtful.extend((key.topic != Topic::Kept).then(|| key.clone()));
            }
        }
        found.extend(waits::sections(
            &run.tallies,
            &judged,
            &kept,
            is_shared,
            self.is_selective && !judged.is_empty(),
        ));
        let is_whole = |key: &Key| self.narrowed.is_none() && (!self.subset || is_one_test(key));
        let reach = |key: &Key| match is_whole(key) && tests.contains(&key.program) {
            true if self.replaces => Reach::Replaces,
            true if self.is_update => Reach::Widens,
            false if self.subset || self.narrowed.is_some() => Reach::Part,
            _ => Reach::Whole,
        };
        ScopedSections {
            has_unjudged_memory: kept::excuse(&judged, &mut found, reach),
            judged,
            kept,
            found,
            doubtful,
            unjudged_sizes,
        }
    }

    /// The listed sections, under the name of the run's program if each side has just one. Names
    /// only tell programs apart, unless the run is just a part of what the snapshot is for.
    fn with_program_of(
        &self,
        found: &Sections,
        listed: Sections,
    ) -> impl Iterator<Item = (Key, Section)> + use<> {
        let only_program = |sections: &Sections| {
            let (first, last) = (sections.keys().next()?, sections.keys().next_back()?);
            (first.program == last.program).then(|| first.program.clone())
        };
        let name = only_program(&listed).and(only_program(found));
        let name = name.filter(|_| !self.subset && self.narrowed.is_none());
        listed.into_iter().map(move |(key, section)| {
            let program = name.as_ref().unwrap_or(&key.program).clone();
            (Key { program, ..key }, section)
        })
    }
}

/// Takes the sequences that are not listed out of a section, and says whether any is left.
fn keep_listed(section: &mut Section, listed: Option<&Section>) -> bool {
    let is_listed = |steps: &Steps| listed.is_some_and(|own| own.sequences.contains_key(steps));
    section.sequences.retain(|steps, _| is_listed(steps));
    !section.sequences.is_empty()
}

fn instances(sequences: &BTreeMap<Steps, Seen>) -> Option<u64> {
    sequences.values().map(|seen| seen.instances).sum()
}

/// Adds to `found` what the tests that did not run may have put in a section. Gives `false` if one
/// of those sequences may instead be the earlier form of a new one.
fn add_other_tests(listed: &Section, found: &mut Section) -> bool {
    let (listed, found) = (&listed.sequences, &mut found.sequences);
    let is_known = found.keys().all(|steps| listed.contains_key(steps));
    if !is_known && listed.len() == 1 && instances(listed) <= instances(found) {
        return true;
    }
    let is_whole = listed.keys().all(|steps| found.contains_key(steps));
    for (steps, seen) in listed {
        let ours = found.entry(steps.clone()).or_insert_with(|| seen.clone());
        ours.instances = ours.instances.max(seen.instances);
    }
    is_known || is_whole
}

/// Selects a call by its title alone, since the file does not say where a graph was launched.
fn selects(selection: &Selection, key: &Key) -> bool {
    let mut path = CallPath::default();
    path.names.extend(key.title.split(PATH_SEPARATOR));
    selection.keeps_path(&path)
}

/// Where a run has been.
struct Reached<'a> {
    run: &'a Observed,
    /// The paths and titles of each program's calls.
    ranges: BTreeSet<(&'a Text, &'a str)>,
}

impl<'a> Reached<'a> {
    fn new(run: &'a Observed) -> Self {
        let ranges = run.sections.keys().flat_map(Key::ranges).collect();
        Reached { run, ranges }
    }

    fn has(&self, key: &Key) -> bool {
        self.run.sections.contains_key(key) || self.run.tallies.contains_key(key)
    }

    /// Whether the run entered the range that holds this call, or the call's own range, so that the
    /// call is missing and not merely another test's.
    fn surrounds(&self, key: &Key) -> bool {
        let was_in = |range: &str| self.ranges.contains(&(&key.program, range));
        let is_own_range = key.topic == Topic::Direct
            && was_in(&key.title)
            && !self.has(&key.about(Topic::Replay));
        was_in(key.path()) || is_own_range || (key.is_range() && was_in(&key.title))
    }
}
