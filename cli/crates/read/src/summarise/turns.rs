//! Finds the loop that an unmarked program spends its launches in.
//!
//! A call that is made once a turn has the same work between each two of its instances. So it is
//! enough to count what happens between them, for each call, and no sequence has to be kept.

use launchtrace_model::summary::CallData;
use launchtrace_model::{Bounds, Id, Loop, Origin, Process, Totals};

/// Distinct amounts of work that are told apart for one call.
const KINDS: usize = 8;
const LEAST_TURNS: u64 = 4;
/// A loop may be interrupted this often. One that is interrupted more is taken to be an inner loop.
const INTERRUPTIONS: u64 = 2;

/// What the process has done: its calls, kernels, memsets, copies and host waits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Done {
    calls: u64,
    kernels: u64,
    memsets: u64,
    copies: u64,
    syncs: u64,
}

/// The stretches between a call's instances that held the same work.
struct Kind {
    work: Done,
    exact: u64,
    /// The stretches within a quarter of `work`, counted here once all [`KINDS`] are taken.
    near: u64,
    kernels: Bounds<u64>,
}

#[derive(Default)]
struct Recurrence {
    last: Done,
    stretches: u64,
    thread: Option<u32>,
    /// Another thread makes the call too, so its instances are not the turns of one loop.
    is_shared: bool,
    /// The work of the latest stretch.
    latest: Done,
    kinds: Vec<Kind>,
}

#[derive(Default)]
pub struct Turns {
    done: Done,
    /// How each call recurs that may mark a turn. Variants of one call share their origin.
    by_call: Vec<Option<Box<Recurrence>>>,
    by_origin: Vec<Option<Box<Recurrence>>>,
}

/// The loop that one call would mark the turns of.
struct Candidate {
    each: Done,
    kernels: Bounds<u64>,
    /// Stretches that held just `each`, that held it or nearly, and that held something else.
    exact: u64,
    alike: u64,
    unlike: u64,
    turns: u64,
}

impl Done {
    #[inline]
    fn since(self, earlier: Done) -> Done {
        Done {
            calls: self.calls - earlier.calls,
            kernels: self.kernels - earlier.kernels,
            memsets: self.memsets - earlier.memsets,
            copies: self.copies - earlier.copies,
            syncs: self.syncs - earlier.syncs,
        }
    }

    fn operations(self) -> u64 {
        self.kernels + self.memsets + self.copies + self.syncs
    }

    /// Whether `other` is within a quarter of these operations and kernels, or within one.
    fn is_near(self, other: Done) -> bool {
        let near = |ours: u64, theirs: u64| ours.abs_diff(theirs) <= (ours / 4).max(1);
        near(self.operations(), other.operations()) && near(self.kernels, other.kernels)
    }
}

impl Turns {
    /// Counts work that is no instance's, or that of instances which are not seen one by one.
    #[inline]
    pub fn count(&mut self, totals: &Totals, calls: u64) {
        let done = &mut self.done;
        done.calls += calls;
        done.kernels += totals.kernels;
        done.memsets += totals.memsets;
        done.copies += totals.copies;
        done.syncs += totals.syncs;
    }

    /// An instance of an unmarked call has just been counted.
    #[inline]
    pub fn mark(&mut self, call: Id<CallData>, origin: Id<Origin>, thread: Option<u32>) {
        let places = [
            (&mut self.by_call, call.index()),
            (&mut self.by_origin, origin.index()),
        ];
        for (recurrences, at) in places {
            if recurrences.len() <= at {
                recurrences.resize_with(at + 1, || None);
            }
            match &mut recurrences[at] {
                Some(known) if known.thread == thread => known.add(self.done),
                Some(known) => known.is_shared = true,
                none => {
                    *none = Some(Box::new(Recurrence {
                        last: self.done,
                        thread,
                        ..Recurrence::default()
                    }));
                }
            }
        }
    }

