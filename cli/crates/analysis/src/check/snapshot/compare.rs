//! Turns the differences between a snapshot's sections and a run's into failures.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use launchtrace_model::Table;
use launchtrace_text::units;

use super::contents::{Key, START, Section, Sections, Seen, Topic};
use super::waits;
use crate::check::diff::{self, Explanation, Sides};
use crate::check::step::{Step, Steps};
use crate::check::{Case, Failure, Suite};

pub struct Judge<'a> {
    pub expected: &'a Sections,
    pub found: &'a Sections,
    pub steps: &'a Table<Step>,
}

impl<'a> Judge<'a> {
    /// One for each call. What is said of the waits after it and the failures in it goes with it.
    pub fn cases(&self) -> Vec<Case> {
        let origins = self.origins();
        let moved: BTreeSet<&Key> = origins.values().copied().collect();
        let keys = self.expected.keys().chain(self.found.keys());
        let mut cases: BTreeMap<Key, Vec<Failure>> = BTreeMap::new();
        for key in BTreeSet::from_iter(keys).difference(&moved) {
            let failures = match origins.get(key) {
                Some(origin) => vec![self.moved(origin, key)],
                None => self.failures(key),
            };
            let calls = [Topic::Direct, Topic::Replay].map(|topic| key.about(topic));
            if key.topic.mode().is_some() {
                cases.insert((*key).clone(), failures);
            } else if let Some(call) = calls.iter().find(|call| cases.contains_key(call)) {
                // That a call is new, gone or renamed says the same of what goes with it.
                let is_on_both_sides =
                    |call: &Key| self.expected.contains_key(call) && self.found.contains_key(call);
                let is_news = calls.iter().any(is_on_both_sides) || key.topic == Topic::Failures;
                let known = cases.entry(call.clone()).or_default();
                known.extend(failures.into_iter().filter(|_| is_news));
            } else if !failures.is_empty() && !calls.iter().any(|call| moved.contains(call)) {
                cases.insert((*key).clone(), failures);
            }
        }
        let case = |(key, failures): (Key, _)| Case {
            suite: Suite::Snapshot,
            group: key.program.to_string(),
            name: key.label(),
            failures,
        };
        cases.into_iter().map(case).collect()
    }

