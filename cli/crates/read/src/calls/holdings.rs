//! Follows each allocation to its end, to tell a program's own memory from a caching allocator's.

use launchtrace_model::summary::Resource;
use launchtrace_model::{Id, MemoryKind, Path};
use rustc_hash::FxHashMap;

use super::thread::{Thread, ThreadId};
use crate::sink::Sink;

pub struct Holding {
    pub range: Path,
    pub memory: MemoryKind,
    pub bytes: u64,
    pub thread: ThreadId,
    /// The [test](Thread::test_number) that it was made in, if any.
    pub test: Option<u64>,
    /// The memory is the program's own even if it is never freed.
    pub is_own: bool,
    /// The allocation lies in a selected range, or just before a selected call.
    pub is_wanted: bool,
}

#[derive(Default)]
pub struct Holdings {
    by_address: FxHashMap<u64, Holding>,
    /// The addresses that are wanted if their thread's next call is selected.
    undecided: FxHashMap<Id<Thread>, Vec<u64>>,
}

impl Holding {
    fn hand_on(self, sink: &mut dyn Sink, was_freed: bool) {
        let Holding { memory, bytes, .. } = self;
        let is_kept = !was_freed && !self.is_own;
        if self.is_wanted {
            sink.range_use(
                self.range,
                Resource::Allocation {
                    memory,
                    bytes,
                    is_kept,
                },
            );
        }
    }
}

impl Holdings {
    pub fn allocate(&mut self, sink: &mut dyn Sink, address: u64, holding: Holding) {
        if !holding.is_wanted {
            self.undecided
                .entry(holding.thread)
                .or_default()
                .push(address);
        }
        if let Some(lost) = self.by_address.insert(address, holding) {
            lost.hand_on(sink, false);
        }
    }

    /// `test_of` gives the test that a thread is in now.
    pub fn free(
        &mut self,
        sink: &mut dyn Sink,
        address: u64,
        test_of: impl Fn(ThreadId) -> Option<u64>,
    ) {
        if let Some(holding) = self.by_address.remove(&address) {
            let is_in_time = holding.test.is_none() || holding.test == test_of(holding.thread);
            holding.hand_on(sink, is_in_time);
        }
    }

    pub fn begin_call(&mut self, thread: ThreadId, is_selected: bool) {
        for address in self.undecided.remove(&thread).into_iter().flatten() {
            (self.by_address.entry(address)).and_modify(|holding| holding.is_wanted |= is_selected);
        }
    }

    pub fn finish(self, sink: &mut dyn Sink) {
        (self.by_address.into_values()).for_each(|holding| holding.hand_on(sink, false));
    }
}
