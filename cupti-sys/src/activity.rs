//! CUPTI's activity records. They only grow at the end, so these are their common starts.

use std::ffi::c_char;

use crate::layout::{constants, layouts};

constants! {
    KIND_MEMCPY = 1 as "CUPTI_ACTIVITY_KIND_MEMCPY";
    KIND_MEMSET = 2 as "CUPTI_ACTIVITY_KIND_MEMSET";
    KIND_SERIAL_KERNEL = 3 as "CUPTI_ACTIVITY_KIND_KERNEL";
    KIND_CONCURRENT_KERNEL = 10 as "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL";
    KIND_PEER_MEMCPY = 22 as "CUPTI_ACTIVITY_KIND_MEMCPY2";
    KIND_GRAPH_TRACE = 51 as "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
    BODY_BUFFER_SIZE = 10 as "CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS";
    FLUSH_FORCED = 1 as "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED";
}

/// The first `cuptiGetVersion` that is sure to have [`KernelTail`]. CUDA 11.8 and 12.0 share 18.
pub const KERNEL_TAIL_SINCE: u32 = 19;
/// The first `cuptiGetVersion` that has [`BODY_BUFFER_SIZE`] (CUDA 12.9).
pub const BODY_BUFFER_SIZE_SINCE: u32 = 27;
/// The first `cuptiGetVersion` that gives the kernels of conditional bodies a correlation id.
pub const BODIES_CORRELATED_SINCE: u32 = 130_100;
/// The kinds of record that the newest known CUPTI has.
pub const KNOWN_KINDS: u32 = 60;

layouts! {
    pub struct Kernel = "CUpti_ActivityKernel" {
        pub kind: u32 = "kind",
        _cache: u16,
        pub registers: u16 = "registersPerThread",
        _partitioning: [u32; 2],
        pub start: u64 = "start",
        pub end: u64 = "end",
        _completed: u64,
        pub device: u32 = "deviceId",
        pub context: u32 = "contextId",
        pub stream: u32 = "streamId",
        pub grid: [u32; 3] = "gridX..gridZ",
        pub block: [u32; 3] = "blockX..blockZ",
        pub shared_static: u32 = "staticSharedMemory",
        pub shared_dynamic: u32 = "dynamicSharedMemory",
        _local: [u32; 2],
        pub correlation: u32 = "correlationId",
        _grid_id: u64,
        pub name: *const c_char = "name",
        _launch: [u64; 4],
        pub graph_node: u64 = "graphNodeId",
    }

    /// The same record, for the fields that CUDA 12 added.
    pub struct KernelTail = "CUpti_ActivityKernel" {
        _start: [u64; 25],
        _cluster_size: u32,
        pub max_active_clusters: u32 = "maxActiveClusters",
    }

    pub struct Memset = "CUpti_ActivityMemset" {
        pub kind: u32 = "kind",
        _value_and_bytes: [u32; 3],
        pub start: u64 = "start",
        pub end: u64 = "end",
        pub device: u32 = "deviceId",
        _context: u32,
        pub stream: u32 = "streamId",
        pub correlation: u32 = "correlationId",
        _flags: [u64; 2],
        pub graph_node: u64 = "graphNodeId",
    }

    pub struct Memcpy = "CUpti_ActivityMemcpy" {
        pub kind: u32 = "kind",
        _kinds_and_bytes: [u32; 3],
        pub start: u64 = "start",
        pub end: u64 = "end",
        pub device: u32 = "deviceId",
        _context: u32,
        pub stream: u32 = "streamId",
        pub correlation: u32 = "correlationId",
        _runtime: [u64; 2],
        pub graph_node: u64 = "graphNodeId",
    }

    pub struct PeerMemcpy = "CUpti_ActivityMemcpyPtoP" {
        pub kind: u32 = "kind",
        _kinds_and_bytes: [u32; 3],
        pub start: u64 = "start",
        pub end: u64 = "end",
        pub device: u32 = "deviceId",
        _context: u32,
        pub stream: u32 = "streamId",
        _ends: [u32; 4],
        pub correlation: u32 = "correlationId",
        _reserved: u64,
        pub graph_node: u64 = "graphNodeId",
    }
}
