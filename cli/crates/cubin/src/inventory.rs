//! The entries of some binaries, grouped into kernels, families and targets.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexMap;
use launchtrace_names as names;
use launchtrace_names::KernelName;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::binary::{Binary, Placed};
use crate::target::{CodeKind, Target};

/// One specialisation, however many targets and translation units it was compiled for.
#[derive(Debug)]
pub struct Kernel<'a> {
    pub name: KernelName,
    /// The qualified name, which the specialisations of a template share.
    pub family: String,
    /// The kernel's entries, in order of target.
    pub entries: Vec<Placed<'a>>,
}

/// Entries that repeat another's kernel, target and code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Duplicates {
    pub entries: u64,
    pub wasted_bytes: u64,
}

/// The bytes of some entries, of each kind of code.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Sizes {
    pub sass_bytes: u64,
    pub ptx_bytes: u64,
}

/// A key that is equal for entries that could stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CodeIdentity {
    pub target: Target,
    /// An archive may hold a kernel both before and after the device link, which is no duplicate.
    relocatable: bool,
    digest: u64,
}

/// The specialisations of one template.
#[derive(Debug)]
pub struct Family<'a> {
    /// The template's qualified name.
    pub name: &'a str,
    pub kernels: Vec<&'a Kernel<'a>>,
}

#[derive(Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct TargetSummary {
    pub images: u64,
    pub entries: u64,
    pub kernels: u64,
    pub code_bytes: u64,
    pub stored_bytes: u64,
}

#[derive(Debug)]
pub struct Inventory<'a> {
    pub binaries: &'a [Binary],
    /// The kernels, the largest first.
    pub kernels: Vec<Kernel<'a>>,
}

impl<'a> Inventory<'a> {
    pub fn new(binaries: &'a [Binary]) -> Self {
        let symbols = by_symbol(binaries);
        let named = symbols
            .par_iter()
            .map(|entries| Ranked::new(Kernel::new(entries)));
        let mut ranked = merge_symbols(named.collect());
        ranked.sort_unstable_by(Ranked::cmp_rank);
        let kernels = ranked.into_iter().map(|ranked| ranked.kernel).collect();
        Self { binaries, kernels }
    }

    /// Keeps the entries built for a wanted target.
    pub fn retain_targets(&mut self, is_wanted: impl Fn(Target) -> bool) {
        self.kernels.retain_mut(|kernel| {
            let entries = &mut kernel.entries;
            entries.retain(|placed| is_wanted(placed.image.target));
            !entries.is_empty()
        });
    }

    pub fn code_bytes(&self) -> u64 {
        self.kernels.iter().map(Kernel::code_bytes).sum()
    }

    pub fn duplicates(&self) -> Duplicates {
        self.kernels.iter().map(Kernel::duplicates).sum()
    }

    pub fn entries(&self) -> u64 {
        let entries = self.kernels.iter().map(|kernel| kernel.entries.len());
        entries.sum::<usize>() as u64
    }

    pub fn sizes(&self) -> Sizes {
        Sizes::of(self.kernels.iter().flat_map(|kernel| &kernel.entries))
    }

    /// A short name for each kernel, in order.
    pub fn display_names(&self) -> Vec<String> {
        let names: Vec<_> = self.kernels.iter().map(|kernel| &kernel.name).collect();
        names::report_names(&names)
    }

    pub fn targets(&self) -> BTreeMap<Target, TargetSummary> {
        let mut targets: BTreeMap<Target, TargetSummary> = BTreeMap::new();
        for image in self.binaries.iter().flat_map(|binary| &binary.images) {
            let summary = targets.entry(image.target).or_default();
            summary.images += 1;
            summary.stored_bytes += image.stored_bytes;
        }
        for (target, entries) in self.kernels.iter().flat_map(Kernel::by_target) {
            let summary = targets.entry(target).or_default();
            summary.kernels += 1;
            summary.entries += entries.len() as u64;
            summary.code_bytes += code_bytes(entries);
        }
        targets
    }

