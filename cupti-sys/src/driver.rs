//! The CUDA driver's structs, and the functions that read its state without changing it.

use std::ffi::{c_char, c_void};

use crate::Handle;
use crate::layout::{constants, layouts};
use crate::loader::functions;

/// The name under which every CUDA program loads the driver.
pub const LIBRARY: &str = "libcuda.so.1";
pub const STREAM_LEGACY: Handle = 1;
pub const STREAM_PER_THREAD: Handle = 2;
/// The errors with which a call breaks a capture.
pub const BREAKS_CAPTURE: std::ops::RangeInclusive<u32> = 900..=908;

/// Whether the driver has a function of this name.
pub fn exports(name: &std::ffi::CStr) -> bool {
    // SAFETY: this is the driver, and the symbol is only looked up.
    unsafe {
        libloading::Library::new(LIBRARY)
            .is_ok_and(|driver| driver.get::<*const c_void>(name.to_bytes()).is_ok())
    }
}

constants! {
    ERROR_DEINITIALIZED = 4 as "CUDA_ERROR_DEINITIALIZED";
    ERROR_OUT_OF_MEMORY = 2 as "CUDA_ERROR_OUT_OF_MEMORY";
    ERROR_NOT_READY = 600 as "CUDA_ERROR_NOT_READY";
    ERROR_CAPTURE_BROKEN = 901 as "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED";
    ERROR_CAPTURE_UNJOINED = 904 as "CUDA_ERROR_STREAM_CAPTURE_UNJOINED";
    EVENT_UNTIMED = 2 as "CU_EVENT_DISABLE_TIMING";
    STREAM_NON_BLOCKING = 1 as "CU_STREAM_NON_BLOCKING";
    DEVICE_SMS = 16 as "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT";
    DEVICE_THREADS_PER_SM = 39 as "CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR";
    DEVICE_MAJOR = 75 as "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR";
    DEVICE_MINOR = 76 as "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR";
    DEVICE_SHARED_PER_SM = 81 as "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR";
    DEVICE_REGISTERS_PER_SM = 82 as "CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR";
    DEVICE_BLOCKS_PER_SM = 106 as "CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR";
    DEVICE_SHARED_RESERVED = 111 as "CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK";
    DEVICE_UNDER_MPS = 133 as "CU_DEVICE_ATTRIBUTE_MPS_ENABLED";
    FUNCTION_MAX_THREADS = 0 as "CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK";
    FUNCTION_SHARED = 1 as "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES";
    FUNCTION_LOCAL = 3 as "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES";
    FUNCTION_REGISTERS = 4 as "CU_FUNC_ATTRIBUTE_NUM_REGS";
    FUNCTION_CARVEOUT = 9 as "CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT";
    FUNCTION_CLUSTER_X = 11 as "CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH";
    FUNCTION_CLUSTER_Y = 12 as "CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT";
    FUNCTION_CLUSTER_Z = 13 as "CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH";
    LAUNCH_COOPERATIVE = 2 as "CU_LAUNCH_ATTRIBUTE_COOPERATIVE";
    LAUNCH_CLUSTER = 4 as "CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION";
    LAUNCH_PROGRAMMATIC = 6 as "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION";
    LAUNCH_PREFERRED_CLUSTER = 11 as "CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION";
    LAUNCH_SHARED_MODE = 18 as "CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE";
    SHARED_PORTABLE = 1 as "CU_SHARED_MEMORY_MODE_REQUIRE_PORTABLE";
    SHARED_NON_PORTABLE = 2 as "CU_SHARED_MEMORY_MODE_ALLOW_NON_PORTABLE";
    SHARED_ALLOW_OVERSIZED = 3 as "CU_SHARED_MEMORY_MODE_ALLOW_OVERSIZED_SHARED_MEMORY";
    SHARED_PREFER_OVERSIZED = 4 as "CU_SHARED_MEMORY_MODE_PREFER_OVERSIZED_SHARED_MEMORY";
    LAUNCH_CARVEOUT = 14 as "CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT";
    MEMORY_HOST = 1 as "CU_MEMORYTYPE_HOST";
    MEMORY_DEVICE = 2 as "CU_MEMORYTYPE_DEVICE";
    MEMORY_UNIFIED = 4 as "CU_MEMORYTYPE_UNIFIED";
    POINTER_MEMORY_TYPE = 2 as "CU_POINTER_ATTRIBUTE_MEMORY_TYPE";
    POINTER_ON_HOST = 4 as "CU_POINTER_ATTRIBUTE_HOST_POINTER";
    POINTER_DEVICE = 9 as "CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL";
    POINTER_SYNCHRONOUS = 6 as "CU_POINTER_ATTRIBUTE_SYNC_MEMOPS";
    POINTER_MANAGED = 8 as "CU_POINTER_ATTRIBUTE_IS_MANAGED";
    POINTER_POOL = 17 as "CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE";
    POOL_RESERVED = 5 as "CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT";
    CAPTURE_RELAXED = 2 as "CU_STREAM_CAPTURE_MODE_RELAXED";
    EDGE_PROGRAMMATIC = 1 as "CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC";
    PORT_PROGRAMMATIC = 1 as "CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC";
    SOURCE_IN_STREAM_ORDER = 1 as "CU_MEMCPY_SRC_ACCESS_ORDER_STREAM";
    SOURCE_DURING_CALL = 2 as "CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL";
    CONTEXT_SYNCHRONOUS = 0x80 as "CU_CTX_SYNC_MEMOPS";
    LIMIT_STACK = 0 as "CU_LIMIT_STACK_SIZE";
    LIMIT_PERSISTING_CACHE = 6 as "CU_LIMIT_PERSISTING_L2_CACHE_SIZE";
    PREFER_SHARED = 1 as "CU_FUNC_CACHE_PREFER_SHARED";
    PREFER_L1 = 2 as "CU_FUNC_CACHE_PREFER_L1";
    PREFER_EQUAL = 3 as "CU_FUNC_CACHE_PREFER_EQUAL";
    RESOURCE_SMS = 1 as "CU_DEV_RESOURCE_TYPE_SM";
    OPERATION_WAIT_32 = 1 as "CU_STREAM_MEM_OP_WAIT_VALUE_32";
    OPERATION_WAIT_64 = 4 as "CU_STREAM_MEM_OP_WAIT_VALUE_64";
    OPERAND_POINTER = 1 as "CU_MEMCPY_OPERAND_TYPE_POINTER";
    NODE_KERNEL = 0 as "CU_GRAPH_NODE_TYPE_KERNEL";
    NODE_MEMCPY = 1 as "CU_GRAPH_NODE_TYPE_MEMCPY";
    NODE_MEMSET = 2 as "CU_GRAPH_NODE_TYPE_MEMSET";
    NODE_HOST = 3 as "CU_GRAPH_NODE_TYPE_HOST";
    NODE_CHILD = 4 as "CU_GRAPH_NODE_TYPE_GRAPH";
    NODE_SEMAPHORE_WAIT = 9 as "CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT";
    NODE_ALLOCATION = 10 as "CU_GRAPH_NODE_TYPE_MEM_ALLOC";
    NODE_MEMORY_OPERATIONS = 12 as "CU_GRAPH_NODE_TYPE_BATCH_MEM_OP";
    NODE_CONDITIONAL = 13 as "CU_GRAPH_NODE_TYPE_CONDITIONAL";
    CONDITION_IF = 0 as "CU_GRAPH_COND_TYPE_IF";
    CONDITION_WHILE = 1 as "CU_GRAPH_COND_TYPE_WHILE";
    CONDITION_SWITCH = 2 as "CU_GRAPH_COND_TYPE_SWITCH";
}

