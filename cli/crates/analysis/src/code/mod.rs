//! Sets the device code of binaries against budgets, snapshots, other builds and traces.

pub mod budget;
pub mod snapshot;
pub mod traced;
pub mod verdict;
