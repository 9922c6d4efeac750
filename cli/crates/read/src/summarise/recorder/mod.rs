//! Measures the steps of one open instance.

mod series;

use launchtrace_model::idle::{Backlog, Idle, Timed};
use launchtrace_model::summary::{
    Began, Busy, LoopBuilder, Measured, Measures, Row, Sample, Sequence, Setting, Submitted, Time,
};
use launchtrace_model::{Cause, Id, Mode, Operation, Readings, Span, TimingState, Totals, Work};

use super::lines::StepLines;
use super::uncovered::Uncovered;
use super::works::WorkList;
use crate::outline::{GpuAndGrid, Outline, StepKeys};
use crate::sink::Finished;
use crate::tables::Tables;

/// Fewer steps are not worth trying as a [series].
const SHORTEST_SERIES: usize = 16;

#[derive(Default)]
pub struct Recorder {
    pub outline: Outline,
    pub works: WorkList,
    pub readings: Option<Box<Readings>>,
    /// Counters held up the host while it was open.
    pub is_disturbed: bool,
    pub lines: StepLines,
    /// What the process had submitted before its first step.
    pub submitted: Submitted,
    setting: Setting,
    pub totals: Totals,
    /// Until the instance's start on the GPU is known, each offset holds the step's own start.
    rows: Vec<Row>,
    long: Option<Box<Long>>,
    busy: Busy,
    /// All timed work, from the first memset or copy that has a time.
    with_transfers: Option<Box<Busy>>,
    idle: Idle,
    uncovered: Uncovered,
    waits: Option<u64>,
    quickest_launch: Least,
    /// When the timed work so far ends, and whether untimed work has come since.
    busy_until: Option<u64>,
    passed_untimed: bool,
}

struct Least(u64);

impl Default for Least {
    fn default() -> Self {
        Least(u64::MAX)
    }
}

/// An instance that has outgrown a row for each step.
struct Long {
    steps: LoopBuilder,
    start: Option<u64>,
}

impl Recorder {
    #[inline(never)]
    pub fn add(
        &mut self,
        tables: &Tables,
        keys: &StepKeys,
        backlog: &mut Backlog,
        ops: &[Operation],
    ) {
        let Some(first) = ops.first() else {
            return;
        };
        if self.outline.length == 0 {
            self.outline.begin(first);
            self.setting.stream = (first.site.stream).filter(|_| first.site.mode == Mode::Direct);
        }
        backlog.turn_to(first.site.device);
        let mut rest = ops;
        while rest.len() >= SHORTEST_SERIES && crate::takes_many_steps() {
            self.add_each(tables, keys, backlog, &rest[..1]);
            let taken = 1 + self.add_series(keys, backlog, &rest[0], &rest[1..]);
            rest = &rest[taken..];
            if taken < SHORTEST_SERIES {
                break;
            }
        }
        self.add_each(tables, keys, backlog, rest);
        if self.outline.length > Sequence::LONGEST_FLAT {
            self.code_rows(tables, keys);
        }
    }

    #[inline(never)]
    fn add_each(
        &mut self,
        tables: &Tables,
        keys: &StepKeys,
        backlog: &mut Backlog,
        ops: &[Operation],
    ) {
        let mut rows = std::mem::take(&mut self.rows);
        let mut placed = (Id::default(), keys.placement(Id::default()));
        rows.extend(ops.iter().map(
            #[inline(always)]
            |op| {
                if op.placement != placed.0 {
                    placed = (op.placement, keys.placement(op.placement));
                }
                let ((key, launch), (place, has_dependency)) = (keys.work(op.work), placed.1);
                self.outline.add_key(key ^ place);
                Row::One(match launch {
                    Some(launch) => self.add_launch(backlog, launch, op, has_dependency),
                    None => match tables.work(op.work) {
                        &Work::Sync { cause } => self.add_wait(backlog, cause, op),
                        work => self.add_transfer(backlog, work, op, has_dependency),
                    },
                })
            },
        ));
        self.rows = rows;
    }

    #[inline(always)]
    fn add_launch(
        &mut self,
        backlog: &mut Backlog,
        (gpu, grid): &GpuAndGrid,
        op: &Operation,
        has_dependency: bool,
    ) -> Sample {
        self.totals.kernels += 1;
        self.setting.grids.add(grid);
        self.quickest_launch.0 = self.quickest_launch.0.min(op.host.end - op.host.start);
        let Some(span) = op.gpu else {
            self.outline.add_launch(*gpu, false);
            self.idle.add_untimed(backlog, op, None);
            // A skipped kernel fills the gap before the next timed step, by an unknown amount.
            if op.site.timing != TimingState::Timed {
                self.busy_until = None;
            }
            return self.untimed(op);
        };
        self.totals.confirmed += 1;
        self.outline.add_launch(*gpu, true);
        self.busy.add(span, op.host.start);
        if let Some(working) = &mut self.with_transfers {
            working.add(span, op.host.start);
        }
        self.timed(backlog, op, span, has_dependency, false)
    }

