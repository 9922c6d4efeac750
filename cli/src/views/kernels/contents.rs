//! What some binaries hold, as text or Markdown.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::document::{Document, table};
use super::families::Families;
use super::listing::{self, Row, TOP_ROWS};
use super::{Budgets, Report};
use crate::binary::usage::{Launched, Status, Usage};
use crate::binary::{Binary, Inventory, Kernel, Placed, SkipReason, Skipped};
use crate::render::units::{bytes, count, number};
use crate::render::{Column, style};
use crate::{names, parallel};

pub fn write(document: &mut Document, report: &Report) -> io::Result<()> {
    let inventory = report.inventory;
    // Each of these takes as long as its largest family does, so they run side by side.
    let (names, families) = parallel::join(
        || inventory.display_names(),
        || Families::new(document, inventory),
    );
    title(document, inventory)?;
    for warning in report.warnings {
        document.line(&format!("warning: {warning}"), style::WARNING)?;
    }
    binaries(document, inventory.binaries)?;
    targets(document, inventory)?;
    skipped(document, inventory.binaries)?;
    match report.usage {
        Some(usage) => launches(document, inventory, &names, usage)?,
        None => kernels(document, inventory, &names)?,
    }
    families.write(document)?;
    duplicates(document, inventory, &names)?;
    report.budgets.map_or(Ok(()), |all| budgets(document, all))
}

fn title(document: &mut Document, inventory: &Inventory) -> io::Result<()> {
    let subject = match inventory.binaries {
        [only] => only.path.display().to_string(),
        several => count(several.len() as u64, "binary"),
    };
    if !inventory.binaries.iter().any(Binary::has_device_code) {
        return document.title(&[subject, "no device code".to_owned()]);
    }
    let entries: usize = inventory.kernels.iter().map(|k| k.entries.len()).sum();
    document.title(&[
        subject,
        count(inventory.kernels.len() as u64, "kernel"),
        count(entries as u64, "entry"),
        format!("{} of code", bytes(inventory.code_bytes())),
    ])
}

fn binaries(document: &mut Document, binaries: &[Binary]) -> io::Result<()> {
    if binaries.len() < 2 {
        return Ok(());
    }
    let mut table = table([
        Column::left("binary").flexible().code(),
        Column::right("size"),
        Column::right("images"),
        Column::right("entries"),
    ]);
    let shown = document.top(binaries, TOP_ROWS);
    for binary in shown {
        let entries: usize = binary.images.iter().map(|image| image.entries.len()).sum();
        let entries = if binary.has_device_code() {
            number(entries as u64)
        } else {
            "no device code".to_owned()
        };
        let path = binary.path.display().to_string();
        let images = number(binary.images.len() as u64);
        table.row([path, bytes(binary.file_bytes), images, entries]);
    }
    document.heading("Binaries")?;
    document.table(&table)?;
    document.rest(binaries.len(), shown.len())
}

fn targets(document: &mut Document, inventory: &Inventory) -> io::Result<()> {
    let figures = ["images", "entries", "kernels", "code", "in file"].map(Column::right);
    let mut table = table([Column::left("target")].into_iter().chain(figures));
    for (target, summary) in inventory.targets() {
        table.row([
            target.to_string(),
            number(summary.images),
            number(summary.entries),
            number(summary.kernels),
            bytes(summary.code_bytes),
            bytes(summary.stored_bytes),
        ]);
    }
    if table.is_empty() {
        return Ok(());
    }
    document.heading("Targets")?;
    document.table(&table)
}

pub fn skipped(document: &mut Document, binaries: &[Binary]) -> io::Result<()> {
    for binary in binaries.iter().filter(|binary| !binary.skipped.is_empty()) {
        let mut by_reason: BTreeMap<SkipReason, Vec<&Skipped>> = BTreeMap::new();
        for image in &binary.skipped {
            by_reason.entry(image.reason).or_default().push(image);
        }
        document.heading(&format!("Not counted in {}", binary.path.display()))?;
        for (reason, images) in by_reason {
            let size = bytes(images.iter().map(|image| image.stored_bytes).sum());
            let mut units: Vec<_> = images.iter().map(|image| image.unit.to_string()).collect();
            units.dedup();
            let (images, units) = (
                count(images.len() as u64, "image"),
                listing::abridge(&units, 3),
            );
            let style = if reason.hides_kernels() {
                style::WARNING
            } else {
                style::DIM
            };
            document.line(&format!("{reason}: {images}, {size}, in {units}"), style)?;
        }
    }
    Ok(())
}

fn kernels(document: &mut Document, inventory: &Inventory, names: &[String]) -> io::Result<()> {
    let rows = inventory
        .kernels
        .iter()
        .zip(names)
        .map(|(kernel, name)| Row {
            name,
            entries: &kernel.entries,
            launched: None,
        });
    listing::write(document, "Kernels", &rows.collect::<Vec<_>>())
}

