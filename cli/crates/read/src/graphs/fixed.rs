//! Joins the GPU's records to a launch of a graph that runs the same nodes each time.

use std::rc::Rc;

use launchtrace_model::Operation;
use rustc_hash::FxHashMap;

use crate::calls::Script;
use crate::gpu::{Checker, Keyed, Ran};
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

    /// Gives a launch's records, which have so many before them, to their steps. True if that took an inference.
    pub fn join(
        &self,
        (tables, checker): (&mut Tables, &mut Checker),
        ops: &mut [Operation],
        (mut earlier, mut records): (usize, &[Keyed]),
        was_updated: bool,
    ) -> bool {
        let mut is_inferred = false;
        loop {
            let next = earlier.min(ops.len());
            let usual = match crate::takes_many_steps() {
                true => join_in_order(checker, &mut ops[next..], &self.numbers[next..], records),
                false => 0,
            };
            let Some((Keyed { ran, .. }, rest)) = records[usual..].split_first() else {
                return is_inferred;
            };
            earlier += usual;
            let step = match self.numbers.get(earlier) == Some(&ran.node.index) {
                true => Some(earlier),
                false => self.steps.get(&ran.node.index).copied(),
            };
            if !ran.node.is_some() {
                checker.miss(ran);
            } else if !step.is_some_and(|step| checker.apply(tables, &mut ops[step], ran)) {
                is_inferred |= join_misfit((tables, checker), ops, (step, ran), was_updated);
            }
            (earlier, records) = (earlier + 1, rest);
        }
    }
}

/// Joins records for as long as each is of the next step, and like that step's last. Gives their number.
#[inline(never)]
fn join_in_order(
    checker: &Checker,
    ops: &mut [Operation],
    numbers: &[u32],
    records: &[Keyed],
) -> usize {
    let mut joined = 0;
    for ((op, &number), Keyed { ran, .. }) in ops.iter_mut().zip(numbers).zip(records) {
        if number != ran.node.index || !ran.node.is_some() || !checker.apply_latest(op, ran) {
            break;
        }
        (op.site.stream, joined) = (Some(ran.stream), joined + 1);
    }
    joined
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