layouts! {
    /// The start of the parameters of `cuLaunchKernel` and `cuLaunchCooperativeKernel`.
    pub struct LaunchParams = "cuLaunchKernel_params" {
        pub function: Handle = "f",
        pub grid: [u32; 3] = "gridDimX..gridDimZ",
        pub block: [u32; 3] = "blockDimX..blockDimZ",
        pub shared: u32 = "sharedMemBytes",
        pub stream: Handle = "hStream",
    }

    /// All of those, and the kernel's arguments.
    pub struct LaunchCall = "cuLaunchKernel_params" {
        pub launch: LaunchParams = "f..hStream",
        pub arguments: usize = "kernelParams",
    }

    /// An element of the list that `cuLaunchCooperativeKernelMultiDevice` takes.
    pub struct MultiLaunch = "CUDA_LAUNCH_PARAMS" {
        pub launch: LaunchParams = "function..hStream",
        pub arguments: usize = "kernelParams",
    }

    pub struct LaunchConfig = "CUlaunchConfig" {
        pub grid: [u32; 3] = "gridDimX..gridDimZ",
        pub block: [u32; 3] = "blockDimX..blockDimZ",
        pub shared: u32 = "sharedMemBytes",
        pub stream: Handle = "hStream",
        pub attributes: *const LaunchAttribute = "attrs",
        pub attribute_count: u32 = "numAttrs",
    }

    #[repr(align(8))]
    pub struct LaunchAttribute = "CUlaunchAttribute" {
        pub id: u32 = "id",
        _padding: u32,
        pub value: [u32; 16] = "value",
    }

    pub struct SetFunctionAttribute = "cuFuncSetAttribute_params" {
        pub function: Handle = "hfunc",
        pub attribute: u32 = "attrib",
        pub value: i32 = "value",
    }

    pub struct KernelNode = "CUDA_KERNEL_NODE_PARAMS_v1" {
        pub function: Handle = "func",
        pub grid: [u32; 3] = "gridDimX..gridDimZ",
        pub block: [u32; 3] = "blockDimX..blockDimZ",
        pub shared: u32 = "sharedMemBytes",
        _arguments: [usize; 2],
    }

    pub struct KernelNodeV2 = "CUDA_KERNEL_NODE_PARAMS_v2" {
        pub node: KernelNode = "func..extra",
        pub kernel: Handle = "kern",
        pub context: Handle = "ctx",
    }

    pub struct MemsetNode = "CUDA_MEMSET_NODE_PARAMS" {
        _destination: [usize; 2],
        _value: u32,
        pub element: u32 = "elementSize",
        pub width: usize = "width",
        pub height: usize = "height",
    }

    pub struct MemcpyNode = "CUDA_MEMCPY_NODE_PARAMS" {
        _flags_and_context: [usize; 2],
        pub copy: Memcpy3d = "copyParams",
    }

    pub struct ConditionalNode = "CUDA_CONDITIONAL_NODE_PARAMS" {
        _handle: u64,
        pub condition: u32 = "type",
        pub body_count: u32 = "size",
        pub bodies: *const Handle = "phGraph_out",
    }

    /// A node of any kind. `params` is the start of a union of the kinds' own structs.
    pub struct NodeParams = "CUgraphNodeParams" {
        pub kind: u32 = "type",
        _reserved: [u32; 3],
        pub params: [u64; 29] = "reserved1",
    }

    pub struct Memcpy2d = "CUDA_MEMCPY2D" {
        _source_position: [usize; 2],
        pub source: CopyEnd = "srcMemoryType..srcArray",
        _between: [usize; 3],
        pub destination: CopyEnd = "dstMemoryType..dstArray",
        _pitch: usize,
        pub extent: [usize; 2] = "WidthInBytes..Height",
    }

    /// Also `CUDA_MEMCPY3D_PEER`, which differs only in fields that are not used here.
    pub struct Memcpy3d = "CUDA_MEMCPY3D" {
        _source_position: [usize; 4],
        pub source: CopyEnd = "srcMemoryType..srcArray",
        _between: [usize; 7],
        pub destination: CopyEnd = "dstMemoryType..dstArray",
        _pitch: [usize; 3],
        pub extent: [usize; 3] = "WidthInBytes..Depth",
    }

    pub struct BatchOperand = "CUmemcpy3DOperand" {
        pub kind: u32 = "type",
        pub pointer: usize = "op.ptr.ptr",
        _rest: [usize; 3],
    }

    pub struct BatchCopy3d = "CUDA_MEMCPY3D_BATCH_OP" {
        pub source: BatchOperand = "src",
        pub destination: BatchOperand = "dst",
        pub extent: [usize; 3] = "extent",
        pub order: u32 = "srcAccessOrder",
        _flags: u32,
    }

    pub struct CopyAttributes = "CUmemcpyAttributes" {
        pub order: u32 = "srcAccessOrder",
        _hints_and_flags: [u32; 5],
    }

    pub struct ArrayShape = "CUDA_ARRAY3D_DESCRIPTOR" {
        pub width: usize = "Width",
        pub height: usize = "Height",
        pub depth: usize = "Depth",
        pub format: u32 = "Format",
        pub channels: u32 = "NumChannels",
        _flags: u32,
    }

    pub struct MemoryOperation = "CUstreamBatchMemOpParams" {
        pub kind: u32 = "operation",
        _rest: [u64; 5],
    }

    pub struct MemoryOperationsNode = "CUDA_BATCH_MEM_OP_NODE_PARAMS" {
        _context: Handle,
        pub count: u32 = "count",
        pub operations: *const MemoryOperation = "paramArray",
        _flags: u32,
    }

    pub struct AllocationNode = "CUDA_MEM_ALLOC_NODE_PARAMS" {
        _request: [u64; 13],
        pub bytes: usize = "bytesize",
        pub address: usize = "dptr",
    }

    pub struct Resource = "CUdevResource" {
        _start: [u64; 12],
        pub sms: u32 = "sm.smCount",
        _rest: [u32; 11],
    }
}

