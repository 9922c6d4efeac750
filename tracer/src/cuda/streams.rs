//! Turns a stream handle into the id of a journalled stream, and journals its device.

use cupti_sys::entry_points::Arg;
use cupti_sys::{Handle, driver};
use launchtrace_format::{Device, Record, Stream, StreamKind};

use super::call::Call;
use super::{Cuda, ask};
use crate::process::Process;
use crate::{c_text, lock};

/// Handle and context. The null stream is first replaced by the one that it stands for.
pub type Key = (Handle, u32);

impl Call<'_> {
    #[inline]
    pub fn stream(&mut self, handle: Handle) -> u32 {
        let handle = match handle {
            0 if self.entry.per_thread => driver::STREAM_PER_THREAD,
            0 => driver::STREAM_LEGACY,
            handle => handle,
        };
        let (cuda, process, data) = (self.cuda, self.thread.process, self.data);
        let define = || define(process, cuda, data.context, data.context_id, handle);
        self.thread
            .cuda
            .streams
            .id(&cuda.stream_epoch, (handle, data.context_id), define)
    }

    /// The flags are taken here because asking for them later could disturb a capture.
    pub fn stream_created(&mut self) {
        // SAFETY: the first argument points to the new stream.
        if let Some(&stream) = unsafe { self.pointee::<Handle>(Arg(0)) } {
            let blocking = self.half_word(Arg(1)) & driver::STREAM_NON_BLOCKING == 0;
            lock(&self.cuda.blocking_streams).insert(stream, blocking);
            self.cuda.stream_epoch.advance();
        }
    }
}

#[cold]
fn define(process: &Process, cuda: &Cuda, context: Handle, context_id: u32, handle: Handle) -> u32 {
    let (kind, asked, per_thread) = match handle {
        driver::STREAM_LEGACY => (StreamKind::Legacy, 0, 0),
        driver::STREAM_PER_THREAD => (StreamKind::Blocking, 0, 1),
        _ if lock(&cuda.blocking_streams).get(&handle) == Some(&true) => {
            (StreamKind::Blocking, handle, 0)
        }
        _ => (StreamKind::NonBlocking, handle, 0),
    };
    // SAFETY: the driver has just accepted this stream.
    let number_in =
        |context| ask(|id| unsafe { (cuda.cupti.stream_id)(context, asked, per_thread, id) });
    // A stream may belong to another context than the current one.
    let number = number_in(context).or_else(|| number_in(0)).unwrap_or(0);
    let device = cuda.device_of(context);
    if lock(&process.definitions).first_use_of_device(device) {
        define_device(process, cuda, device);
    }
    lock(&process.definitions).stream(Stream {
        id: 0,
        number,
        context: context_id,
        device,
        kind,
    })
}

fn define_device(process: &Process, cuda: &Cuda, ordinal: u32) {
    let mut name = [0; 256];
    // SAFETY: the driver checks the ordinal, and the name's last byte is left zero.
    let (name, get) = unsafe {
        (cuda.driver.device_name)(name.as_mut_ptr(), name.len() as i32 - 1, ordinal as i32);
        let get = |which| {
            ask(|value| (cuda.driver.device_attribute)(value, which, ordinal as i32)).unwrap_or(0)
                as u32
        };
        (c_text(name.as_ptr()), get)
    };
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
