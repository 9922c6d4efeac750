//! Expands launches of graphs with if, while and switch nodes, where only the GPU's records say
//! what ran.

use std::collections::VecDeque;
use std::rc::Rc;

use launchtrace_format::{CUPTI_BODY_KERNELS, Condition, Work};
use launchtrace_model::{ProblemKind, Timing};
use rustc_hash::FxHashMap;

use super::expand::Expander;
use super::plan::Plan;
use crate::builder::Builder;
use crate::calls::{GraphRun, Script};
use crate::definitions::Definitions;
use crate::gpu::{Join, Ran};
use crate::log::Log;

/// The first `cuptiGetVersion` that is sure to record the kernels in a loop's body (CUDA 12.8).
const LOOPS_RECORDED_SINCE: u32 = 26;
/// The CUDA version of driver 565, which that takes too.
const DRIVER_RECORDS_LOOPS_SINCE: u32 = 12_070;

/// How many of a launch's records are of conditional bodies.
pub fn in_bodies(plan: &Plan, records: &[Ran]) -> u64 {
    let nodes = records
        .iter()
        .filter_map(|ran| plan.by_number.get(&ran.node.index));
    let is_in_body = |&&node: &&usize| {
        plan.ancestors(node)
            .any(|node| plan.nodes[node].is_conditional())
    };
    nodes.filter(is_in_body).count() as u64
}

/// Reports it if the records cannot be trusted to count the bodies. `last_launch` is when the last
/// launch of such a graph returned, and `most_records` is the most that one GPU has of bodies.
pub fn review(
    log: &mut Log,
    definitions: &Definitions,
    last_launch: u64,
    lacks_times: bool,
    most_records: u64,
) {
    let why = if definitions.process.timing == Timing::None {
        "that takes GPU records, and --timing none has none"
    } else if definitions.cupti_version < LOOPS_RECORDED_SINCE {
        "this CUPTI may not record them; use one from CUDA 12.8 or later"
    } else if definitions.cuda_version < DRIVER_RECORDS_LOOPS_SINCE {
        "this driver does not record them; that takes driver 565 or later"
    } else if !definitions.has_body_limit && most_records >= CUPTI_BODY_KERNELS {
        "CUPTI's buffer for them was full; record again, with --body-kernels if need be"
    } else if log.has_body_overflow {
        return;
    } else if !definitions.has_body_buffer && most_records == 0 {
        "they left no GPU record, and CUPTI may have had no memory for any; record again"
    } else if lacks_times || definitions.flushed_at.is_none_or(|at| at < last_launch) {
        "some GPU records never arrived"
    } else {
        return;
    };
    let message =
        format!("how often the bodies of conditional graph nodes ran is not known: {why}");
    log.problem(ProblemKind::ConditionalUnknown, true, message);
}

/// What one launch ran. `run` makes the launch of a script.
pub fn expand(
    builder: &mut Builder<'_>,
    expander: &Expander<'_>,
    join: &mut Join<'_>,
    mut records: Vec<Ran>,
    run: impl FnOnce(Rc<Script>) -> GraphRun,
) -> GraphRun {
    records.sort_by_key(Ran::start);
    let traced = retrace(builder, expander, join, &records);
    let traced = traced.unwrap_or_else(|| list_unmatched(builder, expander, join, &records));
    let mut run = run(Rc::new(traced.script));
    let join_step = |(step, record): (usize, Option<u32>)| {
        let mut op = run.untimed(step);
        if let Some(record) = record {
            (join.checker).apply(builder.tables, &mut op, &records[record as usize]);
        }
        op
    };
    let steps = traced.records.into_iter().enumerate();
    run.joined = steps.map(join_step).collect();
    run
}

struct Retraced {
    script: Script,
    /// The position of each step's record.
    records: Vec<Option<u32>>,
}

/// `None` if the records do not fit the graph's structure.
fn retrace(
    builder: &mut Builder<'_>,
    expander: &Expander<'_>,
    join: &mut Join<'_>,
    records: &[Ran],
) -> Option<Retraced> {
    let plan = expander.plan;
    let mut walk = Walk {
        plan,
        records,
        queues: FxHashMap::default(),
        executed: Vec::new(),
        lacks_records: false,
    };
    let mut works = FxHashMap::default();
    for (position, ran) in (0..).zip(records) {
        let node = *plan.by_number.get(&ran.node.index)?;
        walk.queues.entry(node).or_default().push_back(position);
        let work = works
            .entry(node)
            .or_insert_with(|| expander.work(builder, node));
        join.checker.confirm(builder.tables, (*work)?, ran)?;
    }
    walk.run(&plan.flatten(&plan.top), u64::MAX, false);
    walk.queues.values().all(VecDeque::is_empty).then_some(())?;
    if walk.lacks_records {
        let message = "some runs of a conditional body left no GPU record, so its operations may be undercounted";
        (builder.log).problem(ProblemKind::ConditionalUnknown, true, message);
    }
    let (nodes, mut records) = (
        walk.executed.iter().map(|step| step.node as usize),
        Vec::new(),
    );
    let script = expander.script(builder, nodes, |at| records.push(walk.executed[at].record));
    Some(Retraced { script, records })
}

