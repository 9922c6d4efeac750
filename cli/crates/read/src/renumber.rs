//! Moves what one process's reader found from that reader's ids to the trace's.

use std::sync::Arc;

use launchtrace_model::summary::{CallData, LineWaits};
use launchtrace_model::{
    Gpu, Id, Kernel, Name, Origin, PathNode, Placement, Process, Shape, Source, Summary, Table,
    Usage, Work,
};

use super::log::Log;
use super::tables::Tables;

/// The new id for each old one.
struct NewIds<T>(Vec<Id<T>>);

impl<T> NewIds<T> {
    /// `adopt` is also given the new ids of the values before this one.
    fn of(old: Table<T>, mut adopt: impl FnMut(T, &Self) -> Id<T>) -> Self {
        let mut ids = NewIds(Vec::with_capacity(old.len()));
        for value in old.into_values() {
            let id = adopt(value, &ids);
            ids.0.push(id);
        }
        ids
    }

    fn has_moved(&self) -> bool {
        (self.0.iter().enumerate()).any(|(old, new)| old != new.index())
    }

    fn get(&self, old: Id<T>) -> Id<T> {
        self.0[old.index()]
    }

    fn optional(&self, old: Option<Id<T>>) -> Option<Id<T>> {
        old.map(|old| self.get(old))
    }
}

pub struct Renumbering {
    process: Id<Process>,
    names: NewIds<Name>,
    paths: NewIds<PathNode>,
    sources: NewIds<Source>,
    origins: NewIds<Origin>,
    gpus: NewIds<Gpu>,
    kernels: NewIds<Kernel>,
    works: NewIds<Work>,
    placements: NewIds<Placement>,
    /// Some work or placement has a new id, which none has in a process that is like the first.
    moves_rows: bool,
}

impl Renumbering {
    /// Adds all that is in `old` to `new`.
    pub fn new(process: Id<Process>, old: Tables, new: &mut Tables) -> Self {
        let names = NewIds::of(Arc::unwrap_or_clone(old.names.table), |name, _| {
            new.names.id(name)
        });
        let sources = NewIds::of(old.sources.table, |source, _| new.sources.id(source));
        let gpus = NewIds::of(old.gpus.table, |gpu, _| new.gpus.id(gpu));
        let kernels = NewIds::of(old.kernels, |kernel, _| new.adopt_kernel(kernel));
        let paths = NewIds::of(Arc::unwrap_or_clone(old.paths.table), |node, earlier| {
            new.paths.id(PathNode {
                parent: earlier.optional(node.parent),
                name: names.get(node.name),
            })
        });
        let origins = NewIds::of(old.origins.table, |origin, _| {
            new.origins.id(Origin {
                name: names.get(origin.name),
                path: paths.optional(origin.path),
                source: sources.optional(origin.source),
                launched_from: paths.optional(origin.launched_from),
                ..origin
            })
        });
        let works = NewIds::of(old.works.table, |mut work, _| {
            if let Work::Kernel(launch) = &mut work {
                (launch.kernel, launch.gpu) =
                    (kernels.get(launch.kernel), gpus.optional(launch.gpu));
            }
            new.works.id(work)
        });
        let placements = NewIds::of(old.placements.table, |placement, _| {
            new.placements.id(placement)
        });
        Renumbering {
            moves_rows: works.has_moved() || placements.has_moved(),
            process,
            names,
            paths,
            sources,
            origins,
            gpus,
            kernels,
            works,
            placements,
        }
    }

    pub fn process(&self, process: &mut Process) {
        (process.gpus.iter_mut()).for_each(|gpu| *gpu = self.gpus.get(*gpu));
    }

    /// The log cannot look up its failures after this.
    pub fn log(&self, log: &mut Log) {
        for failure in log.failures.table.values_mut() {
            failure.call = self.origins.optional(failure.call);
            failure.source = self.sources.optional(failure.source);
        }
        let delays = log.delays.drain();
        log.delays = delays
            .map(|(call, delays)| (self.origins.optional(call), delays))
            .collect();
    }

