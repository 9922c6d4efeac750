//! What an operation does: a launch, a memset, a copy or a host wait.

pub use launchtrace_format::Dim3;
use launchtrace_format::is_large_transfer;
use launchtrace_names::KernelName;
use serde::Serialize;

use super::{Gpu, Id, Trace};
use crate::occupancy::{self, Demand, Limit};

#[derive(Clone, Debug)]
pub struct Kernel {
    pub names: KernelName,
    /// For display: the base name, and what tells it from the trace's other kernels.
    pub name: String,
    /// Its code can launch a kernel or a graph, or change a graph, which no tracer sees.
    pub may_launch_from_device: bool,
}

/// What tells two kernels of one symbol apart, as run-time compilation gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    /// Of its machine code or, where the trace lacks that, of what it was compiled to need.
    pub digest: u64,
    pub barriers: u32,
}

/// A kernel with its configuration. Sizes are in bytes, and `None` is what the driver did not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub kernel: Id<Kernel>,
    pub gpu: Option<Id<Gpu>>,
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Option<Dim3>,
    /// As compiled.
    pub registers: Option<u32>,
    /// From the GPU's record, so absent when that is.
    pub registers_allocated: Option<u32>,
    pub shared_static: Option<u32>,
    pub shared_dynamic: u32,
    /// A thread's local memory.
    pub local: Option<u32>,
    /// The largest block that the kernel allows: its launch bound, if it has one.
    pub max_threads: Option<u32>,
    pub carveout: Option<u32>,
    pub max_active_clusters: Option<u32>,
    pub cooperative: bool,
    pub programmatic: bool,
    /// The larger cluster that the GPU may use where it has room.
    pub preferred_cluster: Option<Dim3>,
    pub shared_mode: Option<SharedMode>,
}

/// How much shared memory a launch may ask for, where it overrides its kernel's own limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SharedMode {
    Portable,
    NonPortable,
    AllowOversized,
    PreferOversized,
}

impl SharedMode {
    pub fn label(self) -> &'static str {
        match self {
            SharedMode::Portable => "portable",
            SharedMode::NonPortable => "non-portable",
            SharedMode::AllowOversized => "may be oversized",
            SharedMode::PreferOversized => "preferably oversized",
        }
    }
}

/// How a launch fits its GPU, in theory.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub blocks_per_sm: u32,
    pub limited_by: Vec<Limit>,
    /// From 0 to 1.
    pub occupancy: f64,
    pub waves: Option<f64>,
}

pub fn volume(extent: Dim3) -> u64 {
    extent
        .iter()
        .fold(1, |product: u64, &side| product.saturating_mul(side.into()))
}

impl Launch {
    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    pub fn threads(&self) -> u64 {
        volume(self.block)
    }

    /// Static and dynamic together.
    pub fn shared(&self) -> Option<u32> {
        self.shared_static?.checked_add(self.shared_dynamic)
    }

    /// Blocks of the grid for each SM.
    pub fn grid_per_sm(&self, trace: &Trace) -> Option<f64> {
        let sms = trace.gpus[self.gpu?].limits.sms;
        (sms > 0).then(|| self.blocks() as f64 / f64::from(sms))
    }

    /// Absent on an unknown architecture, for clusters, and where shared memory may be oversized.
    pub fn fit(&self, trace: &Trace) -> Option<Fit> {
        if let Some(SharedMode::AllowOversized | SharedMode::PreferOversized) = self.shared_mode {
            return None;
        }
        let gpu = &trace.gpus[self.gpu?].limits;
        let demand = Demand {
            threads: self.threads().try_into().ok()?,
            registers: self.registers?,
            shared_bytes: self.shared()?,
            carveout_percent: self.carveout,
            cluster_blocks: self.cluster.map_or(0, volume).try_into().ok()?,
        };
        let barriers = trace
            .codes
            .get(self.kernel.index())
            .map_or(0, |code| code.barriers);
        let found = occupancy::with_barriers(gpu, &demand, barriers)?;
        Some(Fit {
            waves: found.waves(gpu, self.blocks()),
            blocks_per_sm: found.blocks_per_sm,
            limited_by: found.limited_by,
            occupancy: found.theoretical,
        })
    }

