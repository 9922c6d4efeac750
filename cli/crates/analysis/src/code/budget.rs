//! Limits on what a binary compiles: the `[[binary]]` tables of a rules file.

use std::path::Path;

use launchtrace_cubin::{Binary, Inventory, identical};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::count::Count;
use crate::gate::Checked;

/// The limits for each binary that `path` matches, on its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[binary]] table")]
pub struct Budget {
    /// A glob for the binary's whole path, or for its last components.
    pub path: String,
    /// A glob such as `sm_90` or `compute_*`. Only code for those targets counts.
    target: Option<String>,
    kernels: Option<Count>,
    code_bytes: Option<Count>,
    /// The entries that repeat another of the same kernel.
    duplicates: Option<Count>,
    duplicate_bytes: Option<Count>,
    /// The entries that repeat the machine code of a kernel with another name.
    identical: Option<Count>,
    identical_bytes: Option<Count>,
    #[serde(default)]
    family: Vec<FamilyBudget>,
}

/// The limits for each family that `name` matches, on its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FamilyBudget {
    /// A glob for the template's base or qualified name.
    name: String,
    #[serde(alias = "specializations")]
    specialisations: Option<Count>,
    code_bytes: Option<Count>,
}

/// One way in which a binary breaks a budget.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Breach {
    /// The binary's path, or the budget's glob if it matched none.
    pub binary: String,
    pub family: Option<String>,
    #[serde(flatten)]
    pub cause: Cause,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Cause {
    NoSuchBinary,
    NoKernels,
    NoSuchFamily,
    /// Images that could not be read may hold more kernels.
    UnreadImages {
        images: u64,
    },
    /// The figure for this key of the rules file is not as expected.
    OutOfRange {
        key: &'static str,
        expected: Count,
        actual: u64,
    },
}

/// The breaches of each budget of a file, in order.
pub struct Breaches(pub Vec<Vec<Breach>>);

impl Checked for Breaches {
    fn differs(&self) -> bool {
        self.0.iter().any(|breaches| !breaches.is_empty())
    }
}

impl Budget {
    /// Whether this budget is for the binary at `path`.
    pub fn covers(&self, path: &Path) -> bool {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let tail = format!("*/{}", self.path.trim_start_matches("./"));
        let globs = [WildMatch::new(&self.path), WildMatch::new(&tail)];
        let matches = |path: &Path| {
            globs
                .iter()
                .any(|glob| glob.matches(&path.to_string_lossy()))
        };
        matches(path) || matches(&absolute)
    }

    /// Every way in which `binaries` break this budget. A budget that matches nothing is broken.
    pub fn breaches(&self, binaries: &[Binary]) -> Vec<Breach> {
        let covered = Vec::from_iter(binaries.iter().filter(|binary| self.covers(&binary.path)));
        if covered.is_empty() {
            return vec![Breach {
                binary: self.path.clone(),
                family: None,
                cause: Cause::NoSuchBinary,
            }];
        }
        let mut breaches = Vec::new();
        for binary in covered {
            self.judge(binary, &mut |family, cause| {
                let binary = binary.path.display().to_string();
                let family = family.map(str::to_owned);
                breaches.push(Breach {
                    binary,
                    family,
                    cause,
                });
            });
        }
        breaches
    }

    /// Calls `fail` for each breach, with the family that it is about.
    fn judge(&self, binary: &Binary, fail: &mut impl FnMut(Option<&str>, Cause)) {
        if let images @ 1.. = binary.uncounted() {
            return fail(None, Cause::UnreadImages { images });
        }
        let mut inventory = Inventory::new(std::slice::from_ref(binary));
        if let Some(glob) = self.target.as_deref().map(WildMatch::new) {
            inventory.retain_targets(|target| glob.matches(&target.to_string()));
        }
        // PTX alone cannot show whether machine code will be identical.
        let needs_machine_code = self.identical.or(self.identical_bytes).is_some();
        if inventory.kernels.is_empty() || needs_machine_code && inventory.sizes().sass_bytes == 0 {
            return fail(None, Cause::NoKernels);
        }
        let mut limit = |family, key, expected: Option<Count>, actual| {
            if let Some(expected) = expected.filter(|count| !count.contains(actual)) {
                fail(
                    family,
                    Cause::OutOfRange {
                        key,
                        expected,
                        actual,
                    },
                );
            }
        };
        let copies = inventory.duplicates();
        let twins = identical::total(&identical::groups(&inventory));
        let limits = [
            ("kernels", self.kernels, inventory.kernels.len() as u64),
            ("code_bytes", self.code_bytes, inventory.code_bytes()),
            ("duplicates", self.duplicates, copies.entries),
            ("duplicate_bytes", self.duplicate_bytes, copies.wasted_bytes),
            ("identical", self.identical, twins.entries),
            ("identical_bytes", self.identical_bytes, twins.wasted_bytes),
        ];
        for (key, expected, actual) in limits {
            limit(None, key, expected, actual);
        }
        let families = inventory.families();
        let mut unmatched = Vec::new();
        for budget in &self.family {
            let glob = WildMatch::new(&budget.name);
            let named = Vec::from_iter(families.iter().filter(|family| {
                glob.matches(family.name) || glob.matches(&family.kernels[0].name.base_name)
            }));
            unmatched.extend(named.is_empty().then_some(&budget.name));
            for family in named {
                let name = Some(family.name);
                let count = family.kernels.len() as u64;
                limit(name, "specialisations", budget.specialisations, count);
                limit(name, "code_bytes", budget.code_bytes, family.code_bytes());
            }
        }
        for name in unmatched {
            fail(Some(name), Cause::NoSuchFamily);
        }
    }
}
