//! `replay_equals_direct`: a replay takes the steps that a direct call of its name takes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::located;
use crate::check::Failure;
use crate::check::diff::{self, Aligner, Line, Sides};
use crate::check::snapshot::{Strictness, step_text};
use crate::model::{Call, Gpu, Interner, Mode, Op, Path, Text};

/// Program, GPU and name; and the path, unless direct calls from anywhere are meant.
type Peers<'t> = (&'t str, Option<&'t Gpu>, &'t str, Option<Path>);

/// Direct calls under the replay's own path are its measure, if there are any.
fn peers_of(call: Call<'_>) -> [Peers<'_>; 2] {
    [Some(call.first().origin().path), None]
        .map(|path| (call.program(), call.gpu(), call.name(), path))
}

pub fn failures(calls: &[Call<'_>], optional: bool, aligner: &Aligner) -> Vec<Failure> {
    let (mut lines, mut known) = (Interner::<Text>::default(), FxHashMap::default());
    let mut steps_of = |call: Call<'_>| -> Vec<Line> {
        let line = |op: Op<'_>| {
            let name = op.kernel().map_or("", |kernel| &kernel.name);
            let describe = || lines.id(step_text(call.trace, op.work(), name, Strictness::Block));
            *known.entry(op.work_id()).or_insert_with(describe)
        };
        call.first().ops().map(line).collect()
    };
    let sequences: Vec<(Call, Vec<Line>)> =
        calls.iter().map(|&call| (call, steps_of(call))).collect();
    let (replays, direct): (Vec<_>, Vec<_>) = sequences
        .iter()
        .partition(|(call, _)| call.mode() == Mode::Replay);
    if replays.is_empty() && !optional {
        let reason = "`replay_equals_direct` found no replay of this call".to_owned();
        return vec![Failure {
            reasons: vec![reason],
            ..Failure::default()
        }];
    }
    let mut measures: FxHashMap<Peers, FxHashSet<&[Line]>> = FxHashMap::default();
    for (call, steps) in direct {
        for peers in peers_of(*call) {
            measures.entry(peers).or_default().insert(steps);
        }
    }
    let failure = |(call, found): &(Call, Vec<Line>)| {
        let failed = |reasons, diff| {
            Some(Failure {
                reasons,
                diff,
                ..located(*call, call.instances())
            })
        };
        let Some(direct) = peers_of(*call).iter().find_map(|peers| measures.get(peers)) else {
            return failed(
                vec!["there is no direct call to set this replay against".to_owned()],
                None,
            );
        };
        if direct.contains(&found[..]) {
            return None;
        }
        let expected = direct
            .iter()
            .nth(diff::closest(found, direct.iter().copied())?)?;
        let (mut reasons, diff) = aligner.explain(Sides {
            expected,
            found,
            texts: &lines.table,
        });
        reasons.insert(
            0,
            "the replay (+) differs from the direct call (-)".to_owned(),
        );
        failed(reasons, Some(diff))
    };
    replays.into_iter().filter_map(failure).collect()
}
