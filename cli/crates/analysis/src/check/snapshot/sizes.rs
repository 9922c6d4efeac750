//! Gives each step of a sequence the sizes that it has over all instances.

use itertools::Itertools;
use launchtrace_model::summary::StepWorks;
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
    works: &StepWorks,
    facts: &Facts,
    steps: &mut Interner<Step>,
) -> Steps {
    let positioned = works.iter().map(|&(at, work)| (at, &trace.works[work]));
    let by_position = positioned.into_group_map();
    if let Some(all) = by_position.get(&None) {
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
    let sized = |position: u64| -> Id<Step> {
        let own = by_position
            .get(&Some(position as u32))
            .map_or(&[][..], Vec::as_slice);
        let step = steps.table[shape.get(position)].with(sizes(trace, own.iter().copied(), facts));
        steps.id(step)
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
