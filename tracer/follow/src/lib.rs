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

/// The number that the tracer would like its journal's descriptor to have.
pub const JOURNAL_DESCRIPTOR: libc::c_int = 960;

/// Makes the kernel's table of descriptors reach that number, and opens nothing. That takes
/// microseconds while a process has one thread, and tens of milliseconds once the driver has started its own.
pub fn make_room_for_journal() {
    // SAFETY: duplicating no descriptor fails and disturbs none, and `errno` is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        libc::syscall(libc::SYS_dup3, -1, JOURNAL_DESCRIPTOR, 0);
        *libc::__errno_location() = errno;
    }
}

/// Keeps this process on the kernel's shared table of futexes. Linux 6.17 and later would give it its own,
/// and replace that as threads start. The old one is freed through RCU, and a driver that is tearing
/// down a program's context then waits for one more grace period.
pub fn share_futex_table() {
    const PR_FUTEX_HASH: libc::c_int = 78;
    const SET_SLOTS: libc::c_ulong = 1;
    const NONE: libc::c_ulong = 0;
    // SAFETY: the call takes only numbers, and a kernel that does not know it refuses.
    unsafe { libc::prctl(PR_FUTEX_HASH, SET_SLOTS, NONE, NONE, NONE) };
}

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
