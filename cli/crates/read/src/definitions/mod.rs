//! What a process's other records refer to, and what is known of the process itself.

mod parse;

use std::cell::Cell;
use std::collections::BTreeMap;

use launchtrace_format::{
    Attributes, KernelDetails, Stream, {self as format},
};
use launchtrace_model::{
    Code, Dim3, Direction, Gpu, Id, Kernel, Launch, Mode, Name, Process, SharedMode, Site, Text,
    TimingState, Work,
};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::frames::Frames;
use crate::order;

#[derive(Default)]
pub struct Definitions {
    pub id: Id<Process>,
    pub process: Process,
    pub tags: Vec<(String, String)>,
    /// Whether the process belongs in the trace. One that only opened NVTX ranges does not.
    pub uses_cuda: bool,
    pub streams: BTreeMap<u32, Stream>,
    pub names: FxHashMap<u32, Text>,
    pub frames: Frames,
    /// PyTorch is loaded, and the tracer did not say which threads are autograd's.
    pub hides_autograd: bool,
    follows_autograd: bool,
    pub cupti_version: u32,
    /// The CUDA version that the driver supports, as 1000 × major + 10 × minor.
    pub cuda_version: u32,
    /// Whether the tracer itself kept watch on the kernels of conditional bodies.
    pub has_body_limit: bool,
    /// Whether CUPTI is known to have got the memory for their records.
    pub has_body_buffer: bool,
    /// The metrics that the user named and counters read, by device.
    pub metrics: FxHashMap<u32, Vec<Name>>,
    /// When the last GPU records were fetched, if the process got that far and none were dropped.
    pub flushed_at: Option<u64>,
    kernels: FxHashMap<u32, DefinedKernel>,
    devices: FxHashMap<u32, Id<Gpu>>,
    /// Most operations are in the same stream as the one before.
    last_stream: Cell<Option<StreamPlace>>,
    pub host_clock: LaneClock,
    pub gpu_clock: LaneClock,
}

#[derive(Clone, Copy)]
struct StreamPlace {
    stream: Stream,
    gpu: Option<Id<Gpu>>,
}

struct DefinedKernel {
    id: Id<Kernel>,
    attributes: Option<Attributes>,
    details: KernelDetails,
}

impl DefinedKernel {
    /// A kernel that was compiled for one block runs with it, whatever its launch says.
    fn as_run(&self, mut launch: format::Launch) -> format::Launch {
        launch.block = self.details.block.unwrap_or(launch.block);
        let compiled = self.attributes.map(|attributes| attributes.cluster);
        if let Some(cluster) = launch
            .cluster
            .or(compiled)
            .filter(|_| self.details.counts_clusters)
        {
            launch.grid = in_blocks(launch.grid, cluster);
        }
        launch
    }
}

/// A grid that is given in clusters, in blocks.
pub fn in_blocks(grid: Dim3, cluster: Dim3) -> Dim3 {
    [0, 1, 2].map(|side| grid[side].saturating_mul(cluster[side].max(1)))
}

/// Puts the times of a lane on the trace's clock.
#[derive(Clone, Copy, Default)]
pub struct LaneClock {
    shift: i64,
}

impl LaneClock {
    /// A time before the trace's start is 0, as is one of over 63 bits.
    #[inline]
    pub fn time(self, recorded: u64) -> u64 {
        (recorded as i64).wrapping_add(self.shift).max(0) as u64
    }
}

impl Definitions {
    #[inline]
    pub fn host_time(&self, time: u64) -> u64 {
        self.host_clock.time(time)
    }

    pub fn gpu_of(&self, stream: u32) -> Option<Id<Gpu>> {
        self.place_of(stream)?.gpu
    }

    #[inline(always)]
    fn place_of(&self, id: u32) -> Option<StreamPlace> {
        if let Some(last) = self.last_stream.get().filter(|last| last.stream.id == id) {
            return Some(last);
        }
        let stream = self.streams.get(&id)?;
        self.last_stream.set(Some(StreamPlace {
            stream: *stream,
            gpu: self.devices.get(&stream.device).copied(),
        }));
        self.last_stream.get()
    }

    /// The stream of this id, as the order of work knows it.
    #[inline]
    pub fn stream(&self, id: u32) -> Option<order::Stream> {
        let Stream { kind, context, .. } = self.place_of(id)?.stream;
        Some(order::Stream {
            id: id.into(),
            kind,
            context,
            awaited_at: 0,
        })
    }

