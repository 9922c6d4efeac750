//! Puts finished instances into their calls and cohorts.

use std::collections::BTreeMap;

use launchtrace_model::idle::Backlog;
use launchtrace_model::summary::{Began, CallData, CallIds, Measured};
use launchtrace_model::{
    Bounds, Cohort, FoundBy, HostPart, Id, Operation, Origin, Process, Request, Samples, Span,
    Summary,
};

use super::hazards::{self, Excusable};
use super::lines::WaitsByLine;
use super::recorder::Recorder;
use super::turns::Turns;
use super::works::Alike;
use crate::outline::{Signature, StepKeys};
use crate::sink::{Consumed, Finished};
use crate::tables::Tables;

pub struct Folder<'a> {
    pub id: Id<Process>,
    process: &'a Process,
    pub request: &'a Request,
    keys: StepKeys,
    backlog: Backlog,
    pub summary: Summary,
    /// When the driver calls returned that counters held up, in order.
    pub holds: Vec<u64>,
    pub turns: Turns,
    pub waits: WaitsByLine,
    pub excusable: Excusable,
    call_ids: CallIds,
    cohorts: BTreeMap<(Id<Origin>, Signature), Known>,
}

/// The latest of some cohorts that are alike but for their warm-ups.
#[derive(Clone, Copy, Default)]
pub struct Latest {
    pub position: usize,
    /// The instances of them all.
    seen: u64,
}

impl Latest {
    /// Counts an instance. True if it starts a new cohort, which is to be put at `end`.
    #[inline]
    pub fn count(&mut self, warm_ups: u64, end: usize) -> bool {
        self.seen += 1;
        let is_new = self.seen - 1 <= warm_ups;
        if is_new {
            self.position = end;
        }
        is_new
    }
}

impl<'a> Folder<'a> {
    pub fn new(id: Id<Process>, process: &'a Process, request: &'a Request) -> Self {
        Folder {
            id,
            process,
            request,
            keys: StepKeys::new(request.fold),
            backlog: Backlog::new(process.stacks),
            summary: Summary::default(),
            holds: Vec::new(),
            turns: Turns::default(),
            waits: WaitsByLine::default(),
            excusable: Excusable::default(),
            call_ids: CallIds::default(),
            cohorts: BTreeMap::default(),
        }
    }

