//! The views of `launchtrace kernels`: what some binaries hold, and how two builds differ.

pub mod contents;
mod contents_json;
pub mod difference;
mod difference_json;
pub mod each;
mod families;
mod instructions;
mod listing;
mod repeated;
mod sections;
pub mod snapshot;