    /// How often the grid fills the GPU. For clusters that takes the GPU's own record.
    pub fn waves(&self, trace: &Trace) -> Option<f64> {
        self.fit(trace).and_then(|fit| fit.waves).or_else(|| {
            let resident = volume(self.cluster?) as f64 * f64::from(self.max_active_clusters?);
            (resident > 0.0).then(|| self.blocks() as f64 / resident)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
    /// From one device to another.
    Peer,
    /// A batch that goes several ways.
    Mixed,
}

impl Direction {
    pub const ALL: [Self; 6] = [
        Self::HostToDevice,
        Self::DeviceToHost,
        Self::DeviceToDevice,
        Self::HostToHost,
        Self::Peer,
        Self::Mixed,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Direction::HostToDevice => "host→device",
            Direction::DeviceToHost => "device→host",
            Direction::DeviceToDevice => "device→device",
            Direction::HostToHost => "host→host",
            Direction::Peer => "device→peer",
            Direction::Mixed => "mixed",
        }
    }
}

/// Why the host waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Stream,
    Event,
    Context,
    Copy,
    Free,
    Memset,
    Unmap,
    Module,
    Reconfigure,
}

impl Cause {
    pub const ALL: [Self; 9] = [
        Self::Stream,
        Self::Event,
        Self::Context,
        Self::Copy,
        Self::Free,
        Self::Memset,
        Self::Unmap,
        Self::Module,
        Self::Reconfigure,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Cause::Stream => "stream",
            Cause::Event => "event",
            Cause::Context => "context",
            Cause::Copy => "copy",
            Cause::Free => "free",
            Cause::Memset => "memset",
            Cause::Unmap => "unmap",
            Cause::Module => "module",
            Cause::Reconfigure => "reconfigure",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Kernel(Launch),
    Memset { bytes: u64 },
    Copy { direction: Direction, bytes: u64 },
    Sync { cause: Cause },
}

/// The part of a [`Work`] that does not follow the data. Instances fold when these agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    Kernel { kernel: Id<Kernel>, block: Dim3 },
    Memset,
    Copy(Direction),
    Sync(Cause),
}

impl Work {
    /// `kernel`, `memset`, `copy` or `sync`.
    pub fn kind(&self) -> &'static str {
        match self {
            Work::Kernel(_) => "kernel",
            Work::Memset { .. } => "memset",
            Work::Copy { .. } => "copy",
            Work::Sync { .. } => "sync",
        }
    }

    pub fn launch(&self) -> Option<&Launch> {
        if let Work::Kernel(launch) = self {
            Some(launch)
        } else {
            None
        }
    }

    pub fn bytes(&self) -> Option<u64> {
        if let Work::Memset { bytes } | Work::Copy { bytes, .. } = *self {
            Some(bytes)
        } else {
            None
        }
    }

    fn is_within_gpu(&self) -> bool {
        !matches!(self, Work::Copy { direction, .. } if *direction != Direction::DeviceToDevice)
    }

    /// Whether this is a memset or a copy that is timed by default.
    pub fn is_large_transfer(&self) -> bool {
        (self.bytes()).is_some_and(|bytes| is_large_transfer(bytes, self.is_within_gpu()))
    }

    /// The nanoseconds that a memset or a copy may take on a slow GPU or bus.
    pub fn longest_transfer_time(&self) -> Option<u64> {
        let bytes_per_nanosecond = if self.is_within_gpu() { 200 } else { 4 };
        Some(2000 + self.bytes()? / bytes_per_nanosecond)
    }

    pub fn is_sync(&self) -> bool {
        matches!(self, Work::Sync { .. })
    }

    pub fn shape(&self) -> Shape {
        match *self {
            Work::Kernel(Launch { kernel, block, .. }) => Shape::Kernel { kernel, block },
            Work::Memset { .. } => Shape::Memset,
            Work::Copy { direction, .. } => Shape::Copy(direction),
            Work::Sync { cause } => Shape::Sync(cause),
        }
    }

    /// The kernel's display name, `memset`, `copy device→host` or `sync stream`.
    pub fn name(&self, trace: &Trace) -> String {
        match self {
            Work::Kernel(launch) => trace.kernels[launch.kernel].name.clone(),
            Work::Memset { .. } => "memset".to_owned(),
            Work::Copy { direction, .. } => format!("copy {}", direction.label()),
            Work::Sync { cause } => format!("sync {}", cause.label()),
        }
    }
}
