//! The kernels added, removed and changed between two builds.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use launchtrace_cubin::{Binary, Inventory, Kernel, Skipped, Target, bodies};
use launchtrace_names as names;
use rustc_hash::FxHashMap;

use super::definitions::{self, DefinitionKey};
use super::instructions::{self, Explained};
use super::kernel_change::KernelChange;
use super::unread;
use crate::gate::{Checked, Obstacle, Report};
use crate::pairing::Unpaired;

pub struct BuildDiff<'a> {
    pub old: &'a Inventory<'a>,
    pub new: &'a Inventory<'a>,
    pub added: Vec<&'a Kernel<'a>>,
    pub removed: Vec<&'a Kernel<'a>>,
    /// The kernels with other instructions come first, and among them the largest change in size.
    pub changed: Vec<KernelChange<'a>>,
    /// Each removed kernel that an added one of its base name stands in for. Both stay in their lists.
    pub replaced: Vec<KernelChange<'a>>,
    pub unchanged: usize,
    /// The device functions and variables that differ, and that no kernel is seen to reach.
    pub definitions: Vec<DefinitionKey>,
    /// How many images cannot be read and have no equal in the other build.
    pub not_compared: usize,
    pub explained: Vec<Explained>,
    /// Naming a large library takes long, so it waits until a name is wanted.
    names: OnceCell<FxHashMap<String, String>>,
}

impl Checked for BuildDiff<'_> {
    /// A kernel that was only renamed, or is in more or fewer units, makes no difference.
    fn differs(&self) -> bool {
        !(self.added.is_empty() && self.removed.is_empty() && self.definitions.is_empty())
            || self.changed.iter().any(KernelChange::matters)
    }
}

/// Compares two builds, and disassembles at most `explained` of the changed kernels.
pub fn compare<'a>(
    old: &'a Inventory<'a>,
    new: &'a Inventory<'a>,
    explained: usize,
) -> Report<BuildDiff<'a>> {
    let binaries = || old.binaries.iter().chain(new.binaries);
    let [old_unread, new_unread] = [old, new].map(|side| {
        let images = side.binaries.iter().flat_map(Binary::unread);
        BTreeSet::from_iter(images.map(|image| image.digest))
    });
    let equal = &old_unread & &new_unread;
    let is_unknown = |image: &Skipped| !equal.contains(&image.digest);
    let mut obstacles =
        Vec::from_iter(binaries().filter_map(|binary| unread::obstacle(binary, is_unknown)));
    // If only unread images hold kernels, equal bytes answer for whichever were asked for.
    let mut images = binaries().flat_map(|binary| &binary.images);
    let is_all_unread = !equal.is_empty() && images.all(|image| image.entries.is_empty());
    if old.kernels.is_empty() && new.kernels.is_empty() && !is_all_unread {
        obstacles.push(Obstacle::NoKernelsToCompare);
    }

    let mut unpaired = Unpaired::new(&old.kernels, &new.kernels);
    let mut pairs = unpaired.take_unique(|kernel| kernel.name.signature());
    pairs.extend(unpaired.take(|kernel| (&kernel.name.base_name, code_of(kernel))));
    pairs.extend(unpaired.take(code_of));
    pairs.extend(unpaired.take_unique(|kernel| kernel.name.stable_name()));
    // Each side stays in the order of its inventory, with the largest kernel first.
    let [removed, added] = unpaired.rest();
    let mut changed = Vec::from_iter(pairs.iter().copied().filter_map(KernelChange::between));
    changed.sort_by_cached_key(|change| {
        let growth = change.old.code_bytes().abs_diff(change.new.code_bytes());
        let rank = Reverse((change.code_differs(), change.matters(), growth));
        (rank, change.is_renamed(), change.new.name.signature())
    });
    let unchanged = pairs.len() - changed.len();
    changed.extend(replacements(&removed, &added));
    let explained = instructions::explain(&changed, explained);
    let replaced = changed.split_off(pairs.len() - unchanged);
    let diff = BuildDiff {
        old,
        new,
        added,
        removed,
        replaced,
        unchanged,
        definitions: definitions::changed(old.binaries, new.binaries),
        not_compared: (binaries().flat_map(Binary::unread))
            .filter(|image| is_unknown(image))
            .count(),
        explained,
        changed,
        names: OnceCell::new(),
    };
    Report::new(diff, obstacles)
}

/// Pairs each removed kernel with the nearest added one of its base name that is still free.
fn replacements<'a>(removed: &[&'a Kernel<'a>], added: &[&'a Kernel<'a>]) -> Vec<KernelChange<'a>> {
    let mut free = FxHashMap::<_, (Vec<_>, Vec<_>)>::default();
    let named = added
        .iter()
        .map(|&kernel| (kernel.name.signature(), kernel));
    for (name, kernel) in named.sorted_by(|a, b| a.0.cmp(&b.0)) {
        free.entry(&kernel.name.base_name)
            .or_default()
            .extend([(name, kernel)]);
    }
    let replacement = |&old: &&'a Kernel<'a>| {
        let (signatures, kernels) = free.get_mut(&old.name.base_name)?;
        let (at, _) = names::nearest(signatures, &old.name.signature())?;
        signatures.remove(at);
        KernelChange::between([old, kernels.remove(at)])
    };
    removed.iter().filter_map(replacement).collect()
}

impl<'a> BuildDiff<'a> {
    /// The changed kernels and then the replaced ones, as [`Explained::change`] counts them.
    pub fn all_changes(&self) -> impl Iterator<Item = &KernelChange<'a>> {
        self.changed.iter().chain(&self.replaced)
    }

    /// A short name for a kernel of either build.
    pub fn name(&self, kernel: &Kernel) -> &str {
        let by_signature = self.names.get_or_init(|| {
            let kernels = self.old.kernels.iter().chain(&self.new.kernels);
            let names = Vec::from_iter(kernels.map(|kernel| &kernel.name));
            let signatures = names.iter().map(|name| name.signature());
            signatures.zip(names::report_names(&names)).collect()
        });
        &by_signature[&kernel.name.signature()]
    }
}

/// The digests of a kernel's machine code, or of its PTX if it has no other.
fn code_of(kernel: &Kernel) -> Vec<(Target, u64)> {
    let kind = kernel.entries.first().map(|first| first.image.target.kind);
    let targets = kernel.by_target();
    let targets = targets.filter(|(target, _)| Some(target.kind) == kind);
    let bodies = targets.flat_map(|(_, entries)| bodies(entries));
    bodies
        .map(|placed| (placed.image.target, placed.entry.digest))
        .collect()
}
