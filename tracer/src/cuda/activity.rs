//! Lends buffers to CUPTI, and copies the GPU's records from them into the journal.

use std::ptr;

use cupti_sys::activity::{self, Kernel, KernelTail, Memcpy, Memset, PeerMemcpy};
use cupti_sys::{Handle, cupti};
use launchtrace_format::chunk::Stamp;
use launchtrace_format::{GpuKind, GpuRun, GpuShape, Lane, MAX_SYMBOL, Record, TroubleKind, clip};

use super::bodies::Tally;
use super::clock::{Clock, Reading};
use super::{Cache, Cuda, ask};
use crate::journal::{Journal, LaneWriter};
use crate::process;
use crate::{c_text, guarded, lock};

/// CUPTI 13 asks for a buffer for each launching thread, and touches only what it fills.
const BUFFER: usize = 1 << 20;
/// After a flush, each thread's next timed launch waits while CUPTI clears a new buffer, which takes
/// 0.2 ms for a large one. That would show in a report that rests on few timed calls.
const SMALL_BUFFER: usize = 1 << 16;
/// Shapes that are remembered. One that was forgotten is written again under a new id.
const MAX_SHAPES: usize = 1 << 16;

pub struct GpuLane {
    lane: LaneWriter,
    /// By the address of the name, which CUPTI shares among a kernel's records.
    shapes: Cache<(usize, GpuShape<'static>), u32>,
    last_shape: u32,
    last_time: u64,
    clock: Clock,
    pub bodies: Tally,
    /// A kind of record that may stand for work, and cannot be read.
    unknown_kind: Option<u32>,
}

pub unsafe extern "C" fn buffer_requested(
    buffer: *mut *mut u8,
    size: *mut usize,
    most: *mut usize,
) {
    let cuda = process::current().and_then(|process| process.cuda.get());
    let times_few = |cuda: &Cuda| {
        cuda.counters.is_some() || cuda.sampling.as_ref().is_some_and(|it| !it.has_ended())
    };
    let bytes = if cuda.is_some_and(times_few) {
        SMALL_BUFFER
    } else {
        BUFFER
    };
    // SAFETY: CUPTI passes three valid pointers. `malloc` aligns as CUPTI needs.
    unsafe {
        *buffer = libc::malloc(bytes).cast();
        *size = if (*buffer).is_null() { 0 } else { bytes };
        *most = 0;
    }
}

pub unsafe extern "C" fn buffer_completed(
    context: Handle,
    stream: u32,
    buffer: *mut u8,
    _: usize,
    used: usize,
) {
    guarded(|| {
        let process = process::current()?;
        let cuda = process.cuda.get()?;
        let reading = read_clock(&cuda.cupti);
        let mut lane = lock(&cuda.gpu_lane);
        reading
            .into_iter()
            .for_each(|reading| lane.clock.observe(reading));
        let mut record = ptr::null();
        let ending = loop {
            // SAFETY: the buffer holds `used` bytes of records, and CUPTI steps through them.
            unsafe {
                match (used > 0).then(|| (cuda.cupti.next_record)(buffer, used, &mut record)) {
                    Some(0) => lane.copy(cuda, record),
                    ending => break ending.unwrap_or(cupti::ERROR_NO_MORE_RECORDS),
                }
            }
        };
        let unknown_kind = lane.unknown_kind.take();
        drop(lane);
        cuda.report_body_limit(process);

        let lost = |message| process.trouble(TroubleKind::RecordsDropped, message);
        let unreadable = |message: String| process.trouble(TroubleKind::Unreadable, &message);
        if let Some(kind) = unknown_kind {
            unreadable(format!(
                "CUPTI gave records of kind {kind}, which this release cannot read"
            ));
        }
        match ending {
            cupti::ERROR_NO_MORE_RECORDS => {}
            cupti::ERROR_INVALID_RECORD => {
                lost("CUPTI gave an invalid GPU record, and those after it in its buffer are lost")
            }
            error => unreadable(format!(
                "CUPTI gave error {error} for a buffer of GPU records"
            )),
        }
        // SAFETY: the pointer is to a live integer.
        let dropped =
            ask(|dropped| unsafe { (cuda.cupti.dropped_records)(context, stream, dropped) });
        if dropped.is_some_and(|dropped| dropped > 0) {
            lost("CUPTI dropped GPU records for lack of buffer space");
        }
        Some(())
    });
    // SAFETY: the buffer came from `buffer_requested`, and CUPTI is done with it.
    unsafe { libc::free(buffer.cast()) };
}

pub fn read_clock(cupti: &cupti::Cupti) -> Option<Reading> {
    let before = crate::now();
    // SAFETY: the pointer is to a live integer.
    let cupti = ask(|time| unsafe { (cupti.timestamp)(time) })?;
    Some(Reading {
        cupti,
        before,
        after: crate::now(),
    })
}

impl GpuLane {
    pub fn new(journal: &'static Journal, clock: Clock) -> Self {
        GpuLane {
            lane: LaneWriter::new(journal, Lane::GPU),
            shapes: Cache::default(),
            last_shape: 0,
            last_time: 0,
            clock,
            bodies: Tally::default(),
            unknown_kind: None,
        }
    }

