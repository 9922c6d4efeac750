//! The device functions and variables that no kernel reaches, which other code may still link to.

use std::collections::BTreeMap;

use launchtrace_cubin::fingerprint::Alignment;
use launchtrace_cubin::{Binary, Definition, Target};
use launchtrace_names::KernelName;
use rustc_hash::FxHashMap;

/// A device function or variable as compiled for one target.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct DefinitionKey {
    /// The definition's name, free of build accidents.
    pub name: String,
    pub target: Target,
}

/// The digest of each different body of a definition, with the alignments of that body's variables.
pub type Bodies<'a> = BTreeMap<u64, &'a [Alignment]>;

/// The bodies of the definitions that `keep` chooses.
pub fn bodies(
    binaries: &[Binary],
    keep: fn(&Definition) -> bool,
) -> BTreeMap<DefinitionKey, Bodies<'_>> {
    let mut names = FxHashMap::default();
    let mut all: BTreeMap<DefinitionKey, Bodies> = BTreeMap::new();
    for image in binaries.iter().flat_map(|binary| &binary.images) {
        for definition in image.definitions.iter().filter(|own| keep(own)) {
            let name = names.entry(&definition.symbol);
            let name = name.or_insert_with(|| KernelName::new(&definition.symbol).identity());
            let key = DefinitionKey {
                name: name.clone(),
                target: image.target,
            };
            let body = &definition.fingerprint;
            (all.entry(key).or_default()).insert(body.digest(), &body.alignments);
        }
    }
    all
}

/// The definitions that both builds have, with other contents.
pub fn changed(old: &[Binary], new: &[Binary]) -> Vec<DefinitionKey> {
    let [before, after] = [old, new].map(|binaries| bodies(binaries, |_| true));
    let agree = |old: &Bodies, new: &Bodies| {
        let mut alignments = old.values().zip(new.values());
        old.keys().eq(new.keys()) && alignments.all(|(old, new)| Alignment::all_agree(old, new))
    };
    let differs = |(key, bodies)| (!agree(before.get(&key)?, &bodies)).then_some(key);
    after.into_iter().filter_map(differs).collect()
}
