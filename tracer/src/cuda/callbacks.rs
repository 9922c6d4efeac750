//! CUPTI's one callback, and the record that each driver call or resource event becomes.

use std::ffi::c_void;

use cupti_sys::cupti::{self, CallbackData, GraphData, ModuleData, ResourceData};
use cupti_sys::driver::{self, SetFunctionAttribute};
use cupti_sys::entry_points::{Action, Arg};
use launchtrace_format::{GraphChange, MAX_SYMBOL, NodeId, Record, WaitCause, Work, clip};

use super::call::Call;
use super::{Cuda, Inside, device_launch};
use crate::process::{self, Process};
use crate::thread::{self, Thread};
use crate::{c_list, c_text, guarded, lock, now};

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
                _ => None,
            }
        }
    });
}

/// # Safety
/// `data` must be CUPTI's, for the driver callback `id`.
#[inline]
unsafe fn driver_call(cuda: &'static Cuda, id: u32, data: &CallbackData) -> Option<()> {
    let entry = cuda.entry_points.get(id as usize)?.as_ref()?;
    thread::with(|thread| {
        // SAFETY: CUPTI keeps this word for us from a call's entry to its exit.
        let entered = unsafe { data.scratch.as_mut() };
        if data.site == cupti::SITE_ENTER {
            enter(thread, entry.action);
            if let Some(entered) = entered {
                *entered = now();
            }
            return;
        }
        let returned = now();
        let duration = entered
            .filter(|entered| **entered != 0)
            .map_or(0, |entered| returned.saturating_sub(*entered));
        let mut call = Call {
            cuda,
            thread,
            data,
            entry,
            returned,
            duration,
        };
        // SAFETY: at the exit site this points to the call's result.
        match unsafe { data.result.as_ref() }.copied().unwrap_or(0) {
            0 => call.succeeded(),
            result => call.failed(result),
        }
        if entry.action != Action::Query {
            thread.cuda.inside = Inside::Nothing;
        }
    })
}

#[inline]
fn enter(thread: &mut Thread, action: Action) {
    thread.cuda.inside = match action {
        Action::Launch { .. } | Action::LaunchEx | Action::Memset { .. } | Action::Copy(_) => {
            Inside::Submission
        }
        Action::Instantiate | Action::ExecUpdate | Action::ExecNodeUpdate(_) => {
            Inside::Instantiation
        }
        Action::GraphLaunch => Inside::GraphLaunch,
        _ => return,
    };
    thread.cuda.captured = NodeId::default();
}

