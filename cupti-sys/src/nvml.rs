//! Asks NVML about the GPUs, which the driver cannot be asked about while it starts.

use std::path::Path;

use crate::Handle;
use crate::loader::functions;

functions! {
    pub struct Nvml {
        required {
            init = "nvmlInit_v2"();
            shutdown = "nvmlShutdown"();
            count = "nvmlDeviceGetCount_v2"(*mut u32);
            device = "nvmlDeviceGetHandleByIndex_v2"(u32, *mut Handle);
            capability = "nvmlDeviceGetCudaComputeCapability"(Handle, *mut u32, *mut u32);
        }
        optional {}
    }
}

/// The architecture of the machine's oldest GPU, as 70 for sm_70.
pub fn oldest_architecture() -> Option<u32> {
    // SAFETY: this is NVML, each call gets live pointers, and a handle is used only once it is set.
    unsafe {
        let nvml = Nvml::load(Path::new("libnvidia-ml.so.1")).ok()?;
        ((nvml.init)() == 0).then_some(())?;
        let architecture = |index| {
            let (mut device, mut major, mut minor) = (0, 0, 0);
            let known = (nvml.device)(index, &mut device) == 0
                && (nvml.capability)(device, &mut major, &mut minor) == 0;
            known.then_some(10 * major + minor)
        };
        let mut count = 0;
        (nvml.count)(&mut count);
        let oldest = (0..count).filter_map(architecture).min();
        (nvml.shutdown)();
        oldest
    }
}