/// One side of a 2D or 3D copy: four fields that all those structs have in a row.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyEnd {
    pub memory: u32,
    pub host: usize,
    pub device: usize,
    pub array: Handle,
}

functions! {
    pub struct Driver {
        required {
            version = "cuDriverGetVersion"(*mut i32);
            device_name = "cuDeviceGetName"(*mut c_char, i32, i32);
            device_attribute = "cuDeviceGetAttribute"(*mut i32, u32, i32);
            function_attribute = "cuFuncGetAttribute"(*mut i32, u32, Handle);
            pointer_attributes = "cuPointerGetAttributes"(u32, *const u32, *const *mut c_void, usize);
            graph_nodes = "cuGraphGetNodes"(Handle, *mut Handle, *mut usize);
            graph_edges = "cuGraphGetEdges"(Handle, *mut Handle, *mut Handle, *mut usize);
            node_kind = "cuGraphNodeGetType"(Handle, *mut u32);
            kernel_node = "cuGraphKernelNodeGetParams"(Handle, *mut KernelNode);
            kernel_node_attribute = "cuGraphKernelNodeGetAttribute"(Handle, u32, *mut [u32; 16]);
            memset_node = "cuGraphMemsetNodeGetParams"(Handle, *mut MemsetNode);
            memcpy_node = "cuGraphMemcpyNodeGetParams"(Handle, *mut Memcpy3d);
            child_graph = "cuGraphChildGraphNodeGetGraph"(Handle, *mut Handle);
        }
        optional {
            kernel_attribute = "cuKernelGetAttribute"(*mut i32, u32, Handle, i32);
            kernel_function = "cuKernelGetFunction"(*mut Handle, Handle);
            function_name = "cuFuncGetName"(*mut *const c_char, Handle);
            kernel_name = "cuKernelGetName"(*mut *const c_char, Handle);
            kernel_node_v2 = "cuGraphKernelNodeGetParams_v2"(Handle, *mut KernelNodeV2);
            graph_edges_v2 = "cuGraphGetEdges_v2"(Handle, *mut Handle, *mut Handle, *mut u64, *mut usize);
        }
    }
}

