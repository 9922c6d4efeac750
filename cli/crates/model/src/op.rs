//! One operation that ran: a launch, a memset, a copy or a host wait.

use super::{Id, Instance, InstanceData, Kernel, Mode, Process, Trace, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub fn duration(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// The least span that holds both.
    pub fn join(self, other: Span) -> Span {
        Span {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }
}

/// What the tracer did about an operation's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Watch {
    /// It has a time if the process timed work of its kind, unless that was lost.
    Timed,
    /// It lies between the windows of sampled timing.
    Skipped,
    /// Counters held it up, and measured nothing.
    Held,
    Measured,
}

impl Watch {
    /// Whether the times around it are not the program's own either.
    pub fn disturbs(self) -> bool {
        matches!(self, Watch::Held | Watch::Measured)
    }
}

/// Where an operation came from, where it ran, and how it was watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub process: Id<Process>,
    pub thread: u32,
    pub device: Option<u32>,
    pub stream: Option<u32>,
    pub mode: Mode,
    pub watch: Watch,
}

/// An operation, joined with the GPU's record of it.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub work: Id<Work>,
    pub site: Site,
    pub host: Span,
    pub gpu: Option<Span>,
}

/// An operation's place in its instance.
#[derive(Clone, Copy, Debug)]
pub struct Membership {
    pub instance: InstanceData,
    /// From 0.
    pub step: u64,
}

#[derive(Clone, Copy)]
pub struct Op<'t> {
    trace: &'t Trace,
    pub data: Operation,
    pub membership: Option<Membership>,
}

impl<'t> Op<'t> {
    pub fn new(trace: &'t Trace, data: Operation, membership: Option<Membership>) -> Self {
        Op {
            trace,
            data,
            membership,
        }
    }

    pub fn work(self) -> &'t Work {
        &self.trace.works[self.data.work]
    }

    /// Equal just when the work is: a cheap key for whatever is derived from it.
    pub fn work_id(self) -> Id<Work> {
        self.data.work
    }

    pub fn kernel(self) -> Option<&'t Kernel> {
        self.work()
            .launch()
            .map(|launch| &self.trace.kernels[launch.kernel])
    }

    /// The driver call that submitted it: in a replay, the graph's launch.
    pub fn host(self) -> Span {
        self.data.host
    }

    /// How long that call took, unless counters held it up.
    pub fn host_time(self) -> Option<u64> {
        (!self.data.site.watch.disturbs()).then(|| self.host().duration())
    }

    /// When the GPU ran it, if that was timed.
    pub fn gpu(self) -> Option<Span> {
        self.data.gpu
    }

    /// For a host wait its time on the host, else its time on the GPU.
    pub fn time(self) -> Option<u64> {
        if self.work().is_sync() {
            Some(self.host())
        } else {
            self.gpu()
        }
        .map(Span::duration)
    }

    /// `None` for a host wait that is part of no call.
    pub fn instance(self) -> Option<Instance<'t>> {
        Some(Instance::new(self.trace, self.membership?.instance))
    }

    /// Its position in its instance, from 0.
    pub fn step(self) -> Option<u64> {
        Some(self.membership?.step)
    }

    pub fn process(self) -> Id<Process> {
        self.data.site.process
    }

    /// The kernel's id of the submitting thread.
    pub fn thread(self) -> u32 {
        self.data.site.thread
    }

    /// The device's ordinal in its process.
    pub fn device(self) -> Option<u32> {
        self.data.site.device
    }

    /// CUPTI's number for the stream, as nsys shows it. Absent for a wait on no stream.
    pub fn stream(self) -> Option<u32> {
        self.data.site.stream
    }

    pub fn mode(self) -> Mode {
        self.data.site.mode
    }
}
