//! Turns a stream handle into the id of a journalled stream, and journals its device.

use std::sync::atomic::Ordering;

use cupti_sys::cupti::CallbackData;
use cupti_sys::entry_points::Role;
use cupti_sys::{Handle, driver};
use launchtrace_format::{Device, Record, Stream, StreamKind};

use super::call::Call;
use super::{Cuda, ask, ask_optional, cache};
use crate::process::Process;
use crate::{c_text, lock};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    /// Never null: that is first replaced by the stream that it stands for.
    handle: Handle,
    /// The current context, which decides what a default stream is.
    current: Handle,
}

impl cache::Key for Key {
    fn handle(&self) -> Handle {
        self.handle
    }
}

#[derive(Clone, Copy)]
pub struct Resolved {
    /// Its id in the journal.
    pub id: u32,
    /// The context that its work runs in, which need not be the current one.
    pub context: Handle,
}

/// What is known of a stream from the call that created it.
#[derive(Clone, Copy)]
pub struct Created {
    /// Whether it is ordered against the legacy stream.
    blocking: bool,
    context: Handle,
    context_id: u32,
}

impl Call<'_> {
    #[inline]
    pub fn explicit_stream(&self, handle: Handle) -> Handle {
        match handle {
            0 if self.entry.per_thread => driver::STREAM_PER_THREAD,
            0 => driver::STREAM_LEGACY,
            handle => handle,
        }
    }

    #[inline(always)]
    pub fn stream(&mut self, handle: Handle) -> Resolved {
        let (cuda, data) = (self.cuda, self.data);
        let handle = self.explicit_stream(handle);
        // CUPTI gives a callback the parent of a green context.
        let may_be_green =
            handle <= driver::STREAM_PER_THREAD && cuda.has_green_contexts.load(Ordering::Relaxed);
        // SAFETY: the pointer is to a live handle.
        let current = may_be_green
            .then(|| unsafe { ask_optional!(cuda.queries.current_context, |context| (context)) });
        let current = current.flatten().unwrap_or(data.context);
        let recent = (self.thread.cuda.streams).recent(&cuda.stream_epoch, Key { handle, current });
        recent.unwrap_or_else(|| self.look_up_stream(handle, current))
    }

    /// The id of the stream that the call was given, or 0 if it takes none.
    /// A CUPTI that has no parameter struct for the call may pass no parameters.
    pub fn given_stream(&mut self) -> u32 {
        if self.data.params.is_null() {
            return 0;
        }
        (self.optional_word(Role::Stream)).map_or(0, |stream| self.stream(stream).id)
    }

    #[inline(never)]
    fn look_up_stream(&mut self, handle: Handle, current: Handle) -> Resolved {
        let (cuda, process, key) = (self.cuda, self.thread.process, Key { handle, current });
        let define = || define(process, cuda, self.data, key);
        self.thread
            .cuda
            .streams
            .get(&cuda.stream_epoch, key, define)
    }

    /// The flags are taken here because asking for them later could disturb a capture.
    pub fn stream_created(&mut self) {
        let created = Created {
            blocking: self.half_word(Role::Choice) & driver::STREAM_NON_BLOCKING == 0,
            context: self.data.context,
            context_id: self.data.context_id,
        };
        lock(&self.cuda.streams).insert(self.made(), created);
        self.cuda.stream_epoch.advance();
    }
}

#[cold]
fn define(process: &Process, cuda: &Cuda, data: &CallbackData, key: Key) -> Resolved {
    let created = lock(&cuda.streams).get(&key.handle).copied();
    let (kind, asked, per_thread) = match key.handle {
        driver::STREAM_LEGACY => (StreamKind::Legacy, 0, 0),
        driver::STREAM_PER_THREAD => (StreamKind::PerThread, 0, 1),
        handle if created.is_some_and(|created| created.blocking) => {
            (StreamKind::Blocking, handle, 0)
        }
        handle => (StreamKind::NonBlocking, handle, 0),
    };
    // A stream of a green context is told from one of its parent only by asking.
    let may_be_green = asked != 0 && cuda.has_green_contexts.load(Ordering::Relaxed);
    // SAFETY: the driver has just accepted this stream.
    let own = may_be_green
        .then(|| unsafe { ask_optional!(cuda.queries.stream_context, |context| (asked, context)) });
    let context = own
        .flatten()
        .or(created.map(|created| created.context))
        .unwrap_or(key.current);
    // SAFETY: as above.
    let number_in =
        |context| ask(|id| unsafe { (cuda.cupti.stream_id)(context, asked, per_thread, id) });
    let number = [context, data.context, 0]
        .into_iter()
        .find_map(number_in)
        .unwrap_or(0);
    let device = cuda.device_of(context);
    if lock(&process.definitions).first_use_of_device(device) {
        define_device(process, cuda, device);
    }
    let id = lock(&process.definitions).stream(Stream {
        id: 0,
        number,
        context: created.map_or(data.context_id, |created| created.context_id),
        device,
        kind,
    });
    Resolved { id, context }
}

fn define_device(process: &Process, cuda: &Cuda, ordinal: u32) {
    let mut name = [0; 256];
    // SAFETY: the driver checks the ordinal, and the name's last byte is left zero.
    let name = unsafe {
        (cuda.driver.device_name)(name.as_mut_ptr(), name.len() as i32 - 1, ordinal as i32);
        c_text(name.as_ptr())
    };
    let get = |which| cuda.device_attribute(ordinal, which).unwrap_or(0);
    process.define(&Record::Device(Device {
        ordinal,
        name,
        major: get(driver::DEVICE_MAJOR),
        minor: get(driver::DEVICE_MINOR),
        sms: get(driver::DEVICE_SMS),
        threads_per_sm: get(driver::DEVICE_THREADS_PER_SM),
        blocks_per_sm: get(driver::DEVICE_BLOCKS_PER_SM),
        registers_per_sm: get(driver::DEVICE_REGISTERS_PER_SM),
        shared_per_sm: get(driver::DEVICE_SHARED_PER_SM),
        shared_reserved_per_block: get(driver::DEVICE_SHARED_RESERVED),
    }));
}
