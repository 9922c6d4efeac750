//! The calls that hold the host without being a synchronise, and the delays that are no steps.
//!
//! A call is a wait by what it was given, and never by how long it took. `tests/gpu/test_waits.py`
//! holds these rules, and those of [`memory`](super::memory), against what a GPU does.

use std::sync::atomic::Ordering;

use cupti_sys::driver::{self, MemoryOperation};
use cupti_sys::entry_points::{Action, Role};
use launchtrace_format::{DelayCause, NodeId, Record, WaitCause, Work};

use super::ask_optional;
use super::call::Call;
use crate::{c_list, locks};

pub fn waits_for_value(operations: &[MemoryOperation]) -> bool {
    let waits = [driver::OPERATION_WAIT_32, driver::OPERATION_WAIT_64];
    operations
        .iter()
        .any(|operation| waits.contains(&operation.kind))
}

impl Call<'_> {
    /// For the calls where that can be told only before they are made.
    #[inline]
    pub fn will_wait(&self) -> bool {
        match self.entry.action {
            Action::Free => {
                let pointer = self.word(Role::Target);
                pointer != 0 && !self.cuda.is_pooled(pointer)
            }
            Action::SetLimit => match self.half_word(Role::Choice) {
                limit @ driver::LIMIT_STACK => {
                    // SAFETY: the pointer is to a live integer.
                    let before = unsafe {
                        ask_optional!(self.cuda.queries.context_limit, |bytes| (bytes, limit))
                    };
                    before != Some(self.word(Role::Value))
                }
                limit => limit == driver::LIMIT_PERSISTING_CACHE,
            },
            _ => false,
        }
    }

    pub fn wait_for_context(&mut self, cause: WaitCause) {
        self.wait(cause, self.data.context_id.into());
    }

    pub fn given_memset(&self, element: usize) -> Work {
        let sides = [
            self.word(Role::Size),
            self.optional_word(Role::Height).unwrap_or(1),
        ];
        match sides.into_iter().fold(element, usize::saturating_mul) as u64 {
            0 => Work::Nothing,
            bytes => Work::Memset { bytes },
        }
    }

    pub fn memset(&mut self, work: Work) {
        self.submit(work, self.stream_argument());
        if self.entry.stream.is_none()
            && !self.thread.cuda.during.captured.is_some()
            && self
                .cuda
                .holds_synchronous_call(&[self.cuda.memory_at(self.word(Role::Target))])
        {
            let stream = self.stream(0).id;
            self.wait(WaitCause::Memset, stream.into());
        }
    }

    /// A library that was never used has nothing to unload, and a context that others still hold is
    /// not destroyed. What the runtime tears down at exit is not the program's doing.
    pub fn torn_down(&mut self) {
        let during = &self.thread.cuda.during;
        match during.destroyed {
            _ if locks::EXITING.load(Ordering::Relaxed) => {}
            Some(context) => self.wait(WaitCause::Reconfigure, context.into()),
            None if during.unloaded => self.wait_for_context(WaitCause::Module),
            None => {}
        }
    }

    pub fn delay(&mut self, cause: DelayCause, duration: u64, stream: u32) {
        let (stack, node) = (self.thread.stack(), NodeId::default());
        self.write(&Record::Delay {
            cause,
            stack,
            node,
            duration,
            stream,
        });
    }

    /// One that was captured has made a node, and is journalled with its graph.
    pub fn stream_delay(&mut self, cause: DelayCause) {
        if !self.thread.cuda.during.added_node {
            let stream = self.given_stream();
            self.delay(cause, 0, stream);
        }
    }

    pub fn memory_operations(&mut self) {
        let (list, count) = (self.word(Role::Description), self.half_word(Role::Count));
        // SAFETY: the driver has just accepted this list.
        if waits_for_value(unsafe { c_list(list as *const _, count as usize) }) {
            self.stream_delay(DelayCause::WaitValue);
        }
    }

    pub fn poll_continues(&mut self) {
        self.thread
            .cuda
            .polling_since
            .get_or_insert(self.returned - self.duration);
    }

    /// A whole loop of queries is one record.
    pub fn poll_ended(&mut self) {
        if let Some(since) = self.thread.cuda.polling_since.take() {
            self.delay(DelayCause::Poll, self.returned - since, 0);
        }
        let event = self.optional_word(Role::Event).unwrap_or(0) as u64;
        let stream = self.given_stream();
        self.write(&Record::FoundDone { event, stream });
    }
}