    /// Every kernel is in one family, if need be alone. The largest comes first.
    pub fn families(&self) -> Vec<Family<'_>> {
        let mut by_name: FxHashMap<&str, Vec<&Kernel>> = FxHashMap::default();
        for kernel in &self.kernels {
            by_name.entry(&kernel.family).or_default().push(kernel);
        }
        let family = |(name, kernels)| Family { name, kernels };
        let mut families: Vec<Family> = by_name.into_iter().map(family).collect();
        families.sort_by_cached_key(|family| (Reverse(family.code_bytes()), family.name));
        families
    }
}

/// The entries of each symbol of each binary.
fn by_symbol(binaries: &[Binary]) -> Vec<Vec<Placed<'_>>> {
    // A binary holds each symbol once, and an address is far quicker to look up than a long text.
    let mut symbols: IndexMap<usize, Vec<Placed>, FxBuildHasher> = IndexMap::default();
    for binary in binaries {
        for image in &binary.images {
            for entry in &image.entries {
                let address = Arc::as_ptr(&entry.symbol).addr();
                symbols.entry(address).or_default().push(Placed {
                    binary,
                    image,
                    entry,
                });
            }
        }
    }
    symbols.into_values().collect()
}

/// A kernel with what it is sorted by, which the thread that named it works out.
struct Ranked<'a> {
    code_bytes: u64,
    signature_hash: u64,
    kernel: Kernel<'a>,
}

impl<'a> Ranked<'a> {
    fn new(kernel: Kernel<'a>) -> Self {
        Self {
            code_bytes: kernel.code_bytes(),
            signature_hash: FxBuildHasher.hash_one(kernel.name.signature()),
            kernel,
        }
    }

    /// An order that puts equal signatures together. Their long beginnings are often alike, so
    /// the hash is asked first.
    fn cmp_identity(&self, other: &Self) -> Ordering {
        (self.signature_hash.cmp(&other.signature_hash))
            .then_with(|| self.kernel.name.cmp_signature(&other.kernel.name))
    }

    fn cmp_rank(&self, other: &Self) -> Ordering {
        (other.code_bytes.cmp(&self.code_bytes))
            .then_with(|| self.kernel.name.cmp_signature(&other.kernel.name))
    }
}

/// Symbols that differ only by build accidents are one kernel, which the least of them names.
fn merge_symbols(mut all: Vec<Ranked>) -> Vec<Ranked> {
    all.sort_by(|a, b| {
        let by_symbol = || a.kernel.name.symbol.cmp(&b.kernel.name.symbol);
        a.cmp_identity(b).then_with(by_symbol)
    });
    all.dedup_by(|later, first| {
        let is_same = later.cmp_identity(first).is_eq();
        if is_same {
            first.code_bytes += later.code_bytes;
            first.kernel.entries.append(&mut later.kernel.entries);
        }
        is_same
    });
    for Ranked { kernel, .. } in &mut all {
        kernel.entries.sort_by_key(|placed| placed.image.target);
    }
    all
}

impl<'a> Kernel<'a> {
    /// The kernel of some entries that share a symbol.
    fn new(entries: &[Placed<'a>]) -> Self {
        let name = KernelName::new(&entries[0].entry.symbol);
        Self {
            family: name.qualified_name(),
            name,
            entries: entries.to_vec(),
        }
    }

    pub fn code_bytes(&self) -> u64 {
        code_bytes(&self.entries)
    }

    pub fn by_target(&self) -> impl Iterator<Item = (Target, &[Placed<'a>])> {
        self.entries
            .chunk_by(|a, b| a.image.target == b.image.target)
            .map(|entries| (entries[0].image.target, entries))
    }

    pub fn entries_for(&self, target: Target) -> &[Placed<'a>] {
        let found = self.by_target().find(|&(own, _)| own == target);
        found.map_or(&[], |(_, entries)| entries)
    }

    pub fn duplicates(&self) -> Duplicates {
        let duplicate = |placed: &Placed| Duplicates {
            entries: 1,
            wasted_bytes: placed.entry.code_bytes,
        };
        self.extra_entries().map(duplicate).sum()
    }

    /// The entries that repeat an earlier one.
    pub fn extra_entries(&self) -> impl Iterator<Item = &Placed<'a>> {
        let mut seen = FxHashSet::default();
        let crowded = self.by_target().filter(|(_, entries)| entries.len() > 1);
        let entries = crowded.flat_map(|(_, entries)| entries);
        entries.filter(move |placed| !seen.insert(placed.code_identity()))
    }

    /// The entries whose code is there more than once, the first copy included.
    pub fn copies(&self) -> impl Iterator<Item = &Placed<'a>> {
        let mut counts: FxHashMap<_, usize> = FxHashMap::default();
        for placed in &self.entries {
            *counts.entry(placed.code_identity()).or_default() += 1;
        }
        let entries = self.entries.iter();
        entries.filter(move |placed| counts[&placed.code_identity()] > 1)
    }

