//! Turns the differences between a snapshot's sections and a run's into failures.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use launchtrace_model::Table;

use super::contents::{Key, START, Section, Sections, Seen, Topic};
use super::weave;
use crate::check::failure::{Case, Counted, Coverage, Failure, QuotaChange, Reason, Site, Suite};
use crate::check::step::{Step, Steps};
use crate::check::step_diff::{Sequences, closest};
use crate::count::Count;
use crate::gate::differing;
use crate::pairing::Unpaired;

pub struct Comparison<'a> {
    pub expected: &'a Sections,
    pub found: &'a Sections,
    pub steps: &'a Table<Step>,
}

impl<'a> Comparison<'a> {
    /// A case for each call. The failures of its waits and of its failed calls go with it.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        let earlier_keys = self.earlier_keys();
        let moved: BTreeSet<&Key> = earlier_keys.values().copied().collect();
        let keys = self.expected.keys().chain(self.found.keys());
        // A call that is new or gone says enough of the order and the streams around it.
        let lone = differing(self.expected, self.found)
            .filter(|(key, sides)| key.is_call() && sides.contains(&None));
        let explained = BTreeSet::from_iter(lone.flat_map(|(key, _)| key.scopes()));
        let is_on_both_sides =
            |key: &Key| self.expected.contains_key(key) && self.found.contains_key(key);
        let keys = keys
            .filter(|key| !key.is_digest() && !key.topic.has_digests())
            .filter(|key| key.topic != Topic::Beside || is_on_both_sides(key))
            .filter(|key| {
                !key.topic.is_about_order() || !explained.contains(&(&key.program, &*key.title))
            });
        let mut cases: BTreeMap<Key, Vec<Failure>> = BTreeMap::new();
        for &key in BTreeSet::from_iter(keys).difference(&moved) {
            let failures = match earlier_keys.get(key) {
                Some(earlier) => vec![self.moved(earlier, key)],
                None => self.failures(key),
            };
            let calls = [Topic::Direct, Topic::Replay].map(|topic| key.about(topic));
            if key.is_call() {
                cases.insert(key.clone(), failures);
            } else if let Some(call) = calls.iter().find(|call| cases.contains_key(call)) {
                // That a call is new, gone or renamed says the same of the waits after it.
                if calls.iter().any(is_on_both_sides)
                    || matches!(key.topic, Topic::FailedCalls | Topic::Order)
                {
                    cases.entry(call.clone()).or_default().extend(failures);
                }
            } else if !failures.is_empty() && !calls.iter().any(|call| moved.contains(call)) {
                cases.insert(key.clone(), failures);
            }
        }
        if cases.values().all(Vec::is_empty) {
            for (key, reason) in weave::changes(self.expected, self.found, self.steps) {
                cases.insert(key.clone(), vec![site(key, None).fails(vec![reason])]);
            }
        }
        cases.into_iter().map(|(key, failures)| Case {
            suite: Suite::Snapshot,
            group: key.program.to_string(),
            line: None,
            name: key.label(),
            failures,
        })
    }

    /// Maps the key of each new call to that of a call which is gone and had the same sequences.
    fn earlier_keys(&self) -> BTreeMap<&'a Key, &'a Key> {
        // Sequences can be ordered but not hashed, so each distinct section gets a number.
        let mut numbers = BTreeMap::new();
        let mut only_in = |ours: &'a Sections, theirs: &Sections| {
            let alone = (ours.iter()).filter(|(key, _)| key.is_call() && !theirs.contains_key(key));
            Vec::from_iter(alone.map(|(key, section)| {
                let sequences =
                    (section.sequences.iter()).map(|(steps, seen)| (steps, seen.instances));
                let next = numbers.len();
                (
                    key,
                    *numbers.entry(Vec::from_iter(sequences)).or_insert(next),
                )
            }))
        };
        let gone = only_in(self.expected, self.found);
        let mut unpaired = Unpaired::new(gone, only_in(self.found, self.expected));
        // Calls that keep their name pair first, then those that keep their place.
        let parts: [fn(&Key) -> &str; 4] = [|key| &key.title, Key::name, Key::path, |_| ""];
        let pairs = (parts.into_iter())
            .flat_map(|part| unpaired.take(|(key, number)| (part(key), key.topic, number)));
        pairs.map(|[(old, _), (new, _)]| (new, old)).collect()
    }

    fn moved(&self, earlier: &Key, key: &Key) -> Failure {
        site(key, self.found[key].sequences.values().next()).fails(vec![Reason::Moved {
            title: earlier.title.clone(),
            program: (earlier.program != key.program).then(|| earlier.program.clone()),
            is_renamed: earlier.name() != key.name(),
        }])
    }

    fn failures(&self, key: &Key) -> Vec<Failure> {
        let none = Section::default();
        let [expected, found] =
            [self.expected, self.found].map(|side| side.get(key).unwrap_or(&none));
        let waits = differing(&expected.waits, &found.waits).map(|(cause, quotas)| {
            let [expected, found] = quotas.map(|quota| quota.copied().unwrap_or_default());
            let change = QuotaChange {
                cause: cause.clone(),
                found,
                expected,
            };
            match &*key.title {
                START => Reason::WaitsAtStart(change),
                _ => Reason::WaitsAfterCall(change),
            }
        });
        match Vec::from_iter(waits) {
            reasons if reasons.is_empty() => self.changed_sequences(key, expected, found),
            reasons => vec![site(key, None).fails(reasons)],
        }
    }

    fn changed_sequences(&self, key: &Key, expected: &Section, found: &Section) -> Vec<Failure> {
        let [expected, found] = [&expected.sequences, &found.sequences];
        let failure = |expected, found, seen, lead| {
            let steps = self.steps;
            Sequences {
                expected,
                found,
                steps,
            }
            .failure(site(key, seen), lead)
        };
        let nothing = &Steps::default();
        let kind_of = |steps: &Steps| self.steps[steps.get(0)].kind;
        let mut failures = Vec::new();
        let mut gone = VecDeque::from_iter(expected.keys().filter(|old| !found.contains_key(old)));
        for (steps, seen) in found {
            if let Some(old) = expected.get(steps) {
                let used = key.is_use().then(|| &self.steps[steps.get(0)]);
                failures.extend(
                    miscount(old, seen, used)
                        .map(|reason| site(key, Some(seen)).fails(vec![reason])),
                );
                continue;
            }
            let is_rival = |old: &&Steps| !key.is_use() || kind_of(old) == kind_of(steps);
            let (old, lead) =
                if let Some(old) = closest(steps, gone.iter().copied().filter(is_rival)) {
                    let position = gone.iter().position(|&other| std::ptr::eq(other, old));
                    gone.remove(position.expect("the closest is one of them"));
                    (old, None)
                } else if !key.is_call() {
                    (nothing, Some(Reason::NewEntry(kind_of(steps))))
                } else if let Some(nearest) = closest(steps, expected.keys()) {
                    (nearest, Some(Reason::NewSequence))
                } else {
                    (nothing, Some(Reason::NewCall))
                };
            failures.push(failure(old, steps, Some(seen), lead));
        }
        let lead = |old| match (key.is_call(), found.is_empty()) {
            (false, _) => Reason::MissingEntry(kind_of(old)),
            (true, true) => Reason::MissingCall,
            (true, false) => Reason::MissingSequence,
        };
        let missing = |old| failure(old, nothing, None, Some(lead(old)));
        gone.retain(|old| !expected[*old].is_optional || (found.is_empty() && key.is_call()));
        failures.extend(gone.into_iter().map(missing));
        failures
    }
}

/// `used` is the use that is counted, unless instances are.
fn miscount(expected: &Seen, found: &Seen, used: Option<&Step>) -> Option<Reason> {
    let expected = Count::exactly(expected.instances?);
    Reason::if_miscounted(
        used.map_or(Counted::Instances, |used| {
            Counted::Uses(used.kind, used.name.clone())
        }),
        found.instances?,
        expected,
        Coverage::Whole,
    )
}

fn site(key: &Key, seen: Option<&Seen>) -> Site {
    Site {
        program: Some(key.program.to_string()),
        call: Some(key.title.to_string()),
        mode: key.topic.mode(),
        sources: seen.map_or(Vec::new(), |seen| seen.sources.clone()),
    }
}