/// Lists what the GPU recorded, in order of time, as one call for the graph.
fn list_unmatched(
    builder: &mut Builder<'_>,
    expander: &Expander<'_>,
    join: &mut Join<'_>,
    records: &[Ran],
) -> Retraced {
    let nodes = &expander.plan.nodes;
    let steps = (0..nodes.len()).filter(|&node| nodes[node].is_step());
    let mut works: Vec<_> = steps
        .filter_map(|node| expander.work(builder, node))
        .collect();
    works.sort_unstable();
    works.dedup();
    let distinct = works.len();
    works.retain(|&work| builder.tables.kernel_of(work).is_some());
    let (mut matched, mut positions) = (Vec::new(), Vec::new());
    for (position, ran) in (0..).zip(records) {
        let fits = |&&work: &&_| join.checker.confirm(builder.tables, work, ran).is_some();
        if let Some(&work) = works.iter().find(fits) {
            matched.push(work);
            positions.push(Some(position));
        }
    }
    let message = "a graph's GPU records do not fit its structure, so its kernels are listed under the graph as a whole";
    let affects_counts = works.len() < distinct || matched.len() < records.len();
    (builder.log).problem(ProblemKind::GraphUnmatched, affects_counts, message);
    Retraced {
        script: expander.unattributed(builder, &matched),
        records: positions,
    }
}

/// Retraces one launch through the graph, led by its records.
struct Walk<'p> {
    plan: &'p Plan,
    /// The launch's records, in order of time.
    records: &'p [Ran],
    /// The positions of each node's records that are not yet placed.
    queues: FxHashMap<usize, VecDeque<u32>>,
    executed: Vec<Executed>,
    lacks_records: bool,
}

#[derive(Clone, Copy)]
struct Executed {
    node: u32,
    /// The position of its record, if it has one.
    record: Option<u32>,
}

impl Walk<'_> {
    /// When the next record of any of these steps starts.
    fn next_start(&self, nodes: &[usize]) -> Option<u64> {
        nodes
            .iter()
            .filter_map(|node| self.queues.get(node)?.front())
            .map(|&record| self.records[record as usize].start())
            .min()
    }

    /// The next start of these nodes, or of any step inside them.
    fn next_start_within(&self, nodes: &[usize]) -> Option<u64> {
        let inner = nodes.iter().flat_map(|&node| &self.plan.nodes[node].bodies);
        inner
            .filter_map(|body| self.next_start_within(body))
            .chain(self.next_start(nodes))
            .min()
    }

    /// Runs a flattened graph once. Records that start after `deadline` are of a later run.
    fn run(&mut self, members: &[usize], deadline: u64, in_body: bool) {
        for (position, &node) in members.iter().enumerate() {
            if self.plan.nodes[node].is_step() {
                let record = self.queues.get_mut(&node).and_then(VecDeque::pop_front);
                // In a body, only its record shows that a kernel ran.
                if in_body && record.is_none() && self.plan.nodes[node].is_kernel() {
                    self.lacks_records = true;
                } else {
                    let node = node as u32;
                    self.executed.push(Executed { node, record });
                }
                continue;
            }
            // The steps before this node have had their records for this run taken, so their next
            // ones mark the next run. Failing those, the steps after it mark its end.
            let (before, after) = members.split_at(position);
            let has_steps = before.iter().any(|node| self.queues.contains_key(node));
            let bound = if in_body {
                self.next_start(if has_steps { before } else { after })
            } else {
                None
            };
            self.conditional(node, deadline.min(bound.unwrap_or(u64::MAX)));
        }
    }

    fn conditional(&mut self, node: usize, deadline: u64) {
        let plan = self.plan;
        let repeats = !matches!(
            plan.nodes[node].work,
            Work::Conditional {
                condition: Condition::If | Condition::Switch,
                ..
            }
        );
        let bodies: Vec<Vec<usize>> = plan.nodes[node]
            .bodies
            .iter()
            .map(|body| plan.flatten(body))
            .collect();
        // Only a kernel is sure to leave a record. Without one, nothing says that the body ran.
        let leaves_record =
            |node: &usize| plan.nodes[*node].is_kernel() || self.queues.contains_key(node);
        let is_silent = |body: &Vec<usize>| {
            body.iter().any(|&node| plan.nodes[node].is_step()) && !body.iter().any(leaves_record)
        };
        self.lacks_records |= bodies.iter().any(is_silent);
        loop {
            let starts = bodies
                .iter()
                .filter_map(|body| Some((self.next_start_within(body)?, body)));
            let Some((_, body)) = starts.filter(|&(start, _)| start <= deadline).min() else {
                return;
            };
            let placed = self.executed.len();
            self.run(body, deadline, true);
            if !repeats
                || self.executed[placed..]
                    .iter()
                    .all(|step| step.record.is_none())
            {
                return;
            }
        }
    }
}
