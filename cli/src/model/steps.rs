//! A call's steps and times, summarised over its instances when a view asks for them.

use super::stats::Samples;
use super::work::volume;
use super::{Bounds, Call, Dim3, Instance, Op, Stats, Timing, Work};
use crate::repeats::{self, Repeat};

/// One position in a call's sequence.
#[derive(Clone, Debug)]
pub struct Step<'t> {
    /// From 0.
    pub position: usize,
    /// As in the first instance.
    pub work: &'t Work,
    /// The smallest and largest grid, by blocks.
    pub grids: Option<Bounds<Dim3>>,
    pub bytes: Option<Bounds<u64>>,
    /// Static and dynamic shared memory together.
    pub shared: Option<Bounds<u64>>,
    /// On the GPU, or for a host wait on the host.
    pub time: Option<Stats>,
    /// How long the GPU had none of this call's timed work before it.
    pub gap: Option<Stats>,
    /// An untimed memset or copy lies in that gap.
    pub gap_holds_untimed: bool,
    /// The median start, from the start of the call's GPU span.
    pub offset: Option<u64>,
    /// Executions of a kernel that have no time.
    pub untimed: u64,
}

/// Steps that follow each other `repeats` times, summarised over all of those.
#[derive(Clone, Debug)]
pub struct Block<'t> {
    pub steps: Vec<Step<'t>>,
    pub repeats: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct CallTimes {
    pub host: Option<Stats>,
    pub span: Option<Stats>,
    pub busy: Option<Stats>,
    /// Absent if the call has no host wait.
    pub waits: Option<Stats>,
    /// Absent if queries were not recorded.
    pub queries: Option<Stats>,
}

impl CallTimes {
    /// Absent for a host wait, whose time is not the GPU's.
    pub fn share_of_step(&self, step: &Step<'_>) -> Option<f64> {
        self.share_of_span(step.time.filter(|_| !step.work.is_sync()))
    }

    /// A time's median over the span's, from 0 to 1.
    pub fn share_of_span(&self, time: Option<Stats>) -> Option<f64> {
        let span = self.span.filter(|span| span.median > 0)?;
        Some((time?.median as f64 / span.median as f64).min(1.0))
    }
}

impl<'t> Call<'t> {
    pub fn times(self) -> CallTimes {
        let of = |measure: &dyn Fn(Instance<'t>) -> Option<u64>| {
            Stats::of(self.instances().map(measure))
        };
        let has_waits = self.first().ops().any(|op| op.work().is_sync());
        let has_queries =
            |instance: Instance| self.trace.processes[instance.process()].timing == Timing::All;
        CallTimes {
            host: of(&|instance| Some(instance.host().duration())),
            span: self.span(),
            busy: of(&Instance::busy_time),
            waits: of(&|instance| has_waits.then(|| instance.wait_time())),
            queries: of(&|instance| has_queries(instance).then(|| instance.query_time())),
        }
    }

    /// Just the `span` of [`Self::times`].
    pub fn span(self) -> Option<Stats> {
        Stats::of(
            self.instances()
                .map(|instance| Some(instance.gpu_span()?.duration())),
        )
    }

    /// Every step, in order. Each is computed as it is asked for.
    pub fn steps(self) -> impl Iterator<Item = Step<'t>> {
        let mut walk = Walk::new(self);
        (0..self.first().ops().len()).flat_map(move |start| {
            walk.block(Repeat {
                start,
                length: 1,
                times: 1,
            })
            .steps
        })
    }

    /// The steps with each run of a repeating block given once.
    pub fn blocks(self) -> impl Iterator<Item = Block<'t>> {
        let (first, mut walk) = (self.first(), Walk::new(self));
        let same = move |a, b| {
            let (a, b) = (first.op(a), first.op(b));
            a.work_id() == b.work_id() || a.work().shape() == b.work().shape()
        };
        repeats::find(first.ops().len(), same).map(move |repeat| walk.block(repeat))
    }
}

