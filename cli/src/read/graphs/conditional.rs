//! Expands launches of graphs with if, while and switch nodes, where only the GPU's records say
//! what ran.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use anyhow::Result;
use launchtrace_format::{Condition, Work};
use rustc_hash::FxHashMap;

use super::Launched;
use super::plan::Plan;
use super::sequence::{Sequence, node_work};
use crate::model::{Id, ProblemKind};
use crate::read::builder::Builder;
use crate::read::calls::Templates;
use crate::read::definitions::Definitions;
use crate::read::gpu::{Ran, Shapes};

struct Deferred {
    plan: Rc<Plan>,
    launched: Launched,
    records: Vec<Ran>,
}

/// The launches of one executable graph, which the GPU runs one after another.
#[derive(Default)]
struct History {
    launches: Vec<Deferred>,
    by_correlation: FxHashMap<u32, usize>,
    /// Before 13.1, CUPTI gives a body's records no correlation id.
    uncorrelated: Vec<Ran>,
}

#[derive(Default)]
pub struct Conditionals {
    graphs: BTreeMap<u32, History>,
}

impl Conditionals {
    pub(super) fn defer(&mut self, plan: Rc<Plan>, launched: Launched) {
        let history = self.graphs.entry(plan.graph).or_default();
        history
            .by_correlation
            .insert(launched.correlation, history.launches.len());
        history.launches.push(Deferred {
            plan,
            launched,
            records: Vec::new(),
        });
    }

    /// When the last of these launches returned, if there is any.
    pub fn last_launch(&self) -> Option<u64> {
        self.graphs
            .values()
            .filter_map(|history| Some(history.launches.last()?.launched.host.end))
            .max()
    }

    /// Keeps the record if it is of one of these graphs.
    pub fn take(&mut self, ran: Ran) -> bool {
        let Some(history) = self.graphs.get_mut(&ran.node.graph) else {
            return false;
        };
        match history.by_correlation.get(&ran.correlation) {
            Some(&launch) => history.launches[launch].records.push(ran),
            None => history.uncorrelated.push(ran),
        }
        true
    }

    pub fn expand(
        self,
        builder: &mut Builder,
        definitions: &Definitions,
        templates: &Templates,
        shapes: &mut Shapes,
    ) -> Result<()> {
        for mut history in self.graphs.into_values() {
            if !history.share_out() {
                let message = "a graph was launched again with no wait between, and no kernel runs before or after its \
                    conditional node: the total is exact, but which launch ran each iteration is inferred";
                builder.problem(ProblemKind::GraphUnmatched, false, message.to_owned());
            }
            for launch in history.launches {
                launch.expand(builder, definitions, templates, shapes)?;
            }
        }
        Ok(())
    }
}

impl History {
    /// Gives each uncorrelated record to its launch. False if that took a guess.
    fn share_out(&mut self) -> bool {
        let spans = |launch: &Deferred| {
            launch
                .records
                .iter()
                .filter_map(|ran| ran.span)
                .reduce(|a, b| a.join(b))
        };
        let bounds: Option<Vec<_>> = self.launches.iter().map(spans).collect();
        let waited = self
            .launches
            .is_sorted_by(|a, b| a.launched.waits_before < b.launched.waits_before);
        let (plan, last) = (self.launches[0].plan.clone(), self.launches.len() - 1);
        let mut exact = true;
        let mut guesses: FxHashMap<usize, Guess> = FxHashMap::default();
        self.uncorrelated.sort_by_key(Ran::start);
        for ran in std::mem::take(&mut self.uncorrelated) {
            let node = plan.by_number.get(&ran.node.index).copied();
            let outermost = node.map(|node| plan.ancestors(node).last().unwrap_or(node));
            let launch = match (&bounds, outermost.map(|node| &plan.nodes[node])) {
                (Some(bounds), Some(outer)) if outer.follows_kernel => bounds
                    .partition_point(|it| it.start <= ran.start())
                    .saturating_sub(1),
                (Some(bounds), Some(outer)) if outer.precedes_kernel => {
                    bounds.partition_point(|it| it.end < ran.start()).min(last)
                }
                _ => {
                    exact &= waited;
                    let submitted = self
                        .launches
                        .partition_point(|it| it.launched.host.start <= ran.start());
                    let latest = submitted.saturating_sub(1);
                    match node.zip(outermost).filter(|_| !waited) {
                        Some((node, outer)) => guesses
                            .entry(outer)
                            .or_insert_with(|| Guess::new(&plan, outer))
                            .place(node, latest),
                        None => latest,
                    }
                }
            };
            self.launches[launch].records.push(ran);
        }
        exact
    }
}

/// Gives a conditional node's records to the latest launch that the host had made, but only a whole
/// iteration at a time.
struct Guess {
    /// The kernels of each body that run once in every iteration.
    bodies: Vec<Vec<usize>>,
    /// Those of the iteration under way that are still to come.
    expected: Vec<usize>,
    launch: Option<usize>,
}

impl Guess {
    fn new(plan: &Plan, conditional: usize) -> Self {
        let kernels = |body: &Vec<usize>| {
            let mut members = plan.flatten(body);
            members.retain(|&node| matches!(plan.nodes[node].work, Work::Kernel(_)));
            members
        };
        Guess {
            bodies: plan.nodes[conditional].bodies.iter().map(kernels).collect(),
            expected: Vec::new(),
            launch: None,
        }
    }

