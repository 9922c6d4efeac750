//! What some binaries hold, as JSON. The kernels are serialised one at a time, never held whole.

use std::borrow::Cow;
use std::collections::BTreeSet;

use launchtrace_analysis::code::budget::{Breach, Breaches};
use launchtrace_analysis::code::usage::{KernelUsage, Launched, Share, Status, Usage};
use launchtrace_cubin::identical::{self, Group};
use launchtrace_cubin::{
    Binary, CodeKind, Compiler, Duplicates, Family, Inventory, Kernel, Placed, Resources, Sizes,
    Target, TargetSummary,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::views::json::{SCHEMA, Streamed};

#[derive(Serialize)]
struct ReportJson<'a, Kernels> {
    schema: u32,
    warnings: &'a [String],
    #[serde(flatten)]
    summary: SummaryJson<'a>,
    usage: Option<UsageJson<'a>>,
    budgets: Option<BudgetsJson<'a>>,
    kernels: Kernels,
    families: Vec<FamilyJson<'a>>,
    identical: Vec<GroupJson>,
}

#[derive(Serialize)]
struct BudgetsJson<'a> {
    checked: usize,
    failures: Vec<BreachJson<'a>>,
}

#[derive(Serialize)]
struct BreachJson<'a> {
    /// The budget's position in its file, from 0.
    budget: usize,
    #[serde(flatten)]
    breach: &'a Breach,
}

#[derive(Serialize)]
pub struct TargetJson {
    target: String,
    kind: CodeKind,
}

impl From<Target> for TargetJson {
    fn from(target: Target) -> Self {
        Self {
            target: target.architecture(),
            kind: target.kind,
        }
    }
}

#[derive(Serialize)]
struct EachJson<'a> {
    schema: u32,
    binaries: Vec<BinaryRowJson<'a>>,
    budgets: Option<BudgetsJson<'a>>,
}

#[derive(Serialize)]
struct BinaryRowJson<'a> {
    #[serde(flatten)]
    binary: BinaryJson<'a>,
    targets: Vec<TargetSummaryJson>,
    totals: TotalsJson,
}

#[derive(Serialize)]
pub struct SummaryJson<'a> {
    binaries: Vec<BinaryJson<'a>>,
    targets: Vec<TargetSummaryJson>,
    totals: TotalsJson,
}

#[derive(Serialize)]
struct TargetSummaryJson {
    #[serde(flatten)]
    summary: TargetSummary,
    #[serde(flatten)]
    target: TargetJson,
}

#[derive(Serialize)]
struct TotalsJson {
    kernels: usize,
    entries: u64,
    code_bytes: u64,
    #[serde(flatten)]
    sizes: Sizes,
    duplicates: Duplicates,
    identical: Duplicates,
}

#[derive(Serialize)]
struct BinaryJson<'a> {
    path: Cow<'a, str>,
    file_bytes: u64,
    has_device_code: bool,
    images: usize,
    images_in_data: usize,
    compilers: BTreeSet<&'a Compiler>,
    skipped: Vec<SkippedJson<'a>>,
}

#[derive(Serialize)]
struct SkippedJson<'a> {
    reason: String,
    target: String,
    stored_bytes: u64,
    unit: usize,
    member: Option<&'a str>,
}

#[derive(Serialize)]
pub struct KernelJson<'a> {
    name: String,
    base_name: &'a str,
    full_name: &'a str,
    code_bytes: u64,
    duplicates: Duplicates,
    variants: usize,
    status: Option<Status>,
    launches: Option<u64>,
    calls: Option<Vec<CallJson<'a>>>,
    entries: Vec<EntryJson<'a>>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    symbol: &'a str,
    #[serde(flatten)]
    target: TargetJson,
    #[serde(flatten)]
    resources: Resources,
    code_bytes: u64,
    binary: Cow<'a, str>,
    in_data: bool,
    unit: usize,
    member: Option<&'a str>,
}

#[derive(Serialize)]
struct CallJson<'a> {
    name: &'a str,
    launches: u64,
}

#[derive(Serialize)]
struct UsageJson<'a> {
    gpus: Vec<String>,
    launched: Share,
    never_launched: Share,
    other_gpus: Share,
    not_found: Vec<NotFoundJson<'a>>,
}

#[derive(Serialize)]
struct NotFoundJson<'a> {
    base_name: &'a str,
    full_name: &'a str,
    symbol: &'a str,
    launches: u64,
    calls: Vec<CallJson<'a>>,
}

#[derive(Serialize)]
struct FamilyJson<'a> {
    name: &'a str,
    code_bytes: u64,
    specialisations: Vec<String>,
}

#[derive(Serialize)]
struct GroupJson {
    kernels: Vec<String>,
    arguments: Option<Vec<String>>,
    targets: Vec<String>,
    #[serde(flatten)]
    waste: Duplicates,
}

