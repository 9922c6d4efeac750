//! Which direct calls a replay is set against.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::summary::{CallData, CallKey};
use crate::{Call, Gpu, Id, Launch, Mode, Name, Path, Summary, Table, Trace, Work};

/// Holds a `T` for each direct call. A replay matches those of its program, GPU and name that agree
/// with it in a further key `K`: the ones under its own path or, if there is none, under any.
pub struct DirectCalls<K, T>(FxHashMap<(Namesakes, K), Vec<T>>);

#[derive(PartialEq, Eq, Hash)]
struct Namesakes {
    program: Id<Name>,
    gpu: Option<Id<Gpu>>,
    name: Id<Name>,
    /// `None` stands for any path.
    path: Option<Path>,
}

fn namesakes(call: &CallKey) -> [Namesakes; 2] {
    [Some(call.path), None].map(|path| Namesakes {
        program: call.program,
        gpu: call.gpu,
        name: call.name,
        path,
    })
}

impl<K: Clone + Eq + Hash, T: Clone> DirectCalls<K, T> {
    pub fn new<'c>(calls: impl IntoIterator<Item = (&'c CallKey, K, T)>) -> Self {
        let mut found: FxHashMap<_, Vec<T>> = FxHashMap::default();
        for (call, key, value) in calls
            .into_iter()
            .filter(|(call, ..)| call.mode == Mode::Direct)
        {
            for namesakes in namesakes(call) {
                found
                    .entry((namesakes, key.clone()))
                    .or_default()
                    .push(value.clone());
            }
        }
        DirectCalls(found)
    }

    pub fn matching(&self, replay: &CallKey, key: &K) -> &[T] {
        let mut wanted = namesakes(replay).into_iter();
        let found = wanted.find_map(|namesakes| self.0.get(&(namesakes, key.clone())));
        found.map_or(&[], Vec::as_slice)
    }
}

/// The positions of a call's launches and what they are, unless it is too long to be held step by step.
fn launches(
    call: &CallData,
    works: &Table<Work>,
) -> Option<(Vec<usize>, impl Clone + Eq + Hash + use<>)> {
    let rows = Some(call.first.steps.rows()).filter(|rows| rows.len() == call.key.length)?;
    let launches = rows.iter().enumerate().filter_map(|(position, row)| {
        let &Launch {
            kernel,
            gpu,
            grid,
            block,
            shared_dynamic,
            ..
        } = works[row.work()].launch()?;
        Some((position, (kernel, gpu, grid, block, shared_dynamic)))
    });
    Some(launches.collect::<(_, Vec<_>)>())
}

impl Trace {
    /// For each direct call that one replay makes the same launches as, by its index, that replay.
    pub fn replays_by_direct_call(&self) -> FxHashMap<usize, Call<'_>> {
        let launches = |call: Call<'_>| Some(launches(call.data(), &self.works)?.1);
        let replays = self.calls().filter(|call| call.mode() == Mode::Replay);
        let names = FxHashSet::from_iter(replays.clone().map(|call| call.key().name));
        let namesakes = self.calls().filter(|call| names.contains(&call.key().name));
        let directs = DirectCalls::new(
            namesakes.filter_map(|call| Some((call.key(), launches(call)?, call.index()))),
        );
        let pairs =
            replays.filter_map(
                |replay| match directs.matching(replay.key(), &launches(replay)?) {
                    &[direct] => Some((direct, replay)),
                    _ => None,
                },
            );
        pairs.collect()
    }
}

impl Summary {
    /// Gives the steps of each replay the readings of the direct call that makes the same launches.
    /// If several do, their data may differ, and it gets none.
    pub fn lend_readings_to_replays(&mut self, works: &Table<Work>) {
        let calls = self.calls.values();
        if calls.iter().all(|call| call.readings.is_none()) {
            return;
        }
        let directs = DirectCalls::new(self.calls.ids().filter_map(|id| {
            let call = Some(&self.calls[id]).filter(|call| call.readings.is_some())?;
            let (positions, launches) = launches(call, works)?;
            Some((&call.key, launches, (id, positions)))
        }));
        for id in self.calls.ids() {
            let call = &self.calls[id];
            if call.key.mode == Mode::Replay
                && let Some((own, launches)) = launches(call, works)
                && let [(direct, positions)] = directs.matching(&call.key, &launches)
                && let Some(readings) = &self.calls[*direct].readings
            {
                let lent = readings.moved(positions.iter().copied().zip(own));
                self.calls[id].add_readings(Some(lent.into()));
            }
        }
    }
}