    pub fn site(&self, thread: u32, stream: u32, mode: Mode) -> Site {
        let stream = self.place_of(stream);
        Site {
            process: self.id,
            thread,
            device: stream.map(|place| place.stream.device),
            stream: stream.map(|place| place.stream.number),
            mode,
            timing: TimingState::Timed,
        }
    }

    pub fn kernel(&self, id: u32) -> Option<Id<Kernel>> {
        self.kernels.get(&id).map(|kernel| kernel.id)
    }

    pub fn kernels(&self) -> impl Iterator<Item = Id<Kernel>> {
        self.kernels.values().map(|kernel| kernel.id)
    }

    /// The model's form of a launch, a memset or a copy. Other work has none.
    #[inline]
    pub fn work(
        &self,
        builder: &mut Builder<'_>,
        work: format::Work,
        gpu: Option<Id<Gpu>>,
    ) -> Option<Id<Work>> {
        let work = match work {
            format::Work::Kernel(launch) => return Some(self.launch(builder, launch, gpu)),
            format::Work::Memset { bytes } => Work::Memset { bytes },
            format::Work::Copy {
                direction,
                bytes,
                pageable,
                ..
            } => Work::Copy {
                direction: model_direction(direction),
                bytes,
                pageable,
            },
            format::Work::Unknown(kind) => {
                builder.log.unknown_record(kind);
                return None;
            }
            _ => return None,
        };
        Some(builder.tables.works.id(work))
    }

    #[inline]
    fn launch(
        &self,
        builder: &mut Builder<'_>,
        launch: format::Launch,
        gpu: Option<Id<Gpu>>,
    ) -> Id<Work> {
        let Some(kernel) = self.kernels.get(&launch.kernel) else {
            builder.log.inconsistent("a launch names an unknown kernel");
            let work = model_launch(
                launch,
                builder.tables.kernel("", Code::default()),
                None,
                gpu,
            );
            return builder.tables.works.id(work);
        };
        let preferring = |compiled: Attributes| Attributes {
            carveout: compiled.carveout.or(kernel.details.cache_carveout),
            ..compiled
        };
        let share = gpu.map(|gpu| builder.tables.share_of(gpu, kernel.details.sms));
        let work = model_launch(
            kernel.as_run(launch),
            kernel.id,
            kernel.attributes.map(preferring),
            share,
        );
        builder.tables.works.id(work)
    }
}

fn model_launch(
    launch: format::Launch,
    kernel: Id<Kernel>,
    attributes: Option<Attributes>,
    gpu: Option<Id<Gpu>>,
) -> Work {
    let is_cluster = |extent: &[u32; 3]| extent.iter().any(|&side| side > 1);
    Work::Kernel(Launch {
        kernel,
        gpu,
        grid: launch.grid,
        block: launch.block,
        cluster: launch.cluster.filter(is_cluster).or(attributes
            .map(|compiled| compiled.cluster)
            .filter(is_cluster)),
        registers: attributes.map(|compiled| compiled.registers),
        registers_allocated: None,
        shared_static: attributes.map(|compiled| compiled.shared_static),
        shared_dynamic: launch.shared_dynamic,
        local: attributes.map(|compiled| compiled.local),
        max_threads: attributes.map(|compiled| compiled.max_threads),
        carveout: launch
            .carveout
            .or(attributes.and_then(|compiled| compiled.carveout)),
        max_active_clusters: None,
        cooperative: launch.cooperative,
        programmatic: launch.programmatic,
        preferred_cluster: launch.preferred_cluster,
        shared_mode: match launch.shared_mode {
            format::SharedMode::Default => None,
            format::SharedMode::Portable => Some(SharedMode::Portable),
            format::SharedMode::NonPortable => Some(SharedMode::NonPortable),
            format::SharedMode::AllowOversized => Some(SharedMode::AllowOversized),
            format::SharedMode::PreferOversized => Some(SharedMode::PreferOversized),
        },
    })
}

fn model_direction(direction: format::Direction) -> Direction {
    match direction {
        format::Direction::HostToDevice => Direction::HostToDevice,
        format::Direction::DeviceToHost => Direction::DeviceToHost,
        format::Direction::DeviceToDevice => Direction::DeviceToDevice,
        format::Direction::HostToHost => Direction::HostToHost,
        format::Direction::Peer => Direction::Peer,
        format::Direction::Unknown => Direction::Mixed,
    }
}
