//! Random records of every kind, with numbers of every width.

use fastrand::Rng;
use launchtrace_format::chunk::Stamp;
use launchtrace_format::*;

pub type Stamped = (Stamp, Record<'static>);

/// Every byte value, and enough of them that a record's length needs two bytes.
static BYTES: [u8; 256] = {
    let (mut bytes, mut index) = ([0; 256], 0);
    while index < 256 {
        bytes[index] = index as u8;
        index += 1;
    }
    bytes
};

pub trait Random {
    fn random(rng: &mut Rng) -> Self;
}

fn any<T: Random>(rng: &mut Rng) -> T {
    T::random(rng)
}

macro_rules! random {
    ($($type:ty = |$rng:ident| $value:expr;)*) => {$(
        impl Random for $type {
            fn random($rng: &mut Rng) -> Self {
                $value
            }
        }
    )*};
}

/// A value of a struct or a variant, with these fields random.
macro_rules! filled {
    ($rng:ident, $($name:ident)::+ { $($field:ident),* }) => {
        $($name)::+ { $($field: any($rng)),* }
    };
}

impl<T: Random> Random for Option<T> {
    fn random(rng: &mut Rng) -> Self {
        rng.bool().then(|| any(rng))
    }
}

impl<T: Random> Random for Vec<T> {
    fn random(rng: &mut Rng) -> Self {
        (0..rng.usize(..3)).map(|_| any(rng)).collect()
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, values: [T; N]) -> T {
    values[rng.usize(..N)]
}

random! {
    bool = |rng| rng.bool();
    u64 = |rng| {
        let some = rng.u64(..) >> rng.u32(..64);
        pick(rng, [0, u64::MAX, some, some, some])
    };
    u32 = |rng| any::<u64>(rng) as u32;
    Dim3 = |rng| [any(rng), any(rng), any(rng)];
    Text<'static> = |rng| &BYTES[(any::<u32>(rng) % 257) as usize..];
    Stamp = |rng| filled!(rng, Stamp { time, correlation });
    NodeId = |rng| filled!(rng, NodeId { graph, index });
    DependencyWait = |rng| pick(rng, [DependencyWait::Unknown, DependencyWait::AfterRead]);
    Timing = |rng| pick(rng, [Timing::None, Timing::Kernels, Timing::All]);
    Direction = |rng| pick(rng, [Direction::Unknown, Direction::DeviceToHost, Direction::Peer]);
    Blocking = |rng| pick(rng, [Blocking::No, Blocking::Synchronous, Blocking::Pageable]);
    WaitCause = |rng| pick(rng, [WaitCause::Context, WaitCause::Event, WaitCause::Free]);
    StreamKind = |rng| pick(rng, [StreamKind::NonBlocking, StreamKind::Legacy]);
    MemoryKind = |rng| pick(rng, [MemoryKind::Device, MemoryKind::Virtual]);
    Condition = |rng| pick(rng, [Condition::If, Condition::While, Condition::Switch]);
    GraphChange = |rng| pick(rng, [GraphChange::Instantiated, GraphChange::NodeUpdated]);
    TroubleKind = |rng| pick(rng, [TroubleKind::TracerFailed, TroubleKind::Unreadable]);
    SharedMode = |rng| pick(rng, [SharedMode::Default, SharedMode::PreferOversized]);
    GpuKind = |rng| pick(rng, [GpuKind::Kernel, GpuKind::Memset, GpuKind::Copy]);
    DelayCause = |rng| pick(rng, [DelayCause::Poll, DelayCause::LazyLoad]);
    Unmeasured = |rng| pick(rng, [Unmeasured::Failed, Unmeasured::Held, Unmeasured::Capture]);
    BackwardCaller = |rng| filled!(rng, BackwardCaller { tid, stack });
    KernelDetails = |rng| filled!(rng, KernelDetails { code, barriers, cache_carveout, sms, block, counts_clusters, dependency_wait, virtual_resources });
    SourceFrame<'static> = |rng| filled!(rng, SourceFrame { function, file, line, column });
    Attributes = |rng| filled!(rng, Attributes {
        registers, shared_static, local, max_threads, carveout, cluster
    });
    Work = |rng| match rng.u32(..7) {
        0 => Work::Nothing,
        1 => Work::Kernel(filled!(rng, Launch {
            kernel, grid, block, shared_dynamic, cooperative, programmatic, cluster, carveout,
            preferred_cluster, shared_mode
        })),
        2 => filled!(rng, Work::Memset { bytes }),
        3 => filled!(rng, Work::Copy { direction, bytes, blocking, pageable }),
        4 => Work::Child,
        5 => filled!(rng, Work::Conditional { condition, bodies }),
        _ => Work::Unknown(rng.u32(50..)),
    };
}

/// Makers of each kind of record.
pub const KINDS: &[fn(&mut Rng) -> Record<'static>] = {
    macro_rules! makers {
        ($($variant:ident $(($struct:ident))? { $($field:ident),* })*) => {
            &[$(makers!(@one $variant $(($struct))? { $($field),* })),*]
        };
        (@one $variant:ident ($struct:ident) $fields:tt) => {
            |rng| Record::$variant(filled!(rng, $struct $fields))
        };
        (@one $variant:ident $fields:tt) => {
            |_rng| filled!(_rng, Record::$variant $fields)
        };
    }
    makers! {
        Run(Run) { command, tags, status, signal }
        Process(Process) {
            pid, parent, executable, command, host, wall_clock, rank, timing, stacks, tags,
            tracer_version
        }
        CudaStarted(CudaStarted) { cuda_version, driver_release, cupti_version, cupti_path, gpu_clock }
        Device(Device) {
            ordinal, name, major, minor, sms, threads_per_sm, blocks_per_sm, registers_per_sm,
            shared_per_sm, shared_reserved_per_block
        }
        Stream(Stream) { id, number, context, device, kind }
        Kernel { id, symbol, attributes }
        DeviceLauncher { symbol }
        Name { id, text }
        Module(Module) { id, path, build_id, size, modified }
        Frame { id, parent, module, address }
        Location { module, address, frames }
        Trouble { kind, message }
        Exit { status }
        Thread { tid }
        Submit { work, stream, stack, node, duration }
        Wait { cause, target, stack, duration }
        EventRecorded { event, stream, duration }
        EventAwaited { event, stream, duration }
        Query { duration }
        Failed { function, result, symbol, stack }
        CaptureBegan { stack, duration }
        CaptureEnded { result, stack, duration }
        RangeOpened { id, domain, name, text }
        RangeClosed { id, domain }
        NodeAdded { node }
        NodeCloned { node, original }
        NodeInstantiated { node, source }
        GraphNode { node, parent, body, work }
        GraphEdge { from, to, programmatic }
        GraphReady { exec, graph, change, stack, duration }
        NodeEnabled { exec, node, enabled }
        GraphLaunched { exec, stream, stack, duration }
        GraphDestroyed { exec }
        NodeChanged { position, work }
        GraphPatched { exec, first, stack, duration }
        GpuShape(GpuShape) {
            id, symbol, grid, block, registers, shared_static, shared_dynamic, max_active_clusters
        }
        GpuRun(GpuRun) { kind, shape, stream_number, node, duration }
        KernelDetails { id, details }
        BodyLimit { kernels, buffer }
        Crashed { signal }
        Sampled {}
        Metrics { device, names }
        RecordsUsage {}
        Delay { cause, stack, node, duration, stream }
        ContextEventRecorded { event, context }
        ContextEventAwaited { event, context }
        FoundDone { event, stream }
        Measured(Counters) { device, occupancy, sm_active, dram_bytes, duration, further, instructions, imbalance, lacks_dram }
        Unmeasured { reason }
        Window { is_open }
        PythonFrame { id, parent, source }
        FollowsAutograd {}
        Backward { pass, callers }
        Test { name }
        Profiler { on }
        Allocated { memory, bytes, address, node, stack, duration, grew_pool, stream }
        Freed { address, stack, duration, stream }
        Loaded { stack, duration }
        Prefetched { bytes, stack, duration, stream }
    }
};

pub fn records(rng: &mut Rng, count: usize) -> Vec<Stamped> {
    (0..count)
        .map(|_| (any(rng), KINDS[rng.usize(..KINDS.len())](rng)))
        .collect()
}
