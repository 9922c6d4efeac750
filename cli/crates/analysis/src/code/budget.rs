//! Limits on what a binary compiles: the `[[binary]]` tables of a rules file.

use std::path::Path;

use launchtrace_cubin::{Binary, Inventory, identical};
use launchtrace_text::units::number;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::count::Count;

/// Holds for each binary that `path` matches, on its own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// A glob for the binary's whole path, or for its last components.
    pub path: String,
    /// A glob such as `sm_90` or `compute_*`. Only code for those targets counts.
    pub target: Option<String>,
    pub kernels: Option<Count>,
    pub code_bytes: Option<Count>,
    /// Entries that repeat another.
    pub duplicates: Option<Count>,
    pub duplicate_bytes: Option<Count>,
    #[serde(default, rename = "family")]
    pub families: Vec<FamilyBudget>,
}

/// Limits on the entries that repeat the machine code of a kernel with another name. They are no
/// part of [`Budget`], since a further field would break the programs that construct one.
#[derive(Clone, Copy, Debug, Default)]
pub struct IdenticalLimits {
    entries: Option<Count>,
    bytes: Option<Count>,
}

/// All the keys of a `[[binary]]` table. `serde(flatten)` would not refuse a misspelt one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[binary]] table")]
pub struct Table {
    path: String,
    target: Option<String>,
    kernels: Option<Count>,
    code_bytes: Option<Count>,
    duplicates: Option<Count>,
    duplicate_bytes: Option<Count>,
    identical: Option<Count>,
    identical_bytes: Option<Count>,
    #[serde(default)]
    family: Vec<FamilyBudget>,
}

impl Table {
    pub fn split(self) -> (Budget, IdenticalLimits) {
        let budget = Budget {
            path: self.path,
            target: self.target,
            kernels: self.kernels,
            code_bytes: self.code_bytes,
            duplicates: self.duplicates,
            duplicate_bytes: self.duplicate_bytes,
            families: self.family,
        };
        let limits = IdenticalLimits {
            entries: self.identical,
            bytes: self.identical_bytes,
        };
        (budget, limits)
    }
}

/// Holds for each family that `name` matches, on its own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FamilyBudget {
    /// A glob for the template's base or qualified name.
    pub name: String,
    #[serde(alias = "specializations")]
    pub specialisations: Option<Count>,
    pub code_bytes: Option<Count>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// The index of the budget among those given.
    pub budget: usize,
    /// The binary's path, or the budget's glob if it matched none.
    pub binary: String,
    pub family: Option<String>,
    #[serde(flatten)]
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Cause {
    NoSuchBinary,
    NoKernels,
    NoSuchFamily,
    /// Images that could not be read may hold more kernels.
    UnreadImages {
        images: u64,
    },
    OutOfRange {
        /// The key in the rules file.
        key: &'static str,
        expected: Count,
        actual: u64,
    },
}

/// Every way in which `binaries` break `budgets`. A budget that matches nothing is broken.
pub fn evaluate(budgets: &[Budget], binaries: &[Binary]) -> Vec<Failure> {
    evaluate_with(budgets, &[], binaries)
}

/// As [`evaluate`], with each budget's limits on identical code at the same index of `identical`.
pub fn evaluate_with(
    budgets: &[Budget],
    identical: &[IdenticalLimits],
    binaries: &[Binary],
) -> Vec<Failure> {
    let mut failures = Vec::new();
    for (index, budget) in budgets.iter().enumerate() {
        let mut fail = |binary: &str, family, cause| {
            failures.push(Failure {
                budget: index,
                binary: binary.to_owned(),
                family,
                cause,
            });
        };
        let matching: Vec<_> = binaries.iter().filter(|b| budget.covers(&b.path)).collect();
        if matching.is_empty() {
            fail(&budget.path, None, Cause::NoSuchBinary);
        }
        let limits = identical.get(index).copied().unwrap_or_default();
        for binary in matching {
            for Breach { family, cause } in budget.breaches(binary, limits) {
                fail(&binary.path.to_string_lossy(), family, cause);
            }
        }
    }
    failures
}

/// A [`Failure`] of one budget and one binary.
struct Breach {
    family: Option<String>,
    cause: Cause,
}

