//! A driver call at its entry or its return: its arguments, and the thread that records it.

use std::sync::atomic::Ordering;

use cupti_sys::Handle;
use cupti_sys::cupti::CallbackData;
use cupti_sys::entry_points::{Arg, EntryPoint, Role};
use launchtrace_format::chunk::Stamp;
use launchtrace_format::{NodeId, Record, TroubleKind, WaitCause, Work};

use super::{Cuda, ask_optional};
use crate::thread::Thread;

/// Stands for the node of work that was captured into one that its graph already had.
const RECAPTURED: NodeId = NodeId {
    graph: u32::MAX,
    index: 0,
};

/// `entry` describes the function that `data` is about. The accessors rely on that.
pub struct Call<'a> {
    pub cuda: &'static Cuda,
    pub thread: &'a mut Thread,
    pub data: &'a CallbackData,
    pub entry: &'a EntryPoint,
    pub returned: u64,
    pub duration: u64,
}

impl<'a> Call<'a> {
    /// Where an argument is. Only the entry point's own table can name one, so none lies outside.
    #[inline]
    fn address(&self, role: Role) -> Option<*const usize> {
        let Arg(position) = self.entry.argument(role)?;
        Some(self.data.params.cast::<usize>().wrapping_add(position))
    }

    #[inline]
    pub fn optional_word(&self, role: Role) -> Option<usize> {
        // SAFETY: the tests hold each position and its width against the parameter struct.
        self.address(role).map(|address| unsafe { address.read() })
    }

    #[inline]
    pub fn word(&self, role: Role) -> usize {
        self.optional_word(role)
            .expect("the entry point has this argument")
    }

    /// A 32-bit argument that starts a word, whose other half is padding or the next argument.
    pub fn half_word(&self, role: Role) -> u32 {
        let address = self
            .address(role)
            .expect("the entry point has this argument");
        // SAFETY: as for `optional_word`.
        unsafe { address.cast::<u32>().read() }
    }

    /// What an argument points to.
    ///
    /// # Safety
    /// The argument must be a pointer to a `T`, or null.
    #[inline]
    pub unsafe fn pointee<T>(&self, role: Role) -> Option<&'a T> {
        // SAFETY: passed on from the caller. The program's call has not returned to it yet.
        unsafe { (self.word(role) as *const T).as_ref() }
    }

    /// The handle that the call has made.
    pub fn made(&self) -> Handle {
        // SAFETY: an argument in this role points to a handle.
        unsafe { self.pointee(Role::Made) }.copied().unwrap_or(0)
    }

    /// The stream argument, or the default stream if there is none.
    #[inline]
    pub fn stream_argument(&self) -> Handle {
        self.optional_word(Role::Stream).unwrap_or(0)
    }

    /// The id of a context that the call was given, where null stands for the current one.
    pub fn context_id(&self, context: Handle) -> u32 {
        let is_other = context != 0 && context != self.data.context;
        let other = is_other.then(|| self.cuda.context_id(context));
        other.flatten().unwrap_or(self.data.context_id)
    }

    #[inline]
    pub fn write(&mut self, record: &Record<'_>) {
        self.thread.write(crate::stamp_at(self.returned), record);
    }

    /// Writes a record that GPU records will refer to.
    #[inline]
    pub fn write_correlated(&mut self, record: &Record<'_>) {
        self.thread.write(self.correlated(), record);
    }

    #[inline(always)]
    fn correlated(&self) -> Stamp {
        Stamp {
            time: self.returned,
            correlation: self.data.correlation,
        }
    }

    #[inline(never)]
    pub fn submit(&mut self, work: Work, stream: Handle) {
        let id = self.stream(stream).id;
        self.submit_to(work, stream, id);
    }

    #[inline(always)]
    pub fn submit_to(&mut self, work: Work, handle: Handle, stream: u32) {
        if self.cuda.has_recaptured.load(Ordering::Relaxed) {
            self.notice_recapture(handle);
        }
        let stamp = self.correlated();
        let (stack, node, duration) = (
            self.thread.stack(),
            self.thread.cuda.during.captured,
            self.duration,
        );
        self.thread.lane.write_hot(stamp, move || Record::Submit {
            work,
            stream,
            stack,
            node,
            duration,
        });
    }

    #[cold]
    fn notice_recapture(&mut self, stream: Handle) {
        if self.thread.cuda.during.captured.is_some() {
            return;
        }
        let stream = self.explicit_stream(stream);
        // SAFETY: the driver has just accepted this stream.
        match unsafe { ask_optional!(self.cuda.queries.is_capturing, |status| (stream, status)) } {
            Some(0) => {}
            Some(_) => self.thread.cuda.during.captured = RECAPTURED,
            None => self.unreadable(),
        }
    }

    pub fn wait(&mut self, cause: WaitCause, target: u64) {
        if let Some(counters) = &self.cuda.counters {
            counters.host_waited();
            self.thread.cuda.counters.blocking_flag = None;
        }
        self.thread.cuda.watched_allocations = super::usage::WATCHED_ALLOCATIONS;
        self.thread.place.waited();
        self.thread.schedule.waited();
        let stack = self.thread.stack();
        self.write(&Record::Wait {
            cause,
            target,
            stack,
            duration: self.duration,
        });
    }

    pub fn function_name(&self) -> &'a [u8] {
        // SAFETY: CUPTI's function names are static.
        unsafe { crate::c_text(self.data.function_name) }
    }

    /// Marks the trace because the call involves something from a later CUDA.
    #[cold]
    pub fn unknown(&self, what: std::fmt::Arguments<'_>) {
        let message = format!("{what} is unknown to this release, so its work is not counted");
        self.thread
            .process
            .trouble(TroubleKind::Unreadable, &message);
    }

    /// Marks the trace as missing whatever this call did.
    #[cold]
    pub fn unreadable(&self) {
        let name = self.function_name().escape_ascii();
        let message = format!("cannot read what {name} was given, so that work is not counted");
        self.thread
            .process
            .trouble(TroubleKind::Unreadable, &message);
    }
}
