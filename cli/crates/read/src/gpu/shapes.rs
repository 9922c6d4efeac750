//! Checks a GPU record against the operation that it is said to be of.

use std::collections::BTreeMap;
use std::rc::Rc;

use launchtrace_format::{Dim3, GpuKind, GpuShape};
use launchtrace_model::{Id, Interner, Launch, Mode, Name, Operation, Timing, Work};
use rustc_hash::FxHashMap;

use super::ran::Ran;
use crate::definitions::{Definitions, in_blocks};
use crate::tables::{Tables, UNNAMED};

/// The first `cuptiGetVersion` whose records follow an update of a graph's node.
const UPDATES_FOLLOWED_SINCE: u32 = 130_000;
/// The first `cuptiGetVersion` that never names a kernel after the one of an unloaded module.
const RELOADS_FOLLOWED_SINCE: u32 = 130_401;

/// The first CUDA that has kernels with a compiled block.
const COMPILED_BLOCKS_SINCE: u32 = 130_000;

/// What a kernel's records say, apart from where and when it ran.
struct RecordedShape {
    symbol: Id<Name>,
    grid: Dim3,
    block: Dim3,
    registers: u32,
    shared_static: u32,
    max_active_clusters: u32,
}

#[derive(Default)]
pub struct ShapeTable {
    shapes: FxHashMap<u32, RecordedShape>,
    symbols: Interner<Name>,
}

impl ShapeTable {
    pub fn add(&mut self, shape: &GpuShape<'_>) {
        let recorded = RecordedShape {
            symbol: self.symbols.id_of(&*String::from_utf8_lossy(shape.symbol)),
            grid: shape.grid,
            block: shape.block,
            registers: shape.registers,
            shared_static: shape.shared_static,
            max_active_clusters: shape.max_active_clusters,
        };
        self.shapes.insert(shape.id, recorded);
    }

    pub fn absorb(&mut self, other: ShapeTable) {
        for (id, shape) in other.shapes {
            let symbol = self.symbols.id_of(&*other.symbols.table[shape.symbol]);
            self.shapes.insert(id, RecordedShape { symbol, ..shape });
        }
    }

    pub fn symbol(&self, shape: u32) -> Option<&str> {
        Some(&self.symbols.table[self.shapes.get(&shape)?.symbol])
    }

    /// The launch with what the record adds to it, if the two agree.
    fn complete(
        &self,
        tables: &mut Tables,
        launch: Launch,
        shape: u32,
        cupti_version: u32,
    ) -> Option<Id<Work>> {
        let (recorded, shape) = (self.symbol(shape)?, self.shapes.get(&shape)?);
        let symbol = &tables.kernels[launch.kernel].names.symbol;
        // A trace of release 0.1 does not say which kernels have a compiled block. A launch of one
        // may give a block of one thread, and gives its grid in clusters.
        let is_compiled_shape = cupti_version >= COMPILED_BLOCKS_SINCE
            && [[1; 3], shape.block].contains(&launch.block)
            && in_blocks(launch.grid, launch.cluster.unwrap_or_default()) == shape.grid;
        let agrees = (symbol == recorded || symbol == UNNAMED)
            && ((launch.grid, launch.block) == (shape.grid, shape.block) || is_compiled_shape);
        let is_unnamed = symbol == UNNAMED;
        let launch = agrees.then(|| Launch {
            kernel: match is_unnamed {
                true => tables.kernel_named(recorded),
                false => launch.kernel,
            },
            grid: shape.grid,
            block: shape.block,
            registers_allocated: Some(shape.registers),
            shared_static: launch.shared_static.or(Some(shape.shared_static)),
            max_active_clusters: launch.cluster.map(|_| shape.max_active_clusters),
            ..launch
        })?;
        Some(tables.works.id(Work::Kernel(launch)))
    }
}

/// Remembers which work each recorded shape has been seen to agree with.
pub struct Checker {
    pub table: Rc<ShapeTable>,
    definitions: Rc<Definitions>,
    /// Whether each recorded shape has the name of a kernel that the process defined.
    familiar: FxHashMap<u32, bool>,
    confirmed: FxHashMap<(Id<Work>, u32), Option<Id<Work>>>,
    /// The shape that last agreed with each launch, and what the two make together.
    latest: Vec<Option<(u32, Id<Work>)>>,
    /// Kernels that the GPU ran and the journal lacks, by the id of their recorded shape.
    pub unseen: BTreeMap<u32, u64>,
}

