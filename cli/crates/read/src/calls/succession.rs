//! The order of the calls and ranges directly inside one instance of a range.

use launchtrace_model::summary::{Child, Resource};
use launchtrace_model::{Id, Kernel, Mode, Origin, PathNode};
use rustc_hash::FxHashSet;

use super::{Grouper, ThreadId};
use crate::sink::Sink;
use crate::tables::Tables;

/// Lists each child the first time that it follows another, so that a loop's length leaves no mark.
pub struct Succession {
    range: Id<PathNode>,
    last: Option<Child>,
    seen: FxHashSet<(Option<Child>, Child)>,
    listed: Vec<Child>,
}

impl Succession {
    pub fn add(known: &mut Option<Box<Self>>, range: Id<PathNode>, child: Child) {
        let this = known.get_or_insert_with(|| {
            Box::new(Succession {
                range,
                last: None,
                seen: FxHashSet::default(),
                listed: Vec::new(),
            })
        });
        let last = this.last.replace(child);
        if last != Some(child) && (last.is_none() || this.seen.insert((last, child))) {
            this.listed.push(child);
        }
    }

    #[inline]
    pub fn hand_on(ended: Option<Box<Self>>, sink: &mut dyn Sink) {
        if let Some(ended) = ended {
            sink.range_use(Some(ended.range), Resource::Instance);
            if ended.listed.len() > 1 {
                sink.range_order(ended.range, ended.listed);
            }
        }
    }
}

impl Grouper<'_> {
    /// Adds a call that begins with this kernel to the order of each range around it.
    pub(super) fn hold_succession(
        &mut self,
        tables: &mut Tables,
        id: ThreadId,
        call: Origin,
        kernel: Option<Id<Kernel>>,
    ) {
        let thread = &mut self.threads[id];
        let mut inner = Child {
            name: Some(call.name),
            mode: call.mode,
            kernel,
        };
        let direct = |name| Child {
            name,
            mode: Mode::Direct,
            kernel: None,
        };
        let mut children = vec![(tables.paths.id(call.node()), direct(None))];
        let mut around = call.path;
        if call.mode == Mode::Replay {
            (around, children) = (call.launched_from, Vec::new());
        }
        while let Some(node) = around {
            let PathNode { parent, name } = tables.paths.table[node];
            children.push((node, inner));
            (around, inner) = (parent, direct(Some(name)));
        }
        let test = (thread.test_trail.path).map(|node| (&mut thread.test_succession, node));
        let depth = thread.ranges.depth();
        let ranges = thread.ranges.with_nodes(tables, &self.naming, depth);
        for (succession, node) in ranges
            .map(|(range, node)| (&mut range.succession, node))
            .chain(test)
        {
            if let Some(&(_, child)) = children.iter().find(|(parent, _)| *parent == node) {
                Succession::add(succession, node, child);
            }
        }
    }
}
