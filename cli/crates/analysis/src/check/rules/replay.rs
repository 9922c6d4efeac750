//! `replay_equals_direct`: a replay takes the steps that a direct call of its name takes.

use std::collections::BTreeSet;

use launchtrace_model::{Call, Interner, Mode};
use rustc_hash::FxHashMap;

use super::selected::Selected;
use super::selector::Matches;
use crate::check::facts::{Fact, Facts};
use crate::check::failure::{Failure, Reason, Site};
use crate::check::step::{Sequencer, Steps};
use crate::check::step_diff::{Sequences, closest};

/// The keys under which a replay finds its direct calls: under its own path, else under any.
fn keys(call: Call<'_>) -> [impl std::hash::Hash + Eq; 2] {
    [Some(call.origin().path), None].map(|path| (call.program(), call.gpu(), call.name(), path))
}

pub fn failures(selected: &Selected<'_>, matches: &Matches<'_>, optional: bool) -> Vec<Failure> {
    // A graph holds a programmatic launch as an edge, so launch attributes cannot be compared.
    let facts = Facts::from([Fact::WholeNames, Fact::Blocks]);
    let mut steps = Interner::default();
    let mut sequencer = Sequencer::new(&facts, &mut steps);
    let sequences = (matches.calls()).map(|matched| (matched, sequencer.sequence(matched.call)));
    let (replays, direct_calls): (Vec<_>, Vec<_>) =
        sequences.partition(|(matched, _)| matched.call.mode() == Mode::Replay);
    if replays.is_empty() && !optional {
        return vec![Site::default().fails(vec![Reason::NoReplay])];
    }
    let mut direct: FxHashMap<_, BTreeSet<&Steps>> = FxHashMap::default();
    for (matched, sequence) in &direct_calls {
        for key in keys(matched.call) {
            direct.entry(key).or_default().insert(sequence);
        }
    }
    let failures = replays.iter().filter_map(|(replay, found)| {
        let site = || selected.call_site(replay.call, &replay.cohorts);
        let Some(direct) = keys(replay.call).iter().find_map(|key| direct.get(key)) else {
            return Some(site().fails(vec![Reason::NoDirectCall]));
        };
        if direct.contains(found) {
            return None;
        }
        let (_, expected) = closest(found, direct.iter().copied())?;
        let steps = &steps.table;
        Some(
            Sequences {
                expected,
                found,
                steps,
            }
            .failure(site(), Some(Reason::ReplayDiffers)),
        )
    });
    failures.collect()
}
