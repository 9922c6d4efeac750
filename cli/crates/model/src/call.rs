//! A folded call.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::summary::{CallData, CallKey, Hazard, Phase, Row, UsageTally};
use super::{
    Cohort, Counters, Delay, Delays, FoundBy, Gpu, Id, Mode, Origin, Process, Source, Title,
    Totals, Trace, Work,
};
use crate::align::Runs;
use crate::{InAndBefore, Placement, StreamRole, UsageKind, Used};

/// The instances that agree in program, GPU model, name, path, mode and the shape of each step.
#[derive(Clone, Copy)]
pub struct Call<'t> {
    pub trace: &'t Trace,
    id: Id<CallData>,
}

impl<'t> Call<'t> {
    pub fn new(trace: &'t Trace, id: Id<CallData>) -> Self {
        Call { trace, id }
    }

    pub(crate) fn data(self) -> &'t CallData {
        &self.trace.summary.calls[self.id]
    }

    pub fn key(self) -> &'t CallKey {
        &self.data().key
    }

    /// The call's phases in order, or none if it has only one.
    pub fn phases(self) -> Vec<Phase> {
        self.data().phases.clone()
    }

    /// The user's own line for a step of its first instance.
    pub fn source_at(self, position: usize) -> Option<&'t Source> {
        let first = &self.data().first;
        let known = first.sources.get(position);
        let source = known.or_else(|| first.sources.get(first.steps.first_alike(position)));
        source?.map(|source| &self.trace.sources[source])
    }

    /// Each distinct line that [`Self::source_at`] gives.
    pub fn step_sources(self) -> impl Iterator<Item = &'t Source> {
        let sources = self.data().first.sources.iter().flatten().copied();
        distinct(sources).map(move |source| &self.trace.sources[source])
    }

    /// The call's position in [`Trace::calls`].
    pub fn index(self) -> usize {
        self.id.index()
    }

    /// The call's instances by process and origin, in order of time. There is at least one cohort.
    pub fn cohorts(self) -> &'t [Cohort] {
        &self.data().cohorts
    }

    fn origins(self) -> impl Iterator<Item = &'t Origin> {
        let cohorts = self.cohorts().iter();
        cohorts.map(move |cohort| &self.trace.origins[cohort.origin])
    }

    /// The origin of its first instance.
    pub fn origin(self) -> &'t Origin {
        &self.trace.origins[self.cohorts()[0].origin]
    }

    /// The process of its first instance.
    pub fn process(self) -> &'t Process {
        &self.trace.processes[self.cohorts()[0].began.process]
    }

    pub fn count(self) -> u64 {
        self.data().count
    }

    pub fn name(self) -> &'t str {
        &self.trace.names[self.key().name]
    }

    pub fn path(self) -> Vec<&'t str> {
        self.trace.path_names(self.key().path)
    }

    /// `path › name`
    pub fn title(self) -> String {
        self.origin().title(&self.trace.paths, &self.trace.names)
    }

    pub fn mode(self) -> Mode {
        self.key().mode
    }

    pub fn found_by(self) -> FoundBy {
        self.origin().found_by
    }

    /// Whether the evidence left open where some instance begins or ends.
    pub fn is_inferred(self) -> bool {
        self.origins().any(|origin| origin.inferred)
    }

    /// Whether the driver refused some of its work, so that its times are of less than was meant.
    pub fn lost_work(self) -> bool {
        let (trace, own) = (self.trace, self.origin());
        let mut refusals = trace
            .failed_calls
            .iter()
            .filter(|failed| failed.failure.lost_work());
        refusals.any(
            |failed| match failed.failure.call.map(|origin| &trace.origins[origin]) {
                Some(origin) => (origin.name, origin.path) == (own.name, own.path),
                // Work that never ran has no place among unmarked calls, so it may be missing from any.
                None => {
                    matches!(own.found_by, FoundBy::Sync | FoundBy::Graph)
                        && self
                            .cohorts()
                            .iter()
                            .any(|cohort| cohort.began.process == failed.process)
                }
            },
        )
    }

    /// The distinct places that it was called from, the first instance's first.
    pub fn sources(self) -> Vec<&'t Source> {
        let sources = distinct(self.origins().filter_map(|origin| origin.source));
        sources.map(|id| &self.trace.sources[id]).collect()
    }

    /// The distinct paths that a replay's graph was launched from.
    pub fn launched_from(self) -> Vec<Vec<&'t str>> {
        let replays = self.origins().filter(|origin| origin.mode == Mode::Replay);
        let paths = distinct(replays.map(|origin| origin.launched_from));
        paths.map(|path| self.trace.path_names(path)).collect()
    }

    /// Each step's work and placement.
    pub fn placed_works(self) -> Runs<(Id<Work>, Id<Placement>)> {
        (self.data().first.steps).map(|row| (row.work(), row.placement()))
    }

    /// Each step with its position. Of a block that repeats in a very long call, just the first round.
    pub fn distinct_steps(self) -> Vec<(usize, &'t Work, &'t Placement)> {
        let runs = self.placed_works().into_runs().into_iter();
        let steps = runs.flat_map(|run| (run.start as usize..).zip(run.block));
        let resolve =
            |(at, (work, place))| (at, &self.trace.works[work], &self.trace.placements[place]);
        steps.map(resolve).collect()
    }

    /// The hazards of its instances, each with its cohort and how many instances there have it.
    pub fn hazards(self) -> impl Iterator<Item = (&'t Cohort, Hazard, u64)> {
        self.cohorts().iter().flat_map(|cohort| {
            let all = cohort.hazards.iter().flat_map(|hazards| &hazards.steps);
            all.map(move |(&hazard, &count)| (cohort, hazard, count))
        })
    }

    pub fn placement_at(self, position: usize) -> &'t Placement {
        &self.trace.placements[self.data().first.steps.row_at(position).placement()]
    }

    /// Whether it has kernels, and all are a benchmark harness's own.
    pub fn is_harness(self) -> bool {
        let mut launches = self.works().filter_map(Work::launch);
        self.totals().kernels > 0
            && launches.all(|launch| self.trace.kernels[launch.kernel].names.is_harness())
    }

    pub fn has_several_streams(self) -> bool {
        self.stream_roles().nth(1).is_some()
    }

    /// The roles of its streams, in order of first use.
    pub fn stream_roles(self) -> impl Iterator<Item = StreamRole> {
        let rows = self.data().first.steps.rows().iter();
        let placements = rows.map(Row::placement).dedup();
        distinct(placements.filter_map(move |placement| self.trace.placements[placement].role))
    }

    /// What its instances use of this kind, and what is used just before them.
    pub fn used(self, kind: UsageKind) -> InAndBefore<Option<Used>> {
        let (data, none) = (self.data(), InAndBefore::<UsageTally>::default());
        let later = data.later.as_ref().map_or(&none, |later| &later.usage);
        let first = data.first.usage.as_deref().cloned().unwrap_or_default();
        InAndBefore {
            inside: later.inside.used(kind, first.inside[kind], data.count - 1),
            before: later.before.used(kind, first.before[kind], data.count - 1),
        }
    }

    pub fn delays(self) -> Vec<Delay> {
        let found = self.trace.delays.get(&Some(self.origin().into()));
        found.into_iter().flat_map(Delays::iter).collect()
    }

    pub fn has_counted_steps(self) -> bool {
        self.counted_steps().next().is_some()
    }

    /// Each step that has counters, with its position.
    pub fn counted_steps(self) -> impl Iterator<Item = (usize, Counters)> {
        let readings = self.data().readings.iter();
        readings.flat_map(|readings| readings.by_step())
    }

    /// The counters of the whole graphs that ran this call.
    pub fn graph_counters(self) -> Option<Counters> {
        self.data().readings.as_ref()?.of_graphs()
    }

    pub fn program(self) -> &'t str {
        &self.process().program
    }

    pub fn gpu(self) -> Option<&'t Gpu> {
        self.data().key.gpu.map(|gpu| &self.trace.gpus[gpu])
    }

    /// The operations of one instance, by kind.
    pub fn totals(self) -> Totals {
        self.data().first.totals
    }

    /// The operations of all its instances.
    pub fn all_totals(self) -> Totals {
        Totals {
            confirmed: self.data().confirmed,
            ..self.totals().times(self.count())
        }
    }

    /// The number of its steps.
    pub fn length(self) -> usize {
        self.data().first.steps.length()
    }

    /// What a step did in the first instance. In a call that is too long to be held step by step,
    /// the rounds of a repeating block all give the sizes of the first round.
    pub fn work_at(self, position: usize) -> Id<Work> {
        self.data().first.steps.row_at(position).work()
    }

    /// Each work of its first instance at least once, in order of first use.
    pub fn works(self) -> impl Iterator<Item = &'t Work> + Clone {
        let rows = self.data().first.steps.rows().iter();
        rows.map(move |row| &self.trace.works[row.work()])
    }

    /// The time that the kernels of all its instances took, with an estimate for those that were skipped.
    pub fn kernel_time(self) -> u64 {
        let rows = self.data().all_rows();
        let kernels = rows.filter(|row| self.trace.works[row.work()].launch().is_some());
        kernels.fold(0, |sum, row| {
            sum.saturating_add(row.total_time().unwrap_or(0))
        })
    }
}

