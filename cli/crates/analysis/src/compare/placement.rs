//! Compares the streams and the dependencies of the steps that two calls share.

use launchtrace_model::align::{Pair, Runs};
use launchtrace_model::{Call, Step, StreamRole};
use rustc_hash::FxHashMap;

/// How a step's place among the streams changed.
#[derive(Default)]
pub struct Moved {
    pub has_other_stream: bool,
    /// The steps of the old call that the step no longer waits for, by position.
    pub lost: Vec<usize>,
    /// The steps of the new call that the step waits for anew.
    pub gained: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Placements {
    /// For each side, the roles that are compared as another.
    aliases: [FxHashMap<StreamRole, StreamRole>; 2],
    /// The alignment, which is empty unless both calls have several streams, and so may share a dependency.
    stretches: Vec<Stretch>,
}

/// The rounds of one block of an alignment.
#[derive(Clone)]
struct Stretch {
    starts: [usize; 2],
    /// For each old step of a round, its partner's position in the new round.
    partners: Vec<Option<usize>>,
    new_length: usize,
}

impl Placements {
    pub fn new<T: Copy + Ord>(calls: [Call<'_>; 2], pairs: &Runs<Pair<T>>) -> Self {
        // A graph has no default streams, and a trace of release 0.1 no per-thread one.
        let is_numbered = |role: &StreamRole| {
            calls[0].mode() != calls[1].mode()
                || *role != StreamRole::Default && calls.iter().any(|call| !call.trace.has_usage())
        };
        let aliases = calls.map(|call| {
            let roles = call.stream_roles().filter(is_numbered);
            roles.zip((0..).map(StreamRole::Own)).collect()
        });
        let (mut starts, mut stretches) = ([0, 0], Vec::new());
        let has_dependencies = calls.iter().all(|call| call.has_several_streams());
        for run in pairs.runs().iter().filter(|_| has_dependencies) {
            let (mut partners, mut new_length) = (Vec::new(), 0);
            for [old, new] in &run.block {
                partners.extend(old.map(|_| new.map(|_| new_length)));
                new_length += usize::from(new.is_some());
            }
            let lengths = [partners.len(), new_length];
            stretches.push(Stretch {
                starts,
                partners,
                new_length,
            });
            starts = [0, 1].map(|side| starts[side] + lengths[side] * run.times as usize);
        }
        Placements { aliases, stretches }
    }

    /// The position in the new call of the step that is at `position` in the old one.
    fn partner(&self, position: usize) -> Option<usize> {
        let next = (self.stretches).partition_point(|stretch| stretch.starts[0] <= position);
        let stretch = &self.stretches[next.checked_sub(1)?];
        let (offset, length) = (position - stretch.starts[0], stretch.partners.len());
        let round = offset / length * stretch.new_length;
        Some(stretch.starts[1] + round + stretch.partners[offset % length]?)
    }

    pub fn compare(&self, steps: &[Step<'_>; 2]) -> Moved {
        let [old_role, new_role] = [0, 1].map(|side| {
            let role = steps[side].placement.role?;
            Some(*self.aliases[side].get(&role).unwrap_or(&role))
        });
        let [mut lost, mut gained] =
            (steps.each_ref()).map(|step| Vec::from_iter(step.placement.after(step.position)));
        lost.retain(|&old| {
            let kept = (self.partner(old)).and_then(|new| gained.binary_search(&new).ok());
            kept.map(|at| gained.remove(at)).is_none()
        });
        Moved {
            has_other_stream: old_role != new_role,
            lost,
            gained,
        }
    }
}
