//! How one kernel differs between two builds.

use std::collections::BTreeSet;

use launchtrace_cubin::fingerprint::{Attribute, Difference};
use launchtrace_cubin::{CodeKind, Kernel, Placed, Resources, Target, bodies, code_bytes};

/// A kernel's entries for one target, taken together.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Figures {
    pub entries: u64,
    pub code_bytes: u64,
    /// The most that any of the entries needs.
    #[serde(flatten)]
    pub resources: Resources,
}

pub struct TargetChange {
    pub target: Target,
    pub old: Option<Figures>,
    pub new: Option<Figures>,
    /// How the code differs. The set is empty if only the number of copies does.
    pub differences: BTreeSet<Difference>,
    /// The attributes that differ, as far as they can be named.
    pub attributes: Vec<Attribute>,
}

pub struct KernelChange<'a> {
    pub old: &'a Kernel<'a>,
    pub new: &'a Kernel<'a>,
    /// The targets that differ. None do if the kernel was only renamed.
    pub targets: Vec<TargetChange>,
}

impl TargetChange {
    pub fn code_differs(&self) -> bool {
        (self.differences.iter()).any(|difference| difference.is_in_instructions())
    }
}

impl<'a> KernelChange<'a> {
    pub(super) fn between([old, new]: [&'a Kernel<'a>; 2]) -> Option<Self> {
        let all = old.by_target().chain(new.by_target());
        let targets = BTreeSet::from_iter(all.map(|(target, _)| target));
        let target_change = |target| {
            let [old, new] = [old, new].map(|kernel| kernel.entries_for(target));
            let differences = differences(old, new);
            (old.len() != new.len() || !differences.is_empty()).then(|| TargetChange {
                target,
                old: Figures::of(old),
                new: Figures::of(new),
                attributes: attributes(old, new),
                differences,
            })
        };
        let targets = targets.into_iter().filter_map(target_change).collect();
        let change = Self { old, new, targets };
        (change.is_renamed() || !change.targets.is_empty()).then_some(change)
    }

    pub fn is_renamed(&self) -> bool {
        self.old.name.signature() != self.new.name.signature()
    }

    pub fn code_differs(&self) -> bool {
        self.targets.iter().any(TargetChange::code_differs)
    }

    /// Whether the kernel might now do something else.
    pub fn matters(&self) -> bool {
        (self.targets.iter()).any(|target| !target.differences.is_empty())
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
        let pairs = self
            .targets
            .iter()
            .filter_map(|changed| pair(changed.target));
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

fn attributes(old: &[Placed], new: &[Placed]) -> Vec<Attribute> {
    let differs = |&attribute: &Attribute| {
        let [old, new] = [old, new].map(|entries| {
            BTreeSet::from_iter(
                entries
                    .iter()
                    .map(|placed| placed.entry.fingerprint.each_attribute[attribute as usize]),
            )
        });
        !old.is_empty() && !new.is_empty() && old != new
    };
    Attribute::ALL.into_iter().filter(differs).collect()
}

impl Figures {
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
