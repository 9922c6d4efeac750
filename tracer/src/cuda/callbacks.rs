//! CUPTI's one callback, and the record that each driver call becomes.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use cupti_sys::cupti::{self, CallbackData, ResourceData, StateData};
use cupti_sys::driver;
use cupti_sys::entry_points::{Action, Allocation, Role};
use launchtrace_format::{DelayCause, MAX_SYMBOL, Record, TroubleKind, WaitCause, Work, clip};

use super::call::Call;
use super::resources::resource;
use super::{Cuda, During, Inside};
use crate::process::{self, Process};
use crate::{c_text, guarded, now, thread};

pub unsafe extern "C" fn callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    guarded(|| {
        let process = process::current()?;
        let cuda = process.cuda.get()?;
        // SAFETY: the domain says what `data` is.
        unsafe {
            if domain == cupti::DOMAIN_DRIVER {
                driver_call(process, cuda, id, data.cast::<CallbackData>().as_ref()?)
            } else {
                event(process, cuda, domain, id, data)
            }
        }
    });
}

/// # Safety
/// `data` must be CUPTI's, for the callback `id` of this domain.
#[inline(never)]
unsafe fn event(
    process: &Process,
    cuda: &Cuda,
    domain: u32,
    id: u32,
    data: *const c_void,
) -> Option<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        match domain {
            cupti::DOMAIN_RESOURCE => {
                resource(process, cuda, id, data.cast::<ResourceData>().as_ref())
            }
            cupti::DOMAIN_STATE => fatal_error(process, cuda, data.cast::<StateData>().as_ref()?),
            _ => None,
        }
    }
}

/// CUPTI shuts itself down after this.
///
/// # Safety
/// `state` must be CUPTI's.
unsafe fn fatal_error(process: &Process, cuda: &Cuda, state: &StateData) -> Option<()> {
    cuda.has_failed.store(true, Ordering::Relaxed);
    // SAFETY: the message is null or lasts for the call.
    let said = unsafe { c_text(state.message) }.escape_ascii();
    let message = format!(
        "tracing stopped: CUPTI had fatal error {}: {said}",
        state.result
    );
    process.trouble(TroubleKind::TracerFailed, &message);
    Some(())
}

/// # Safety
/// `data` must be CUPTI's, for the driver callback `id`.
#[inline]
unsafe fn driver_call(
    process: &'static Process,
    cuda: &'static Cuda,
    id: u32,
    data: &CallbackData,
) -> Option<()> {
    let entry = cuda.entry_points.get(id as usize)?.as_ref()?;
    thread::within(process, |thread| {
        let mut call = Call {
            cuda,
            thread,
            data,
            entry,
            returned: 0,
            duration: 0,
        };
        // Launches come by the million, and take a path with nothing that other calls need.
        let is_launch = matches!(entry.action, Action::Launch { .. } | Action::LaunchEx);
        match (data.site == cupti::SITE_ENTER, is_launch) {
            (true, true) => {
                call.enter(Inside::Submission);
                call.start_clock()
            }
            (true, false) => call.enter_other(),
            (false, true) => call.exit(Call::launched),
            (false, false) => call.exit_other(),
        }
    })
}

