//! Measures the steps of one open instance.

use launchtrace_model::idle::{Backlog, Idle};
use launchtrace_model::summary::{
    Began, Busy, Launches, LoopBuilder, Measured, Measures, Row, Sample, Sequence, Setting,
    Submitted, Time,
};
use launchtrace_model::{Id, Mode, Operation, Readings, Span, TimingState, Totals, Work};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::StepLines;
use super::uncovered::Uncovered;
use crate::outline::{Outline, StepKeys};
use crate::sink::Finished;
use crate::tables::Tables;

#[derive(Default)]
pub struct Recorder {
    pub outline: Outline,
    /// The instance's distinct launches, if they are wanted.
    pub launches: FxHashMap<Id<Work>, Launches>,
    /// The works of its first steps in order, and those of the rest, if they are wanted.
    pub works: Vec<Id<Work>>,
    further_works: FxHashSet<Id<Work>>,
    pub readings: Option<Box<Readings>>,
    /// Counters held up the host while it was open.
    pub is_disturbed: bool,
    pub lines: StepLines,
    /// What the process had submitted before its first step.
    pub submitted: Submitted,
    setting: Setting,
    totals: Totals,
    /// Until the instance's start on the GPU is known, each offset holds the step's own start.
    rows: Vec<Row>,
    long: Option<Box<Long>>,
    busy: Busy,
    idle: Idle,
    uncovered: Uncovered,
    waits: Option<u64>,
    quickest_launch: Option<u64>,
    /// When the timed work so far ends, and whether untimed work has come since.
    busy_until: Option<u64>,
    passed_untimed: bool,
}

/// An instance that has outgrown a row for each step.
struct Long {
    steps: LoopBuilder,
    start: Option<u64>,
}

impl Recorder {
    #[inline]
    pub fn add(
        &mut self,
        tables: &Tables,
        keys: &mut StepKeys,
        backlog: &mut Backlog,
        op: &Operation,
    ) {
        let (work, key) = (tables.work(op.work), keys.of(tables, op.work, op.placement));
        if self.outline.length == 0 && op.site.mode == Mode::Direct {
            self.setting.stream = op.site.stream;
        }
        self.outline.add(work, key, op);
        self.uncovered.add(work, op);
        self.totals.count(work, op.gpu.is_some());
        if let Some(launch) = work.launch() {
            self.setting.grids.add(launch.grid);
            let took = op.host.duration();
            self.quickest_launch = Some(took.min(self.quickest_launch.unwrap_or(took)));
        }
        let sample = self.sample(work, op);
        let has_dependency = !tables.placements.table[op.placement].distances.is_empty();
        (self.idle).add(
            backlog,
            &self.busy,
            (work, op),
            sample.gap.get(),
            has_dependency,
        );
        if let Some(span) = op.gpu.filter(|_| work.launch().is_some()) {
            self.busy.add(span, op.host.start);
        }
        let mut row = Row::One(sample);
        if self.rows.len() == Sequence::LONGEST_FLAT {
            self.outgrow(tables, keys);
        }
        match &mut self.long {
            Some(long) => {
                settle_offset(&mut row, long.start);
                long.steps.push(row, key, &tables.works.table);
            }
            None => self.rows.push(row),
        }
    }

    /// Notes the operation that was just added among the distinct launches.
    pub fn note_launch(&mut self, work: Id<Work>) {
        let (position, count) = (self.outline.length - 1, 0);
        let launches = self.launches.entry(work);
        launches.or_insert(Launches { position, count }).count += 1;
    }

    #[inline]
    pub fn note_work(&mut self, work: Id<Work>) {
        match self.works.len() < Sequence::LONGEST_FLAT {
            true => self.works.push(work),
            false => drop(self.further_works.insert(work)),
        }
    }

    /// The instance's works, as a [cohort](launchtrace_model::summary::StepWorks) keeps them.
    pub fn step_works(&self) -> impl Iterator<Item = (Option<u32>, Id<Work>)> {
        let has_positions = self.further_works.is_empty();
        let all = (0..).zip(self.works.iter().chain(&self.further_works));
        all.map(move |(position, &work)| (has_positions.then_some(position), work))
    }

