//! The device functions and variables that no kernel reaches, which other code may still link to.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Binary, Definition, Target};
use crate::names::KernelName;

/// A device function or variable as compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subject {
    /// Its name, free of build accidents.
    pub name: String,
    pub target: Target,
}

/// The digests of those that `keep` chooses.
pub(super) fn digests(
    binaries: &[Binary],
    keep: fn(&Definition) -> bool,
) -> BTreeMap<Subject, BTreeSet<u64>> {
    let mut names = FxHashMap::default();
    let mut all: BTreeMap<Subject, BTreeSet<u64>> = BTreeMap::new();
    for image in binaries.iter().flat_map(|binary| &binary.images) {
        for definition in image.definitions.iter().filter(|each| keep(each)) {
            let name = names.entry(&definition.symbol);
            let name = name.or_insert_with(|| KernelName::new(&definition.symbol).identity());
            let subject = Subject {
                name: name.clone(),
                target: image.target,
            };
            (all.entry(subject).or_default()).insert(definition.fingerprint.digest());
        }
    }
    all
}

/// Those that both builds have, with other contents.
pub(super) fn changed(old: &[Binary], new: &[Binary]) -> Vec<Subject> {
    let [before, after] = [old, new].map(|binaries| digests(binaries, |_| true));
    let differs = |(subject, digests)| (*before.get(&subject)? != digests).then_some(subject);
    after.into_iter().filter_map(differs).collect()
}
