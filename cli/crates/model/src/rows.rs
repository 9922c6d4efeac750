//! A trace's operations one by one, for the outputs that list them all.

use std::io;

use super::{Op, Range};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// By the start of each operation's driver call.
    Submission,
    /// The same, with each range at its start.
    SubmissionWithRanges,
    /// The steps of an instance follow each other, and instances are in order of their first.
    Instances,
}

pub enum Entry<'t> {
    Op(Op<'t>),
    Range(Range),
}

impl<'t> Entry<'t> {
    pub fn into_op(self) -> Option<Op<'t>> {
        match self {
            Entry::Op(op) => Some(op),
            Entry::Range(_) => None,
        }
    }
}

/// Something that can go through a trace's file again.
pub trait Rows {
    /// The entries in this order. They end with the first error.
    fn rows(&self, order: Order) -> Box<dyn Iterator<Item = io::Result<Entry<'_>>> + '_>;
}
