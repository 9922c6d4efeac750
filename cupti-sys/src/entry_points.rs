//! What each driver entry point does, and where its arguments are.
//!
//! Entry points are known by name, since CUPTI can list its names. CUPTI hands a callback the
//! arguments as a struct, and every argument that is named here fills one 8-byte word of it.

pub use crate::arguments::Role;

/// The position of an argument, which is also its word in the parameter struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arg(pub usize);

/// One side of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Device,
    Host(Arg),
    /// A pointer to either.
    Unified(Arg),
}

/// How an entry point describes its copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copy {
    Linear {
        to: End,
        from: End,
        bytes: Arg,
    },
    /// The first argument points to a [`Memcpy2d`](crate::driver::Memcpy2d).
    Struct2d,
    /// The first argument points to a [`Memcpy3d`](crate::driver::Memcpy3d).
    Struct3d,
    /// Lists of destinations, sources, sizes and attributes.
    Batch,
    /// A list of [`BatchCopy3d`](crate::driver::BatchCopy3d), of one if there is no count.
    Batch3d {
        list: Arg,
        count: Option<Arg>,
    },
    /// One copy that behaves as a batch of one.
    WithAttributes,
}

/// The form in which the third argument gives a node of an executable graph its new work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeUpdate {
    Kernel,
    KernelV2,
    Memset,
    Memcpy,
    Child,
    Any,
}

/// The ways to get memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    Plain,
    /// Its size is a width and a height, and the driver gives the pitch.
    Pitched,
    /// From the device's current pool, or else from one that is `given`.
    Pooled {
        given: bool,
    },
    Managed,
    Pinned,
    /// The program's own memory is pinned.
    Registered,
    /// Pages that are yet to be mapped.
    Virtual,
    Array,
    MipmappedArray,
}

/// What an entry point does. [`EntryPoint::argument`] says where it keeps each argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Launch {
        cooperative: bool,
    },
    LaunchEx,
    LaunchMultiDevice,
    Memset {
        element: usize,
        width: Arg,
        height: Option<Arg>,
    },
    Copy(Copy),
    /// It submits work, but its arguments are not described here.
    Undescribed,
    StreamSynchronize,
    EventSynchronize,
    ContextSynchronize,
    /// Its context may be null for the current one.
    GivenContextSynchronize,
    Free,
    EventRecord {
        event: Arg,
    },
    StreamWaitEvent {
        event: Arg,
    },
    StreamCreate,
    BeginCapture,
    EndCapture,
    Instantiate,
    ExecUpdate,
    ExecNodeUpdate(NodeUpdate),
    NodeSetEnabled,
    ExecDestroy,
    GraphLaunch,
    AddNode {
        params: Arg,
    },
    /// Its parameters are a [`SetFunctionAttribute`](crate::driver::SetFunctionAttribute).
    SetFunctionAttribute,
    SetKernelAttribute,
    /// An occupancy or attribute query.
    Query,
    Allocate(Allocation),
    /// It frees memory and never waits.
    Release,
    Prefetch {
        batch: bool,
    },
    /// It loads or compiles code and never waits.
    LoadCode,
    /// It is no step, but it may keep the GPU busy.
    Background,
    /// It asks whether a stream or an event is done.
    Poll,
    HostFunction,
    WaitValue,
    /// A list of writes to memory and of waits for values there.
    MemoryOperations,
    /// It destroys an array.
    FreeArray,
    /// It takes memory that the driver does not own out of the GPU's address space.
    Unmap {
        is_host: bool,
    },
    LoadModule,
    UnloadModule,
    UnloadLibrary,
    /// It gives a library's module, which it loads if need be.
    LibraryModule,
    /// It gives a kernel's function, whose module it loads if need be.
    KernelFunction,
    /// It has no effect that is recorded, but may have to load a module first.
    MayLoad,
    DestroyContext,
    CreateGreenContext,
    SetLimit,
    SetCachePreference,
    SetContextCachePreference,
    ContextEventRecord {
        green: bool,
    },
    ContextWaitEvent {
        green: bool,
    },
    /// It begins a capture that may change the nodes of a graph instead of adding any.
    BeginRecapture,
    /// It opens or closes the window that a program wants profiled.
    Profiler {
        on: bool,
    },
    /// It is from a later CUDA, and may do anything.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    pub action: Action,
    /// The stream argument. Copies and memsets without one use the default stream.
    pub stream: Option<Arg>,
    /// The null stream is the calling thread's own, not the legacy stream.
    pub per_thread: bool,
}

/// Describes the entry point that CUPTI calls `name`, if it bears on what a program launches.
pub fn describe(name: &str) -> Option<EntryPoint> {
    let plain = name
        .strip_suffix("_ptsz")
        .or_else(|| name.strip_suffix("_ptds"));
    let (action, stream) = action(plain.unwrap_or(name).strip_prefix("cu")?)?;
    Some(EntryPoint {
        action,
        stream: stream.map(Arg),
        per_thread: plain.is_some(),
    })
}

