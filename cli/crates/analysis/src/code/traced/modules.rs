//! Finds the device code among the files that traced processes had loaded.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use launchtrace_cubin as binary;
use launchtrace_cubin::Binary;
use launchtrace_files::same_file::{describe, is_same};
use launchtrace_model::{Module, Trace};

/// The driver, the profiler and the tracer are in every process, and no kernel of theirs is the
/// program's.
const NOT_THE_PROGRAMS: [&str; 5] = [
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

/// The binaries with device code among some modules, as they are now.
#[derive(Default)]
pub struct Loaded {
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
    pub fn load(&self, wanted: impl Fn(&Path) -> bool) -> Loaded {
        let mut loaded = Loaded::default();
        let mut missing = Vec::new();
        for path in self.own_files().filter(|path| wanted(path)) {
            match binary::read(path) {
                Ok(binary) if binary.has_device_code() => {
                    loaded.doubts.extend(self.doubt(path));
                    loaded.binaries.push(binary);
                }
                // The system's libraries differ between machines, and change with every upgrade.
                Ok(_) if is_the_systems(path) => {}
                // Any other file may have had device code when it was traced.
                Ok(_) => loaded.doubts.extend(self.doubt(path)),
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

    /// A traced executable that is not on this machine.
    pub fn missing_program(&self) -> Option<&Path> {
        (self.own_files()).find(|path| !file_name(path).contains(".so") && !path.exists())
    }

    /// The files that may hold the program's kernels.
    fn own_files(&self) -> impl Iterator<Item = &Path> {
        let paths = self.0.keys().map(PathBuf::as_path);
        // The vDSO is a module with no file.
        paths.filter(|path| path.is_absolute() && is_the_programs(path))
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

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn is_the_systems(path: &Path) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|it| path.starts_with(it))
}

fn is_the_programs(path: &Path) -> bool {
    let name = file_name(path);
    let stem = name.split(['.', '-']).next().unwrap_or_default();
    let is_runtime = is_the_systems(path) && RUNTIMES.contains(&stem);
    !is_runtime && !NOT_THE_PROGRAMS.iter().any(|start| name.starts_with(start))
}
