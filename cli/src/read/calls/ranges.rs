//! The NVTX ranges that are open on one thread.

use std::rc::Rc;

use super::open::{Label, OpenCall};
use crate::model::{FoundBy, Id, Path, PathNode, Source, Text};
use crate::read::builder::Builder;

/// The domain of CUB and Thrust.
pub const LIBRARY_DOMAIN: &str = "CCCL";
/// Ranges open at once on a thread. Beyond that one from the middle is given up, so that a program
/// that never pops keeps its outermost and innermost ranges.
const MAX_DEPTH: usize = 128;

pub struct OpenRange {
    /// 0 for a pushed range.
    pub id: u64,
    pub domain: u32,
    pub name: Text,
    pub start: u64,
    pub queries: u64,
    /// Once an operation has belonged to it.
    pub call: Option<OpenCall>,
    is_library: bool,
    is_chosen: bool,
    /// The path that ends with it. Most ranges hold no operation and never need one.
    node: Option<Id<PathNode>>,
}

impl OpenRange {
    pub fn new(
        id: u64,
        domain: u32,
        name: Text,
        start: u64,
        is_library: bool,
        is_chosen: bool,
    ) -> Self {
        OpenRange {
            id,
            domain,
            name,
            start,
            queries: 0,
            call: None,
            is_library,
            is_chosen,
            node: None,
        }
    }
}

/// Outermost first.
#[derive(Default)]
pub struct OpenRanges(Vec<OpenRange>);

impl OpenRanges {
    /// Returns the range that had to make room, if any.
    pub fn push(&mut self, range: OpenRange) -> Option<OpenRange> {
        self.0.push(range);
        (self.0.len() > MAX_DEPTH).then(|| self.remove_at(MAX_DEPTH / 2))
    }

    /// Removes the innermost range that matches.
    pub fn remove(&mut self, matches: impl Fn(&OpenRange) -> bool) -> Option<OpenRange> {
        self.0
            .iter()
            .rposition(matches)
            .map(|position| self.remove_at(position))
    }

    fn remove_at(&mut self, position: usize) -> OpenRange {
        self.0[position..]
            .iter_mut()
            .for_each(|inner| inner.node = None);
        self.0.remove(position)
    }

    pub fn at(&mut self, position: usize) -> &mut OpenRange {
        &mut self.0[position]
    }

    pub fn chosen(&self) -> Option<usize> {
        self.0.iter().position(|range| range.is_chosen)
    }

    pub fn library(&self) -> Option<usize> {
        self.0.iter().position(|range| range.is_library)
    }

    pub fn innermost(&self) -> Option<usize> {
        self.0.len().checked_sub(1)
    }

    /// The path of the outermost `depth` ranges.
    fn path(&mut self, builder: &mut Builder, depth: usize) -> Path {
        self.0[..depth].iter_mut().fold(None, |parent, range| {
            Some(*range.node.get_or_insert_with(|| {
                let name = builder.texts.id(range.name.clone());
                builder.paths.id(PathNode { parent, name })
            }))
        })
    }

    pub fn whole_path(&mut self, builder: &mut Builder) -> Path {
        self.path(builder, self.0.len())
    }

    pub fn path_outside_library(&mut self, builder: &mut Builder) -> Path {
        self.path(builder, self.library().unwrap_or(self.0.len()))
    }

    pub fn label(
        &mut self,
        builder: &mut Builder,
        position: usize,
        source: Option<Rc<Source>>,
    ) -> Label {
        Label {
            path: self.path(builder, position),
            name: builder.texts.id(self.0[position].name.clone()),
            found_by: FoundBy::Nvtx,
            inferred: false,
            chosen: self.0[position].is_chosen,
            source,
        }
    }
}

/// The ranges that two paths both start with.
pub fn common_path(builder: &Builder, mut first: Path, mut second: Path) -> Path {
    // A node is always made after its parent, so the later of two cannot be the other's ancestor.
    while first != second {
        let later = if first > second {
            &mut first
        } else {
            &mut second
        };
        *later = later.and_then(|node| builder.paths.table[node].parent);
    }
    first
}
