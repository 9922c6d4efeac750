//! Sets the calls that were found against those of a snapshot.

use std::collections::{BTreeMap, VecDeque};

use super::{Architectures, Calls, Key, Seen, Sequences};
use crate::check::diff::{self, Aligner, Line, Sides};
use crate::check::{Case, Failure, Report, Suite};
use crate::model::{Mode, Table, Text};
use crate::render::units;

type Pairs<'a> = BTreeMap<Key, (Option<&'a Sequences>, Option<&'a Sequences>)>;

pub fn compare(
    expected: &Architectures,
    found: &Architectures,
    texts: &Table<Text>,
    aligner: &Aligner,
    report: &mut Report,
) {
    let (judge, nothing) = (Judge { texts, aligner }, Calls::new());
    if found.is_empty() {
        let listed = expected.values().find(|calls| !calls.is_empty());
        report
            .cases
            .extend(judge.cases(pair(listed.unwrap_or(&nothing), &nothing)));
    }
    for (architecture, calls) in found {
        let listed = expected.get(architecture).or_else(|| {
            let differences = |listed| {
                pair(listed, calls)
                    .values()
                    .filter(|(old, new)| old != new)
                    .count()
            };
            let (name, listed) = expected
                .iter()
                .min_by_key(|(_, listed)| differences(listed))?;
            report.notes.push(format!(
                "the snapshot does not list {architecture}, so it is held to {name}"
            ));
            Some(listed)
        });
        report
            .cases
            .extend(judge.cases(pair(listed.unwrap_or(&nothing), calls)));
    }
}

/// Program names only tell programs apart: one program on each side is taken to be the same.
fn pair<'a>(expected: &'a Calls, found: &'a Calls) -> Pairs<'a> {
    let only_program = |calls: &'a Calls| {
        let (first, last) = (calls.keys().next()?, calls.keys().next_back()?);
        (first.program == last.program).then_some(&first.program)
    };
    let renamed = only_program(expected).and(only_program(found));
    let as_found = |key: &Key| Key {
        program: renamed.unwrap_or(&key.program).clone(),
        ..key.clone()
    };
    let mut pairs: Pairs = expected
        .iter()
        .map(|(key, old)| (as_found(key), (Some(old), None)))
        .collect();
    for (key, new) in found {
        pairs.entry(key.clone()).or_default().1 = Some(new);
    }
    pairs
}

struct Judge<'a> {
    texts: &'a Table<Text>,
    aligner: &'a Aligner,
}

impl Judge<'_> {
    fn cases(&self, pairs: Pairs<'_>) -> Vec<Case> {
        let none = Sequences::new();
        let case =
            |(key, (expected, found)): (Key, (Option<&Sequences>, Option<&Sequences>))| Case {
                suite: Suite::Snapshot,
                group: key.program.to_string(),
                name: format!(
                    "{}{}",
                    key.title,
                    if key.mode == Mode::Replay {
                        " (replay)"
                    } else {
                        ""
                    }
                ),
                failures: self.failures(&key, expected.unwrap_or(&none), found.unwrap_or(&none)),
            };
        pairs.into_iter().map(case).collect()
    }

    fn failures(&self, key: &Key, expected: &Sequences, found: &Sequences) -> Vec<Failure> {
        let mut failures = Vec::new();
        let listed = || expected.keys().map(|steps| &**steps);
        let mut gone: VecDeque<&[Line]> = listed()
            .filter(|&steps| !found.contains_key(steps))
            .collect();
        for (steps, seen) in found {
            if let Some(old) = expected.get(steps) {
                failures.extend(changed_count(key, old, seen));
            } else if let Some(old) =
                diff::closest(steps, gone.iter().copied()).and_then(|at| gone.remove(at))
            {
                failures.push(self.changed(located(key, seen), old, steps, None));
            } else if let Some(old) = diff::closest(steps, listed()).and_then(|at| listed().nth(at))
            {
                let lead =
                    "a sequence that the snapshot lacks, set against the nearest that it has";
                failures.push(self.changed(located(key, seen), old, steps, Some(lead)));
            } else {
                failures.push(self.changed(
                    located(key, seen),
                    &[],
                    steps,
                    Some("a call that the snapshot lacks"),
                ));
            }
        }
        let lead = if found.is_empty() {
            "the call was not made"
        } else {
            "one of the call's sequences did not occur"
        };
        failures.extend(
            gone.iter()
                .map(|old| self.changed(located(key, &Seen::default()), old, &[], Some(lead))),
        );
        failures
    }

    fn changed(
        &self,
        place: Failure,
        expected: &[Line],
        found: &[Line],
        lead: Option<&str>,
    ) -> Failure {
        let (mut reasons, diff) = self.aligner.explain(Sides {
            expected,
            found,
            texts: self.texts,
        });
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
}

fn changed_count(key: &Key, expected: &Seen, found: &Seen) -> Option<Failure> {
    let (old, new) = expected
        .instances
        .zip(found.instances)
        .filter(|(old, new)| old != new)?;
    let reason = format!(
        "{}, expected {}",
        units::count(new, "instance"),
        units::number(old)
    );
    Some(Failure {
        reasons: vec![reason],
        ..located(key, found)
    })
}

fn located(key: &Key, seen: &Seen) -> Failure {
    Failure {
        program: Some(key.program.to_string()),
        call: Some(key.title.to_string()),
        mode: Some(key.mode),
        sources: seen.sources.clone(),
        ..Failure::default()
    }
}