    /// The loop that has half of the kernels, unless its turn is simply one call.
    pub fn main_loop(&self, process: Id<Process>, calls: &[CallData]) -> Option<Loop> {
        // A call that has most of the kernels and waits is made once a turn, whatever else recurs.
        let is_the_turn = |call: &CallData| {
            let each = call.first.totals;
            each.syncs > 0
                && call.count >= LEAST_TURNS
                && 2 * call.count * each.kernels > self.done.kernels
        };
        let turn = calls.iter().find(|call| is_the_turn(call));
        let recurrences = self.by_call.iter().chain(&self.by_origin).flatten();
        let candidates = recurrences.filter_map(|recurrence| recurrence.candidate());
        let is_main = |candidate: &Candidate| candidate.covered() * 2 > self.done.kernels;
        let mut candidates = Vec::from_iter(candidates.filter(is_main));

        // A model's layers are a loop too, but the turns that people ask about are those that wait.
        let rank =
            |candidate: &Candidate| (candidate.each.syncs > 0, candidate.unlike <= INTERRUPTIONS);
        let best = candidates.iter().map(rank).max()?;
        candidates.retain(|candidate| rank(candidate) == best);
        // What happens every so many turns marks longer turns of the same loop.
        let widest = candidates.iter().map(Candidate::covered).max()?;
        candidates.retain(|candidate| candidate.covered() >= widest - widest / 5);
        let shortest = candidates.iter().map(|candidate| candidate.each);
        let shortest = shortest.min_by_key(|each| each.operations())?;
        candidates.retain(|candidate| shortest.is_near(candidate.each));
        // A call may be missing from the first turn. One that is also made just before the loop
        // adds a turn, for which there were not enough kernels.
        let likelihood = |candidate: &&Candidate| {
            let is_possible =
                candidate.turns.saturating_mul(candidate.kernels.min) <= self.done.kernels;
            (candidate.exact, is_possible, candidate.turns)
        };
        let found = candidates.iter().max_by_key(likelihood)?;

        let each = found.each;
        let is_whole = turn.is_none_or(|call| found.turns >= call.count);
        (is_whole && (each.calls > 1 || found.kernels.varies())).then_some(Loop {
            process,
            turns: found.turns,
            calls: each.calls,
            kernels: each.kernels,
            kernels_range: found.kernels,
            memsets: each.memsets,
            copies: each.copies,
            syncs: each.syncs,
        })
    }
}

impl Recurrence {
    #[inline]
    fn add(&mut self, done: Done) {
        self.stretches += 1;
        let work = done.since(std::mem::replace(&mut self.last, done));
        self.latest = work;
        if let Some(kind) = self.kinds.iter_mut().find(|kind| kind.work == work) {
            kind.exact += 1;
        } else if self.kinds.len() < KINDS {
            self.kinds.reserve_exact(1);
            self.kinds.push(Kind {
                work,
                exact: 1,
                near: 0,
                kernels: Bounds::only(work.kernels),
            });
        } else if let Some(kind) = self.kinds.iter_mut().find(|kind| kind.work.is_near(work)) {
            kind.near += 1;
            kind.kernels = including(kind.kernels, Bounds::only(work.kernels));
        }
    }

    fn candidate(&self) -> Option<Candidate> {
        let usual = self.kinds.iter().max_by_key(|kind| kind.exact)?;
        let near = || {
            self.kinds
                .iter()
                .filter(|kind| usual.work.is_near(kind.work))
        };
        let alike: u64 = near().map(|kind| kind.exact + kind.near).sum();
        let unlike = self.stretches - alike;
        // An unlike stretch at either end leads from or to an instance outside the loop, unless it
        // is a first turn that has some setting up to do.
        let (first, length) = (self.kinds[0].work, usual.work.operations());
        let sets_up = (length..=2 * length).contains(&first.operations());
        let outside = [
            !usual.work.is_near(first) && !sets_up,
            !usual.work.is_near(self.latest),
        ];
        (!self.is_shared && alike + 1 >= LEAST_TURNS && alike >= 3 * unlike).then(|| Candidate {
            each: usual.work,
            kernels: near()
                .map(|kind| kind.kernels)
                .fold(usual.kernels, including),
            exact: usual.exact,
            alike,
            unlike,
            turns: self.stretches + 1 - outside.map(u64::from).iter().sum::<u64>(),
        })
    }
}

impl Candidate {
    /// About how many kernels the loop launched.
    fn covered(&self) -> u64 {
        (self.alike + 1).saturating_mul(self.each.kernels)
    }
}

fn including(one: Bounds<u64>, other: Bounds<u64>) -> Bounds<u64> {
    Bounds {
        min: one.min.min(other.min),
        max: one.max.max(other.max),
    }
}
