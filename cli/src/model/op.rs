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

/// A duration in 32 bits: exact up to a second, and within a millionth beyond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Nanos(u32);

impl Nanos {
    const DIGITS: u32 = 30;
    const SCALE: u32 = 10;
    const MASK: u32 = (1 << Self::DIGITS) - 1;

    pub fn new(value: u64) -> Self {
        let scale = (0..4).find(|scale| value >> (scale * Self::SCALE) <= Self::MASK.into());
        Nanos(scale.map_or(u32::MAX, |scale| {
            scale << Self::DIGITS | (value >> (scale * Self::SCALE)) as u32
        }))
    }

    pub fn get(self) -> u64 {
        u64::from(self.0 & Self::MASK) << ((self.0 >> Self::DIGITS) * Self::SCALE)
    }

    pub fn after(self, start: u64) -> Span {
        Span {
            start,
            end: start.saturating_add(self.get()),
        }
    }
}

/// Where an operation came from and where it ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub process: Id<Process>,
    pub thread: u32,
    pub device: Option<u32>,
    pub stream: Option<u32>,
    pub mode: Mode,
}

/// There may be a hundred million of these, so they hold ids and no padding.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub(crate) struct OpData {
    pub work: Id<Work>,
    pub site: Id<Site>,
    pub instance: Option<Id<InstanceData>>,
    pub host_start: u64,
    pub host_time: Nanos,
    pub gpu_start: u64,
    pub gpu_time: Nanos,
}

impl OpData {
    /// The `gpu_start` of an operation that the GPU did not time.
    pub const UNTIMED: u64 = u64::MAX;

    pub fn host(&self) -> Span {
        self.host_time.after(self.host_start)
    }

    pub fn gpu(&self) -> Option<Span> {
        (self.gpu_start != Self::UNTIMED).then(|| self.gpu_time.after(self.gpu_start))
    }
}

#[derive(Clone, Copy)]
pub struct Op<'t> {
    trace: &'t Trace,
    data: &'t OpData,
}

impl<'t> Op<'t> {
    pub(crate) fn new(trace: &'t Trace, id: Id<OpData>) -> Self {
        Op {
            trace,
            data: &trace.ops[id],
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
        self.data.host()
    }

    /// When the GPU ran it, if that was timed.
    pub fn gpu(self) -> Option<Span> {
        self.data.gpu()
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
        self.data.instance.map(|id| Instance::new(self.trace, id))
    }

    pub fn process(self) -> Id<Process> {
        self.site().process
    }

    /// The kernel's id of the submitting thread.
    pub fn thread(self) -> u32 {
        self.site().thread
    }

    /// The device's ordinal in its process.
    pub fn device(self) -> Option<u32> {
        self.site().device
    }

    /// CUPTI's number for the stream, as nsys shows it. Absent for a wait on no stream.
    pub fn stream(self) -> Option<u32> {
        self.site().stream
    }

    pub fn mode(self) -> Mode {
        self.site().mode
    }

    fn site(self) -> &'t Site {
        &self.trace.sites[self.data.site]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_exact_below_a_second_and_close_above() {
        for value in [0, 1, 999_999_999, (1 << 30) - 1] {
            assert_eq!(Nanos::new(value).get(), value);
        }
        for value in [1 << 30, 3_000_000_001, 86_400_000_000_123] {
            assert!(value - Nanos::new(value).get() <= value / 1_000_000);
        }
        assert!(Nanos::new(u64::MAX) > Nanos::new(86_400_000_000_123));
    }

    #[test]
    fn an_operation_takes_36_bytes() {
        assert_eq!(size_of::<OpData>(), 36);
    }
}