    #[inline]
    fn sample(&mut self, work: &Work, op: &Operation) -> Sample {
        let mut measured = op.gpu;
        let mut gap = None;
        let passed_untimed = self.passed_untimed;
        if work.is_sync() {
            measured = Some(op.host);
            self.waits = Some(op.host.duration().saturating_add(self.waits.unwrap_or(0)));
        } else if let Some(span) = op.gpu {
            gap = self
                .busy_until
                .map(|until| span.start.saturating_sub(until));
            (self.busy_until, self.passed_untimed) = (self.busy_until.max(Some(span.end)), false);
        } else {
            self.passed_untimed = true;
            // A skipped kernel fills the gap before the next timed step, by an unknown amount.
            if op.site.timing != TimingState::Timed && work.launch().is_some() {
                self.busy_until = None;
            }
        }
        Sample {
            work: op.work,
            placement: op.placement,
            time: Time::new(measured.map(Span::duration)),
            gap: Time::new(gap),
            offset: Time::new(measured.map(|span| span.start)),
            gap_holds_untimed: gap.is_some() && passed_untimed,
            is_skipped: measured.is_none() && op.site.timing != TimingState::Timed,
        }
    }

    #[cold]
    fn outgrow(&mut self, tables: &Tables, keys: &mut StepKeys) {
        let (mut steps, start) = (
            LoopBuilder::default(),
            self.outline.timed.map(|span| span.start),
        );
        for mut row in std::mem::take(&mut self.rows) {
            settle_offset(&mut row, start);
            let key = keys.of(tables, row.work(), row.placement());
            steps.push(row, key, &tables.works.table);
        }
        self.long = Some(Box::new(Long { steps, start }));
    }

    /// Ends the instance. [`Self::reset`] must follow before the next one.
    #[inline]
    pub fn finish(&mut self, tables: &Tables, began: Began, finished: &Finished) -> Measured {
        let span = self.outline.gpu_span();
        let mut steps = match self.long.take() {
            Some(long) => {
                let mut steps = long.steps.finish(&tables.works.table);
                if span.is_none() {
                    steps.rows_mut().iter_mut().for_each(Row::forget_offset);
                }
                steps
            }
            None => {
                for row in &mut self.rows {
                    settle_offset(row, span.map(|span| span.start));
                }
                Sequence::flat(std::mem::take(&mut self.rows))
            }
        };
        let busy = span.and(self.busy.total());
        let (span_split, overlap) = self.idle.split(span.map_or(0, Span::duration), busy);
        let mut times = Measures {
            host: Some(finished.host.duration()),
            span: span.map(Span::duration),
            uncovered: span.and(self.uncovered.total()),
            busy,
            overlap: span.map(|_| overlap),
            late_untraced: span.map(|_| self.idle.late_untraced),
            waits: self.waits,
            queries: None,
            quickest_launch: self.quickest_launch,
        };
        if self.is_disturbed {
            times = Measures::default();
            for row in steps.rows_mut() {
                row.forget_surroundings(tables.work(row.work()).is_sync());
            }
        }
        Measured {
            began,
            totals: self.totals,
            times,
            host_split: finished.host_split,
            span_split,
            steps,
            setting: std::mem::take(&mut self.setting),
            submitted: self.submitted,
            sources: std::mem::take(&mut self.lines.sources),
            usage: None,
        }
    }

    /// Makes ready for another instance, which can use the room of `rows`.
    #[inline]
    pub fn reset(&mut self, mut rows: Vec<Row>) {
        rows.clear();
        self.launches.clear();
        self.works.clear();
        self.further_works.clear();
        self.busy.clear();
        (self.uncovered, self.quickest_launch, self.idle) = Default::default();
        (self.readings, self.is_disturbed) = (None, false);
        (self.rows, self.outline, self.totals) = (rows, Outline::default(), Totals::default());
        (self.waits, self.busy_until, self.passed_untimed) = (None, None, false);
    }
}

/// Turns a step's own start into its offset from the instance's.
#[inline]
fn settle_offset(row: &mut Row, start: Option<u64>) {
    if let Row::One(sample) = row {
        let both = sample.offset.get().zip(start);
        sample.offset = Time::new(both.map(|(own, start)| own.saturating_sub(start)));
    }
}
