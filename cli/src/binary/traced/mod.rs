//! The binaries and launches that traces speak of.

pub(crate) mod same_file;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::usage::Launches;
use super::{Binary, ComputeCapability};
use crate::model::{Call, Module, Trace};
pub use same_file::describe;
use same_file::is_same;

/// The driver and the profiler carry kernels of their own, which are not the program's.
const NOT_THE_PROGRAMS: [&str; 4] = ["libcuda.so", "libcupti.so", "libnvidia-", "libnvperf_"];

/// Adds the kernels that `calls` launched, and the GPUs of `trace`.
pub fn add_launches(launches: &mut Launches, trace: &Trace, calls: &[Call]) {
    let gpus = trace.gpus.values().iter().map(|gpu| ComputeCapability {
        major: gpu.limits.major,
        minor: gpu.limits.minor,
    });
    launches.gpus.extend(gpus);
    for &call in calls {
        for kernel in trace.kernel_summaries(&[call]) {
            launches.add(
                &trace.kernels[kernel.id].names,
                call.name(),
                kernel.launches,
            );
        }
    }
}

/// Reasons why a kernel that `trace` does not list may have been launched, or meant to be.
pub fn doubts(trace: &Trace) -> impl Iterator<Item = &'static str> {
    let failed = trace
        .run
        .as_ref()
        .is_some_and(|run| run.ending.is_failure());
    let doubts = [
        (
            !trace.is_complete(),
            "the trace is not complete, so launches may be missing",
        ),
        (
            failed,
            "the program failed, so it may not have made all its launches",
        ),
    ];
    doubts
        .into_iter()
        .filter_map(|(holds, doubt)| holds.then_some(doubt))
}

/// The executables and libraries that some traced processes had loaded.
#[derive(Default)]
pub struct Modules(BTreeMap<PathBuf, Vec<Module>>);

/// The binaries with device code among some modules, as they are now.
#[derive(Default)]
pub(crate) struct Loaded {
    pub binaries: Vec<Binary>,
    /// A sentence for the modules that are gone, and for each that is unreadable or has changed.
    pub doubts: Vec<String>,
}

impl Modules {
    pub fn add(&mut self, trace: &Trace) {
        let processes = trace.processes.values().iter();
        for module in processes.flat_map(|process| &process.modules) {
            self.insert(module);
        }
    }

    pub fn insert(&mut self, module: &Module) {
        let versions = self.0.entry(module.path.clone()).or_default();
        if !versions.contains(module) {
            versions.push(module.clone());
        }
    }

    /// Reads those that have device code, as they are now, and warns of any that cannot be read or
    /// has changed.
    pub fn read(&self, warnings: &mut Vec<String>) -> Vec<Binary> {
        let loaded = self.load(|_| true);
        warnings.extend(loaded.doubts);
        loaded.binaries
    }

    /// Reads the program's own modules, as far as their paths are `wanted`.
    pub(crate) fn load(&self, wanted: impl Fn(&Path) -> bool) -> Loaded {
        let mut loaded = Loaded::default();
        let mut missing = Vec::new();
        // The vDSO is a module with no file.
        let files = self.0.keys().filter(|path| path.is_absolute());
        for path in files.filter(|path| is_the_programs(path) && wanted(path)) {
            match super::read(path) {
                Ok(binary) => {
                    // A file with no device code now may have had some when it was traced.
                    loaded.doubts.extend(self.doubt(path));
                    if binary.has_device_code() {
                        loaded.binaries.push(binary);
                    }
                }
                Err(_) if !path.exists() => missing.push(path.display().to_string()),
                Err(error) => loaded.doubts.push(error.to_string()),
            }
        }
        if !missing.is_empty() {
            let missing = missing.join(", ");
            (loaded.doubts).push(format!("loaded when traced, but not here now: {missing}"));
        }
        loaded
    }

    /// A warning, unless the file at `path` is one that was loaded and has not changed since.
    pub fn doubt(&self, path: &Path) -> Option<String> {
        let now = describe(path)?;
        let shown = path.display();
        let all = || self.0.values().flatten();
        let changed = || format!("{shown} has changed since it was traced");
        if let Some(versions) = self.0.get(&now.path) {
            return (!versions.iter().all(|then| is_same(then, &now))).then(changed);
        }
        if all().any(|then| is_same(then, &now)) {
            return None;
        }
        if all().any(|then| then.path.file_name() == now.path.file_name()) {
            return Some(changed());
        }
        Some(format!(
            "{shown} was not loaded when traced; its kernels are matched by name"
        ))
    }
}

fn is_the_programs(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !NOT_THE_PROGRAMS.iter().any(|start| name.starts_with(start))
}
