//! The tracer's locks, none of which can hold the program up for good.
//!
//! A signal handler may call `exit` while its thread holds one. That lock is never released, so
//! every wait has a bound, and the bound is short once the process is exiting.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use parking_lot::Mutex;
use parking_lot::MutexGuard;

/// How long a lock is waited for once the process is exiting.
pub const EXIT_PATIENCE: Duration = Duration::from_secs(1);
/// And how many times as long before then, when a slow disk may be what holds it.
const ROUNDS: usize = 30;
/// A sleep takes longer than most waits do, so a thread only yields for this long.
const SHORT_WAIT: Duration = Duration::from_micros(200);

pub static EXITING: AtomicBool = AtomicBool::new(false);
/// Set in a forked child. parking_lot keeps its sleeping threads in one table for the process, and
/// the child may have inherited part of that locked, so there a thread polls and never sleeps in it.
pub static FORKED: AtomicBool = AtomicBool::new(false);

/// What a thread unwinds with when it gives up on a lock.
pub struct Stuck;

/// Polls until `attempt` gives a value. It neither allocates nor takes a lock.
pub fn poll<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = crate::now();
    loop {
        if let Some(value) = attempt() {
            return Some(value);
        }
        match Duration::from_nanos(crate::now().saturating_sub(start)) {
            waited if waited >= patience => return None,
            waited if waited < SHORT_WAIT => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}

pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    if FORKED.load(Ordering::Relaxed) {
        poll(EXIT_PATIENCE, || mutex.try_lock())
    } else {
        mutex.try_lock_for(EXIT_PATIENCE)
    }
}

/// Unwinds to [`guarded`](crate::guarded), which ends tracing, if the lock cannot be had.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    persist(|| try_lock(mutex))
}

/// As [`lock`], for the launch path. parking_lot allocates when a thread first sleeps in it.
pub fn lock_by_polling<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    persist(|| poll(EXIT_PATIENCE, || mutex.try_lock()))
}

fn persist<G>(attempt: impl Fn() -> Option<G>) -> G {
    for _ in 0..ROUNDS {
        if let Some(guard) = attempt() {
            return guard;
        }
        if EXITING.load(Ordering::Relaxed) {
            break;
        }
    }
    std::panic::resume_unwind(Box::new(Stuck))
}
