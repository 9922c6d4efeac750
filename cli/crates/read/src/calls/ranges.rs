//! The NVTX ranges that are open on one thread.

use launchtrace_model::{FoundBy, Id, PathNode, Source, Text, Usage};
use launchtrace_names as names;

use super::clock::Moment;
use super::contents::Contents;
use super::naming::{Naming, Trail};
use super::open::{CapturedRange, Label, OpenCall};
use super::succession::Succession;
use crate::tables::Tables;

/// The domain of CUB and Thrust.
const LIBRARY_DOMAIN: &str = "CCCL";
/// The domain in which CCCL's tests open a range for each case.
const TEST_DOMAIN: &str = "C2H";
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

/// What sets a range apart for the [rules](super::rules).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RangeKind {
    /// The range matches `--call`, and may be of another kind too.
    Chosen,
    Compilation,
    Jitted,
    Library,
    /// `emit_nvtx` opened it.
    Annotated,
    TestCase,
}

pub struct OpenRange {
    pub opening: Opening,
    /// The range's number among the process's.
    pub number: u64,
    kind: Option<RangeKind>,
    is_chosen: bool,
    pub began: Moment,
    /// What was used in it before it had a step of its own.
    pub usage: Option<Box<Usage>>,
    /// The thread's [activity](super::thread::Thread::activity) when the range was opened.
    pub activity: u64,
    /// The range's call, once an operation has belonged to it.
    pub call: Option<OpenCall>,
    /// What is inside it, if contents are wanted.
    pub inside: Option<Box<Inside>>,
    pub succession: Option<Box<Succession>>,
    /// The trail that ends with it. Most ranges hold no operation and never need one.
    trail: Trail,
}

/// All that has run while a range was open on its thread.
pub struct Inside {
    pub node: Id<PathNode>,
    pub contents: Contents,
}

impl RangeKind {
    /// Only the stack of an operation makes it matter whether a range is annotated.
    #[inline]
    pub fn of(domain: Option<&str>, name: &str, stacks: bool) -> Option<Self> {
        match domain {
            Some(LIBRARY_DOMAIN) => Some(RangeKind::Library),
            Some(TEST_DOMAIN) => Some(RangeKind::TestCase),
            _ if names::calls::is_compilation(name) => Some(RangeKind::Compilation),
            _ if names::calls::is_jitted(name) => Some(RangeKind::Jitted),
            _ => (stacks && names::calls::is_annotated(name)).then_some(RangeKind::Annotated),
        }
    }
}

impl OpenRange {
    #[inline]
    pub fn new(opening: Opening, number: u64, kind: Option<RangeKind>, is_chosen: bool) -> Self {
        OpenRange {
            opening,
            number,
            kind,
            is_chosen,
            began: Moment::default(),
            usage: None,
            activity: 0,
            call: None,
            inside: None,
            succession: None,
            trail: Trail::default(),
        }
    }

    #[inline]
    pub fn is(&self, kind: RangeKind) -> bool {
        match kind {
            RangeKind::Chosen => self.is_chosen,
            _ => self.kind == Some(kind),
        }
    }
}

#[derive(Default)]
pub struct OpenRanges {
    /// The open ranges, outermost first.
    open: Vec<OpenRange>,
    /// What lies around them all: a test, or the ranges of the thread that this one works for.
    root: Trail,
}

impl OpenRanges {
    /// Returns the range that had to make room, if any.
    #[inline]
    pub fn push(&mut self, range: OpenRange) -> Option<OpenRange> {
        self.open.push(range);
        (self.open.len() > MAX_DEPTH).then(|| self.remove_at(MAX_DEPTH / 2))
    }

