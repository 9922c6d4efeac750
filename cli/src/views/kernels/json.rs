//! The JSON forms. Long lists are serialised an item at a time, never built whole.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Budgets, Report};
use crate::binary::diff::{Change, Diff};
use crate::binary::usage::{KernelUsage, Launched, Status, Usage};
use crate::binary::{Binary, CodeKind, Duplicates, Family, Inventory, Kernel, Placed, Resources};
use crate::parallel;
use crate::views::json::Streamed;

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct ReportJson<'a, Kernels> {
    schema: u32,
    warnings: &'a [String],
    #[serde(flatten)]
    summary: Value,
    usage: Option<Value>,
    budgets: Option<Budgets<'a>>,
    kernels: Kernels,
    families: Vec<Value>,
}

#[derive(Serialize)]
struct KernelJson<'a> {
    name: &'a str,
    base_name: &'a str,
    full_name: &'a str,
    code_bytes: u64,
    duplicates: Duplicates,
    variants: usize,
    status: Option<Status>,
    launches: Option<u64>,
    calls: Option<Vec<Value>>,
    entries: Vec<EntryJson<'a>>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    symbol: &'a str,
    target: String,
    kind: CodeKind,
    #[serde(flatten)]
    resources: Resources,
    code_bytes: u64,
    binary: std::borrow::Cow<'a, str>,
    unit: usize,
    member: Option<&'a str>,
}

#[derive(Serialize)]
struct DiffJson<Added, Removed, Changed> {
    schema: u32,
    old: Value,
    new: Value,
    unchanged: u64,
    added: Added,
    removed: Removed,
    changed: Changed,
}

pub fn write_report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let inventory = report.inventory;
    let names = inventory.display_names();
    let kernels = inventory.kernels.iter().enumerate().map(|(index, each)| {
        let usage = report.usage.map(|usage| &usage.kernels[index]);
        kernel(each, &names[index], usage)
    });
    let families = inventory.families();
    let json = ReportJson {
        schema: SCHEMA,
        warnings: report.warnings,
        summary: summary(inventory),
        usage: report.usage.map(usage),
        budgets: report.budgets,
        kernels: Streamed::new(kernels),
        families: parallel::map(&families, family),
    };
    write(out, &json)
}

pub fn write_diff(out: &mut dyn Write, diff: &Diff) -> io::Result<()> {
    let names = diff.display_names();
    let name = |kernel: &Kernel| names[&kernel.name.signature()].as_str();
    let json = DiffJson {
        schema: SCHEMA,
        old: summary(diff.old),
        new: summary(diff.new),
        unchanged: diff.unchanged,
        added: Streamed::new(diff.added.iter().map(|k| kernel(k, name(k), None))),
        removed: Streamed::new(diff.removed.iter().map(|k| kernel(k, name(k), None))),
        changed: Streamed::new(diff.changed.iter().map(|c| change(c, name(c.new)))),
    };
    write(out, &json)
}

fn write(out: &mut dyn Write, json: &impl Serialize) -> io::Result<()> {
    // The serialiser writes a few bytes at a time, too often for a call through `dyn`.
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer_pretty(&mut out, json)?;
    writeln!(out)?;
    out.flush()
}

fn summary(inventory: &Inventory) -> Value {
    let targets = inventory.targets().into_iter().map(|(target, summary)| {
        let mut json = json!(summary);
        json["target"] = json!(target.architecture());
        json["kind"] = json!(target.kind);
        json
    });
    json!({
        "binaries": Streamed::new(inventory.binaries.iter().map(binary)),
        "targets": targets.collect::<Vec<_>>(),
        "totals": {
            "kernels": inventory.kernels.len(),
            "entries": inventory.kernels.iter().map(|k| k.entries.len()).sum::<usize>(),
            "code_bytes": inventory.code_bytes(),
            "duplicates": inventory.duplicates(),
        },
    })
}

fn binary(binary: &Binary) -> Value {
    let skipped = binary.skipped.iter().map(|image| {
        json!({
            "reason": image.reason.to_string(),
            "target": format!("sm_{}", image.sm),
            "stored_bytes": image.stored_bytes,
            "unit": image.unit.number,
            "member": image.unit.member.as_deref(),
        })
    });
    json!({
        "path": binary.path.to_string_lossy(),
        "file_bytes": binary.file_bytes,
        "has_device_code": binary.has_device_code(),
        "images": binary.images.len(),
        "skipped": Streamed::new(skipped),
    })
}

fn kernel<'a>(kernel: &'a Kernel, name: &'a str, usage: Option<&KernelUsage>) -> KernelJson<'a> {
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
        target: placed.image.target.architecture(),
        kind: placed.image.target.kind,
        resources: placed.entry.resources,
        code_bytes: placed.entry.code_bytes,
        binary: placed.binary.path.to_string_lossy(),
        unit: placed.image.unit.number,
        member: placed.image.unit.member.as_deref(),
    }
}

fn calls(launched: &Launched) -> Vec<Value> {
    let call = |(name, launches)| json!({"name": name, "launches": launches});
    launched.calls.iter().map(call).collect()
}

fn usage(usage: &Usage) -> Value {
    let not_found = usage.not_found.iter().map(|launched| {
        json!({
            "base_name": launched.name.base_name,
            "full_name": launched.name.full_name,
            "symbol": launched.name.symbol,
            "launches": launched.count(),
            "calls": calls(launched),
        })
    });
    json!({
        "gpus": Streamed::new(usage.gpus.iter().map(ToString::to_string)),
        "launched": usage.launched,
        "never_launched": usage.never_launched,
        "other_gpus": usage.other_gpus,
        "not_found": Streamed::new(not_found),
    })
}

fn family(family: &Family) -> Value {
    json!({
        "name": family.name,
        "code_bytes": family.code_bytes(),
        "specialisations": family.specialisations(),
    })
}

fn change(change: &Change, name: &str) -> Value {
    let targets = change.targets.iter().map(|each| {
        json!({
            "target": each.target.architecture(),
            "kind": each.target.kind,
            "old": each.old,
            "new": each.new,
        })
    });
    json!({
        "name": name,
        "full_name": change.new.name.full_name,
        "renamed_from": change.is_renamed().then_some(&change.old.name.full_name),
        "targets": Streamed::new(targets),
    })
}