impl Breach {
    fn new(family: Option<&str>, cause: Cause) -> Self {
        let family = family.map(str::to_owned);
        Self { family, cause }
    }
}

impl Budget {
    /// Whether this budget is for the binary at `path`.
    pub fn covers(&self, path: &Path) -> bool {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let tail = format!("*/{}", self.path.trim_start_matches("./"));
        let globs = [WildMatch::new(&self.path), WildMatch::new(&tail)];
        let matches = |path: &Path| globs.iter().any(|g| g.matches(&path.to_string_lossy()));
        matches(path) || matches(&absolute)
    }

    fn breaches(&self, binary: &Binary, limits: IdenticalLimits) -> Vec<Breach> {
        let mut inventory = Inventory::new(std::slice::from_ref(binary));
        if let Some(target) = &self.target {
            inventory.select_target(&WildMatch::new(target));
        }
        let images = binary.uncounted();
        if images > 0 {
            return vec![Breach::new(None, Cause::UnreadImages { images })];
        }
        // PTX alone cannot show whether machine code will be identical.
        let needs_machine_code = limits.entries.or(limits.bytes).is_some();
        if inventory.kernels.is_empty() || needs_machine_code && inventory.sizes().sass_bytes == 0 {
            return vec![Breach::new(None, Cause::NoKernels)];
        }
        let duplicates = inventory.duplicates();
        let identical = identical::total(&identical::groups(&inventory));
        let totals = [
            ("kernels", self.kernels, inventory.kernels.len() as u64),
            ("code_bytes", self.code_bytes, inventory.code_bytes()),
            ("duplicates", self.duplicates, duplicates.entries),
            (
                "duplicate_bytes",
                self.duplicate_bytes,
                duplicates.wasted_bytes,
            ),
            ("identical", limits.entries, identical.entries),
            ("identical_bytes", limits.bytes, identical.wasted_bytes),
        ];
        let mut breaches: Vec<Breach> = out_of_range(totals)
            .map(|cause| Breach::new(None, cause))
            .collect();
        for family in &self.families {
            breaches.extend(family.breaches(&inventory));
        }
        breaches
    }
}

impl FamilyBudget {
    fn breaches(&self, inventory: &Inventory) -> Vec<Breach> {
        let glob = WildMatch::new(&self.name);
        let mut families = inventory.families();
        families.retain(|family| {
            glob.matches(family.name) || glob.matches(&family.kernels[0].name.base_name)
        });
        if families.is_empty() {
            return vec![Breach::new(Some(&self.name), Cause::NoSuchFamily)];
        }
        let mut breaches = Vec::new();
        for family in families {
            let figures = [
                (
                    "specialisations",
                    self.specialisations,
                    family.kernels.len() as u64,
                ),
                ("code_bytes", self.code_bytes, family.code_bytes()),
            ];
            breaches
                .extend(out_of_range(figures).map(|cause| Breach::new(Some(family.name), cause)));
        }
        breaches
    }
}

fn out_of_range(
    figures: impl IntoIterator<Item = (&'static str, Option<Count>, u64)>,
) -> impl Iterator<Item = Cause> {
    figures.into_iter().filter_map(|(key, expected, actual)| {
        let expected = expected.filter(|expected| !expected.contains(actual))?;
        Some(Cause::OutOfRange {
            key,
            expected,
            actual,
        })
    })
}

/// One line, not escaped: `app › scan: specialisations is 4, expected 1`.
impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.binary)?;
        if let Some(family) = &self.family {
            write!(f, " › {family}")?;
        }
        match self.cause {
            Cause::NoSuchBinary => write!(f, ": no binary has this path"),
            Cause::NoKernels => write!(f, ": no kernels for the budget to count"),
            Cause::NoSuchFamily => write!(f, ": no kernel has this name"),
            Cause::UnreadImages { images } => {
                write!(
                    f,
                    ": {images} of its images cannot be read, so its counts are unknown"
                )
            }
            Cause::OutOfRange {
                key,
                expected,
                actual,
            } => {
                write!(f, ": {key} is {}, expected {expected}", number(actual))
            }
        }
    }
}
