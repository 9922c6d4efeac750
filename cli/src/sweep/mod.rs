//! Builds and records a matrix of configurations, and sets them against each other.
//!
//! A [`Plan`] names the *parameters*, and each combination of their values is a *configuration*.
//! Configurations that give the build command the same values share a *build*. A *run* is one
//! recording of one configuration. [`conduct`] fills a [`Directory`] with these, and a [`Study`] is
//! made from that directory alone.

mod build;
mod conduct;
mod directory;
mod outputs;
mod plan;
pub mod study;
mod template;

pub use build::{BuildRecord, Code, Cost};
pub use conduct::{Event, conduct};
pub use directory::{Directory, Failure, RunId, Sitting};
pub use plan::{BuildId, ConfigurationId, Parameter, Plan};
pub use study::Study;
