//! What a sweep has recorded, and what follows from it.
//!
//! A [`Plan`] names the *parameters*, and each combination of their values is a *configuration*.
//! Configurations that give the build command the same values share a *build*. A *run* is one
//! recording of one configuration. A [`Directory`] holds these, and a [`Study`] is made from it alone.

mod directory;
mod plan;
mod records;
mod results;
pub mod study;
pub mod template;

pub use directory::{Directory, FailedStep, INDEX, read};
pub use plan::{BuildId, ConfigurationId, Parameter, Plan, RunId, RunKind};
pub use records::*;
pub use results::{Results, modules};
