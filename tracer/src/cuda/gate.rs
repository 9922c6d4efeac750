//! Keeps the program's other threads from submitting work while a launch is measured, or while
//! kernel records are switched off.
//!
//! This is no `RwLock`: it is held from one callback to another, and a thread that has waited too
//! long has to go through all the same.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use cupti_sys::entry_points::Action;

use super::call::Call;
use crate::locks::{EXITING, poll};

/// Far longer than setting up the profiler and measuring one launch can take together.
const HOLD: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Gate {
    closed: AtomicBool,
    /// The threads that are in a driver call, apart from the one that has closed the gate.
    inside: AtomicU32,
    forced: AtomicBool,
}

impl Gate {
    /// Waits while the gate is closed, and says whether it had to.
    pub fn enter(&self) -> bool {
        if self.try_enter().is_some() {
            return false;
        }
        let attempt = || {
            self.try_enter()
                .map(|()| true)
                .or(EXITING.load(SeqCst).then_some(false))
        };
        if self.was_forced() || poll(HOLD, attempt) != Some(true) {
            self.forced.store(true, SeqCst);
            self.inside.fetch_add(1, SeqCst);
        }
        true
    }

    fn try_enter(&self) -> Option<()> {
        if self.closed.load(SeqCst) {
            return None;
        }
        self.inside.fetch_add(1, SeqCst);
        if self.closed.load(SeqCst) {
            self.leave();
            return None;
        }
        Some(())
    }

    pub fn leave(&self) {
        self.inside.fetch_sub(1, SeqCst);
    }

    /// Closes the gate, after the thread that has it closed now. The caller must be outside.
    pub fn close(&self) -> bool {
        !self.was_forced() && poll(HOLD, || self.try_close().then_some(())).is_some()
    }

    pub fn try_close(&self) -> bool {
        !self.closed.swap(true, SeqCst)
    }

    pub fn is_empty(&self) -> bool {
        self.inside.load(SeqCst) == 0
    }

    pub fn open(&self) {
        self.closed.store(false, SeqCst);
    }

    /// Whether a thread has ever gone through the closed gate. Nothing is measured after that.
    pub fn was_forced(&self) -> bool {
        self.forced.load(SeqCst)
    }
}

impl Call<'_> {
    /// A thread that waits submits nothing, and may be waiting for a long time. Any other call may
    /// launch a kernel of the driver's own.
    pub fn needs_gate(&self) -> bool {
        use Action::*;
        !matches!(
            self.entry.action,
            Poll | StreamSynchronize
                | EventSynchronize
                | ContextSynchronize
                | GivenContextSynchronize
        )
    }
}
