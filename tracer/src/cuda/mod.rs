//! Everything that the tracer does once CUDA has started.

mod activity;
mod call;
mod callbacks;
mod copies;
mod device_launch;
mod graphs;
mod kernels;
mod launches;
mod start;
mod streams;
mod worker;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cupti_sys::Handle;
use cupti_sys::cupti::Cupti;
use cupti_sys::driver::Driver;
use cupti_sys::entry_points::EntryPoint;
use launchtrace_format::NodeId;
use rustc_hash::FxHashMap;

pub use start::start;

pub struct Cuda {
    driver: Driver,
    cupti: Cupti,
    cupti_version: u32,
    subscriber: Handle,
    /// By callback id.
    entry_points: Vec<Option<EntryPoint>>,
    kernel_epoch: Epoch,
    stream_epoch: Epoch,
    /// The loader's generation when the loaded modules were last journalled.
    modules_seen: AtomicU64,
    /// Whether each stream that the program created is ordered against the legacy stream.
    blocking_streams: Mutex<FxHashMap<Handle, bool>>,
    /// Older drivers cannot be asked for a conditional node's bodies later.
    conditionals: Mutex<FxHashMap<NodeId, graphs::Conditional>>,
    gpu_lane: Mutex<activity::GpuLane>,
}

/// One thread's caches, and what it knows of the driver call that it is in.
#[derive(Default)]
pub struct ThreadState {
    kernels: Cache<kernels::Key>,
    streams: Cache<streams::Key>,
    inside: Inside,
    /// The node that the present call made, if it was captured.
    captured: NodeId,
}

/// What a graph node that appears now is part of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Inside {
    #[default]
    Nothing,
    Submission,
    Instantiation,
    GraphLaunch,
}

/// Advances whenever a handle may have come to mean something else.
#[derive(Default)]
struct Epoch(AtomicU32);

impl Epoch {
    fn advance(&self) {
        self.0.fetch_add(1, Ordering::Release);
    }
}

/// Ids by handle, which hold for one epoch.
struct Cache<K> {
    epoch: u32,
    ids: FxHashMap<K, u32>,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Cache {
            epoch: 0,
            ids: FxHashMap::default(),
        }
    }
}

impl<K: std::hash::Hash + Eq> Cache<K> {
    #[inline]
    fn id(&mut self, epoch: &Epoch, key: K, define: impl FnOnce() -> u32) -> u32 {
        let epoch = epoch.0.load(Ordering::Acquire);
        if epoch != self.epoch {
            self.epoch = epoch;
            self.ids.clear();
        }
        *self.ids.entry(key).or_insert_with(define)
    }
}

/// What a driver or CUPTI function writes through its pointer, if it succeeds.
#[inline]
fn ask<T: Default>(function: impl FnOnce(&mut T) -> u32) -> Option<T> {
    let mut answer = T::default();
    (function(&mut answer) == 0).then_some(answer)
}

impl Cuda {
    fn node_id(&self, node: Handle) -> NodeId {
        // SAFETY: `node` is a live node of the program's.
        let id = (node != 0).then(|| ask(|id| unsafe { (self.cupti.node_id)(node, id) }));
        id.flatten().unwrap_or(0).into()
    }

    fn device_of(&self, context: Handle) -> u32 {
        // SAFETY: CUPTI checks the context.
        ask(|id| unsafe { (self.cupti.device_id)(context, id) }).unwrap_or(0)
    }
}
