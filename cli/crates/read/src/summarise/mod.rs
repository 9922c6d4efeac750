//! The sink that folds one process's instances into a [`Summary`].

mod counted;
mod folder;
mod hazards;
mod lines;
mod recorder;
mod relay;
mod tails;
mod turns;
mod uncovered;
mod works;

use std::collections::BTreeMap;
use std::sync::Arc;

use counted::CountedReplays;
use folder::{Folder, Latest};
use launchtrace_model::summary::{
    Child, LooseWait, LooseWaits, RangeContents, RangeInstance, RangeOrder, RangeUse, Resource,
    Submitted,
};
use launchtrace_model::{
    Bounds, Footprint, Id, Lines, Mode, Operation, Path, PathNode, Process, Reading, Request, Site,
    Span, Summary, TimingState, Totals, Usage, UsageEvent, Work,
};
use recorder::Recorder;
pub use relay::relayed;
use rustc_hash::{FxHashMap, FxHashSet};
use tails::Tails;

use super::order::Excuse;
use super::sink::{Consumed, Finished, OpenInstance, Replay, Sink, Slots};
use super::tables::Tables;

pub struct Summariser<'a> {
    folder: Folder<'a>,
    recorders: Slots<Recorder>,
    counted: CountedReplays,
    /// The counters of the launch that was measured last.
    reading: Option<Arc<Reading>>,
    /// The next launch takes the host ten times as long as usual, though its kernel does not.
    is_after_hold: bool,
    submitted: Submitted,
    /// Each stream's last launches, kept only for a process that may have crashed.
    tails: Option<Tails>,
    /// Positions in the summary's lists.
    loose_waits: BTreeMap<LooseWait, usize>,
    ranges: FxHashMap<RangeInstance, Latest>,
    uses: BTreeMap<(Path, Resource), u64>,
    orders: FxHashSet<(Id<PathNode>, Vec<Child>)>,
}

impl<'a> Summariser<'a> {
    pub fn new(
        id: Id<Process>,
        process: &'a Process,
        request: &'a Request,
        keep_tails: bool,
    ) -> Self {
        Summariser {
            folder: Folder::new(id, process, request),
            recorders: Slots::default(),
            counted: CountedReplays::default(),
            reading: None,
            is_after_hold: false,
            submitted: Submitted::default(),
            tails: keep_tails.then(Tails::default),
            loose_waits: BTreeMap::default(),
            ranges: FxHashMap::default(),
            uses: BTreeMap::default(),
            orders: FxHashSet::default(),
        }
    }

    #[cold]
    fn disturbed(&mut self, tables: &Tables, instance: OpenInstance, op: &Operation) {
        let (recorder, holds) = (self.recorders.at(instance), &mut self.folder.holds);
        recorder.is_disturbed = true;
        holds.extend(Some(op.host.end).filter(|end| holds.last() < Some(end)));
        if let Some(reading) = self
            .reading
            .as_ref()
            .filter(|_| op.site.timing == TimingState::Measured)
        {
            let readings = recorder.readings.get_or_insert_default();
            match (op.site.mode, tables.work(op.work).launch()) {
                (Mode::Replay, _) => readings.add_graph(reading),
                (_, Some(launch)) => {
                    readings.add_step(recorder.outline.length - 1, launch.grid, reading)
                }
                _ => {}
            }
        }
    }

    fn add_counted(&mut self, tables: &Tables, replay: &Arc<Replay>, site: Site, host: Span) {
        (self.counted).count(tables, &mut self.folder, replay, site, host);
        self.submitted.kernels += replay.totals.kernels;
        self.submitted.transfers += replay.totals.memsets + replay.totals.copies;
        (self.folder.turns).count(&replay.totals, replay.origins.len() as u64);
        if let Some(tails) = &mut self.tails {
            tails.replay(tables, replay, site, host);
        }
    }

    pub fn into_summary(mut self, tables: &mut Tables) -> Summary {
        self.counted.settle(tables, &mut self.folder);
        self.folder.finish(tables);
        let (process, calls) = (self.folder.id, &self.folder.summary.calls);
        let range_use = |((range, resource), count)| RangeUse {
            process,
            range,
            resource,
            count,
        };
        let range_order = |(range, children)| RangeOrder {
            process,
            range,
            children,
        };
        Summary {
            range_uses: self.uses.into_iter().map(range_use).collect(),
            range_orders: self.orders.into_iter().map(range_order).collect(),
            loops: Vec::from_iter(self.folder.turns.main_loop(process, calls.values())),
            waits_by_line: self.folder.waits.into_list(),
            last_launches: self.tails.map_or(Vec::new(), Tails::into_streams),
            ..self.folder.summary
        }
    }
}