    #[inline]
    pub fn record(&mut self, tables: &Tables, recorder: &mut Recorder, ops: &[Operation]) {
        if needs_works(self.request) {
            recorder.works.add(ops, recorder.outline.length);
        }
        self.keys.update(tables);
        recorder.add(tables, &self.keys, &mut self.backlog, ops);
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
            process: self.id,
            number,
        };
        let later = self
            .holds
            .partition_point(|&hold| hold < finished.host.start);
        recorder.is_disturbed |= self
            .holds
            .get(later)
            .is_some_and(|&hold| hold <= finished.host.end);
        let mut measured = recorder.finish(tables, began, &finished);
        let has_queries = self.process.times_queries() && !recorder.is_disturbed;
        measured.times.queries = has_queries.then_some(finished.host_split[HostPart::Queries]);
        measured
    }

    pub fn fold(
        &mut self,
        tables: &mut Tables,
        recorder: &mut Recorder,
        number: u64,
        end: Finished,
        consumed: Consumed,
    ) {
        let mut measured = self.measure(tables, recorder, number, end);
        let footprint = self.request.contents.then(|| consumed.footprint().inside);
        let found_by = tables.origins.table[end.origin].found_by;
        let renewals = (consumed.usage.as_ref())
            .map(|usage| hazards::renewals(usage, found_by, consumed.earlier));
        measured.usage = consumed.usage;
        let (summary, began, origin) = (&mut self.summary, measured.began, end.origin);
        let mut is_first = false;
        let signature = recorder.outline.signature();
        let known = self.cohorts.entry((origin, signature)).or_insert_with(|| {
            let key = (recorder.outline).key(tables, self.process, origin);
            let id = self.call_ids.entry(key).or_insert_with(|| {
                is_first = true;
                summary.calls.push(CallData::new(key, measured.take()))
            });
            Known {
                call: *id,
                latest: Latest::default(),
                alike: None,
            }
        });
        let id = known.call;
        self.turns
            .count(&measured.totals, (recorder.outline.length > 0).into());
        if found_by != FoundBy::Nvtx {
            let thread = recorder.outline.site.map(|site| site.thread);
            self.turns.mark(id, origin, thread);
        }
        let call = &mut summary.calls[id];
        if !is_first {
            call.add(&mut measured, &tables.works.table);
        }
        call.add_readings(recorder.readings.take());
        let mut latest = known.latest;
        if latest.count(self.request.warm_ups, call.cohorts.len()) {
            known.settle(call, tables, self.request);
            call.cohorts.reserve_exact(usize::from(is_first));
            call.cohorts.push(Cohort {
                origin,
                began,
                count: 0,
                launches: Default::default(),
                footprint: footprint.map(|first| Bounds::only(first).into()),
                hazards: None,
                works: None,
            });
        }
        known.latest = latest;
        known.add(call, recorder, 1, tables, self.request);
        let cohort = &mut call.cohorts[latest.position];
        cohort.began = cohort.began.min(began);
        if let Some((bounds, footprint)) = cohort.footprint.as_mut().zip(footprint) {
            bounds.include(footprint);
        }
        (self.excusable).add((id, latest.position), cohort, &consumed.suspects);
        for (kind, more) in renewals.into_iter().flatten() {
            let hazards = cohort.hazards.get_or_insert_default();
            hazards.renewals.entry(kind).or_default().add(more);
        }
        recorder.reset(measured.steps.into_rows());
    }

    /// Folds instances that are like an earlier one in all but their host times.
    pub fn fold_alike(
        &mut self,
        tables: &Tables,
        recorder: &mut Recorder,
        end: Finished,
        host: &Samples,
        during: Span,
    ) {
        let mut measured = self.measure(tables, recorder, 0, end);
        let known = self
            .cohorts
            .get_mut(&(end.origin, recorder.outline.signature()));
        let known = known.expect("an earlier instance has made the cohort");
        let call = &mut self.summary.calls[known.call];
        call.add_alike(&mut measured, host, during, &tables.works.table);
        known.add(call, recorder, host.count(), tables, self.request);
        recorder.reset(measured.steps.into_rows());
    }

    /// Completes the calls, once the process has been read.
    pub fn finish(&mut self, tables: &Tables) {
        for mut known in std::mem::take(&mut self.cohorts).into_values() {
            known.settle(&mut self.summary.calls[known.call], tables, self.request);
        }
        (self.summary.calls.values_mut().iter_mut())
            .for_each(|call| call.finish(&tables.works.table));
    }
}

fn needs_works(request: &Request) -> bool {
    request.contents || request.steady.is_some()
}

/// The cohorts of one origin and sequence.
struct Known {
    call: Id<CallData>,
    latest: Latest,
    alike: Option<Box<Alike>>,
}

impl Known {
    /// Adds `count` instances to the latest cohort, each of which is like the recorded one.
    #[inline]
    fn add(
        &mut self,
        call: &mut CallData,
        recorder: &mut Recorder,
        count: u64,
        tables: &Tables,
        request: &Request,
    ) {
        call.cohorts[self.latest.position].count += count;
        if needs_works(request)
            && !self
                .alike
                .get_or_insert_default()
                .takes(&recorder.works, count)
        {
            self.settle(call, tables, request);
            self.alike
                .get_or_insert_default()
                .begin(&mut recorder.works, count);
        }
    }

    fn settle(&mut self, call: &mut CallData, tables: &Tables, request: &Request) {
        if let Some(alike) = &mut self.alike {
            alike.settle(&mut call.cohorts[self.latest.position], tables, request);
        }
    }
}
