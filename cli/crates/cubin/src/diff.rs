//! The kernels added, removed and changed between two builds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use launchtrace_names as names;
use rustc_hash::FxHashMap;

use super::fingerprint::Difference;
use super::inventory::bodies;
use super::{CodeKind, Inventory, Kernel, Placed, Resources, Target, code_bytes};

/// A kernel's entries for one target, taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Build {
    pub entries: u64,
    pub code_bytes: u64,
    /// The most that any of the entries needs.
    #[serde(flatten)]
    pub resources: Resources,
}

#[derive(Debug)]
pub struct TargetChange {
    pub target: Target,
    pub old: Option<Build>,
    pub new: Option<Build>,
}

#[derive(Debug)]
pub struct Change<'a> {
    pub old: &'a Kernel<'a>,
    pub new: &'a Kernel<'a>,
    /// The targets that differ. None do if the kernel was only renamed.
    pub targets: Vec<TargetChange>,
}

#[derive(Debug)]
pub struct Diff<'a> {
    pub old: &'a Inventory<'a>,
    pub new: &'a Inventory<'a>,
    pub added: Vec<&'a Kernel<'a>>,
    pub removed: Vec<&'a Kernel<'a>>,
    /// Those with other instructions first, and among them the largest change in size.
    pub changed: Vec<Change<'a>>,
    pub unchanged: u64,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a Inventory<'a>, new: &'a Inventory<'a>) -> Self {
        let mut unpaired = Unpaired([old, new].map(|side| side.kernels.iter().collect()));
        let mut pairs = unpaired.take(|kernel| kernel.name.signature(), Pairing::Unique);
        pairs.extend(unpaired.take(
            |kernel| (kernel.name.base_name.clone(), code_of(kernel)),
            Pairing::InOrder,
        ));
        pairs.extend(unpaired.take(code_of, Pairing::InOrder));
        pairs.extend(unpaired.take(|kernel| kernel.name.stable_name(), Pairing::Unique));
        let [removed, added] = unpaired.0.map(|mut kernels| {
            kernels.sort_by_cached_key(|kernel| Reverse(kernel.code_bytes()));
            kernels
        });

        let paired = pairs.len();
        let mut changed: Vec<_> = pairs.into_iter().filter_map(Change::between).collect();
        changed.sort_by_cached_key(|change| {
            let growth = change.old.code_bytes().abs_diff(change.new.code_bytes());
            Reverse((change.code_differs(), change.matters(), growth))
        });
        Self {
            old,
            new,
            added,
            removed,
            unchanged: (paired - changed.len()) as u64,
            changed,
        }
    }

    /// A short name for each kernel of either build, by signature.
    pub fn display_names(&self) -> FxHashMap<String, String> {
        let kernels = self.old.kernels.iter().chain(&self.new.kernels);
        let names: Vec<_> = kernels.map(|kernel| &kernel.name).collect();
        let signatures = names.iter().map(|name| name.signature());
        signatures.zip(names::report_names(&names)).collect()
    }
}

/// The kernels of the old and the new build that have no partner yet.
struct Unpaired<'a>([Vec<&'a Kernel<'a>>; 2]);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pairing {
    /// A key must occur just once on each side.
    Unique,
    /// Kernels with one key are as good as each other.
    InOrder,
}

impl<'a> Unpaired<'a> {
    /// Removes and returns the pairs that `key` makes.
    fn take<K: Ord>(
        &mut self,
        key: impl Fn(&Kernel) -> K,
        pairing: Pairing,
    ) -> Vec<[&'a Kernel<'a>; 2]> {
        let mut by_key: BTreeMap<K, [Vec<&Kernel>; 2]> = BTreeMap::new();
        for (side, kernels) in self.0.iter_mut().enumerate() {
            for kernel in kernels.drain(..) {
                by_key.entry(key(kernel)).or_default()[side].push(kernel);
            }
        }
        let mut pairs = Vec::new();
        for [old, new] in by_key.into_values() {
            let is_ambiguous = pairing == Pairing::Unique && old.len().max(new.len()) > 1;
            let paired = if is_ambiguous {
                0
            } else {
                old.len().min(new.len())
            };
            pairs.extend((0..paired).map(|at| [old[at], new[at]]));
            self.0[0].extend(&old[paired..]);
            self.0[1].extend(&new[paired..]);
        }
        pairs
    }
}

