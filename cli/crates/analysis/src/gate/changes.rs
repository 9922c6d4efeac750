//! The entries in which two versions of a snapshot differ.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

/// What an update did, as the names of the snapshot's entries.
#[derive(Default, Serialize)]
pub struct Changes {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

/// Each key whose value differs, in order, with its old and its new value.
pub fn differing<'a, K: Ord, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, [Option<&'a V>; 2])> {
    let keys = old.keys().merge(new.keys()).dedup();
    let both = keys.map(|key| (key, [old.get(key), new.get(key)]));
    both.filter(|(_, [old, new])| old != new)
}

impl Changes {
    /// Adds the entries in which `new` differs from `old`.
    pub fn add<K: Ord, V: PartialEq>(
        &mut self,
        old: &BTreeMap<K, V>,
        new: &BTreeMap<K, V>,
        name: impl Fn(&K) -> String,
    ) {
        for (key, values) in differing(old, new) {
            let list = match values {
                [None, _] => &mut self.added,
                [_, None] => &mut self.removed,
                _ => &mut self.changed,
            };
            list.push(name(key));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.changed.is_empty() && self.removed.is_empty()
    }
}
