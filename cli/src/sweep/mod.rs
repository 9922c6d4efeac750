//! Builds and records a matrix of configurations into a sweep's directory.

mod build;
mod conduct;
mod inputs;
mod outputs;
mod search;
mod shell;
mod store;
mod supervisor;

pub use conduct::{Event, conduct};
pub use store::begin;
