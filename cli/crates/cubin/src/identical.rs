//! Kernels of different names whose machine code is the same.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use launchtrace_names as names;
use rustc_hash::FxHashMap;

use crate::inventory::{Duplicates, Inventory};
use crate::target::{CodeKind, Target};

/// Kernels that have the same code, data and attributes for some targets.
#[derive(Debug)]
pub struct Group {
    /// The kernels' positions in the inventory.
    pub kernels: Vec<usize>,
    pub targets: Vec<Target>,
    /// All but one kernel's entry for each target. A kernel's own copies are duplicates instead.
    pub waste: Duplicates,
}

/// The kernels that have one body, and its size.
#[derive(Default)]
struct Holders {
    kernels: Vec<usize>,
    code_bytes: u64,
}

/// The groups of identical kernels, the most wasteful first.
pub fn groups(inventory: &Inventory) -> Vec<Group> {
    let mut by_code: FxHashMap<_, Holders> = FxHashMap::default();
    for (position, kernel) in inventory.kernels.iter().enumerate() {
        let entries = kernel.entries.iter();
        for placed in entries.filter(|placed| placed.image.target.kind == CodeKind::Sass) {
            let holders = by_code.entry(placed.code_identity()).or_default();
            holders.code_bytes = placed.entry.code_bytes;
            if holders.kernels.last() != Some(&position) {
                holders.kernels.push(position);
            }
        }
    }
    by_code.retain(|_, holders| holders.kernels.len() > 1);

    let mut groups: BTreeMap<Vec<usize>, Group> = BTreeMap::new();
    for (code, holders) in by_code {
        let extra = holders.kernels.len() as u64 - 1;
        let group = groups
            .entry(holders.kernels)
            .or_insert_with_key(|kernels| Group {
                kernels: kernels.clone(),
                targets: Vec::new(),
                waste: Duplicates::default(),
            });
        group.targets.push(code.target);
        group.waste.entries += extra;
        group.waste.wasted_bytes += extra * holders.code_bytes;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    for group in &mut groups {
        group.targets.sort_unstable();
        group.targets.dedup();
    }
    groups.sort_by_key(|group| Reverse(group.waste.wasted_bytes));
    groups
}

pub fn total(groups: &[Group]) -> Duplicates {
    groups.iter().map(|group| group.waste).sum()
}

impl Group {
    /// Each kernel's values of the template arguments that vary in the group, and so make no
    /// difference to the code. Kernels of several templates have none.
    pub fn unused_arguments(&self, inventory: &Inventory) -> Option<Vec<String>> {
        let kernels = || self.kernels.iter().map(|&at| &inventory.kernels[at]);
        let first = kernels().next()?;
        if kernels().any(|kernel| kernel.family != first.family) {
            return None;
        }
        let names: Vec<_> = kernels().map(|kernel| &kernel.name).collect();
        let arguments = |name: String| {
            let list = name.strip_prefix(&first.name.base_name)?;
            Some(list.strip_prefix('<')?.strip_suffix('>')?.to_owned())
        };
        (names::varying_arguments(&names).into_iter().map(arguments)).collect()
    }
}
