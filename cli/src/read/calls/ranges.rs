//! The NVTX ranges that are open on one thread.

use super::open::{CapturedRange, Label, OpenCall};
use super::script::Contents;
use crate::model::{FoundBy, Id, Path, PathNode, Shape, Source, Text};
use crate::read::tables::Tables;

/// The domain of CUB and Thrust.
pub const LIBRARY_DOMAIN: &str = "CCCL";
/// Ranges open at once on a thread. Beyond that one from the middle is given up, so that a program
/// that never pops keeps its outermost and innermost ranges.
const MAX_DEPTH: usize = 128;

/// What a range is opened with.
pub struct Opening {
    /// 0 for a pushed range.
    pub id: u64,
    pub domain: u32,
    pub name: Text,
    pub start: u64,
}

pub struct OpenRange {
    pub opening: Opening,
    /// Among the process's ranges.
    pub number: u64,
    pub is_library: bool,
    pub is_chosen: bool,
    pub queries: u64,
    /// Once an operation has belonged to it.
    pub call: Option<OpenCall>,
    /// Once anything has run inside it, if contents are wanted.
    pub inside: Option<Box<Inside>>,
    /// The path that ends with it. Most ranges hold no operation and never need one.
    pub node: Option<Id<PathNode>>,
}

/// All that has run while a range was open on its thread.
pub struct Inside {
    pub node: Id<PathNode>,
    pub contents: Contents,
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
    fn path(&mut self, tables: &mut Tables, depth: usize) -> Path {
        self.0[..depth].iter_mut().fold(None, |parent, range| {
            Some(*range.node.get_or_insert_with(|| {
                let name = tables.names.id_of(&*range.opening.name);
                tables.paths.id(PathNode { parent, name })
            }))
        })
    }

    pub fn whole_path(&mut self, tables: &mut Tables) -> Path {
        self.path(tables, self.0.len())
    }

    /// Counts operations as inside every range.
    pub fn count(&mut self, tables: &mut Tables, shape: Shape, count: u64) {
        self.whole_path(tables);
        for range in &mut self.0 {
            let Some(node) = range.node else { continue };
            let contents = Contents::new();
            let inside = range
                .inside
                .get_or_insert_with(|| Box::new(Inside { node, contents }));
            *inside.contents.entry(shape).or_default() += count;
        }
    }

    pub fn captured(&mut self, tables: &mut Tables) -> Vec<CapturedRange> {
        self.whole_path(tables);
        let captured = |range: &OpenRange| {
            let (number, node) = (range.number, range.node?);
            Some(CapturedRange { number, node })
        };
        self.0.iter().filter_map(captured).collect()
    }

    pub fn path_outside_library(&mut self, tables: &mut Tables) -> Path {
        self.path(tables, self.library().unwrap_or(self.0.len()))
    }

    pub fn label(
        &mut self,
        tables: &mut Tables,
        position: usize,
        source: Option<Id<Source>>,
    ) -> Label {
        Label {
            path: self.path(tables, position),
            name: tables.names.id_of(&*self.0[position].opening.name),
            found_by: FoundBy::Nvtx,
            inferred: false,
            chosen: self.0[position].is_chosen,
            source,
        }
    }
}

/// The ranges that two paths both start with.
pub fn common_path(tables: &Tables, mut first: Path, mut second: Path) -> Path {
    // A node is always made after its parent, so the later of two cannot be the other's ancestor.
    while first != second {
        let later = if first > second {
            &mut first
        } else {
            &mut second
        };
        *later = later.and_then(|node| tables.paths.table[node].parent);
    }
    first
}
