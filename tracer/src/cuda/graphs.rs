//! Journals what an executable graph holds, by reading it from the driver when it is made or
//! changed. That is exact however the graph was put together.

use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering;

use cupti_sys::Handle;
use cupti_sys::driver::{
    self, ConditionalNode, KernelNode, KernelNodeV2, Memcpy3d, MemcpyNode, MemsetNode, NodeParams,
};
use cupti_sys::entry_points::{NodeUpdate, Role};
use launchtrace_format::{Condition, DelayCause, GraphChange, Launch, Record, Work};
use rustc_hash::FxHashMap;

use super::call::Call;
use super::{activity, ask, ask_optional, launches, waits};
use crate::{c_list, lock};

#[derive(Clone)]
pub struct Conditional {
    condition: Condition,
    bodies: Vec<Handle>,
}

/// A node's work, and the graphs inside it.
type Contents = (Work, Vec<Handle>);

/// A graph that is still to be described: its handle, the number of its node, and which body it is.
type Pending = (Handle, u32, u32);

fn memset(node: &MemsetNode) -> Work {
    Work::Memset {
        bytes: (node.element as usize * node.width * node.height.max(1)) as u64,
    }
}

impl Call<'_> {
    pub fn node_added(&mut self) {
        // SAFETY: the argument is the node's description, in which the driver has filled in the bodies.
        unsafe {
            if let Some(params) = self.pointee::<NodeParams>(Role::Description)
                && params.kind == driver::NODE_CONDITIONAL
            {
                let params = &*params.params.as_ptr().cast::<ConditionalNode>();
                let condition = match params.condition {
                    driver::CONDITION_IF => Condition::If,
                    driver::CONDITION_WHILE => Condition::While,
                    driver::CONDITION_SWITCH => Condition::Switch,
                    other => {
                        self.unknown(format_args!("the condition of type {other}"));
                        Condition::Unknown
                    }
                };
                let bodies = c_list(params.bodies, params.body_count as usize).to_vec();
                let id = self.cuda.node_id(self.made());
                lock(&self.cuda.conditionals).insert(id, Conditional { condition, bodies });
            }
        }
    }

    pub fn graph_ready(&mut self, change: GraphChange) {
        let exec = match change {
            GraphChange::Instantiated => self.made(),
            _ => self.word(Role::Exec),
        };
        let graph = self.word(Role::Graph);
        let described = self.describe(vec![(graph, 0, 0)], 0);
        let id = self.finish(exec, change, described);
        if self.thread.cuda.during.met_conditional
            && let Some(nodes) = self.nodes(graph)
        {
            lock(&self.cuda.gpu_lane)
                .bodies
                .add_graph(id, nodes.len() as u32);
        }
    }

    pub fn node_updated(&mut self, form: NodeUpdate) {
        let node = self.word(Role::Node);
        let described = self.new_contents(form, node).and_then(|(work, inner)| {
            self.write(&Record::GraphNode {
                node: self.cuda.node_id(node),
                parent: 0,
                body: 0,
                work,
            });
            self.describe(inner.into_iter().map(|graph| (graph, 1, 0)).collect(), 1)
        });
        self.finish(self.word(Role::Exec), GraphChange::NodeUpdated, described);
    }

    /// Ends a description, and gives CUPTI's id of the executable graph.
    fn finish(&mut self, exec: Handle, change: GraphChange, described: Option<()>) -> u32 {
        if described.is_none() {
            self.unreadable();
        }
        // SAFETY: the executable graph is live.
        let graph = self
            .cuda
            .cupti
            .graph_exec_id
            .and_then(|get| ask(|id| unsafe { get(exec, id) }));
        self.write(&Record::GraphReady {
            exec: exec as u64,
            graph: graph.unwrap_or(0),
            change,
        });
        graph.unwrap_or(0)
    }

    /// Writes the nodes and edges of these graphs and of all inside them, after `written` nodes.
    fn describe(&mut self, mut pending: Vec<Pending>, mut written: u32) -> Option<()> {
        while let Some((graph, parent, body)) = pending.pop() {
            let mut numbers = FxHashMap::default();
            for node in self.nodes(graph)? {
                let (work, inner) = self.contents(node)?;
                written += 1;
                numbers.insert(node, written);
                self.write(&Record::GraphNode {
                    node: self.cuda.node_id(node),
                    parent,
                    body,
                    work,
                });
                pending.extend((0..).zip(inner).map(|(body, graph)| (graph, written, body)));
            }
            for (from, to) in self.edges(graph)? {
                self.write(&Record::GraphEdge {
                    from: *numbers.get(&from)?,
                    to: *numbers.get(&to)?,
                });
            }
        }
        Some(())
    }

    fn nodes(&self, graph: Handle) -> Option<Vec<Handle>> {
        // SAFETY: the graph is live, and the list is null or has room for `count` nodes.
        let get =
            |list, count: &mut usize| unsafe { (self.cuda.driver.graph_nodes)(graph, list, count) };
        let mut count = ask(|count| get(null_mut(), count))?;
        let mut nodes = vec![0; count];
        (count == 0 || get(nodes.as_mut_ptr(), &mut count) == 0).then_some(nodes)
    }

    fn edges(&self, graph: Handle) -> Option<impl Iterator<Item = (Handle, Handle)> + use<>> {
        let driver = &self.cuda.driver;
        // SAFETY: the graph is live, and the lists are null or have room for `count` edges.
        let get = |from, to, data, count: &mut usize| unsafe {
            match driver.graph_edges_v2 {
                // The older function refuses a graph with programmatic dependencies.
                Some(get) => get(graph, from, to, data, count),
                None => (driver.graph_edges)(graph, from, to, count),
            }
        };
        let mut count = ask(|count| get(null_mut(), null_mut(), null_mut(), count))?;
        let (mut from, mut to, mut data) = (vec![0; count], vec![0; count], vec![0; count]);
        let read = count == 0
            || get(
                from.as_mut_ptr(),
                to.as_mut_ptr(),
                data.as_mut_ptr(),
                &mut count,
            ) == 0;
        read.then(|| from.into_iter().zip(to))
    }

    fn contents(&mut self, node: Handle) -> Option<Contents> {
        let driver = &self.cuda.driver;
        // SAFETY: the node is live, and is asked only for what its kind has.
        let work = unsafe {
            match ask(|kind| (driver.node_kind)(node, kind))? {
                driver::NODE_KERNEL => {
                    let params = match driver.kernel_node_v2 {
                        Some(get) => ask(|params| get(node, params))?,
                        None => KernelNodeV2 {
                            node: ask(|params| (driver.kernel_node)(node, params))?,
                            kernel: 0,
                            context: 0,
                        },
                    };
                    self.kernel_work(node, &params)
                }
                driver::NODE_MEMSET => memset(&ask(|params| (driver.memset_node)(node, params))?),
                driver::NODE_MEMCPY => self
                    .cuda
                    .transfer_3d(&ask(|params| (driver.memcpy_node)(node, params))?)
                    .node_work(),
                driver::NODE_CHILD => {
                    return Some((
                        Work::Child,
                        vec![ask(|graph| (driver.child_graph)(node, graph))?],
                    ));
                }
                driver::NODE_CONDITIONAL => {
                    self.thread.cuda.during.met_conditional = true;
                    let id = self.cuda.node_id(node);
                    let Conditional { condition, bodies } =
                        lock(&self.cuda.conditionals).get(&id)?.clone();
                    return Some((
                        Work::Conditional {
                            condition,
                            bodies: bodies.len() as u32,
                        },
                        bodies,
                    ));
                }
                driver::NODE_ALLOCATION => {
                    let params =
                        ask_optional!(self.cuda.queries.allocation_node, |params| (node, params));
                    lock(&self.cuda.graph_memory).extend(params.map(|params| params.address));
                    Work::Nothing
                }
                driver::NODE_HOST => self.delaying_node(node, DelayCause::HostFunction),
                driver::NODE_SEMAPHORE_WAIT => self.delaying_node(node, DelayCause::WaitValue),
                driver::NODE_MEMORY_OPERATIONS => {
                    match ask_optional!(self.cuda.queries.memory_operations_node, |params| (
                        node, params
                    )) {
                        Some(list)
                            if waits::waits_for_value(c_list(
                                list.operations,
                                list.count as usize,
                            )) =>
                        {
                            self.delaying_node(node, DelayCause::WaitValue)
                        }
                        _ => Work::Nothing,
                    }
                }
                kind => self.other_node(kind),
            }
        };
        Some((work, Vec::new()))
    }

    fn delaying_node(&mut self, node: Handle, cause: DelayCause) -> Work {
        let node = self.cuda.node_id(node);
        self.write(&Record::Delay {
            cause,
            stack: 0,
            node,
            duration: 0,
        });
        Work::Nothing
    }

    /// The known kinds that are left order work or manage memory, and are no steps.
    fn other_node(&self, kind: u32) -> Work {
        if kind > driver::NODE_CONDITIONAL {
            self.unknown(format_args!("the graph node of type {kind}"));
        }
        Work::Nothing
    }

    /// What the call gives a node of an executable graph to do.
    fn new_contents(&mut self, form: NodeUpdate, node: Handle) -> Option<Contents> {
        let params = self.word(Role::Description);
        // SAFETY: `form`, or else the kind in the general struct, says what `params` points to.
        let work = unsafe {
            let (form, params) = match form {
                NodeUpdate::Any => {
                    let general = self.pointee::<NodeParams>(Role::Description)?;
                    let inner = general.params.as_ptr() as usize;
                    match general.kind {
                        driver::NODE_KERNEL => (NodeUpdate::KernelV2, inner),
                        driver::NODE_MEMSET => (NodeUpdate::Memset, inner),
                        driver::NODE_MEMCPY => (
                            NodeUpdate::Memcpy,
                            inner + std::mem::offset_of!(MemcpyNode, copy),
                        ),
                        driver::NODE_CHILD => (NodeUpdate::Child, general.params[0] as usize),
                        kind => return Some((self.other_node(kind), Vec::new())),
                    }
                }
                _ => (form, params),
            };
            match form {
                NodeUpdate::Kernel => {
                    let params = *(params as *const KernelNode).as_ref()?;
                    self.kernel_work(
                        node,
                        &KernelNodeV2 {
                            node: params,
                            kernel: 0,
                            context: 0,
                        },
                    )
                }
                NodeUpdate::KernelV2 => {
                    self.kernel_work(node, (params as *const KernelNodeV2).as_ref()?)
                }
                NodeUpdate::Memset => memset((params as *const MemsetNode).as_ref()?),
                NodeUpdate::Memcpy => self
                    .cuda
                    .transfer_3d((params as *const Memcpy3d).as_ref()?)
                    .node_work(),
                NodeUpdate::Child => return Some((Work::Child, vec![params])),
                NodeUpdate::Any => Work::Nothing,
            }
        };
        Some((work, Vec::new()))
    }

    /// An update need not name the node's context, which it cannot change.
    fn node_context(&self, node: Handle, given: Handle) -> Handle {
        let may_be_green = given == 0 && self.cuda.has_green_contexts.load(Ordering::Relaxed);
        let get = self.cuda.driver.kernel_node_v2.filter(|_| may_be_green);
        // SAFETY: the node is a live kernel node.
        match unsafe { ask_optional!(get, |params| (node, params)) }
            .map_or(given, |params| params.context)
        {
            0 => self.data.context,
            context => context,
        }
    }

    fn kernel_work(&mut self, node: Handle, given: &KernelNodeV2) -> Work {
        let (params, context) = (&given.node, self.node_context(node, given.context));
        let handle = if params.function != 0 {
            params.function
        } else {
            given.kernel
        };
        let mut launch = Launch {
            kernel: self.kernel(handle, context, ptr::null()),
            grid: params.grid,
            block: params.block,
            shared_dynamic: params.shared,
            ..Launch::default()
        };
        for id in [driver::LAUNCH_COOPERATIVE, driver::LAUNCH_CLUSTER] {
            if let Some(value) =
                // SAFETY: the node is a live kernel node, and the value has an attribute's size.
                ask(|value| unsafe {
                    (self.cuda.driver.kernel_node_attribute)(node, id, value)
                })
            {
                launches::apply_attribute(&mut launch, id, &value);
            }
        }
        activity::spare_parent_kernel(self.thread.process, self.cuda, launch.kernel);
        Work::Kernel(launch)
    }
}