    /// The position of the innermost range that matches.
    #[inline]
    pub fn find(&self, matches: impl Fn(&OpenRange) -> bool) -> Option<usize> {
        self.open.iter().rposition(matches)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut OpenRange> {
        self.open.iter_mut()
    }

    #[inline(always)]
    pub fn remove_at(&mut self, position: usize) -> OpenRange {
        self.forget_trails(position + 1);
        if position + 1 < self.open.len() {
            self.open[position..].rotate_left(1);
        }
        self.open.pop().expect("the position is that of a range")
    }

    fn forget_trails(&mut self, from: usize) {
        (self.open[from..].iter_mut()).for_each(|range| range.trail = Trail::default());
    }

    #[inline]
    pub fn root(&self) -> Trail {
        self.root
    }

    #[inline]
    pub fn set_root(&mut self, root: Trail) {
        if std::mem::replace(&mut self.root, root) != root {
            self.forget_trails(0);
        }
    }

    #[inline]
    pub fn at(&mut self, position: usize) -> &mut OpenRange {
        &mut self.open[position]
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    #[inline]
    pub fn outermost(&self, kind: RangeKind) -> Option<usize> {
        self.open.iter().position(|range| range.is(kind))
    }

    pub fn number_of_outermost(&self, kind: RangeKind) -> Option<u64> {
        Some(self.open[self.outermost(kind)?].number)
    }

    /// Whether the program has called a jitted function, and that is running.
    pub fn run_a_jitted_function(&self) -> bool {
        let mut jitted = self.open.iter().filter(|range| range.is(RangeKind::Jitted));
        jitted.any(|range| names::calls::is_jitted_by_user(&range.opening.name))
    }

    pub fn position_of_started(&self, id: u64) -> Option<usize> {
        self.open.iter().position(|range| range.opening.id == id)
    }

    /// The innermost range that is the program's own.
    pub fn innermost_own(&self) -> Option<&OpenRange> {
        self.open.iter().rfind(|range| range.kind.is_none())
    }

    /// The trail of the outermost `depth` ranges.
    #[inline]
    pub fn trail(&mut self, tables: &mut Tables, naming: &Naming<'_>, depth: usize) -> Trail {
        (self.open[..depth].iter_mut()).fold(self.root, |outer, range| {
            if range.trail.path.is_none() {
                let named = naming.name(tables, &range.opening.name);
                range.trail = outer.enter(tables, naming, named.name, named.raw);
            }
            range.trail
        })
    }

    pub fn whole_trail(&mut self, tables: &mut Tables, naming: &Naming<'_>) -> Trail {
        self.trail(tables, naming, self.depth())
    }

    pub fn trail_outside_library(&mut self, tables: &mut Tables, naming: &Naming<'_>) -> Trail {
        let depth = self.outermost(RangeKind::Library);
        self.trail(tables, naming, depth.unwrap_or(self.depth()))
    }

    /// The outermost `depth` ranges, each with the path that ends with it.
    pub fn with_nodes(
        &mut self,
        tables: &mut Tables,
        naming: &Naming<'_>,
        depth: usize,
    ) -> impl Iterator<Item = (&mut OpenRange, Id<PathNode>)> + use<'_> {
        self.trail(tables, naming, depth);
        (self.open[..depth].iter_mut())
            .filter_map(|range| range.trail.path.map(|node| (range, node)))
    }

    pub fn label(
        &mut self,
        tables: &mut Tables,
        naming: &Naming<'_>,
        position: usize,
        source: Option<Id<Source>>,
    ) -> Label {
        let trail = self.trail(tables, naming, position);
        let range = &self.open[position];
        let named = naming.name(tables, &range.opening.name);
        Label {
            raw_name: named.raw,
            chosen: range.is_chosen,
            source,
            ..Label::new(named.name, trail, FoundBy::Nvtx)
        }
    }
}

impl OpenRange {
    /// All that is inside it so far. `node` is the path that ends with it.
    pub fn contents(&mut self, node: Id<PathNode>) -> &mut Contents {
        let contents = Contents::default();
        &mut self
            .inside
            .get_or_insert_with(|| Box::new(Inside { node, contents }))
            .contents
    }

    pub fn captured(&self, node: Id<PathNode>) -> CapturedRange {
        let number = self.number;
        CapturedRange { number, node }
    }
}
