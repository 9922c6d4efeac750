//! Follows which of a thread's launches the tracer timed, skipped or measured.

use std::sync::Arc;

use launchtrace_format::{Counters, Unmeasured};
use launchtrace_model::{ProblemKind, Reading, TimingState};

use super::builder::Builder;
use super::definitions::Definitions;

#[derive(Default)]
pub struct TimingTracker {
    /// The thread is between two windows of sampled timing.
    pub is_skipping: bool,
    /// What counters did to the driver call whose record comes next.
    next: Option<TimingState>,
}

impl TimingTracker {
    /// The state of the operations of the record that is being read.
    #[inline]
    pub fn take(&mut self) -> TimingState {
        match self.next.take() {
            Some(timing) => timing,
            None if self.is_skipping => TimingState::Skipped,
            None => TimingState::Timed,
        }
    }

    #[cold]
    pub fn measured(
        &mut self,
        builder: &mut Builder<'_>,
        definitions: &Definitions,
        counters: &Counters,
    ) {
        let share = |parts: u32| f64::from(parts.min(Counters::WHOLE)) / f64::from(Counters::WHOLE);
        let names = definitions
            .metrics
            .get(&counters.device)
            .into_iter()
            .flatten()
            .cloned();
        self.next = Some(TimingState::Measured);
        builder.sink.reading(Arc::new(Reading {
            achieved_occupancy: share(counters.occupancy),
            sm_active: share(counters.sm_active),
            dram_bytes: (!counters.lacks_dram).then_some(counters.dram_bytes),
            instructions: counters.instructions,
            imbalance: (counters.imbalance > 0)
                .then(|| f64::from(counters.imbalance) / f64::from(Counters::WHOLE)),
            duration: counters.duration,
            metrics: names
                .zip(counters.further.iter().map(|&bits| f64::from_bits(bits)))
                .collect(),
        }));
    }

    #[cold]
    pub fn unmeasured(&mut self, builder: &mut Builder<'_>, reason: Unmeasured) {
        self.next = Some(TimingState::Held);
        let why = match reason {
            // The tracer has said what there is to say about these.
            Unmeasured::Held | Unmeasured::Failed => return,
            Unmeasured::GpuNotIdle => {
                "earlier work did not finish in time, as when a kernel waits for the host"
            }
            Unmeasured::Unfinished => {
                "it did not finish in time: it runs for long, or waits for the host or another kernel"
            }
            Unmeasured::OtherThread => "another thread stayed in a driver call",
            Unmeasured::GreenContext => {
                "it may run in a green context, which the profiler cannot measure"
            }
            Unmeasured::Capture => "a stream was being captured",
        };
        let message = format!("a launch has no counters, because {why}");
        builder
            .log
            .problem(ProblemKind::Environment, false, message);
    }
}
