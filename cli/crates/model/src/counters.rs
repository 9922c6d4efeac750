//! What the GPU's hardware counted, for the launches that `--counters` measured.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::repeats::Repeat;
use super::summary::CallData;
use super::work::volume;
use super::{Call, Dim3, Id, Kernel, Mode, Name, Op, Step, Summary, Table, Work};

/// One measured launch of a kernel, or of a whole graph.
#[derive(Debug)]
pub struct Reading {
    /// From 0 to 1, as is the next.
    pub achieved_occupancy: f64,
    pub sm_active: f64,
    pub dram_bytes: u64,
    /// In nanoseconds, by the counters themselves.
    pub duration: u64,
    /// The further metrics that the user named.
    pub metrics: Vec<(Name, f64)>,
}

/// The readings of one call.
#[derive(Debug, Default)]
pub struct Readings {
    /// By the position of the step, with the grid of each launch. For a replay, these are the direct call's.
    steps: BTreeMap<usize, Vec<(Dim3, Arc<Reading>)>>,
    /// Of the launches of graphs that ran this call, with whatever else is in them.
    graphs: Vec<Arc<Reading>>,
}

/// The median of each figure over some readings.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Counters {
    pub achieved_occupancy: f64,
    pub sm_active: f64,
    pub dram_bytes: u64,
    pub dram_bytes_per_second: u64,
    pub samples: u64,
    /// The largest grid among them. Absent for a whole graph.
    pub grid: Option<Dim3>,
    pub metrics: BTreeMap<String, f64>,
}

/// What counters and sampled timing add to a step.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Watched {
    pub counters: Option<Counters>,
    /// A graph cannot be measured kernel by kernel, so a step of a replay has these instead: those
    /// of the direct call that makes the same launches, if there is one.
    pub direct_counters: Option<Counters>,
    /// Executions of a kernel that have no time on purpose.
    pub skipped: u64,
}

impl Watched {
    pub fn own_or_direct(&self) -> Option<&Counters> {
        self.counters.as_ref().or(self.direct_counters.as_ref())
    }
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
        if !self
            .graphs
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, reading))
        {
            self.graphs.push(Arc::clone(reading));
        }
    }

    pub fn absorb(&mut self, other: Readings) {
        for (position, readings) in other.steps {
            self.steps.entry(position).or_default().extend(readings);
        }
        other
            .graphs
            .iter()
            .for_each(|reading| self.add_graph(reading));
    }
}

/// The lower one, of an even number of values.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values.filter(|value| value.is_finite()));
    values.sort_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

/// Whether two grids are within a factor of two, so that their figures may be set together.
fn are_of_a_size(one: Dim3, other: Dim3) -> bool {
    let [one, other] = [one, other].map(volume);
    one.max(other) / 2 <= one.min(other)
}

impl Counters {
    /// Over the launches of the largest size that was measured.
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

    /// Whether they stand for all executions of a step, and so can be shown beside its times.
    pub fn stand_for(&self, step: &Step<'_>) -> bool {
        let both = self.grid.zip(step.grids);
        both.is_none_or(|(grid, all)| are_of_a_size(grid, all.min) && are_of_a_size(grid, all.max))
    }

    fn of<'r>(readings: impl Iterator<Item = &'r Arc<Reading>>) -> Option<Self> {
        let readings = Vec::from_iter(readings);
        let of = |figure: fn(&Reading) -> f64| median(readings.iter().map(|it| figure(it)));
        let mut named: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        for (name, value) in readings.iter().flat_map(|it| &it.metrics) {
            named.entry(name).or_default().push(*value);
        }
        let metric =
            |(name, values): (&str, Vec<f64>)| Some((name.to_owned(), median(values.into_iter())?));
        Some(Counters {
            achieved_occupancy: of(|it| it.achieved_occupancy)?,
            sm_active: of(|it| it.sm_active)?,
            dram_bytes: of(|it| it.dram_bytes as f64)? as u64,
            dram_bytes_per_second: of(|it| it.dram_bytes as f64 * 1e9 / it.duration.max(1) as f64)?
                as u64,
            samples: readings.len() as u64,
            grid: None,
            metrics: named.into_iter().filter_map(metric).collect(),
        })
    }
}