impl Trace {
    /// The folded calls that have steps, in order of their first instance.
    pub fn calls(&self) -> impl ExactSizeIterator<Item = Call<'_>> + Clone {
        let with_steps = self
            .summary
            .calls
            .values()
            .partition_point(|call| call.key.length > 0);
        self.calls_with_empty().take(with_steps)
    }

    /// The calls that have steps, and then the marked calls that launch nothing.
    pub fn calls_with_empty(&self) -> impl ExactSizeIterator<Item = Call<'_>> + Clone {
        self.summary.calls.ids().map(|id| Call::new(self, id))
    }

    pub fn instance_count(&self) -> usize {
        self.calls().map(Call::count).sum::<u64>() as usize
    }

    /// The delays that no call reports.
    pub fn loose_delays(&self) -> Vec<Delay> {
        let titles = self.calls().map(|call| Some(Title::from(call.origin())));
        let titles: FxHashSet<_> = titles.collect();
        let mut sum = Delays::default();
        for (title, delays) in &self.delays {
            if !titles.contains(title) {
                sum.merge(delays);
            }
        }
        sum.iter().collect()
    }
}

impl Runs<Id<Work>> {
    /// The steps of a call's first instance.
    pub fn of(call: Call<'_>) -> Self {
        call.data().first.steps.map(Row::work)
    }
}

fn distinct<T: Copy + Eq + std::hash::Hash>(
    values: impl Iterator<Item = T>,
) -> impl Iterator<Item = T> {
    let mut seen = FxHashSet::default();
    values.filter(move |&value| seen.insert(value))
}
