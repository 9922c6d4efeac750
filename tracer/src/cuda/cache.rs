//! Remembers what the driver's handles stand for, for as long as none can have been reused.

use std::hash::Hash;
use std::sync::atomic::{AtomicU32, Ordering};

use cupti_sys::Handle;
use rustc_hash::FxHashMap;

/// Advances whenever a handle may have come to mean something else.
#[derive(Default)]
pub struct Epoch(AtomicU32);

impl Epoch {
    pub fn advance(&self) {
        self.0.fetch_add(1, Ordering::Release);
    }
}

/// Values that hold for one epoch.
pub struct Cache<K, V> {
    epoch: u32,
    pub values: FxHashMap<K, V>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Cache {
            epoch: 0,
            values: FxHashMap::default(),
        }
    }
}

impl<K: Hash + Eq, V: Copy> Cache<K, V> {
    #[inline]
    pub fn get(&mut self, epoch: &Epoch, key: K, define: impl FnOnce() -> V) -> V {
        let epoch = epoch.0.load(Ordering::Acquire);
        if epoch != self.epoch {
            self.epoch = epoch;
            self.values.clear();
        }
        *self.values.entry(key).or_insert_with(define)
    }
}

/// A handle, with whatever else its meaning depends on.
pub trait Key: Copy + Eq + Hash {
    fn handle(&self) -> Handle;
}

/// A cache for the launch path, where looking in the map would be a fifth of all the work.
pub struct HandleCache<K, V, const RECENT: usize> {
    all: Cache<K, V>,
    /// Each with its epoch, in the one slot that its handle has.
    recent: [Option<(K, u32, V)>; RECENT],
}

impl<K: Key, V: Copy, const RECENT: usize> Default for HandleCache<K, V, RECENT> {
    fn default() -> Self {
        HandleCache {
            all: Cache::default(),
            recent: [None; RECENT],
        }
    }
}

impl<K: Key, V: Copy, const RECENT: usize> HandleCache<K, V, RECENT> {
    /// Handles are addresses, so their lowest bits are all alike.
    #[inline(always)]
    fn slot(key: &K) -> usize {
        ((key.handle() as u32).wrapping_mul(0x9e37_79b1) >> (32 - RECENT.ilog2())) as usize
    }

    #[inline(always)]
    pub fn recent(&self, epoch: &Epoch, key: K) -> Option<V> {
        let (known, since, value) = self.recent[Self::slot(&key)].as_ref()?;
        (*known == key && *since == epoch.0.load(Ordering::Acquire)).then_some(*value)
    }

    pub fn get(&mut self, epoch: &Epoch, key: K, define: impl FnOnce() -> V) -> V {
        let value = self.all.get(epoch, key, define);
        self.recent[Self::slot(&key)] = Some((key, self.all.epoch, value));
        value
    }
}
