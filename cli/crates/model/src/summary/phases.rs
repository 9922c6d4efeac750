//! Divides a call's instances into phases, by what the program did and never by times.
//!
//! A phase ends where the call moves to another stream or other grids, or where set-up work comes
//! between two of its instances.

use serde::Serialize;

use super::measured::{Later, Measured, Setting, Submitted};
use crate::repeats::Repeat;
use crate::work::volume;
use crate::{Counters, Dim3, Readings, Samples, Stats, Table, Work};

/// A call that changes more often has no phases.
const MOST_PHASES: usize = 256;
/// A call has no phases if they would be shorter than this on average.
const LEAST_MEAN_COUNT: u64 = 4;
/// Set-up work stands out only after so many gaps that were alike.
const STEADY_GAPS: u32 = 4;
/// A phase of fewer instances is only a warm-up beside one that has over four times as many.
const BRIEF_COUNT: u64 = 10;
/// The phases of a longer call have no times for their steps.
const MOST_STEPS: usize = 1024;

#[derive(Clone, Debug, Serialize)]
pub struct Phase {
    pub count: u64,
    #[serde(rename = "span_ns")]
    pub span: Option<Stats>,
    /// The largest grid of the call's kernels, if it has any.
    pub largest_grid: Option<Dim3>,
    /// Each step of the call, within this phase.
    pub steps: Vec<PhaseStep>,
    /// The least time for which the kernels of an instance were busy.
    #[serde(skip)]
    pub least_busy: Option<u64>,
    #[serde(skip)]
    pub began: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct PhaseStep {
    pub grid: Option<Dim3>,
    #[serde(rename = "time_ns")]
    pub time: Option<Stats>,
    pub counters: Option<Counters>,
}

/// Follows one call's instances in one process.
#[derive(Debug, Default)]
pub struct PhaseFinder {
    closed: Vec<Phase>,
    /// The instances of the closed phases, apart from the call's first.
    earlier: Option<Box<Later>>,
    /// The counters of the open phase.
    pub readings: Readings,
    setting: Setting,
    /// When the open phase began, and its instances so far.
    began: u64,
    count: u64,
    /// What the process had submitted by the end of the last instance.
    submitted: Submitted,
    /// The work in the last gap between two instances, and how many gaps in a row held just that.
    gap: Submitted,
    steady_gaps: u32,
    has_given_up: bool,
}

impl PhaseFinder {
    pub fn new(first: &Measured) -> Self {
        PhaseFinder {
            setting: first.setting,
            began: first.began.time,
            count: 1,
            submitted: first.submitted_after(),
            ..PhaseFinder::default()
        }
    }

    /// Takes the next instance, before it joins `open`: the later instances of the open phase.
    #[inline]
    pub fn add(
        &mut self,
        next: &Measured,
        first: &Measured,
        open: &mut Option<Box<Later>>,
        works: &Table<Work>,
    ) {
        if self.has_given_up {
            return;
        }
        let gap = Submitted {
            kernels: (next.submitted.kernels).saturating_sub(self.submitted.kernels),
            transfers: (next.submitted.transfers).saturating_sub(self.submitted.transfers),
        };
        // Where each gap holds more kernels than the call does, the call is a mere part of a loop.
        let is_set_up = self.steady_gaps >= STEADY_GAPS
            && self.gap.kernels <= next.totals.kernels
            && (gap.kernels > self.gap.kernels || gap.transfers > self.gap.transfers);
        self.steady_gaps = if gap == self.gap {
            self.steady_gaps.saturating_add(1)
        } else {
            1
        };
        (self.gap, self.submitted) = (gap, next.submitted_after());
        if is_set_up || next.setting != self.setting {
            self.close(first, open, works);
            (self.setting, self.began, self.count) = (next.setting, next.began.time, 0);
            self.steady_gaps = 0;
        }
        self.count += 1;
    }

    /// Takes untimed replays that were only counted. They ran from `start` to `end`.
    pub fn add_counted(&mut self, start: u64, end: u64, count: u64) {
        let position = |time| {
            self.closed.partition_point(|phase| phase.began <= time)
                + usize::from(self.began <= time)
        };
        let position = Some(position(start)).filter(|&at| at == position(end));
        match position.map(|at| self.closed.get_mut(at.saturating_sub(1))) {
            Some(Some(phase)) => phase.count += count,
            Some(None) => self.count += count,
            None => self.has_given_up = true,
        }
    }

    #[cold]
    fn close(&mut self, first: &Measured, open: &mut Option<Box<Later>>, works: &Table<Work>) {
        open.iter_mut().for_each(|open| drop(open.steps.settle()));
        let first = Some(first).filter(|_| self.closed.is_empty());
        self.closed
            .push(self.describe(first, open.as_deref(), works));
        self.readings = Readings::default();
        Later::merge(&mut self.earlier, open.take(), works);
        self.has_given_up |= self.closed.len() >= MOST_PHASES;
    }

    fn describe(
        &self,
        first: Option<&Measured>,
        later: Option<&Later>,
        works: &Table<Work>,
    ) -> Phase {
        let none = Samples::default();
        let sequences = [
            first.map(|first| &first.steps),
            later.map(|later| &later.steps),
        ];
        let step = |rounds| {
            let tallies = sequences.map(|steps| Some(steps?.tally(rounds, works)));
            let [first, later] = tallies
                .each_ref()
                .map(|tally| tally.as_ref().map_or(&none, |tally| &tally.time));
            PhaseStep {
                grid: tallies
                    .iter()
                    .flatten()
                    .find_map(|tally| Some(tally.sizes.grids?.max)),
                time: Stats::apart(first, later),
                counters: self.readings.of_step(rounds),
            }
        };
        let length = sequences.iter().flatten().map(|steps| steps.length()).max();
        let stats = |pick| Measured::stats(first, later, pick);
        let largest_grid = self.setting.grids.largest;
        Phase {
            count: self.count,
            span: stats(|times| &times.span),
            largest_grid: (volume(largest_grid) > 0).then_some(largest_grid),
            steps: (0..length.filter(|&length| length <= MOST_STEPS).unwrap_or(0))
                .map(|position| step(Repeat::once(position)))
                .collect(),
            least_busy: stats(|times| &times.busy).map(|busy| busy.min),
            began: self.began,
        }
    }

    /// Gives the phases, if there are several, and leaves the later instances of them all in `open`.
    pub fn finish(
        mut self,
        first: &Measured,
        open: &mut Option<Box<Later>>,
        works: &Table<Work>,
    ) -> Vec<Phase> {
        if self.closed.is_empty() {
            return Vec::new();
        }
        self.close(first, open, works);
        *open = self.earlier;
        let counts = || self.closed.iter().map(|phase| phase.count);
        let longest = counts().max().unwrap_or(0);
        let lasting = counts().filter(|&count| count >= BRIEF_COUNT || 4 * count >= longest);
        let are_states = lasting.count() > 1
            && counts().sum::<u64>() >= LEAST_MEAN_COUNT * self.closed.len() as u64;
        if are_states && !self.has_given_up {
            self.closed
        } else {
            Vec::new()
        }
    }
}
