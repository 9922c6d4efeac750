//! Keeps the kernels of conditional bodies within CUPTI's buffer for them.
//!
//! CUPTI allocates that buffer on the GPU for a context's first conditional graph, and reads it only
//! once through. Later records are lost without a sign, and before CUPTI 13.1 the GPU faults when it
//! has been filled a second time. So the records are counted, and timing is turned off short of the end.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use cupti_sys::activity;
use cupti_sys::cupti::{self, Settings};
use cupti_sys::entry_points::Role;
use launchtrace_format::settings::DEFAULT_BODY_KERNELS;
use launchtrace_format::{CUPTI_BODY_KERNELS, NodeId, Record, Timing, TroubleKind};
use rustc_hash::FxHashMap;

use super::Cuda;
use super::call::Call;
use crate::lock;
use crate::locks::Mutex;
use crate::process::Process;

const HEADER_BYTES: u64 = 64;
const RECORD_BYTES: u64 = 48;
/// The buffer that CUPTI makes unless it is told another size.
const OWN_BYTES: u64 = 16 << 20;
/// The driver gives out GPU memory in pages of this size.
const PAGE_BYTES: u64 = 2 << 20;
/// Room beyond the limit, for the records that CUPTI holds back in buffers that are not yet full.
const SPARE_RECORDS: u64 = 65_536;
/// Several times what a GPU runs in half a second.
const ROOMY_LIMIT: u64 = 2_000_000;
/// The buffer takes at most one part in so many of the GPU's free memory.
const PARTS_OF_FREE: u64 = 100;
/// The same where the user has asked for a limit.
const PARTS_OF_FREE_ON_REQUEST: u64 = 4;

pub struct Bodies {
    settings: Option<Settings>,
    /// The least limit of any buffer so far, or `u64::MAX` before the first.
    limit: AtomicU64,
    buffers: Mutex<Buffers>,
}

struct Buffers {
    /// What CUPTI would allocate now.
    next: Buffer,
    /// The GPU's free memory before CUPTI was last to allocate.
    free_before: u64,
    /// The bytes that each context has given up, by the context's id.
    taken: FxHashMap<u32, u64>,
}

#[derive(Clone, Copy)]
struct Buffer {
    bytes: u64,
    /// The most kernels that are counted with it.
    limit: u64,
}

/// The operations that bodies have run.
#[derive(Default)]
pub struct Tally {
    /// For each executable graph that has conditional nodes, the number of its top-level nodes.
    top_level: FxHashMap<u32, u32>,
    by_device: FxHashMap<u32, u64>,
    most: u64,
    stopped: bool,
}

fn wanted(process: &Process) -> u64 {
    process.body_kernels.unwrap_or(DEFAULT_BODY_KERNELS)
}

impl Bodies {
    pub fn new(process: &Process, cupti: &Path, version: u32) -> Self {
        let can_resize =
            version >= activity::BODY_BUFFER_SIZE_SINCE && process.timing != Timing::None;
        let next = Buffer {
            bytes: OWN_BYTES,
            limit: wanted(process).min(CUPTI_BODY_KERNELS - 1),
        };
        Bodies {
            // SAFETY: this library is already loaded as CUPTI.
            settings: can_resize
                .then(|| unsafe { Settings::load(cupti) }.ok())
                .flatten(),
            limit: u64::MAX.into(),
            buffers: Mutex::new(Buffers {
                next,
                free_before: 0,
                taken: FxHashMap::default(),
            }),
        }
    }

    /// Whether the GPU could fill a buffer between two ordinary flushes.
    pub fn are_cramped(&self) -> bool {
        self.limit.load(Ordering::Relaxed) < ROOMY_LIMIT
    }

    fn resize(&self, limit: u64) {
        let mut bytes = OWN_BYTES.max(HEADER_BYTES + RECORD_BYTES * (limit + SPARE_RECORDS));
        let (value, mut size) = ((&raw mut bytes).cast(), size_of::<u64>());
        // SAFETY: the value is a live `size_t`.
        let set = |settings: &Settings| unsafe { (settings.set)(activity::BODY_BUFFER_SIZE, &mut size, value) } == 0;
        if self.settings.as_ref().is_some_and(set) {
            lock(&self.buffers).next = Buffer { bytes, limit };
        }
    }
}

impl Tally {
    pub fn add_graph(&mut self, graph: u32, top_level_nodes: u32) {
        self.top_level.insert(graph, top_level_nodes);
    }

