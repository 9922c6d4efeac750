//! Reads what one node of a graph does, from the driver or from the call that changes it.

use std::ptr;
use std::sync::atomic::Ordering;

use cupti_sys::Handle;
use cupti_sys::driver::{
    self, KernelNode, KernelNodeV2, Memcpy3d, MemcpyNode, MemsetNode, NodeParams,
};
use cupti_sys::entry_points::{NodeUpdate, Role};
use launchtrace_format::{DelayCause, Launch, MemoryKind, Record, Timing, TroubleKind, Work};

use super::call::Call;
use super::graphs::Conditional;
use super::{ask, ask_optional, launches, waits};
use crate::{c_list, lock};

pub struct Contents {
    pub work: Work,
    /// The graphs inside the node.
    pub inner: Vec<Handle>,
}

impl From<Work> for Contents {
    fn from(work: Work) -> Self {
        Contents {
            work,
            inner: Vec::new(),
        }
    }
}

fn memset(node: &MemsetNode) -> Work {
    Work::Memset {
        bytes: (node.element as usize * node.width * node.height.max(1)) as u64,
    }
}

impl Call<'_> {
    pub fn contents(&mut self, node: Handle) -> Option<Contents> {
        let driver = &self.cuda.driver;
        // SAFETY: the node is live, and is asked only for what its kind has.
        let work = unsafe {
            match ask(|kind| (driver.node_kind)(node, kind))? {
                driver::NODE_KERNEL => self.kernel_node(node, None)?,
                driver::NODE_MEMSET => memset(&ask(|params| (driver.memset_node)(node, params))?),
                driver::NODE_MEMCPY => self
                    .cuda
                    .transfer_3d(&ask(|params| (driver.memcpy_node)(node, params))?)
                    .node_work(),
                driver::NODE_CHILD => {
                    return Some(Contents {
                        work: Work::Child,
                        inner: vec![ask(|graph| (driver.child_graph)(node, graph))?],
                    });
                }
                driver::NODE_CONDITIONAL => {
                    self.thread.cuda.during.met_conditional = true;
                    let id = self.cuda.node_id(node);
                    let Conditional { condition, bodies } =
                        lock(&self.cuda.conditionals).get(&id)?.clone();
                    return Some(Contents {
                        work: Work::Conditional {
                            condition,
                            bodies: bodies.len() as u32,
                        },
                        inner: bodies,
                    });
                }
                driver::NODE_ALLOCATION => {
                    let params =
                        ask_optional!(self.cuda.queries.allocation_node, |params| (node, params));
                    if let Some(params) = params {
                        lock(&self.cuda.graph_memory).insert(params.address);
                        self.write(&Record::Allocated {
                            memory: MemoryKind::Pool,
                            bytes: params.bytes as u64,
                            address: params.address as u64,
                            node: self.cuda.node_id(node),
                            stack: 0,
                            duration: 0,
                            grew_pool: false,
                            stream: 0,
                        });
                    }
                    Work::Nothing
                }
                driver::NODE_HOST => self.delaying_node(node, DelayCause::HostFunction),
                driver::NODE_SEMAPHORE_WAIT => self.delaying_node(node, DelayCause::WaitValue),
                driver::NODE_MEMORY_OPERATIONS => {
                    match ask_optional!(self.cuda.queries.memory_operations_node, |params| (
                        node, params
                    )) {
                        Some(list)
                            if waits::waits_for_value(c_list(
                                list.operations,
                                list.count as usize,
                            )) =>
                        {
                            self.delaying_node(node, DelayCause::WaitValue)
                        }
                        _ => Work::Nothing,
                    }
                }
                kind => self.other_node(kind),
            }
        };
        Some(work.into())
    }

    fn delaying_node(&mut self, node: Handle, cause: DelayCause) -> Work {
        let node = self.cuda.node_id(node);
        self.write(&Record::Delay {
            cause,
            stack: 0,
            node,
            duration: 0,
            stream: 0,
        });
        Work::Nothing
    }

    /// The known kinds that are left order work or manage memory, and are no steps.
    fn other_node(&self, kind: u32) -> Work {
        if kind > driver::NODE_CONDITIONAL {
            self.unknown(format_args!("the graph node of type {kind}"));
        }
        Work::Nothing
    }

    /// What the call gives a node of an executable graph to do.
    pub fn new_contents(&mut self, form: NodeUpdate, node: Handle) -> Option<Contents> {
        let params = self.word(Role::Description);
        // SAFETY: `form`, or else the kind in the general struct, says what `params` points to.
        let work = unsafe {
            let (form, params) = match form {
                NodeUpdate::Any => {
                    let general = self.pointee::<NodeParams>(Role::Description)?;
                    let inner = general.params.as_ptr() as usize;
                    match general.kind {
                        driver::NODE_KERNEL => (NodeUpdate::KernelV2, inner),
                        driver::NODE_MEMSET => (NodeUpdate::Memset, inner),
                        driver::NODE_MEMCPY => (
                            NodeUpdate::Memcpy,
                            inner + std::mem::offset_of!(MemcpyNode, copy),
                        ),
                        driver::NODE_CHILD => (NodeUpdate::Child, general.params[0] as usize),
                        kind => return Some(self.other_node(kind).into()),
                    }
                }
                _ => (form, params),
            };
            match form {
                NodeUpdate::Kernel => {
                    let params = *(params as *const KernelNode).as_ref()?;
                    self.kernel_work(
                        node,
                        &KernelNodeV2 {
                            node: params,
                            kernel: 0,
                            context: 0,
                        },
                        None,
                    )
                }
                NodeUpdate::KernelV2 => {
                    self.kernel_work(node, (params as *const KernelNodeV2).as_ref()?, None)
                }
                NodeUpdate::Memset => memset((params as *const MemsetNode).as_ref()?),
                NodeUpdate::Memcpy => self
                    .cuda
                    .transfer_3d((params as *const Memcpy3d).as_ref()?)
                    .node_work(),
                NodeUpdate::Child => {
                    return Some(Contents {
                        work: Work::Child,
                        inner: vec![params],
                    });
                }
                NodeUpdate::Any => Work::Nothing,
            }
        };
        Some(work.into())
    }

    /// An update need not name the node's context, which it cannot change.
    fn node_context(&self, node: Handle, given: Handle) -> Handle {
        let may_be_green = given == 0 && self.cuda.has_green_contexts.load(Ordering::Relaxed);
        let get = self.cuda.driver.kernel_node_v2.filter(|_| may_be_green);
        // SAFETY: the node is a live kernel node.
        match unsafe { ask_optional!(get, |params| (node, params)) }
            .map_or(given, |params| params.context)
        {
            0 => self.data.context,
            context => context,
        }
    }

    /// Whether the launch is cooperative is asked only if it is not given.
    pub fn kernel_node(&mut self, node: Handle, cooperative: Option<bool>) -> Option<Work> {
        let driver = &self.cuda.driver;
        // SAFETY: the node is live, and the driver refuses one of another kind.
        let params = unsafe {
            match driver.kernel_node_v2 {
                Some(get) => ask(|params| get(node, params))?,
                None => KernelNodeV2 {
                    node: ask(|params| (driver.kernel_node)(node, params))?,
                    kernel: 0,
                    context: 0,
                },
            }
        };
        Some(self.kernel_work(node, &params, cooperative))
    }

    /// A kernel that launches kernels faults the GPU if it runs in a graph while CUPTI times kernels.
    /// Timing is given up for the rest of the process, before the graph can be launched.
    pub fn spare_parent_kernel(&self, work: Work) {
        let process = self.thread.process;
        if let Work::Kernel(launch) = work
            && process.timing != Timing::None
            && lock(&process.definitions).launches_kernels(launch.kernel)
        {
            self.cuda.stop_timing_kernels();
            let message =
                "kernel timing stopped: CUPTI cannot time a graph that uses dynamic parallelism";
            process.trouble(TroubleKind::RecordsDropped, message);
        }
    }

    fn kernel_work(
        &mut self,
        node: Handle,
        given: &KernelNodeV2,
        cooperative: Option<bool>,
    ) -> Work {
        let (params, context) = (&given.node, self.node_context(node, given.context));
        let handle = if params.function != 0 {
            params.function
        } else {
            given.kernel
        };
        let mut launch = Launch {
            kernel: self.kernel(handle, context, ptr::null()),
            grid: params.grid,
            block: params.block,
            shared_dynamic: params.shared,
            cooperative: cooperative.unwrap_or_default(),
            ..Launch::default()
        };
        let read = |launch: &mut Launch, id| {
            let get = self.cuda.driver.kernel_node_attribute;
            // SAFETY: the node is a live kernel node, and the value has an attribute's size.
            if let Some(value) = ask(|value| unsafe { get(node, id, value) }) {
                launches::apply_attribute(launch, id, &value);
            }
        };
        if cooperative.is_none() {
            read(&mut launch, driver::LAUNCH_COOPERATIVE);
        }
        read(&mut launch, driver::LAUNCH_CLUSTER);
        // Each query slows an update, so these are made only where the answer can matter.
        if launch.cluster.is_some() {
            read(&mut launch, driver::LAUNCH_PREFERRED_CLUSTER);
        }
        if launch.shared_dynamic > 0 {
            read(&mut launch, driver::LAUNCH_SHARED_MODE);
        }
        Work::Kernel(launch)
    }
}
