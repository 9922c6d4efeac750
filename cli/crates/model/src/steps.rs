//! A call's steps and times, summarised over its instances.

use super::summary::{Measured, Measures, Tally};
use super::{
    Bounds, Call, Counters, Dim3, Launch, Mode, Op, Placement, Samples, Source, Stats, Timing,
    TimingState, Work,
};
use crate::account::{scaled, total};
use crate::repeats::Repeat;
use crate::{HostSplit, SpanSplit};

/// One position in a call's sequence.
#[derive(Clone, Debug)]
pub struct Step<'t> {
    /// The step's position in its call, from 0.
    pub position: usize,
    /// What the step did in the first instance.
    pub work: &'t Work,
    pub placement: &'t Placement,
    /// The smallest and largest grid, by blocks.
    pub grids: Option<Bounds<Dim3>>,
    pub bytes: Option<Bounds<u64>>,
    /// Static and dynamic shared memory together.
    pub shared: Option<Bounds<u64>>,
    /// The step's time on the GPU or, for a host wait, on the host.
    pub time: Option<Stats>,
    /// How long the GPU had none of this call's timed work before it.
    pub gap: Option<Stats>,
    /// An untimed memset or copy lies in that gap.
    pub gap_holds_untimed: bool,
    /// The median start, from the start of the call's GPU span.
    pub offset: Option<u64>,
    /// Executions of a kernel that have no time, apart from those that were skipped on purpose.
    pub untimed: u64,
    /// Executions of a kernel that have no time on purpose.
    pub skipped: u64,
    pub counters: Option<Counters>,
    /// A graph cannot be measured kernel by kernel, so a step of a replay has these instead: the
    /// counters of the direct call that makes the same launches, if there is one.
    pub direct_counters: Option<Counters>,
    /// The user's own line, in the first instance.
    pub source: Option<&'t Source>,
}

impl Step<'_> {
    pub fn own_or_direct_counters(&self) -> Option<&Counters> {
        self.counters.as_ref().or(self.direct_counters.as_ref())
    }

    /// The instructions of its kernel, if they were counted at all its sizes.
    pub fn instructions(&self) -> Option<u64> {
        let counters = self.own_or_direct_counters()?;
        counters
            .instructions
            .filter(|_| counters.stand_for(self.grids))
    }

    /// Sets its instructions against those of the leanest launch of the same kernel.
    pub fn set_against(&mut self, leanest: u64) {
        let excess =
            (self.instructions()).map(|own| own.saturating_sub(leanest) as f64 / own.max(1) as f64);
        for counters in self.counters.iter_mut().chain(&mut self.direct_counters) {
            counters.excess_instructions = excess;
        }
    }

    /// A figure of its launch, for its smallest and for its largest grid.
    pub fn by_grid(&self, figure: impl Fn(&Launch) -> Option<f64>) -> Option<Bounds<f64>> {
        let (launch, grids) = (self.work.launch()?, self.grids?);
        let [min, max] = [grids.min, grids.max].map(|grid| figure(&Launch { grid, ..*launch }));
        Some(Bounds {
            min: min?,
            max: max?,
        })
    }
}

impl<'t> Op<'t> {
    /// The counters of its step, over the instances that were measured. A replay has none.
    pub fn counters(self) -> Option<Counters> {
        let call = Some(self.instance()?.call()).filter(|call| call.mode() == Mode::Direct)?;
        let rounds = Repeat::once(self.step()? as usize);
        let counters = call.data().readings.as_ref()?.of_step(rounds)?;
        let grid = self.work().launch().map(|launch| Bounds::only(launch.grid));
        counters.stand_for(grid).then_some(counters)
    }

    /// The operation as a step that ran once, with nothing around it.
    pub fn as_step(self) -> Step<'t> {
        let (work, launch) = (self.work(), self.work().launch());
        let once = |time| Stats {
            min: time,
            median: time,
            p95: time,
            max: time,
            first: None,
            samples: 1,
        };
        Step {
            position: self.step().unwrap_or(0) as usize,
            work,
            placement: self.placement(),
            grids: launch.map(|launch| Bounds::only(launch.grid)),
            bytes: work.bytes().map(Bounds::only),
            shared: launch.and_then(|launch| Some(Bounds::only(launch.shared()?.into()))),
            time: self.time().map(once),
            gap: None,
            gap_holds_untimed: false,
            offset: None,
            untimed: (launch.is_some()
                && self.gpu().is_none()
                && self.data.site.timing == TimingState::Timed)
                .into(),
            skipped: 0,
            counters: self.counters(),
            direct_counters: None,
            source: None,
        }
    }
}

/// Steps that follow each other `repeats` times, summarised over all of those.
#[derive(Debug)]
pub struct Block<'t> {
    pub steps: Vec<Step<'t>>,
    pub repeats: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct CallTimes {
    pub host: Option<Stats>,
    pub span: Option<Stats>,
    /// The most that the untimed memsets and copies outside the span may add to it.
    pub uncovered: u64,
    pub busy: Option<Stats>,
    /// The time in host waits, if the call has any.
    pub waits: Option<Stats>,
    /// The time in occupancy and attribute queries, if those were recorded.
    pub queries: Option<Stats>,
    /// The parts of the median host time, of the first instance's, and of the longest later one's.
    pub host_split: Option<HostSplit>,
    pub first_host_split: Option<HostSplit>,
    pub slowest_host_split: Option<HostSplit>,
    /// The parts of the median span.
    pub span_split: Option<SpanSplit>,
    /// The time that its steps would take one after another, less the time that they took.
    pub overlap: Option<Stats>,
    /// The least that [`HostLate`](crate::SpanPart::HostLate) would be without the tracer.
    pub late_untraced: Option<Stats>,
}

