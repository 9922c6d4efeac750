//! The device functions and variables that no kernel reaches, which other code may still link to.

use std::collections::BTreeMap;

use launchtrace_names::KernelName;
use rustc_hash::FxHashMap;

use super::fingerprint::Alignment;
use super::{Binary, Definition, Target};

/// A device function or variable as compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// Its name, free of build accidents.
    pub name: String,
    pub target: Target,
}

/// The digest of each different body of a subject, with the alignments of that body's variables.
pub type Bodies<'a> = BTreeMap<u64, &'a [Alignment]>;

/// The bodies of the definitions that `keep` chooses.
pub fn bodies(binaries: &[Binary], keep: fn(&Definition) -> bool) -> BTreeMap<Subject, Bodies<'_>> {
    let mut names = FxHashMap::default();
    let mut all: BTreeMap<Subject, Bodies> = BTreeMap::new();
    for image in binaries.iter().flat_map(|binary| &binary.images) {
        for definition in image.definitions.iter().filter(|each| keep(each)) {
            let name = names.entry(&definition.symbol);
            let name = name.or_insert_with(|| KernelName::new(&definition.symbol).identity());
            let subject = Subject {
                name: name.clone(),
                target: image.target,
            };
            let body = &definition.fingerprint;
            (all.entry(subject).or_default()).insert(body.digest(), &body.alignments);
        }
    }
    all
}

/// Those that both builds have, with other contents.
pub fn changed(old: &[Binary], new: &[Binary]) -> Vec<Subject> {
    let [before, after] = [old, new].map(|binaries| bodies(binaries, |_| true));
    let agree = |old: &Bodies, new: &Bodies| {
        let mut alignments = old.values().zip(new.values());
        old.keys().eq(new.keys()) && alignments.all(|(old, new)| Alignment::all_agree(old, new))
    };
    let differs = |(subject, bodies)| (!agree(before.get(&subject)?, &bodies)).then_some(subject);
    after.into_iter().filter_map(differs).collect()
}
