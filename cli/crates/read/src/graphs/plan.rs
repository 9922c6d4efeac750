//! An executable graph: its nodes, their order, and the numbers that GPU records know them by.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use launchtrace_format::{Launch, NodeId, Work};
use launchtrace_model::{Id, Source};
use rustc_hash::FxHashMap;

use super::description::Description;
use crate::calls::Template;

/// The deepest nesting of child graphs and conditional bodies.
const MAX_NESTING: usize = 256;

/// Ids count up, so in a tree the nodes of one graph lie together, however many graphs there are.
pub type Origins = BTreeMap<NodeId, NodeOrigin>;

/// Where a node came from. Clones share it.
#[derive(Clone, Copy, Debug)]
pub struct NodeOrigin {
    /// The node that was first made.
    pub root: NodeId,
    pub template: Option<Id<Template>>,
    pub source: Option<Id<Source>>,
    /// The id of the stream that it was captured on, or 0.
    pub stream: u32,
    /// The launch that was captured, which knows more than the driver tells of a node.
    pub launch: Option<Launch>,
}

#[derive(Clone)]
pub struct Node {
    pub work: Work,
    pub origin: Option<NodeOrigin>,
    pub parent: Option<usize>,
    pub enabled: bool,
    /// The graphs inside it, each as positions in an order that respects its edges.
    pub bodies: Vec<Vec<usize>>,
    /// The index part of its id in GPU records.
    pub number: u32,
    /// A kernel of its own graph must run before it, or after it.
    pub follows_kernel: bool,
    pub precedes_kernel: bool,
}

impl Node {
    pub fn is_kernel(&self) -> bool {
        matches!(self.work, Work::Kernel(_))
    }

    pub fn is_conditional(&self) -> bool {
        matches!(self.work, Work::Conditional { .. })
    }

    /// Whether running it is an operation.
    pub fn is_step(&self) -> bool {
        self.enabled && !matches!(self.work, Work::Nothing) && !is_container(self.work)
    }
}

fn is_container(work: Work) -> bool {
    matches!(work, Work::Child | Work::Conditional { .. })
}

#[derive(Clone)]
pub struct Plan {
    /// The graph part of the ids in GPU records.
    pub graph: u32,
    /// The nodes in the order of the description: each comes after its parent.
    pub nodes: Vec<Node>,
    pub top: Vec<usize>,
    /// The nodes from which an edge leads to each node.
    pub predecessors: Vec<Vec<usize>>,
    pub has_conditionals: bool,
    pub by_number: FxHashMap<u32, usize>,
    /// Updates name a node by the graph that was first instantiated.
    by_source: FxHashMap<NodeId, usize>,
}

impl Plan {
    /// `None` if the description is not one of a graph.
    pub fn new(description: &Description, graph: u32, origins: &Origins) -> Option<Self> {
        let mut depths = Vec::new();
        for (position, node) in description.nodes.iter().enumerate() {
            let depth = node
                .parent
                .map_or(Some(0), |parent| Some(depths[..position].get(parent)? + 1))?;
            depths.push(Some(depth).filter(|&depth| depth <= MAX_NESTING)?);
        }
        let nodes = description.nodes.iter().map(|node| Node {
            work: node.work,
            origin: origins.get(&node.source).copied(),
            parent: node.parent,
            enabled: true,
            bodies: Vec::new(),
            number: 0,
            follows_kernel: false,
            precedes_kernel: false,
        });
        let sources = description.nodes.iter().map(|node| node.source);
        let mut plan = Plan {
            graph,
            nodes: nodes.collect(),
            top: Vec::new(),
            predecessors: vec![Vec::new(); description.nodes.len()],
            has_conditionals: false,
            by_number: FxHashMap::default(),
            by_source: sources.zip(0..).collect(),
        };
        plan.has_conditionals = plan.nodes.iter().any(Node::is_conditional);
        plan.arrange(description)?;
        plan.number(description);
        Some(plan)
    }

    /// Sorts each graph by its edges, keeping the order of creation wherever they allow.
    fn arrange(&mut self, description: &Description) -> Option<()> {
        let mut successors = vec![Vec::new(); self.nodes.len()];
        let mut waiting = vec![0_u32; self.nodes.len()];
        for &(from, to) in &description.edges {
            successors.get_mut(from)?.push(to);
            *waiting.get_mut(to)? += 1;
            self.predecessors[to].push(from);
        }
        let mut ready: BinaryHeap<_> = (0..waiting.len())
            .filter(|&node| waiting[node] == 0)
            .map(Reverse)
            .collect();
        let mut order = Vec::new();
        while let Some(Reverse(node)) = ready.pop() {
            order.push(node);
            let passes_kernel = self.nodes[node].follows_kernel || self.nodes[node].is_kernel();
            for &next in &successors[node] {
                self.nodes[next].follows_kernel |= passes_kernel;
                waiting[next] -= 1;
                if waiting[next] == 0 {
                    ready.push(Reverse(next));
                }
            }
        }
        (order.len() == self.nodes.len()).then_some(())?;
        for &node in order.iter().rev() {
            let leads_to_kernel =
                |&next: &usize| self.nodes[next].precedes_kernel || self.nodes[next].is_kernel();
            self.nodes[node].precedes_kernel = successors[node].iter().any(leads_to_kernel);
        }

        let mut graphs: BTreeMap<(Option<usize>, u32), Vec<usize>> = BTreeMap::new();
        for node in order {
            graphs
                .entry((description.nodes[node].parent, description.nodes[node].body))
                .or_default()
                .push(node);
        }
        for ((parent, _), members) in graphs {
            match parent {
                Some(parent) => self.nodes[parent].bodies.push(members),
                None => self.top.extend(members),
            }
        }
        Some(())
    }

