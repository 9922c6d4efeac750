//! Streams, and what a thread can do to their order.

use launchtrace_format::StreamKind;
use launchtrace_model::{Direction, StreamRole, Work};

/// A stream of the process, or one chain of nodes in a graph.
#[derive(Clone, Copy)]
pub struct Stream {
    pub id: u64,
    pub kind: StreamKind,
    pub context: u32,
    /// When it was last made to wait for an event, or 0.
    pub awaited_at: u64,
}

impl Stream {
    pub fn of_chain(chain: u32) -> Self {
        Stream {
            id: 1 << 32 | u64::from(chain),
            kind: StreamKind::NonBlocking,
            context: 0,
            awaited_at: 0,
        }
    }

    pub fn is_chain(self) -> bool {
        self.id >> 32 != 0
    }

    pub(super) fn role(self, earlier_streams: u32) -> StreamRole {
        match self.kind {
            StreamKind::Legacy => StreamRole::Default,
            StreamKind::PerThread => StreamRole::PerThread,
            _ => StreamRole::Own(earlier_streams),
        }
    }
}

/// A point in the order of work that a stream can be made to follow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    Event(u64),
    /// A node of the graph that is being launched, or else the start of that launch.
    Node(Option<u32>),
    /// The work so far on a context's legacy stream, and that on its blocking streams since.
    Legacy(u32),
    Blocking(u32),
    /// What all later work of a context follows.
    Context(u32),
}

/// What a thread does to the order of its streams.
#[derive(Clone, Copy)]
pub enum Ordering {
    Record(Stream, Point),
    Await(Stream, Point),
    RecordContext(u32, Point),
    AwaitContext(u32, Point),
}

/// What the host has waited for.
#[derive(Clone, Copy)]
pub enum Awaited {
    Stream(Stream),
    Event(u64),
    Everything,
}

impl Awaited {
    /// The journal's id of the stream, or 0.
    pub fn stream_id(self) -> u32 {
        match self {
            Awaited::Stream(stream) => stream.id as u32,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Wait,
    /// A memset or an upload straight after an allocation, which sets up the new memory.
    Fill {
        is_upload: bool,
    },
    Upload,
    ReadBack,
    Other,
}

impl StepKind {
    #[inline]
    pub fn of(work: &Work, has_new_memory: bool) -> Self {
        match (work, work.direction()) {
            (Work::Sync { .. }, _) => StepKind::Wait,
            (Work::Memset { .. }, _) if has_new_memory => StepKind::Fill { is_upload: false },
            (_, Some(Direction::HostToDevice)) if has_new_memory => {
                StepKind::Fill { is_upload: true }
            }
            (_, Some(Direction::HostToDevice)) => StepKind::Upload,
            (_, Some(Direction::DeviceToHost)) => StepKind::ReadBack,
            _ => StepKind::Other,
        }
    }
}
