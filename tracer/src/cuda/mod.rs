//! Everything that the tracer does once CUDA has started.

mod activity;
mod bodies;
mod cache;
mod call;
mod call_graph;
mod callbacks;
mod clock;
mod copies;
mod counters;
mod cubins;
mod dependency_wait;
mod device_launch;
mod execs;
mod gate;
mod graphs;
mod kernels;
mod launches;
mod memory;
mod nodes;
mod resources;
mod sampling;
mod start;
mod streams;
mod switch;
mod transfers;
mod usage;
mod waits;
mod worker;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use cupti_sys::Handle;
use cupti_sys::cupti::Cupti;
use cupti_sys::driver::{Driver, Queries};
use cupti_sys::entry_points::EntryPoint;
use launchtrace_format::{NodeId, Work};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::locks::Mutex;
use cache::{Cache, Epoch, HandleCache};
pub use counters::Filter;
pub use start::start;

pub struct Cuda {
    driver: Driver,
    queries: Queries,
    cupti: Cupti,
    cupti_version: u32,
    subscriber: Handle,
    /// By callback id.
    entry_points: Vec<Option<EntryPoint>>,
    kernel_epoch: Epoch,
    stream_epoch: Epoch,
    /// The loader's generation when the loaded modules were last journalled.
    modules_seen: AtomicU64,
    /// The streams that the program created.
    streams: Mutex<FxHashMap<Handle, streams::Created>>,
    /// The addresses that the allocation nodes of graphs give out.
    graph_memory: Mutex<FxHashSet<usize>>,
    cubins: Mutex<cubins::Cubins>,
    cache_preferences: Mutex<kernels::CachePreferences>,
    /// From here on, the context of a callback may be only the parent of the current one.
    has_green_contexts: AtomicBool,
    /// From here on, work may be captured without a new node to show for it.
    has_recaptured: AtomicBool,
    /// CUPTI has reported a fatal error, and shut itself down.
    has_failed: AtomicBool,
    bodies: bodies::Bodies,
    /// Older drivers cannot be asked for a conditional node's bodies later.
    conditionals: Mutex<FxHashMap<NodeId, graphs::Conditional>>,
    gpu_lane: Mutex<activity::GpuLane>,
    switch: switch::Switch,
    transfers: transfers::Transfers,
    open_captures: AtomicU32,
    execs: Mutex<execs::Execs>,
    counters: Option<counters::Counters>,
    sampling: Option<sampling::Sampling>,
}

/// One thread's caches, and what it knows of the driver call that it is in.
#[derive(Default)]
pub struct ThreadState {
    kernels: HandleCache<kernels::Key, u32, 64>,
    streams: HandleCache<streams::Key, streams::Resolved, 8>,
    pub in_call: bool,
    /// When the thread first found work not done, if it has only asked again since.
    pub polling_since: Option<u64>,
    /// How many more allocations from a pool are watched, since the thread last waited.
    watched_allocations: u8,
    during: During,
    /// The nodes that CUPTI has paired in the present instantiation or update.
    pairs: Vec<execs::Pair>,
    counters: counters::ThreadCounters,
    sampling: sampling::ThreadSampling,
}

/// What has been learnt since the present driver call began.
#[derive(Default)]
struct During {
    inside: Inside,
    /// The node that the call made, if it was captured.
    captured: NodeId,
    /// Whether it made a node of some other kind.
    added_node: bool,
    /// Whether the graph that it describes has a conditional node.
    met_conditional: bool,
    loaded: Option<cubins::CubinId>,
    unloaded: bool,
    /// The id of a context that the call destroyed.
    destroyed: Option<u32>,
    /// The state before the call says that it will wait for the GPU.
    will_wait: bool,
    /// The pool that the call allocates from, and its size before, if it is watched.
    pool: Option<(Handle, u64)>,
    /// The memset or copy that the call was given. An empty one is [`Work::Nothing`].
    transfer: Option<Work>,
    /// Whether the call keeps the records of memsets on, and those of copies.
    holds_transfers: [bool; 2],
}

/// What a graph node that appears now is part of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Inside {
    #[default]
    Nothing,
    Submission,
    Instantiation,
    /// An update that may be journalled as a patch.
    Patch,
    GraphLaunch,
}

/// What a driver or CUPTI function writes through its pointer, if it succeeds.
#[inline]
fn ask<T: Default>(function: impl FnOnce(&mut T) -> u32) -> Option<T> {
    let mut answer = T::default();
    (function(&mut answer) == 0).then_some(answer)
}

/// The same, for a function that an older library lacks.
macro_rules! ask_optional {
    ($function:expr, |$answer:ident| ($($argument:expr),*)) => {
        $function.and_then(|get| $crate::cuda::ask(|$answer| get($($argument),*)))
    };
}
use ask_optional;

impl Cuda {
    fn node_id(&self, node: Handle) -> NodeId {
        // SAFETY: `node` is a live node of the program's.
        let id = (node != 0).then(|| ask(|id| unsafe { (self.cupti.node_id)(node, id) }));
        id.flatten().unwrap_or(0).into()
    }

    fn context_id(&self, context: Handle) -> Option<u32> {
        // SAFETY: CUPTI checks the context.
        ask(|id| unsafe { (self.cupti.context_id)(context, id) })
    }

    fn device_attribute(&self, device: u32, which: u32) -> Option<u32> {
        // SAFETY: the driver checks the ordinal.
        ask(|value| unsafe { (self.driver.device_attribute)(value, which, device as i32) })
            .map(|value| value as u32)
    }

    fn device_of(&self, context: Handle) -> u32 {
        // SAFETY: CUPTI checks the context.
        ask(|id| unsafe { (self.cupti.device_id)(context, id) }).unwrap_or(0)
    }
}