    /// CUPTI reports the ids of the top graph's nodes only. The driver then folds what is inside
    /// each child or conditional node into that graph, in order of creation: first all that node's
    /// own graphs, then what is inside those. Every record is checked against this by name and shape.
    fn number(&mut self, description: &Description) {
        let created = |members: &[usize]| {
            let mut members = members.to_vec();
            members.sort_unstable();
            members
        };
        let mut next = 0_u32;
        let mut pending = created(&self.top);
        for &node in &pending {
            let source = description.nodes[node].source;
            let id = description
                .instances
                .get(&source)
                .copied()
                .unwrap_or(NodeId {
                    graph: self.graph,
                    ..source
                });
            (self.graph, self.nodes[node].number) = (id.graph, id.index);
            next = next.max(id.index.saturating_add(1));
        }
        pending.reverse();
        while let Some(container) = pending.pop() {
            let inside: Vec<usize> = self.nodes[container]
                .bodies
                .iter()
                .flat_map(|body| created(body))
                .collect();
            for &node in &inside {
                self.nodes[node].number = next;
                next = next.saturating_add(1);
            }
            pending.extend(inside.into_iter().rev());
        }
        self.by_number = self.nodes.iter().map(|node| node.number).zip(0..).collect();
    }

    /// Takes the work of a whole graph of the same shape.
    pub fn update(&mut self, description: &Description, origins: &Origins) -> Option<()> {
        let all = Vec::from_iter(0..self.nodes.len());
        self.replace(description, 0, &all, origins)
    }

    /// Takes the work that has changed, and the origins of a graph whose ids count up from `first`.
    pub fn patch(
        &mut self,
        description: &Description,
        first: NodeId,
        origins: &Origins,
    ) -> Option<()> {
        for &(position, work) in &description.changes {
            let node = self.nodes.get_mut(position)?;
            node.work =
                Some(work).filter(|&work| !is_container(work) && !is_container(node.work))?;
        }
        for (node, position) in self.nodes.iter_mut().zip(0..) {
            let index = first.index.wrapping_add(position);
            node.origin = origins.get(&NodeId { index, ..first }).copied();
        }
        Some(())
    }

    /// Takes the work of one node, and of what is inside it. The node stays with its call.
    pub fn update_node(&mut self, description: &Description, origins: &Origins) -> Option<()> {
        let updated = description.nodes.first()?;
        let position = *self.by_source.get(&updated.source)?;
        if self.nodes[position].bodies.is_empty() {
            self.nodes[position].work = updated.work;
            return Some(());
        }
        let inside: Vec<usize> = (position..self.nodes.len())
            .filter(|&node| self.ancestors(node).any(|ancestor| ancestor == position))
            .collect();
        self.replace(description, 1, &inside, origins)
    }

    /// The description's nodes from `skip` on stand for `positions`, unless CUPTI paired them otherwise.
    fn replace(
        &mut self,
        description: &Description,
        skip: usize,
        positions: &[usize],
        origins: &Origins,
    ) -> Option<()> {
        (description.nodes.len() == skip + positions.len()).then_some(())?;
        for (new, &position) in description.nodes[skip..].iter().zip(positions) {
            let paired = description
                .instances
                .get(&new.source)
                .and_then(|id| self.by_number.get(&id.index));
            let old = &mut self.nodes[paired.copied().unwrap_or(position)];
            if is_container(old.work) == is_container(new.work) {
                old.origin = origins.get(&new.source).copied();
                if !is_container(old.work) {
                    old.work = new.work;
                }
            }
        }
        Some(())
    }

    pub fn enable(&mut self, source: NodeId, enabled: bool) -> Option<()> {
        self.by_source
            .get(&source)
            .map(|&node| self.nodes[node].enabled = enabled)
    }

    /// For each node that has no work, the most nodes with work on a path to it, and on one from it.
    /// Neither follows the order in which the nodes were made.
    pub fn depths_of_idle_nodes(&self) -> impl Iterator<Item = [u64; 2]> {
        let bodies = self.nodes.iter().flat_map(|node| &node.bodies).flatten();
        let order = self.top.iter().chain(bodies);
        let works = |node: usize| u64::from(!matches!(self.nodes[node].work, Work::Nothing));
        let mut depths = vec![[0; 2]; self.nodes.len()];
        for &node in order.clone() {
            for &earlier in &self.predecessors[node] {
                depths[node][0] = depths[node][0].max(depths[earlier][0] + works(earlier));
            }
        }
        for &node in order.rev() {
            for &earlier in &self.predecessors[node] {
                depths[earlier][1] = depths[earlier][1].max(depths[node][1] + works(node));
            }
        }
        (depths.into_iter().enumerate())
            .filter_map(move |(node, depths)| (works(node) == 0).then_some(depths))
    }

    /// The nodes around `node`, innermost first.
    pub fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.nodes[node].parent, |&parent| self.nodes[parent].parent)
    }

    /// The steps and conditional nodes of a graph, with child graphs opened in place.
    pub fn flatten(&self, members: &[usize]) -> Vec<usize> {
        let mut flat = Vec::new();
        let mut pending: Vec<usize> = members.iter().rev().copied().collect();
        while let Some(position) = pending.pop() {
            let node = &self.nodes[position];
            if node.is_step() || node.is_conditional() {
                flat.push(position);
            } else {
                pending.extend(node.bodies.iter().flatten().rev());
            }
        }
        flat
    }
}
