//! Launches one empty kernel through the driver alone, so that a setup can be tried without nvcc.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;

use crate::Handle;
use crate::loader::functions;

pub const KERNEL: &CStr = c"launchtrace_probe";
const PTX: &CStr = c".version 7.8\n.target sm_52\n.address_size 64\n.visible .entry launchtrace_probe() { ret; }\n";

functions! {
    pub struct Launcher {
        required {
            init = "cuInit"(u32);
            error_name = "cuGetErrorName"(u32, *mut *const c_char);
            retain_context = "cuDevicePrimaryCtxRetain"(*mut Handle, i32);
            set_context = "cuCtxSetCurrent"(Handle);
            load_module = "cuModuleLoadData"(*mut Handle, *const c_char);
            function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char);
            launch = "cuLaunchKernel"(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut c_void, *mut c_void);
            synchronize = "cuCtxSynchronize"();
        }
        optional {}
    }
}

/// Runs [`KERNEL`] on the first GPU and waits for it. It runs twice, since counters pass over a
/// first launch. The error says which step failed.
pub fn launch_kernel() -> Result<(), String> {
    let (mut context, mut module, mut function) = (0, 0, 0);
    // SAFETY: this is the driver, each call gets live pointers, and a handle is used only after
    // the call that made it succeeded. Error names are static.
    unsafe {
        let driver =
            Launcher::load(Path::new(crate::driver::LIBRARY)).map_err(|error| error.to_string())?;
        let check = |step: &str, result: u32| {
            let mut name = c"unknown error".as_ptr();
            match result {
                0 => Ok(()),
                _ if (driver.error_name)(result, &mut name) != 0 => {
                    Err(format!("{step} gave error {result}"))
                }
                _ => Err(format!(
                    "{step} gave {}",
                    CStr::from_ptr(name).to_string_lossy()
                )),
            }
        };
        check("cuInit", (driver.init)(0))?;
        check(
            "cuDevicePrimaryCtxRetain",
            (driver.retain_context)(&mut context, 0),
        )?;
        check("cuCtxSetCurrent", (driver.set_context)(context))?;
        check(
            "cuModuleLoadData",
            (driver.load_module)(&mut module, PTX.as_ptr()),
        )?;
        check(
            "cuModuleGetFunction",
            (driver.function)(&mut function, module, KERNEL.as_ptr()),
        )?;
        for _ in 0..2 {
            check(
                "cuLaunchKernel",
                (driver.launch)(function, 1, 1, 1, 32, 1, 1, 0, 0, null_mut(), null_mut()),
            )?;
        }
        check("cuCtxSynchronize", (driver.synchronize)())
    }
}
