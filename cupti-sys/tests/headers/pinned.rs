//! The known differences between versions, and the entry points that are left out on purpose.

use std::collections::BTreeSet;

use cupti_sys::layout::Layout;
use cupti_sys::profiler::{self, Events, Profiler};

/// Structs that are array elements or that the driver fills, whose size must be exact.
pub const WHOLE_STRUCTS: &[&str] = &[
    "CUDA_ARRAY3D_DESCRIPTOR",
    "CUDA_BATCH_MEM_OP_NODE_PARAMS",
    "CUDA_KERNEL_NODE_PARAMS_v1",
    "CUDA_KERNEL_NODE_PARAMS_v2",
    "CUDA_LAUNCH_PARAMS",
    "CUDA_MEMCPY3D",
    "CUDA_MEMCPY3D_BATCH_OP",
    "CUDA_MEM_ALLOC_NODE_PARAMS",
    "CUDA_MEMSET_NODE_PARAMS",
    "CUdevResource",
    "CUlaunchAttribute",
    "CUmemcpy3DOperand",
    "CUmemcpyAttributes",
    "CUstreamBatchMemOpParams",
    "nvtxEventAttributes_t",
    "nvtxExtModuleSegment_t",
];

/// Every C struct that is read through this layout.
pub fn structs_of(layout: &Layout) -> impl Iterator<Item = &'static str> {
    let others: &[&str] = match layout.c_name {
        "cuLaunchKernel_params" => &[
            "cuLaunchKernel_ptsz_params",
            "cuLaunchCooperativeKernel_params",
            "cuLaunchCooperativeKernel_ptsz_params",
        ],
        "CUDA_MEMCPY3D" => &["CUDA_MEMCPY3D_PEER"],
        "CUpti_RangeProfiler_Start_Params" => &[
            "CUpti_RangeProfiler_Disable_Params",
            "CUpti_RangeProfiler_PopRange_Params",
        ],
        _ => &[],
    };
    others.iter().copied().chain([layout.c_name])
}

/// What each version added. Everything else is in all versions.
const ADDED: &[((u32, u32), &[&str])] = &[
    (
        (12, 0),
        &[
            "CUDA_KERNEL_NODE_PARAMS_v2",
            "CUpti_ActivityKernel.maxActiveClusters",
            // CUDA 11.8 has this function, but no struct that describes its arguments.
            "cuGraphBatchMemOpNodeGetParams",
            "cuGraphKernelNodeGetParams_v2",
            "cuGraphExecUpdate_v2",
            "cuKernelGetAttribute",
            "cuKernelGetFunction",
        ],
    ),
    ((12, 1), &["CU_CTX_SYNC_MEMOPS"]),
    (
        (12, 2),
        &[
            "CUDA_MEMCPY_NODE_PARAMS",
            "CUPTI_CBID_STATE_FATAL_ERROR",
            "CUPTI_CB_DOMAIN_STATE",
            "CUgraphNodeParams",
            "CUpti_StateData",
        ],
    ),
    (
        (12, 3),
        &[
            "CUDA_CONDITIONAL_NODE_PARAMS",
            "CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC",
            "CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC",
            "CU_GRAPH_COND_TYPE_IF",
            "CU_GRAPH_COND_TYPE_WHILE",
            "CU_GRAPH_NODE_TYPE_CONDITIONAL",
            "CU_DEVICE_ATTRIBUTE_MPS_ENABLED",
            "cuFuncGetName",
            "cuGraphAddNode_v2",
            "cuGraphConditionalHandleCreate",
            "cuGraphGetEdges_v2",
            "cuKernelGetName",
            "cuStreamBeginCaptureToGraph",
            "cuptiGetGraphExecId",
        ],
    ),
    (
        (12, 4),
        &[
            "CU_DEV_RESOURCE_TYPE_SM",
            "CUdevResource",
            "cuCtxGetDevResource",
        ],
    ),
    (
        (12, 5),
        &[
            "CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT",
            "cuCtxRecordEvent",
        ],
    ),
    (
        (12, 8),
        &[
            "CUDA_MEMCPY3D_BATCH_OP",
            "CU_GRAPH_COND_TYPE_SWITCH",
            "CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION",
            "CU_MEMCPY_OPERAND_TYPE_POINTER",
            "CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL",
            "CU_MEMCPY_SRC_ACCESS_ORDER_STREAM",
            "CUmemcpyAttributes",
            "CUmemcpy3DOperand",
        ],
    ),
    (
        (12, 9),
        &["CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS"],
    ),
    (
        (13, 0),
        &[
            "CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED",
            "CUpti_SubscriberParams",
            "NVTX3EXT_CBID_nvtxDomainIsEnabled",
            "NVTX3EXT_CBID_nvtxRangeEndPayload",
            "NVTX3EXT_CBID_nvtxRangePopPayload",
            "NVTX3EXT_CBID_nvtxRangePushPayload",
            "NVTX3EXT_CBID_nvtxRangeStartPayload",
            "NVTX_EXT_PAYLOAD_MODULEID",
            "cuptiSubscribe_v2",
            "nvtxExtModuleInfo_t",
            "nvtxExtModuleSegment_t",
        ],
    ),
    (
        (13, 2),
        &[
            "CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE",
            "CU_SHARED_MEMORY_MODE_ALLOW_NON_PORTABLE",
            "CU_SHARED_MEMORY_MODE_REQUIRE_PORTABLE",
        ],
    ),
    (
        (13, 4),
        &[
            "CU_SHARED_MEMORY_MODE_ALLOW_OVERSIZED_SHARED_MEMORY",
            "CU_SHARED_MEMORY_MODE_PREFER_OVERSIZED_SHARED_MEMORY",
        ],
    ),
];

