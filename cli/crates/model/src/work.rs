//! What an operation does: a launch, a memset, a copy or a host wait.

use launchtrace_format::is_large_transfer;
pub use launchtrace_format::{DependencyWait, Dim3};
use launchtrace_names::KernelName;
use serde::Serialize;

use crate::{Gpu, Id};

#[derive(Clone, Debug)]
pub struct Kernel {
    pub names: KernelName,
    /// The name for display: the base name, and what tells it from the trace's other kernels.
    pub name: String,
    /// The kernel's code can launch a kernel or a graph, or change a graph, which no tracer sees.
    pub may_launch_from_device: bool,
    pub code: Code,
}

/// What tells two kernels of one symbol apart, as run-time compilation gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    /// A digest of the machine code or, where the trace lacks that, of what it was compiled to need.
    pub digest: u64,
    pub barriers: u32,
    pub virtual_resources: u32,
    pub dependency_wait: DependencyWait,
}

/// A kernel with its configuration. Sizes are in bytes, and `None` is what the driver did not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub kernel: Id<Kernel>,
    pub gpu: Option<Id<Gpu>>,
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Option<Dim3>,
    /// A thread's registers, as compiled.
    pub registers: Option<u32>,
    /// A thread's registers as the GPU's record gives them, if there is a record.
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

#[inline]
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

    /// Static and dynamic shared memory together.
    pub fn shared(&self) -> Option<u32> {
        self.shared_static?.checked_add(self.shared_dynamic)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
    /// A copy from one device to another.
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
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
        self.into()
    }
}

// A tag of its own is quicker to read than one hidden in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Work {
    Kernel(Launch),
    Memset {
        bytes: u64,
    },
    Copy {
        direction: Direction,
        bytes: u64,
        pageable: bool,
    },
    Sync {
        cause: Cause,
    },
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
        match self {
            Work::Kernel(launch) => Some(launch),
            _ => None,
        }
    }

    pub fn bytes(&self) -> Option<u64> {
        match *self {
            Work::Memset { bytes } | Work::Copy { bytes, .. } => Some(bytes),
            _ => None,
        }
    }

    pub fn direction(&self) -> Option<Direction> {
        match *self {
            Work::Copy { direction, .. } => Some(direction),
            _ => None,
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
}
