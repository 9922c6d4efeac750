//! What a sweep has recorded, and what follows from it.
//!
//! A [`Plan`] names the *parameters*, and each combination of their values is a *configuration*.
//! Configurations that give the build command the same values share a *build*. A *run* is one
//! recording of one configuration. A [`Directory`] holds these, and a [`Study`] is made from it alone.

mod builds;
pub mod directory;
mod plan;
pub mod study;
pub mod template;

pub use builds::{BuildRecord, Code, Cost, KernelCode, Output, TargetCode};
pub use directory::{Directory, Failure, RunId, Sitting};
use launchtrace_model::{Module, Trace};
pub use plan::{BuildId, ConfigurationId, Parameter, Plan};
pub use study::Study;

/// The files that a run loaded, other than launchtrace's own libraries.
pub fn modules(trace: &Trace) -> impl Iterator<Item = &Module> {
    let processes = trace.processes.values().iter();
    let modules = processes.flat_map(|process| &process.modules);
    // The vDSO is a module with no file.
    modules.filter(|module| {
        let name = module.path.file_name().unwrap_or_default();
        module.path.is_absolute() && !name.as_encoded_bytes().starts_with(b"liblaunchtrace")
    })
}
