//! What the processes of a run and launchtrace share, so that none of them is lost.
//!
//! This code may run between `vfork` and `exec`, or in a signal handler. So it makes system calls
//! and nothing else: it neither allocates nor takes a lock.

#![no_std]

mod program;
pub mod report;

pub use program::Loader;

/// The file name of the preloaded library.
pub const LIBRARY: &str = "liblaunchtrace-preload.so";

/// A descriptor that is closed when it is dropped.
struct Descriptor(libc::c_int);

impl Descriptor {
    fn new(number: libc::c_int) -> Option<Self> {
        (number >= 0).then(|| Descriptor(number))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours. Unlike `close`, this is no point at which a thread is cancelled.
        unsafe { libc::syscall(libc::SYS_close, self.0) };
    }
}