pub fn absent_from(version: (u32, u32)) -> BTreeSet<String> {
    let later = ADDED.iter().filter(|(since, _)| version < *since);
    let later = later.flat_map(|(_, names)| names.iter().copied());
    later
        .chain(range_profiler().filter(|_| version < (12, 6)))
        .map(str::to_owned)
        .collect()
}

/// What came with the range profiler, in CUDA 12.6.
fn range_profiler() -> impl Iterator<Item = &'static str> {
    let structs = profiler::LAYOUTS.iter().flat_map(structs_of);
    let functions = Profiler::FUNCTIONS.iter().map(|function| function.0);
    let is_new = |name: &&str| {
        ["RangeProfiler", "Host"]
            .iter()
            .any(|part| name.contains(part))
    };
    structs
        .chain(functions)
        .filter(is_new)
        .chain(["CUPTI_PROFILER_TYPE_RANGE_PROFILER"])
}

/// Counters need all the functions of their tables, and tracing needs none of them.
pub fn is_for_counters(name: &str) -> bool {
    let mut functions = Profiler::FUNCTIONS.iter().chain(Events::FUNCTIONS);
    functions.any(|function| function.0 == name)
}

/// Entry points that submit work which the tracer cannot read, and reports as not counted: the
/// forms from before CUDA 4, and a few that have a callback and no public declaration.
pub const UNDESCRIBED: &[&str] = &[
    "cuGraphLaunchWithArguments",
    "cuLaunch",
    "cuLaunchGrid",
    "cuLaunchGridAsync",
    "cuMemBatchDecompressAsync",
    "cuMemcpy2D",
    "cuMemcpy2DAsync",
    "cuMemcpy2DUnaligned",
    "cuMemcpy3D",
    "cuMemcpy3DAsync",
    "cuMemcpyAtoA",
    "cuMemcpyAtoD",
    "cuMemcpyAtoH",
    "cuMemcpyAtoHAsync",
    "cuMemcpyDtoA",
    "cuMemcpyDtoD",
    "cuMemcpyDtoDAsync",
    "cuMemcpyDtoH",
    "cuMemcpyDtoHAsync",
    "cuMemcpyHtoA",
    "cuMemcpyHtoAAsync",
    "cuMemcpyHtoD",
    "cuMemcpyHtoDAsync",
    "cuMemcpy_v2",
    "cuMemsetD16",
    "cuMemsetD2D16",
    "cuMemsetD2D32",
    "cuMemsetD2D8",
    "cuMemsetD32",
    "cuMemsetD8",
    "cuSubgridScheduleLaunch",
];

/// Callbacks that were numbered one version before their parameters were published.
pub const WITHOUT_PARAMETERS: &[((u32, u32), &str)] = &[
    ((11, 8), "cuGraphInstantiateWithParams"),
    ((11, 8), "cuStreamBatchMemOp_v2"),
    ((11, 8), "cuStreamWaitValue32_v2"),
    ((11, 8), "cuStreamWaitValue64_v2"),
    ((13, 1), "cuLaunchHostFunc_v2"),
    ((13, 1), "cuMemcpy3DWithAttributesAsync"),
    ((13, 1), "cuMemcpyWithAttributesAsync"),
];

/// For a name that speaks of a launch, a copy or a memset: whether it is right not to trace it.
pub fn submits_nothing(name: &str) -> bool {
    // A graph's nodes are read when it is instantiated. No header declares a `cu64` name.
    let starts = [
        "cu64",
        "cuGraphAddMem",
        "cuGraphMemcpyNode",
        "cuGraphMemsetNode",
    ];
    starts.iter().any(|start| name.starts_with(start))
}
