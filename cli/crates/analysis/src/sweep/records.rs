//! What a sweep's directory stores: its index, and a record of each build and run.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::plan::Plan;

/// The times of files lag behind the clock by up to this much.
const FILE_TICK_NS: u64 = 10_000_000;

#[derive(Serialize, Deserialize)]
pub struct Index {
    pub version: u32,
    pub plan: Plan,
    #[serde(rename = "sittings")]
    pub invocations: Vec<Invocation>,
}

impl Index {
    pub const VERSION: u32 = 2;
}

/// The circumstances in which a sweep was started or resumed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub command: String,
    pub directory: String,
    pub launchtrace: String,
    /// The commit, inside a git repository.
    pub revision: Option<String>,
    /// Whether a tracked file differed from the revision.
    pub dirty: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    pub command: String,
    /// How the run ended, unless that was well.
    pub failure: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct BuildRecord {
    pub command: Option<String>,
    /// How the build ended, unless that was well.
    pub failure: Option<String>,
    pub cost: Option<Cost>,
    /// The cost of each command, of which `cost` is the sum.
    #[serde(default)]
    pub costs: Vec<Cost>,
    /// When the build ended, in nanoseconds since 1970.
    pub finished: u64,
    pub outputs: Vec<Output>,
    pub code: Code,
}

impl BuildRecord {
    pub fn has_code(&self) -> bool {
        !self.code.binaries.is_empty()
    }

    /// Whether a file with this time of modification may have been written by the build.
    pub fn ran_at(&self, time: u64) -> bool {
        let before_end = self.finished.checked_sub(time).zip(self.cost);
        before_end.is_some_and(|(before, cost)| before <= cost.wall_ns.saturating_add(FILE_TICK_NS))
    }
}

/// What the build command cost, with all that it waited for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub wall_ns: u64,
    pub cpu_ns: u64,
    /// The peak memory of the largest process.
    pub peak_bytes: u64,
}

impl Cost {
    pub fn then(self, next: Cost) -> Cost {
        Cost {
            wall_ns: self.wall_ns + next.wall_ns,
            cpu_ns: self.cpu_ns + next.cpu_ns,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
        }
    }
}

/// The device code of a build.
#[derive(Default, Serialize, Deserialize)]
pub struct Code {
    pub binaries: Vec<String>,
    pub compilers: BTreeSet<String>,
    #[serde(default)]
    pub host_compilers: BTreeSet<String>,
    pub targets: Vec<TargetCode>,
    pub kernels: Vec<KernelCode>,
    /// Images that cannot be read, and may hold more kernels.
    pub uncounted_images: u64,
}

#[derive(Serialize, Deserialize)]
pub struct TargetCode {
    pub target: String,
    pub kernels: u64,
    pub code_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct KernelCode {
    pub symbol: String,
    /// The machine code and the PTX of all targets together.
    pub code_bytes: u64,
    /// The part that is PTX. Release 0.1 did not record it.
    pub ptx_bytes: Option<u64>,
    #[serde(default)]
    pub targets: Vec<String>,
}

/// A file as one build left it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Output {
    pub path: PathBuf,
    pub digest: String,
}
