//! Shares out a graph's steps among chains, which stand for streams.
//!
//! A captured step is on the chain of the stream that it was captured on, so a replay has the roles of
//! the direct call. Any other step goes on with a chain that it follows, if that has not gone on yet.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::Plan;
use crate::calls::Link;

/// The steps that are searched to see whether one follows another. Beyond that the capture is trusted.
const SEARCHED: usize = 256;

/// A link for each node, unless all steps are on one chain.
pub fn links(plan: &Plan) -> Option<Rc<[Link]>> {
    let mut chains = Chains {
        plan,
        links: vec![Link::default(); plan.nodes.len()],
        before: vec![Vec::new(); plan.nodes.len()],
        ends: vec![Vec::new(); plan.nodes.len()],
        tails: Vec::new(),
        of_stream: FxHashMap::default(),
    };
    chains.walk(&plan.top, &[]);
    (chains.tails.len() > 1).then(|| chains.links.into())
}

struct Chains<'p> {
    plan: &'p Plan,
    links: Vec<Link>,
    /// The nearest steps before each step.
    before: Vec<Vec<usize>>,
    /// The last steps that are done when each node is.
    ends: Vec<Vec<usize>>,
    /// The last step of each chain so far, and whether a stream's capture began that chain.
    tails: Vec<(usize, bool)>,
    of_stream: FxHashMap<u32, usize>,
}

impl Chains<'_> {
    /// Goes through one graph, which follows the steps of `entry`, and gives its last steps.
    fn walk(&mut self, members: &[usize], entry: &[usize]) -> Vec<usize> {
        let plan = self.plan;
        for &position in members {
            let (node, predecessors) = (&plan.nodes[position], &plan.predecessors[position]);
            let mut before = match predecessors[..] {
                [] => entry.to_vec(),
                _ => self.ends_of(predecessors.iter().copied()),
            };
            if node.is_step() {
                self.link(position, std::mem::replace(&mut before, vec![position]));
            }
            for body in &node.bodies {
                let ends = self.walk(body, &before);
                // A conditional body may not run, and then what came before it is last.
                before.retain(|step| node.is_conditional() && !ends.contains(step));
                before.extend(ends);
            }
            self.ends[position] = before;
        }
        let followed: FxHashSet<_> = members
            .iter()
            .flat_map(|&node| &plan.predecessors[node])
            .collect();
        self.ends_of(
            members
                .iter()
                .copied()
                .filter(|node| !followed.contains(node)),
        )
    }

    fn ends_of(&self, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut ends = Vec::from_iter(nodes.flat_map(|node| &self.ends[node]).copied());
        ends.sort_unstable();
        ends.dedup();
        ends
    }

    fn link(&mut self, step: usize, before: Vec<usize>) {
        let node = &self.plan.nodes[step];
        // The streams that an inner graph was captured on are not those of the graph around it.
        let stream = node
            .origin
            .filter(|_| node.parent.is_none())
            .map(|origin| origin.stream)
            .filter(|&stream| stream != 0);
        let chain = match stream.and_then(|stream| self.of_stream.get(&stream)) {
            Some(&chain) => {
                Some(chain).filter(|&chain| self.leads_to(self.tails[chain].0, &before))
            }
            None => {
                let chains = before
                    .iter()
                    .map(|&earlier| (earlier, self.links[earlier].chain as usize));
                let is_open = |&(earlier, chain): &(usize, usize)| {
                    let (tail, is_captured) = self.tails[chain];
                    tail == earlier && !(is_captured && stream.is_some())
                };
                chains.filter(is_open).map(|(_, chain)| chain).min()
            }
        };
        let chain = chain.unwrap_or_else(|| {
            self.tails.push((step, false));
            self.tails.len() - 1
        });
        self.tails[chain] = (step, self.tails[chain].1 || stream.is_some());
        self.of_stream.extend(stream.map(|stream| (stream, chain)));
        self.links[step].chain = chain as u32;
        for &earlier in &before {
            if self.links[earlier].chain != chain as u32 {
                self.links[earlier].is_awaited = true;
                self.links[step].awaits.push(earlier as u32);
            }
        }
        self.before[step] = before;
    }

    /// Whether `step` is one of `later`, or comes before one of them.
    fn leads_to(&self, step: usize, later: &[usize]) -> bool {
        if later.contains(&step) {
            return true;
        }
        let (mut pending, mut seen) = (later.to_vec(), FxHashSet::default());
        while let Some(next) = pending.pop() {
            if next == step || seen.len() == SEARCHED {
                return true;
            }
            if seen.insert(next) {
                pending.extend(&self.before[next]);
            }
        }
        false
    }
}
