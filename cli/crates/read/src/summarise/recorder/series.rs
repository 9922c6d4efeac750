//! Measures a *series*: timed kernels that are placed alike, and each begin after the one before has ended.
//!
//! It takes a few short loops, each of which fits the processor's registers. A test holds this path to
//! the general one, which takes any step.

use launchtrace_model::idle::{Backlog, Timed};
use launchtrace_model::summary::{Row, Sample, Time};
use launchtrace_model::{Id, Operation, Placement, Span};

use super::{Recorder, sample};
use crate::outline::StepKeys;

impl Recorder {
    /// Adds the series that follows the instance's `last` step, and gives its length.
    #[inline(never)]
    pub(super) fn add_series(
        &mut self,
        keys: &StepKeys,
        backlog: &mut Backlog,
        last: &Operation,
        ops: &[Operation],
    ) -> usize {
        let (place, has_dependency) = keys.placement(last.placement);
        let is_plain = (!has_dependency && self.with_transfers.is_none())
            && (self.idle.is_past(backlog) && self.outline.has_gpu() && last.gpu.is_some());
        let Some(began) = self
            .busy
            .end()
            .filter(|&end| is_plain && Some(end) == self.busy_until)
        else {
            return 0;
        };
        let ops = &ops[..self.add_keys_of_series(keys, (last.placement, place), began, ops)];
        let Some(end) = ops.last() else {
            return 0;
        };
        let (mut until, mut busy) = (began, 0);
        self.rows.extend(ops.iter().map(|op| {
            let span = span_of(op);
            let gap = Time::new(Some(span.start - until));
            (until, busy) = (span.end, busy + (span.end - span.start));
            Row::One(Sample {
                gap,
                ..sample(op, Some(span))
            })
        }));
        self.busy
            .add_in_order(ops.iter().map(span_of), busy, end.host.start);
        if end.host == last.host {
            self.idle.add_queued(backlog, until, busy);
        } else {
            self.add_launches_of_series(backlog, began, ops);
        }
        self.outline.add_time(span_of(end), end);
        self.uncovered.add_timed(end);
        self.busy_until = Some(until);
        self.totals.kernels += ops.len() as u64;
        self.totals.confirmed += ops.len() as u64;
        ops.len()
    }

    /// Also finds how long the series is.
    #[inline(never)]
    fn add_keys_of_series(
        &mut self,
        keys: &StepKeys,
        (placement, place): (Id<Placement>, u64),
        mut until: u64,
        ops: &[Operation],
    ) -> usize {
        let (mut outline, mut grids) = (self.outline, self.setting.grids);
        for op in ops {
            match (keys.work(op.work), op.gpu) {
                ((key, Some((_, grid))), Some(span))
                    if span.start >= until && op.placement == placement && !op.follows_event =>
                {
                    outline.add_key(key ^ place);
                    grids.add(grid);
                    until = span.end;
                }
                _ => break,
            }
        }
        let count = outline.length - self.outline.length;
        (self.outline, self.setting.grids) = (outline, grids);
        count
    }

    #[inline(never)]
    fn add_launches_of_series(&mut self, backlog: &mut Backlog, mut until: u64, ops: &[Operation]) {
        let mut quickest = self.quickest_launch.0;
        let steps = ops.iter().map(|op| {
            let span = span_of(op);
            let step = Timed {
                span,
                gap: span.start - until,
                is_copy: false,
                has_dependency: false,
            };
            (until, quickest) = (span.end, quickest.min(op.host.end - op.host.start));
            (op, step)
        });
        self.idle.add_all(backlog, steps);
        self.quickest_launch.0 = quickest;
    }
}

/// Every step of a series has a time.
#[inline(always)]
fn span_of(op: &Operation) -> Span {
    op.gpu.unwrap_or(op.host)
}

#[cfg(test)]
mod tests {
    use launchtrace_model::summary::Began;
    use launchtrace_model::{Fold, Mode, Request, Site, TimingState, Work};
    use launchtrace_synthetic::{Settings, shapes};

    use super::*;
    use crate::sink::Finished;
    use crate::tables::Tables;

    /// Kernels that follow each other, with one of everything that ends a series now and then.
    fn steps(tables: &Tables, rng: &mut fastrand::Rng, now: &mut u64) -> Vec<Operation> {
        let works = &tables.works.table;
        let (kernels, others): (Vec<_>, Vec<_>) = works
            .ids()
            .partition(|&work| works[work].launch().is_some());
        let is_graph = rng.bool();
        let site = Site {
            process: Id::at(0),
            thread: 1,
            device: Some(0),
            stream: Some(1),
            mode: if is_graph { Mode::Replay } else { Mode::Direct },
            timing: TimingState::Timed,
        };
        let mut host = Span::ending_at(*now, 3000);
        let step = |_| {
            *now += rng.u64(..3) * rng.u64(..4000);
            if !is_graph {
                host = Span::ending_at(*now, rng.u64(..5000).min(*now - host.start));
            }
            let mut op = Operation::new(*rng.choice(&kernels).unwrap(), site, host);
            let mut span = Span {
                start: *now,
                end: *now + rng.u64(..2000),
            };
            match rng.u32(..300) {
                0 => span.start -= rng.u64(..9000),
                1 => span.end += 20_000,
                2..=5 => op.work = *rng.choice(&others).unwrap(),
                6 => op.placement = Id::at(rng.usize(..tables.placements.table.len())),
                7 => op.follows_event = true,
                8 => op.site.stream = Some(2),
                9 => op.site.timing = TimingState::Skipped,
                _ => *now = span.end,
            }
            let is_timed = match works[op.work] {
                Work::Kernel(_) => op.site.timing == TimingState::Timed,
                work => !work.is_sync() && rng.u32(..4) == 0,
            };
            Operation {
                gpu: is_timed.then_some(span),
                ..op
            }
        };
        (0..200).map(step).collect()
    }

    #[test]
    fn a_series_is_measured_as_its_steps_are_one_by_one() {
        let file = tempfile::NamedTempFile::new().unwrap();
        shapes::write("mixed", 2000, 3, Settings::default(), file.path());
        let source = crate::source(file.path()).unwrap().into();
        let trace = crate::summarise(source, Request::default(), &|| ())
            .unwrap()
            .trace;
        let (mut tables, mut keys) = (Tables::of(&trace), StepKeys::new(Fold::default()));
        tables.works.id(Work::Memset { bytes: 1 << 30 });
        keys.update(&tables);
        let (mut rng, mut now) = (fastrand::Rng::with_seed(1), 1_000_000);
        let mut backlogs = [Backlog::default(), Backlog::default()];
        for number in 0..500 {
            let ops = steps(&tables, &mut rng, &mut now);
            let [together, singly] = [(0, ops.len()), (1, 1)].map(|(side, at_once)| {
                let mut recorder = Recorder::default();
                for ops in ops.chunks(at_once) {
                    recorder.add(&tables, &keys, &mut backlogs[side], ops);
                }
                let (process, host) = (Id::at(0), ops[0].host);
                let began = Began {
                    time: 0,
                    process,
                    number,
                };
                let end = Finished::replay(Id::at(0), Default::default(), host);
                let measured = format!("{:?}", recorder.finish(&tables, began, &end));
                (measured, recorder.outline.signature())
            });
            assert!(together == singly, "instance {number}");
        }
    }
}
