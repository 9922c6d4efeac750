//! A driver call that has just returned: its arguments, and the thread that records it.

use cupti_sys::Handle;
use cupti_sys::cupti::CallbackData;
use cupti_sys::entry_points::{Arg, EntryPoint};
use launchtrace_format::chunk::Stamp;
use launchtrace_format::{Record, TroubleKind, WaitCause, Work};

use super::{Cuda, ask};
use crate::thread::Thread;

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
    /// An argument that the entry point's description names.
    #[inline]
    pub fn word(&self, Arg(position): Arg) -> usize {
        // SAFETY: the description gives only positions that the parameter struct has.
        unsafe { self.data.params.cast::<usize>().add(position).read() }
    }

    /// A 32-bit argument that starts a word, whose other half is padding or the next argument.
    pub fn half_word(&self, Arg(position): Arg) -> u32 {
        // SAFETY: as for `word`.
        unsafe { self.data.params.cast::<u32>().add(2 * position).read() }
    }

    /// What an argument points to.
    ///
    /// # Safety
    /// The argument must be a pointer to a `T`, or null.
    #[inline]
    pub unsafe fn pointee<T>(&self, argument: Arg) -> Option<&'a T> {
        // SAFETY: passed on from the caller. The program's call has not returned to it yet.
        unsafe { (self.word(argument) as *const T).as_ref() }
    }

    /// The stream argument, or the default stream if there is none.
    #[inline]
    pub fn stream_argument(&self) -> Handle {
        self.entry.stream.map_or(0, |argument| self.word(argument))
    }

    /// The id of a context that the call was given, where null stands for the current one.
    pub fn context_id(&self, context: Handle) -> u32 {
        if context == 0 || context == self.data.context {
            return self.data.context_id;
        }
        // SAFETY: the driver has just accepted this context.
        ask(|id| unsafe { (self.cuda.cupti.context_id)(context, id) })
            .unwrap_or(self.data.context_id)
    }

    #[inline]
    pub fn write(&mut self, record: &Record<'_>) {
        self.thread.write(
            Stamp {
                time: self.returned,
                correlation: 0,
            },
            record,
        );
    }

    /// Writes a record that GPU records will refer to.
    #[inline]
    pub fn write_correlated(&mut self, record: &Record<'_>) {
        self.thread.write(
            Stamp {
                time: self.returned,
                correlation: self.data.correlation,
            },
            record,
        );
    }

    #[inline]
    pub fn submit(&mut self, work: Work, stream: Handle) {
        let (stream, stack) = (self.stream(stream), self.thread.stack());
        let node = self.thread.cuda.captured;
        self.write_correlated(&Record::Submit {
            work,
            stream,
            stack,
            node,
            duration: self.duration,
        });
    }

    pub fn wait(&mut self, cause: WaitCause, target: u64) {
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
