//! One operation among the rows of a trace, with its instance and call.

use super::{
    Id, Instance, Kernel, Membership, Mode, Operation, Placement, Process, Span, Trace, Work,
};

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

    /// The id of the work: a cheap key for whatever is derived from it.
    pub fn work_id(self) -> Id<Work> {
        self.data.work
    }

    pub fn placement(self) -> &'t Placement {
        &self.trace.placements[self.data.placement]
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
        (!self.data.site.timing.disturbs()).then(|| self.host().duration())
    }

    /// When the GPU ran it, if that was timed.
    pub fn gpu(self) -> Option<Span> {
        self.data.gpu
    }

    /// The operation's time on the GPU or, for a host wait, on the host.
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

    /// The operation's position in its instance, from 0.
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
