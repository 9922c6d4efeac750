//! One record of the GPU's, on the trace's clock.

use launchtrace_format::chunk::Stamp;
use launchtrace_format::{GpuKind, GpuRun, NodeId};
use launchtrace_model::Span;

use crate::definitions::LaneClock;

/// A longer duration can only be damage. Cutting it keeps every time well below the largest number.
const LONGEST: u64 = 1 << 62;

#[derive(Clone, Copy, Debug)]
pub struct Ran {
    pub node: NodeId,
    pub span: Option<Span>,
    pub kind: GpuKind,
    pub shape: u32,
    pub stream: u32,
}

impl Ran {
    #[inline]
    pub fn new(clock: LaneClock, stamp: Stamp, run: GpuRun) -> Self {
        let start = clock.time(stamp.time);
        Ran {
            node: run.node,
            span: run.duration.map(|duration| Span {
                start,
                end: start + duration.min(LONGEST),
            }),
            kind: run.kind,
            shape: run.shape,
            stream: run.stream_number,
        }
    }

    /// Untimed records sort last.
    pub fn start(&self) -> u64 {
        self.span.map_or(u64::MAX, |span| span.start)
    }
}
