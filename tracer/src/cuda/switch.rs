//! Switches CUPTI's kernel records off and on while the program runs.
//!
//! A graph that is launched with records off still writes its end times into the records of its
//! last launch with them on, unless those have been fetched. Whoever switches has to mind that.
//!
//! If records go off while a thread is inside a launch, CUPTI may never record that thread's direct
//! launches again. So they go off only behind a [gate](super::gate), unless that is for good.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use cupti_sys::activity::KIND_CONCURRENT_KERNEL;
use launchtrace_format::Timing;

use super::Cuda;
use super::gate::Gate;
use crate::lock;
use crate::locks::{Mutex, poll};

pub struct Switch {
    state: Mutex<State>,
    /// From when any thread may close the window, or [`NOT_CLOSABLE`]. Threads that skip their
    /// launches read this, so that they do not queue for the lock while another times its own.
    closable_from: AtomicU64,
    /// Held while records are fetched, and while counters switch them.
    pub fetching: Mutex<()>,
    /// With sampled timing, driver calls go through this.
    pub gate: Gate,
}

#[derive(Default)]
struct State {
    is_on: bool,
    /// Records are off for good.
    is_stopped: bool,
    /// Counters have them off for a moment.
    is_paused: bool,
    /// Sampled timing is between two windows.
    is_closed: bool,
    /// The launches under way that need the window to stay open.
    holders: u32,
    /// The lane of the thread that needed the window last, and until when.
    last_holder: u32,
    last_held: u64,
    /// The earliest time for another try, after the other threads did not leave the gate in time.
    next_try: u64,
}

/// How long a window stays open for another thread, whose next launch is likely to need it too.
const LINGER_NS: u64 = 50_000;
/// How long the other threads' driver calls get to end. One may last until the GPU has caught up.
const PATIENCE: Duration = Duration::from_micros(500);
/// How long the window then stays open. This bounds the time that is lost waiting to 2 %.
const RETRY_NS: u64 = 25_000_000;
/// The window is held, or closed already.
const NOT_CLOSABLE: u64 = u64::MAX;

impl Switch {
    pub fn new(timing: Timing) -> Self {
        let is_on = timing != Timing::None;
        Switch {
            state: Mutex::new(State {
                is_on,
                is_stopped: !is_on,
                ..State::default()
            }),
            closable_from: 0.into(),
            fetching: Mutex::default(),
            gate: Gate::default(),
        }
    }
}

impl Cuda {
    fn switch(&self, change: impl FnOnce(&mut State)) {
        let state = &mut *lock(&self.switch.state);
        change(state);
        let from = match state.is_closed || state.holders > 0 {
            true => NOT_CLOSABLE,
            false => state.next_try.max(state.last_held + LINGER_NS),
        };
        self.switch.closable_from.store(from, Ordering::Relaxed);
        let wanted = !(state.is_stopped || state.is_paused || state.is_closed);
        let set = if wanted {
            Some(self.cupti.enable_activity)
        } else {
            self.cupti.disable_activity
        };
        // SAFETY: the argument is a plain number. No callback of CUPTI's takes this lock meanwhile.
        let succeeds = || set.is_some_and(|set| unsafe { set(KIND_CONCURRENT_KERNEL) } == 0);
        if wanted != state.is_on && succeeds() {
            state.is_on = wanted;
        }
    }

    /// It holds for the work that is submitted from now on.
    pub fn stop_timing_kernels(&self) {
        self.switch(|state| state.is_stopped = true);
    }

    /// No other thread may be submitting work. With no fetch under way either, this is safe in the
    /// releases of CUPTI where switching can deadlock.
    pub fn pause_records(&self, is_paused: bool) {
        let _alone = crate::locks::try_lock(&self.switch.fetching);
        self.switch(|state| state.is_paused = is_paused);
    }

    /// Opens the window, which stays open at least until [`Self::release_window`].
    pub fn hold_window(&self) {
        self.switch(|state| {
            state.holders += 1;
            state.is_closed = false;
        });
    }

    pub fn release_window(&self, holder: u32, time: u64) {
        self.switch(|state| {
            state.holders -= 1;
            (state.last_holder, state.last_held) = (holder, time);
        });
    }

    /// Closes the window, unless another thread needs it. The caller must be outside the gate.
    #[inline]
    pub fn close_window(&self, closer: u32, has_just_held: bool) {
        let from = self.switch.closable_from.load(Ordering::Relaxed);
        if from != NOT_CLOSABLE && (has_just_held || crate::now() >= from) {
            self.close_behind_gate(closer);
        }
    }

    #[cold]
    fn close_behind_gate(&self, closer: u32) {
        let gate = &self.switch.gate;
        if !lock(&self.switch.state).may_close(closer) || !gate.try_close() {
            return;
        }
        let is_alone = poll(PATIENCE, || gate.is_empty().then_some(())).is_some();
        self.switch(|state| match is_alone {
            true => state.is_closed |= state.may_close(closer),
            false => state.next_try = crate::now() + RETRY_NS,
        });
        gate.open();
    }
}

impl State {
    fn may_close(&self, closer: u32) -> bool {
        let now = crate::now();
        let lingers = self.last_holder != closer && now < self.last_held + LINGER_NS;
        self.holders == 0 && !lingers && now >= self.next_try
    }
}
