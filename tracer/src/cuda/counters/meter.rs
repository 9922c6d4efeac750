//! Takes one measurement at a time, and never waits for the GPU without a bound.
//!
//! The profiler's own calls wait for the context, so each is made only after the context has been
//! seen idle, with the gate closed.

use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::time::Duration;

use cupti_sys::profiler::{self, Events};
use cupti_sys::{Handle, driver};
use launchtrace_format::{Counters, Record, Unmeasured};
use rustc_hash::FxHashMap;

use super::metrics;
use super::profiler::{Api, Plan, Refused, Session};
use crate::cuda::{Cuda, ask};
use crate::locks::poll;
use crate::process::Process;

/// How long a thread is held for the GPU, before a launch and again after it.
const PATIENCE: Duration = Duration::from_secs(2);
/// The same, in a program that has used that up so often that its kernels seem to wait for it.
const SHORT_PATIENCE: Duration = Duration::from_millis(50);
const PATIENT_TIMEOUTS: u32 = 2;

/// Why a launch is not measured.
pub enum Failure {
    /// A later launch may be.
    ThisTime(Unmeasured),
    /// No launch can be. The text has the cause and the fix.
    ForGood(String),
}

struct Libraries {
    api: Api,
    events: Events,
}

struct Device {
    plan: Plan,
    /// Switching it on takes ten times as long as a measurement, so it stays on.
    session: Option<Session>,
}

#[derive(Clone, Copy)]
struct OpenRange {
    ordinal: u32,
    is_graph: bool,
}

pub struct Meter {
    cupti: PathBuf,
    libraries: Option<Libraries>,
    devices: FxHashMap<u32, Device>,
    open: Option<OpenRange>,
    timeouts: u32,
}

/// What a measurement needs to know of the process.
pub struct Site<'a> {
    pub process: &'a Process,
    pub cuda: &'a Cuda,
    pub context: Handle,
    /// Every context that has had work.
    pub contexts: Vec<Handle>,
}

impl Libraries {
    fn load(cupti: &std::path::Path) -> Result<Self, String> {
        Ok(Libraries {
            api: Api::load(cupti)?,
            // SAFETY: this is the driver.
            events: unsafe { Events::load(driver::LIBRARY.as_ref()) }
                .map_err(|_| "the driver is older than CUDA 12.5; update it")?,
        })
    }

    /// Waits until every context on the device has finished the work that it has now.
    fn wait_until_idle(
        &self,
        site: &Site<'_>,
        device: u32,
        patience: Duration,
    ) -> Result<(), Unmeasured> {
        let deadline = crate::now() + patience.as_nanos() as u64;
        let mut contexts = site
            .contexts
            .iter()
            .filter(|&&context| site.cuda.device_of(context) == device);
        contexts.try_for_each(|&context| {
            let left = Duration::from_nanos(deadline.saturating_sub(crate::now()));
            match self.wait_for(context, left) {
                Some(0) => Ok(()),
                Some(driver::ERROR_NOT_READY) => Err(Unmeasured::GpuNotIdle),
                _ => Err(Unmeasured::Failed),
            }
        })
    }

    /// The driver's last answer to whether the context is idle.
    fn wait_for(&self, context: Handle, patience: Duration) -> Option<u32> {
        let events = &self.events;
        // SAFETY: the context is live while the gate is closed, no stream is being captured, and
        // the event is used only between its creation and its destruction.
        unsafe {
            ((events.push_context)(context) == 0).then_some(())?;
            let answer = ask(|event| (events.create)(event, driver::EVENT_UNTIMED)).map(|event| {
                let done = || {
                    Some((events.query)(event)).filter(|&answer| answer != driver::ERROR_NOT_READY)
                };
                let answer = match (events.record_context)(context, event) {
                    0 => poll(patience, done).unwrap_or(driver::ERROR_NOT_READY),
                    error => error,
                };
                (events.destroy)(event);
                answer
            });
            (events.pop_context)(&mut 0);
            answer
        }
    }
}

pub fn explain(site: &Site<'_>, refused: Refused) -> Failure {
    Failure::ForGood(match refused.result {
        profiler::ERROR_BUSY => {
            "another process holds them; stop other profilers and DCGM, and run one test at a time"
                .into()
        }
        profiler::ERROR_NO_PERMISSION => "this user may not read them; run as root or with \
            CAP_SYS_ADMIN, or load the driver with NVreg_RestrictProfilingToAdminUsers=0"
            .into(),
        profiler::ERROR_VIRTUAL_GPU | profiler::ERROR_NO_VIRTUAL_PERMISSION => {
            "this virtual GPU does not offer them; have its host enable profiling".into()
        }
        result => format!(
            "CUPTI gave {} at the step `{}`; stop other profilers and DCGM, or try another CUPTI with --cupti",
            crate::cuda::start::result_name(&site.cuda.cupti, result),
            refused.step
        ),
    })
}

