//! Gives each step of a sequence the sizes that it has over all instances.

use itertools::Itertools;
use launchtrace_model::summary::StepWork;
use launchtrace_model::{Id, Interner, Trace, Work};
use rustc_hash::FxHashMap;

use crate::check::detail::Detail;
use crate::check::facts::{Fact, Facts};
use crate::check::step::{Kind, Step, Steps};

/// In a call that is too long for its works to have positions, the steps of one kind and kernel
/// share their sizes.
pub fn with_sizes(
    trace: &Trace,
    shape: &Steps,
    works: &[(StepWork, u64)],
    facts: &Facts,
    steps: &mut Interner<Step>,
) -> Steps {
    let mut by_position = works.chunk_by(|a, b| a.0.0 == b.0.0).peekable();
    if let Some(all) = by_position.next_if(|all| all[0].0.0.is_none()) {
        let all = Vec::from_iter(all.iter().map(|&((_, work), _)| &trace.works[work]));
        let mut known = FxHashMap::default();
        return shape.map(|id| {
            *known.entry(id).or_insert_with(|| {
                let step = &steps.table[id];
                let own = all.iter().copied().filter(|work| may_be(trace, step, work));
                let sized = step.with(sizes(trace, own, facts));
                steps.id(sized)
            })
        });
    }
    // Most steps of a long call have one work, and are like some other.
    let mut known = FxHashMap::default();
    let sized = |position: u64| -> Id<Step> {
        let id = shape.get(position);
        let own = by_position
            .next_if(|own| own[0].0.0 == Some(position as u32))
            .unwrap_or_default();
        let mut size = || {
            let own = own.iter().map(|&((_, work), _)| &trace.works[work]);
            steps.id(steps.table[id].with(sizes(trace, own, facts)))
        };
        match own {
            &[((_, only), _)] => *known.entry((id, only)).or_insert_with(size),
            _ => size(),
        }
    };
    (0..shape.len()).map(sized).collect()
}

fn may_be(trace: &Trace, step: &Step, work: &Work) -> bool {
    match work {
        Work::Kernel(launch) => {
            step.kind == Kind::Kernel
                && step
                    .name
                    .contains(&trace.kernels[launch.kernel].names.base_name)
        }
        Work::Copy { direction, .. } => step.kind == Kind::Copy && *step.name == *direction.label(),
        Work::Memset { .. } => step.kind == Kind::Memset,
        Work::Sync { .. } => false,
    }
}

fn sizes<'w>(
    trace: &Trace,
    works: impl Iterator<Item = &'w Work> + Clone,
    facts: &Facts,
) -> Vec<Detail> {
    let waves = works
        .clone()
        .map(|work| work.launch()?.waves(trace))
        .all_equal_value();
    let whole =
        (waves.ok().flatten()).filter(|waves| waves.fract() == 0.0 && facts.contains(&Fact::Grids));
    let mut details = Detail::of_sizes(works, facts);
    details.extend(whole.map(|waves| Detail::Waves(waves as u64)));
    details
}
