//! The tracer's state for this process: made at first use, and abandoned by a forked child.

use std::any::Any;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use launchtrace_format::journal::State;
use launchtrace_format::{Lane, MAX_TEXT, Record, Timing, TroubleKind, clip};

use crate::cuda::{Cuda, Filter};
use crate::definitions::Definitions;
use crate::identity::{self, Identity};
use crate::journal::{Journal, LaneWriter};
use crate::locks::{self, Mutex, Stuck};
use crate::schedule::Sightings;
use crate::{complain, lock, modules, thread};

pub struct Process {
    pub pid: u32,
    pub timing: Timing,
    /// Present if timing is to be sampled.
    pub sightings: Option<Sightings>,
    pub stacks: bool,
    /// What to measure, if counters were asked for.
    pub counters: Option<Filter>,
    /// Whether it has either, so that threads have to know their [place](crate::place).
    pub chooses_launches: bool,
    /// The limit on the kernels of conditional bodies, if the user gave one.
    pub body_kernels: Option<u64>,
    /// The key whose destructor retires a thread.
    pub thread_key: Option<libc::pthread_key_t>,
    pub journal: &'static Journal,
    pub definitions: Mutex<Definitions>,
    pub cuda: OnceLock<Cuda>,
    pub nvtx_names: Mutex<crate::nvtx::Names>,
    pub runtimes: crate::python::Runtimes,
    /// The lanes of threads that have ended.
    idle_lanes: Mutex<Vec<LaneWriter>>,
    next_lane: AtomicU32,
}

const UNSTARTED: u32 = 0;
const SETTLED: u32 = u32::MAX;

/// One of those two, or the pid of the process in which a thread is starting the tracer. This is no
/// `OnceLock`, since a child that is forked at any instant has to be able to begin again.
static PHASE: AtomicU32 = AtomicU32::new(UNSTARTED);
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
    if PHASE.load(Ordering::Acquire) == SETTLED {
        return current();
    }
    let pid = std::process::id();
    let claim = |phase| (phase != pid && phase != SETTLED).then_some(pid);
    while let Err(phase) = PHASE.fetch_update(Ordering::Acquire, Ordering::Acquire, claim) {
        if phase == SETTLED {
            return current();
        }
        std::thread::yield_now();
    }
    if let Some(process) = Process::open() {
        CURRENT.store(Box::into_raw(Box::new(process)), Ordering::Release);
    }
    PHASE.store(SETTLED, Ordering::Release);
    current()
}

pub fn watch_forks() {
    // SAFETY: the handlers only touch atomics and sleep, and are never unloaded.
    unsafe {
        libc::pthread_atfork(
            Some(modules::before_fork),
            Some(modules::after_fork),
            Some(in_child),
        )
    };
}

/// The parent's state is leaked, not dropped: its locks may be held, and its journal is not ours.
extern "C" fn in_child() {
    locks::FORKED.store(true, Ordering::Relaxed);
    modules::in_child();
    let Some(parent) = current() else { return };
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
pub fn stop_after_panic(cause: &(dyn Any + Send)) {
    let process = current();
    CURRENT.store(ptr::null_mut(), Ordering::Release);
    let was_starting = PHASE.swap(SETTLED, Ordering::AcqRel) != SETTLED;
    match process {
        Some(process) => drop(process.journal.mark_stopped(State::PANICKED.into())),
        None if was_starting => identity::leave_empty_journal(),
        None => return,
    }
    let formatted = cause.downcast_ref::<String>().map(String::as_str);
    let stuck = cause.is::<Stuck>().then_some("a lock was never released");
    let text = formatted.or(cause.downcast_ref().copied()).or(stuck);
    let text = text.unwrap_or("unknown").replace('\n', " ");
    complain(&format!("tracing stopped after an internal error: {text}"));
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
            sightings: identity.is_sampled.then(Sightings::default),
            stacks: identity.stacks,
            counters: identity.counters.then(Filter::read),
            chooses_launches: identity.is_sampled || identity.counters,
            body_kernels: identity.body_kernels,
            thread_key: thread::new_key(),
            journal,
            definitions: Mutex::new(definitions),
            cuda: OnceLock::new(),
            nvtx_names: Mutex::default(),
            runtimes: Default::default(),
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
            drop(definitions);
            complain(message);
        }
    }

    /// Says on stderr and in the trace that something which was asked for cannot be done here. The
    /// counts are none the worse for it.
    pub fn notice(&self, message: &str) {
        self.define(&Record::Trouble {
            kind: TroubleKind::Environment,
            message: clip(message.as_bytes(), MAX_TEXT),
        });
        complain(message);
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
