//! CUPTI's range profiler, which reads the GPU's hardware counters.
//!
//! Each function takes one struct, which starts with its own size. The structs are declared as
//! CUDA 12.6 has them, and later releases accept those sizes.

use std::ffi::c_char;

use crate::Handle;
use crate::layout::{constants, layouts};
use crate::loader::functions;

/// The libraries that CUPTI loads by name for the profiler, and does not look for beside itself.
pub const HELPERS: [&str; 2] = ["libnvperf_host.so", "libnvperf_target.so"];
/// The oldest architecture that the range profiler serves, as 75 for sm_75.
pub const OLDEST_ARCHITECTURE: u32 = 75;

constants! {
    USER_RANGE = 2 as "CUPTI_UserRange";
    USER_REPLAY = 3 as "CUPTI_UserReplay";
    RANGE_PROFILER = 0 as "CUPTI_PROFILER_TYPE_RANGE_PROFILER";
    ERROR_BUSY = 26 as "CUPTI_ERROR_HARDWARE_BUSY";
    ERROR_VIRTUAL_GPU = 33 as "CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED";
    ERROR_NO_PERMISSION = 35 as "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES";
    ERROR_NO_VIRTUAL_PERMISSION = 40 as "CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES";
}

layouts! {
    pub struct Initialize = "CUpti_Profiler_Initialize_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
    }

    pub struct ChipName = "CUpti_Device_GetChipName_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub device: usize = "deviceIndex",
        pub name: *const c_char = "pChipName",
    }

    pub struct Availability = "CUpti_Profiler_GetCounterAvailability_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub context: Handle = "ctx",
        pub image_size: usize = "counterAvailabilityImageSize",
        pub image: *mut u8 = "pCounterAvailabilityImage",
    }

    pub struct NewHost = "CUpti_Profiler_Host_Initialize_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub kind: u32 = "profilerType",
        pub chip: *const c_char = "pChipName",
        pub availability: *const u8 = "pCounterAvailabilityImage",
        pub host: Handle = "pHostObject",
    }

    pub struct DropHost = "CUpti_Profiler_Host_Deinitialize_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub host: Handle = "pHostObject",
    }

    pub struct AddMetrics = "CUpti_Profiler_Host_ConfigAddMetrics_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub host: Handle = "pHostObject",
        pub names: *const *const c_char = "ppMetricNames",
        pub count: usize = "numMetrics",
    }

    pub struct ConfigSize = "CUpti_Profiler_Host_GetConfigImageSize_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub host: Handle = "pHostObject",
        pub config_size: usize = "configImageSize",
    }

    pub struct Config = "CUpti_Profiler_Host_GetConfigImage_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub host: Handle = "pHostObject",
        pub config_size: usize = "configImageSize",
        pub config: *mut u8 = "pConfigImage",
    }

    pub struct Passes = "CUpti_Profiler_Host_GetNumOfPasses_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub config_size: usize = "configImageSize",
        pub config: *mut u8 = "pConfigImage",
        pub passes: usize = "numOfPasses",
    }

    pub struct Evaluate = "CUpti_Profiler_Host_EvaluateToGpuValues_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub host: Handle = "pHostObject",
        pub data: *const u8 = "pCounterDataImage",
        pub data_size: usize = "counterDataImageSize",
        pub range: usize = "rangeIndex",
        pub names: *const *const c_char = "ppMetricNames",
        pub count: usize = "numMetrics",
        pub values: *mut f64 = "pMetricValues",
    }

    pub struct Enable = "CUpti_RangeProfiler_Enable_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub context: Handle = "ctx",
        pub profiler: Handle = "pRangeProfilerObject",
    }

    /// Also what starting, disabling and popping a range take.
    pub struct Command = "CUpti_RangeProfiler_Start_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub profiler: Handle = "pRangeProfilerObject",
    }

    pub struct DataSize = "CUpti_RangeProfiler_GetCounterDataSize_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub profiler: Handle = "pRangeProfilerObject",
        pub names: *const *const c_char = "pMetricNames",
        pub count: usize = "numMetrics",
        pub ranges: usize = "maxNumOfRanges",
        pub tree_nodes: u32 = "maxNumRangeTreeNodes",
        pub data_size: usize = "counterDataSize",
    }

    pub struct ClearData = "CUpti_RangeProfiler_CounterDataImage_Initialize_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub profiler: Handle = "pRangeProfilerObject",
        pub data_size: usize = "counterDataSize",
        pub data: *mut u8 = "pCounterData",
    }

    pub struct Configure = "CUpti_RangeProfiler_SetConfig_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub profiler: Handle = "pRangeProfilerObject",
        pub config_size: usize = "configSize",
        pub config: *const u8 = "pConfig",
        pub data_size: usize = "counterDataImageSize",
        pub data: *mut u8 = "pCounterDataImage",
        pub range: u32 = "range",
        pub replay: u32 = "replayMode",
        pub ranges: usize = "maxRangesPerPass",
        pub levels: u16 = "numNestingLevels",
        pub first_level: u16 = "minNestingLevel",
        pub pass: usize = "passIndex",
        pub level: u16 = "targetNestingLevel",
    }

    pub struct Push = "CUpti_RangeProfiler_PushRange_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub profiler: Handle = "pRangeProfilerObject",
        pub name: *const c_char = "pRangeName",
    }

    pub struct Stop = "CUpti_RangeProfiler_Stop_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub profiler: Handle = "pRangeProfilerObject",
        pub pass: usize = "passIndex",
        pub level: usize = "targetNestingLevel",
        pub is_done: u8 = "isAllPassSubmitted",
    }

    pub struct Decode = "CUpti_RangeProfiler_DecodeData_Params" {
        pub size: usize = "structSize",
        pub private: usize = "pPriv",
        pub profiler: Handle = "pRangeProfilerObject",
        pub dropped: usize = "numOfRangeDropped",
    }
}

