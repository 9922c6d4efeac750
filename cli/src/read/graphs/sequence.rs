//! The operations of one launch of a graph, shared out among the calls that were captured in it.

use anyhow::Result;
use launchtrace_format::{self as format, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Launched;
use super::plan::Plan;
use crate::model::{FoundBy, Gpu, Id, InstanceData, Mode, Nanos, Text, Work};
use crate::read::builder::{Builder, UNNAMED};
use crate::read::calls::{Label, Templates};
use crate::read::definitions::Definitions;

pub struct Sequence {
    /// Each operation's work, and its position in `calls`.
    steps: Vec<(Id<Work>, usize)>,
    /// One entry for each instance. `None` is the unmarked work, which is the graph's own call.
    calls: Vec<Option<Id<Label>>>,
    graph_name: Id<Text>,
    /// The position of each node's operation, by the number that GPU records give the node.
    slots: FxHashMap<u32, usize>,
}

/// The work of a node, completed from the launch that it was captured from.
pub fn node_work(
    builder: &mut Builder,
    definitions: &Definitions,
    plan: &Plan,
    node: usize,
    gpu: Option<Id<Gpu>>,
) -> Option<Id<Work>> {
    let (mut work, captured) = (
        plan.nodes[node].work,
        plan.nodes[node].origin.and_then(|origin| origin.launch),
    );
    if let (format::Work::Kernel(launch), Some(captured)) = (&mut work, captured) {
        // Before 12.3 the driver cannot name a node's kernel.
        if definitions
            .kernel(launch.kernel)
            .is_some_and(|kernel| builder.trace.kernels[kernel].names.symbol == UNNAMED)
        {
            launch.kernel = captured.kernel;
        }
        if definitions.kernel(launch.kernel) == definitions.kernel(captured.kernel) {
            (launch.programmatic, launch.carveout) = (captured.programmatic, captured.carveout);
        }
    }
    definitions.work(builder, work, gpu)
}

impl Sequence {
    /// `executed` lists the nodes that run, in order. One in a loop is there many times.
    pub fn new(
        builder: &mut Builder,
        definitions: &Definitions,
        plan: &Plan,
        executed: &[usize],
        gpu: Option<Id<Gpu>>,
    ) -> Self {
        let own_template = |node: usize| plan.nodes[node].origin?.template;
        let (mut steps, mut calls, mut slots) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut open: FxHashMap<Option<Id<Label>>, (usize, FxHashSet<NodeId>)> =
            FxHashMap::default();
        for &node in executed {
            let Some(work) = node_work(builder, definitions, plan, node, gpu) else {
                continue;
            };
            let template =
                own_template(node).or_else(|| plan.ancestors(node).find_map(own_template));
            let (call, seen) = open.entry(template).or_insert_with(|| {
                calls.push(template);
                (calls.len() - 1, FxHashSet::default())
            });
            // A node that runs again starts its call again, unless the loop is part of that call.
            if let Some(origin) = plan.nodes[node].origin.filter(|_| template.is_some())
                && !seen.insert(origin.root)
                && plan
                    .ancestors(node)
                    .all(|outer| own_template(outer) != template)
            {
                calls.push(template);
                (*call, *seen) = (calls.len() - 1, FxHashSet::from_iter([origin.root]));
            }
            slots.insert(plan.nodes[node].number, steps.len());
            steps.push((work, *call));
        }
        Sequence {
            graph_name: graph_name(builder, &steps, &calls),
            steps,
            calls,
            slots,
        }
    }

    /// Operations that all belong to the graph's own call.
    pub fn unattributed(builder: &mut Builder, works: impl Iterator<Item = Id<Work>>) -> Self {
        let (steps, calls): (Vec<_>, _) = (works.map(|work| (work, 0)).collect(), vec![None]);
        Sequence {
            graph_name: graph_name(builder, &steps, &calls),
            steps,
            calls,
            slots: FxHashMap::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn slot(&self, number: u32) -> Option<usize> {
        self.slots.get(&number).copied()
    }

    /// Adds the operations and instances of one launch to the trace.
    pub fn run(
        &self,
        builder: &mut Builder,
        templates: &Templates,
        launched: &Launched,
    ) -> Result<()> {
        let context = &launched.context;
        let begin = |builder: &mut Builder, label: &Label| {
            let origin = builder.origins.id(label.origin(Mode::Replay, context.path));
            let (zero, host_time) = (Nanos::default(), Nanos::new(launched.host.duration()));
            builder.trace.instances.push(InstanceData {
                origin,
                members_end: 0,
                lead: zero,
                host_time,
                query_time: zero,
            })
        };
        let (mut instances, mut chosen_instance) = (vec![None; self.calls.len()], None);
        for &(work, call) in &self.steps {
            let instance = *instances[call].get_or_insert_with(|| {
                match (
                    self.calls[call].map(|template| &templates[template]),
                    &context.chosen,
                ) {
                    (Some(label), chosen) if label.chosen || chosen.is_none() => {
                        begin(builder, label)
                    }
                    (_, Some(chosen)) => {
                        *chosen_instance.get_or_insert_with(|| begin(builder, chosen))
                    }
                    _ => {
                        let (name, path, source) =
                            (self.graph_name, context.path, context.source.clone());
                        begin(
                            builder,
                            &Label {
                                name,
                                path,
                                found_by: FoundBy::Graph,
                                inferred: false,
                                chosen: false,
                                source,
                            },
                        )
                    }
                }
            });
            builder.op(work, launched.site, launched.host, Some(instance))?;
        }
        Ok(())
    }
}

/// `graph: KERNEL`, after the first unmarked kernel.
fn graph_name(
    builder: &mut Builder,
    steps: &[(Id<Work>, usize)],
    calls: &[Option<Id<Label>>],
) -> Id<Text> {
    let mut unmarked = steps.iter().filter(|(_, call)| calls[*call].is_none());
    let kernel = unmarked.find_map(|&(work, _)| builder.kernel_of(work));
    let name = kernel.map_or("graph".to_owned(), |kernel| {
        format!("graph: {}", kernel.names.base_name)
    });
    builder.texts.id(name.into())
}
