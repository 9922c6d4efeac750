//! CUPTI's one callback, and the record that each driver call becomes.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use cupti_sys::cupti::{self, CallbackData, ResourceData, StateData};
use cupti_sys::driver;
use cupti_sys::entry_points::{Action, Role};
use launchtrace_format::{
    DelayCause, GraphChange, MAX_SYMBOL, Record, TroubleKind, WaitCause, clip,
};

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
            match domain {
                cupti::DOMAIN_DRIVER => {
                    driver_call(cuda, id, data.cast::<CallbackData>().as_ref()?)
                }
                cupti::DOMAIN_RESOURCE => {
                    resource(process, cuda, id, data.cast::<ResourceData>().as_ref())
                }
                cupti::DOMAIN_STATE => {
                    fatal_error(process, cuda, data.cast::<StateData>().as_ref()?)
                }
                _ => None,
            }
        }
    });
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
unsafe fn driver_call(cuda: &'static Cuda, id: u32, data: &CallbackData) -> Option<()> {
    let entry = cuda.entry_points.get(id as usize)?.as_ref()?;
    thread::with(|thread| {
        // SAFETY: CUPTI keeps this word for us from a call's entry to its exit.
        let entered = unsafe { data.scratch.as_mut() };
        let mut call = Call {
            cuda,
            thread,
            data,
            entry,
            returned: 0,
            duration: 0,
        };
        // A query may come from within another call, whose state it must leave alone.
        let is_query = entry.action == Action::Query;
        if data.site == cupti::SITE_ENTER {
            if !is_query {
                call.enter();
            }
            if let Some(entered) = entered {
                *entered = now();
            }
            return;
        }
        call.returned = now();
        call.duration = entered
            .filter(|entered| **entered != 0)
            .map_or(0, |entered| call.returned.saturating_sub(*entered));
        // SAFETY: at the exit site this points to the call's result.
        match unsafe { data.result.as_ref() }.copied().unwrap_or(0) {
            0 => call.succeeded(),
            result => call.failed(result),
        }
        if !is_query {
            call.leave();
        }
    })
}

impl Call<'_> {
    #[inline]
    fn enter(&mut self) {
        self.thread.notice();
        let action = self.entry.action;
        let inside = match action {
            Action::Launch { .. } | Action::LaunchEx | Action::Memset { .. } | Action::Copy(_) => {
                Inside::Submission
            }
            Action::Instantiate | Action::ExecUpdate | Action::ExecNodeUpdate(_) => {
                Inside::Instantiation
            }
            Action::GraphLaunch => Inside::GraphLaunch,
            _ => Inside::Nothing,
        };
        if action == Action::Instantiate {
            self.cuda.settle_body_limit(self.thread.process);
        }
        let (will_wait, state) = (self.will_wait(), &mut self.thread.cuda);
        state.in_call = true;
        state.during = During {
            inside,
            will_wait,
            ..During::default()
        };
        if action != Action::Poll {
            state.polling_since = None;
        }
    }

    #[inline]
    fn leave(&mut self) {
        self.thread.cuda.in_call = false;
        let during = std::mem::take(&mut self.thread.cuda.during);
        if during.loaded.is_some() && self.entry.action != Action::LoadModule {
            self.delay(DelayCause::LazyLoad, self.duration);
        }
    }

    #[inline]
    fn succeeded(&mut self) {
        let exec = |call: &Self| call.word(Role::Exec) as u64;
        let event = |call: &Self| call.word(Role::Event) as u64;
        match self.entry.action {
            Action::Launch { cooperative } => self.launch(cooperative),
            Action::LaunchEx => self.launch_ex(),
            Action::LaunchMultiDevice => self.launch_multi_device(),
            Action::Memset { element, .. } => self.memset(element),
            Action::Copy(how) => self.copy(how),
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
            Action::Free if self.thread.cuda.during.will_wait => {
                self.wait_for_context(WaitCause::Free)
            }
            Action::SetLimit if self.thread.cuda.during.will_wait => {
                self.wait_for_context(WaitCause::Reconfigure)
            }
            Action::FreeArray => self.wait_for_context(WaitCause::Free),
            Action::Unmap => self.wait_for_context(WaitCause::Unmap),
            Action::LoadModule => {
                self.bind_cubin(self.made());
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

            Action::EventRecord { .. } => {
                let (event, stream) = (event(self), self.stream(self.stream_argument()).id);
                self.write(&Record::EventRecorded { event, stream });
            }
            Action::StreamWaitEvent { .. } => {
                let (event, stream) = (event(self), self.stream(self.stream_argument()).id);
                self.write(&Record::EventAwaited { event, stream });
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

            Action::BeginCapture => self.write(&Record::CaptureBegan),
            Action::BeginRecapture => {
                self.cuda.has_recaptured.store(true, Ordering::Relaxed);
                self.write(&Record::CaptureBegan);
            }
            Action::EndCapture => self.write(&Record::CaptureEnded { result: 0 }),
            Action::Instantiate => self.graph_ready(GraphChange::Instantiated),
            Action::ExecUpdate => self.graph_ready(GraphChange::Updated),
            Action::ExecNodeUpdate(form) => self.node_updated(form),
            Action::NodeSetEnabled => self.write(&Record::NodeEnabled {
                exec: exec(self),
                node: self.cuda.node_id(self.word(Role::Node)),
                enabled: self.half_word(Role::Choice) != 0,
            }),
            Action::ExecDestroy => self.write(&Record::GraphDestroyed { exec: exec(self) }),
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
            Action::Free | Action::SetLimit | Action::MayLoad | Action::Fallible => {}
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
        let symbol = match self.entry.action {
            Action::Poll if result == driver::ERROR_NOT_READY => return self.poll_continues(),
            // Libraries try these and fall back, and no work is lost if one is refused.
            Action::LoadModule
            | Action::UnloadModule
            | Action::UnloadLibrary
            | Action::LibraryModule
            | Action::KernelFunction
            | Action::MayLoad
            | Action::Unmap
            | Action::SetLimit
            | Action::DestroyContext
                if !driver::BREAKS_CAPTURE.contains(&result) =>
            {
                return;
            }
            _ if [driver::ERROR_NOT_READY, driver::ERROR_DEINITIALIZED].contains(&result) => return,
            Action::Query | Action::Profiler { .. } => return,
            Action::EndCapture => return self.write(&Record::CaptureEnded { result }),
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