    pub fn summary(&self, summary: &mut Summary) {
        for call in summary.calls.values_mut() {
            self.call(call);
        }
        self.usage(&mut summary.usage);
        self.usage(&mut summary.usage_at_end);
        for loose in &mut summary.loose_waits {
            loose.process = self.process;
            loose.wait.work = self.works.get(loose.wait.work);
            loose.wait.after = self.origins.optional(loose.wait.after);
            loose.wait.source = self.sources.optional(loose.wait.source);
        }
        for LineWaits { place, .. } in &mut summary.waits_by_line {
            place.lines.own = self.sources.optional(place.lines.own);
            place.lines.inner = self.sources.optional(place.lines.inner);
            place.call = self.origins.optional(place.call);
        }
        (summary.loops.iter_mut()).for_each(|found| found.process = self.process);
        for contents in &mut summary.range_contents {
            contents.process = self.process;
            let range = &mut contents.range;
            range.node = self.paths.get(range.node);
            range.launched_from = self.paths.optional(range.launched_from);
            for (shape, _) in &mut range.contents {
                if let Shape::Kernel { kernel, .. } = shape {
                    *kernel = self.kernels.get(*kernel);
                }
            }
        }
        for used in &mut summary.range_uses {
            (used.process, used.range) = (self.process, self.paths.optional(used.range));
            for call in used.resource.calls_mut().into_iter().flatten() {
                *call = self.paths.get(*call);
            }
        }
        for order in &mut summary.range_orders {
            (order.process, order.range) = (self.process, self.paths.get(order.range));
            for child in &mut order.children {
                child.name = self.names.optional(child.name);
                child.kernel = self.kernels.optional(child.kernel);
            }
        }
        let streams = summary.last_launches.iter_mut();
        for launch in streams.flat_map(|stream| &mut stream.0) {
            launch.origin = self.origins.get(launch.origin);
            launch.op.work = self.works.get(launch.op.work);
            launch.op.placement = self.placements.get(launch.op.placement);
            launch.op.site.process = self.process;
        }
    }

    fn usage(&self, usage: &mut Usage) {
        for amount in &mut usage.0 {
            amount.source = self.sources.optional(amount.source);
        }
    }

    fn call(&self, call: &mut CallData) {
        let key = &mut call.key;
        (key.program, key.name) = (self.names.get(key.program), self.names.get(key.name));
        (key.gpu, key.path) = (self.gpus.optional(key.gpu), self.paths.optional(key.path));
        call.first.began.process = self.process;
        (call.first.sources.iter_mut()).for_each(|source| *source = self.sources.optional(*source));
        if self.moves_rows {
            let later = (call.later.iter_mut()).flat_map(|later| later.steps.ids_mut());
            for (work, placement) in call.first.steps.ids_mut().chain(later) {
                (*work, *placement) = (self.works.get(*work), self.placements.get(*placement));
            }
        }
        if let Some(usage) = &mut call.first.usage {
            self.usage(&mut usage.inside);
            self.usage(&mut usage.before);
        }
        if let Some(later) = &mut call.later {
            let (inside, before) = (&mut later.usage.inside, &mut later.usage.before);
            for source in inside.sources_mut().chain(before.sources_mut()) {
                *source = self.sources.optional(*source);
            }
        }
        for cohort in &mut call.cohorts {
            (cohort.origin, cohort.began.process) = (self.origins.get(cohort.origin), self.process);
            let hazards = cohort.hazards.iter_mut();
            for renewals in hazards.flat_map(|hazards| hazards.renewals.values_mut()) {
                renewals.total.source = self.sources.optional(renewals.total.source);
            }
            if let Some(works) = &mut cohort.works {
                let old = std::mem::take(&mut **works);
                works.reserve(old.len());
                for ((position, work), count) in old {
                    *works.entry((position, self.works.get(work))).or_default() += count;
                }
            }
            let launches = cohort.launches.drain();
            cohort.launches = launches
                .map(|(work, made)| (self.works.get(work), made))
                .collect();
        }
    }
}
