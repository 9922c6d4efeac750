//! A trace's operations one by one, for the outputs that list them all.

use std::io;

use crate::{Amount, Id, Op, Process, Span, Text, UsageKind};

/// An NVTX range. One that was never closed ends with its process's last record.
#[derive(Debug)]
pub struct Range {
    pub process: Id<Process>,
    pub thread: u32,
    pub name: Text,
    pub span: Span,
    /// The range was pushed and popped, not started and ended.
    pub pushed: bool,
}

/// One driver call that allocated, freed or prefetched memory, loaded code or worked on a graph.
#[derive(Clone, Copy, Debug)]
pub struct UsageEvent {
    pub process: Id<Process>,
    pub thread: u32,
    pub kind: UsageKind,
    pub amount: Amount,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Operations come by the start of their driver calls.
    Submission,
    /// Operations come in that order, with each range and each [`UsageEvent`] at its start.
    SubmissionWithRanges,
    /// The steps of an instance follow each other, and instances are in order of their first.
    Instances,
}

#[expect(
    clippy::large_enum_variant,
    reason = "nearly every entry is an operation"
)]
pub enum Entry<'t> {
    Op(Op<'t>),
    Range(Range),
    Usage(UsageEvent),
}

impl<'t> Entry<'t> {
    pub fn into_op(self) -> Option<Op<'t>> {
        match self {
            Entry::Op(op) => Some(op),
            Entry::Range(_) | Entry::Usage(_) => None,
        }
    }
}

/// Something that can go through a trace's file again.
pub trait Rows {
    /// The entries in this order. They end with the first error.
    fn rows(&self, order: Order) -> Box<dyn Iterator<Item = io::Result<Entry<'_>>> + '_>;
}
