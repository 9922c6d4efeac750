//! Joins the GPU's records to a launch of a graph that runs the same nodes each time.

use std::rc::Rc;

use launchtrace_model::Operation;
use rustc_hash::FxHashMap;

use crate::calls::Script;
use crate::gpu::{Checker, Ran};
use crate::tables::Tables;

pub struct Fixed {
    pub script: Rc<Script>,
    /// The position of each node's step, by the number that GPU records give the node.
    steps: FxHashMap<u32, usize>,
    /// The number of each step's node, since records mostly come in that order.
    numbers: Vec<u32>,
}

impl Fixed {
    pub fn new(script: Script, numbers: Vec<u32>) -> Self {
        Fixed {
            script: Rc::new(script),
            steps: numbers.iter().copied().zip(0..).collect(),
            numbers,
        }
    }

    /// Gives a launch's record, which has so many before it, to its step. True if that took an inference.
    #[inline(always)]
    pub fn join(
        &self,
        (tables, checker): (&mut Tables, &mut Checker),
        ops: &mut [Operation],
        (earlier, ran): (usize, &Ran),
        was_updated: bool,
    ) -> bool {
        let step = match self.numbers.get(earlier) == Some(&ran.node.index) {
            true => Some(earlier),
            false => self.steps.get(&ran.node.index).copied(),
        };
        !step.is_some_and(|step| checker.apply(tables, &mut ops[step], ran))
            && join_misfit((tables, checker), ops, (step, ran), was_updated)
    }
}

/// Joins a record that does not agree with the step of its node, if that has one.
#[cold]
fn join_misfit(
    (tables, checker): (&mut Tables, &mut Checker),
    ops: &mut [Operation],
    (step, ran): (Option<usize>, &Ran),
    was_updated: bool,
) -> bool {
    if was_updated
        && step.is_some_and(|step| checker.apply_stale(tables, &mut ops[step], ran, true))
    {
        return false;
    }
    // The driver numbered its nodes in a way that we do not know.
    let mut untimed = ops.iter_mut().filter(|op| op.gpu.is_none());
    let is_inferred = untimed.any(|op| checker.apply(tables, op, ran));
    if !is_inferred
        && !step.is_some_and(|step| checker.apply_stale(tables, &mut ops[step], ran, false))
    {
        checker.miss(ran);
    }
    is_inferred
}
