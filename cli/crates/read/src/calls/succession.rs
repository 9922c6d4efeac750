//! The order of the calls and ranges directly inside one instance of a range.

use launchtrace_model::summary::{Child, Resource};
use launchtrace_model::{Id, PathNode};
use rustc_hash::FxHashSet;

use crate::sink::Sink;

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
