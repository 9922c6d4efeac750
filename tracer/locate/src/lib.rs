//! Finds NVIDIA's libraries on disk without loading them, and chooses a CUPTI among them.

use std::env;
use std::path::{Path, PathBuf};

use glob::Pattern;

/// A CUPTI library on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub path: PathBuf,
    /// The CUDA major version in its name.
    pub major: u32,
    /// The kind of place that it was found in.
    pub origin: &'static str,
}

const SYSTEM: [&str; 4] = [
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib",
    "/usr/lib/wsl/lib",
];
const IN_TOOLKIT: [&str; 4] = ["lib64", "lib", "extras/CUPTI/lib64", "targets/*/lib"];
const IN_PYTHON: &str = "lib/python3*/*-packages/nvidia/*/lib";

fn paths_in(variable: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    env::split_paths(&value)
        .filter(|path| !path.as_os_str().is_empty())
        .collect()
}

fn literal(path: &Path) -> String {
    Pattern::escape(&path.to_string_lossy())
}

fn matches(pattern: &str) -> Vec<PathBuf> {
    glob::glob(pattern)
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}

/// The directory above the `bin` that holds `program`.
fn prefix_of(program: &Path) -> Option<PathBuf> {
    Some(program.parent()?.parent()?.to_owned())
}

fn prefixes_on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let candidates = paths_in("PATH")
        .into_iter()
        .map(move |directory| directory.join(program));
    candidates
        .filter(|path| path.exists())
        .filter_map(|path| prefix_of(&path))
}

/// The directories of the dynamic loader, as patterns.
fn loader_directories() -> Vec<String> {
    let mut directories = paths_in("LD_LIBRARY_PATH");
    for file in matches("/etc/ld.so.conf.d/*.conf") {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        directories.extend(
            text.lines()
                .map(str::trim)
                .filter(|line| line.starts_with('/'))
                .map(PathBuf::from),
        );
    }
    directories.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    directories.extend(SYSTEM.map(PathBuf::from));
    directories
        .iter()
        .map(|directory| literal(directory))
        .collect()
}

/// Every CUPTI in a toolkit, on the loader's path, or in a pip or conda environment, in that
/// order. The environment that `program` is installed in counts, active or not.
pub fn cupti_libraries(program: Option<&Path>) -> Vec<Found> {
    let toolkits = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .flat_map(paths_in)
        .chain(prefixes_on_path("nvcc"));
    let toolkits = toolkits
        .map(|root| literal(&root))
        .chain(["/usr/local/cuda*".into(), "/opt/cuda".into()]);
    let toolkits = toolkits.flat_map(|root| IN_TOOLKIT.map(|inner| format!("{root}/{inner}")));

    let environments = (program.and_then(prefix_of).into_iter())
        .chain(
            ["VIRTUAL_ENV", "CONDA_PREFIX"]
                .into_iter()
                .flat_map(paths_in),
        )
        .chain(prefixes_on_path("python3"))
        .chain(paths_in("HOME").into_iter().map(|home| home.join(".local")))
        .chain([PathBuf::from("/usr/local")])
        .flat_map(|root| {
            ["lib", "targets/*/lib", IN_PYTHON].map(|inner| format!("{}/{inner}", literal(&root)))
        });

    let places = (toolkits.map(|place| (place, "toolkit")))
        .chain(
            loader_directories()
                .into_iter()
                .map(|place| (place, "loader path")),
        )
        .chain(environments.map(|place| (place, "pip or conda environment")));

    let mut found: Vec<Found> = Vec::new();
    for (place, origin) in places {
        for link in matches(&format!("{place}/libcupti.so.1[1-9]*")) {
            let (Some(major), Ok(path)) = (cupti_major(&link), link.canonicalize()) else {
                continue;
            };
            if found.iter().all(|other| other.path != path) {
                found.push(Found {
                    path,
                    major,
                    origin,
                });
            }
        }
    }
    found
}

fn cupti_major(path: &Path) -> Option<u32> {
    let version = path.file_name()?.to_str()?.strip_prefix("libcupti.so.")?;
    version.split('.').next()?.parse().ok()
}

/// The first library of the newest CUDA major version that the driver supports.
fn best_cupti(found: &[Found], driver_major: u32) -> Option<&Found> {
    found
        .iter()
        .filter(|one| one.major <= driver_major)
        .min_by_key(|one| driver_major - one.major)
}

/// As `best_cupti`, but passes over CUPTI 13 for a GPU before sm_75, which it does not know.
/// `oldest_gpu` gives that architecture as a number, and is asked only if there is a choice.
pub fn best_cupti_for_gpu(
    found: &[Found],
    driver_major: u32,
    oldest_gpu: impl FnOnce() -> Option<u32>,
) -> Option<&Found> {
    let newest = best_cupti(found, driver_major)?;
    let older = best_cupti(found, 12).filter(|_| newest.major > 12);
    older
        .filter(|_| oldest_gpu().is_some_and(|architecture| architecture < 75))
        .or(Some(newest))
}

