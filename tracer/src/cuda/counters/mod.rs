//! `--counters`: reads the GPU's hardware counters around a few instances of each launch.
//!
//! A measurement closes the [gate](super::gate) to other threads, waits for the GPU to be idle, lets the
//! one launch through and waits for it. This is the only part of the tracer that waits for the GPU.

mod choice;
mod meter;
mod metrics;
mod nvbench;
mod profiler;

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use cupti_sys::Handle;
use cupti_sys::entry_points::{Action, Role};
use launchtrace_format::{Record, Unmeasured};
use rustc_hash::FxHashSet;

use super::Inside;
use super::call::Call;
use super::gate::Gate;
use crate::locks::{EXITING, Mutex, poll};
use crate::place::Sighting;
use crate::process::Process;
use crate::{c_text, lock};
pub use choice::Filter;
use choice::Seen;
use meter::{Failure, Meter, Site};

/// The most launches that one process tries to measure.
const MAX_MEASUREMENTS: u32 = 10_000;

pub struct Counters {
    gate: Gate,
    seen: Mutex<Seen>,
    /// Only the thread that has closed the gate uses it.
    meter: Mutex<Meter>,
    contexts: Mutex<FxHashSet<Handle>>,
    attempts: AtomicU32,
    has_stopped: AtomicBool,
    /// The GPU was waited for in vain, and the program has not waited for it since.
    is_stuck: AtomicBool,
}

/// What counters keep for one thread.
#[derive(Default)]
pub struct ThreadCounters {
    /// The keys of the launches so far in the present call.
    earlier: Vec<u64>,
    standing: Standing,
    /// Why the present driver call was held up or is not measured.
    unmeasured: Option<Unmeasured>,
    /// The driver calls that this thread is in.
    depth: u32,
    /// The flag of [nvbench]'s blocking kernel, if the thread has launched that since it last waited.
    pub blocking_flag: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Outside,
    Inside,
    Measuring,
}

impl Counters {
    pub fn new(cupti: &Path) -> Self {
        Counters {
            gate: Gate::default(),
            seen: Mutex::default(),
            meter: Mutex::new(Meter::new(cupti.into())),
            contexts: Mutex::default(),
            attempts: 0.into(),
            has_stopped: false.into(),
            is_stuck: false.into(),
        }
    }

    pub fn forget_context(&self, context: Handle) {
        // The profiler may make and destroy contexts of its own, while it has the meter.
        if lock(&self.contexts).remove(&context) {
            lock(&self.meter).forget_context(context);
        }
    }

    pub fn host_waited(&self) {
        self.is_stuck.store(false, SeqCst);
    }

    fn stop(&self, process: &Process, message: &str) {
        if !self.has_stopped.swap(true, SeqCst) {
            process.notice(message);
        }
    }

    fn reason(&self, process: &Process, meter: &mut Meter, failure: Failure) -> Unmeasured {
        let reason = match failure {
            Failure::ThisTime(reason) => reason,
            Failure::ForGood(why) => {
                self.stop(process, &format!("no counters: {why}"));
                Unmeasured::Failed
            }
        };
        let waited_in_vain = matches!(
            reason,
            Unmeasured::GpuNotIdle | Unmeasured::Unfinished | Unmeasured::OtherThread
        );
        if waited_in_vain && !self.is_stuck.swap(true, SeqCst) {
            meter.timed_out();
        }
        reason
    }
}