impl CallTimes {
    /// Whether its kernels take half as long again in some instances as in others, and 2 µs more.
    pub fn are_spread(&self) -> bool {
        (self.busy).is_some_and(|busy| {
            busy.samples >= 4 && busy.p95 - busy.min >= (busy.min / 2).max(2000)
        })
    }

    /// Whether untimed work may add more than 10 µs and 5 % to the span.
    pub fn span_is_lower_bound(&self) -> bool {
        (self.span).is_some_and(|span| self.uncovered > (span.median / 20).max(10_000))
    }

    /// A step's part of the span. A host wait has none, since its time is not the GPU's.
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
        let (host, span) = (self.stats(|measures| &measures.host), self.span());
        let (first, later) = (&self.data().first, self.data().later.as_deref());
        let first_host_split = first.times.host.map(|_| first.host_split);
        CallTimes {
            host,
            span,
            host_split: host.and_then(|Stats { median, .. }| {
                let usual = later.and_then(|later| later.host_splits.near(median));
                scaled(usual.or(Some(first.host_split)), median)
            }),
            first_host_split,
            slowest_host_split: (later.map(|later| later.host_splits.slowest))
                .filter(|split| total(split) > 0),
            span_split: span.and_then(|Stats { median, .. }| {
                let usual = later.and_then(|later| later.span_splits.near(median));
                scaled(usual.or(Some(first.span_split)), median)
            }),
            overlap: self.stats(|measures| &measures.overlap),
            late_untraced: (self.stats(|measures| &measures.late_untraced))
                .filter(|_| self.data().readings.is_none()),
            uncovered: self
                .stats(|measures| &measures.uncovered)
                .map_or(0, |stats| stats.median),
            busy: self.stats(|measures| &measures.busy),
            waits: self.stats(|measures| &measures.waits),
            queries: self.stats(|measures| &measures.queries),
        }
    }

    /// Just the `span` of [`Self::times`].
    pub fn span(self) -> Option<Stats> {
        self.stats(|measures| &measures.span)
    }

    pub fn quickest_launch(self) -> Option<Stats> {
        self.stats(|measures| &measures.quickest_launch)
    }

    fn stats(self, pick: fn(&Measures<Samples>) -> &Samples) -> Option<Stats> {
        let data = self.data();
        Measured::stats(Some(&data.first), data.later.as_deref(), pick)
    }

    /// Every step, in order. Each is computed as it is asked for.
    pub fn steps(self) -> impl Iterator<Item = Step<'t>> {
        (0..self.length()).map(move |position| self.step(Repeat::once(position)))
    }

    /// The steps with each run of a repeating block given once.
    pub fn blocks(self) -> impl Iterator<Item = Block<'t>> {
        self.repeats().map(move |repeat| self.block(repeat))
    }

    /// Where its steps repeat, by their shapes.
    pub fn repeats(self) -> impl Iterator<Item = Repeat> + 't {
        let (steps, works) = (&self.data().first.steps, &self.trace.works);
        steps.repeats(move |a, b| a == b || works[a].shape() == works[b].shape())
    }

    /// The steps of any stretch that repeats.
    pub fn block(self, repeat: Repeat) -> Block<'t> {
        let positions = repeat.start..repeat.start + repeat.length;
        Block {
            steps: positions
                .map(|start| self.step(Repeat { start, ..repeat }))
                .collect(),
            repeats: repeat.times,
        }
    }

    /// The instances that have a span, if others have none on purpose.
    pub fn timed_instances(self) -> Option<u64> {
        let data = self.data();
        let later = (data.later.as_ref()).map_or(0, |later| later.times.span.count());
        let timed = u64::from(data.first.times.span.is_some()) + later;
        let is_expected = self.trace.skips_times
            && self.process().timing != Timing::None
            && self.totals().kernels > 0;
        (is_expected && timed < self.count()).then_some(timed)
    }

    /// What decides all of [`Self::step`] but its position and line, where other steps share that.
    pub fn shared_rows(self, rounds: Repeat) -> Option<Vec<(usize, u64)>> {
        let (data, start) = (self.data(), rounds.start);
        let is_shared = data.first.steps.first_alike(start) != start && data.readings.is_none();
        is_shared.then(|| data.first.steps.rows_among(rounds))
    }

    /// The step at `rounds.start`, over all rounds of its block.
    pub fn step(self, rounds: Repeat) -> Step<'t> {
        let (data, works, position) = (self.data(), &self.trace.works, rounds.start);
        let first = data.first.steps.tally(rounds, works);
        let later = data.later.as_ref().map_or_else(
            || Tally::new(data.first.steps.row_at(position)),
            |later| later.steps.tally(rounds, works),
        );
        let (work, mut sizes) = (&works[self.work_at(position)], first.sizes);
        sizes.join(&later.sizes);

        let counters = data
            .readings
            .as_ref()
            .and_then(|readings| readings.of_step(rounds));
        let (counters, direct_counters) = match self.mode() {
            Mode::Direct => (counters, None),
            Mode::Replay => (None, counters),
        };
        Step {
            position,
            work,
            placement: &self.trace.placements[first.placement],
            counters,
            direct_counters,
            source: self.source_at(position),
            skipped: work.launch().map_or(0, |_| first.skipped + later.skipped),
            grids: sizes.grids,
            bytes: sizes.bytes,
            shared: sizes.shared,
            time: Stats::apart(&first.time, &later.time),
            gap: Stats::apart(&first.gap, &later.gap),
            gap_holds_untimed: first.gap_holds_untimed || later.gap_holds_untimed,
            offset: later.offset.median().or(first.offset.median()),
            untimed: work.launch().map_or(0, |_| first.untimed + later.untimed),
        }
    }
}
