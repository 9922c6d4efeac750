//! What the tracer remembers of each executable graph, so that an update journals only what changed.
//!
//! Every node is still read from the driver, which is cheap. What is saved is asking CUPTI for ids,
//! asking the driver for edges, which takes quadratic time, and writing it all down.

use cupti_sys::Handle;
use cupti_sys::entry_points::Role;
use launchtrace_format::{NodeId, Record, Work};
use rustc_hash::FxHashMap;

use super::call::Call;
use super::launches::size_classes;
use super::transfers::Sizes;
use crate::lock;
use crate::place::{mix, size_class};

/// A node of the graph that the program gave, and the executable graph's node for it.
#[derive(Clone, Copy)]
pub struct Pair {
    pub source: Handle,
    pub instance: Handle,
}

/// A top-level node, as the journal has it.
#[derive(Clone, Copy)]
pub struct Node {
    pub handle: Handle,
    pub work: Work,
}

#[derive(Default)]
pub struct Exec {
    /// The executable graph's own nodes, in the order of its description. It is empty if the graph
    /// has graphs inside it, or if the journal's order may have come to differ.
    nodes: Vec<Node>,
    /// A node was updated by itself, so any `work` in `nodes` may be out of date.
    is_stale: bool,
    pub has_conditionals: bool,
    pub transfers: Sizes,
    /// A hash of all its work, by which launches of it are told from those of others.
    pub hash: u64,
    /// The parts of `hash` that stand for changes to single nodes.
    edits: FxHashMap<u64, u64>,
}

pub type Execs = FxHashMap<Handle, Exec>;

/// Adds a node's work to the hash of a graph.
#[inline]
pub fn hash_work(hash: u64, work: &Work) -> u64 {
    match *work {
        Work::Kernel(launch) => {
            let sizes = size_classes(launch.grid, launch.shared_dynamic);
            mix(hash, (launch.kernel, launch.block, sizes))
        }
        Work::Memset { bytes } | Work::Copy { bytes, .. } => mix(hash, size_class(bytes)),
        _ => hash,
    }
}

impl Exec {
    /// `nodes` are those of the source graph, and `pairs` is what CUPTI said as it was instantiated.
    pub fn new(mut nodes: Vec<Node>, pairs: &[Pair], hash: u64, transfers: Sizes) -> Self {
        let instances: FxHashMap<_, _> = pairs
            .iter()
            .map(|pair| (pair.source, pair.instance))
            .collect();
        for node in &mut nodes {
            node.handle = instances.get(&node.handle).copied().unwrap_or(0);
        }
        if nodes
            .iter()
            .any(|node| matches!(node.work, Work::Child | Work::Conditional { .. }))
        {
            nodes.clear();
        }
        Exec {
            nodes,
            hash,
            transfers,
            ..Exec::default()
        }
    }

    pub fn can_be_patched(&self) -> bool {
        !self.nodes.is_empty()
    }

    /// Whether the driver has paired every node that it names with the one in the same position.
    fn pairs_in_order(&self, sources: &[Handle], pairs: &[Pair]) -> bool {
        let mut position = 0;
        let mut positions: Option<FxHashMap<Handle, usize>> = None;
        pairs.iter().all(|pair| {
            if sources.get(position) != Some(&pair.source) {
                let positions =
                    positions.get_or_insert_with(|| sources.iter().copied().zip(0..).collect());
                let Some(&found) = positions.get(&pair.source) else {
                    return false;
                };
                position = found;
            }
            position += 1;
            self.nodes[position - 1].handle == pair.instance
        })
    }
}

impl Call<'_> {
    /// Notes a change to one node of the executable graph. `what` names the node and the property.
    pub fn exec_edited(&self, what: u64, value: u64, transfers: Sizes) {
        self.cuda.transfers.note_graph(transfers);
        if let Some(exec) = lock(&self.cuda.execs).get_mut(&self.word(Role::Exec)) {
            let part = mix(what, value);
            exec.hash ^= part ^ exec.edits.insert(what, part).unwrap_or(0);
            exec.transfers = exec.transfers.join(transfers);
            exec.is_stale = true;
        }
    }

    /// Journals an update as its differences, if the nodes can stand for each other by position.
    pub fn patch(&mut self, exec: &mut Exec, sources: &[Handle]) -> Option<()> {
        (sources.len() == exec.nodes.len()
            && exec.pairs_in_order(sources, &self.thread.cuda.pairs))
        .then_some(())?;
        let first = self.first_of_consecutive_ids(sources)?;
        let (mut hash, mut transfers) = (0, Sizes::default());
        for ((position, node), &source) in (0..).zip(&mut exec.nodes).zip(sources) {
            // An update can change neither a node's kind, nor whether its launch is cooperative.
            let work = match node.work {
                Work::Kernel(launch) => self.kernel_node(source, Some(launch.cooperative)),
                _ => self.contents(source).map(|contents| contents.work),
            };
            let Some(work) = work else {
                self.unreadable();
                continue;
            };
            hash = hash_work(hash, &work);
            transfers.add(&work);
            if work != node.work || exec.is_stale {
                node.work = work;
                self.spare_parent_kernel(work);
                self.write(&Record::NodeChanged { position, work });
            }
        }
        (exec.hash, exec.transfers, exec.is_stale) = (hash, transfers, false);
        exec.edits.clear();
        let stack = self.thread.stack();
        self.write(&Record::GraphPatched {
            exec: self.word(Role::Exec) as u64,
            first,
            stack,
            duration: self.duration,
        });
        Some(())
    }

    /// The driver lists nodes in the order of their creation, in which CUPTI also numbers them. So
    /// their ids are consecutive unless a node has been destroyed.
    fn first_of_consecutive_ids(&self, nodes: &[Handle]) -> Option<NodeId> {
        let first = self.cuda.node_id(*nodes.first()?);
        let follows = |position: usize| {
            let index = first.index.wrapping_add(position as u32);
            self.cuda.node_id(nodes[position]) == NodeId { index, ..first }
        };
        (first.is_some() && follows(nodes.len() / 2) && follows(nodes.len() - 1)).then_some(first)
    }

    /// Journals the pairs that were held back in the hope of a patch.
    pub fn write_pairs(&mut self, sources: &[Handle]) {
        let sources: rustc_hash::FxHashSet<_> = sources.iter().collect();
        for pair in std::mem::take(&mut self.thread.cuda.pairs) {
            // Any other node may be gone by now.
            if sources.contains(&pair.source) {
                let (node, source) = (
                    self.cuda.node_id(pair.instance),
                    self.cuda.node_id(pair.source),
                );
                self.write(&Record::NodeInstantiated { node, source });
            }
        }
    }
}