fn action(name: &str) -> Option<(Action, Option<usize>)> {
    use Action::*;
    if let Some(rest) = name.strip_prefix("Memcpy") {
        return Some(copy(rest).map_or((Undescribed, None), |(how, stream)| (Copy(how), stream)));
    }
    if let Some(rest) = name.strip_prefix("Memset") {
        return Some(memset(rest).unwrap_or((Undescribed, None)));
    }
    let with_stream = match name {
        "StreamSynchronize" => Some((StreamSynchronize, 0)),
        "StreamWaitEvent" => Some((StreamWaitEvent { event: Arg(1) }, 0)),
        "EventRecord" | "EventRecordWithFlags" => Some((EventRecord { event: Arg(0) }, 1)),
        "GraphLaunch" => Some((GraphLaunch, 1)),
        "StreamQuery" => Some((Poll, 0)),
        "LaunchHostFunc" | "LaunchHostFunc_v2" | "StreamAddCallback" => Some((HostFunction, 0)),
        "WaitExternalSemaphoresAsync" => Some((WaitValue, 3)),
        "StreamBatchMemOp" | "StreamBatchMemOp_v2" => Some((MemoryOperations, 0)),
        "MemAllocAsync" => Some((Allocate(Allocation::Pooled { given: false }), 2)),
        "MemAllocFromPoolAsync" => Some((Allocate(Allocation::Pooled { given: true }), 3)),
        "MemFreeAsync" => Some((Release, 1)),
        "MemPrefetchAsync" => Some((Prefetch { batch: false }, 3)),
        "MemPrefetchAsync_v2" => Some((Prefetch { batch: false }, 4)),
        "MemPrefetchBatchAsync" | "MemDiscardAndPrefetchBatchAsync" => {
            Some((Prefetch { batch: true }, 7))
        }
        _ if name.starts_with("StreamWaitValue") => Some((WaitValue, 0)),
        _ => None,
    };
    if let Some((action, stream)) = with_stream {
        return Some((action, Some(stream)));
    }
    let action = match name {
        "LaunchKernel" => Launch { cooperative: false },
        "LaunchCooperativeKernel" => Launch { cooperative: true },
        "LaunchKernelEx" => LaunchEx,
        "LaunchCooperativeKernelMultiDevice" => LaunchMultiDevice,
        "EventSynchronize" => EventSynchronize,
        "CtxSynchronize" => ContextSynchronize,
        "CtxSynchronize_v2" => GivenContextSynchronize,
        "MemFree_v2" | "MemFreeHost" => Free,
        "StreamCreate" | "StreamCreateWithPriority" => StreamCreate,
        "GraphExecUpdate" | "GraphExecUpdate_v2" => ExecUpdate,
        "GraphExecKernelNodeSetParams" => ExecNodeUpdate(NodeUpdate::Kernel),
        "GraphExecKernelNodeSetParams_v2" => ExecNodeUpdate(NodeUpdate::KernelV2),
        "GraphExecMemsetNodeSetParams" => ExecNodeUpdate(NodeUpdate::Memset),
        "GraphExecMemcpyNodeSetParams" => ExecNodeUpdate(NodeUpdate::Memcpy),
        "GraphExecChildGraphNodeSetParams" => ExecNodeUpdate(NodeUpdate::Child),
        "GraphExecNodeSetParams" => ExecNodeUpdate(NodeUpdate::Any),
        "GraphNodeSetEnabled" => NodeSetEnabled,
        "GraphExecDestroy" => ExecDestroy,
        "GraphAddNode" => AddNode { params: Arg(4) },
        "GraphAddNode_v2" | "GraphAddNode_v3" => AddNode { params: Arg(5) },
        "FuncSetAttribute" => SetFunctionAttribute,
        "KernelSetAttribute" => SetKernelAttribute,
        "DeviceGetAttribute" | "FuncGetAttribute" | "KernelGetAttribute" => Query,
        "EventQuery" => Poll,
        "ArrayDestroy" | "MipmappedArrayDestroy" => FreeArray,
        "MemHostUnregister" => Unmap { is_host: true },
        "IpcCloseMemHandle" => Unmap { is_host: false },
        "ModuleLoad" | "ModuleLoadData" | "ModuleLoadDataEx" | "ModuleLoadFatBinary" => LoadModule,
        "ModuleUnload" => UnloadModule,
        "LibraryUnload" => UnloadLibrary,
        "LibraryGetModule" => LibraryModule,
        "KernelGetFunction" => KernelFunction,
        "LibraryGetGlobal" | "LibraryGetManaged" => MayLoad,
        "CtxDestroy_v2"
        | "DevicePrimaryCtxReset"
        | "DevicePrimaryCtxReset_v2"
        | "DevicePrimaryCtxRelease"
        | "DevicePrimaryCtxRelease_v2" => DestroyContext,
        "GreenCtxCreate" => CreateGreenContext,
        "ProfilerStart" => Profiler { on: true },
        "ProfilerStop" => Profiler { on: false },
        "CtxSetLimit" => SetLimit,
        "FuncSetCacheConfig" | "KernelSetCacheConfig" => SetCachePreference,
        "CtxSetCacheConfig" => SetContextCachePreference,
        "CtxRecordEvent" => ContextEventRecord { green: false },
        "GreenCtxRecordEvent" => ContextEventRecord { green: true },
        "CtxWaitEvent" => ContextWaitEvent { green: false },
        "GreenCtxWaitEvent" => ContextWaitEvent { green: true },
        "StreamBeginRecaptureToGraph" => BeginRecapture,
        "MemAlloc_v2" => Allocate(Allocation::Plain),
        "MemAllocPitch_v2" => Allocate(Allocation::Pitched),
        "MemAllocManaged" => Allocate(Allocation::Managed),
        "MemHostAlloc" | "MemAllocHost_v2" => Allocate(Allocation::Pinned),
        "MemHostRegister_v2" => Allocate(Allocation::Registered),
        "MemCreate" => Allocate(Allocation::Virtual),
        "ArrayCreate_v2" | "Array3DCreate_v2" => Allocate(Allocation::Array),
        "MipmappedArrayCreate" => Allocate(Allocation::MipmappedArray),
        "MemRelease" => Release,
        "LibraryLoadData"
        | "LibraryLoadFromFile"
        | "LinkAddData_v2"
        | "LinkAddFile_v2"
        | "LinkComplete" => LoadCode,
        "GraphLaunchWithArguments" | "SubgridScheduleLaunch" | "MemBatchDecompressAsync" => {
            Undescribed
        }
        _ if name.starts_with("Occupancy") => Query,
        _ if name.starts_with("GraphInstantiate") => Instantiate,
        _ if name.starts_with("StreamBeginCapture") => BeginCapture,
        _ if name.starts_with("StreamEndCapture") => EndCapture,
        _ if name.starts_with("Launch") => Undescribed,
        "GraphUpload" | "MemMap" | "MemUnmap" | "MemSetAccess" | "MemPoolTrimTo" => Background,
        _ if name.contains("Async") && name.starts_with("Mem") => Background,
        _ if name.starts_with("StreamWriteValue") || name.starts_with("StreamAttach") => Background,
        _ => return None,
    };
    Some((action, None))
}