impl Sink for Summariser<'_> {
    fn steps(&mut self, tables: &Tables, instance: Option<OpenInstance>, ops: &[Operation]) {
        let Some(instance) = instance else {
            let waits = Totals {
                syncs: ops.len() as u64,
                ..Totals::default()
            };
            return self.folder.turns.count(&waits, 0);
        };
        let is_disturbed =
            self.is_after_hold || ops.iter().take(1).any(|op| op.site.timing.disturbs());
        if is_disturbed && ops.len() > 1 {
            return (ops.chunks(1)).for_each(|op| self.steps(tables, Some(instance), op));
        }
        let recorder = self.recorders.at(instance);
        if recorder.outline.length == 0 {
            recorder.submitted = self.submitted;
        }
        let before = recorder.totals;
        self.folder.record(tables, recorder, ops);
        let after = recorder.totals;
        self.submitted.kernels += after.kernels - before.kernels;
        self.submitted.transfers += after.memsets + after.copies - before.memsets - before.copies;
        if is_disturbed && let [op] = ops {
            if op.site.timing.disturbs() {
                self.disturbed(tables, instance, op);
                self.is_after_hold = true;
            } else if tables.work(op.work).launch().is_some() {
                self.is_after_hold = false;
                if op.site.mode == Mode::Direct {
                    self.disturbed(tables, instance, op);
                }
            }
        }
        if let Some(tails) = &mut self.tails {
            ops.iter().for_each(|op| tails.step(tables, instance, op));
        }
    }

    fn lines(
        &mut self,
        tables: &Tables,
        instance: Option<OpenInstance>,
        op: &Operation,
        lines: Lines,
    ) {
        let mut recorder = instance.map(|instance| self.recorders.at(instance));
        if let Some(recorder) = &mut recorder {
            recorder.lines.add(recorder.outline.length - 1, lines.own);
        }
        if let Work::Sync { cause } = *tables.work(op.work) {
            match recorder {
                Some(recorder) => recorder.lines.add_wait(lines, cause, op.host.duration()),
                None => (self.folder.waits).add_loose(lines, cause, op.host.duration()),
            }
        }
    }

    fn finish(
        &mut self,
        tables: &mut Tables,
        instance: OpenInstance,
        finished: Finished,
        consumed: Consumed,
    ) {
        let recorder = self.recorders.at(instance);
        (self.folder.waits).take_from(&mut recorder.lines, finished.origin);
        self.folder
            .fold(tables, recorder, instance.number, finished, consumed);
        if let Some(tails) = &mut self.tails {
            tails.finish(instance, finished.origin);
        }
    }

    fn empty_call(&mut self, tables: &mut Tables, finished: Finished, consumed: Consumed) {
        let mut recorder = Recorder::default();
        recorder.outline.began = finished.host.start;
        self.folder
            .fold(tables, &mut recorder, 0, finished, consumed);
    }

    fn usage(&mut self, event: UsageEvent) {
        self.folder.summary.usage[event.kind] += event.amount;
    }

    fn usage_at_end(&mut self, usage: &Usage) {
        self.folder.summary.usage_at_end += usage;
    }

    fn count_replay(
        &mut self,
        tables: &mut Tables,
        replay: &Arc<Replay>,
        site: Site,
        host: Span,
    ) -> bool {
        let is_counted = replay.admits(site.timing, self.folder.request.warm_ups);
        if is_counted {
            self.add_counted(tables, replay, site, host);
        }
        is_counted
    }

    fn reading(&mut self, reading: Arc<Reading>) {
        self.reading = Some(reading);
    }

    fn loose_waits(&mut self, wait: LooseWait, count: u64) {
        let (all, process) = (&mut self.folder.summary.loose_waits, self.folder.id);
        let position = *self.loose_waits.entry(wait).or_insert_with(|| {
            all.push(LooseWaits {
                process,
                wait,
                count: 0,
            });
            all.len() - 1
        });
        all[position].count += count;
    }

    fn settle(&mut self, excuse: Excuse, is_excused: bool) {
        (self.folder.excusable).settle(&mut self.folder.summary.calls, excuse, is_excused);
    }

    fn range_use(&mut self, range: Path, resource: Resource) {
        *self.uses.entry((range, resource)).or_default() += 1;
    }

    fn range_order(&mut self, range: Id<PathNode>, children: Vec<Child>) {
        self.orders.insert((range, children));
    }

    fn range_contents(&mut self, range: RangeInstance, footprint: Footprint, began: u64) {
        let all = &mut self.folder.summary.range_contents;
        let latest = match self.ranges.get_mut(&range) {
            Some(known) => known,
            None => self.ranges.entry(range.clone()).or_default(),
        };
        if latest.count(self.folder.request.warm_ups, all.len()) {
            all.push(RangeContents {
                process: self.folder.id,
                range,
                began,
                footprint: Bounds::only(footprint),
                count: 0,
            });
        }
        let contents = &mut all[latest.position];
        contents.footprint.include(footprint);
        (contents.began, contents.count) = (contents.began.min(began), contents.count + 1);
    }
}