fn launches(
    document: &mut Document,
    inventory: &Inventory,
    names: &[String],
    usage: &Usage,
) -> io::Result<()> {
    let mut shares = table([
        Column::left(""),
        Column::right("kernels"),
        Column::right("code"),
    ]);
    for (label, share) in [
        ("launched", usage.launched),
        ("never launched", usage.never_launched),
        ("for other GPUs", usage.other_gpus),
    ] {
        shares.row([
            label.to_owned(),
            number(share.kernels),
            bytes(share.code_bytes),
        ]);
    }
    let gpus: Vec<_> = usage.gpus.iter().map(ToString::to_string).collect();
    let gpus = if gpus.is_empty() {
        "an unknown GPU".to_owned()
    } else {
        gpus.join(", ")
    };
    document.heading(&format!("As traced on {gpus}"))?;
    document.table(&shares)?;

    for (heading, status) in [
        ("Launched", Status::Launched),
        ("Never launched", Status::NeverLaunched),
        ("Only for other GPUs", Status::OtherGpus),
    ] {
        let kernels = inventory.kernels.iter().zip(names).zip(&usage.kernels);
        let mut rows: Vec<Row> = kernels
            .filter(|(_, usage)| usage.status() == status)
            .map(|((kernel, name), usage)| Row {
                name,
                entries: if usage.loadable.is_empty() {
                    &kernel.entries
                } else {
                    &usage.loadable
                },
                launched: usage.launched,
            })
            .collect();
        rows.sort_by_cached_key(|row| {
            Reverse((
                row.launched.map(Launched::count),
                crate::binary::code_bytes(row.entries),
            ))
        });
        listing::write(document, heading, &rows)?;
    }
    not_found(document, &usage.not_found)
}

fn not_found(document: &mut Document, launched: &[&Launched]) -> io::Result<()> {
    if launched.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = launched.iter().map(|kernel| &kernel.name).collect();
    let mut table = table([
        Column::left("kernel").flexible().code(),
        Column::right("launches"),
        Column::left("calls").optional(),
    ]);
    let shown = document.top(launched, TOP_ROWS);
    for (kernel, name) in shown.iter().zip(names::display_names(&names)) {
        table.row([name, number(kernel.count()), listing::calls(kernel)]);
    }
    document.heading("Launched, but in none of these binaries")?;
    document.table(&table)?;
    document.rest(launched.len(), shown.len())
}

fn duplicates(document: &mut Document, inventory: &Inventory, names: &[String]) -> io::Result<()> {
    let mut repeated: Vec<_> = (inventory.kernels.iter().zip(names))
        .map(|(kernel, name)| (kernel, name, kernel.duplicates()))
        .filter(|(_, _, duplicates)| duplicates.entries > 0)
        .collect();
    repeated.sort_by_key(|(_, _, duplicates)| Reverse(duplicates.wasted_bytes));
    let namesakes = inventory
        .kernels
        .iter()
        .filter(|k| k.variants() > 1)
        .count();
    if repeated.is_empty() && namesakes == 0 {
        return Ok(());
    }

    let total = inventory.duplicates();
    let (entries, wasted) = (count(total.entries, "entry"), bytes(total.wasted_bytes));
    document.heading(&match total.entries {
        0 => "No duplicates".to_owned(),
        _ => format!("Duplicates: {entries}, {wasted} wasted"),
    })?;
    let mut table = table([
        Column::left("kernel").flexible().code(),
        Column::right("extra entries"),
        Column::right("wasted"),
        Column::left("compiled in").optional(),
    ]);
    let shown = document.top(&repeated, TOP_ROWS);
    for &(kernel, name, duplicates) in shown {
        let (entries, wasted) = (number(duplicates.entries), bytes(duplicates.wasted_bytes));
        table.row([name.clone(), entries, wasted, origins(kernel, inventory)]);
    }
    if !table.is_empty() {
        document.table(&table)?;
    }
    document.rest(repeated.len(), shown.len())?;
    if namesakes > 0 {
        let names = count(namesakes as u64, "name");
        let note = format!("Not counted: {names} with different code in different units.");
        document.line(&note, style::DIM)?;
    }
    Ok(())
}

/// The translation units that hold copies of `kernel`.
fn origins(kernel: &Kernel, inventory: &Inventory) -> String {
    let origin = |placed: &Placed| {
        let unit = &placed.image.unit;
        let name = match placed.binary.path.file_name() {
            Some(file) if inventory.binaries.len() > 1 && unit.member.is_none() => {
                file.display().to_string()
            }
            _ => unit.to_string(),
        };
        (unit.number, name)
    };
    let origins: BTreeSet<_> = kernel.copies().map(origin).collect();
    let mut names: Vec<_> = origins.into_iter().map(|(_, name)| name).collect();
    names.dedup();
    listing::abridge(&names, 2)
}

fn budgets(document: &mut Document, budgets: Budgets) -> io::Result<()> {
    document.heading("Budgets")?;
    if budgets.failures.is_empty() {
        let kept = format!("{} kept", count(budgets.checked as u64, "budget"));
        return document.line(&kept, style::GOOD);
    }
    (budgets.failures.iter())
        .try_for_each(|failure| document.line(&format!("failed: {failure}"), style::BAD))
}
