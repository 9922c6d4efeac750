//! Turns a function handle into the id of a journalled kernel.

use std::ffi::c_char;
use std::sync::atomic::Ordering;

use cupti_sys::entry_points::Role;
use cupti_sys::{Handle, driver};
use launchtrace_format::{Attributes, KernelDetails, TroubleKind};
use rustc_hash::FxHashMap;

use super::call::Call;
use super::cubins::CubinId;
use super::{Cuda, ask, ask_optional, cache};
use crate::process::Process;
use crate::{c_text, lock, modules};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    /// A `CUfunction` or a `CUkernel`.
    handle: Handle,
    /// The context that it runs in.
    context: Handle,
    /// Its name from CUPTI, or null. The address guards against a handle that was reused.
    symbol: *const c_char,
}

impl cache::Key for Key {
    fn handle(&self) -> Handle {
        self.handle
    }
}

/// What the program has set for functions, kernels and contexts. The driver has no way to ask.
pub type CachePreferences = FxHashMap<Handle, u32>;

impl Call<'_> {
    #[inline(always)]
    pub fn kernel(&mut self, handle: Handle, context: Handle, symbol: *const c_char) -> u32 {
        let (kernels, key) = (
            &self.thread.cuda.kernels,
            Key {
                handle,
                context,
                symbol,
            },
        );
        let recent = kernels.recent(&self.cuda.kernel_epoch, key);
        recent.unwrap_or_else(|| self.look_up_kernel(handle, context, symbol))
    }

    #[inline(never)]
    fn look_up_kernel(&mut self, handle: Handle, context: Handle, symbol: *const c_char) -> u32 {
        let (cuda, process, current) = (self.cuda, self.thread.process, self.data.context);
        let (key, state) = (
            Key {
                handle,
                context,
                symbol,
            },
            &mut self.thread.cuda,
        );
        let define = || define(process, cuda, key, current, state.during.loaded);
        state.kernels.get(&cuda.kernel_epoch, key, define)
    }

    pub fn cache_preference_set(&self) {
        let owner = self
            .optional_word(Role::Function)
            .unwrap_or(self.data.context);
        let preference = self.half_word(Role::Choice);
        if lock(&self.cuda.cache_preferences).insert(owner, preference) != Some(preference) {
            self.cuda.kernel_epoch.advance();
        }
    }

    /// Notes that the cubin which this call loaded, if any, is that module's.
    pub fn bind_cubin(&self, module: Handle) {
        if let Some(id) = self.thread.cuda.during.loaded {
            lock(&self.cuda.cubins).bind(module, id);
        }
    }

    pub fn bind_cubin_of_function(&self, function: Handle) {
        if self.thread.cuda.during.loaded.is_some()
            && let Some(module) = self.cuda.module_of(function)
        {
            self.bind_cubin(module);
        }
    }
}

impl Cuda {
    fn module_of(&self, function: Handle) -> Option<Handle> {
        // SAFETY: the driver has accepted or given this function.
        unsafe { ask_optional!(self.queries.function_module, |module| (module, function)) }
    }

    /// The SMs of a context that has only some of its GPU's.
    pub fn partition(&self, context: Handle) -> Option<u32> {
        // SAFETY: the context is live, and the pointer is to a value of the right size.
        let own = unsafe {
            ask_optional!(self.queries.context_resource, |resource| (
                context,
                resource,
                driver::RESOURCE_SMS
            ))
        }?;
        let all = self.device_attribute(self.device_of(context), driver::DEVICE_SMS)?;
        (own.sms < all).then_some(own.sms)
    }

    /// The first of `owners` that has a preference decides.
    fn cache_carveout(&self, owners: [Handle; 3]) -> Option<u32> {
        let preferences = lock(&self.cache_preferences);
        owners
            .iter()
            .find_map(|owner| match *preferences.get(owner)? {
                driver::PREFER_L1 => Some(0),
                driver::PREFER_EQUAL => Some(50),
                driver::PREFER_SHARED => Some(100),
                _ => None,
            })
    }

    /// Journals the shared objects that were loaded since the last time, and marks the trace
    /// if one of them launches work that CUPTI does not show.
    pub fn define_modules(&self, process: &Process) {
        let is_new =
            |generation| self.modules_seen.swap(generation, Ordering::Relaxed) != generation;
        let loaded = modules::frozen(|generation| is_new(generation).then(modules::list));
        for module in loaded.iter().flatten() {
            module.define(process);
            if module.is_named("libnvoptix.so") {
                let message = "the program uses OptiX, whose launches cannot be seen";
                process.trouble(TroubleKind::Unreadable, message);
            }
        }
    }
}

#[cold]
fn define(
    process: &Process,
    cuda: &Cuda,
    key: Key,
    current: Handle,
    loaded: Option<CubinId>,
) -> u32 {
    // A new kernel may come from a library that was loaded since the last one.
    cuda.define_modules(process);
    let (
        driver,
        Key {
            handle,
            context,
            symbol,
        },
    ) = (&cuda.driver, key);
    let sms = cuda.partition(context);
    // A green context shares the functions of its parent.
    let home = if sms.is_some() { current } else { context };
    // SAFETY: the driver has accepted `handle` as a function or a kernel, and refuses it as the
    // other with an error. Names last as long as their module.
    let (function, symbol, attributes) = unsafe {
        let of_function = |function| {
            attributes(|which| ask(|value| (driver.function_attribute)(value, which, function)))
        };
        let (function, get_name, attributes) = match of_function(handle) {
            Some(attributes) => (Some(handle), driver.function_name, Some(attributes)),
            None => {
                // The function comes first, because a carveout may have been set on it alone. Only
                // that of the current context can be had.
                let get = driver.kernel_function.filter(|_| home == current);
                let function = ask_optional!(get, |function| (function, handle));
                let attributes = function.and_then(of_function).or_else(|| {
                    let device = cuda.device_of(context) as i32;
                    attributes(|which| {
                        ask_optional!(driver.kernel_attribute, |value| (
                            value, which, handle, device
                        ))
                    })
                });
                (function, driver.kernel_name, attributes)
            }
        };
        let symbol = (!symbol.is_null())
            .then_some(symbol)
            .or_else(|| ask_optional!(get_name, |name| (name, handle)));
        (function, c_text(symbol.unwrap_or_default()), attributes)
    };
    let module = function.and_then(|function| cuda.module_of(function));
    let code = lock(&cuda.cubins)
        .code(symbol, module, home, loaded)
        .unwrap_or_default();
    let details = KernelDetails {
        code: code.digest,
        barriers: code.barriers,
        virtual_resources: code.virtual_resources,
        cache_carveout: cuda.cache_carveout([function.unwrap_or(handle), handle, home]),
        sms: sms.unwrap_or(0),
        block: code.block,
        counts_clusters: code.counts_clusters,
        dependency_wait: code.dependency_wait,
    };
    lock(&process.definitions).kernel(symbol, attributes, details)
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
