//! Keeps the kernels of conditional bodies within CUPTI's buffer for them.
//!
//! CUPTI allocates that buffer on the GPU for the first conditional graph, and reads it only once
//! through. Later records are lost without a sign, and before CUPTI 13.5 the GPU faults when it has
//! been filled a second time. So the records are counted, and timing is turned off short of the end.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cupti_sys::activity::{self, Kernel};
use cupti_sys::cupti::Settings;
use launchtrace_format::{CUPTI_BODY_KERNELS, NodeId, Record, Timing, TroubleKind};
use rustc_hash::FxHashMap;

use super::Cuda;
use crate::lock;
use crate::process::Process;

const HEADER_BYTES: u64 = 64;
const RECORD_BYTES: u64 = 48;
/// Room beyond the limit, for the records that CUPTI holds back in buffers that are not yet full.
const SPARE_RECORDS: u64 = 65_536;
/// Several times what a GPU runs in half a second.
const ROOMY_LIMIT: u64 = 2_000_000;
/// The buffer takes at most this fraction of the GPU's free memory.
const SHARE_OF_FREE: u64 = 4;

pub struct Bodies {
    settings: Option<Settings>,
    limit: AtomicU64,
    settled: AtomicBool,
}

/// The kernels that bodies have run.
#[derive(Default)]
pub struct Tally {
    /// For each executable graph that has conditional nodes, the number of its top-level nodes.
    top_level: FxHashMap<u32, u32>,
    by_device: FxHashMap<u32, u64>,
    most: u64,
    stopped: bool,
}

impl Bodies {
    pub fn new(process: &Process, cupti: &Path, version: u32) -> Self {
        let can_resize =
            version >= activity::BODY_BUFFER_SIZE_SINCE && process.timing != Timing::None;
        let bodies = Bodies {
            // SAFETY: this library is already loaded as CUPTI.
            settings: can_resize
                .then(|| unsafe { Settings::load(cupti) }.ok())
                .flatten(),
            limit: process.body_kernels.min(CUPTI_BODY_KERNELS - 1).into(),
            settled: false.into(),
        };
        bodies.resize(process.body_kernels);
        bodies
    }

    /// Whether the GPU could fill the buffer between two ordinary flushes.
    pub fn are_cramped(&self) -> bool {
        self.settled.load(Ordering::Relaxed) && self.limit.load(Ordering::Relaxed) < ROOMY_LIMIT
    }

    fn resize(&self, limit: u64) {
        let mut bytes =
            HEADER_BYTES + RECORD_BYTES * (limit + SPARE_RECORDS).max(CUPTI_BODY_KERNELS);
        let (value, mut size) = ((&raw mut bytes).cast(), size_of::<u64>());
        // SAFETY: the value is a live `size_t`.
        let set = |settings: &Settings| unsafe { (settings.set)(activity::BODY_BUFFER_SIZE, &mut size, value) } == 0;
        if self.settings.as_ref().is_some_and(set) {
            self.limit.store(limit, Ordering::Relaxed);
        }
    }
}

impl Tally {
    pub fn add_graph(&mut self, graph: u32, top_level_nodes: u32) {
        self.top_level.insert(graph, top_level_nodes);
    }

    /// Where bodies are known only by their node numbers, child graphs beside them count too.
    #[inline]
    pub fn count(&mut self, cupti_version: u32, kernel: &Kernel) {
        let node = NodeId::from(kernel.graph_node);
        let is_inner = || {
            self.top_level
                .get(&node.graph)
                .is_some_and(|&nodes| node.index >= nodes)
        };
        let is_correlated = cupti_version >= activity::BODIES_CORRELATED_SINCE;
        if node.is_some() && (kernel.correlation == 0 || (is_correlated && is_inner())) {
            let count = self.by_device.entry(kernel.device).or_default();
            *count += 1;
            self.most = self.most.max(*count);
        }
    }
}

impl Cuda {
    /// Called before a graph is instantiated, which is when CUPTI allocates.
    pub fn settle_body_limit(&self, process: &Process) {
        let bodies = &self.bodies;
        if lock(&self.conditionals).is_empty() || bodies.settled.swap(true, Ordering::Relaxed) {
            return;
        }
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to live integers.
        let measure =
            |get: unsafe extern "C" fn(_, _) -> u32| unsafe { get(&raw mut free, &raw mut total) };
        if self.queries.memory.map(measure) == Some(0) {
            let affordable = (free as u64 / SHARE_OF_FREE / RECORD_BYTES).max(CUPTI_BODY_KERNELS);
            bodies.resize(process.body_kernels.min(affordable - SPARE_RECORDS));
        }
        process.define(&Record::BodyLimit {
            kernels: bodies.limit.load(Ordering::Relaxed),
        });
    }

    /// Not to be called from a buffer callback.
    pub fn enforce_body_limit(&self) {
        let limit = self.bodies.limit.load(Ordering::Relaxed);
        {
            let tally = &mut lock(&self.gpu_lane).bodies;
            if tally.most <= limit || std::mem::replace(&mut tally.stopped, true) {
                return;
            }
        }
        self.stop_timing_kernels();
    }

    /// Marks the trace once the limit is passed, which must not wait for the worker.
    pub fn report_body_limit(&self, process: &Process) {
        let limit = self.bodies.limit.load(Ordering::Relaxed);
        if lock(&self.gpu_lane).bodies.most <= limit {
            return;
        }
        let remedy = match &self.bodies.settings {
            _ if limit == process.body_kernels => "raise --body-kernels",
            Some(_) => "the GPU had too little free memory for --body-kernels",
            None => "--body-kernels needs the CUPTI of CUDA 12.9 or later",
        };
        let message = format!(
            "conditional bodies ran more than {limit} kernels, so later ones are not counted and no later kernel is timed; {remedy}"
        );
        process.trouble(TroubleKind::BodyLimit, &message);
    }
}
