//! Has CUPTI time the memsets and copies that are large enough to matter to a span.
//!
//! Timing a small one takes longer than running it, and stretches a replay. So each kind of record
//! is switched on for a large transfer, and off again when small ones follow. Unlike kernel records,
//! these can be switched while other threads launch.

use std::sync::atomic::{AtomicBool, Ordering};

use cupti_sys::activity::{KIND_MEMCPY, KIND_MEMSET, KIND_PEER_MEMCPY};
use cupti_sys::entry_points::{Action, Role};
use launchtrace_format::{Direction, Timing, Work, is_large_transfer};

use super::Cuda;
use super::call::Call;
use crate::lock;
use crate::locks::Mutex;

/// CUPTI's kinds of record for memsets, and for copies.
const KINDS: [&[u32]; 2] = [&[KIND_MEMSET], &[KIND_MEMCPY, KIND_PEER_MEMCPY]];
/// Timing this many small transfers costs about as much as switching off and on again.
const PATIENCE: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    #[default]
    Absent,
    Small,
    Large,
}

/// The largest memset and the largest copy in a driver call or a graph.
#[derive(Clone, Copy, Default)]
pub struct Sizes([Size; 2]);

impl Sizes {
    pub fn add(&mut self, work: &Work) {
        let (largest, bytes, is_within_gpu) = match *work {
            Work::Memset { bytes } => (&mut self.0[0], bytes, true),
            Work::Copy {
                bytes, direction, ..
            } => (
                &mut self.0[1],
                bytes,
                direction == Direction::DeviceToDevice,
            ),
            _ => return,
        };
        let size = match is_large_transfer(bytes, is_within_gpu) {
            true => Size::Large,
            false => Size::Small,
        };
        *largest = size.max(*largest);
    }

    pub fn join(self, other: Sizes) -> Sizes {
        Sizes([0, 1].map(|kind| self.0[kind].max(other.0[kind])))
    }
}

#[derive(Default)]
pub struct Transfers {
    switches: [Switch; 2],
    /// Until a graph has a large transfer, its launches need no look at what it holds.
    has_large_graphs: AtomicBool,
}

#[derive(Default)]
struct Switch {
    /// Written under the lock, and read without it.
    is_on: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The driver calls under way that need the records.
    holders: u32,
    /// The small transfers that may still come before the records go off.
    patience: u32,
}

impl Transfers {
    pub fn note_graph(&self, sizes: Sizes) {
        if sizes.0.contains(&Size::Large) {
            self.has_large_graphs.store(true, Ordering::Relaxed);
        }
    }

    fn concern_graphs(&self) -> bool {
        let is_on = |switch: &Switch| switch.is_on.load(Ordering::Relaxed);
        self.has_large_graphs.load(Ordering::Relaxed) || self.switches.iter().any(is_on)
    }
}

impl Cuda {
    fn hold_transfers(&self, switch: &Switch, kinds: &[u32]) {
        let mut state = lock(&switch.state);
        (state.holders, state.patience) = (state.holders + 1, PATIENCE);
        if !switch.is_on.swap(true, Ordering::Relaxed) {
            for &kind in kinds {
                // SAFETY: the argument is a plain number. No callback of CUPTI's takes this lock.
                unsafe { (self.cupti.enable_activity)(kind) };
            }
        }
    }

    fn spare_transfers(&self, switch: &Switch, kinds: &[u32], weight: u32) {
        let mut state = lock(&switch.state);
        state.patience = state.patience.saturating_sub(weight);
        // An older CUPTI can deadlock if records go off while others are being fetched.
        if (state.holders, state.patience) == (0, 0)
            && let Some(disable) = self.cupti.disable_activity
            && let Some(_alone) = self.switch.fetching.try_lock()
            && switch.is_on.swap(false, Ordering::Relaxed)
        {
            for &kind in kinds {
                // SAFETY: as above.
                unsafe { disable(kind) };
            }
        }
    }
}

impl Call<'_> {
    /// Called at the entry to a memset, a copy or a graph's launch.
    pub fn enter_transfers(&mut self) {
        let (cuda, state) = (self.cuda, &self.thread.cuda);
        if self.thread.process.timing != Timing::Kernels {
            return;
        }
        let (mut sizes, is_graph) = (Sizes::default(), self.entry.action == Action::GraphLaunch);
        if let Some(work) = &state.during.transfer {
            sizes.add(work);
        } else if is_graph && cuda.transfers.concern_graphs() {
            let execs = lock(&cuda.execs);
            sizes = (execs.get(&self.word(Role::Exec))).map_or(sizes, |exec| exec.transfers);
        }
        let is_skipped = is_graph && state.sampling.is_skipping;
        for (kind, switch) in cuda.transfers.switches.iter().enumerate() {
            match sizes.0[kind] {
                Size::Absent => {}
                Size::Large if !is_skipped && self.is_captured(self.stream_argument()) => {}
                Size::Large if !is_skipped => {
                    cuda.hold_transfers(switch, KINDS[kind]);
                    self.thread.cuda.during.holds_transfers[kind] = true;
                }
                _ if switch.is_on.load(Ordering::Relaxed) => {
                    cuda.spare_transfers(switch, KINDS[kind], if is_graph { PATIENCE } else { 1 })
                }
                _ => {}
            }
        }
    }

    pub fn leave_transfers(&mut self) {
        let held = std::mem::take(&mut self.thread.cuda.during.holds_transfers);
        for (switch, is_held) in self.cuda.transfers.switches.iter().zip(held) {
            if is_held {
                lock(&switch.state).holders -= 1;
            }
        }
    }
}
