//! `replay_equals_direct`: a replay takes the steps that a direct call of its name takes.

use launchtrace_model::{DirectCalls, Interner, Mode};

use super::selected::Selected;
use super::selector::Matches;
use crate::check::facts::{Fact, Facts};
use crate::check::failure::{Failure, Reason, Site};
use crate::check::step::Sequencer;
use crate::check::step_diff::{Sequences, closest};

pub fn failures(selected: &Selected<'_>, matches: &Matches<'_>, optional: bool) -> Vec<Failure> {
    // A graph holds a programmatic launch as an edge, so launch attributes cannot be compared.
    let facts = Facts::from([Fact::WholeNames, Fact::Blocks]);
    let mut steps = Interner::<_>::default();
    let mut sequencer = Sequencer::new(&facts, &mut steps);
    let sequences = (matches.calls()).map(|matched| (matched, sequencer.sequence(matched.call)));
    let (replays, direct_calls): (Vec<_>, Vec<_>) =
        sequences.partition(|(matched, _)| matched.call.mode() == Mode::Replay);
    if replays.is_empty() && !optional {
        return vec![Site::default().fails(vec![Reason::NoReplay])];
    }
    let direct_calls = DirectCalls::new(
        (direct_calls.iter()).map(|(matched, sequence)| (matched.call.key(), (), sequence)),
    );
    let failures = replays.iter().filter_map(|(replay, found)| {
        let site = || selected.call_site(replay.call, &replay.cohorts);
        let direct = direct_calls.matching(replay.call.key(), &());
        if direct.contains(&found) {
            return None;
        }
        let Some(expected) = closest(found, direct.iter().copied()) else {
            return Some(site().fails(vec![Reason::NoDirectCall]));
        };
        let steps = &steps.table;
        let sequences = Sequences {
            expected,
            found,
            steps,
        };
        Some(sequences.failure(site(), Some(Reason::ReplayDiffers)))
    });
    failures.collect()
}
