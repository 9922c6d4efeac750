//! What the GPU's hardware counted, for the launches that `--counters` measured.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::repeats::Repeat;
use crate::work::volume;
use crate::{Bounds, Dim3, Name, median};

/// One measured launch of a kernel, or of a whole graph.
#[derive(Debug)]
pub struct Reading {
    /// Occupancy and activity are shares from 0 to 1.
    pub achieved_occupancy: f64,
    pub sm_active: f64,
    pub dram_bytes: Option<u64>,
    /// Release 0.1 measured neither of these.
    pub instructions: Option<u64>,
    pub imbalance: Option<f64>,
    /// The nanoseconds that the counters themselves measured.
    pub duration: u64,
    /// The further metrics that the user named.
    pub metrics: Vec<(Name, f64)>,
}

/// The readings of one call.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// Each launch's grid and reading, by the step's position. A replay has its direct call's.
    steps: BTreeMap<usize, Vec<(Dim3, Arc<Reading>)>>,
    /// The readings of the graphs that ran this call, with whatever else is in them.
    graphs: Vec<Arc<Reading>>,
}

/// The median of each figure over some readings.
#[derive(Clone, Debug, Serialize)]
pub struct Counters {
    pub achieved_occupancy: f64,
    pub sm_active: f64,
    pub dram_bytes: Option<u64>,
    pub dram_bytes_per_second: Option<u64>,
    /// The instructions that warps executed.
    pub instructions: Option<u64>,
    /// The busiest SM's active time over the mean.
    pub imbalance: Option<f64>,
    /// In a comparison, the share of the instructions that the leanest launch of the kernel does without.
    pub excess_instructions: Option<f64>,
    pub samples: u64,
    /// The largest grid among them. Absent for a whole graph.
    pub grid: Option<Dim3>,
    pub metrics: BTreeMap<String, f64>,
}

impl Readings {
    pub fn add_step(&mut self, position: usize, grid: Dim3, reading: &Arc<Reading>) {
        self.steps
            .entry(position)
            .or_default()
            .push((grid, Arc::clone(reading)));
    }

    /// Each step of a graph's launch brings the same reading, which counts once.
    pub fn add_graph(&mut self, reading: &Arc<Reading>) {
        if (self.graphs.last()).is_none_or(|last| !Arc::ptr_eq(last, reading)) {
            self.graphs.push(Arc::clone(reading));
        }
    }

    /// The counters of the step at `rounds.start`, in all rounds of its block.
    pub fn of_step(&self, rounds: Repeat) -> Option<Counters> {
        let last = rounds.start + rounds.length * (rounds.times - 1);
        let steps = self.steps.range(rounds.start..=last);
        let steps =
            steps.filter(|&(position, _)| (position - rounds.start).is_multiple_of(rounds.length));
        Counters::of_step(steps.flat_map(|(_, readings)| readings))
    }

    pub fn by_step(&self) -> impl Iterator<Item = (usize, Counters)> {
        let steps = self.steps.iter();
        steps.filter_map(|(&position, readings)| {
            Some((position, Counters::of_step(readings.iter())?))
        })
    }

    pub fn of_graphs(&self) -> Option<Counters> {
        Counters::of(self.graphs.iter())
    }

    /// The readings of the steps at the first position of each pair, placed at the second.
    pub fn moved(&self, positions: impl Iterator<Item = (usize, usize)>) -> Readings {
        let step = |(from, to)| Some((to, self.steps.get(&from)?.clone()));
        Readings {
            steps: positions.filter_map(step).collect(),
            graphs: Vec::new(),
        }
    }

    pub fn absorb(&mut self, other: Readings) {
        for (position, readings) in other.steps {
            self.steps.entry(position).or_default().extend(readings);
        }
        for reading in &other.graphs {
            self.add_graph(reading);
        }
    }
}

/// Whether two grids are within a factor of two, so that their figures may be set together.
fn are_of_a_size(one: Dim3, other: Dim3) -> bool {
    let [one, other] = [one, other].map(volume);
    one.max(other) / 2 <= one.min(other)
}

impl Counters {
    /// The counters over the launches of the largest size that was measured.
    fn of_step<'r>(
        readings: impl Iterator<Item = &'r (Dim3, Arc<Reading>)> + Clone,
    ) -> Option<Self> {
        let largest = readings
            .clone()
            .map(|(grid, _)| *grid)
            .max_by_key(|&grid| volume(grid))?;
        let alike = readings.filter(|(grid, _)| are_of_a_size(*grid, largest));
        Some(Counters {
            grid: Some(largest),
            ..Counters::of(alike.map(|(_, reading)| reading))?
        })
    }

    /// Whether all these grids are of the size that was measured.
    pub fn stand_for(&self, grids: Option<Bounds<Dim3>>) -> bool {
        let both = self.grid.zip(grids);
        both.is_none_or(|(grid, all)| are_of_a_size(grid, all.min) && are_of_a_size(grid, all.max))
    }

    fn of<'r>(readings: impl Iterator<Item = &'r Arc<Reading>>) -> Option<Self> {
        let readings = Vec::from_iter(readings);
        let of = |figure: fn(&Reading) -> Option<f64>| {
            median(readings.iter().filter_map(|reading| figure(reading)))
        };
        let whole = |figure| of(figure).map(|value| value as u64);
        let mut named: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        for (name, value) in readings.iter().flat_map(|reading| &reading.metrics) {
            named.entry(name).or_default().push(*value);
        }
        let metric = |(name, values): (&str, Vec<f64>)| Some((name.to_owned(), median(values)?));
        Some(Counters {
            achieved_occupancy: of(|reading| Some(reading.achieved_occupancy))?,
            sm_active: of(|reading| Some(reading.sm_active))?,
            dram_bytes: whole(|reading| Some(reading.dram_bytes? as f64)),
            dram_bytes_per_second: whole(|reading| {
                Some(reading.dram_bytes? as f64 * 1e9 / reading.duration.max(1) as f64)
            }),
            instructions: whole(|reading| Some(reading.instructions? as f64)),
            imbalance: of(|reading| reading.imbalance),
            excess_instructions: None,
            samples: readings.len() as u64,
            grid: None,
            metrics: named.into_iter().filter_map(metric).collect(),
        })
    }
}
