//! Turns the nodes that a launch runs into the script of its operations.

use std::rc::Rc;

use launchtrace_format::{self as format, NodeId};
use launchtrace_model::{Gpu, Id, Work};
use rustc_hash::{FxHashMap, FxHashSet};

use super::plan::Plan;
use crate::builder::Builder;
use crate::calls::{Link, NodeAllocation, Script, ScriptWriter, Template, Templates};
use crate::definitions::Definitions;
use crate::tables::UNNAMED;

/// What the nodes of one launch are read with.
pub struct Expander<'a> {
    pub definitions: &'a Definitions,
    pub templates: &'a Templates,
    pub plan: &'a Plan,
    pub gpu: Option<Id<Gpu>>,
    pub links: &'a Option<Rc<[Link]>>,
    pub allocations: &'a [NodeAllocation],
}

/// The instance that a captured call's next node belongs to, and the nodes that it has run.
struct OpenPart {
    number: u32,
    seen: FxHashSet<NodeId>,
}

impl Expander<'_> {
    /// The work of a node, completed from the launch that it was captured from.
    pub fn work(&self, builder: &mut Builder<'_>, node: usize) -> Option<Id<Work>> {
        let (definitions, node) = (self.definitions, &self.plan.nodes[node]);
        let (mut work, captured) = (node.work, node.origin.and_then(|origin| origin.launch));
        if let (format::Work::Kernel(launch), Some(captured)) = (&mut work, captured) {
            // Before 12.3 the driver cannot name a node's kernel.
            if definitions
                .kernel(launch.kernel)
                .is_some_and(|kernel| builder.tables.kernels[kernel].names.symbol == UNNAMED)
            {
                launch.kernel = captured.kernel;
            }
            if definitions.kernel(launch.kernel) == definitions.kernel(captured.kernel) {
                launch.programmatic |= captured.programmatic;
                launch.carveout = captured.carveout;
            }
        }
        definitions.work(builder, work, self.gpu)
    }

    fn own_template(&self, node: usize) -> Option<Id<Template>> {
        self.plan.nodes[node].origin?.template
    }

    /// `executed` lists the nodes that run, in order, and one in a loop is there many times.
    /// `placed` is told the position in `executed` of each node that becomes a step.
    pub fn script(
        &self,
        builder: &mut Builder<'_>,
        executed: impl Iterator<Item = usize>,
        mut placed: impl FnMut(usize),
    ) -> Script {
        let plan = self.plan;
        let mut writer = ScriptWriter::new(self.templates, self.links.clone());
        let mut open: FxHashMap<Option<Id<Template>>, OpenPart> = FxHashMap::default();
        for (position, node) in executed.enumerate() {
            let Some(work) = self.work(builder, node) else {
                continue;
            };
            let outer = || {
                plan.ancestors(node)
                    .filter_map(|ancestor| self.own_template(ancestor))
            };
            let template = self.own_template(node).or_else(|| outer().next());
            let part = open.entry(template).or_insert_with(|| OpenPart {
                number: writer.begin_part(template),
                seen: FxHashSet::default(),
            });
            // A node that runs again starts its call again, unless the loop is part of that call.
            if let (Some(origin), Some(template)) = (plan.nodes[node].origin, template)
                && !part.seen.insert(origin.root)
                && outer().all(|outer| outer != template)
            {
                writer.repeat_ranges(template, outer().next());
                part.number = writer.begin_part(Some(template));
                part.seen = FxHashSet::from_iter([origin.root]);
            }
            placed(position);
            let source = plan.nodes[node].origin.and_then(|origin| origin.source);
            writer.push(builder.tables, work, part.number, source, node as u32);
        }
        writer.finish(builder.tables, self.allocations)
    }

    /// Operations that all belong to the graph's own call.
    pub fn unattributed(&self, builder: &mut Builder<'_>, works: &[Id<Work>]) -> Script {
        let mut writer = ScriptWriter::new(self.templates, None);
        let part = writer.begin_part(None);
        for &work in works {
            writer.push(builder.tables, work, part, None, 0);
        }
        writer.finish(builder.tables, self.allocations)
    }
}
