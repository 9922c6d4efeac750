//! One operation that ran, as the reader makes it: a launch, a memset, a copy or a host wait.

use crate::{Id, Mode, Placement, Process, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    #[inline]
    pub fn ending_at(end: u64, duration: u64) -> Span {
        let start = end.saturating_sub(duration);
        Span { start, end }
    }

    #[inline]
    pub fn duration(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// The least span that holds both.
    #[inline]
    pub fn join(self, other: Span) -> Span {
        Span {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }
}

/// What the tracer did about an operation's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimingState {
    /// The operation has a time if the process timed work of its kind, unless that was lost.
    Timed,
    /// The operation lies between the windows of sampled timing.
    Skipped,
    /// Counters held it up, and measured nothing.
    Held,
    Measured,
}

impl TimingState {
    /// Whether the times around it are not the program's own either.
    #[inline]
    pub fn disturbs(self) -> bool {
        matches!(self, TimingState::Held | TimingState::Measured)
    }
}

/// Where an operation came from, where it ran, and how it was watched.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub process: Id<Process>,
    pub thread: u32,
    pub device: Option<u32>,
    pub stream: Option<u32>,
    pub mode: Mode,
    pub timing: TimingState,
}

/// An operation, joined with the GPU's record of it.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub work: Id<Work>,
    pub site: Site,
    /// The default until the operation has become a step.
    pub placement: Id<Placement>,
    pub host: Span,
    pub gpu: Option<Span>,
    /// The stream has waited for an event since the step before. This is set with the placement.
    pub follows_event: bool,
}

impl Operation {
    /// An operation that has no GPU record and no placement yet.
    #[inline]
    pub fn new(work: Id<Work>, site: Site, host: Span) -> Self {
        Operation {
            work,
            site,
            placement: Id::default(),
            host,
            gpu: None,
            follows_event: false,
        }
    }
}
