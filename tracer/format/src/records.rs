//! Every kind of record. Fields are only ever added at the end, and numbers are never reused.
//!
//! Ids count from 1 within a process, and 0 means none. Durations are in nanoseconds.

use crate::wire::{Wire, wire_codes, wire_struct, wire_union};

/// Bytes from the traced program, in no promised encoding.
pub type Text<'a> = &'a [u8];
/// Extents in x, y and z.
pub type Dim3 = [u32; 3];

/// A reader may pass over unknown kinds from this one up. A lower one may bear on the counts.
pub const FIRST_OPTIONAL_KIND: u32 = 100;

wire_codes! {
    /// Which operations the GPU was asked to time.
    pub enum Timing {
        None = 0,
        Kernels = 1,
        All = 2,
    }

    pub enum Direction {
        Unknown = 0,
        HostToDevice = 1,
        DeviceToHost = 2,
        DeviceToDevice = 3,
        HostToHost = 4,
        Peer = 5,
    }

    /// Why a copy held the host until it was done.
    pub enum Blocking {
        No = 0,
        /// The entry point is a synchronous one.
        Synchronous = 1,
        /// An asynchronous copy that the driver cannot leave to the GPU, as into pageable memory.
        Pageable = 2,
    }

    pub enum WaitCause {
        Context = 0,
        Stream = 1,
        Event = 2,
        Free = 3,
        /// A synchronous memset of memory that the host can see.
        Memset = 4,
        /// Host memory was unregistered, or another process's memory was closed.
        Unmap = 5,
        /// A module was loaded or unloaded at the program's request.
        Module = 6,
        /// A context was destroyed or divided, or one of its limits was changed.
        Reconfigure = 7,
    }

    /// What can hold up a thread or a stream without being a step.
    pub enum DelayCause {
        Unknown = 0,
        /// A thread asked whether a stream or an event was done until it was.
        Poll = 1,
        /// A stream ran a function on the host.
        HostFunction = 2,
        /// A stream waited for a value in memory, or for a semaphore.
        WaitValue = 3,
        /// The driver loaded a module at its first use, for which it waits for the GPU.
        LazyLoad = 4,
    }

    pub enum StreamKind {
        NonBlocking = 0,
        /// Ordered against the legacy stream.
        Blocking = 1,
        Legacy = 2,
        /// A thread's own default stream, which is ordered against the legacy stream too.
        PerThread = 3,
    }

    pub enum MemoryKind {
        /// Plain or pitched memory, or an array.
        Device = 0,
        /// Memory from a stream-ordered pool or from a graph's node.
        Pool = 1,
        Managed = 2,
        Pinned = 3,
        /// The program's own memory, which it has pinned.
        Registered = 4,
        /// Pages that the program maps itself.
        Virtual = 5,
    }

    pub enum Condition {
        Unknown = 0,
        If = 1,
        While = 2,
        Switch = 3,
    }

    /// What the nodes written before a [`Record::GraphReady`] are.
    pub enum GraphChange {
        /// A new executable graph.
        Instantiated = 0,
        /// All the new work of an existing one.
        Updated = 1,
        /// The new work of one of its nodes.
        NodeUpdated = 2,
    }

    pub enum TroubleKind {
        /// Tracing could not start, or stopped.
        TracerFailed = 0,
        CuptiConflict = 1,
        /// The journal could not grow.
        JournalStopped = 2,
        Damaged = 3,
        StillRunning = 4,
        /// A variable of another tool was replaced or kept.
        Environment = 5,
        /// CUPTI dropped GPU records.
        RecordsDropped = 6,
        /// A graph or a launch could not be read from the driver.
        Unreadable = 7,
        /// Conditional bodies ran more kernels than CUPTI had room to record.
        BodyLimit = 8,
        /// A process of the run used the GPU, and the trace has no journal of it.
        Untraced = 9,
    }

    /// Why counters held up a driver call, and measured nothing.
    pub enum Unmeasured {
        /// The profiler or the driver gave an error.
        Failed = 0,
        /// It only had to wait for the measurement of another launch.
        Held = 1,
        /// Earlier work did not finish in time.
        GpuNotIdle = 2,
        /// The launch itself did not finish in time.
        Unfinished = 3,
        /// Another thread was in a driver call that may submit work.
        OtherThread = 4,
        /// A stream was being captured.
        Capture = 5,
        /// The launch may run in a green context.
        GreenContext = 6,
    }

    /// How much shared memory a launch may ask for.
    pub enum SharedMode {
        /// As much as the kernel's own attribute allows.
        Default = 0,
        Portable = 1,
        NonPortable = 2,
        AllowOversized = 3,
        PreferOversized = 4,
    }

    /// Where a kernel's code waits for the kernel before it, as a programmatic dependent launch must.
    pub enum DependencyWait {
        Unknown = 0,
        Never = 1,
        First = 2,
        /// The code reads global memory before it.
        AfterRead = 3,
    }

    pub enum GpuKind {
        Kernel = 0,
        Memset = 1,
        Copy = 2,
    }
}

