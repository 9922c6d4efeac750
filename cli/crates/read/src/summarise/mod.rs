//! The sink that folds one process's instances into a [`Summary`].

mod counted;
mod lines;
mod recorder;
mod tails;
mod turns;
mod uncovered;

use std::rc::Rc;
use std::sync::Arc;

use counted::CountedReplays;
use launchtrace_model::summary::{
    Began, CallData, Launches, LooseWait, LooseWaits, Measured, RangeContents, RangeInstance,
    Submitted,
};
use launchtrace_model::{
    Cohort, FoundBy, Id, Lines, Mode, Operation, Origin, Reading, Request, Samples, Site, Span,
    Summary, Timing, TimingState, Totals, Work,
};
use lines::WaitsByLine;
use recorder::Recorder;
use rustc_hash::FxHashMap;
use tails::Tails;
use turns::Turns;

use super::definitions::Definitions;
use super::outline::{Signature, StepKeys};
use super::sink::{Finished, OpenInstance, Replay, Sink, Slots};
use super::tables::Tables;

pub struct Summariser<'a> {
    folder: Folder<'a>,
    recorders: Slots<Recorder>,
    counted: CountedReplays,
    /// Of the launch that was measured last.
    reading: Option<Arc<Reading>>,
    /// The next launch takes the host ten times as long as usual, though its kernel does not.
    is_after_hold: bool,
    submitted: Submitted,
    /// Only for a process that may have crashed.
    tails: Option<Tails>,
    /// Positions in the summary's lists.
    loose_waits: FxHashMap<LooseWait, usize>,
    ranges: FxHashMap<RangeInstance, Latest>,
}

/// Puts finished instances into their calls and cohorts.
struct Folder<'a> {
    definitions: Rc<Definitions>,
    request: &'a Request,
    keys: StepKeys,
    summary: Summary,
    /// When the driver calls returned that counters held up, in order.
    holds: Vec<u64>,
    turns: Turns,
    waits: WaitsByLine,
    cohorts: FxHashMap<(Signature, Id<Origin>), (Id<CallData>, Latest)>,
}

/// The latest of some cohorts that are alike but for their warm-ups.
#[derive(Clone, Copy)]
struct Latest {
    position: usize,
    /// The instances of them all.
    seen: u64,
}

impl Latest {
    /// Counts an instance. True if it starts a new cohort, which is to be put at `end`.
    #[inline]
    fn count(&mut self, warm_ups: u64, end: usize) -> bool {
        self.seen += 1;
        let is_new = self.seen - 1 <= warm_ups;
        if is_new {
            self.position = end;
        }
        is_new
    }
}

const NO_COHORT: Latest = Latest {
    position: 0,
    seen: 0,
};

