//! Each symbol recurs once a target, so all images of a file share one copy.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashSet};

/// Enough locks that the threads seldom wait for one. A prime, since each set picks its buckets
/// by the low bits of much the same hash.
const SHARDS: usize = 31;

#[derive(Default)]
pub struct Symbols([Mutex<FxHashSet<Arc<str>>>; SHARDS]);

impl Symbols {
    pub fn intern(&self, symbol: &[u8]) -> Arc<str> {
        // Checking first is several times faster than the lossy conversion.
        let symbol =
            str::from_utf8(symbol).map_or_else(|_| String::from_utf8_lossy(symbol), Into::into);
        let shard = &self.0[FxBuildHasher.hash_one(&symbol) as usize % SHARDS];
        let mut shard = shard.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = shard.get(&*symbol) {
            return Arc::clone(known);
        }
        let symbol: Arc<str> = symbol.into();
        shard.insert(Arc::clone(&symbol));
        symbol
    }
}
