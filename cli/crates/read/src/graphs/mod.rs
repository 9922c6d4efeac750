//! Follows a process's graphs, and turns each launch of one into the operations that it runs.

mod chains;
mod conditional;
mod description;
mod expand;
mod fixed;
mod plan;
mod sharing;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use description::Description;
use expand::Expander;
use fixed::Fixed;
use launchtrace_format::{DelayCause, GraphChange, Launch, NodeId};
use launchtrace_model::summary::Resource;
use launchtrace_model::{Gpu, Id, Mode, ProblemKind, Site, Span, TimingState};
use plan::{NodeOrigin, Origins, Plan};
use rustc_hash::FxHashMap;
pub use sharing::Sharing;

use super::builder::Builder;
use super::calls::{Captured, GraphRun, Template, Templates, ThreadId};
use super::definitions::Definitions;
use super::gpu::{Index, Join};
use super::log::Log;
use super::usage::resource_of;
use crate::calls::{Link, NodeAllocation, places_in_graph};

/// The driver call that launched a graph.
pub struct Launched {
    pub exec: u64,
    pub correlation: u32,
    pub host: Span,
    pub site: Site,
    pub gpu: Option<Id<Gpu>>,
    /// The host waits that the process had made by then.
    pub waits_before: u64,
}

/// An executable graph.
struct Exec {
    plan: Rc<Plan>,
    /// What every launch runs until the plan changes, if the graph has no conditional node.
    fixed: Option<Fixed>,
    was_updated: bool,
    delays: Vec<NodeDelay>,
    allocations: Vec<NodeAllocation>,
    /// Digests of where those stand, if it has any.
    places: Option<Resource>,
    /// The links of the nodes, worked out at the first launch of each plan.
    links: OnceCell<Option<Rc<[Link]>>>,
}

struct NodeDelay {
    cause: DelayCause,
    /// The call that it was captured in.
    template: Option<Id<Template>>,
}

impl Exec {
    fn new(plan: Plan) -> Self {
        Exec {
            plan: plan.into(),
            fixed: None,
            was_updated: false,
            delays: Vec::new(),
            allocations: Vec::new(),
            places: None,
            links: OnceCell::new(),
        }
    }

    fn edit(&mut self) -> &mut Plan {
        (self.fixed, self.links) = Default::default();
        self.was_updated = true;
        Rc::make_mut(&mut self.plan)
    }
}

#[derive(Default)]
pub struct Graphs {
    pub sharing: Sharing,
    origins: Origins,
    descriptions: FxHashMap<ThreadId, Description>,
    execs: BTreeMap<u64, Exec>,
    /// When the last launch of a graph with conditional nodes returned.
    last_conditional: Option<u64>,
    /// The records of conditional bodies, by device.
    body_records: FxHashMap<Option<u32>, u64>,
    /// Whether a record was given to a node by its name and shape alone.
    inferred: bool,
}

impl Graphs {
    pub fn add_origin(
        &mut self,
        node: NodeId,
        Captured { template, source }: Captured,
        stream: u32,
        launch: Option<Launch>,
    ) {
        let origin = NodeOrigin {
            root: node,
            template,
            source,
            stream,
            launch,
        };
        self.origins.insert(node, origin);
    }

    pub fn clone_origin(&mut self, node: NodeId, original: NodeId) {
        match self.origins.get(&original) {
            Some(&origin) => self.origins.insert(node, origin),
            None => self.origins.remove(&node),
        };
    }

    /// The graph that this thread is describing.
    pub fn description(&mut self, thread: ThreadId) -> &mut Description {
        self.descriptions.entry(thread).or_default()
    }

    pub fn ready(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        exec: u64,
        graph: u32,
        change: GraphChange,
    ) {
        let description = self.descriptions.remove(&thread).unwrap_or_default();
        let applied = match (change, self.execs.get_mut(&exec)) {
            (GraphChange::Instantiated, _) => {
                self.execs.remove(&exec);
                let plan = Plan::new(&description, graph, &self.origins);
                plan.map(|plan| drop(self.execs.insert(exec, Exec::new(plan))))
            }
            (GraphChange::Updated, Some(known)) => known.edit().update(&description, &self.origins),
            (GraphChange::NodeUpdated, Some(known)) => {
                known.edit().update_node(&description, &self.origins)
            }
            (_, None) => None,
        };
        if change != GraphChange::NodeUpdated {
            self.take_other_nodes(exec, &description);
        }
        report_misfit(builder, applied);
    }

    /// Ends an update that gave only the work that changed.
    pub fn patched(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        exec: u64,
        first: NodeId,
    ) {
        let description = self.descriptions.remove(&thread).unwrap_or_default();
        let known = self.execs.get_mut(&exec);
        report_misfit(
            builder,
            known.and_then(|graph| graph.edit().patch(&description, first, &self.origins)),
        );
        self.take_other_nodes(exec, &description);
    }