impl Checker {
    pub fn new(table: Rc<ShapeTable>, definitions: Rc<Definitions>) -> Self {
        Checker {
            table,
            definitions,
            familiar: FxHashMap::default(),
            confirmed: FxHashMap::default(),
            latest: Vec::new(),
            unseen: BTreeMap::new(),
        }
    }

    /// Notes a record that fits no operation.
    pub fn miss(&mut self, ran: &Ran) {
        if ran.kind == GpuKind::Kernel {
            *self.unseen.entry(ran.shape).or_default() += 1;
        }
    }

    /// The work with what the record adds to it, or `None` if the record is of something else.
    #[inline]
    pub fn confirm(&mut self, tables: &mut Tables, work: Id<Work>, ran: &Ran) -> Option<Id<Work>> {
        match (tables.work(work), ran.kind) {
            (Work::Kernel(launch), GpuKind::Kernel) => {
                if let Some(&known) = self.confirmed.get(&(work, ran.shape)) {
                    return known;
                }
                let launch = *launch;
                let confirmed =
                    self.table
                        .complete(tables, launch, ran.shape, self.definitions.cupti_version);
                *self.confirmed.entry((work, ran.shape)).or_insert(confirmed)
            }
            // The driver may run a memset or a copy as a kernel of its own.
            (Work::Memset { .. } | Work::Copy { .. }, GpuKind::Kernel) => {
                let symbol = self.table.symbol(ran.shape)?;
                symbol.starts_with("mem").then_some(work)
            }
            (Work::Memset { .. } | Work::Copy { .. }, _) => Some(work),
            _ => None,
        }
    }

    /// Gives a launch the time of the record that has its id but not its shape, if CUPTI is known to
    /// make that mistake. `was_updated` is whether the launch is of a graph that has been changed.
    #[cold]
    pub fn apply_stale(
        &mut self,
        tables: &Tables,
        op: &mut Operation,
        ran: &Ran,
        was_updated: bool,
    ) -> bool {
        let (definitions, recorded) = (&self.definitions, self.table.shapes.get(&ran.shape));
        let (Some(launch), Some(recorded), None) =
            (tables.work(op.work).launch(), recorded, op.gpu)
        else {
            return false;
        };
        let is_familiar = *self.familiar.entry(ran.shape).or_insert_with(|| {
            let symbol = &*self.table.symbols.table[recorded.symbol];
            definitions
                .kernels()
                .any(|kernel| tables.kernels[kernel].names.symbol == symbol)
        });
        let only_name_differs = (launch.grid, launch.block) == (recorded.grid, recorded.block);
        let is_stale = is_familiar
            && ((was_updated && definitions.cupti_version < UPDATES_FOLLOWED_SINCE)
                || (only_name_differs && definitions.cupti_version < RELOADS_FOLLOWED_SINCE));
        if is_stale {
            op.gpu = ran.span;
        }
        is_stale
    }

    /// Gives the record to the operation, if it is that operation's.
    #[inline(always)]
    pub fn apply(&mut self, tables: &mut Tables, op: &mut Operation, ran: &Ran) -> bool {
        let is_own = self.apply_latest(op, ran) || self.apply_anew(tables, op, ran);
        if is_own && op.site.mode == Mode::Replay {
            op.site.stream = Some(ran.stream);
        }
        is_own
    }

    /// Gives a launch a record of the shape that agreed with it last time.
    #[inline(always)]
    pub fn apply_latest(&self, op: &mut Operation, ran: &Ran) -> bool {
        match self.latest.get(op.work.index()) {
            Some(&Some((shape, work)))
                if shape == ran.shape && ran.kind == GpuKind::Kernel && op.gpu.is_none() =>
            {
                (op.work, op.gpu) = (work, ran.span);
                true
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn apply_anew(&mut self, tables: &mut Tables, op: &mut Operation, ran: &Ran) -> bool {
        // A kernel has one record. A batch of copies has several, and lasts for them all.
        if op.gpu.is_some() && tables.work(op.work).launch().is_some() {
            return false;
        }
        let Some(work) = self.confirm(tables, op.work, ran) else {
            return false;
        };
        if tables.work(work).launch().is_some() {
            self.latest.resize(tables.works.table.len(), None);
            self.latest[op.work.index()] = Some((ran.shape, work));
        }
        op.work = work;
        // By default a small transfer has a record only if it comes soon after a large one.
        let is_by_chance = ran.kind != GpuKind::Kernel
            && self.definitions.process.timing == Timing::Kernels
            && !tables.work(work).is_large_transfer();
        if let Some(span) = ran.span.filter(|_| !is_by_chance) {
            op.gpu = Some(op.gpu.map_or(span, |earlier| span.join(earlier)));
        }
        true
    }
}