    /// The most bodies that this name has for one target. Above 1, translation units disagree
    /// about it, or each has a private kernel of that name.
    pub fn variants(&self) -> usize {
        let bodies = |(_, entries): (Target, &[Placed])| {
            BTreeSet::from_iter(entries.iter().map(|placed| placed.entry.digest)).len()
        };
        self.by_target().map(bodies).max().unwrap_or(0)
    }
}

impl Placed<'_> {
    pub(super) fn code_identity(&self) -> CodeIdentity {
        CodeIdentity {
            target: self.image.target,
            relocatable: self.image.relocatable,
            digest: self.entry.digest,
        }
    }
}

/// One of a kernel's entries for a target if they are all alike, and otherwise all of them in the
/// order of their units. Two files can each have a private kernel of one name, and it matters which
/// has which code.
pub fn bodies<'a>(entries: &[Placed<'a>]) -> Vec<Placed<'a>> {
    if (entries.windows(2)).all(|pair| pair[0].entry.digest == pair[1].entry.digest) {
        return entries.iter().take(1).copied().collect();
    }
    let mut bodies = entries.to_vec();
    bodies.sort_by_key(|placed| {
        let unit = &placed.image.unit;
        // A file's name can hold a version, but the binaries lie in the order they were given.
        let file = std::ptr::from_ref(placed.binary);
        (
            file,
            unit.member.as_deref(),
            unit.number,
            placed.entry.digest,
        )
    });
    bodies
}

impl std::iter::Sum for Duplicates {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            entries: sum.entries + more.entries,
            wasted_bytes: sum.wasted_bytes + more.wasted_bytes,
        })
    }
}

impl Sizes {
    pub fn of<'p, 'a: 'p>(entries: impl IntoIterator<Item = &'p Placed<'a>>) -> Self {
        let mut sizes = Self::default();
        for placed in entries {
            *sizes.figure(placed.image.target.kind) += placed.entry.code_bytes;
        }
        sizes
    }

    pub fn only(kind: CodeKind, bytes: u64) -> Self {
        let mut sizes = Self::default();
        *sizes.figure(kind) = bytes;
        sizes
    }

    pub fn of_kind(mut self, kind: CodeKind) -> u64 {
        *self.figure(kind)
    }

    fn figure(&mut self, kind: CodeKind) -> &mut u64 {
        match kind {
            CodeKind::Sass => &mut self.sass_bytes,
            CodeKind::Ptx => &mut self.ptx_bytes,
        }
    }
}

impl std::ops::Sub for Sizes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            sass_bytes: self.sass_bytes - other.sass_bytes,
            ptx_bytes: self.ptx_bytes - other.ptx_bytes,
        }
    }
}

impl Family<'_> {
    pub fn code_bytes(&self) -> u64 {
        self.kernels.iter().map(|kernel| kernel.code_bytes()).sum()
    }

    /// Each specialisation's name with only the arguments that vary in the family.
    pub fn specialisations(&self) -> Vec<String> {
        let names: Vec<_> = self.kernels.iter().map(|kernel| &kernel.name).collect();
        names::varying_arguments(&names)
    }
}

pub fn code_bytes(entries: &[Placed]) -> u64 {
    entries.iter().map(|placed| placed.entry.code_bytes).sum()
}
