//! Each thread's own lane and caches, so that recording takes no shared lock.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use launchtrace_format::Record;
use launchtrace_format::chunk::Stamp;

use crate::journal::LaneWriter;
use crate::place::{Place, RangeId};
use crate::process::{self, Process};
use crate::schedule::Schedule;
use crate::stacks::Walker;

pub struct Thread {
    pub process: &'static Process,
    pub cuda: crate::cuda::ThreadState,
    tid: u32,
    python: crate::python::ThreadState,
    pub place: Place,
    pub schedule: Schedule,
    pub lane: LaneWriter,
    walker: Option<Box<Walker>>,
}

struct Local {
    state: Cell<*mut Thread>,
    busy: Cell<bool>,
}

// It has no destructor, so it still works in the program's own exit handlers.
thread_local! {
    static LOCAL: Local = const { Local { state: Cell::new(ptr::null_mut()), busy: Cell::new(false) } };
}

/// Runs `body` with this thread's state. Does nothing if the process is not traced, or if this
/// thread is in here already, as when our own query of the driver fires a callback.
#[inline]
pub fn with<T>(body: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    within(process::current_or_start()?, body)
}

/// The same, for a caller that has the process at hand.
#[inline]
pub fn within<T>(process: &'static Process, body: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    LOCAL.with(|local| {
        if local.busy.replace(true) {
            return None;
        }
        // SAFETY: the state belongs to this thread alone, and `busy` keeps this the only reference.
        let known = unsafe { local.state.get().as_mut() };
        let known = known.filter(|thread| ptr::eq(thread.process, process));
        let result = known.or_else(|| adopt(process, &local.state)).map(body);
        local.busy.set(false);
        result
    })
}

#[cold]
fn adopt<'a>(process: &'static Process, state: &Cell<*mut Thread>) -> Option<&'a mut Thread> {
    let lane = process.take_lane()?;
    let walker = process.stacks.then(|| Box::new(Walker::for_this_thread()));
    process.runtimes.search(process);
    // SAFETY: this call cannot fail.
    let tid = unsafe { libc::syscall(libc::SYS_gettid) as u32 };
    let thread = Box::leak(Box::new(Thread {
        process,
        cuda: Default::default(),
        tid,
        place: Place::default(),
        schedule: Schedule::default(),
        lane,
        python: Default::default(),
        walker,
    }));
    state.set(thread);
    if let Some(key) = process.thread_key {
        // SAFETY: the key is live, and `retire` gets the box that was leaked above.
        unsafe { libc::pthread_setspecific(key, state.get().cast()) };
    }
    thread.note(&Record::Thread { tid });
    Some(thread)
}

pub fn new_key() -> Option<libc::pthread_key_t> {
    let mut key = 0;
    // SAFETY: the pointer is to a live key, and `retire` is never unloaded.
    (unsafe { libc::pthread_key_create(&mut key, Some(retire)) } == 0).then_some(key)
}

/// Whether this thread is in the tracer or in a driver call, as only a signal handler can find it.
pub fn is_interrupted() -> bool {
    LOCAL.with(|local| {
        // SAFETY: the state belongs to this thread, and is read only when nothing else refers to it.
        local.busy.get()
            || unsafe { local.state.get().as_ref() }.is_some_and(|thread| thread.cuda.in_call)
    })
}

/// Hands the lane of a thread that ends to the next one that starts.
unsafe extern "C" fn retire(state: *mut c_void) {
    crate::guarded(|| {
        LOCAL.with(|local| local.state.set(ptr::null_mut()));
        // SAFETY: `adopt` stored this pointer from a box, and nothing else refers to it now.
        let thread = unsafe { Box::from_raw(state.cast::<Thread>()) };
        if process::current().is_some_and(|process| ptr::eq(process, thread.process)) {
            thread.process.runtimes.forget_thread(thread.tid);
            thread.process.return_lane(thread.lane);
        } else {
            // In a forked child, these mappings were the parent's.
            std::mem::forget(thread);
        }
    });
}

impl Thread {
    #[inline]
    pub fn write(&mut self, stamp: Stamp, record: &Record<'_>) {
        self.lane.write(stamp, record);
    }

    /// Writes a record with the present time.
    #[inline]
    pub fn note(&mut self, record: &Record<'_>) {
        self.write(crate::stamp_at(crate::now()), record);
    }

    /// Journals a change of the test or the backward pass that the thread is in.
    #[inline(always)]
    pub fn notice(&mut self) {
        if self.python.is_idle(self.process) {
            return;
        }
        self.python.notice(self.process, self.tid, |record| {
            self.lane.write(crate::stamp_at(crate::now()), record);
        });
    }

    /// As [`Self::note`], for a kind that comes by the million.
    #[inline(always)]
    pub fn note_hot<'a>(&mut self, record: impl Fn() -> Record<'a>) {
        self.lane.write_hot(crate::stamp_at(crate::now()), record);
    }

    pub fn enter_range(&mut self, range: RangeId, name: &[u8]) {
        let filter = self.process.counters.as_ref();
        let path = self.place.open(
            range,
            name,
            filter.is_some_and(|filter| filter.chooses_range(name)),
        );
        if let Some(sightings) = &self.process.sightings {
            self.schedule
                .range_opened(sightings, path, self.place.depth());
        }
    }

    pub fn leave_range(&mut self, range: RangeId) {
        self.place.close(range);
        self.schedule.range_closed(self.place.depth());
    }

    /// The id of the present stack, or 0 if stacks are not recorded.
    #[inline(always)]
    pub fn stack(&mut self) -> u32 {
        match &mut self.walker {
            None => 0,
            Some(walker) => walker.record(self.process, self.python.stack(self.process)),
        }
    }
}