wire_struct! {
    /// CUPTI's id of a graph node. Graph 0 means none.
    #[derive(Copy, PartialOrd, Ord)]
    pub struct NodeId {
        graph: u32,
        index: u32,
    }

    /// The command that `launchtrace run` started, and how it ended.
    pub struct Run<'a> {
        command: Vec<Text<'a>>,
        tags: Vec<Text<'a>>,
        status: Option<u32>,
        signal: Option<u32>,
    }

    pub struct Process<'a> {
        pid: u32,
        parent: u32,
        executable: Text<'a>,
        command: Vec<Text<'a>>,
        host: Text<'a>,
        /// The wall clock at this record's time, in nanoseconds since 1970.
        wall_clock: u64,
        rank: Option<u32>,
        timing: Timing,
        stacks: bool,
        tags: Vec<Text<'a>>,
        tracer_version: Text<'a>,
    }

    pub struct CudaStarted<'a> {
        /// The CUDA version that the driver supports, as 1000 × major + 10 × minor.
        cuda_version: u32,
        driver_release: Text<'a>,
        cupti_version: u32,
        cupti_path: Text<'a>,
        /// The clock of the GPU lane at this record's time.
        gpu_clock: u64,
    }

    pub struct Device<'a> {
        ordinal: u32,
        name: Text<'a>,
        major: u32,
        minor: u32,
        sms: u32,
        threads_per_sm: u32,
        blocks_per_sm: u32,
        registers_per_sm: u32,
        shared_per_sm: u32,
        shared_reserved_per_block: u32,
    }

    #[derive(Copy)]
    pub struct Stream {
        id: u32,
        /// CUPTI's number for it, which GPU records carry.
        number: u32,
        context: u32,
        device: u32,
        kind: StreamKind,
    }

    /// A kernel as it was compiled and configured.
    #[derive(Copy)]
    pub struct Attributes {
        registers: u32,
        shared_static: u32,
        local: u32,
        max_threads: u32,
        /// The preferred share of shared memory, in percent.
        carveout: Option<u32>,
        /// The compiled cluster size, or zeros.
        cluster: Dim3,
    }

    /// What the cubin and the context add to a kernel's [`Attributes`].
    #[derive(Copy)]
    pub struct KernelDetails {
        /// A digest of the machine code, or 0 if that is not known.
        code: u64,
        barriers: u32,
        /// The share of shared memory, in percent, that its cache preference stands for.
        cache_carveout: Option<u32>,
        /// The SMs of its context, or 0 if that has the whole GPU.
        sms: u32,
        /// The block that the kernel was compiled for. A launch may then give a block of one thread.
        block: Option<Dim3>,
        /// Whether a launch gives its grid in clusters.
        counts_clusters: bool,
        dependency_wait: DependencyWait,
        /// What a block takes of an SM's virtual resources, as by allocating tensor memory.
        virtual_resources: u32,
    }

    #[derive(Copy)]
    pub struct Launch {
        kernel: u32,
        grid: Dim3,
        block: Dim3,
        shared_dynamic: u32,
        cooperative: bool,
        programmatic: bool,
        cluster: Option<Dim3>,
        carveout: Option<u32>,
        preferred_cluster: Option<Dim3>,
        shared_mode: SharedMode,
    }

    /// An executable or shared object in the process.
    pub struct Module<'a> {
        id: u32,
        path: Text<'a>,
        build_id: Text<'a>,
        size: u64,
        /// Nanoseconds since 1970.
        modified: u64,
    }

    /// One function at a code address. Its four fields are final.
    pub struct SourceFrame<'a> {
        function: Text<'a>,
        file: Text<'a>,
        line: u32,
        column: u32,
    }

    /// A thread that is waiting in PyTorch's `backward()`, with its Python stack or 0. Its two
    /// fields are final.
    #[derive(Copy)]
    pub struct BackwardCaller {
        tid: u32,
        stack: u32,
    }

    /// What a kernel record of the GPU says, apart from where and when.
    pub struct GpuShape<'a> {
        id: u32,
        symbol: Text<'a>,
        grid: Dim3,
        block: Dim3,
        registers: u32,
        shared_static: u32,
        shared_dynamic: u32,
        /// For a cluster launch, the clusters that fit on the GPU at once.
        max_active_clusters: u32,
    }

    /// What the hardware counted during one launch. Shares are out of [`Counters::WHOLE`].
    pub struct Counters {
        device: u32,
        /// The share of its warps that an SM held, while it held any.
        occupancy: u32,
        /// The share of `duration` in which an SM held a warp, on average over the GPU's SMs.
        sm_active: u32,
        /// Read and written together.
        dram_bytes: u64,
        duration: u64,
        /// The bits of a 64-bit float for each of the device's [`Record::Metrics`].
        further: Vec<u64>,
        /// The instructions that warps executed.
        instructions: Option<u64>,
        /// The busiest SM's active time as a share of the mean, or 0.
        imbalance: u32,
        /// The GPU has no memory of its own, so `dram_bytes` means nothing.
        lacks_dram: bool,
    }

    /// Something that the GPU ran. The record's time is its start, on the GPU lane's clock.
    #[derive(Copy)]
    pub struct GpuRun {
        kind: GpuKind,
        shape: u32,
        stream_number: u32,
        node: NodeId,
        duration: Option<u64>,
    }
}

