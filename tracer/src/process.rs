//! The tracer's state for this process: made at first use, and abandoned by a forked child.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

use launchtrace_format::journal::State;
use launchtrace_format::{Lane, MAX_TEXT, Record, Timing, TroubleKind, clip};

use crate::cuda::Cuda;
use crate::definitions::Definitions;
use crate::identity::{self, Identity};
use crate::journal::{Journal, LaneWriter};
use crate::{complain, lock};

pub struct Process {
    pub pid: u32,
    pub timing: Timing,
    pub stacks: bool,
    pub journal: &'static Journal,
    pub definitions: Mutex<Definitions>,
    pub cuda: OnceLock<Cuda>,
    pub nvtx_names: Mutex<crate::nvtx::Names>,
    /// The lanes of threads that have ended.
    idle_lanes: Mutex<Vec<LaneWriter>>,
    next_lane: AtomicU32,
}

const UNSTARTED: u8 = 0;
const STARTING: u8 = 1;
const SETTLED: u8 = 2;

// Not a `OnceLock`: a forked child has to be able to begin again.
static PHASE: AtomicU8 = AtomicU8::new(UNSTARTED);
static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

/// This process's state, if it is being traced.
#[inline]
pub fn current() -> Option<&'static Process> {
    // SAFETY: the pointer is null, or to a `Process` that was leaked.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

/// Like [`current`], but opens the journal if that was never tried.
#[inline]
pub fn current_or_start() -> Option<&'static Process> {
    current().or_else(start)
}

#[cold]
fn start() -> Option<&'static Process> {
    loop {
        match PHASE.compare_exchange(UNSTARTED, STARTING, Ordering::Acquire, Ordering::Acquire) {
            Ok(_) => break,
            Err(STARTING) => std::thread::yield_now(),
            Err(_) => return current(),
        }
    }
    std::panic::set_hook(Box::new(|panic| {
        complain(&format!(
            "tracing stopped after an internal error: {}",
            panic.to_string().replace('\n', " ")
        ));
    }));
    // SAFETY: the handler only touches atomics. Running it twice, in a grandchild, is harmless.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    if let Some(process) = Process::open() {
        CURRENT.store(Box::into_raw(Box::new(process)), Ordering::Release);
    }
    PHASE.store(SETTLED, Ordering::Release);
    current()
}

/// The parent's state is leaked, not dropped: its locks may be held, and its journal is not ours.
extern "C" fn after_fork() {
    let Some(parent) = current() else {
        let _ = PHASE.compare_exchange(STARTING, UNSTARTED, Ordering::AcqRel, Ordering::Acquire);
        return;
    };
    CURRENT.store(ptr::null_mut(), Ordering::Release);
    // The driver refuses to work in the child of a process that has started it.
    PHASE.store(
        if parent.cuda.get().is_some() {
            SETTLED
        } else {
            UNSTARTED
        },
        Ordering::Release,
    );
}

#[cold]
pub fn stop_after_panic() {
    if let Some(process) = current() {
        process.journal.mark_stopped(State::PANICKED.into());
    }
    CURRENT.store(ptr::null_mut(), Ordering::Release);
    PHASE.store(SETTLED, Ordering::Release);
}

impl Process {
    fn open() -> Option<Self> {
        let (identity, directory) = (Identity::read(), identity::journal_directory());
        let journal = Journal::create(&directory, |attempt| identity.journal_name(attempt))
            .inspect_err(|error| {
                complain(&format!(
                    "not tracing: cannot write a journal in {directory:?}: {error}"
                ));
            })
            .ok()?;
        let journal = &*Box::leak(Box::new(journal));
        let mut definitions = Definitions::new(LaneWriter::new(journal, Lane::DEFINITIONS));
        definitions.write(&identity.record());
        Some(Process {
            pid: std::process::id(),
            timing: identity.timing,
            stacks: identity.stacks,
            journal,
            definitions: Mutex::new(definitions),
            cuda: OnceLock::new(),
            nvtx_names: Mutex::default(),
            idle_lanes: Mutex::default(),
            next_lane: AtomicU32::new(Lane::FIRST_HOST.0),
        })
    }

    pub fn define(&self, record: &Record<'_>) {
        lock(&self.definitions).write(record);
    }

    /// Marks the trace and says so on stderr, once for each kind of trouble.
    pub fn trouble(&self, kind: TroubleKind, message: &str) {
        let mut definitions = lock(&self.definitions);
        if definitions.first_trouble(kind) {
            definitions.write(&Record::Trouble {
                kind,
                message: clip(message.as_bytes(), MAX_TEXT),
            });
            complain(message);
        }
    }

    pub fn take_lane(&self) -> Option<LaneWriter> {
        lock(&self.idle_lanes).pop().or_else(|| {
            let next = |lane| (lane < Lane::LIMIT).then_some(lane + 1);
            let lane = self
                .next_lane
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, next);
            if lane.is_err() {
                let message = format!(
                    "more than {} threads at once: the others are not traced",
                    Lane::LIMIT - Lane::FIRST_HOST.0
                );
                self.trouble(TroubleKind::Unreadable, &message);
            }
            Some(LaneWriter::new(self.journal, Lane(lane.ok()?)))
        })
    }

    pub fn return_lane(&self, lane: LaneWriter) {
        lock(&self.idle_lanes).push(lane);
    }
}
