//! Writes traces in forms that other tools open. Each exporter writes as it goes, so that its output
//! is never held in memory.

pub mod csv;
mod destination;
pub mod html;
pub mod parquet;
pub mod perfetto;
mod selected;
mod table;

pub use destination::Destination;
pub use selected::Selected;