fn copy(name: &str) -> Option<(Copy, Option<usize>)> {
    use End::{Device, Host, Unified};
    let linear = |to, from, bytes| Copy::Linear {
        to,
        from,
        bytes: Arg(bytes),
    };
    let list = |list, count: Option<usize>| Copy::Batch3d {
        list: Arg(list),
        count: count.map(Arg),
    };
    // With each form, the position of the stream in its asynchronous twin.
    let (how, stream) = match name.replace("Async", "").as_str() {
        "" => (linear(Unified(Arg(0)), Unified(Arg(1)), 2), 3),
        "WithAttributes" => (Copy::WithAttributes, 4),
        "Peer" => (linear(Unified(Arg(0)), Unified(Arg(2)), 4), 5),
        "HtoD_v2" => (linear(Device, Host(Arg(1)), 2), 3),
        "DtoH_v2" => (linear(Host(Arg(0)), Device, 2), 3),
        "DtoD_v2" => (linear(Unified(Arg(0)), Unified(Arg(1)), 2), 3),
        "HtoA_v2" => (linear(Device, Host(Arg(2)), 3), 4),
        "AtoH_v2" => (linear(Host(Arg(0)), Device, 3), 4),
        "DtoA_v2" => (linear(Device, Unified(Arg(2)), 3), 4),
        "AtoD_v2" => (linear(Unified(Arg(0)), Device, 3), 4),
        "AtoA_v2" => (linear(Device, Device, 4), 5),
        "2D_v2" | "2DUnaligned_v2" => (Copy::Struct2d, 1),
        "3D_v2" | "3DPeer" => (Copy::Struct3d, 1),
        "Batch" => (Copy::Batch, 8),
        "Batch_v2" => (Copy::Batch, 7),
        "3DBatch" => (list(1, Some(0)), 4),
        "3DBatch_v2" => (list(1, Some(0)), 3),
        "3DWithAttributes" => (list(0, None), 2),
        _ => return None,
    };
    Some((how, name.contains("Async").then_some(stream)))
}

fn memset(name: &str) -> Option<(Action, Option<usize>)> {
    let shape = name
        .strip_suffix("Async")
        .or_else(|| name.strip_suffix("_v2"))?;
    let (bits, width, height) = match shape.strip_prefix("D2D") {
        Some(bits) => (bits, 3, Some(4)),
        None => (shape.strip_prefix('D')?, 2, None),
    };
    let element = bits.parse::<usize>().ok()? / 8;
    let stream = name
        .ends_with("Async")
        .then_some(height.unwrap_or(width) + 1);
    Some((
        Action::Memset {
            element,
            width: Arg(width),
            height: height.map(Arg),
        },
        stream,
    ))
}
