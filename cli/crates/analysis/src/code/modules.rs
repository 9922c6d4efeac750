//! Finds the device code among the files that traced processes had loaded.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use launchtrace_cubin::Binary;
use launchtrace_files::same_file::{describe, is_same};
use launchtrace_model::{Module, Trace};

use crate::gate::Doubt;

/// The driver, the profiler and the tracer are in every process, and no kernel of theirs is the
/// program's.
const TOOL_LIBRARIES: [&str; 5] = [
    "libcuda.so",
    "libcupti.so",
    "libnvidia-",
    "libnvperf_",
    "liblaunchtrace",
];
const SYSTEM_DIRECTORIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// The C and C++ runtimes hold no device code, and their files have other names on other machines.
const RUNTIMES: [&str; 10] = [
    "ld",
    "libc",
    "libdl",
    "libgcc_s",
    "libgomp",
    "libm",
    "libpthread",
    "librt",
    "libstdc++",
    "libutil",
];

/// The executables and libraries that some traced processes had loaded.
#[derive(Default)]
pub struct Modules(BTreeMap<PathBuf, Vec<Module>>);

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

    /// Reads the program's `wanted` modules as they are now, and gives those with device code.
    /// Any module that is gone, unreadable or changed gives a doubt.
    pub fn read(&self, wanted: impl Fn(&Path) -> bool) -> (Vec<Binary>, Vec<Doubt>) {
        let mut binaries = Vec::new();
        let mut doubts = Vec::new();
        let mut missing = Vec::new();
        for path in self.own_files().filter(|path| wanted(path)) {
            match launchtrace_cubin::read(path) {
                Ok(binary) if binary.has_device_code() => {
                    doubts.extend(self.doubt(path));
                    binaries.push(binary);
                }
                // The system's libraries differ between machines, and change with every upgrade.
                Ok(_) if is_system_file(path) => {}
                // Any other file may have had device code when it was traced.
                Ok(_) => doubts.extend(self.doubt(path)),
                Err(_) if !path.exists() => missing.push(path.to_owned()),
                Err(error) => doubts.push(Doubt::BinaryUnreadable(error.to_string())),
            }
        }
        doubts.extend((!missing.is_empty()).then_some(Doubt::BinariesMissing(missing)));
        (binaries, doubts)
    }

    /// A traced executable that is not on this machine.
    pub fn missing_program(&self) -> Option<&Path> {
        (self.own_files()).find(|path| !file_name(path).contains(".so") && !path.exists())
    }

    /// The files that may hold the program's kernels.
    fn own_files(&self) -> impl Iterator<Item = &Path> {
        let paths = self.0.keys().map(PathBuf::as_path);
        // The vDSO is a module with no file.
        paths.filter(|path| path.is_absolute() && may_hold_own_kernels(path))
    }

    /// A doubt, unless the file at `path` is one that was loaded and has not changed since.
    pub fn doubt(&self, path: &Path) -> Option<Doubt> {
        let now = describe(path)?;
        let all = || self.0.values().flatten();
        let changed = || Doubt::BinaryChanged(path.to_owned());
        if let Some(versions) = self.0.get(&now.path) {
            return (!versions.iter().all(|then| is_same(then, &now))).then(changed);
        }
        if all().any(|then| is_same(then, &now)) {
            return None;
        }
        if all().any(|then| then.path.file_name() == now.path.file_name()) {
            return Some(changed());
        }
        Some(Doubt::BinaryNotLoaded(path.to_owned()))
    }
}

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn is_system_file(path: &Path) -> bool {
    SYSTEM_DIRECTORIES
        .iter()
        .any(|system| path.starts_with(system))
}

fn may_hold_own_kernels(path: &Path) -> bool {
    let name = file_name(path);
    let stem = name.split(['.', '-']).next().unwrap_or_default();
    let is_runtime = is_system_file(path) && RUNTIMES.contains(&stem);
    !is_runtime && !TOOL_LIBRARIES.iter().any(|start| name.starts_with(start))
}
