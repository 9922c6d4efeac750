//! The library that launchtrace injects into a CUDA program. It records and never interprets.
//!
//! It lives in other people's processes, so every way in goes through [`guarded`], it waits for no
//! GPU work unless it is asked for counters, and it installs no signal handler.

mod cuda;
mod definitions;
mod identity;
mod journal;
mod locks;
mod memory;
mod modules;
mod nvtx;
mod place;
mod preload;
mod process;
mod processor;
mod python;
mod schedule;
mod stacks;
mod stderr;
mod thread;

use std::panic::{self, AssertUnwindSafe};

use launchtrace_format::chunk::Stamp;
use locks::lock;
use stderr::complain;

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn loaded() {
        guarded(|| {
            // `guarded` reports a panic, once the locks that it held are released.
            panic::set_hook(Box::new(|_| {}));
            process::watch_forks();
            preload::attach_if_preloaded();
        });
    }
}

/// Called by the CUDA driver as it starts, through `CUDA_INJECTION64_PATH`.
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> i32 {
    guarded(cuda::start);
    1
}

/// Called by each copy of NVTX in the process, through `NVTX_INJECTION64_PATH`.
///
/// # Safety
/// `get_table` must be NVTX's own function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn InitializeInjectionNvtx2(
    get_table: cupti_sys::nvtx::GetExportTable,
) -> i32 {
    // SAFETY: passed on from the caller.
    guarded(|| unsafe { nvtx::install(get_table) })
        .flatten()
        .is_some()
        .into()
}

/// Called by each copy of an NVTX extension, through the same variable. It always succeeds, since
/// after a failure NVTX would tell the program that its domains are disabled.
///
/// # Safety
/// `module` must be NVTX's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn InitializeInjectionNvtxExtension(
    module: Option<&cupti_sys::nvtx::ExtensionModule>,
) -> i32 {
    // SAFETY: passed on from the caller.
    guarded(|| unsafe { nvtx::payload::install(module?) });
    1
}

/// Runs our code on behalf of the program, which sees neither a panic nor a changed `errno`.
#[inline]
fn guarded<T>(body: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: the location of `errno` is valid for the life of this thread.
    let (errno, saved) = unsafe {
        let errno = libc::__errno_location();
        (errno, *errno)
    };
    let result = panic::catch_unwind(AssertUnwindSafe(body)).map_err(|cause| {
        // Whatever went wrong may go wrong again on the way out.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| process::stop_after_panic(&*cause)));
    });
    if let Some(process) = process::current() {
        process.journal.report_failure();
    }
    // SAFETY: as above.
    unsafe { *errno = saved };
    result.ok()
}

/// Nanoseconds on the monotonic clock, which needs no system call.
#[inline]
fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The bytes of a C string, and none for a null pointer.
///
/// # Safety
/// `text` must be null, or a terminated string that outlives `'a`.
unsafe fn c_text<'a>(text: *const std::ffi::c_char) -> &'a [u8] {
    if text.is_null() {
        &[]
    } else {
        // SAFETY: passed on from the caller.
        unsafe { std::ffi::CStr::from_ptr(text) }.to_bytes()
    }
}

/// A C array as a slice, and an empty one for a null pointer.
///
/// # Safety
/// `start` must be null, or point to `count` values that outlive `'a`.
unsafe fn c_list<'a, T>(start: *const T, count: usize) -> &'a [T] {
    if start.is_null() {
        &[]
    } else {
        // SAFETY: passed on from the caller.
        unsafe { std::slice::from_raw_parts(start, count) }
    }
}

/// For a record that no GPU record will refer to.
#[inline(always)]
fn stamp_at(time: u64) -> Stamp {
    Stamp {
        time,
        correlation: 0,
    }
}