impl Call<'_> {
    #[inline]
    fn succeeded(&mut self) {
        let first = |call: &Self| call.word(Arg(0)) as u64;
        match self.entry.action {
            Action::Launch { cooperative } => self.launch(cooperative),
            Action::LaunchEx => self.launch_ex(),
            Action::LaunchMultiDevice => self.launch_multi_device(),
            Action::Memset {
                element,
                width,
                height,
            } => {
                let bytes =
                    element * self.word(width) * height.map_or(1, |height| self.word(height));
                // The driver submits nothing for an empty memset.
                if bytes > 0 {
                    self.submit(
                        Work::Memset {
                            bytes: bytes as u64,
                        },
                        self.stream_argument(),
                    );
                }
            }
            Action::Copy(how) => self.copy(how),
            Action::Undescribed => self.unreadable(),

            Action::StreamSynchronize => {
                let stream = self.stream(self.stream_argument());
                self.wait(WaitCause::Stream, stream.into());
            }
            Action::EventSynchronize => self.wait(WaitCause::Event, first(self)),
            Action::ContextSynchronize => {
                self.wait(WaitCause::Context, self.data.context_id.into())
            }
            Action::GivenContextSynchronize => {
                let context = self.context_id(self.word(Arg(0)));
                self.wait(WaitCause::Context, context.into())
            }
            Action::Free if first(self) != 0 => {
                self.wait(WaitCause::Free, self.data.context_id.into())
            }
            Action::EventRecord { event } => {
                let stream = self.stream(self.stream_argument());
                self.write(&Record::EventRecorded {
                    event: self.word(event) as u64,
                    stream,
                });
            }
            Action::StreamWaitEvent { event } => {
                let stream = self.stream(self.stream_argument());
                self.write(&Record::EventAwaited {
                    event: self.word(event) as u64,
                    stream,
                });
            }
            Action::StreamCreate => self.stream_created(),

            Action::BeginCapture => self.write(&Record::CaptureBegan),
            Action::EndCapture => self.write(&Record::CaptureEnded { result: 0 }),
            Action::Instantiate => self.graph_ready(GraphChange::Instantiated),
            Action::ExecUpdate => self.graph_ready(GraphChange::Updated),
            Action::ExecNodeUpdate(form) => self.node_updated(form),
            Action::NodeSetEnabled => {
                let (node, enabled) = (
                    self.cuda.node_id(self.word(Arg(1))),
                    self.half_word(Arg(2)) != 0,
                );
                self.write(&Record::NodeEnabled {
                    exec: first(self),
                    node,
                    enabled,
                });
            }
            Action::ExecDestroy => self.write(&Record::GraphDestroyed { exec: first(self) }),
            Action::GraphLaunch => {
                let (stream, stack) = (self.stream(self.stream_argument()), self.thread.stack());
                let (exec, duration) = (first(self), self.duration);
                self.write_correlated(&Record::GraphLaunched {
                    exec,
                    stream,
                    stack,
                    duration,
                });
            }
            Action::AddNode { params } => self.node_added(params),

            Action::SetFunctionAttribute => {
                // SAFETY: that is this entry point's parameter struct.
                self.attribute_set(
                    unsafe { &*self.data.params.cast::<SetFunctionAttribute>() }.attribute,
                );
            }
            Action::SetKernelAttribute => self.attribute_set(self.half_word(Arg(0))),
            Action::Query => self.write(&Record::Query {
                duration: self.duration,
            }),
            Action::Free | Action::Fallible => {}
        }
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
            _ if [driver::ERROR_NOT_READY, driver::ERROR_DEINITIALIZED].contains(&result) => return,
            Action::Query => return,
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

/// # Safety
/// `data` must be CUPTI's, for the resource callback `id`.
unsafe fn resource(
    process: &Process,
    cuda: &Cuda,
    id: u32,
    data: Option<&ResourceData>,
) -> Option<()> {
    match id {
        cupti::CONTEXT_DESTROYING => {
            cuda.kernel_epoch.advance();
            cuda.stream_epoch.advance();
        }
        cupti::MODULE_UNLOADING => cuda.kernel_epoch.advance(),
        cupti::STREAM_DESTROYING => {
            cuda.stream_epoch.advance();
            lock(&cuda.blocking_streams).remove(&data?.stream);
        }
        cupti::MODULE_LOADED => {
            // SAFETY: a module event's descriptor is module data, whose image lasts for the call.
            let image = unsafe {
                let module = data?.descriptor.cast::<ModuleData>().as_ref()?;
                c_list(module.cubin, module.cubin_size)
            };
            for targets in [device_launch::KERNEL_LAUNCH, device_launch::GRAPH_LAUNCH] {
                for symbol in device_launch::launchers(image, targets)
                    .into_iter()
                    .flatten()
                {
                    lock(&process.definitions)
                        .device_launcher(symbol, targets == device_launch::KERNEL_LAUNCH);
                }
            }
        }
        cupti::NODE_CREATED | cupti::NODE_CLONED | cupti::NODE_UPDATED => {
            // SAFETY: a graph event's descriptor is graph data.
            let graph = unsafe { data?.descriptor.cast::<GraphData>().as_ref() }?;
            thread::with(|thread| node_event(cuda, thread, id, graph));
        }
        _ => {}
    }
    Some(())
}

fn node_event(cuda: &Cuda, thread: &mut Thread, id: u32, graph: &GraphData) {
    let (node, original) = (
        || cuda.node_id(graph.node),
        || cuda.node_id(graph.original_node),
    );
    match (id, thread.cuda.inside) {
        (cupti::NODE_CREATED, Inside::Submission) => thread.cuda.captured = node(),
        (cupti::NODE_CREATED, Inside::Nothing) => {
            thread.note(&Record::NodeAdded { node: node() });
        }
        (cupti::NODE_CLONED, Inside::Instantiation) => {
            thread.note(&Record::NodeInstantiated {
                node: node(),
                source: original(),
            });
        }
        (cupti::NODE_CLONED, _) => thread.note(&Record::NodeCloned {
            node: node(),
            original: original(),
        }),
        // Here the executable graph's node is the one that CUPTI calls the original.
        (cupti::NODE_UPDATED, _) => thread.note(&Record::NodeInstantiated {
            node: original(),
            source: node(),
        }),
        _ => {}
    }
}
