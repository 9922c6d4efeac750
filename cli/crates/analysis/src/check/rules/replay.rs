//! `replay_equals_direct`: a replay takes the steps that a direct call of its name takes.

use std::collections::BTreeSet;

use launchtrace_model::align::Runs;
use launchtrace_model::{Call, Gpu, Interner, Mode, Path};
use rustc_hash::FxHashMap;

use super::Subject;
use super::selector::Chosen;
use crate::check::Failure;
use crate::check::diff::{self, Explanation, Sides};
use crate::check::snapshot::Strictness;
use crate::check::step::{Detail, Step, Steps};

/// A graph holds a programmatic launch as an edge, so a replay's attributes are no measure.
const DETAIL: Detail = Detail {
    strictness: Strictness::Block,
    attributes: false,
};

/// The direct calls that a replay may be set against.
#[derive(PartialEq, Eq, Hash)]
struct Peers<'t> {
    program: &'t str,
    gpu: Option<&'t Gpu>,
    name: &'t str,
    /// Absent for those under any path.
    path: Option<Path>,
}

/// Direct calls under the replay's own path are its measure, if there are any.
fn peers_of(call: Call<'_>) -> [Peers<'_>; 2] {
    [Some(call.origin().path), None].map(|path| Peers {
        program: call.program(),
        gpu: call.gpu(),
        name: call.name(),
        path,
    })
}

pub fn failures(subject: &Subject<'_>, calls: &[&Chosen<'_>], optional: bool) -> Vec<Failure> {
    let (trace, mut steps, mut known) = (subject.trace, Interner::default(), FxHashMap::default());
    let name = |kernel| trace.kernels[kernel].names.identity();
    let mut step = |id| {
        *(known.entry(id))
            .or_insert_with(|| steps.id(Step::of(trace, &trace.works[id], name, DETAIL)))
    };
    let sequences = calls
        .iter()
        .map(|&chosen| (chosen, Runs::of(chosen.call).map(&mut step)));
    let (replays, direct): (Vec<_>, Vec<_>) =
        sequences.partition(|(chosen, _)| chosen.call.mode() == Mode::Replay);
    if replays.is_empty() && !optional {
        let reason = "`replay_equals_direct` found no replay of this call".to_owned();
        return vec![Failure {
            reasons: vec![reason],
            ..Failure::default()
        }];
    }
    let mut measures: FxHashMap<Peers, BTreeSet<&Steps>> = FxHashMap::default();
    for (chosen, steps) in &direct {
        for peers in peers_of(chosen.call) {
            measures.entry(peers).or_default().insert(steps);
        }
    }
    let failure = |(chosen, found): &(&Chosen, Steps)| {
        let failed = |reasons, diff| {
            Some(Failure {
                reasons,
                diff,
                ..subject.located(chosen.call, &chosen.cohorts)
            })
        };
        let peers = peers_of(chosen.call);
        let Some(direct) = peers.iter().find_map(|peers| measures.get(peers)) else {
            let reason = "there is no direct call to set this replay against";
            return failed(vec![reason.to_owned()], None);
        };
        if direct.contains(found) {
            return None;
        }
        let expected = direct
            .iter()
            .nth(diff::closest(found, direct.iter().copied())?)?;
        let sides = Sides {
            expected,
            found,
            steps: &steps.table,
        };
        let Explanation { mut reasons, diff } = sides.explain();
        reasons.insert(
            0,
            "the replay (+) differs from the direct call (-)".to_owned(),
        );
        failed(reasons, Some(diff))
    };
    replays.iter().filter_map(failure).collect()
}
