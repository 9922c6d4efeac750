//! Keeps the line of each step of an open instance, and totals the host waits by their lines.

use launchtrace_model::summary::{LineWaits, Sequence, WaitPlace};
use launchtrace_model::{Cause, Id, Lines, Origin, Samples, Source};
use rustc_hash::FxHashMap;

/// The source lines of one open instance.
#[derive(Default)]
pub struct StepLines {
    /// Each step's line, up to the last step that has one.
    pub sources: Vec<Option<Id<Source>>>,
    waits: FxHashMap<(Lines, Cause), Samples>,
}

impl StepLines {
    pub fn add(&mut self, position: usize, source: Option<Id<Source>>) {
        if source.is_some() && position < Sequence::LONGEST_FLAT {
            self.sources.resize(position, None);
            self.sources.push(source);
        }
    }

    pub fn add_wait(&mut self, lines: Lines, cause: Cause, time: u64) {
        self.waits.entry((lines, cause)).or_default().add(time);
    }
}

#[derive(Default)]
pub struct WaitsByLine(FxHashMap<WaitPlace, Samples>);

impl WaitsByLine {
    pub fn add_loose(&mut self, lines: Lines, cause: Cause, time: u64) {
        let call = None;
        let place = WaitPlace { lines, cause, call };
        self.0.entry(place).or_default().add(time);
    }

    /// Takes the waits of an instance that has ended.
    #[inline]
    pub fn take_from(&mut self, instance: &mut StepLines, origin: Id<Origin>) {
        if instance.waits.is_empty() {
            return;
        }
        for ((lines, cause), times) in instance.waits.drain() {
            let call = Some(origin);
            let place = WaitPlace { lines, cause, call };
            self.0.entry(place).or_default().merge(&times);
        }
    }

    pub fn into_list(self) -> Vec<LineWaits> {
        let waits = self.0.into_iter();
        Vec::from_iter(waits.map(|(place, times)| LineWaits { place, times }))
    }
}
