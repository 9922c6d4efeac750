//! The tracer's own thread, which keeps slow work off the program's threads, and the last flush.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::time::Duration;
use std::{mem, ptr};

use cupti_sys::activity::FLUSH_FORCED;
use cupti_sys::cupti;
use launchtrace_format::{Record, Timing, TroubleKind};

use super::{Cuda, ask};
use crate::process::{self, Process};
use crate::{guarded, lock};

const TICK: Duration = Duration::from_millis(10);
/// GPU records are fetched this often, so that a crash loses few times. Each fetch holds up
/// launching threads.
const TICKS_PER_FLUSH: u32 = 50;

/// Held around the worker's flushes. True once the process is exiting and CUPTI may be torn down.
static EXITING: Mutex<bool> = Mutex::new(false);

unsafe extern "C" {
    /// glibc's `atexit` that also passes the exit status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub fn start(process: &'static Process, cuda: &'static Cuda) {
    // SAFETY: the signal sets are plain data, filled before use, and the handler is never unloaded.
    unsafe {
        on_exit(at_exit, ptr::null_mut());
        // The thread inherits this mask, so that none of the program's signals is delivered to it.
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        // Without the thread, lanes grow the journal themselves and the last flush does the rest.
        let _ = std::thread::Builder::new()
            .name("launchtrace".into())
            .spawn(|| guarded(|| work(process, cuda)));
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
    }
}

fn work(process: &Process, cuda: &Cuda) {
    loop {
        for _ in 0..TICKS_PER_FLUSH {
            process.journal.tend();
            std::thread::sleep(TICK);
        }
        let exiting = lock(&EXITING);
        if *exiting {
            return;
        }
        flush(process, cuda, 0);
    }
}

/// Another client that finalises CUPTI ends our subscription with it, and nothing tells us.
fn is_subscribed(cuda: &Cuda) -> bool {
    cuda.cupti.callback_state.is_none_or(|get| {
        // SAFETY: CUPTI checks the subscriber, and the pointer is to a live integer.
        let state = ask(|enabled| unsafe {
            get(
                enabled,
                cuda.subscriber,
                cupti::DOMAIN_RESOURCE,
                cupti::NODE_CREATED,
            )
        });
        state.is_some_and(|enabled| enabled != 0)
    })
}

fn flush(process: &Process, cuda: &Cuda, flags: u32) {
    if !is_subscribed(cuda) {
        let message = "tracing stopped: another CUPTI client shut CUPTI down; run without it";
        return process.trouble(TroubleKind::CuptiConflict, message);
    }
    if process.timing != Timing::None
    // SAFETY: this is no CUPTI callback, and holds no lock that the buffer callback takes.
        && unsafe { (cuda.cupti.flush)(flags) } != 0
        && flags == FLUSH_FORCED
    {
        process.trouble(
            TroubleKind::RecordsDropped,
            "CUPTI did not hand over its last GPU records",
        );
    }
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    guarded(|| {
        // A forked child inherits this handler, and a flush would hang it.
        let process = process::current().filter(|process| process.pid == std::process::id())?;
        *lock(&EXITING) = true;
        let cuda = process.cuda.get()?;
        flush(process, cuda, FLUSH_FORCED);
        process.define(&Record::Exit {
            status: status as u32 & 0xff,
        });
        Some(())
    });
}
