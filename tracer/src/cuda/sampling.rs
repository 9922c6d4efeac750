//! `--timing sampled`: has kernel records on for the launches that the thread's
//! [schedule](crate::schedule) times, and journals which those are.

use std::mem::{replace, take};
use std::sync::atomic::{AtomicBool, Ordering};

use cupti_sys::entry_points::{Action, Role};
use cupti_sys::{Handle, cupti};
use launchtrace_format::Record;
use rustc_hash::FxHashSet;

use super::Cuda;
use super::call::Call;
use crate::lock;
use crate::locks::Mutex;
use crate::place::Sighting;
use crate::process::Process;
use crate::schedule::{self, Sightings};

#[derive(Default)]
pub struct Sampling {
    /// From here on, every launch is timed.
    has_ended: AtomicBool,
    /// The executable graphs whose last launch was timed. Launched with records off, they would
    /// spoil those times. So their next launch has records on, and its own times are not used.
    last_timed: Mutex<FxHashSet<Handle>>,
}

#[derive(Default)]
pub struct ThreadSampling {
    /// What the thread's lane last said.
    pub is_skipping: bool,
    holds_window: bool,
    /// Whether its last launch held the window.
    has_just_held: bool,
    is_inside_gate: bool,
}

impl Sampling {
    pub fn new(process: &Process, cupti_version: u32) -> Option<Self> {
        process.sightings.as_ref()?;
        if cupti_version < cupti::SAFE_SWITCHING_SINCE {
            process.notice(
                "every kernel is timed: sampling needs the CUPTI of CUDA 13.0 Update 1 or later, since an older one can deadlock; choose one with --cupti",
            );
            return None;
        }
        process.define(&Record::Sampled);
        Some(Sampling::default())
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }

    pub fn forget_graph(&self, exec: Handle) {
        lock(&self.last_timed).remove(&exec);
    }
}

impl Cuda {
    /// Only the GPU's records count what a conditional node runs, and only if they were on when
    /// its graph was instantiated.
    pub fn time_everything(&self) {
        if let Some(sampling) = &self.sampling
            && !sampling.has_ended()
        {
            self.hold_window();
            sampling.has_ended.store(true, Ordering::Release);
        }
    }
}

impl Call<'_> {
    /// At the entry to any driver call but a query. A launch of a kernel or a graph has a sighting.
    #[inline(always)]
    pub fn enter_sampled(
        &mut self,
        sampling: &Sampling,
        sightings: &Sightings,
        sighting: Option<&Sighting>,
    ) {
        if let Some(sighting) = sighting {
            self.sample(sampling, sightings, sighting);
        } else if matches!(self.entry.action, Action::LaunchMultiDevice) {
            // Launches on several devices at once are always timed.
            self.set_timed(true, true);
        }
        if self.needs_gate() && !replace(&mut self.thread.cuda.sampling.is_inside_gate, true) {
            self.cuda.switch.gate.enter();
        }
    }

    #[inline(always)]
    fn sample(&mut self, sampling: &Sampling, sightings: &Sightings, sighting: &Sighting) {
        let is_graph = matches!(self.entry.action, Action::GraphLaunch);
        let cost = if is_graph {
            schedule::GRAPH
        } else {
            schedule::KERNEL
        };
        let is_timed =
            self.thread.schedule.times(sightings, sighting, cost) || sampling.has_ended();
        let needs_records = is_timed
            | (is_graph && {
                let (exec, mut graphs) = (self.word(Role::Exec), lock(&sampling.last_timed));
                if is_timed {
                    graphs.insert(exec)
                } else {
                    graphs.remove(&exec)
                }
            });
        self.set_timed(is_timed, needs_records);
    }

    #[inline(always)]
    fn set_timed(&mut self, is_timed: bool, needs_records: bool) {
        let has_just_held = replace(&mut self.thread.cuda.sampling.has_just_held, needs_records);
        if !needs_records {
            self.cuda
                .close_window(self.thread.lane.lane.0, has_just_held);
        } else if !replace(&mut self.thread.cuda.sampling.holds_window, true) {
            self.cuda.hold_window();
        }
        if replace(&mut self.thread.cuda.sampling.is_skipping, !is_timed) == is_timed {
            self.thread.note(&Record::Window { is_open: is_timed });
        }
    }

    #[inline(always)]
    pub fn leave_sampled(&mut self) {
        if !take(&mut self.thread.cuda.sampling.is_inside_gate) {
            return;
        }
        self.cuda.switch.gate.leave();
        if take(&mut self.thread.cuda.sampling.holds_window) {
            self.cuda
                .release_window(self.thread.lane.lane.0, self.returned);
        }
    }
}
