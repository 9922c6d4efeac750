//! What a sweep's directory holds of each build.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The times of files lag behind the clock by up to this much.
const FILE_TICK_NS: u64 = 10_000_000;

#[derive(Default, Serialize, Deserialize)]
pub struct BuildRecord {
    pub command: Option<String>,
    /// How it ended, unless that was well.
    pub failure: Option<String>,
    pub cost: Option<Cost>,
    /// In nanoseconds since 1970.
    pub finished: u64,
    pub outputs: Vec<Output>,
    pub code: Code,
}

impl BuildRecord {
    /// Whether a file with this time of modification may have been written by the build.
    pub fn ran_at(&self, time: u64) -> bool {
        let before_end = self.finished.checked_sub(time).zip(self.cost);
        before_end.is_some_and(|(before, cost)| before <= cost.wall_ns.saturating_add(FILE_TICK_NS))
    }
}

/// Of the command and all that it waited for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub wall_ns: u64,
    pub cpu_ns: u64,
    /// Of its largest process.
    pub peak_bytes: u64,
}

/// The device code of a build.
#[derive(Default, Serialize, Deserialize)]
pub struct Code {
    pub binaries: Vec<String>,
    pub compilers: BTreeSet<String>,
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
}

/// A file as one build left it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub path: PathBuf,
    pub digest: String,
}