    /// Where bodies are known only by their node numbers, child graphs beside them count too.
    #[inline]
    pub fn count(&mut self, cupti_version: u32, device: u32, correlation: u32, node: NodeId) {
        let is_inner = || {
            self.top_level
                .get(&node.graph)
                .is_some_and(|&nodes| node.index >= nodes)
        };
        let is_correlated = cupti_version >= activity::BODIES_CORRELATED_SINCE;
        if node.is_some() && (correlation == 0 || (is_correlated && is_inner())) {
            let count = self.by_device.entry(device).or_default();
            *count += 1;
            self.most = self.most.max(*count);
        }
    }
}

impl Call<'_> {
    /// Called before a graph is instantiated, which is when CUPTI allocates.
    pub fn size_body_buffer(&self) {
        let (cuda, process) = (self.cuda, self.thread.process);
        if lock(&cuda.conditionals).is_empty() || self.body_buffer_bytes().is_some() {
            return;
        }
        let parts = match process.body_kernels {
            Some(_) => PARTS_OF_FREE_ON_REQUEST,
            None => PARTS_OF_FREE,
        };
        let free = cuda.free_memory().unwrap_or(0);
        lock(&cuda.bodies.buffers).free_before = free;
        let affordable = (free / parts / RECORD_BYTES).max(CUPTI_BODY_KERNELS) - SPARE_RECORDS;
        cuda.bodies.resize(wanted(process).min(affordable));
        // Reading CUPTI's last error clears it.
        cuda.ran_out_of_memory();
    }

    /// Called once a graph with conditional nodes has been instantiated.
    pub fn confirm_body_buffer(&self, ran_out_of_memory: bool) {
        let (bodies, process) = (&self.cuda.bodies, self.thread.process);
        if self.body_buffer_bytes().is_some() {
            return;
        }
        let (Buffer { bytes, limit }, free_before) = {
            let buffers = lock(&bodies.buffers);
            (buffers.next, buffers.free_before)
        };
        // The error does not say which allocation failed, and can come though the buffer was made.
        let was_cramped =
            || free_before.min(self.cuda.free_memory().unwrap_or(0)) < bytes + OWN_BYTES;
        if ran_out_of_memory && was_cramped() {
            let message = "how often the bodies of conditional graph nodes ran is not known: the GPU had no memory for CUPTI's records of them; leave it 20 MiB";
            return process.trouble(TroubleKind::BodyLimit, message);
        }
        (lock(&bodies.buffers).taken).insert(self.data.context_id, bytes);
        bodies.limit.fetch_min(limit, Ordering::Relaxed);
        process.define(&Record::BodyLimit {
            kernels: limit,
            buffer: bytes,
        });
    }

    fn body_buffer_bytes(&self) -> Option<u64> {
        let buffers = lock(&self.cuda.bodies.buffers);
        buffers.taken.get(&self.data.context_id).copied()
    }

    /// Says so if an allocation that was just refused would have fitted without the buffer.
    #[cold]
    pub fn explain_lack_of_memory(&self) {
        let (Some(taken), Some(free)) = (self.body_buffer_bytes(), self.cuda.free_memory()) else {
            return;
        };
        let rows = self.optional_word(Role::Height).unwrap_or(1);
        let bytes = self.word(Role::Size).saturating_mul(rows) as u64;
        if bytes <= free + taken.next_multiple_of(PAGE_BYTES) {
            let [bytes, free, taken] = [bytes, free, taken].map(|size| size.div_ceil(1 << 20));
            let message = format!(
                "tracing may have made an allocation fail: it asked for {bytes} MiB with {free} MiB free, and CUPTI holds {taken} MiB for conditional graph nodes; --body-kernels 1 brings that down to 16 MiB"
            );
            self.thread
                .process
                .trouble(TroubleKind::Environment, &message);
        }
    }
}

impl Cuda {
    fn free_memory(&self) -> Option<u64> {
        let (get, mut free, mut total) = (self.queries.memory?, 0, 0);
        // SAFETY: the pointers are to live integers.
        (unsafe { get(&raw mut free, &raw mut total) } == 0).then_some(free as u64)
    }

    /// Whether CUPTI has failed to allocate on this thread since this was last asked.
    pub fn ran_out_of_memory(&self) -> bool {
        // SAFETY: the call takes nothing.
        let error = self.cupti.last_error.map(|get| unsafe { get() });
        error == Some(cupti::ERROR_OUT_OF_MEMORY)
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
        let remedy = match (&self.bodies.settings, process.body_kernels) {
            _ if limit == wanted(process) => "raise --body-kernels",
            (None, _) => "--body-kernels needs the CUPTI of CUDA 12.9 or later",
            (_, None) => "that took 1 % of the GPU's free memory, and --body-kernels may take more",
            (_, Some(_)) => "the GPU had too little free memory for --body-kernels",
        };
        let message = format!(
            "conditional bodies ran more than {limit} kernels, so later ones are not counted and no later kernel is timed; {remedy}"
        );
        process.trouble(TroubleKind::BodyLimit, &message);
    }
}
