//! A graph's edges between chains, as the events that would give the same order.

use crate::order::{Ordering, Point, Stream, StreamOrder};

/// A node's chain, and its edges to other chains.
#[derive(Clone, Default)]
pub struct Link {
    pub chain: u32,
    pub awaits: Vec<u32>,
    pub is_awaited: bool,
}

impl Link {
    /// Makes the node's stream wait, before its step.
    pub fn enter(&self, order: &mut StreamOrder, stream: Stream) {
        for &node in &self.awaits {
            order.apply(Ordering::Await(stream, Point::Node(Some(node))));
        }
    }

    /// Lets other nodes wait for this one, after its step.
    pub fn leave(&self, order: &mut StreamOrder, stream: Stream, node: u32) {
        if self.is_awaited {
            order.apply(Ordering::Record(stream, Point::Node(Some(node))));
        }
    }
}
