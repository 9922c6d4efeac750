//! Checks a GPU record against the operation that it is said to be of.

use std::rc::Rc;

use launchtrace_format::{Dim3, GpuKind, GpuShape};
use rustc_hash::FxHashMap;

use super::ran::Ran;
use crate::model::{Id, Interner, Launch, Mode, Name, Operation, Work};
use crate::read::tables::{Tables, UNNAMED};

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

    pub fn symbol(&self, shape: u32) -> Option<&str> {
        Some(&self.symbols.table[self.shapes.get(&shape)?.symbol])
    }

    /// The launch with what the record adds to it, if the two agree.
    fn complete(&self, tables: &mut Tables, launch: Launch, shape: u32) -> Option<Id<Work>> {
        let (recorded, shape) = (self.symbol(shape)?, self.shapes.get(&shape)?);
        let symbol = &tables.kernels[launch.kernel].names.symbol;
        let agrees = (symbol == recorded || symbol == UNNAMED)
            && (launch.grid, launch.block) == (shape.grid, shape.block);
        let is_unnamed = symbol == UNNAMED;
        let launch = agrees.then(|| Launch {
            kernel: match is_unnamed {
                true => tables.kernel(recorded),
                false => launch.kernel,
            },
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
    confirmed: FxHashMap<(Id<Work>, u32), Option<Id<Work>>>,
}

impl Checker {
    pub fn new(table: Rc<ShapeTable>) -> Self {
        Checker {
            table,
            confirmed: FxHashMap::default(),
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
                let confirmed = self.table.complete(tables, launch, ran.shape);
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

    /// Gives the record to the operation, if it is that operation's.
    #[inline]
    pub fn apply(&mut self, tables: &mut Tables, op: &mut Operation, ran: &Ran) -> bool {
        // A kernel has one record. A batch of copies has several, and lasts for them all.
        if op.gpu.is_some() && tables.work(op.work).launch().is_some() {
            return false;
        }
        let Some(work) = self.confirm(tables, op.work, ran) else {
            return false;
        };
        op.work = work;
        if op.site.mode == Mode::Replay {
            op.site.stream = Some(ran.stream);
        }
        if let Some(span) = ran.span {
            op.gpu = Some(op.gpu.map_or(span, |earlier| span.join(earlier)));
        }
        true
    }
}
