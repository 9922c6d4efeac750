//! Journals what an executable graph holds, by reading it from the driver when it is made or
//! changed. That is exact however the graph was put together.

use std::ptr::null_mut;

use cupti_sys::Handle;
use cupti_sys::driver::{self, ConditionalNode, NodeParams};
use cupti_sys::entry_points::{Action, NodeUpdate, Role};
use launchtrace_format::{Condition, GraphChange, Record};
use rustc_hash::FxHashMap;

use super::call::Call;
use super::execs::{Exec, Node, hash_work};
use super::nodes::Contents;
use super::transfers::Sizes;
use super::{Inside, ask};
use crate::place::mix;
use crate::{c_list, lock};

#[derive(Clone)]
pub struct Conditional {
    pub condition: Condition,
    pub bodies: Vec<Handle>,
}

/// Where a graph is: the number of the node that it is in, or 0, and which body of that it is.
#[derive(Clone, Copy, Default)]
struct Position {
    parent: u32,
    body: u32,
}

/// A graph that is still to be described.
struct Pending {
    graph: Handle,
    position: Position,
}

/// A description so far.
#[derive(Default)]
struct Described {
    written: u32,
    pending: Vec<Pending>,
    /// Those of the top graph.
    nodes: Vec<Node>,
    hash: u64,
    transfers: Sizes,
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
                self.cuda.time_everything();
                let bodies = c_list(params.bodies, params.body_count as usize).to_vec();
                let id = self.cuda.node_id(self.made());
                lock(&self.cuda.conditionals).insert(id, Conditional { condition, bodies });
            }
        }
    }

    /// At the entry to a call that makes or changes an executable graph.
    pub fn enter_graph_change(&mut self) -> Inside {
        self.thread.cuda.pairs.clear();
        match self.entry.action {
            Action::Instantiate => self.size_body_buffer(),
            Action::ExecUpdate
                if lock(&self.cuda.execs)
                    .get(&self.word(Role::Exec))
                    .is_some_and(Exec::can_be_patched) =>
            {
                return Inside::Patch;
            }
            _ => {}
        }
        Inside::Instantiation
    }

    pub fn instantiated(&mut self) {
        let ran_out_of_memory = self.cuda.ran_out_of_memory();
        let (handle, mut top) = (self.made(), Described::default());
        let described = self.describe(self.word(Role::Graph), true, &mut top);
        let id = self.finish(handle, GraphChange::Instantiated, described);
        if self.thread.cuda.during.met_conditional {
            self.confirm_body_buffer(ran_out_of_memory);
            lock(&self.cuda.gpu_lane)
                .bodies
                .add_graph(id, top.nodes.len() as u32);
        }
        // The same work may have been captured in other calls, so a new graph is always new.
        let exec = Exec::new(
            top.nodes,
            &self.thread.cuda.pairs,
            mix(top.hash, self.returned),
            top.transfers,
        );
        self.remember(handle, exec);
    }

    pub fn updated(&mut self) {
        let (handle, graph) = (self.word(Role::Exec), self.word(Role::Graph));
        let mut exec = lock(&self.cuda.execs).remove(&handle).unwrap_or_default();
        let is_patched = self.thread.cuda.during.inside == Inside::Patch && {
            let sources = self.nodes(graph).unwrap_or_default();
            let is_patched = self.patch(&mut exec, &sources).is_some();
            if !is_patched {
                self.write_pairs(&sources);
            }
            is_patched
        };
        if !is_patched {
            // An update cannot change the edges.
            let mut top = Described::default();
            let described = self.describe(graph, false, &mut top);
            self.finish(handle, GraphChange::Updated, described);
            exec = Exec::new(Vec::new(), &[], top.hash, top.transfers);
        }
        self.remember(handle, exec);
    }

    fn remember(&self, handle: Handle, mut exec: Exec) {
        exec.has_conditionals = self.thread.cuda.during.met_conditional;
        self.cuda.transfers.note_graph(exec.transfers);
        lock(&self.cuda.execs).insert(handle, exec);
    }

    pub fn node_updated(&mut self, form: NodeUpdate) {
        let (node, mut changed) = (self.word(Role::Node), Described::default());
        let described = self.new_contents(form, node).and_then(|contents| {
            self.write_node(node, contents, Position::default(), &mut changed);
            self.describe_pending(false, &mut changed)
        });
        self.finish(self.word(Role::Exec), GraphChange::NodeUpdated, described);
        self.exec_edited(mix(0, node), changed.hash, changed.transfers);
    }

    pub fn node_enabled(&mut self) {
        let (node, enabled) = (self.word(Role::Node), self.half_word(Role::Choice) != 0);
        self.write(&Record::NodeEnabled {
            exec: self.word(Role::Exec) as u64,
            node: self.cuda.node_id(node),
            enabled,
        });
        self.exec_edited(mix(1, node), enabled.into(), Sizes::default());
    }

    pub fn exec_destroyed(&mut self) {
        let exec = self.word(Role::Exec);
        lock(&self.cuda.execs).remove(&exec);
        if let Some(sampling) = &self.cuda.sampling {
            sampling.forget_graph(exec);
        }
        self.write(&Record::GraphDestroyed { exec: exec as u64 });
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
        let stack = self.thread.stack();
        self.write(&Record::GraphReady {
            exec: exec as u64,
            graph: graph.unwrap_or(0),
            change,
            stack,
            duration: self.duration,
        });
        graph.unwrap_or(0)
    }

    /// Writes the nodes of a graph and of all inside it.
    fn describe(
        &mut self,
        graph: Handle,
        with_edges: bool,
        described: &mut Described,
    ) -> Option<()> {
        described.pending.push(Pending {
            graph,
            position: Position::default(),
        });
        self.describe_pending(with_edges, described)
    }

    fn describe_pending(&mut self, with_edges: bool, described: &mut Described) -> Option<()> {
        while let Some(Pending { graph, position }) = described.pending.pop() {
            let (nodes, first) = (self.nodes(graph)?, described.written + 1);
            for &node in &nodes {
                let contents = self.contents(node)?;
                self.write_node(node, contents, position, described);
            }
            if with_edges {
                let numbers: FxHashMap<_, _> = nodes.into_iter().zip(first..).collect();
                for (from, to, data) in self.edges(graph)? {
                    let [port, _, kind, ..] = data.to_le_bytes().map(u32::from);
                    self.write(&Record::GraphEdge {
                        from: *numbers.get(&from)?,
                        to: *numbers.get(&to)?,
                        programmatic: (port, kind)
                            == (driver::PORT_PROGRAMMATIC, driver::EDGE_PROGRAMMATIC),
                    });
                }
            }
        }
        Some(())
    }

    fn write_node(
        &mut self,
        handle: Handle,
        contents: Contents,
        position: Position,
        described: &mut Described,
    ) {
        let (Contents { work, inner }, Position { parent, body }) = (contents, position);
        self.spare_parent_kernel(work);
        self.write(&Record::GraphNode {
            node: self.cuda.node_id(handle),
            parent,
            body,
            work,
        });
        described.written += 1;
        described.hash = hash_work(described.hash, &work);
        described.transfers.add(&work);
        described
            .nodes
            .extend((parent == 0).then_some(Node { handle, work }));
        let parent = described.written;
        let bodies = (0..).zip(inner).map(|(body, graph)| Pending {
            graph,
            position: Position { parent, body },
        });
        described.pending.extend(bodies);
    }

    fn nodes(&self, graph: Handle) -> Option<Vec<Handle>> {
        // SAFETY: the graph is live, and the list is null or has room for `count` nodes.
        let get =
            |list, count: &mut usize| unsafe { (self.cuda.driver.graph_nodes)(graph, list, count) };
        let mut count = ask(|count| get(null_mut(), count))?;
        let mut nodes = vec![0; count];
        (count == 0 || get(nodes.as_mut_ptr(), &mut count) == 0).then_some(nodes)
    }

    fn edges(&self, graph: Handle) -> Option<impl Iterator<Item = (Handle, Handle, u64)> + use<>> {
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
        let edges = from.into_iter().zip(to).zip(data);
        read.then(|| edges.map(|((from, to), data)| (from, to, data)))
    }
}
