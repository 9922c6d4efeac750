//! Adds the steps of many instances to their call's rows, on all cores.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::row::Row;
use crate::{Samples, Table, Work};

/// Samples of one kind that the rows of a call may keep exactly between them.
const EXACT_IN_A_CALL: usize = 1024 * Samples::EXACT;

/// Steps that are worth adding on all cores together.
pub const SHARED_OUT: usize = 1 << 15;
/// The parts that a call's rows are shared out in.
pub const SHARES: usize = 32;

/// How many samples each of so many rows may keep exactly.
pub fn exact_samples(rows: usize) -> usize {
    if rows <= 1024 {
        Samples::EXACT
    } else {
        EXACT_IN_A_CALL / rows
    }
}

/// Adds the steps of some instances to their rows.
pub fn add_samples(rows: &mut [Row], steps: &[Row], works: &Table<Work>) {
    let (width, exact) = (rows.len(), exact_samples(rows.len()));
    let add = |rows: &mut [Row], first: usize| {
        for (position, row) in (first..steps.len()).zip(rows) {
            let tally = row.tally(works);
            for step in steps[position..].iter().step_by(width) {
                tally.add(step, exact, works);
            }
        }
    };
    if steps.len() < SHARED_OUT {
        return add(rows, 0);
    }
    let share = width.div_ceil(SHARES);
    (rows.par_chunks_mut(share).enumerate()).for_each(|(number, rows)| add(rows, number * share));
}

#[derive(Debug)]
struct Task {
    rows: Vec<Row>,
    steps: Vec<Row>,
    works: Table<Work>,
}

impl Task {
    fn run(&mut self) {
        add_samples(&mut self.rows, &self.steps, &self.works);
        self.steps.clear();
    }
}

/// Rows that are away, while other cores add steps to them.
#[derive(Clone, Debug)]
pub struct Tallying(Arc<Mutex<Task>>);

impl Tallying {
    /// Whether the caller gains by going on meanwhile. A thread of the pool is needed for the adding
    /// itself, and the works have to be copied.
    pub fn is_worthwhile(steps: usize, works: &Table<Work>) -> bool {
        rayon::current_thread_index().is_none() && works.len() < steps / SHARES
    }

    pub fn start(rows: Vec<Row>, steps: Vec<Row>, works: &Table<Work>) -> Self {
        let works = works.clone();
        let tallying = Tallying(Arc::new(Mutex::new(Task { rows, steps, works })));
        let own = tallying.clone();
        // Whichever thread comes first does the adding. It needs the pool, so no worker may wait for it.
        rayon::spawn(move || own.0.try_lock().into_iter().for_each(|mut task| task.run()));
        tallying
    }

    /// Gives back the rows, and the emptied list of steps.
    pub fn finish(self) -> [Vec<Row>; 2] {
        let task = &mut *self.0.lock().expect("adding steps does not panic");
        task.run();
        [&mut task.rows, &mut task.steps].map(std::mem::take)
    }
}