pub fn together<'a>(
    inventory: &'a Inventory,
    usage: Option<&'a Usage>,
    warnings: &'a [String],
    budgets: Option<&'a Breaches>,
) -> impl Serialize {
    let names = inventory.display_names();
    let group = |group: &Group| GroupJson {
        kernels: group.kernels.iter().map(|&at| names[at].clone()).collect(),
        arguments: group.unused_arguments(inventory),
        targets: group.targets.iter().map(ToString::to_string).collect(),
        waste: group.waste,
    };
    let identical = identical::groups(inventory).par_iter().map(group).collect();
    let kernels = names.into_iter().enumerate().map(move |(at, name)| {
        kernel(
            &inventory.kernels[at],
            name,
            usage.map(|usage| &usage.kernels[at]),
        )
    });
    ReportJson {
        schema: SCHEMA,
        warnings,
        summary: summary(inventory),
        usage: usage.map(self::usage),
        budgets: budgets.map(self::budgets),
        kernels: Streamed::new(kernels),
        families: inventory.families().par_iter().map(family).collect(),
        identical,
    }
}

pub fn each<'a>(inventories: &'a [Inventory], budgets: Option<&'a Breaches>) -> impl Serialize {
    let rows = inventories.iter().map(|inventory| BinaryRowJson {
        binary: binary(&inventory.binaries[0]),
        targets: targets(inventory),
        totals: totals(inventory),
    });
    EachJson {
        schema: SCHEMA,
        binaries: rows.collect(),
        budgets: budgets.map(self::budgets),
    }
}

fn budgets(Breaches(budgets): &Breaches) -> BudgetsJson<'_> {
    let failures = budgets.iter().enumerate().flat_map(|(budget, breaches)| {
        (breaches.iter()).map(move |breach| BreachJson { budget, breach })
    });
    BudgetsJson {
        checked: budgets.len(),
        failures: failures.collect(),
    }
}

pub fn summary<'a>(inventory: &Inventory<'a>) -> SummaryJson<'a> {
    SummaryJson {
        binaries: inventory.binaries.iter().map(binary).collect(),
        targets: targets(inventory),
        totals: totals(inventory),
    }
}

fn targets(inventory: &Inventory) -> Vec<TargetSummaryJson> {
    let targets = inventory.targets().into_iter();
    let targets = targets.map(|(target, summary)| TargetSummaryJson {
        summary,
        target: target.into(),
    });
    targets.collect()
}

fn totals(inventory: &Inventory) -> TotalsJson {
    TotalsJson {
        kernels: inventory.kernels.len(),
        entries: inventory.entries(),
        code_bytes: inventory.code_bytes(),
        sizes: inventory.sizes(),
        duplicates: inventory.duplicates(),
        identical: identical::total(&identical::groups(inventory)),
    }
}

fn binary(binary: &Binary) -> BinaryJson<'_> {
    let skipped = binary.skipped.iter().map(|image| SkippedJson {
        reason: image.reason.to_string(),
        target: format!("sm_{}", image.sm),
        stored_bytes: image.stored_bytes,
        unit: image.unit.number,
        member: image.unit.member.as_deref(),
    });
    let images = || binary.images.iter();
    BinaryJson {
        path: binary.path.to_string_lossy(),
        file_bytes: binary.file_bytes,
        has_device_code: binary.has_device_code(),
        images: binary.images.len(),
        images_in_data: images().filter(|image| image.in_data).count(),
        compilers: images().flat_map(|image| &image.compilers).collect(),
        skipped: skipped.collect(),
    }
}

pub fn kernel<'a>(
    kernel: &'a Kernel,
    name: String,
    usage: Option<&KernelUsage<'a>>,
) -> KernelJson<'a> {
    KernelJson {
        name,
        base_name: &kernel.name.base_name,
        full_name: &kernel.name.full_name,
        code_bytes: kernel.code_bytes(),
        duplicates: kernel.duplicates(),
        variants: kernel.variants(),
        status: usage.map(KernelUsage::status),
        launches: usage.map(KernelUsage::launches),
        calls: usage.map(|usage| usage.launched.map(calls).unwrap_or_default()),
        entries: kernel.entries.iter().map(entry).collect(),
    }
}

fn entry<'a>(placed: &Placed<'a>) -> EntryJson<'a> {
    EntryJson {
        symbol: &placed.entry.symbol,
        target: placed.image.target.into(),
        resources: placed.entry.resources,
        code_bytes: placed.entry.code_bytes,
        binary: placed.binary.path.to_string_lossy(),
        in_data: placed.image.in_data,
        unit: placed.image.unit.number,
        member: placed.image.unit.member.as_deref(),
    }
}

fn calls(launched: &Launched) -> Vec<CallJson<'_>> {
    let calls = launched.calls.iter();
    (calls.map(|(name, &launches)| CallJson { name, launches })).collect()
}

fn usage<'a>(usage: &Usage<'a>) -> UsageJson<'a> {
    let not_found = usage.not_found.iter().map(|launched| NotFoundJson {
        base_name: &launched.name.base_name,
        full_name: &launched.name.full_name,
        symbol: &launched.name.symbol,
        launches: launched.count(),
        calls: calls(launched),
    });
    UsageJson {
        gpus: usage.gpus.iter().map(ToString::to_string).collect(),
        launched: usage.launched,
        never_launched: usage.never_launched,
        other_gpus: usage.other_gpus,
        not_found: not_found.collect(),
    }
}

fn family<'a>(family: &Family<'a>) -> FamilyJson<'a> {
    FamilyJson {
        name: family.name,
        code_bytes: family.code_bytes(),
        specialisations: family.specialisations(),
    }
}