wire_union! {
    /// What an operation or a graph node does.
    #[derive(Copy)]
    pub enum Work {
        0 => Nothing,
        1 => Kernel(launch: Launch),
        2 => Memset { bytes: u64 },
        3 => Copy { direction: Direction, bytes: u64, blocking: Blocking, pageable: bool },
        4 => Child,
        5 => Conditional { condition: Condition, bodies: u32 },
    }
}

// The macro has no place for `#[default]`, which a missing field needs.
#[allow(clippy::derivable_impls)]
impl Default for Work {
    fn default() -> Self {
        Work::Nothing
    }
}

wire_union! {
    /// One fact. A record of a driver call has the time at which the call returned.
    pub enum Record<'a> {
        // Definitions and notes.
        1 => Run(run: Run<'a>),
        2 => Process(process: Process<'a>),
        3 => CudaStarted(started: CudaStarted<'a>),
        4 => Device(device: Device<'a>),
        5 => Stream(stream: Stream),
        6 => Kernel { id: u32, symbol: Text<'a>, attributes: Option<Attributes> },
        /// This kernel's code can launch a kernel or a graph from the device.
        7 => DeviceLauncher { symbol: Text<'a> },
        /// An NVTX domain or registered string.
        8 => Name { id: u32, text: Text<'a> },
        9 => Module(module: Module<'a>),
        /// A node of the tree of stacks: a call made at `address` in `module`, below `parent`.
        10 => Frame { id: u32, parent: u32, module: u32, address: u64 },
        /// The functions at an address, innermost first.
        11 => Location { module: u32, address: u64, frames: Vec<SourceFrame<'a>> },
        12 => Trouble { kind: TroubleKind, message: Text<'a> },
        /// The process called `exit`, and all GPU records up to then have been written.
        13 => Exit { status: u32 },

        // Host lanes.
        /// The records that follow in this lane are this thread's.
        20 => Thread { tid: u32 },
        /// Work that the driver accepted. With a `node` it was captured, and did not run.
        21 => Submit { work: Work, stream: u32, stack: u32, node: NodeId, duration: u64 },
        /// `target` is the id of the stream, the handle of the event, or the context.
        22 => Wait { cause: WaitCause, target: u64, stack: u32, duration: u64 },
        23 => EventRecorded { event: u64, stream: u32, duration: u64 },
        24 => EventAwaited { event: u64, stream: u32, duration: u64 },
        /// An occupancy or attribute query.
        25 => Query { duration: u64 },
        /// A driver call that returned an error.
        26 => Failed { function: Text<'a>, result: u32, symbol: Text<'a>, stack: u32 },
        27 => CaptureBegan { stack: u32, duration: u64 },
        28 => CaptureEnded { result: u32, stack: u32, duration: u64 },
        /// A range's name is `name` if it was registered, else `text`. A pushed range has `id` 0.
        29 => RangeOpened { id: u64, domain: u32, name: u32, text: Text<'a> },
        30 => RangeClosed { id: u64, domain: u32 },
        /// A node was made other than by capturing a launch, a memset or a copy.
        31 => NodeAdded { node: NodeId },
        32 => NodeCloned { node: NodeId, original: NodeId },
        /// In the graph being made or updated, `node` runs the work of `source`.
        33 => NodeInstantiated { node: NodeId, source: NodeId },
        /// A node of the graph being described. Nodes are numbered from 1 as they are written.
        /// One inside a child or conditional node names that `parent`, and which `body` of it.
        34 => GraphNode { node: NodeId, parent: u32, body: u32, work: Work },
        /// Along a `programmatic` edge, the second kernel may start before the first has ended.
        35 => GraphEdge { from: u32, to: u32, programmatic: bool },
        /// Ends a description. `graph` is CUPTI's id of the executable graph, if known.
        36 => GraphReady { exec: u64, graph: u32, change: GraphChange, stack: u32, duration: u64 },
        37 => NodeEnabled { exec: u64, node: NodeId, enabled: bool },
        38 => GraphLaunched { exec: u64, stream: u32, stack: u32, duration: u64 },
        39 => GraphDestroyed { exec: u64 },
        /// In the update being described, the node at this position, from 0, gets other work.
        40 => NodeChanged { position: u32, work: Work },
        /// Ends the description of an update in which all other nodes keep their work. Each node now
        /// stands for the one in its position in a graph whose ids count up from `first`.
        41 => GraphPatched { exec: u64, first: NodeId, stack: u32, duration: u64 },

        // The GPU lane.
        50 => GpuShape(shape: GpuShape<'a>),
        51 => GpuRun(run: GpuRun),

        // Definitions that change no count.
        /// Follows the [`Record::Kernel`] of this id.
        100 => KernelDetails { id: u32, details: KernelDetails },
        /// The tracer watches the kernels of conditional bodies, and reports trouble past this many.
        /// `buffer` is the GPU memory that CUPTI is known to have got for their records, or 0.
        101 => BodyLimit { kernels: u64, buffer: u64 },
        /// The process's parent saw it die of this signal.
        102 => Crashed { signal: u32 },
        /// Only the kernels in the windows of [`Record::Window`] are timed.
        105 => Sampled,
        /// The user's metrics that are read on this device, in the order of [`Counters::further`].
        106 => Metrics { device: u32, names: Vec<Text<'a>> },
        /// The process records allocations, frees, loads and prefetches, and tells a per-thread
        /// stream from other blocking ones.
        107 => RecordsUsage,

        // Host records that change no count.
        /// `duration` is how long the thread was held, and 0 where it is `stream` that is held.
        /// With a `node`, this is what that node of the graph being described does.
        110 => Delay { cause: DelayCause, stack: u32, node: NodeId, duration: u64, stream: u32 },
        /// An event was recorded after all the work of a context.
        111 => ContextEventRecorded { event: u64, context: u32 },
        /// All later work of a context follows an event.
        112 => ContextEventAwaited { event: u64, context: u32 },
        /// A query found this event, or else this stream, to be done.
        113 => FoundDone { event: u64, stream: u32 },
        /// The launch in this lane's next record was measured, and so slowed.
        120 => Measured(counters: Counters),
        /// Counters held up the work in this lane's next record.
        121 => Unmeasured { reason: Unmeasured },
        /// Whether this thread's launches are timed from here on. They are until it says otherwise.
        /// A GPU record of a launch outside the windows has no time that can be trusted.
        122 => Window { is_open: bool },

        // What the program says of its own parts: two definitions, and three host records.
        /// A node of the tree of stacks. Its column is the offset of the running instruction.
        130 => PythonFrame { id: u32, parent: u32, source: SourceFrame<'a> },
        /// Every autograd thread of the process writes [`Record::Backward`].
        131 => FollowsAutograd,
        /// This is an autograd thread, and its next records are of this pass. One of `callers` began it.
        132 => Backward { pass: u32, callers: Vec<BackwardCaller> },
        /// The thread's next records are made while `PYTEST_CURRENT_TEST` is `name`, which may be empty.
        133 => Test { name: Text<'a> },
        /// `cudaProfilerStart` or `cudaProfilerStop`.
        134 => Profiler { on: bool },

        // Host records of what a call uses beside its steps. `stream` is 0 unless the use is stream-ordered.
        /// `address` is the pointer or handle by which it will be freed. With a `node`, this is
        /// what that node of the graph being described allocates at each launch. `grew_pool`
        /// says that its pool had to get memory, and is looked at only just after a host wait.
        140 => Allocated { memory: MemoryKind, bytes: u64, address: u64, node: NodeId, stack: u32, duration: u64, grew_pool: bool, stream: u32 },
        141 => Freed { address: u64, stack: u32, duration: u64, stream: u32 },
        /// Code was loaded or compiled. A load inside a traced call of another kind is a
        /// [`Record::Delay`] instead, and one inside a call that is not traced has `duration` 0.
        142 => Loaded { stack: u32, duration: u64 },
        143 => Prefetched { bytes: u64, stack: u32, duration: u64, stream: u32 },
    }
}

/// Whether a memset or a copy is large enough to be timed by default: 4 MiB within a GPU, which takes
/// 2 µs on an H100, or else 128 KiB, which takes about 4 µs over PCIe 5.
pub fn is_large_transfer(bytes: u64, is_within_gpu: bool) -> bool {
    bytes >= if is_within_gpu { 4 << 20 } else { 128 << 10 }
}

impl Counters {
    pub const WHOLE: u32 = 1_000_000;
}

impl NodeId {
    pub fn is_some(self) -> bool {
        self.graph != 0
    }
}

impl From<u64> for NodeId {
    fn from(id: u64) -> Self {
        NodeId {
            graph: (id >> 32) as u32,
            index: id as u32,
        }
    }
}

impl Timing {
    /// The word for this mode in flags, variables and reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Timing::None => "none",
            Timing::Kernels => "kernels",
            Timing::All => "all",
        }
    }

    pub fn parse(word: &str) -> Option<Self> {
        [Timing::None, Timing::Kernels, Timing::All]
            .into_iter()
            .find(|mode| mode.as_str() == word)
    }
}