/// A struct that one of the profiler's functions takes.
pub trait Parameters {
    /// One that is empty but for its size, which CUPTI counts without the padding at the end.
    fn sized() -> Self;
}

macro_rules! parameters {
    ($($name:ident ends with $last:ident;)*) => {$(
        impl Parameters for $name {
            fn sized() -> Self {
                let empty = Self::default();
                let size = std::mem::offset_of!($name, $last) + size_of_val(&empty.$last);
                Self { size, ..empty }
            }
        }
    )*};
}

parameters! {
    Initialize ends with private;
    ChipName ends with name;
    Availability ends with image;
    NewHost ends with host;
    DropHost ends with host;
    AddMetrics ends with count;
    ConfigSize ends with config_size;
    Config ends with config;
    Passes ends with passes;
    Evaluate ends with values;
    Enable ends with profiler;
    Command ends with profiler;
    DataSize ends with data_size;
    ClearData ends with data;
    Configure ends with level;
    Push ends with name;
    Stop ends with is_done;
    Decode ends with dropped;
}

functions! {
    /// CUPTI has all of these from CUDA 12.6 Update 2 on.
    pub struct Profiler {
        required {
            initialize = "cuptiProfilerInitialize"(*mut Initialize);
            chip_name = "cuptiDeviceGetChipName"(*mut ChipName);
            availability = "cuptiProfilerGetCounterAvailability"(*mut Availability);
            new_host = "cuptiProfilerHostInitialize"(*mut NewHost);
            drop_host = "cuptiProfilerHostDeinitialize"(*mut DropHost);
            add_metrics = "cuptiProfilerHostConfigAddMetrics"(*mut AddMetrics);
            config_size = "cuptiProfilerHostGetConfigImageSize"(*mut ConfigSize);
            config = "cuptiProfilerHostGetConfigImage"(*mut Config);
            passes = "cuptiProfilerHostGetNumOfPasses"(*mut Passes);
            evaluate = "cuptiProfilerHostEvaluateToGpuValues"(*mut Evaluate);
            enable = "cuptiRangeProfilerEnable"(*mut Enable);
            disable = "cuptiRangeProfilerDisable"(*mut Command);
            data_size = "cuptiRangeProfilerGetCounterDataSize"(*mut DataSize);
            clear_data = "cuptiRangeProfilerCounterDataImageInitialize"(*mut ClearData);
            configure = "cuptiRangeProfilerSetConfig"(*mut Configure);
            start = "cuptiRangeProfilerStart"(*mut Command);
            push = "cuptiRangeProfilerPushRange"(*mut Push);
            pop = "cuptiRangeProfilerPopRange"(*mut Command);
            stop = "cuptiRangeProfilerStop"(*mut Stop);
            decode = "cuptiRangeProfilerDecodeData"(*mut Decode);
        }
        optional {}
    }
}

functions! {
    /// The driver's functions with which one can wait for a whole context and give up. It has all
    /// of them from CUDA 12.5 on.
    pub struct Events {
        required {
            push_context = "cuCtxPushCurrent_v2"(Handle);
            pop_context = "cuCtxPopCurrent_v2"(*mut Handle);
            create = "cuEventCreate"(*mut Handle, u32);
            record_context = "cuCtxRecordEvent"(Handle, Handle);
            query = "cuEventQuery"(Handle);
            destroy = "cuEventDestroy_v2"(Handle);
        }
        optional {}
    }
}

/// Loads one of the [`HELPERS`] for good, so that CUPTI finds it by its name.
///
/// # Safety
/// `path` must name that library: its initialisers run.
pub unsafe fn load_helper(path: &std::path::Path) -> Result<(), libloading::Error> {
    // SAFETY: passed on from the caller.
    unsafe { libloading::Library::new(path) }.map(std::mem::forget)
}