impl Call<'_> {
    fn site(&self, counters: &Counters) -> Site<'static> {
        Site {
            process: self.thread.process,
            cuda: self.cuda,
            context: self.data.context,
            contexts: lock(&counters.contexts).iter().copied().collect(),
        }
    }

    /// At the entry to any driver call but a query.
    #[cold]
    pub fn enter_counted(&mut self, counters: &Counters, launch: Option<Sighting>) {
        self.thread.cuda.counters.depth += 1;
        if !self.needs_gate() || self.thread.cuda.counters.depth > 1 {
            return;
        }
        if self.data.context != 0 {
            lock(&counters.contexts).insert(self.data.context);
        }
        let is_due = launch.is_some_and(|launch| self.is_due(counters, &launch));
        if is_due && !EXITING.load(SeqCst) && counters.gate.close() {
            self.thread.cuda.counters.standing = Standing::Measuring;
            match self.begin_measuring(counters) {
                Ok(()) => return,
                Err(reason) => self.thread.cuda.counters.unmeasured = Some(reason),
            }
            counters.gate.open();
        }
        let state = &mut self.thread.cuda.counters;
        if counters.gate.enter() {
            state.unmeasured.get_or_insert(Unmeasured::Held);
        }
        state.standing = Standing::Inside;
    }

    fn is_due(&mut self, counters: &Counters, sighting: &Sighting) -> bool {
        let process = self.thread.process;
        if counters.has_stopped.load(SeqCst)
            || self.launches_conditional_nodes()
            || self.note_blocking_kernel()
        {
            return false;
        }
        // SAFETY: for a kernel's launch, CUPTI gives its name or null.
        let symbol =
            (self.entry.action != Action::GraphLaunch).then(|| unsafe { c_text(self.data.symbol) });
        let is_due = lock(&counters.seen).is_due(sighting, &mut self.thread.cuda.counters.earlier)
            && process
                .counters
                .as_ref()
                .is_some_and(|filter| filter.allows(sighting, symbol));
        if is_due && counters.attempts.fetch_add(1, SeqCst) >= MAX_MEASUREMENTS {
            let message = format!(
                "no more counters after {MAX_MEASUREMENTS} launches; choose fewer with --counters-kernel or --counters-call"
            );
            counters.stop(process, &message);
            return false;
        }
        is_due
    }

    /// The count of what those run rests on the GPU's records, which measuring switches.
    fn launches_conditional_nodes(&self) -> bool {
        self.entry.action == Action::GraphLaunch
            && lock(&self.cuda.execs)
                .get(&self.word(Role::Exec))
                .is_none_or(|exec| exec.has_conditionals)
    }

    /// The profiler counts the whole GPU's SMs, of which such a launch has only some. Any node of a
    /// graph may have a context of its own.
    fn may_run_in_green_context(&mut self) -> bool {
        self.cuda.has_green_contexts.load(SeqCst)
            && self.launch_params().is_none_or(|launch| {
                let context = self.stream(launch.stream).context;
                self.cuda.partition(context).is_some()
            })
    }

    /// The gate is closed.
    fn begin_measuring(&mut self, counters: &Counters) -> Result<(), Unmeasured> {
        if self.may_run_in_green_context() {
            return Err(Unmeasured::GreenContext);
        }
        self.release_blocking_kernel();
        let mut meter = lock(&counters.meter);
        let patience = if !counters.is_stuck.load(SeqCst) {
            meter.patience()
        } else {
            Duration::ZERO
        };
        let mut attempt = || {
            poll(patience, || counters.gate.is_empty().then_some(()))
                .ok_or(Failure::ThisTime(Unmeasured::OtherThread))?;
            if self.cuda.open_captures.load(SeqCst) > 0 {
                return Err(Failure::ThisTime(Unmeasured::Capture));
            }
            let site = self.site(counters);
            // A range that was given up stays open until the next measurement finds the GPU idle.
            if meter.is_open() && meter.end(&site, patience).is_err() && meter.is_open() {
                return Err(Failure::ThisTime(Unmeasured::GpuNotIdle));
            }
            if counters.has_stopped.load(SeqCst) {
                return Err(Failure::ThisTime(Unmeasured::Held));
            }
            meter.begin(&site, patience, self.entry.action == Action::GraphLaunch)
        };
        attempt().map_err(|failure| counters.reason(self.thread.process, &mut meter, failure))
    }

    /// At the return of any driver call but a query, before its own record is written.
    #[cold]
    pub fn leave_counted(&mut self, counters: &Counters, result: u32) {
        let state = &mut self.thread.cuda.counters;
        state.depth = state.depth.saturating_sub(1);
        if state.depth > 0 {
            return;
        }
        let (standing, mut unmeasured) =
            (std::mem::take(&mut state.standing), state.unmeasured.take());
        match standing {
            Standing::Outside => {}
            Standing::Inside => counters.gate.leave(),
            Standing::Measuring => {
                unmeasured = self.end_measuring(counters, result).err();
                counters.gate.open();
            }
        }
        let has_work = matches!(
            self.thread.cuda.during.inside,
            Inside::Submission | Inside::GraphLaunch
        );
        if let Some(reason) = unmeasured.filter(|_| has_work && result == 0) {
            self.thread.note(&Record::Unmeasured { reason });
        }
    }

    fn end_measuring(&mut self, counters: &Counters, result: u32) -> Result<(), Unmeasured> {
        // The thread that got through may have begun a capture, which any wait would break.
        if counters.gate.was_forced() {
            self.cuda.pause_records(false);
            return Err(Unmeasured::OtherThread);
        }
        let mut meter = lock(&counters.meter);
        counters.is_stuck.store(false, SeqCst);
        let patience = meter.patience();
        let measured = meter.end(&self.site(counters), patience);
        let measured = measured
            .map_err(|failure| counters.reason(self.thread.process, &mut meter, failure))?;
        if counters.gate.was_forced() {
            return Err(Unmeasured::OtherThread);
        }
        if result == 0 {
            self.thread.note(&Record::Measured(measured));
        }
        Ok(())
    }
}
