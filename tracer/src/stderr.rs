//! The tracer's one line on stderr.

use std::{mem, ptr};

/// The signals that a write raises on a pipe without a reader, and past the file size limit.
const RAISED_BY_WRITE: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

/// Writes the line if it can, with no signal for the program if it cannot. It takes no lock, and
/// must not be called under one, since the write may block.
pub fn complain(message: &str) {
    let line = format!("launchtrace: {message}\n");
    // SAFETY: the signal sets are plain data, emptied before use, and `line` outlives the write.
    unsafe {
        let [mut ours, mut pending, mut before]: [libc::sigset_t; 3] = mem::zeroed();
        libc::sigemptyset(&mut ours);
        libc::sigpending(&mut pending);
        for signal in RAISED_BY_WRITE {
            // One that is pending already is the program's own, and blocked.
            if libc::sigismember(&pending, signal) == 0 {
                libc::sigaddset(&mut ours, signal);
            }
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &ours, &mut before);
        if libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) < 0 {
            libc::sigtimedwait(&ours, ptr::null_mut(), &mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
    }
}