/// Goes through all instances side by side, a block of steps at a time.
pub(crate) struct Walk<'t> {
    call: Call<'t>,
    /// For each instance, unless the call has one step and so no gaps or offsets to speak of.
    clocks: Vec<Clock>,
}

#[derive(Clone, Copy, Default)]
struct Clock {
    start: Option<u64>,
    busy_until: Option<u64>,
    passed_untimed: bool,
}

struct Row<'t> {
    step: Step<'t>,
    time: Samples,
    gap: Samples,
    offset: Samples,
}

impl<'t> Walk<'t> {
    pub fn new(call: Call<'t>) -> Self {
        let clocks = call.instances().map(Clock::at_start);
        Walk {
            call,
            clocks: if call.first().ops().len() > 1 {
                clocks.collect()
            } else {
                Vec::new()
            },
        }
    }

    /// Blocks must be asked for in order, with no step left out.
    pub fn block(
        &mut self,
        Repeat {
            start,
            length,
            times,
        }: Repeat,
    ) -> Block<'t> {
        let first = self.call.first();
        let mut rows: Vec<Row> = (start..start + length)
            .map(|position| Row::new(position, first.op(position)))
            .collect();
        for (index, instance) in self.call.instances().enumerate() {
            let mut alone = None;
            let clock = self
                .clocks
                .get_mut(index)
                .unwrap_or_else(|| alone.insert(Clock::at_start(instance)));
            for round in 0..times {
                for row in &mut rows {
                    row.add(
                        instance.op(row.step.position + round * length),
                        clock,
                        index == 0,
                        round == 0,
                    );
                }
            }
        }
        Block {
            steps: rows.into_iter().map(Row::finish).collect(),
            repeats: times,
        }
    }
}

impl Clock {
    fn at_start(instance: Instance<'_>) -> Self {
        Clock {
            start: instance.gpu_span().map(|span| span.start),
            ..Clock::default()
        }
    }
}

impl<'t> Row<'t> {
    fn new(position: usize, op: Op<'t>) -> Self {
        let step = Step {
            position,
            work: op.work(),
            grids: None,
            bytes: None,
            shared: None,
            time: None,
            gap: None,
            gap_holds_untimed: false,
            offset: None,
            untimed: 0,
        };
        Row {
            step,
            time: Samples::default(),
            gap: Samples::default(),
            offset: Samples::default(),
        }
    }

    fn add(&mut self, op: Op<'t>, clock: &mut Clock, first_instance: bool, first_round: bool) {
        let (step, work) = (&mut self.step, op.work());
        if let Some(launch) = work.launch() {
            Bounds::widen(&mut step.grids, launch.grid, volume);
            if let Some(shared) = launch.shared() {
                Bounds::widen(&mut step.shared, shared.into(), |bytes| bytes);
            }
            step.untimed += u64::from(op.gpu().is_none());
        }
        if let Some(bytes) = work.bytes() {
            Bounds::widen(&mut step.bytes, bytes, |bytes| bytes);
        }
        self.time.add(first_instance, op.time());
        if first_round {
            let began = if work.is_sync() {
                Some(op.host())
            } else {
                op.gpu()
            };
            let offset = began
                .zip(clock.start)
                .map(|(span, start)| span.start.saturating_sub(start));
            self.offset.add(first_instance, offset);
        }
        match op.gpu() {
            Some(span) => {
                let gap = clock
                    .busy_until
                    .map(|until| span.start.saturating_sub(until));
                self.gap.add(first_instance, gap);
                step.gap_holds_untimed |= gap.is_some() && clock.passed_untimed;
                (clock.busy_until, clock.passed_untimed) =
                    (clock.busy_until.max(Some(span.end)), false);
            }
            None => clock.passed_untimed |= !work.is_sync(),
        }
    }

    fn finish(self) -> Step<'t> {
        let offset = self.offset.stats().map(|offset| offset.median);
        Step {
            time: self.time.stats(),
            gap: self.gap.stats(),
            offset,
            ..self.step
        }
    }
}
