//! Decides which of a snapshot's sections a run answers for. The others are left as they are.

use std::collections::BTreeSet;

use launchtrace_model::select::Selection;
use launchtrace_model::{Interner, PATH_SEPARATOR, Text};
use launchtrace_names::calls::FIXTURES;

use super::contents::{Key, Section, Sections, Topic};
use super::observe::Observed;
use super::waits::{self, Listed};
use crate::check::place::Place;
use crate::check::step::Step;
use crate::check::test_names::PYTEST;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Only some of the tests ran.
    pub subset: bool,
    /// Each program of the snapshot is one test.
    pub by_test: bool,
    /// The run's selection, if that is not the one that the snapshot was written with.
    pub narrowed: Option<&'a Selection>,
}

/// A run of one architecture, set against what the snapshot lists for it.
pub struct Meeting {
    pub judged: Sections,
    pub kept: Sections,
    /// What the run makes of the judged sections.
    pub found: Sections,
    /// Sections in which an update cannot tell a changed sequence from another test's.
    pub doubtful: Vec<Key>,
}

impl Scope<'_> {
    pub fn meet(self, listed: &Sections, run: &Observed, steps: &mut Interner<Step>) -> Meeting {
        let reached = Reached::new(run);
        let tests: BTreeSet<&Text> = run.sections.keys().map(|key| &key.program).collect();
        let is_one_test = |key: &Key| self.by_test && &*key.program != PYTEST;
        let is_in_fixture = |key: &Key| key.title.starts_with(FIXTURES);
        let has_run = |key: &Key| {
            (is_one_test(key) && tests.contains(&key.program))
                || (!is_in_fixture(key) && reached.surrounds(key))
        };
        let is_judged = |key: &Key| {
            reached.has(key)
                || (self
                    .narrowed
                    .is_none_or(|selection| selects(selection, key))
                    && (!self.subset || has_run(key)))
        };
        let listed = self.under_the_run_s_name(listed, &run.sections);
        let (judged, kept): (Sections, Sections) = listed.partition(|(key, _)| is_judged(key));

        // In a fixture or outside all ranges, nothing says which test made a call.
        let is_shared = |key: &Key| {
            self.subset && !is_one_test(key) && (key.path().is_empty() || is_in_fixture(key))
        };
        let (mut found, mut doubtful) = (run.sections.clone(), Vec::new());
        for (key, section) in found.iter_mut().filter(|(key, _)| is_shared(key)) {
            if judged
                .get(key)
                .is_some_and(|listed| !share(listed, section))
            {
                doubtful.push(key.clone());
            }
        }
        let listed = Listed {
            judged: &judged,
            kept: &kept,
            is_shared: &is_shared,
        };
        found.extend(waits::sections(&run.tallies, &listed, steps));
        Meeting {
            judged,
            kept,
            found,
            doubtful,
        }
    }

    /// Program names only tell programs apart: one program on each side is taken to be the same,
    /// unless the run is just a part of what the snapshot is for.
    fn under_the_run_s_name<'s>(
        self,
        listed: &'s Sections,
        found: &Sections,
    ) -> impl Iterator<Item = (Key, Section)> + use<'s> {
        let only_program = |sections: &Sections| {
            let (first, last) = (sections.keys().next()?, sections.keys().next_back()?);
            (first.program == last.program).then(|| first.program.clone())
        };
        let name = only_program(listed).and(only_program(found));
        let name = name.filter(|_| !self.subset && self.narrowed.is_none());
        listed.iter().map(move |(key, section)| {
            let program = name.as_ref().unwrap_or(&key.program).clone();
            let key = key.clone();
            (Key { program, ..key }, section.clone())
        })
    }
}

/// Adds to `found` what the tests that did not run may have put in a section. Gives `false` if one
/// of those sequences may instead be the earlier form of a new one.
fn share(listed: &Section, found: &mut Section) -> bool {
    let is_known = found.keys().all(|steps| listed.contains_key(steps));
    if !is_known && listed.len() == 1 {
        return true;
    }
    let is_whole = listed.keys().all(|steps| found.contains_key(steps));
    for (steps, seen) in listed {
        let ours = found.entry(steps.clone()).or_insert_with(|| seen.clone());
        ours.instances = ours.instances.max(seen.instances);
    }
    is_known || is_whole
}

/// By what the file says of a call, which leaves out where a graph was launched.
fn selects(selection: &Selection, key: &Key) -> bool {
    let names = key.title.split(PATH_SEPARATOR).collect();
    let place = Place {
        names,
        ..Place::default()
    };
    place.is_in(selection)
}

/// Where a run has been.
struct Reached<'a> {
    run: &'a Observed,
    /// For each program, the paths of its calls and the calls' own titles.
    ranges: BTreeSet<(&'a Text, &'a str)>,
}

impl<'a> Reached<'a> {
    fn new(run: &'a Observed) -> Self {
        let mut ranges = BTreeSet::new();
        for key in run.sections.keys() {
            let ends = key.title.match_indices(PATH_SEPARATOR).map(|(at, _)| at);
            let ends = ends.chain([key.title.len()]);
            ranges.extend(ends.map(|end| (&key.program, &key.title[..end])));
        }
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
        was_in(key.path()) || is_own_range
    }
}