impl Call<'_> {
    #[inline(always)]
    fn start_clock(&self) {
        // SAFETY: CUPTI keeps this word for us from a call's entry to its exit.
        if let Some(entered) = unsafe { self.data.scratch.as_mut() } {
            *entered = now();
        }
    }

    #[inline(always)]
    fn stop_clock(&mut self) {
        self.returned = now();
        // SAFETY: as above.
        if let Some(&entered @ 1..) = unsafe { self.data.scratch.as_ref() } {
            self.duration = self.returned.saturating_sub(entered);
        }
    }

    #[inline(always)]
    fn result(&self) -> u32 {
        // SAFETY: at the exit site this points to the call's result.
        unsafe { self.data.result.as_ref() }.copied().unwrap_or(0)
    }

    #[inline(always)]
    fn enter(&mut self, inside: Inside) {
        self.thread.notice();
        let (process, state) = (self.thread.process, &mut self.thread.cuda);
        (state.in_call, state.during) = (
            true,
            During {
                inside,
                ..During::default()
            },
        );
        state.polling_since = None;
        if process.chooses_launches {
            self.choose();
        }
    }

    /// Decides whether the call's work is measured, and whether it is timed.
    #[inline(never)]
    fn choose(&mut self) {
        let (process, sighting) = (self.thread.process, self.sight_launch());
        if let Some(counters) = &self.cuda.counters {
            self.enter_counted(counters, sighting);
        }
        if let (Some(sampling), Some(sightings)) = (&self.cuda.sampling, &process.sightings) {
            self.enter_sampled(sampling, sightings, sighting.as_ref());
        }
    }

    #[inline(never)]
    fn enter_other(&mut self) {
        let inside = match self.entry.action {
            // A query may come from within another call, whose state it must leave alone.
            Action::Query => return self.start_clock(),
            Action::Memset { .. } | Action::Copy(_) => Inside::Submission,
            Action::Instantiate | Action::ExecUpdate | Action::ExecNodeUpdate(_) => {
                self.enter_graph_change()
            }
            Action::GraphLaunch => Inside::GraphLaunch,
            _ => Inside::Nothing,
        };
        let polling_since = self
            .thread
            .cuda
            .polling_since
            .filter(|_| self.entry.action == Action::Poll);
        let will_wait = self.will_wait();
        let transfer = match self.entry.action {
            Action::Memset { element, .. } => Some(self.given_memset(element)),
            Action::Copy(how) => self.given_copy(how),
            _ => None,
        };
        self.enter(inside);
        let state = &mut self.thread.cuda;
        (state.polling_since, state.during.will_wait) = (polling_since, will_wait);
        state.during.transfer = transfer;
        if let Action::Allocate(Allocation::Pooled { .. }) = self.entry.action {
            self.watch_pool();
        }
        if matches!(inside, Inside::Submission | Inside::GraphLaunch) {
            self.enter_transfers();
        }
        self.start_clock();
    }

    #[inline(always)]
    fn exit(&mut self, succeeded: impl FnOnce(&mut Self)) {
        let result = self.result();
        if let Some(counters) = &self.cuda.counters {
            self.leave_counted(counters, result);
        }
        self.stop_clock();
        if result == 0 {
            succeeded(self)
        } else {
            self.failed(result)
        }
        self.leave_sampled();
        let state = &mut self.thread.cuda;
        (state.in_call, state.during.inside) = (false, Inside::Nothing);
        let is_load = matches!(self.entry.action, Action::LoadModule | Action::LoadCode);
        if state.during.loaded.take().is_some() && !is_load {
            self.delay(DelayCause::LazyLoad, self.duration, 0);
        }
    }

    #[inline(never)]
    fn exit_other(&mut self) {
        if self.entry.action != Action::Query {
            self.count_captures(self.result());
            self.exit(Call::succeeded);
            self.leave_transfers();
        } else if self.result() == 0 {
            self.stop_clock();
            self.succeeded();
        }
    }

    #[inline(always)]
    fn launched(&mut self) {
        match self.entry.action {
            Action::Launch { cooperative } => self.launch(cooperative),
            _ => self.launch_ex(),
        }
    }

    #[inline(never)]
    fn succeeded(&mut self) {
        let exec = |call: &Self| call.word(Role::Exec) as u64;
        let event = |call: &Self| call.word(Role::Event) as u64;
        match self.entry.action {
            // These take their own path, to `launched`.
            Action::Launch { .. } | Action::LaunchEx => {}
            Action::LaunchMultiDevice => self.launch_multi_device(),
            Action::Memset { .. } | Action::Copy(_) => match self.thread.cuda.during.transfer {
                // The driver submits nothing for an empty memset or copy.
                Some(Work::Nothing) => {}
                Some(work @ Work::Memset { .. }) => self.memset(work),
                Some(work) => self.submit(work, self.stream_argument()),
                None => self.unreadable(),
            },
            Action::Undescribed => self.unreadable(),
            Action::Unknown => {
                self.unknown(format_args!("{}", self.function_name().escape_ascii()))
            }

            Action::StreamSynchronize => {
                let stream = self.stream(self.stream_argument()).id;
                self.wait(WaitCause::Stream, stream.into());
            }
            Action::EventSynchronize => self.wait(WaitCause::Event, event(self)),
            Action::ContextSynchronize => self.wait_for_context(WaitCause::Context),
            Action::GivenContextSynchronize => {
                let context = self.context_id(self.word(Role::Context));
                self.wait(WaitCause::Context, context.into())
            }
            Action::Allocate(how) => self.allocated(how),
            Action::Prefetch { .. } => self.prefetched(),
            Action::LoadCode => self.loaded(),
            Action::Free if !self.thread.cuda.during.will_wait => self.freed(),
            Action::Release => self.freed(),
            Action::SetLimit if self.thread.cuda.during.will_wait => {
                self.wait_for_context(WaitCause::Reconfigure)
            }
            Action::Free | Action::FreeArray => {
                self.freed();
                self.wait_for_context(WaitCause::Free);
            }
            Action::Unmap { .. } => {
                self.freed();
                self.wait_for_context(WaitCause::Unmap);
            }
            Action::LoadModule => {
                self.bind_cubin(self.made());
                self.loaded();
                self.wait_for_context(WaitCause::Module);
            }
            Action::UnloadModule | Action::UnloadLibrary | Action::DestroyContext => {
                self.torn_down()
            }
            Action::CreateGreenContext => {
                self.cuda.has_green_contexts.store(true, Ordering::Relaxed);
                self.cuda.kernel_epoch.advance();
                self.cuda.stream_epoch.advance();
                self.wait_for_context(WaitCause::Reconfigure);
            }
            Action::Poll => self.poll_ended(),
            Action::HostFunction => self.stream_delay(DelayCause::HostFunction),
            Action::WaitValue => self.stream_delay(DelayCause::WaitValue),
            Action::MemoryOperations => self.memory_operations(),

            // A captured event orders nothing now. Its graph has an edge for it.
            Action::EventRecord { .. } | Action::StreamWaitEvent { .. }
                if self.is_captured(self.stream_argument()) => {}
            Action::EventRecord { .. } => {
                let (event, stream) = (event(self), self.stream(self.stream_argument()).id);
                self.write(&Record::EventRecorded {
                    event,
                    stream,
                    duration: self.duration,
                });
            }
            Action::StreamWaitEvent { .. } => {
                let (event, stream) = (event(self), self.stream(self.stream_argument()).id);
                self.write(&Record::EventAwaited {
                    event,
                    stream,
                    duration: self.duration,
                });
            }
            Action::ContextEventRecord { .. } => self.write(&Record::ContextEventRecorded {
                event: event(self),
                context: self.ordered_context(),
            }),
            Action::ContextWaitEvent { .. } => self.write(&Record::ContextEventAwaited {
                event: event(self),
                context: self.ordered_context(),
            }),
            Action::Profiler { on } => self.write(&Record::Profiler { on }),
            Action::StreamCreate => self.stream_created(),

            Action::BeginCapture | Action::BeginRecapture => {
                let is_again = self.entry.action == Action::BeginRecapture;
                self.cuda
                    .has_recaptured
                    .fetch_or(is_again, Ordering::Relaxed);
                let (stack, duration) = (self.thread.stack(), self.duration);
                self.write(&Record::CaptureBegan { stack, duration });
            }
            Action::EndCapture => self.write(&Record::CaptureEnded {
                result: 0,
                stack: 0,
                duration: self.duration,
            }),
            Action::Instantiate => self.instantiated(),
            Action::ExecUpdate => self.updated(),
            Action::ExecNodeUpdate(form) => self.node_updated(form),
            Action::NodeSetEnabled => self.node_enabled(),
            Action::ExecDestroy => self.exec_destroyed(),
            Action::GraphLaunch => {
                let (stream, stack) = (self.stream(self.stream_argument()).id, self.thread.stack());
                let (exec, duration) = (exec(self), self.duration);
                self.write_correlated(&Record::GraphLaunched {
                    exec,
                    stream,
                    stack,
                    duration,
                });
            }
            Action::AddNode { .. } => self.node_added(),

            Action::LibraryModule => self.bind_cubin(self.made()),
            Action::KernelFunction => self.bind_cubin_of_function(self.made()),
            Action::SetFunctionAttribute | Action::SetKernelAttribute => {
                self.attribute_set(self.half_word(Role::Choice))
            }
            Action::SetCachePreference | Action::SetContextCachePreference => {
                self.cache_preference_set()
            }
            Action::Query => self.write(&Record::Query {
                duration: self.duration,
            }),
            Action::SetLimit | Action::MayLoad | Action::Background => {}
        }
    }

    /// The context of a context-wide event. A green context's streams count as its parent's.
    fn ordered_context(&self) -> u32 {
        self.context_id(self.optional_word(Role::Context).unwrap_or(0))
    }

    fn attribute_set(&self, attribute: u32) {
        // Some libraries raise the limit on dynamic shared memory before every launch. That changes
        // nothing that is recorded, and must not empty the caches.
        if (driver::FUNCTION_CARVEOUT..=driver::FUNCTION_CLUSTER_Z).contains(&attribute) {
            self.cuda.kernel_epoch.advance();
        }
    }

    #[cold]
    fn failed(&mut self, result: u32) {
        use Allocation::*;
        let takes_gpu_memory = matches!(
            self.entry.action,
            Action::Allocate(Plain | Pitched | Pooled { .. } | Virtual)
        );
        if takes_gpu_memory && result == driver::ERROR_OUT_OF_MEMORY {
            self.explain_lack_of_memory();
        }
        let symbol = match self.entry.action {
            Action::Poll if result == driver::ERROR_NOT_READY => return self.poll_continues(),
            // Libraries try these and fall back, and no work is lost if one is refused.
            Action::LoadModule
            | Action::UnloadModule
            | Action::UnloadLibrary
            | Action::LibraryModule
            | Action::KernelFunction
            | Action::MayLoad
            | Action::LoadCode
            | Action::Unmap { .. }
            | Action::SetLimit
            | Action::DestroyContext
                if !driver::BREAKS_CAPTURE.contains(&result) =>
            {
                return;
            }
            _ if [driver::ERROR_NOT_READY, driver::ERROR_DEINITIALIZED].contains(&result) => return,
            // Allocators try again when they are refused, and the rest give the GPU no step.
            Action::Allocate(Pooled { .. } | Virtual | Registered | Array | MipmappedArray)
            | Action::Release
            | Action::Prefetch { .. }
            | Action::Profiler { .. }
            | Action::Background => {
                return;
            }
            Action::EndCapture => {
                let stack = self.thread.stack();
                return self.write(&Record::CaptureEnded {
                    result,
                    stack,
                    duration: self.duration,
                });
            }
            Action::Launch { .. } | Action::LaunchEx => {
                // SAFETY: for a launch, CUPTI gives the kernel's name or null.
                clip(unsafe { c_text(self.data.symbol) }, MAX_SYMBOL)
            }
            _ => &[],
        };
        let stack = self.thread.stack();
        self.write(&Record::Failed {
            function: self.function_name(),
            result,
            symbol,
            stack,
        });
    }
}
