//! Work that one thread does for another. A thread's *parent* is the one whose ranges lie around its
//! work: the caller of `backward()` for an autograd thread, the thread that XLA is compiling for,
//! or the opener of a started range.

use launchtrace_format::BackwardCaller;
use launchtrace_names as names;

use super::context::ParentThread;
use super::ranges::RangeKind;
use super::thread::{BackwardPass, WaitingCaller};
use super::{Grouper, ThreadId};
use crate::builder::Builder;

/// Threads that are looked through for one with a range of its own.
const BYSTANDERS_SEARCHED: usize = 4;

impl Grouper<'_> {
    /// An autograd thread has turned to this pass.
    pub fn begin_pass(
        &mut self,
        builder: &mut Builder<'_>,
        thread: ThreadId,
        number: u32,
        callers: &[BackwardCaller],
    ) {
        let known = |caller: &BackwardCaller| {
            let (thread, stack) = (*self.by_tid.get(&caller.tid)?, caller.stack);
            Some(WaitingCaller { thread, stack })
        };
        let mut callers = Vec::from_iter(callers.iter().filter_map(known));
        if callers.is_empty() {
            // Without Python's frames, the caller is taken to be the thread that launched last.
            callers.extend(
                self.last_launcher
                    .map(|thread| WaitingCaller { thread, stack: 0 }),
            );
        }
        callers.retain(|caller| caller.thread != thread);
        let worker = &mut self.threads[thread];
        worker.end_stack_calls(builder, &mut self.templates);
        worker.pass = Some(Box::new(BackwardPass { number, callers }));
    }

    /// `stream` is that of the work, if it has one.
    #[inline]
    pub(super) fn parent(&mut self, thread: ThreadId, stream: Option<u32>) -> Option<ParentThread> {
        if self.threads[thread].pass.is_some() {
            return self.backward_caller(thread, stream);
        }
        if self.in_ranges.is_empty() {
            return None;
        }
        (self.presumed_caller(thread, stream))
            .or_else(|| self.compiler(thread))
            .or_else(|| self.starter(thread))
    }

    fn backward_caller(&mut self, thread: ThreadId, stream: Option<u32>) -> Option<ParentThread> {
        let mut pass = self.threads[thread].pass.take()?;
        // Backward work runs in the stream of its forward work, and a thread waits for one pass.
        let likelihood = |caller: &&WaitingCaller| {
            let caller = &self.threads[caller.thread];
            (
                caller.awaited_pass == Some(pass.number),
                Some(caller.stream) == stream,
                caller.awaited_pass.is_none(),
            )
        };
        let caller = pass.callers.iter().rev().max_by_key(likelihood).copied();
        if let Some(caller) = caller.filter(|_| stream.is_some()) {
            self.threads[caller.thread].awaited_pass = Some(pass.number);
            pass.callers.retain(|other| other.thread == caller.thread);
        }
        self.threads[thread].pass = Some(pass);
        caller.map(|caller| self.waiting(caller))
    }

    /// An older tracer did not say which threads are autograd's. In a PyTorch process, those are
    /// taken to be the ones that go on in the main thread's stream.
    #[inline]
    fn presumed_caller(&self, thread: ThreadId, stream: Option<u32>) -> Option<ParentThread> {
        if !self.definitions.hides_autograd {
            return None;
        }
        let main = *self.by_tid.get(&self.definitions.process.pid)?;
        let (caller, own) = (&self.threads[main], &self.threads[thread].ranges);
        let is_likely = main != thread
            && !caller.ranges.is_empty()
            && own.is_empty()
            && stream == Some(caller.stream);
        is_likely.then(|| {
            self.waiting(WaitingCaller {
                thread: main,
                stack: 0,
            })
        })
    }

    fn waiting(&self, WaitingCaller { thread, stack }: WaitingCaller) -> ParentThread {
        ParentThread {
            thread,
            depth: self.threads[thread].ranges.depth(),
            is_waiting: true,
            stack,
        }
    }

    /// XLA tries kernels on the threads of a pool.
    #[inline]
    fn compiler(&self, thread: ThreadId) -> Option<ParentThread> {
        let (&compiler, own) = (self.compilers.first()?, &self.threads[thread].ranges);
        let is_helper = !self.compilers.contains(&thread) && !own.run_a_jitted_function();
        let position = self.threads[compiler]
            .ranges
            .outermost(RangeKind::Compilation)?;
        is_helper.then_some(ParentThread {
            thread: compiler,
            depth: position + 1,
            is_waiting: false,
            stack: 0,
        })
    }

    /// The opener of the process's only started range, for a thread that has no range of its own.
    #[inline]
    fn starter(&self, thread: ThreadId) -> Option<ParentThread> {
        if self.started.len() != 1 || !self.threads[thread].ranges.is_empty() {
            return None;
        }
        let (&id, &opener) = self.started.first_key_value()?;
        Some(ParentThread {
            thread: opener,
            depth: self.threads[opener].ranges.position_of_started(id)? + 1,
            is_waiting: false,
            stack: 0,
        })
    }

    /// Notes a kernel that is in no range, while another thread has one open.
    pub(super) fn note_bystander(&self, builder: &mut Builder<'_>) {
        let others = self.in_ranges.iter().take(BYSTANDERS_SEARCHED);
        let mut ranges = others.filter_map(|&other| self.threads[other].ranges.innermost_own());
        if let Some(range) = ranges.next() {
            let name = names::calls::without_counters(&range.opening.name);
            builder.log.bystanders.add(&name, 1);
        }
    }
}
