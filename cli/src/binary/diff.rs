//! The kernels added, removed and changed between two builds.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Inventory, Kernel, Placed, Resources, Target, code_bytes};
use crate::names::{self, KernelName};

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
    /// The largest change in size first.
    pub changed: Vec<Change<'a>>,
    pub unchanged: u64,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a Inventory<'a>, new: &'a Inventory<'a>) -> Self {
        let mut removed: Vec<_> = old.kernels.iter().collect();
        let mut added: Vec<_> = new.kernels.iter().collect();
        let mut pairs = take_pairs(&mut removed, &mut added, KernelName::signature);
        pairs.extend(take_pairs(
            &mut removed,
            &mut added,
            KernelName::stable_name,
        ));

        let paired = pairs.len();
        let mut changed: Vec<_> = pairs.into_iter().filter_map(Change::between).collect();
        changed.sort_by_cached_key(|change| {
            std::cmp::Reverse(change.old.code_bytes().abs_diff(change.new.code_bytes()))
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
        signatures.zip(names::display_names(&names)).collect()
    }
}

/// Removes and returns the kernels whose `key` occurs exactly once on each side.
fn take_pairs<'a>(
    old: &mut Vec<&'a Kernel<'a>>,
    new: &mut Vec<&'a Kernel<'a>>,
    key: fn(&KernelName) -> String,
) -> Vec<[&'a Kernel<'a>; 2]> {
    let mut by_key: BTreeMap<String, [Vec<&Kernel>; 2]> = BTreeMap::new();
    for (side, kernels) in [&mut *old, &mut *new].into_iter().enumerate() {
        for kernel in kernels.drain(..) {
            by_key.entry(key(&kernel.name)).or_default()[side].push(kernel);
        }
    }
    let mut pairs = Vec::new();
    for [before, after] in by_key.into_values() {
        if let ([before], [after]) = (&before[..], &after[..]) {
            pairs.push([*before, *after]);
        } else {
            old.extend(before);
            new.extend(after);
        }
    }
    for unpaired in [old, new] {
        unpaired.sort_by_cached_key(|kernel| std::cmp::Reverse(kernel.code_bytes()));
    }
    pairs
}

impl<'a> Change<'a> {
    fn between([old, new]: [&'a Kernel<'a>; 2]) -> Option<Self> {
        let mut builds: BTreeMap<Target, [Option<Build>; 2]> = BTreeMap::new();
        for (side, kernel) in [old, new].into_iter().enumerate() {
            for (target, entries) in kernel.by_target() {
                builds.entry(target).or_default()[side] = Some(Build::of(entries));
            }
        }
        let targets = (builds.into_iter())
            .filter(|(_, [old, new])| old != new)
            .map(|(target, [old, new])| TargetChange { target, old, new })
            .collect();
        let change = Self { old, new, targets };
        (change.is_renamed() || !change.targets.is_empty()).then_some(change)
    }

    pub fn is_renamed(&self) -> bool {
        self.old.name.signature() != self.new.name.signature()
    }
}

impl Build {
    fn of(entries: &[Placed]) -> Self {
        let each = || entries.iter().map(|placed| placed.entry.resources);
        Self {
            entries: entries.len() as u64,
            code_bytes: code_bytes(entries),
            resources: Resources {
                registers: each().filter_map(|needs| needs.registers).max(),
                shared_bytes: each().filter_map(|needs| needs.shared_bytes).max(),
                stack_bytes: each().filter_map(|needs| needs.stack_bytes).max(),
            },
        }
    }
}