    #[inline(always)]
    fn add_transfer(
        &mut self,
        backlog: &mut Backlog,
        work: &Work,
        op: &Operation,
        has_dependency: bool,
    ) -> Sample {
        self.totals.count(work, false);
        let Some(span) = op.gpu else {
            let (time, is_large) = (work.longest_transfer_time(), work.is_large_transfer());
            self.uncovered.add_untimed(op, time.unwrap_or(0), is_large);
            self.idle.add_untimed(backlog, op, Some(work));
            return self.untimed(op);
        };
        let working = self
            .with_transfers
            .get_or_insert_with(|| self.busy.clone().into());
        working.add(span, op.host.start);
        self.timed(
            backlog,
            op,
            span,
            has_dependency,
            work.direction().is_some(),
        )
    }

    fn add_wait(&mut self, backlog: &mut Backlog, cause: Cause, op: &Operation) -> Sample {
        self.totals.syncs += 1;
        self.waits = Some(op.host.duration().saturating_add(self.waits.unwrap_or(0)));
        self.idle.add_wait(backlog, cause, op);
        sample(op, Some(op.host))
    }

    #[inline(always)]
    fn untimed(&mut self, op: &Operation) -> Sample {
        self.passed_untimed = true;
        sample(op, None)
    }

    #[inline(always)]
    fn timed(
        &mut self,
        backlog: &mut Backlog,
        op: &Operation,
        span: Span,
        has_dependency: bool,
        is_copy: bool,
    ) -> Sample {
        self.outline.add_time(span, op);
        self.uncovered.add_timed(op);
        let mut sample = sample(op, Some(span));
        let (mut gap, mut until) = (0, span.end);
        if let Some(earlier) = self.busy_until {
            (gap, until) = (span.start.saturating_sub(earlier), until.max(earlier));
            (sample.gap, sample.gap_holds_untimed) = (Time::new(Some(gap)), self.passed_untimed);
        }
        (self.busy_until, self.passed_untimed) = (Some(until), false);
        let step = Timed {
            span,
            gap,
            is_copy,
            has_dependency,
        };
        self.idle.add_timed(backlog, op, step);
        sample
    }

    /// Moves the rows so far into the coding of a long instance.
    #[inline(never)]
    fn code_rows(&mut self, tables: &Tables, keys: &StepKeys) {
        let long = self.long.get_or_insert_with(|| {
            Box::new(Long {
                steps: LoopBuilder::default(),
                start: self.outline.timed.map(|span| span.start),
            })
        });
        for mut row in self.rows.drain(..) {
            settle_offset(&mut row, long.start);
            let key = keys.of(row.work(), row.placement());
            long.steps.push(row, key, &tables.works.table);
        }
    }

    /// Ends the instance. [`Self::reset`] must follow before the next one.
    #[inline]
    pub fn finish(&mut self, tables: &Tables, began: Began, finished: &Finished) -> Measured {
        let span = self.outline.gpu_span();
        let mut steps = match self.long.take() {
            Some(long) => {
                let mut steps = long.steps.finish(&tables.works.table);
                if span.is_none() {
                    steps.rows_mut().for_each(Row::forget_offset);
                }
                steps
            }
            None => {
                let rows = self.rows.iter_mut();
                match span {
                    Some(span) => rows.for_each(|row| settle_offset(row, Some(span.start))),
                    None => rows.for_each(Row::forget_offset),
                }
                Sequence::flat(std::mem::take(&mut self.rows))
            }
        };
        let busy = span.and(self.busy.total());
        let working = (self.with_transfers.take()).map_or(busy, |all| all.total());
        let (span_split, overlap) = self
            .idle
            .split(span.map_or(0, Span::duration), working.unwrap_or(0));
        let mut times = Measures {
            host: Some(finished.host.duration()),
            span: span.map(Span::duration),
            uncovered: span.and(self.uncovered.total()),
            busy,
            overlap: span.map(|_| overlap),
            late_untraced: span.map(|_| self.idle.late_untraced),
            waits: self.waits,
            queries: None,
            quickest_launch: (self.totals.kernels > 0).then_some(self.quickest_launch.0),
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
        self.works.clear();
        self.busy.clear();
        (self.uncovered, self.quickest_launch, self.idle) = Default::default();
        (self.readings, self.is_disturbed) = (None, false);
        (self.rows, self.outline, self.totals) = (rows, Outline::default(), Totals::default());
        (self.waits, self.busy_until, self.passed_untimed) = (None, None, false);
    }
}

/// A step's sample with no gap, where `measured` is its time on the GPU or, for a wait, on the host.
#[inline(always)]
fn sample(op: &Operation, measured: Option<Span>) -> Sample {
    Sample {
        work: op.work,
        placement: op.placement,
        time: Time::new(measured.map(Span::duration)),
        gap: Time::new(None),
        offset: Time::new(measured.map(|span| span.start)),
        gap_holds_untimed: false,
        is_skipped: measured.is_none() && op.site.timing != TimingState::Timed,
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
