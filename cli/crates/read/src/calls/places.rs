//! Digests where the stream-ordered uses stand, which are no steps of a call.
//!
//! Steps, waits and uses take turns, and each use is known by its own. An event counts only once it
//! is waited for, so that one which takes the time changes nothing.

use launchtrace_model::summary::{Aspect, QueuedUse, Resource};
use rustc_hash::FxHashMap;

use super::weave::{add, digest, digests};

/// `depths` has an entry for each of a graph's nodes that has no work, since a free looks like an empty node.
pub fn places_in_graph(nodes: usize, depths: impl Iterator<Item = [u64; 2]>) -> Resource {
    let (idle, places) = depths.fold((0, 0), |(idle, places), depths| {
        (idle + 1, digest(depths).wrapping_add(places))
    });
    digests(Aspect::Uses, false, [digest([nodes as u64, idle]), places])
}

#[derive(Default)]
pub struct Places {
    pub turns: u64,
    /// Which uses there are, and where they stand.
    uses: u64,
    places: u64,
    /// The uses that each event was recorded after, if any.
    recorded: FxHashMap<u64, u64>,
}

impl Places {
    /// `follows` stands for the calls that the use's stream puts before it.
    pub fn queue(&mut self, used: QueuedUse, follows: u64) {
        let used = digest([used as u64, 0]);
        add(&mut self.uses, used);
        self.take_turn(used ^ follows);
    }

    pub fn record(&mut self, event: u64) {
        if self.uses != 0 {
            self.recorded.insert(event, self.uses);
        }
    }

    /// The host or a stream waits, perhaps for an event.
    pub fn wait(&mut self, event: Option<u64>) {
        match event.and_then(|event| self.recorded.get(&event)) {
            Some(&uses) => self.take_turn(!uses),
            None => self.turns += 1,
        }
    }

    fn take_turn(&mut self, what: u64) {
        add(&mut self.places, digest([what, self.turns]));
        self.turns += 1;
    }

    pub fn append(&mut self, later: Places) {
        if later.uses != 0 {
            add(&mut self.uses, later.uses);
            add(&mut self.places, digest([later.places, self.turns]));
            self.recorded.extend(later.recorded);
        }
        self.turns += later.turns;
    }

    /// A digest of these calls with their turns, and one of the places, if there is any use.
    pub fn digests(&self, calls: u64) -> Option<[u64; 2]> {
        (self.uses != 0).then(|| [digest([calls ^ self.uses, self.turns]), self.places])
    }
}