    fn place(&mut self, node: usize, latest: usize) -> usize {
        if self.expected.is_empty()
            && let Some(body) = self.bodies.iter().find(|body| body.contains(&node))
        {
            (self.expected, self.launch) = (body.clone(), Some(latest));
        }
        self.expected.retain(|&other| other != node);
        self.launch.unwrap_or(latest)
    }
}

impl Deferred {
    fn expand(
        mut self,
        builder: &mut Builder,
        definitions: &Definitions,
        templates: &Templates,
        shapes: &mut Shapes,
    ) -> Result<()> {
        self.records.sort_by_key(Ran::start);
        let (plan, gpu) = (&*self.plan, self.launched.gpu);
        let mut walk = Walk {
            plan,
            queues: FxHashMap::default(),
            executed: Vec::new(),
            lacks_records: false,
        };
        let mut works = FxHashMap::default();
        let verified = self.records.iter().all(|&ran| {
            let Some(&node) = plan.by_number.get(&ran.node.index) else {
                return false;
            };
            walk.queues.entry(node).or_default().push_back(ran);
            let work = *works
                .entry(node)
                .or_insert_with(|| node_work(builder, definitions, plan, node, gpu));
            work.is_some_and(|work| shapes.confirm(builder, work, &ran).is_some())
        });
        if verified {
            walk.run(&plan.flatten(&plan.top), u64::MAX, false);
        }
        let first_op = builder.trace.ops.len();
        let records: Vec<Option<Ran>> = if verified && walk.queues.values().all(VecDeque::is_empty)
        {
            let (nodes, records): (Vec<usize>, _) = walk.executed.into_iter().unzip();
            Sequence::new(builder, definitions, plan, &nodes, gpu).run(
                builder,
                templates,
                &self.launched,
            )?;
            if walk.lacks_records {
                let message = "some runs of a conditional body left no GPU record, so its operations may be undercounted";
                builder.problem(ProblemKind::ConditionalUnknown, true, message.to_owned());
            }
            records
        } else {
            self.expand_unmatched(builder, definitions, templates, shapes)?
        };
        for (op, ran) in (first_op..builder.trace.ops.len()).zip(records) {
            if let Some(ran) = ran {
                shapes.apply(builder, Id::at(op), &ran);
            }
        }
        Ok(())
    }

    /// Lists what the GPU recorded, in order of time, as one call for the graph.
    fn expand_unmatched(
        &self,
        builder: &mut Builder,
        definitions: &Definitions,
        templates: &Templates,
        shapes: &mut Shapes,
    ) -> Result<Vec<Option<Ran>>> {
        let steps = (0..self.plan.nodes.len()).filter(|&node| self.plan.nodes[node].is_step());
        let mut works: Vec<_> = steps
            .filter_map(|node| node_work(builder, definitions, &self.plan, node, self.launched.gpu))
            .collect();
        works.sort_unstable();
        works.dedup();
        let only_kernels = works.iter().all(|&work| builder.kernel_of(work).is_some());
        works.retain(|&work| builder.kernel_of(work).is_some());
        let mut matched = Vec::new();
        for ran in &self.records {
            matched.extend(
                works
                    .iter()
                    .find(|&&work| shapes.confirm(builder, work, ran).is_some())
                    .map(|&work| (work, Some(*ran))),
            );
        }
        let message = "a graph's GPU records do not fit its structure, so its kernels are listed under the graph as a whole";
        builder.problem(
            ProblemKind::GraphUnmatched,
            !only_kernels || matched.len() < self.records.len(),
            message.to_owned(),
        );
        Sequence::unattributed(builder, matched.iter().map(|&(work, _)| work)).run(
            builder,
            templates,
            &self.launched,
        )?;
        Ok(matched.into_iter().map(|(_, ran)| ran).collect())
    }
}

/// Retraces one launch through the graph, led by its records.
struct Walk<'p> {
    plan: &'p Plan,
    /// Each node's records that are not yet placed, in order of time.
    queues: FxHashMap<usize, VecDeque<Ran>>,
    executed: Vec<(usize, Option<Ran>)>,
    lacks_records: bool,
}

impl Walk<'_> {
    /// When the next record of any of these steps starts.
    fn next_start(&self, nodes: &[usize]) -> Option<u64> {
        nodes
            .iter()
            .filter_map(|node| self.queues.get(node)?.front().map(Ran::start))
            .min()
    }

    /// The same, also for the steps inside them.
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
                let ran = self.queues.get_mut(&node).and_then(VecDeque::pop_front);
                // In a body, only its record shows that a kernel ran.
                if in_body && ran.is_none() && matches!(self.plan.nodes[node].work, Work::Kernel(_))
                {
                    self.lacks_records = true;
                } else {
                    self.executed.push((node, ran));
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
        let is_kernel = |&node: &usize| matches!(plan.nodes[node].work, Work::Kernel(_));
        let is_silent = |body: &Vec<usize>| {
            body.iter().any(|&node| plan.nodes[node].is_step())
                && !body
                    .iter()
                    .any(|node| is_kernel(node) || self.queues.contains_key(node))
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
            if !repeats || self.executed[placed..].iter().all(|(_, ran)| ran.is_none()) {
                return;
            }
        }
    }
}
