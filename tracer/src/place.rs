//! Where a thread is in its program, as hashes by which the tracer can tell what it has seen before.
//!
//! The reader decides what a call is. This is only a guess at it, which errs towards telling two
//! places apart. It is kept when counters or sampled timing have to choose among launches.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

/// Ranges that are nested deeper than this are not told apart.
const MAX_DEPTH: usize = 64;
/// The launches at the start of a call that are told apart by those before them.
const MAX_POSITION: u32 = 256;

#[inline]
pub fn mix(seed: u64, value: impl Hash) -> u64 {
    let mut hasher = FxHasher::with_seed(seed as usize);
    value.hash(&mut hasher);
    hasher.finish()
}

/// One of four classes for each power of two. Sizes that follow the data are ever new, and their
/// classes are not.
#[inline]
pub fn size_class(size: u64) -> u32 {
    (size as i64 as f32).to_bits() >> 21
}

/// One thing by two hashes. A number in a range's name may be a size, or only count the turns of a
/// loop, so it is hashed both ways. A launch is hashed with and without the classes of its sizes.
#[derive(Clone, Copy, Default)]
pub struct Key {
    pub exact: u64,
    pub coarse: u64,
}

impl Key {
    #[inline]
    fn then(self, next: Key) -> Key {
        Key {
            exact: mix(self.exact, next.exact),
            coarse: mix(self.coarse, next.coarse),
        }
    }
}

/// What closes a range: its id, or for a pushed range its domain and an id of 0.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RangeId {
    pub id: u64,
    pub domain: u32,
}

/// An open range, or what lies outside all ranges.
#[derive(Clone, Copy, Default)]
struct Level {
    range: RangeId,
    /// The names of this range and of those around it.
    path: Key,
    /// The path, and then the launches so far.
    sequence: Key,
    launches: u32,
    last_launch: u64,
    has_waited: bool,
    /// Whether the user chose this range or one around it.
    is_chosen: bool,
}

#[derive(Default)]
pub struct Place {
    innermost: Level,
    outer: Vec<Level>,
    too_deep: usize,
}

/// A launch, at the place where it is made.
#[derive(Clone, Copy)]
pub struct Sighting {
    /// The launch within its ranges, wherever in them it comes.
    pub anywhere: u64,
    /// The same, with the launch before it in its call.
    pub after_previous: Key,
    /// The launch together with those before it in its call, unless they are too many.
    pub in_sequence: Option<Key>,
    /// The launches before it in its call.
    pub position: u32,
    /// The ranges that are open.
    pub depth: usize,
    /// Whether it is in no range, or its range has held a host wait.
    pub is_loose: bool,
    /// Whether the launch before it in its call was the same.
    pub is_repeat: bool,
    pub is_chosen: bool,
}

impl Place {
    /// Gives the path of the range.
    pub fn open(&mut self, range: RangeId, name: &[u8], is_chosen: bool) -> Key {
        let around = self.innermost;
        if self.outer.len() == MAX_DEPTH {
            self.too_deep += 1;
            return around.path;
        }
        let exact = mix(u64::from(range.domain), name);
        let coarse = if name.iter().any(u8::is_ascii_digit) {
            name.split(u8::is_ascii_digit)
                .filter(|word| !word.is_empty())
                .fold(u64::from(range.domain), mix)
        } else {
            exact
        };
        let path = around.path.then(Key { exact, coarse });
        // Outside all ranges, a range that opens ends a call.
        self.outer.push(if self.outer.is_empty() {
            Level::default()
        } else {
            around
        });
        self.innermost = Level {
            range,
            path,
            sequence: path,
            is_chosen: is_chosen || around.is_chosen,
            ..Level::default()
        };
        path
    }

    /// A range that another thread opened is unknown here, and changes nothing.
    pub fn close(&mut self, range: RangeId) {
        let is_it = |level: &Level| match range.id {
            0 => level.range == range,
            id => level.range.id == id,
        };
        if self.too_deep > 0 {
            self.too_deep -= 1;
        } else if is_it(&self.innermost) {
            self.innermost = self.outer.pop().unwrap_or(self.innermost);
        } else if let Some(at) = self.outer.iter().rposition(is_it).filter(|&at| at > 0) {
            self.outer.remove(at);
        }
    }

    pub fn depth(&self) -> usize {
        self.outer.len()
    }

    /// Outside all ranges, a host wait ends a call.
    pub fn waited(&mut self) {
        if self.outer.is_empty() {
            self.innermost = Level::default();
        } else {
            self.innermost.has_waited = true;
        }
    }

    #[inline(always)]
    pub fn launch(&mut self, launch: Key) -> Sighting {
        let level = &mut self.innermost;
        let position = level.launches;
        level.launches = position.saturating_add(1);
        let in_sequence = (position < MAX_POSITION).then(|| {
            level.sequence = level.sequence.then(launch);
            level.sequence
        });
        let previous = std::mem::replace(&mut level.last_launch, launch.coarse);
        let is_repeat = previous == launch.coarse;
        let previous = mix(level.path.coarse, previous);
        Sighting {
            anywhere: mix(level.path.coarse, launch.exact),
            after_previous: Key {
                exact: mix(previous, launch.exact),
                coarse: !mix(previous, launch.coarse),
            },
            depth: self.outer.len(),
            in_sequence,
            position,
            is_repeat,
            is_loose: self.outer.is_empty() || level.has_waited,
            is_chosen: level.is_chosen,
        }
    }
}