impl<'a> Summariser<'a> {
    pub fn new(definitions: &Rc<Definitions>, request: &'a Request, keep_tails: bool) -> Self {
        Summariser {
            folder: Folder {
                definitions: Rc::clone(definitions),
                request,
                keys: StepKeys::new(request.fold),
                summary: Summary::default(),
                holds: Vec::new(),
                turns: Turns::default(),
                waits: WaitsByLine::default(),
                cohorts: FxHashMap::default(),
            },
            recorders: Slots::default(),
            counted: CountedReplays::default(),
            reading: None,
            is_after_hold: false,
            submitted: Submitted::default(),
            tails: keep_tails.then(Tails::default),
            loose_waits: FxHashMap::default(),
            ranges: FxHashMap::default(),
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
            .filter(|_| op.site.watch == TimingState::Measured)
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

    pub fn into_summary(mut self, tables: &mut Tables) -> Summary {
        self.counted.settle(tables, &mut self.folder);
        let (process, calls) = (self.folder.definitions.id, &mut self.folder.summary.calls);
        (calls.values_mut().iter_mut()).for_each(|call| call.finish(&tables.works.table));
        Summary {
            loops: Vec::from_iter(self.folder.turns.main_loop(process, calls.values())),
            waits_by_line: self.folder.waits.into_list(),
            last_launches: self.tails.map_or(Vec::new(), Tails::into_streams),
            ..self.folder.summary
        }
    }
}

impl Sink for Summariser<'_> {
    fn step(&mut self, tables: &Tables, instance: Option<OpenInstance>, op: &Operation) {
        let Some(instance) = instance else {
            let wait = Totals {
                syncs: 1,
                ..Totals::default()
            };
            return self.folder.turns.count(&wait, 0);
        };
        let recorder = self.recorders.at(instance);
        if recorder.outline.length == 0 {
            recorder.submitted = self.submitted;
        }
        self.folder.record(tables, recorder, op);
        match tables.work(op.work) {
            Work::Kernel(_) => self.submitted.kernels += 1,
            Work::Memset { .. } | Work::Copy { .. } => self.submitted.transfers += 1,
            Work::Sync { .. } => {}
        }
        if op.site.watch.disturbs() {
            self.disturbed(tables, instance, op);
            self.is_after_hold = true;
        } else if self.is_after_hold && tables.work(op.work).launch().is_some() {
            self.is_after_hold = false;
            if op.site.mode == Mode::Direct {
                self.disturbed(tables, instance, op);
            }
        }
        if let Some(tails) = &mut self.tails {
            tails.step(tables, instance, op);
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

    fn finish(&mut self, tables: &mut Tables, instance: OpenInstance, finished: Finished) {
        let recorder = self.recorders.at(instance);
        (self.folder.waits).take_from(&mut recorder.lines, finished.origin);
        self.folder
            .fold(tables, recorder, instance.number, finished);
        if let Some(tails) = &mut self.tails {
            tails.finish(instance, finished.origin);
        }
    }

    fn count_replay(
        &mut self,
        tables: &mut Tables,
        replay: &Rc<Replay>,
        site: Site,
        host: Span,
    ) -> bool {
        let is_counted = !site.watch.disturbs()
            && (self.counted).count(tables, &mut self.folder, replay, site, host);
        if is_counted {
            self.submitted.kernels += replay.totals.kernels;
            self.submitted.transfers += replay.totals.memsets + replay.totals.copies;
            (self.folder.turns).count(&replay.totals, replay.origins.len() as u64);
        }
        if let Some(tails) = self.tails.as_mut().filter(|_| is_counted) {
            tails.replay(tables, replay, site, host);
        }
        is_counted
    }

    fn reading(&mut self, reading: Arc<Reading>) {
        self.reading = Some(reading);
    }

    fn loose_waits(&mut self, wait: LooseWait, count: u64) {
        let (all, process) = (
            &mut self.folder.summary.loose_waits,
            self.folder.definitions.id,
        );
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

    fn range_contents(&mut self, range: RangeInstance, began: u64) {
        let all = &mut self.folder.summary.range_contents;
        if !self.ranges.contains_key(&range) {
            self.ranges.insert(range.clone(), NO_COHORT);
        }
        let latest = self.ranges.get_mut(&range).expect("it is there now");
        if latest.count(self.folder.request.warm_ups, all.len()) {
            all.push(RangeContents {
                process: self.folder.definitions.id,
                range,
                began,
                count: 0,
            });
        }
        let contents = &mut all[latest.position];
        (contents.began, contents.count) = (contents.began.min(began), contents.count + 1);
    }
}

impl Folder<'_> {
    #[inline]
    fn record(&mut self, tables: &Tables, recorder: &mut Recorder, op: &Operation) {
        recorder.add(tables, &mut self.keys, op);
        if self.request.contents && tables.work(op.work).launch().is_some() {
            recorder.note_launch(op.work);
        }
    }

    #[inline]
    fn measure(
        &self,
        tables: &Tables,
        recorder: &mut Recorder,
        number: u64,
        finished: Finished,
    ) -> Measured {
        let began = Began {
            time: recorder.outline.began,
            process: self.definitions.id,
            number,
        };
        let later = self
            .holds
            .partition_point(|&hold| hold < finished.host.start);
        recorder.is_disturbed |= self
            .holds
            .get(later)
            .is_some_and(|&hold| hold <= finished.host.end);
        let mut measured = recorder.finish(tables, began, finished.host);
        let has_queries = self.definitions.process.timing == Timing::All && !recorder.is_disturbed;
        measured.times.queries = has_queries.then_some(finished.query_time);
        measured
    }

    fn fold(&mut self, tables: &mut Tables, recorder: &mut Recorder, number: u64, end: Finished) {
        let mut measured = self.measure(tables, recorder, number, end);
        let (summary, began, origin) = (&mut self.summary, measured.began, end.origin);
        let mut is_first = false;
        let signature = recorder.outline.signature();
        let (id, latest) = self.cohorts.entry((signature, origin)).or_insert_with(|| {
            let key = (recorder.outline).key(tables, &self.definitions.process, origin);
            let id = summary.call_ids.entry(key).or_insert_with(|| {
                is_first = true;
                summary.calls.push(CallData::new(key, measured.clone()))
            });
            (*id, NO_COHORT)
        });
        self.turns.count(&measured.totals, 1);
        if tables.origins.table[origin].found_by != FoundBy::Nvtx {
            let thread = recorder.outline.site.map(|site| site.thread);
            self.turns.mark(*id, origin, thread);
        }
        let call = &mut summary.calls[*id];
        if !is_first {
            call.add(&mut measured, &tables.works.table);
        }
        call.add_readings(recorder.readings.take());
        if latest.count(self.request.warm_ups, call.cohorts.len()) {
            call.cohorts.reserve_exact(usize::from(is_first));
            call.cohorts.push(Cohort {
                origin,
                began,
                count: 0,
                launches: FxHashMap::default(),
            });
        }
        let cohort = &mut call.cohorts[latest.position];
        cohort.began = cohort.began.min(began);
        add_to_cohort(cohort, &recorder.launches, 1);
        recorder.reset(measured.steps.into_rows());
    }

    /// Folds instances that are like an earlier one in all but their host times.
    fn fold_alike(
        &mut self,
        tables: &Tables,
        recorder: &mut Recorder,
        end: Finished,
        host: &Samples,
        during: Span,
    ) {
        let mut measured = self.measure(tables, recorder, 0, end);
        let (id, latest) = self.cohorts[&(recorder.outline.signature(), end.origin)];
        let call = &mut self.summary.calls[id];
        call.add_alike(&mut measured, host, during, &tables.works.table);
        add_to_cohort(
            &mut call.cohorts[latest.position],
            &recorder.launches,
            host.count(),
        );
        recorder.reset(measured.steps.into_rows());
    }
}

/// Adds `count` instances, each of which made these launches.
#[inline]
fn add_to_cohort(cohort: &mut Cohort, launches: &FxHashMap<Id<Work>, Launches>, count: u64) {
    cohort.count += count;
    for (&work, each) in launches {
        let none = Launches { count: 0, ..*each };
        cohort.launches.entry(work).or_insert(none).count += each.count * count;
    }
}