    /// Notes the nodes that are no steps, and that hold up their graph or allocate.
    fn take_other_nodes(&mut self, exec: u64, description: &Description) {
        if let Some(known) = self.execs.get_mut(&exec) {
            let template =
                |node: &NodeId| self.origins.get(node).and_then(|origin| origin.template);
            let delay = |(node, cause): &_| NodeDelay {
                cause: *cause,
                template: template(node),
            };
            let allocation = |(node, bytes): &_| NodeAllocation {
                bytes: *bytes,
                template: template(node),
            };
            known.allocations = description.allocations.iter().map(allocation).collect();
            known.delays = description.delays.iter().map(delay).collect();
            known.places = (known.allocations.len() + known.delays.len() > 0).then(|| {
                places_in_graph(known.plan.nodes.len(), known.plan.depths_of_idle_nodes())
            });
        }
    }

    pub fn enable(&mut self, builder: &mut Builder<'_>, exec: u64, node: NodeId, enabled: bool) {
        let known = self.execs.get_mut(&exec);
        if known.is_none_or(|known| known.edit().enable(node, enabled).is_none()) {
            (builder.log).inconsistent("an unknown graph node was enabled or disabled");
        }
    }

    pub fn destroy(&mut self, exec: u64) {
        self.execs.remove(&exec);
    }

    /// What a launch ran, joined with the GPU's records of it.
    pub fn launch(
        &mut self,
        builder: &mut Builder<'_>,
        definitions: &Definitions,
        templates: &Templates,
        join: &mut Join<'_>,
        launched: &Launched,
    ) -> Option<GraphRun> {
        let Some(exec) = self.execs.get_mut(&launched.exec) else {
            builder.log.inconsistent("an unknown graph was launched");
            return None;
        };
        for delay in &exec.delays {
            let origin = delay
                .template
                .map(|template| templates.table[template].label.origin(Mode::Replay, None));
            let call = origin.map(|origin| builder.tables.origins.id(origin));
            builder.log.delay(call, delay.cause, 0);
        }
        let plan = &exec.plan;
        let expander = Expander {
            definitions,
            templates,
            plan,
            gpu: launched.gpu,
            links: exec.links.get_or_init(|| chains::links(plan)),
            allocations: &exec.allocations,
        };
        let run = |script| GraphRun {
            script,
            site: launched.site,
            host: launched.host,
            joined: Vec::new(),
            untimed_kernels: 0,
            uses: exec
                .delays
                .iter()
                .filter_map(|delay| resource_of(delay.cause))
                .chain(exec.places)
                .collect(),
        };
        if plan.has_conditionals {
            let mut records = Vec::new();
            (join.records).take_nodes(launched.correlation, 1, None, |some| {
                records.extend(some.iter().map(|record| record.ran))
            });
            self.last_conditional = self.last_conditional.max(Some(launched.host.end));
            let turn = sharing::Turn {
                submitted: launched.host.start,
                waits_before: launched.waits_before,
            };
            self.sharing.share(join, plan, turn, &mut records)?;
            *self.body_records.entry(launched.site.device).or_default() +=
                conditional::in_bodies(plan, &records);
            return Some(conditional::expand(builder, &expander, join, records, run));
        }
        let fixed = exec.fixed.get_or_insert_with(|| {
            let (nodes, mut numbers) = (plan.flatten(&plan.top), Vec::new());
            let script = expander.script(builder, nodes.iter().copied(), |position| {
                numbers.push(plan.nodes[nodes[position]].number);
            });
            Fixed::new(script, numbers)
        });
        let (mut run, mut earlier) = (run(Rc::clone(&fixed.script)), 0);
        let Join { records, checker } = join;
        records.take_nodes(
            launched.correlation,
            fixed.script.steps.len(),
            Some(plan.graph),
            |some| {
                if launched.site.timing == TimingState::Timed {
                    if earlier == 0 {
                        run.list_untimed();
                    }
                    let (tools, records) = ((&mut *builder.tables, &mut *checker), (earlier, some));
                    self.inferred |= fixed.join(tools, &mut run.joined, records, exec.was_updated);
                    earlier += some.len();
                }
            },
        );
        Some(run)
    }

    /// Reports what could not be known for certain.
    pub fn finish(&self, log: &mut Log, definitions: &Definitions, index: &Index) {
        self.sharing.report(log);
        if let Some(last_launch) = self.last_conditional {
            let lacks_times = index.has_untimed_records || log.lost_times() > 0;
            let most_records = self.body_records.values().copied().max().unwrap_or(0);
            conditional::review(log, definitions, last_launch, lacks_times, most_records);
        }
        if self.inferred {
            let message =
                "some times in graphs were matched to their nodes by kernel name and shape alone";
            log.problem(ProblemKind::GraphUnmatched, false, message);
        }
    }
}

fn report_misfit(builder: &mut Builder<'_>, applied: Option<()>) {
    if applied.is_none() {
        builder
            .log
            .inconsistent("a graph's description does not fit together");
    }
}
