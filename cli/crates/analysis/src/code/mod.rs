//! Sets the device code of binaries against budgets, snapshots, other builds and traces.

pub mod budget;
pub mod builds;
mod definitions;
mod disassembler;
pub mod instructions;
pub mod kernel_change;
pub mod modules;
pub mod snapshot;
mod unread;
pub mod usage;
