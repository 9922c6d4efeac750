//! What an NVTX injection library is handed.

use std::ffi::c_void;

use crate::layout::{constants, layouts};

constants! {
    TABLE_CALLBACKS = 1 as "NVTX_ETID_CALLBACKS";
    MODULE_CORE = 1 as "NVTX_CB_MODULE_CORE";
    MODULE_CORE2 = 5 as "NVTX_CB_MODULE_CORE2";
    RANGE_START_EX = 4 as "NVTX_CBID_CORE_RangeStartEx";
    RANGE_START_A = 5 as "NVTX_CBID_CORE_RangeStartA";
    RANGE_START_W = 6 as "NVTX_CBID_CORE_RangeStartW";
    RANGE_END = 7 as "NVTX_CBID_CORE_RangeEnd";
    RANGE_PUSH_EX = 8 as "NVTX_CBID_CORE_RangePushEx";
    RANGE_PUSH_A = 9 as "NVTX_CBID_CORE_RangePushA";
    RANGE_PUSH_W = 10 as "NVTX_CBID_CORE_RangePushW";
    RANGE_POP = 11 as "NVTX_CBID_CORE_RangePop";
    DOMAIN_RANGE_START = 2 as "NVTX_CBID_CORE2_DomainRangeStartEx";
    DOMAIN_RANGE_END = 3 as "NVTX_CBID_CORE2_DomainRangeEnd";
    DOMAIN_RANGE_PUSH = 4 as "NVTX_CBID_CORE2_DomainRangePushEx";
    DOMAIN_RANGE_POP = 5 as "NVTX_CBID_CORE2_DomainRangePop";
    DOMAIN_REGISTER_A = 10 as "NVTX_CBID_CORE2_DomainRegisterStringA";
    DOMAIN_REGISTER_W = 11 as "NVTX_CBID_CORE2_DomainRegisterStringW";
    DOMAIN_CREATE_A = 12 as "NVTX_CBID_CORE2_DomainCreateA";
    DOMAIN_CREATE_W = 13 as "NVTX_CBID_CORE2_DomainCreateW";
    MODULE_PAYLOAD = 2 as "NVTX_EXT_PAYLOAD_MODULEID";
    PAYLOAD_RANGE_PUSH = 3 as "NVTX3EXT_CBID_nvtxRangePushPayload";
    PAYLOAD_RANGE_POP = 4 as "NVTX3EXT_CBID_nvtxRangePopPayload";
    PAYLOAD_RANGE_START = 5 as "NVTX3EXT_CBID_nvtxRangeStartPayload";
    PAYLOAD_RANGE_END = 6 as "NVTX3EXT_CBID_nvtxRangeEndPayload";
    PAYLOAD_DOMAIN_IS_ENABLED = 7 as "NVTX3EXT_CBID_nvtxDomainIsEnabled";
    MESSAGE_ASCII = 1 as "NVTX_MESSAGE_TYPE_ASCII";
    MESSAGE_WIDE = 2 as "NVTX_MESSAGE_TYPE_UNICODE";
    MESSAGE_REGISTERED = 3 as "NVTX_MESSAGE_TYPE_REGISTERED";
}

/// What a push or pop returns when the tool does not count nesting.
pub const NO_DEPTH: i32 = -2;

pub type GetExportTable = unsafe extern "C" fn(u32) -> *const c_void;
/// Module, its table of pointers to function pointers, the table's length.
pub type GetFunctionTable = unsafe extern "C" fn(u32, *mut *const *mut usize, *mut u32) -> i32;

layouts! {
    pub struct CallbacksTable = "NvtxExportTableCallbacks" {
        pub size: usize = "struct_size",
        pub function_table: Option<GetFunctionTable> = "GetModuleFunctionTable",
    }

    pub struct ExtensionModule = "nvtxExtModuleInfo_t" {
        _version_and_size: [u16; 2],
        pub id: u16 = "moduleId",
        pub segment_count: usize = "segmentsCount",
        pub segments: *const ExtensionSegment = "segments",
    }

    pub struct ExtensionSegment = "nvtxExtModuleSegment_t" {
        _id: usize,
        pub slot_count: usize = "slotCount",
        pub slots: *mut usize = "functionSlots",
    }

    pub struct EventAttributes = "nvtxEventAttributes_t" {
        pub version: u16 = "version",
        pub size: u16 = "size",
        _appearance: [u32; 7],
        pub message_kind: u32 = "messageType",
        pub message: *const c_void = "message",
    }
}
