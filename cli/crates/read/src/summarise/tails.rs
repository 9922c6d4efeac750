//! Keeps the last launches of each stream, for the report on a crash.

use std::collections::BTreeMap;

use launchtrace_model::summary::{LastLaunch, LastLaunches};
use launchtrace_model::{Id, Operation, Origin, Site, Span};

use crate::sink::{OpenInstance, Replay, Slots};
use crate::tables::Tables;

type ByStream = BTreeMap<Option<u32>, LastLaunches>;

#[derive(Default)]
pub struct Tails {
    finished: ByStream,
    /// The launches of an open instance do not know their origin yet.
    open: Slots<ByStream>,
    launches: u64,
}

impl Tails {
    pub fn step(&mut self, tables: &Tables, instance: OpenInstance, op: &Operation) {
        if tables.work(op.work).launch().is_some() {
            self.launches += 1;
            let last = self.open.at(instance).entry(op.site.stream).or_default();
            last.add(LastLaunch {
                op: *op,
                number: self.launches,
                origin: Id::at(0),
            });
        }
    }

    pub fn finish(&mut self, instance: OpenInstance, origin: Id<Origin>) {
        for (stream, launches) in std::mem::take(self.open.at(instance)) {
            let last = self.finished.entry(stream).or_default();
            for launch in launches.0 {
                last.add(LastLaunch { origin, ..launch });
            }
        }
    }

    pub fn replay(&mut self, tables: &Tables, replay: &Replay, site: Site, host: Span) {
        let steps = replay.steps.iter().rev();
        let kernels = steps.filter(|step| tables.work(step.work).launch().is_some());
        self.launches += LastLaunches::KEPT as u64;
        for (back, step) in (0..).zip(kernels.take(LastLaunches::KEPT)) {
            let last = self.finished.entry(site.stream).or_default();
            last.add(LastLaunch {
                op: step.untimed(site, host),
                number: self.launches - back,
                origin: replay.origins[step.part as usize],
            });
        }
    }

    pub fn into_streams(self) -> Vec<LastLaunches> {
        self.finished.into_values().collect()
    }
}