fn check_device(cuda: &Cuda, device: u32) -> Result<(), String> {
    let get = |which| cuda.device_attribute(device, which).unwrap_or(0);
    let architecture = 10 * get(driver::DEVICE_MAJOR) + get(driver::DEVICE_MINOR);
    if architecture < profiler::OLDEST_ARCHITECTURE {
        Err(format!(
            "this GPU is sm_{architecture}; use one of sm_75 or later"
        ))
    } else if get(driver::DEVICE_UNDER_MPS) != 0 {
        Err("the GPU is shared through MPS; stop its control daemon".into())
    } else {
        Ok(())
    }
}

impl Meter {
    pub fn new(cupti: PathBuf) -> Self {
        Meter {
            cupti,
            libraries: None,
            devices: FxHashMap::default(),
            open: None,
            timeouts: 0,
        }
    }

    pub fn patience(&self) -> Duration {
        if self.timeouts < PATIENT_TIMEOUTS {
            PATIENCE
        } else {
            SHORT_PATIENCE
        }
    }

    /// Whether the profiler is still on, for a launch that was given up.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn timed_out(&mut self) {
        self.timeouts = self.timeouts.saturating_add(1);
    }

    /// Opens a range for the next launch.
    pub fn begin(
        &mut self,
        site: &Site<'_>,
        patience: Duration,
        is_graph: bool,
    ) -> Result<(), Failure> {
        let (context, ordinal) = (site.context, site.cuda.device_of(site.context));
        check_device(site.cuda, ordinal).map_err(Failure::ForGood)?;
        let libraries = match &mut self.libraries {
            Some(libraries) => libraries,
            none => none.insert(Libraries::load(&self.cupti).map_err(Failure::ForGood)?),
        };
        libraries
            .wait_until_idle(site, ordinal, patience)
            .map_err(Failure::ThisTime)?;
        let (api, explain) = (&libraries.api, |refused| explain(site, refused));
        let device = match self.devices.entry(ordinal) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let plan = metrics::plan(api, site, &api.chip(context, ordinal).map_err(explain)?)?;
                let names = metrics::further(&plan)
                    .iter()
                    .map(|name| name.as_bytes())
                    .collect();
                site.process.define(&Record::Metrics {
                    device: ordinal,
                    names,
                });
                new.insert(Device {
                    plan,
                    session: None,
                })
            }
        };
        if let Some(other) = device.session.take_if(|session| session.context != context) {
            api.disable(other);
        }
        let mut session = match device.session.take() {
            Some(session) => session,
            None => api.enable(context).map_err(explain)?,
        };
        // Records add code to a kernel, which the counters would count. A graph's kernels get none,
        // and launching it with records off would spoil the times of its last launch.
        site.cuda.pause_records(true);
        let begun = api.begin(&device.plan, &mut session);
        site.cuda.pause_records(begun.is_ok() && !is_graph);
        if let Err(refused) = begun {
            api.disable(session);
            return Err(explain(refused));
        }
        (device.session, self.open) = (Some(session), Some(OpenRange { ordinal, is_graph }));
        Ok(())
    }

    /// If the GPU does not finish in time, the range stays open and this has to be called again.
    pub fn end(&mut self, site: &Site<'_>, patience: Duration) -> Result<Counters, Failure> {
        let ended = self.close_range(site, patience);
        site.cuda.pause_records(false);
        ended
    }

    fn close_range(&mut self, site: &Site<'_>, patience: Duration) -> Result<Counters, Failure> {
        let failed = || Failure::ThisTime(Unmeasured::Failed);
        let (libraries, OpenRange { ordinal, is_graph }) =
            self.libraries.as_ref().zip(self.open).ok_or_else(failed)?;
        let waited = libraries.wait_until_idle(site, ordinal, patience);
        if waited == Err(Unmeasured::GpuNotIdle) {
            return Err(Failure::ThisTime(Unmeasured::Unfinished));
        }
        self.open = None;
        let device = self.devices.get_mut(&ordinal).ok_or_else(failed)?;
        // The profiler now runs a kernel of its own, which is no part of the trace.
        site.cuda.pause_records(true);
        let values = libraries
            .api
            .end(&device.plan, device.session.as_ref().ok_or_else(failed)?);
        if let Some(broken) = device.session.take_if(|_| values.is_err()) {
            libraries.api.disable(broken);
        }
        // After a fault of the program's own, the profiler's errors are no news.
        waited.map_err(Failure::ThisTime)?;
        let values = values.map_err(|refused| explain(site, refused))?;
        metrics::counters(&device.plan, &values, ordinal, is_graph).ok_or_else(failed)
    }

    /// Switches the profiler off in a context that is about to be destroyed.
    pub fn forget_context(&mut self, context: Handle) {
        for (ordinal, device) in &mut self.devices {
            if let Some(libraries) = &self.libraries
                && let Some(session) = device.session.take_if(|session| session.context == context)
            {
                self.open.take_if(|open| open.ordinal == *ordinal);
                libraries.api.disable(session);
            }
        }
    }
}
