//! CUPTI's functions and the data of its callbacks.

use std::ffi::{c_char, c_void};

use crate::Handle;
use crate::layout::{constants, layouts};
use crate::loader::functions;

constants! {
    ERROR_OUT_OF_MEMORY = 8 as "CUPTI_ERROR_OUT_OF_MEMORY";
    ERROR_NO_MORE_RECORDS = 12 as "CUPTI_ERROR_MAX_LIMIT_REACHED";
    ERROR_NOT_INITIALIZED = 15 as "CUPTI_ERROR_NOT_INITIALIZED";
    ERROR_INVALID_RECORD = 21 as "CUPTI_ERROR_INVALID_KIND";
    ERROR_MULTIPLE_SUBSCRIBERS = 39 as "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
    DOMAIN_DRIVER = 1 as "CUPTI_CB_DOMAIN_DRIVER_API";
    DOMAIN_RESOURCE = 3 as "CUPTI_CB_DOMAIN_RESOURCE";
    DOMAIN_STATE = 6 as "CUPTI_CB_DOMAIN_STATE";
    STATE_FATAL_ERROR = 1 as "CUPTI_CBID_STATE_FATAL_ERROR";
    SITE_ENTER = 0 as "CUPTI_API_ENTER";
    CONTEXT_DESTROYING = 2 as "CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING";
    STREAM_DESTROYING = 4 as "CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING";
    MODULE_LOADED = 6 as "CUPTI_CBID_RESOURCE_MODULE_LOADED";
    MODULE_UNLOADING = 7 as "CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING";
    NODE_CREATED = 13 as "CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED";
    NODE_CLONED = 20 as "CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED";
    NODE_UPDATED = 22 as "CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED";
}

/// The first `cuptiGetVersion` that has [`NODE_UPDATED`].
pub const NODE_UPDATED_SINCE: u32 = 130_000;
/// The first `cuptiGetVersion` in which switching kernel records off cannot deadlock.
pub const SAFE_SWITCHING_SINCE: u32 = 130_001;
/// A bound on the ids of driver callbacks, with room for those to come.
pub const DRIVER_CALLBACKS: usize = 2048;
/// The first `cuptiGetVersion` that may tie a named subscriber to a second set of activity calls.
pub const SECOND_GENERATION_SINCE: u32 = 130_300;
/// The `cuptiGetVersion` of the newest headers that the entry points were checked against.
pub const NEWEST_KNOWN: u32 = 130_501;

/// Whether a driver callback stands for a function that those headers do not name.
pub fn is_unknown_callback(id: u32, version: u32) -> bool {
    // The headers set these ids aside, and a later release may give them to public functions.
    let reserved =
        matches!(id, 786..=788 | 793 | 794 | 806 | 817..=819 | 823..=830 | 833 | 834 | 862 | 868..);
    id >= 877 || (reserved && version > NEWEST_KNOWN)
}

layouts! {
    pub struct CallbackData = "CUpti_CallbackData" {
        pub site: u32 = "callbackSite",
        pub function_name: *const c_char = "functionName",
        pub params: *const c_void = "functionParams",
        pub result: *const u32 = "functionReturnValue",
        pub symbol: *const c_char = "symbolName",
        pub context: Handle = "context",
        pub context_id: u32 = "contextUid",
        pub scratch: *mut u64 = "correlationData",
        pub correlation: u32 = "correlationId",
    }

    pub struct ResourceData = "CUpti_ResourceData" {
        pub context: Handle = "context",
        pub stream: Handle = "resourceHandle",
        pub descriptor: *const c_void = "resourceDescriptor",
    }

    pub struct GraphData = "CUpti_GraphData" {
        pub graph: Handle = "graph",
        pub original_graph: Handle = "originalGraph",
        pub node: Handle = "node",
        pub original_node: Handle = "originalNode",
    }

    pub struct ModuleData = "CUpti_ModuleResourceData" {
        pub id: u32 = "moduleId",
        pub cubin_size: usize = "cubinSize",
        pub cubin: *const u8 = "pCubin",
    }

    pub struct StateData = "CUpti_StateData" {
        pub result: u32 = "notification.result",
        pub message: *const c_char = "notification.message",
    }

    pub struct SubscriberParams = "CUpti_SubscriberParams" {
        pub size: usize = "structSize",
        pub name: *const c_char = "subscriberName",
        pub other_name: *mut c_char = "oldSubscriberName",
        pub other_name_size: usize = "oldSubscriberSize",
    }
}

/// User data, domain, callback id, data.
pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
/// Buffer, size, most records.
pub type BufferRequested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
/// Context, stream, buffer, size, bytes used.
pub type BufferCompleted = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

functions! {
    pub struct Cupti {
        required {
            version = "cuptiGetVersion"(*mut u32);
            result_string = "cuptiGetResultString"(u32, *mut *const c_char);
            timestamp = "cuptiGetTimestamp"(*mut u64);
            subscribe = "cuptiSubscribe"(*mut Handle, Callback, *mut c_void);
            callback_name = "cuptiGetCallbackName"(u32, u32, *mut *const c_char);
            enable_callback = "cuptiEnableCallback"(u32, Handle, u32, u32);
            device_id = "cuptiGetDeviceId"(Handle, *mut u32);
            context_id = "cuptiGetContextId"(Handle, *mut u32);
            stream_id = "cuptiGetStreamIdEx"(Handle, Handle, u8, *mut u32);
            node_id = "cuptiGetGraphNodeId"(Handle, *mut u64);
            register_buffers = "cuptiActivityRegisterCallbacks"(BufferRequested, BufferCompleted);
            enable_activity = "cuptiActivityEnable"(u32);
            flush = "cuptiActivityFlushAll"(u32);
            next_record = "cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const u32);
            dropped_records = "cuptiActivityGetNumDroppedRecords"(Handle, u32, *mut usize);
        }
        optional {
            subscribe_named = "cuptiSubscribe_v2"(*mut Handle, Callback, *mut c_void, *mut SubscriberParams);
            last_error = "cuptiGetLastError"();
            disable_activity = "cuptiActivityDisable"(u32);
            callback_state = "cuptiGetCallbackState"(*mut u32, Handle, u32, u32);
            graph_exec_id = "cuptiGetGraphExecId"(Handle, *mut u32);
        }
    }
}

functions! {
    /// CUPTI's settings.
    pub struct Settings {
        required {
            set = "cuptiActivitySetAttribute"(u32, *mut usize, *mut c_void);
        }
        optional {}
    }
}