    /// For each new call that has just the sequences of one that is gone, the one that is gone.
    fn origins(&self) -> BTreeMap<&'a Key, &'a Key> {
        // Calls that keep their name pair first, then those that keep their place.
        let in_common: [fn(&Key) -> &str; 4] = [|key| &key.title, Key::name, Key::path, |_| ""];
        let only_in = |ours: &'a Sections, theirs: &Sections| -> Vec<(&'a Key, &'a Section)> {
            let is_alone = |key: &Key| key.topic.mode().is_some() && !theirs.contains_key(key);
            ours.iter().filter(|(key, _)| is_alone(key)).collect()
        };
        let mut gone = only_in(self.expected, self.found);
        let mut new = only_in(self.found, self.expected);
        let mut origins = BTreeMap::new();
        for part in in_common {
            let likeness = |key: &'a Key, section: &'a Section| {
                let sequences = section.iter().map(|(steps, seen)| (steps, seen.instances));
                (part(key), key.topic, Vec::from_iter(sequences))
            };
            let mut waiting: BTreeMap<_, VecDeque<&Key>> = BTreeMap::new();
            for &(key, section) in &gone {
                waiting
                    .entry(likeness(key, section))
                    .or_default()
                    .push_back(key);
            }
            let mut taken = BTreeSet::new();
            new.retain(|&(key, section)| {
                let origin = waiting.get_mut(&likeness(key, section));
                let origin = origin.and_then(VecDeque::pop_front);
                taken.extend(origin);
                origins.extend(origin.map(|origin| (key, origin)));
                origin.is_none()
            });
            gone.retain(|(key, _)| !taken.contains(key));
        }
        origins
    }

    fn moved(&self, origin: &Key, key: &Key) -> Failure {
        let how = if origin.name() == key.name() {
            "moved"
        } else {
            "renamed"
        };
        let mut from = origin.title.to_string();
        if origin.program != key.program {
            from = format!("{from} in {}", origin.program);
        }
        Failure {
            reasons: vec![format!("only {how}, from {from}: its steps are the same")],
            ..located(key, self.found[key].values().next())
        }
    }

    fn failures(&self, key: &Key) -> Vec<Failure> {
        let none = Section::new();
        let [expected, found] = [self.expected, self.found].map(|it| it.get(key).unwrap_or(&none));
        if expected == found {
            return Vec::new();
        }
        if key.topic == Topic::WaitsAfter {
            return vec![self.changed_waits(key, expected, found)];
        }
        let is_call = key.topic.mode().is_some();
        let (mut failures, nothing) = (Vec::new(), Steps::default());
        let is_gone = |steps: &&Steps| !found.contains_key(steps);
        let mut gone: VecDeque<&Steps> = expected.keys().filter(is_gone).collect();
        for (steps, seen) in found {
            let place = located(key, Some(seen));
            if let Some(old) = expected.get(steps) {
                failures.extend(changed_count(place, old, seen));
                continue;
            }
            let replaced =
                diff::closest(steps, gone.iter().copied()).and_then(|at| gone.remove(at));
            let nearest = || expected.keys().nth(diff::closest(steps, expected.keys())?);
            let (old, lead) = match replaced {
                Some(old) => (old, None),
                None if !is_call => (&nothing, Some("a failure that the snapshot lacks")),
                None => match nearest() {
                    Some(old) => (
                        old,
                        Some(
                            "a sequence that the snapshot lacks, set against the nearest that it has",
                        ),
                    ),
                    None => (&nothing, Some("a call that the snapshot lacks")),
                },
            };
            failures.push(self.changed(place, old, steps, lead));
        }
        let lead = match (is_call, found.is_empty()) {
            (false, _) => "a failure that the snapshot lists did not occur",
            (true, true) => "the call was not made",
            (true, false) => "one of the call's sequences did not occur",
        };
        let missing = |old| self.changed(located(key, None), old, &nothing, Some(lead));
        failures.extend(gone.into_iter().map(missing));
        failures
    }

    fn changed(
        &self,
        place: Failure,
        expected: &Steps,
        found: &Steps,
        lead: Option<&str>,
    ) -> Failure {
        let Explanation { mut reasons, diff } = self.explain(expected, found);
        if expected.is_empty() || found.is_empty() {
            reasons.clear();
        }
        reasons.splice(..0, lead.map(str::to_owned));
        Failure {
            reasons,
            diff: Some(diff),
            ..place
        }
    }

    fn changed_waits(&self, key: &Key, expected: &Section, found: &Section) -> Failure {
        let [old, new] = [expected, found].map(|it| waits::quotas(Some(it), self.steps));
        let when = match &*key.title {
            START => "before the first call",
            _ => "after this call",
        };
        let reason = |cause| {
            let [old, new] = [&old, &new].map(|it| it.get(cause).copied().unwrap_or_default());
            (old != new).then(|| {
                format!("host waits {when}, in no call: sync {cause}, {new}; expected {old}")
            })
        };
        let causes = BTreeSet::from_iter(old.keys().chain(new.keys()));
        Failure {
            reasons: causes.into_iter().filter_map(reason).collect(),
            ..located(key, None)
        }
    }

    fn explain(&self, expected: &Steps, found: &Steps) -> Explanation {
        let sides = Sides {
            expected,
            found,
            steps: self.steps,
        };
        sides.explain()
    }
}

fn changed_count(place: Failure, expected: &Seen, found: &Seen) -> Option<Failure> {
    let counts = expected.instances.zip(found.instances);
    let (old, new) = counts.filter(|(old, new)| old != new)?;
    let (new, old) = (units::count(new, "instance"), units::number(old));
    Some(Failure {
        reasons: vec![format!("{new}, expected {old}")],
        ..place
    })
}

fn located(key: &Key, seen: Option<&Seen>) -> Failure {
    Failure {
        program: Some(key.program.to_string()),
        call: Some(key.title.to_string()),
        mode: key.topic.mode(),
        sources: seen.map_or(Vec::new(), |seen| seen.sources.clone()),
        ..Failure::default()
    }
}
