//! `--timing sampled`: which of a thread's launches are timed.
//!
//! Whatever is new is timed the first few times, to the end of its call. Beyond that, windows of
//! whole calls come at random distances, which are counted in launches so that they favour neither
//! a loop's period nor the launches that follow a pause.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::lock;
use crate::locks::Mutex;
use crate::place::{Key, Sighting, mix};

/// How often a launch or a range is timed because it is new.
const YOUNG: u32 = 4;
/// Ranges that differ only in a number are each new, until there have been so many of them.
const NUMBERED_RANGES: u32 = 100;
/// The launches that are timed after something is first seen. So a short run is timed throughout,
/// and a call that turns out to be new only halfway has a good chance to be timed whole.
const EAGER: u32 = 1024;
/// The least launches in a window.
const WINDOW: u32 = 32;
/// The most launches that are timed in order to reach the end of a call.
const LONGEST_CALL: u32 = 4096;
/// The keys that are remembered. Beyond them, whatever has not been seen before is always timed.
const MAX_KEYS: usize = 1 << 20;

/// What timing a launch costs.
#[derive(Clone, Copy)]
pub struct Cost {
    /// What it counts for in the lengths above.
    launches: u32,
    /// The launches that are skipped for each that is timed, on average.
    skipped: u32,
    window: u32,
}

pub const KERNEL: Cost = Cost {
    launches: 1,
    skipped: 49,
    window: WINDOW,
};
/// Records slow a graph down many times more than they do a kernel.
pub const GRAPH: Cost = Cost {
    launches: 64,
    skipped: 99,
    window: 4 * 64,
};

/// How often the process has seen each key.
#[derive(Default)]
pub struct Sightings(Mutex<FxHashMap<u64, u32>>);

#[derive(Default)]
pub struct Schedule {
    /// The keys that are new no longer, for which this thread need not ask the others.
    familiar: FxHashSet<u64>,
    /// The launches that are still to be timed, whatever their calls.
    owed: u32,
    call: Option<TimedCall>,
    /// The launches to skip before the next window.
    gap: u64,
    /// While a window is open, the factor on the gap that follows it, in 256ths.
    stretch: Option<u64>,
    /// The state of a xorshift generator, which is 0 until the first launch.
    random: u64,
}

/// A call that is timed to its end.
struct TimedCall {
    /// The ranges that were open at its launches.
    depth: usize,
    allowance: u32,
}

impl Schedule {
    /// Counts a key, and gives how often it was seen before unless that is `limit` or more.
    #[inline]
    fn age(&mut self, sightings: &Sightings, key: u64, limit: u32) -> Option<u32> {
        if self.familiar.contains(&key) {
            None
        } else {
            self.count(sightings, key, limit)
        }
    }

    #[cold]
    fn count(&mut self, sightings: &Sightings, key: u64, limit: u32) -> Option<u32> {
        let mut counts = lock(&sightings.0);
        if counts.len() == MAX_KEYS && !counts.contains_key(&key) {
            return Some(0);
        }
        let count = counts.entry(key).or_default();
        if *count == limit {
            self.familiar.insert(key);
            return None;
        }
        Some(std::mem::replace(count, *count + 1))
    }

    fn time_call(&mut self, depth: usize) {
        let depth = self
            .call
            .as_ref()
            .map_or(depth, |call| call.depth.min(depth));
        self.call = Some(TimedCall {
            depth,
            allowance: LONGEST_CALL,
        });
    }

    pub fn range_opened(&mut self, sightings: &Sightings, path: Key, depth: usize) {
        let numbers = !path.coarse;
        let has_new_number = path.exact != path.coarse
            && !self.familiar.contains(&numbers)
            && match self.age(sightings, path.exact, YOUNG) {
                Some(0) => self.age(sightings, numbers, NUMBERED_RANGES).is_some(),
                age => age.is_some(),
            };
        // Outside all ranges, a range that opens ends a call.
        self.call.take_if(|call| call.depth == 0);
        let age = self.age(sightings, path.coarse, YOUNG);
        if age == Some(0) {
            // It may be a range in a capture, whose work runs later.
            self.owed = EAGER;
        }
        if age.is_some() || has_new_number {
            self.time_call(depth);
        }
    }

    pub fn range_closed(&mut self, depth: usize) {
        self.call.take_if(|call| call.depth > depth);
    }

    pub fn waited(&mut self) {
        self.call.take_if(|call| call.depth == 0);
    }

    /// Whether this launch is timed.
    #[inline(always)]
    pub fn times(&mut self, sightings: &Sightings, sighting: &Sighting, cost: Cost) -> bool {
        let age = self.age(sightings, sighting.after_previous.exact, YOUNG);
        if age.is_none()
            && self.gap > 0
            && self.stretch.is_none()
            && self.owed == 0
            && self.call.is_none()
        {
            self.gap -= 1;
            return false;
        }
        // A known launch at a new size is timed to the end of its call, and no further.
        let is_new = age == Some(0)
            && self
                .age(sightings, sighting.after_previous.coarse, 1)
                .is_some();
        self.decide(sighting, cost, age.is_some(), is_new)
    }

    #[inline(never)]
    fn decide(&mut self, sighting: &Sighting, cost: Cost, is_young: bool, is_new: bool) -> bool {
        if self.random == 0 {
            self.begin(cost);
        }
        // A replay outside all ranges is whole by itself, and a long call cannot be made whole.
        let stands_alone =
            sighting.in_sequence.is_none() || (cost.launches > 1 && sighting.depth == 0);
        let starts_call = sighting.position == 0 && !stands_alone;
        if is_young {
            self.owed = self.owed.max(if is_new { EAGER } else { 1 });
        }
        if self.owed == 0 && self.call.is_none() {
            if self.stretch.take().is_some() || self.gap > 0 {
                self.gap = self.gap.saturating_sub(1);
                return false;
            }
            if !(starts_call || stands_alone) {
                return false;
            }
            self.owed = cost.window;
            self.stretch = Some(128 + self.next_random() % 256);
        }
        if (starts_call && self.call.is_none()) || (is_young && !stands_alone) {
            self.time_call(sighting.depth);
        }
        self.owed = self.owed.saturating_sub(cost.launches);
        self.call.take_if(|call| {
            call.allowance = call.allowance.saturating_sub(cost.launches);
            call.allowance == 0
        });
        // What is timed for being new earns no gap, or it would leave a long stretch unsampled.
        if let Some(stretch) = self.stretch {
            self.gap += u64::from(cost.skipped) * stretch / 256;
            self.stretch = self.stretch.filter(|_| !is_young);
        }
        true
    }

    /// A thread starts somewhere in a gap, or threads that are short-lived would be timed throughout.
    /// Its first call has the same chance of being timed as any other.
    #[cold]
    fn begin(&mut self, cost: Cost) {
        self.random = mix(crate::now(), 1) | 1;
        let skipped = u64::from(cost.skipped);
        if !self.next_random().is_multiple_of(skipped + 1) {
            self.gap = 1 + self.next_random() % (skipped * u64::from(cost.window / cost.launches));
        }
    }

    fn next_random(&mut self) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        self.random
    }
}
