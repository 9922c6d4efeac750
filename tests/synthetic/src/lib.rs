//! Made-up traces, for tests and benchmarks. No GPU is behind any of their figures.

mod program;
pub mod shapes;
mod writer;

pub use program::Settings;
pub use writer::{Setup, Writer, launch};