    /// # Safety
    /// `record` must point to an activity record.
    unsafe fn copy(&mut self, cuda: &Cuda, record: *const u32) {
        macro_rules! run {
            ($layout:ty, $kind:expr, $shape:expr) => {{
                let shape = $shape;
                let record = record.cast::<$layout>().read_unaligned();
                let node = record.graph_node.into();
                (self.bodies).count(cuda.cupti_version, record.device, record.correlation, node);
                let timed = record.start != 0 && record.end >= record.start;
                if timed {
                    self.last_time = self.clock.steady(record.start);
                }
                let run = GpuRun {
                    kind: $kind,
                    shape,
                    stream_number: record.stream,
                    node,
                    duration: timed.then(|| record.end - record.start),
                };
                self.lane.write_hot(
                    Stamp {
                        time: self.last_time,
                        correlation: record.correlation,
                    },
                    || Record::GpuRun(run),
                );
            }};
        }
        // SAFETY: every record starts with its kind, which says what layout follows.
        unsafe {
            match record.read_unaligned() {
                activity::KIND_CONCURRENT_KERNEL => {
                    run!(Kernel, GpuKind::Kernel, self.shape(cuda, record.cast()))
                }
                activity::KIND_MEMSET => run!(Memset, GpuKind::Memset, 0),
                activity::KIND_MEMCPY => run!(Memcpy, GpuKind::Copy, 0),
                activity::KIND_PEER_MEMCPY => run!(PeerMemcpy, GpuKind::Copy, 0),
                // A later client can ask for other known kinds, which hide no work from us.
                kind @ (0
                | activity::KIND_SERIAL_KERNEL
                | activity::KIND_GRAPH_TRACE
                | activity::KNOWN_KINDS..) => self.unknown_kind = Some(kind),
                _ => {}
            }
        }
    }

    /// # Safety
    /// `record` must point to a kernel record.
    unsafe fn shape(&mut self, cuda: &Cuda, record: *const Kernel) -> u32 {
        // SAFETY: the tail is read only from versions that have it.
        let (kernel, tail) = unsafe {
            let has_tail = cuda.cupti_version >= activity::KERNEL_TAIL_SINCE;
            (
                record.read_unaligned(),
                has_tail.then(|| record.cast::<KernelTail>().read_unaligned()),
            )
        };
        let shape = GpuShape {
            id: 0,
            // Comparing an empty slice that points nowhere stalls a processor that has AVX-512.
            symbol: &b"\0"[..0],
            grid: kernel.grid,
            block: kernel.block,
            registers: kernel.registers.into(),
            shared_static: kernel.shared_static,
            shared_dynamic: kernel.shared_dynamic,
            max_active_clusters: tail.map_or(0, |tail| tail.max_active_clusters),
        };
        if self.shapes.values.len() >= MAX_SHAPES {
            self.shapes.values.clear();
        }
        self.shapes.get(
            &cuda.kernel_epoch,
            (kernel.name as usize, shape.clone()),
            || {
                self.last_shape += 1;
                // SAFETY: the name is CUPTI's, and lasts at least as long as the buffer.
                let symbol = clip(unsafe { c_text(kernel.name) }, MAX_SYMBOL);
                let record = Record::GpuShape(GpuShape {
                    id: self.last_shape,
                    symbol,
                    ..shape
                });
                self.lane.write(crate::stamp_at(self.last_time), &record);
                self.last_shape
            },
        )
    }
}
