//! Turns a function handle into the id of a journalled kernel.

use std::ffi::c_char;
use std::sync::atomic::Ordering;

use cupti_sys::{Handle, driver};
use launchtrace_format::Attributes;

use super::call::Call;
use super::{Cuda, ask};
use crate::process::Process;
use crate::{c_text, lock, modules};

/// Handle, context and the address of the name, which guards against a handle that was reused.
pub type Key = (Handle, u32, usize);

impl Call<'_> {
    /// `handle` is a `CUfunction` or a `CUkernel`. `symbol` is its name from CUPTI, or null.
    #[inline]
    pub fn kernel(&mut self, handle: Handle, symbol: *const c_char) -> u32 {
        let (cuda, process, data) = (self.cuda, self.thread.process, self.data);
        let key = (handle, data.context_id, symbol as usize);
        self.thread.cuda.kernels.id(&cuda.kernel_epoch, key, || {
            define(process, cuda, data.context, handle, symbol)
        })
    }
}

#[cold]
fn define(
    process: &Process,
    cuda: &Cuda,
    context: Handle,
    handle: Handle,
    symbol: *const c_char,
) -> u32 {
    // A new kernel may come from a library that was loaded since the last one.
    let generation = modules::generation();
    if cuda.modules_seen.swap(generation, Ordering::Relaxed) != generation {
        for module in modules::loaded() {
            module.define(process);
        }
    }
    let driver = &cuda.driver;
    // SAFETY: the driver has accepted `handle` as a function or a kernel, and refuses it as the
    // other with an error. Names last as long as their module.
    let (symbol, attributes) = unsafe {
        let of_function = |function| {
            attributes(|which| ask(|value| (driver.function_attribute)(value, which, function)))
        };
        let name = |get: Option<unsafe extern "C" fn(*mut *const c_char, Handle) -> u32>| {
            ask(|name| get.map_or(1, |get| get(name, handle)))
        };
        let known = (!symbol.is_null()).then_some(symbol);
        if let Some(attributes) = of_function(handle) {
            (
                known.or_else(|| name(driver.function_name)),
                Some(attributes),
            )
        } else {
            // The function comes first, because a carveout may have been set on it alone.
            let function = driver
                .kernel_function
                .and_then(|get| ask(|function| get(function, handle)));
            let attributes = function.and_then(of_function).or_else(|| {
                let (get, device) = (driver.kernel_attribute?, cuda.device_of(context) as i32);
                attributes(|which| ask(|value| get(value, which, handle, device)))
            });
            (known.or_else(|| name(driver.kernel_name)), attributes)
        }
    };
    // SAFETY: as above.
    lock(&process.definitions).kernel(unsafe { c_text(symbol.unwrap_or_default()) }, attributes)
}

fn attributes(get: impl Fn(u32) -> Option<i32>) -> Option<Attributes> {
    let get = |which| u32::try_from(get(which)?).ok();
    let cluster = [
        driver::FUNCTION_CLUSTER_X,
        driver::FUNCTION_CLUSTER_Y,
        driver::FUNCTION_CLUSTER_Z,
    ];
    Some(Attributes {
        registers: get(driver::FUNCTION_REGISTERS)?,
        shared_static: get(driver::FUNCTION_SHARED)?,
        local: get(driver::FUNCTION_LOCAL)?,
        max_threads: get(driver::FUNCTION_MAX_THREADS)?,
        carveout: get(driver::FUNCTION_CARVEOUT),
        cluster: cluster.map(|which| get(which).unwrap_or(0)),
    })
}
