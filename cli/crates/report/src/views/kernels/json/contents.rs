//! What some binaries hold, together or each by itself.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use launchtrace_cubin::identical::{self, Group};
use launchtrace_cubin::usage::{KernelUsage, Launched, Share, Status, Usage};
use launchtrace_cubin::{
    Binary, Compiler, Duplicates, Family, Inventory, Kernel, Placed, Resources, Sizes,
    TargetSummary,
};
use rayon::prelude::*;
use serde::Serialize;

use super::super::{Budgets, Report};
use super::{SCHEMA, TargetJson, write};
use crate::views::json::Streamed;

#[derive(Serialize)]
struct ReportJson<'a, Kernels> {
    schema: u32,
    warnings: &'a [String],
    #[serde(flatten)]
    summary: SummaryJson<'a>,
    usage: Option<UsageJson<'a>>,
    budgets: Option<Budgets<'a>>,
    kernels: Kernels,
    families: Vec<FamilyJson<'a>>,
    identical: Vec<GroupJson<'a>>,
}

#[derive(Serialize)]
struct EachJson<'a> {
    schema: u32,
    binaries: Vec<RowJson<'a>>,
    budgets: Option<Budgets<'a>>,
}

#[derive(Serialize)]
struct RowJson<'a> {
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
    name: &'a str,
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
struct GroupJson<'a> {
    kernels: Vec<&'a str>,
    arguments: Option<Vec<String>>,
    targets: Vec<String>,
    #[serde(flatten)]
    waste: Duplicates,
}

pub fn write_report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let inventory = report.inventory;
    let names = inventory.display_names();
    let kernels = inventory.kernels.iter().enumerate().map(|(index, each)| {
        let usage = report.usage.map(|usage| &usage.kernels[index]);
        kernel(each, &names[index], usage)
    });
    let groups = identical::groups(inventory);
    let group = |group: &Group| GroupJson {
        kernels: group.kernels.iter().map(|&at| &*names[at]).collect(),
        arguments: group.idle_arguments(inventory),
        targets: group.targets.iter().map(ToString::to_string).collect(),
        waste: group.waste,
    };
    let json = ReportJson {
        schema: SCHEMA,
        warnings: report.warnings,
        summary: summary(inventory),
        usage: report.usage.map(usage),
        budgets: report.budgets,
        kernels: Streamed::new(kernels),
        families: inventory.families().par_iter().map(family).collect(),
        identical: groups.par_iter().map(group).collect(),
    };
    write(out, &json)
}

pub fn write_each(
    out: &mut dyn Write,
    inventories: &[Inventory],
    budgets: Option<Budgets>,
) -> io::Result<()> {
    let rows = inventories.iter().map(|inventory| RowJson {
        binary: binary(&inventory.binaries[0]),
        targets: targets(inventory),
        totals: totals(inventory),
    });
    let json = EachJson {
        schema: SCHEMA,
        binaries: rows.collect(),
        budgets,
    };
    write(out, &json)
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
    name: &'a str,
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
