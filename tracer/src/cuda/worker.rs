//! The tracer's own thread, which keeps slow work off the program's threads, and the last flush.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::Thread;
use std::time::Duration;
use std::{mem, ptr};

use cupti_sys::activity::FLUSH_FORCED;
use cupti_sys::cupti;
use launchtrace_format::{Record, Timing, TroubleKind};

use super::{Cuda, ask};
use crate::locks::{self, EXITING};
use crate::process::{self, Process};
use crate::{guarded, identity, thread};

const TICK: Duration = Duration::from_millis(10);
/// GPU records are fetched this often, so that a crash loses few times. Each fetch holds up
/// launching threads.
const TICKS_PER_FLUSH: u64 = 50;
/// And this often while a small buffer for conditional bodies is in use.
const TICKS_PER_HASTY_FLUSH: u64 = 5;

/// How long `exit` waits for the last flush.
const FLUSH_PATIENCE: Duration = Duration::from_secs(60);
/// The same from a signal handler, whose thread may hold a lock that the flush needs.
const INTERRUPTED_PATIENCE: Duration = Duration::from_secs(3);

static WORKER: OnceLock<Thread> = OnceLock::new();
static EXIT_STATUS: AtomicU32 = AtomicU32::new(0);
static WORKER_ENDED: AtomicBool = AtomicBool::new(false);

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
        // Without the thread, lanes grow the journal themselves and `exit` makes the last flush.
        let spawned = std::thread::Builder::new()
            .name("launchtrace".into())
            .spawn(|| {
                guarded(|| work(process, cuda));
                WORKER_ENDED.store(true, Ordering::Release);
            });
        if let Ok(worker) = spawned {
            WORKER.get_or_init(|| worker.thread().clone());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
    }
}

fn work(process: &Process, cuda: &Cuda) {
    for tick in 1_u64.. {
        if EXITING.load(Ordering::Acquire) {
            return finish(process, cuda);
        }
        process.journal.tend();
        process.journal.report_failure();
        let period = if cuda.bodies.are_cramped() {
            TICKS_PER_HASTY_FLUSH
        } else {
            TICKS_PER_FLUSH
        };
        if tick.is_multiple_of(period) {
            flush(process, cuda, 0);
        }
        cuda.enforce_body_limit();
        std::thread::park_timeout(TICK);
    }
}

fn finish(process: &Process, cuda: &Cuda) {
    flush(process, cuda, FLUSH_FORCED);
    // If an interrupted thread holds this, the journal is whole and only lacks its last record.
    if locks::try_lock(&process.definitions).is_some() {
        cuda.define_modules(process);
        let status = EXIT_STATUS.load(Ordering::Relaxed);
        process.define(&Record::Exit { status });
        if status == 0 {
            identity::report_success();
        }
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
    if cuda.has_failed.load(Ordering::Relaxed) {
        return;
    }
    if !is_subscribed(cuda) {
        let message = "tracing stopped: another CUPTI client shut CUPTI down; run without it";
        return process.trouble(TroubleKind::CuptiConflict, message);
    }
    let _alone = locks::try_lock(&cuda.switch.fetching);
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
        EXIT_STATUS.store(status as u32 & 0xff, Ordering::Relaxed);
        EXITING.store(true, Ordering::Release);
        // The worker flushes, since a wait for it can be given up and a call into CUPTI cannot.
        let Some(worker) = WORKER.get() else {
            return process.cuda.get().map(|cuda| finish(process, cuda));
        };
        worker.unpark();
        let patience = if thread::is_interrupted() {
            INTERRUPTED_PATIENCE
        } else {
            FLUSH_PATIENCE
        };
        locks::poll(patience, || {
            WORKER_ENDED.load(Ordering::Acquire).then_some(())
        })
    });
}
