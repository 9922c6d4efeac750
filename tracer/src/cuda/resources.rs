//! What the tracer does when a context, a stream, a module or a graph node comes or goes.

use cupti_sys::cupti::{self, GraphData, ModuleData, ResourceData};
use launchtrace_format::Record;

use super::cubins::{self, CubinId};
use super::execs::Pair;
use super::{Cuda, Inside, device_launch};
use crate::process::Process;
use crate::thread::{self, Thread};
use crate::{c_list, lock};

/// # Safety
/// `data` must be CUPTI's, for the resource callback `id`.
#[inline(never)]
pub unsafe fn resource(
    process: &Process,
    cuda: &Cuda,
    id: u32,
    data: Option<&ResourceData>,
) -> Option<()> {
    match id {
        cupti::CONTEXT_DESTROYING => {
            cuda.kernel_epoch.advance();
            cuda.stream_epoch.advance();
            lock(&cuda.graph_memory).clear();
            if let Some(counters) = &cuda.counters {
                counters.forget_context(data?.context);
            }
            let destroyed = cuda.context_id(data?.context);
            thread::with(|thread| thread.cuda.during.destroyed = destroyed);
        }
        cupti::MODULE_UNLOADING => {
            cuda.kernel_epoch.advance();
            thread::with(|thread| thread.cuda.during.unloaded = true);
            // SAFETY: a module event's descriptor is module data.
            let module = unsafe { data?.descriptor.cast::<ModuleData>().as_ref() }?;
            let id = CubinId {
                module: module.id,
                context: data?.context,
            };
            lock(&cuda.cubins).remove(id);
        }
        cupti::STREAM_DESTROYING => {
            cuda.stream_epoch.advance();
            lock(&cuda.streams).remove(&data?.stream);
        }
        cupti::MODULE_LOADED => {
            // SAFETY: a module event's descriptor is module data, whose image lasts for the call.
            let (module, image) = unsafe {
                let module = data?.descriptor.cast::<ModuleData>().as_ref()?;
                (module.id, c_list(module.cubin, module.cubin_size))
            };
            let (id, kernels) = (
                CubinId {
                    module,
                    context: data?.context,
                },
                cubins::kernels(image),
            );
            lock(&cuda.cubins).add(id, kernels.unwrap_or_default());
            thread::with(|thread| {
                thread.cuda.during.loaded = Some(id);
                if !thread.cuda.in_call {
                    let stack = thread.stack();
                    thread.note(&Record::Loaded { stack, duration: 0 });
                }
            });
            for targets in [device_launch::KERNEL_LAUNCH, device_launch::GRAPH_WORK] {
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
    match (id, thread.cuda.during.inside) {
        (cupti::NODE_CREATED, Inside::Submission) => thread.cuda.during.captured = node(),
        (cupti::NODE_CREATED, Inside::Nothing) => {
            thread.cuda.during.added_node = true;
            thread.note(&Record::NodeAdded { node: node() });
        }
        (cupti::NODE_UPDATED, Inside::Patch) => {
            thread.cuda.pairs.push(Pair {
                source: graph.node,
                instance: graph.original_node,
            });
        }
        (cupti::NODE_CLONED, Inside::Instantiation | Inside::Patch) => {
            thread.cuda.pairs.push(Pair {
                source: graph.original_node,
                instance: graph.node,
            });
            thread.note(&Record::NodeInstantiated {
                node: node(),
                source: original(),
            });
        }
        (cupti::NODE_CLONED, _) => thread.note(&Record::NodeCloned {
            node: node(),
            original: original(),
        }),
        // A recapture changes a node of a graph that is not executable yet.
        (cupti::NODE_UPDATED, Inside::Submission) => {}
        // Here the executable graph's node is the one that CUPTI calls the original.
        (cupti::NODE_UPDATED, _) => thread.note(&Record::NodeInstantiated {
            node: original(),
            source: node(),
        }),
        _ => {}
    }
}