/// The releases that are better than all before them, each by its `CUPTI_API_VERSION` and by the
/// year and number in a toolkit's file name. 12.8 knows Blackwell, 13.1 does not fault the GPU when
/// a graph's loop overruns its buffer, and 13.4 knows Rubin.
const MILESTONES: [(u32, [u32; 2]); 3] =
    [(26, [2025, 1]), (130_100, [2025, 4]), (130_400, [2026, 3])];

/// How many of those a library has reached. A wheel's has its header beside it.
pub fn merit(library: &Path) -> usize {
    let library = library.canonicalize().unwrap_or_default();
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    let numbers = Vec::from_iter(name.split('.').filter_map(|part| part.parse().ok()));
    if let [year @ (2000..), release, ..] = numbers[..] {
        return MILESTONES.partition_point(|&(_, named)| named <= [year, release]);
    }
    let header = library.with_file_name("../include/cupti_version.h");
    let header = std::fs::read_to_string(header).unwrap_or_default();
    let version = |line: &str| {
        line.strip_prefix("#define CUPTI_API_VERSION")?
            .trim()
            .parse()
            .ok()
    };
    let version = header.lines().find_map(version);
    MILESTONES.partition_point(|&(since, _)| Some(since) <= version)
}

/// Whether kernel records can hang a cooperative launch here: under MPS, on a GPU before sm_90,
/// with a driver before 580. `oldest_gpu` is asked only if the rest holds.
pub fn records_can_hang(oldest_gpu: impl FnOnce() -> Option<u32>) -> bool {
    let pipes = paths_in("CUDA_MPS_PIPE_DIRECTORY")
        .pop()
        .unwrap_or("/tmp/nvidia-mps".into());
    let release = || {
        let file = driver_library()?.canonicalize().ok()?;
        file.file_name()?
            .to_str()?
            .split('.')
            .nth(2)?
            .parse::<u32>()
            .ok()
    };
    pipes.join("control").exists()
        && release().is_some_and(|release| (100..580).contains(&release))
        && oldest_gpu().is_some_and(|architecture| architecture < 90)
}

/// The driver library that the dynamic loader is likely to choose.
pub fn driver_library() -> Option<PathBuf> {
    loader_directories()
        .iter()
        .find_map(|place| matches(&format!("{place}/libcuda.so.1")).pop())
}

/// What to tell someone who has no CUPTI.
pub const HOW_TO_GET_CUPTI: &str = "install the CUDA toolkit or `pip install nvidia-cuda-cupti` \
    (nvidia-cuda-cupti-cu12 for CUDA 12), or name the library with --cupti";

/// A CUPTI library directly in `directory`.
pub fn cupti_in(directory: &Path) -> Option<PathBuf> {
    matches(&format!("{}/libcupti.so*", literal(directory))).pop()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(installed: &[u32], gpu: Option<u32>) -> Option<u32> {
        let library = |&major| Found {
            path: PathBuf::new(),
            major,
            origin: "toolkit",
        };
        let found: Vec<_> = installed.iter().map(library).collect();
        best_cupti_for_gpu(&found, 13, || gpu).map(|best| best.major)
    }

    #[test]
    fn a_gpu_before_sm_75_gets_the_newest_cupti_that_knows_it() {
        assert_eq!(chosen(&[11, 13, 12], Some(70)), Some(12));
        assert_eq!(chosen(&[11, 13, 12], Some(75)), Some(13));
        assert_eq!(chosen(&[11, 13, 12], None), Some(13));
        assert_eq!(chosen(&[13], Some(70)), Some(13));
    }

    #[test]
    fn the_release_is_read_from_a_toolkits_file_name_or_a_wheels_header() {
        let survives = |name: &str, header: &str| {
            let root = tempfile::tempdir().unwrap();
            for (path, text) in [
                (format!("lib/{name}"), ""),
                ("include/cupti_version.h".into(), header),
            ] {
                let path = root.path().join(path);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text).unwrap();
            }
            merit(&root.path().join("lib").join(name)) >= 2
        };
        assert!(survives("libcupti.so.2025.4.1", "") && survives("libcupti.so.2026.1.0", ""));
        assert!(survives(
            "libcupti.so.13",
            "#define CUPTI_API_VERSION 130101\n"
        ));
        assert!(!survives("libcupti.so.2025.3.1", "") && !survives("libcupti.so.13", ""));
        assert!(!survives(
            "libcupti.so.13",
            "#define CUPTI_API_VERSION 130001\n"
        ));
    }
}
