//! Follows a process's graphs, and turns each launch of one into the operations that it runs.

mod conditional;
mod draft;
mod plan;
mod sequence;

use std::rc::Rc;

use anyhow::Result;
use launchtrace_format::{GraphChange, Launch, NodeId};
use rustc_hash::FxHashMap;

pub use conditional::Conditionals;
pub use sequence::Sequence;

use super::builder::Builder;
use super::calls::{Label, LaunchContext, Templates, ThreadId};
use super::definitions::Definitions;
use crate::model::{Gpu, Id, Site, Span, Timing};
use draft::Draft;
use plan::Plan;

/// Where a node came from. Clones share it.
#[derive(Clone, Copy, Debug)]
pub struct NodeOrigin {
    /// The node that was first made.
    root: NodeId,
    template: Option<Id<Label>>,
    /// The launch that was captured, which knows more than the driver tells of a node.
    launch: Option<Launch>,
}

/// One launch of a graph.
pub struct Launched {
    pub correlation: u32,
    pub host: Span,
    pub site: Id<Site>,
    pub gpu: Option<Id<Gpu>>,
    pub context: LaunchContext,
    /// The host waits that the process had made by then.
    pub waits_before: u64,
}

/// A launch whose operations are in the trace, one after another from `first_op`.
pub struct Replay {
    pub correlation: u32,
    pub first_op: u32,
    pub sequence: Rc<Sequence>,
}

pub struct Replays {
    pub expanded: Vec<Replay>,
    /// Launches that cannot be expanded until the GPU's records are in.
    pub conditionals: Conditionals,
    pub templates: Templates,
}

struct Exec {
    plan: Rc<Plan>,
    /// What a launch runs, until the plan changes.
    sequence: Option<Rc<Sequence>>,
}

impl Exec {
    fn edit(&mut self) -> &mut Plan {
        self.sequence = None;
        Rc::make_mut(&mut self.plan)
    }
}

#[derive(Default)]
pub struct Graphs {
    origins: FxHashMap<NodeId, NodeOrigin>,
    drafts: FxHashMap<ThreadId, Draft>,
    execs: FxHashMap<u64, Exec>,
    expanded: Vec<Replay>,
    conditionals: Conditionals,
}

impl Graphs {
    pub fn add_origin(
        &mut self,
        node: NodeId,
        template: Option<Id<Label>>,
        launch: Option<Launch>,
    ) {
        self.origins.insert(
            node,
            NodeOrigin {
                root: node,
                template,
                launch,
            },
        );
    }

    pub fn clone_origin(&mut self, node: NodeId, original: NodeId) {
        match self.origins.get(&original) {
            Some(&origin) => self.origins.insert(node, origin),
            None => self.origins.remove(&node),
        };
    }

    /// The graph that this thread is describing.
    pub fn draft(&mut self, thread: ThreadId) -> &mut Draft {
        self.drafts.entry(thread).or_default()
    }

    pub fn ready(
        &mut self,
        builder: &mut Builder,
        thread: ThreadId,
        exec: u64,
        graph: u32,
        change: GraphChange,
    ) {
        let draft = self.drafts.remove(&thread).unwrap_or_default();
        let applied = match (change, self.execs.get_mut(&exec)) {
            (GraphChange::Instantiated, _) => {
                self.execs.remove(&exec);
                Plan::new(&draft, graph, &self.origins).map(|plan| {
                    drop(self.execs.insert(
                        exec,
                        Exec {
                            plan: plan.into(),
                            sequence: None,
                        },
                    ))
                })
            }
            (GraphChange::Updated, Some(known)) => known.edit().update(&draft, &self.origins),
            (GraphChange::NodeUpdated, Some(known)) => {
                known.edit().update_node(&draft, &self.origins)
            }
            (_, None) => None,
        };
        if applied.is_none() {
            builder.inconsistent("a graph's description does not fit together");
        }
    }

    pub fn enable(&mut self, builder: &mut Builder, exec: u64, node: NodeId, enabled: bool) {
        if self
            .execs
            .get_mut(&exec)
            .and_then(|known| known.edit().enable(node, enabled))
            .is_none()
        {
            builder.inconsistent("an unknown graph node was enabled or disabled");
        }
    }

    pub fn destroy(&mut self, exec: u64) {
        self.execs.remove(&exec);
    }

    pub fn launch(
        &mut self,
        builder: &mut Builder,
        definitions: &Definitions,
        templates: &Templates,
        exec: u64,
        launched: Launched,
    ) -> Result<()> {
        let Some(known) = self.execs.get_mut(&exec) else {
            builder.inconsistent("an unknown graph was launched");
            return Ok(());
        };
        if known.plan.has_conditionals {
            self.conditionals.defer(known.plan.clone(), launched);
            return Ok(());
        }
        let sequence = known.sequence.get_or_insert_with(|| {
            Rc::new(Sequence::new(
                builder,
                definitions,
                &known.plan,
                &known.plan.flatten(&known.plan.top),
                launched.gpu,
            ))
        });
        let first_op = builder.trace.ops.len() as u32;
        sequence.run(builder, templates, &launched)?;
        if definitions.process.timing != Timing::None {
            self.expanded.push(Replay {
                correlation: launched.correlation,
                first_op,
                sequence: sequence.clone(),
            });
        }
        Ok(())
    }

    pub fn finish(self, templates: Templates) -> Replays {
        Replays {
            expanded: self.expanded,
            conditionals: self.conditionals,
            templates,
        }
    }
}
