//! The step columns of the exports for programs, under names that never change.

use super::{
    ACHIEVED, AFTER, BLOCK, BLOCKS_PER_SM, DRAM, Figure, GRID, Kind, LOCAL, OCCUPANCY, REGISTERS,
    SHARED, SM_ACTIVE, STREAM, StepColumn, StepFacts, WAVES, column,
};

/// What an operation does, in a row of CSV or Parquet.
pub const ROWS: &[StepColumn] = &[
    text("kind", |facts| Figure::text(facts.step.work.kind())),
    text("name", |facts| {
        Figure::text(facts.step.work.name(facts.trace))
    }),
    text("base_name", |facts| {
        Figure::text(&facts.kernel()?.names.base_name)
    }),
    column("grid_x", |facts| Figure::count(facts.launch()?.grid[0])),
    column("grid_y", |facts| Figure::count(facts.launch()?.grid[1])),
    column("grid_z", |facts| Figure::count(facts.launch()?.grid[2])),
    column("block_x", |facts| Figure::count(facts.launch()?.block[0])),
    column("block_y", |facts| Figure::count(facts.launch()?.block[1])),
    column("block_z", |facts| Figure::count(facts.launch()?.block[2])),
    REGISTERS.named("registers"),
    column("shared_static", |facts| {
        Figure::count(facts.launch()?.shared_static?)
    }),
    column("shared_dynamic", |facts| {
        Figure::count(facts.launch()?.shared_dynamic)
    }),
    LOCAL,
    BLOCKS_PER_SM.named("blocks_per_sm"),
    OCCUPANCY.named("theoretical_occupancy"),
    WAVES,
    BYTES,
];

/// The counters of an operation's step, at the end of such a row.
pub const COUNTER_ROWS: &[StepColumn] = &[ACHIEVED_OCCUPANCY, SM_ACTIVE_SHARE, DRAM_BYTES];

/// An operation's stream and dependencies, after its counters.
pub const PLACEMENT_ROWS: &[StepColumn] = &[STREAM_ROLE, AFTER];

/// The arguments of an operation's slice in Perfetto.
pub const TIMELINE: &[StepColumn] = &[
    GRID,
    BLOCK,
    REGISTERS.named("registers"),
    SHARED,
    OCCUPANCY.named("theoretical_occupancy"),
    ACHIEVED_OCCUPANCY,
    SM_ACTIVE_SHARE,
    DRAM_BYTES,
    WAVES,
    text("full_name", |facts| {
        Figure::text(&facts.kernel()?.names.full_name)
    }),
    BYTES,
    STREAM_ROLE,
    AFTER,
];

const STREAM_ROLE: StepColumn = STREAM.named("stream_role");
const ACHIEVED_OCCUPANCY: StepColumn = ACHIEVED.named("achieved_occupancy");
const SM_ACTIVE_SHARE: StepColumn = SM_ACTIVE.named("sm_active");
const DRAM_BYTES: StepColumn = DRAM.named("dram_bytes");
const BYTES: StepColumn = column("bytes", |facts| facts.step.bytes.map(Figure::Bytes));

const fn text(
    name: &'static str,
    figure: for<'t> fn(&StepFacts<'t>) -> Option<Figure<'t>>,
) -> StepColumn {
    StepColumn {
        kind: Kind::Text,
        ..column(name, figure)
    }
}
