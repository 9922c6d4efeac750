//! A graph's description, as its records arrive.

use launchtrace_format::{DelayCause, NodeId, Work};
use rustc_hash::FxHashMap;

pub struct DescribedNode {
    pub source: NodeId,
    /// The position of the child or conditional node that it is in.
    pub parent: Option<usize>,
    pub body: u32,
    pub work: Work,
}

#[derive(Default)]
pub struct Description {
    pub nodes: Vec<DescribedNode>,
    /// Positions in `nodes`, if they are valid.
    pub edges: Vec<(usize, usize)>,
    /// The executable graph's node for each source node, where CUPTI said.
    pub instances: FxHashMap<NodeId, NodeId>,
    /// The positions of the nodes to which a patch gives other work.
    pub changes: Vec<(usize, Work)>,
    /// The nodes that hold up their graph without being steps.
    pub delays: Vec<(NodeId, DelayCause)>,
    /// The nodes that allocate, with their bytes.
    pub allocations: Vec<(NodeId, u64)>,
}

impl Description {
    pub fn instantiated(&mut self, node: NodeId, source: NodeId) {
        self.instances.insert(source, node);
    }

    pub fn node(&mut self, source: NodeId, parent: u32, body: u32, work: Work) {
        self.nodes.push(DescribedNode {
            source,
            parent: (parent as usize).checked_sub(1),
            body,
            work,
        });
    }

    pub fn edge(&mut self, from: u32, to: u32, programmatic: bool) {
        let [from, to] = [from, to].map(|number| (number as usize).wrapping_sub(1));
        self.edges.push((from, to));
        if let Some(Work::Kernel(launch)) = self.nodes.get_mut(to).map(|node| &mut node.work) {
            launch.programmatic |= programmatic;
        }
    }
}
