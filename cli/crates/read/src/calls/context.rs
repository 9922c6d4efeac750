//! What lies around a driver call.

use std::rc::Rc;

use launchtrace_model::{Id, Source};

use super::stacks::StackFacts;
use super::thread::ThreadId;

/// The thread, parent thread and stack of one driver call. The rules go by these alone.
pub struct CallContext {
    pub thread: ThreadId,
    pub parent: Option<ParentThread>,
    pub stack_facts: Option<Rc<StackFacts>>,
}

/// The thread that another works for, and whose ranges lie around that work.
#[derive(Clone, Copy)]
pub struct ParentThread {
    pub thread: ThreadId,
    /// How many of the parent's ranges, from the outermost, lie around the work.
    pub depth: usize,
    /// The parent is blocked until the work is done, so the two threads' operations have one order.
    pub is_waiting: bool,
    /// The id of its Python stack, or 0.
    pub stack: u32,
}

impl CallContext {
    /// The thread whose unmarked work this is.
    pub fn owner(&self) -> ThreadId {
        let caller = self.parent.filter(|parent| parent.is_waiting);
        caller.map_or(self.thread, |parent| parent.thread)
    }

    pub fn source(&self) -> Option<Id<Source>> {
        self.stack_facts.as_ref()?.lines.own
    }
}