/// The digests of a kernel's machine code, or of its PTX if it has no other.
fn code_of(kernel: &Kernel) -> Vec<(Target, u64)> {
    let kind = kernel.entries.first().map(|first| first.image.target.kind);
    let targets = kernel.by_target();
    let targets = targets.filter(|(target, _)| Some(target.kind) == kind);
    let each = targets.flat_map(|(_, entries)| bodies(entries));
    each.map(|placed| (placed.image.target, placed.entry.digest))
        .collect()
}

impl<'a> Change<'a> {
    fn between([old, new]: [&'a Kernel<'a>; 2]) -> Option<Self> {
        let all = old.by_target().chain(new.by_target());
        let targets = BTreeSet::from_iter(all.map(|(target, _)| target));
        let target_change = |target| {
            let [old, new] = [old, new].map(|kernel| kernel.entries_for(target));
            (old.len() != new.len() || !differences(old, new).is_empty()).then(|| TargetChange {
                target,
                old: Build::of(old),
                new: Build::of(new),
            })
        };
        let targets = targets.into_iter().filter_map(target_change).collect();
        let change = Self { old, new, targets };
        (change.is_renamed() || !change.targets.is_empty()).then_some(change)
    }

    pub fn is_renamed(&self) -> bool {
        self.old.name.signature() != self.new.name.signature()
    }

    /// How the kernel differs for `target`. It is empty if only the number of copies does.
    pub fn differences(&self, target: Target) -> BTreeSet<Difference> {
        differences(self.old.entries_for(target), self.new.entries_for(target))
    }

    fn all_differences(&self) -> impl Iterator<Item = Difference> {
        (self.targets.iter()).flat_map(|each| self.differences(each.target))
    }

    pub fn code_differs(&self) -> bool {
        self.all_differences().any(Difference::is_in_instructions)
    }

    /// Whether the kernel might now do something else.
    pub fn matters(&self) -> bool {
        self.all_differences().next().is_some()
    }

    /// An old and a new entry with other instructions: of the latest machine code, else of PTX.
    pub fn example(&self) -> Option<[Placed<'a>; 2]> {
        let pair = |target: Target| {
            let [old, new] = [self.old, self.new].map(|kernel| bodies(kernel.entries_for(target)));
            let mut pairs = old.into_iter().zip(new).map(<[Placed; 2]>::from);
            pairs.find(|[old, new]| {
                let mut all = old.entry.fingerprint.differences(&new.entry.fingerprint);
                all.any(Difference::is_in_instructions)
            })
        };
        let pairs = self.targets.iter().filter_map(|each| pair(each.target));
        pairs.max_by_key(|[old, _]| (old.image.target.kind == CodeKind::Sass, old.image.target))
    }
}

fn differences(old: &[Placed], new: &[Placed]) -> BTreeSet<Difference> {
    if old.is_empty() || new.is_empty() {
        return [Difference::Target].into();
    }
    let (old, new) = (bodies(old), bodies(new));
    // One body stands for any number of copies of it.
    let pairs = old.len().max(new.len());
    if old.len() != new.len() && old.len().min(new.len()) > 1 {
        return [Difference::Copies].into();
    }
    let mut found = BTreeSet::new();
    for (old, new) in old.iter().cycle().zip(new.iter().cycle()).take(pairs) {
        found.extend(old.entry.fingerprint.differences(&new.entry.fingerprint));
        if old.entry.resources != new.entry.resources {
            found.insert(Difference::Resources);
        }
    }
    found
}

impl Build {
    fn of(entries: &[Placed]) -> Option<Self> {
        let each = || entries.iter().map(|placed| placed.entry.resources);
        (!entries.is_empty()).then(|| Self {
            entries: entries.len() as u64,
            code_bytes: code_bytes(entries),
            resources: Resources {
                registers: each().filter_map(|needs| needs.registers).max(),
                shared_bytes: each().filter_map(|needs| needs.shared_bytes).max(),
                stack_bytes: each().filter_map(|needs| needs.stack_bytes).max(),
            },
        })
    }
}
