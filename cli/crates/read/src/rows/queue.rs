//! The sink that holds one process's rows until they know their instance.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use launchtrace_model::summary::CallIds;
use launchtrace_model::{
    Id, InstanceData, Operation, Order, Process, Range, Span, Trace, UsageEvent,
};
use rustc_hash::FxHashMap;

use crate::outline::{Outline, StepKeys};
use crate::sink::{Consumed, Finished, OpenInstance, RangeOpening, Sink, Slots};
use crate::tables::Tables;

/// An instance or a range is *long* if its process makes more rows than this while it is open.
pub const LONG: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    time: u64,
    /// The instance's number, if rows are ordered by instances. A wait that has none comes last.
    instance: u64,
    pub process: Id<Process>,
    /// The row's number among the process's.
    pub row: u64,
}

/// What is known only when an instance or a range has ended.
pub struct Awaited<T> {
    /// The number of the instance or range among the process's.
    pub number: u64,
    pub value: OnceCell<T>,
}

pub enum Held {
    LooseWait(Operation),
    Usage(UsageEvent),
    Step {
        op: Operation,
        step: u64,
        instance: Rc<Awaited<InstanceData>>,
    },
    Range {
        range: Range,
        end: Rc<Awaited<u64>>,
    },
}

/// The rows are boxed, since keys that come in order leave the nodes of the map half empty.
pub type Window = BTreeMap<Position, Box<Held>>;

/// How a process's long instances and ranges end, by their numbers.
#[derive(Default)]
pub struct LongEnds {
    pub instances: FxHashMap<u64, InstanceData>,
    pub ranges: FxHashMap<u64, u64>,
}

struct Open<T> {
    awaited: Rc<Awaited<T>>,
    first_row: u64,
}

impl<T> Open<T> {
    fn new(number: u64, first_row: u64) -> Self {
        let value = OnceCell::new();
        Open {
            awaited: Rc::new(Awaited { number, value }),
            first_row,
        }
    }
}

#[derive(Default)]
struct OpenSteps {
    outline: Outline,
    open: Option<Open<InstanceData>>,
}

/// One process's state between the reader's steps.
#[derive(Default)]
pub struct Progress {
    pub process: Id<Process>,
    /// The instances of the processes before it, after which its own are numbered.
    pub instances_before: u64,
    pub rows: u64,
    pub long: LongEnds,
    /// An instance turned up that the summary lacks.
    pub has_changed: bool,
    instances: Slots<OpenSteps>,
    ranges: FxHashMap<u64, Open<u64>>,
}

impl Progress {
    pub fn new(process: Id<Process>, instances_before: u64) -> Self {
        Progress {
            process,
            instances_before,
            ..Progress::default()
        }
    }
}

pub struct Queue<'a> {
    pub trace: &'a Trace,
    pub call_ids: &'a CallIds,
    pub order: Order,
    pub keys: &'a mut StepKeys,
    pub progress: &'a mut Progress,
    /// Where rows go. A scout has none: it reads ahead only to fill [`Progress::long`].
    pub window: Option<&'a mut Window>,
}

impl Queue<'_> {
    fn hold(&mut self, time: u64, instance: u64, held: Held) {
        let position = Position {
            time,
            instance,
            process: self.progress.process,
            row: self.progress.rows,
        };
        self.progress.rows += 1;
        if let Some(window) = &mut self.window {
            window.insert(position, held.into());
        }
    }

    fn is_scouted<T>(&self, open: &Open<T>) -> bool {
        self.window.is_none() && self.progress.rows - open.first_row > LONG
    }

    /// An instance's number among all of the trace's.
    fn number(&self, instance: OpenInstance) -> u64 {
        self.progress.instances_before + instance.number
    }

    fn step(&mut self, tables: &Tables, instance: Option<OpenInstance>, &op: &Operation) {
        let by_instance = self.order == Order::Instances;
        self.progress.has_changed |= op.work.index() >= self.trace.works.len()
            || op.placement.index() >= self.trace.placements.len();
        let Some(instance) = instance else {
            let last = if by_instance { u64::MAX } else { 0 };
            return self.hold(op.host.start, last, Held::LooseWait(op));
        };
        let (number, rows) = (self.number(instance), self.progress.rows);
        let OpenSteps { outline, open } = self.progress.instances.at(instance);
        let open = open.get_or_insert_with(|| Open::new(instance.number, rows));
        let held = Held::Step {
            op,
            step: outline.length as u64,
            instance: Rc::clone(&open.awaited),
        };
        if outline.length == 0 {
            outline.begin(&op);
        }
        self.keys.update(tables);
        outline.add(
            tables.work(op.work),
            self.keys.of(op.work, op.placement),
            &op,
        );
        match (by_instance, outline.began) {
            (true, began) => self.hold(began, number, held),
            (false, _) => self.hold(op.host.start, 0, held),
        }
    }
}

impl Sink for Queue<'_> {
    fn steps(&mut self, tables: &Tables, instance: Option<OpenInstance>, ops: &[Operation]) {
        ops.iter().for_each(|op| self.step(tables, instance, op));
    }

    fn finish(
        &mut self,
        tables: &mut Tables,
        instance: OpenInstance,
        finished: Finished,
        consumed: Consumed,
    ) {
        let OpenSteps { outline, open } = std::mem::take(self.progress.instances.at(instance));
        let key = outline.key(
            tables,
            &self.trace.processes[self.progress.process],
            finished.origin,
        );
        let call = self.call_ids.get(&key);
        let call = call.filter(|_| finished.origin.index() < self.trace.origins.len());
        let (Some(&call), Some(site), Some(open)) = (call, outline.site, open) else {
            self.progress.has_changed = true;
            return;
        };
        let data = InstanceData {
            number: self.number(instance),
            call,
            origin: finished.origin,
            raw: finished.raw,
            steps: outline.length as u64,
            host: finished.host,
            gpu_span: outline.gpu_span(),
            site,
            footprint: consumed.footprint(),
        };
        if self.is_scouted(&open) {
            self.progress.long.instances.insert(instance.number, data);
        }
        open.awaited.value.get_or_init(|| data);
    }

    fn usage(&mut self, event: UsageEvent) {
        if self.order == Order::SubmissionWithRanges {
            self.hold(event.span.start, 0, Held::Usage(event));
        }
    }

    fn open_range(&mut self, opening: RangeOpening<'_>) {
        if self.order != Order::SubmissionWithRanges {
            return;
        }
        let (start, open) = (opening.start, Open::new(opening.number, self.progress.rows));
        let range = Range {
            process: self.progress.process,
            thread: opening.thread,
            name: opening.name.into(),
            span: Span { start, end: start },
            pushed: opening.pushed,
        };
        let end = Rc::clone(&open.awaited);
        self.progress.ranges.insert(opening.number, open);
        self.hold(start, 0, Held::Range { range, end });
    }

    fn close_range(&mut self, number: u64, end: u64) {
        if let Some(open) = self.progress.ranges.remove(&number) {
            if self.is_scouted(&open) {
                self.progress.long.ranges.insert(number, end);
            }
            open.awaited.value.get_or_init(|| end);
        }
    }
}