functions! {
    /// Questions about contexts, streams and memory.
    pub struct Queries {
        required {}
        optional {
            current_context = "cuCtxGetCurrent"(*mut Handle);
            context_flags = "cuCtxGetFlags"(*mut u32);
            context_limit = "cuCtxGetLimit"(*mut usize, u32);
            context_resource = "cuCtxGetDevResource"(Handle, *mut Resource, u32);
            stream_context = "cuStreamGetCtx"(Handle, *mut Handle);
            is_capturing = "cuStreamIsCapturing"(Handle, *mut u32);
            exchange_capture_mode = "cuThreadExchangeStreamCaptureMode"(*mut u32);
            device_pool = "cuDeviceGetMemPool"(*mut Handle, i32);
            pool_attribute = "cuMemPoolGetAttribute"(Handle, u32, *mut u64);
            function_module = "cuFuncGetModule"(*mut Handle, Handle);
            memory = "cuMemGetInfo_v2"(*mut usize, *mut usize);
            array_shape = "cuArray3DGetDescriptor_v2"(*mut ArrayShape, Handle);
            allocation_node = "cuGraphMemAllocNodeGetParams"(Handle, *mut AllocationNode);
            memory_operations_node = "cuGraphBatchMemOpNodeGetParams"(Handle, *mut MemoryOperationsNode);
        }
    }
}

impl ArrayShape {
    /// The bytes of one element, for the formats that have a whole number of them.
    pub fn element_bytes(&self) -> Option<usize> {
        let channel = match self.format {
            0x01 | 0x08 | 0xc0..=0xc2 | 0xc6..=0xc8 => 1,
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 2,
            0x03 | 0x0a | 0x20 => 4,
            _ => return None,
        };
        Some(channel * self.channels as usize)
    }
}