impl Call<'_> {
    /// Of the step at `rounds.start`, in all rounds of its block.
    pub fn watched(self, rounds: Repeat) -> Watched {
        let (counters, direct_counters) = match self.mode() {
            Mode::Direct => (self.counters(rounds), None),
            Mode::Replay => (None, self.counters(rounds)),
        };
        Watched {
            counters,
            direct_counters,
            skipped: self.skipped(rounds),
        }
    }

    pub fn has_counted_steps(self) -> bool {
        (self.data().readings.as_ref()).is_some_and(|it| !it.steps.is_empty())
    }

    fn counters(self, rounds: Repeat) -> Option<Counters> {
        let last = rounds.start + rounds.length * (rounds.times - 1);
        let steps = self
            .data()
            .readings
            .as_ref()?
            .steps
            .range(rounds.start..=last);
        let steps =
            steps.filter(|&(position, _)| (position - rounds.start).is_multiple_of(rounds.length));
        Counters::of_step(steps.flat_map(|(_, readings)| readings))
    }

    /// Each step that has counters, with its position.
    pub fn counted_steps(self) -> impl Iterator<Item = (usize, Counters)> {
        let steps = self.data().readings.iter().flat_map(|it| &it.steps);
        steps.filter_map(|(&position, readings)| {
            Some((position, Counters::of_step(readings.iter())?))
        })
    }

    /// Of the whole graphs that ran it.
    pub fn graph_counters(self) -> Option<Counters> {
        Counters::of(self.data().readings.as_ref()?.graphs.iter())
    }
}

impl Op<'_> {
    /// Those of its step, over the instances of its call that were measured. A replay has none.
    pub fn counters(self) -> Option<Counters> {
        let call = self.instance()?.call();
        call.counters(Repeat::once(self.step()? as usize))
            .filter(|counters| call.mode() == Mode::Direct && counters.stand_for(&self.as_step()))
    }
}

/// What a replay and a direct call must agree in, for one's counters to say something of the other.
#[derive(PartialEq, Eq, Hash)]
struct Twin {
    program: Id<Name>,
    name: Id<Name>,
    launches: Vec<TwinLaunch>,
}

#[derive(PartialEq, Eq, Hash)]
struct TwinLaunch {
    kernel: Id<Kernel>,
    gpu: Option<Id<super::Gpu>>,
    grid: Dim3,
    block: Dim3,
    shared_dynamic: u32,
}

/// A call's launches, with the position of each, unless it is too long to be held step by step.
fn twin(call: &CallData, works: &Table<Work>) -> Option<(Twin, Vec<usize>)> {
    let rows = Some(call.first.steps.rows()).filter(|rows| rows.len() == call.key.length)?;
    let launches = rows.iter().enumerate().filter_map(|(position, row)| {
        let launch = works[row.work()].launch()?;
        let launch = TwinLaunch {
            kernel: launch.kernel,
            gpu: launch.gpu,
            grid: launch.grid,
            block: launch.block,
            shared_dynamic: launch.shared_dynamic,
        };
        Some((launch, position))
    });
    let (launches, positions) = launches.unzip();
    Some((
        Twin {
            program: call.key.program,
            name: call.key.name,
            launches,
        },
        positions,
    ))
}

impl Summary {
    /// Gives the steps of each replay the readings of its direct call: the one under the same path,
    /// or else the only one. With several under other paths, the data may differ, and it gets none.
    pub fn lend_readings_to_replays(&mut self, works: &Table<Work>) {
        let mut directs: FxHashMap<Twin, Vec<_>> = FxHashMap::default();
        for (id, call) in self.calls.ids().zip(self.calls.values()) {
            if call.key.mode == Mode::Direct
                && call.readings.is_some()
                && let Some((twin, positions)) = twin(call, works)
            {
                directs.entry(twin).or_default().push((id, positions));
            }
        }
        if directs.is_empty() {
            return;
        }
        for id in self.calls.ids() {
            let replay = Some(&self.calls[id]).filter(|call| call.key.mode == Mode::Replay);
            let Some((twin, positions)) = replay.and_then(|call| twin(call, works)) else {
                continue;
            };
            let candidates = directs.get(&twin).map_or(&[][..], Vec::as_slice);
            let path = self.calls[id].key.path;
            let same_path = candidates
                .iter()
                .find(|(direct, _)| self.calls[*direct].key.path == path);
            let Some((direct, theirs)) =
                same_path.or(candidates.first().filter(|_| candidates.len() == 1))
            else {
                continue;
            };
            let readings = |position| {
                self.calls[*direct]
                    .readings
                    .as_ref()?
                    .steps
                    .get(position)
                    .cloned()
            };
            let lent = positions
                .into_iter()
                .zip(theirs)
                .filter_map(|(ours, theirs)| Some((ours, readings(theirs)?)));
            let lent = lent.collect();
            self.calls[id].readings.get_or_insert_default().steps = lent;
        }
    }
}
