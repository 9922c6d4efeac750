//! Builds and records a matrix of configurations, and sets them against each other.
//!
//! A [`Plan`] names the *parameters*, and each combination of their values is a *configuration*.
//! Configurations that give the build command the same values share a *build*. A *run* is one
//! recording of one configuration. [`conduct`] fills a [`Directory`] with these, and a [`Study`] is
//! made from that directory alone.

mod build;
mod conduct;
mod directory;
mod inputs;
mod outputs;
mod plan;
mod search;
pub mod study;
mod supervisor;
mod template;

pub use build::{BuildRecord, Code, Cost};
pub use conduct::{Event, conduct};
pub use directory::{Directory, Failure, RunId, Sitting};
pub use plan::{BuildId, ConfigurationId, Parameter, Plan};
pub use study::Study;

use crate::model::{Module, Trace};

/// The files that a run loaded, other than launchtrace's own libraries.
fn modules(trace: &Trace) -> impl Iterator<Item = &Module> {
    let processes = trace.processes.values().iter();
    let modules = processes.flat_map(|process| &process.modules);
    // The vDSO is a module with no file.
    modules.filter(|module| {
        let name = module.path.file_name().unwrap_or_default();
        module.path.is_absolute() && !name.as_encoded_bytes().starts_with(b"liblaunchtrace")
    })
}
