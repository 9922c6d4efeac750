//! What some binaries hold, as text or Markdown.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use launchtrace_cubin::usage::{Launched, Status, Usage};
use launchtrace_cubin::{Binary, Inventory, Sizes, SkipReason, Skipped};
use launchtrace_names as names;
use launchtrace_text::units::{bytes, count, number};

use super::families::Families;
use super::listing::{self, Row, TOP_ROWS, size_columns, size_texts};
use super::{Budgets, Report, repeated};
use crate::render::{Column, Document, Table, style};

pub fn write(document: &mut Document, report: &Report) -> io::Result<()> {
    let inventory = report.inventory;
    // Each of these takes as long as its largest family does, so they run side by side.
    let layout = document.layout;
    let (names, families) = rayon::join(
        || inventory.display_names(),
        || Families::new(layout, inventory),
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
    repeated::duplicates(document, inventory, &names)?;
    repeated::identical(document, inventory, &names)?;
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
    let mut parts = vec![
        subject,
        count(inventory.kernels.len() as u64, "kernel"),
        count(inventory.entries(), "entry"),
    ];
    parts.extend(size_phrases(inventory.sizes()));
    document.title(&parts)
}

/// `2 KiB of machine code` and `3 KiB of PTX`, as far as there is any.
pub fn size_phrases(sizes: Sizes) -> Vec<String> {
    let kinds = [(sizes.sass_bytes, "machine code"), (sizes.ptx_bytes, "PTX")];
    let present = kinds.into_iter().filter(|&(size, _)| size > 0);
    (present.map(|(size, kind)| format!("{} of {kind}", bytes(size)))).collect()
}

fn binaries(document: &mut Document, binaries: &[Binary]) -> io::Result<()> {
    if binaries.len() < 2 {
        return Ok(());
    }
    let mut table = Table::indented([
        Column::left("binary").flexible().code(),
        Column::right("size"),
        Column::right("images"),
        Column::right("entries"),
    ]);
    let shown = document.layout.top(binaries, TOP_ROWS);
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
    document.section("Binaries", &table)?;
    document.rest(binaries.len(), shown.len())
}

fn targets(document: &mut Document, inventory: &Inventory) -> io::Result<()> {
    let figures = ["images", "entries", "kernels", "code", "in file"].map(Column::right);
    let mut table = Table::indented([Column::left("target")].into_iter().chain(figures));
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
    document.section("Targets", &table)?;
    let images = inventory.binaries.iter().flat_map(|binary| &binary.images);
    match images.filter(|image| image.in_data).count() as u64 {
        0 => Ok(()),
        in_data => {
            let note = format!("With {} kept in data sections.", count(in_data, "image"));
            document.line(&note, style::DIM)
        }
    }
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
            let style = if reason != SkipReason::AlreadyLinked {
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
    let columns = [Column::left(""), Column::right("kernels")];
    let mut shares = Table::indented(columns.into_iter().chain(size_columns()));
    let loadable = |status| {
        let kernels = usage.kernels.iter().filter(|each| each.status() == status);
        Sizes::of(kernels.flat_map(|each| &each.loadable))
    };
    let (launched, never) = (loadable(Status::Launched), loadable(Status::NeverLaunched));
    let other = inventory.sizes() - launched - never;
    for (label, share, sizes) in [
        ("launched", usage.launched, launched),
        ("never launched", usage.never_launched, never),
        ("for other GPUs", usage.other_gpus, other),
    ] {
        shares.row([[label.to_owned(), number(share.kernels)], size_texts(sizes)].concat());
    }
    let gpus: Vec<_> = usage.gpus.iter().map(ToString::to_string).collect();
    let gpus = if gpus.is_empty() {
        "an unknown GPU".to_owned()
    } else {
        gpus.join(", ")
    };
    document.section(&format!("As traced on {gpus}"), &shares)?;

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
                launchtrace_cubin::code_bytes(row.entries),
            ))
        });
        listing::write(document, heading, &rows)?;
    }
    not_found(document, &usage.not_found)
}

fn not_found(document: &mut Document, launched: &[&Launched]) -> io::Result<()> {
    let names: Vec<_> = launched.iter().map(|kernel| &kernel.name).collect();
    let mut table = Table::indented([
        Column::left("kernel").flexible().code(),
        Column::right("launches"),
        Column::left("calls").optional(),
    ]);
    let shown = document.layout.top(launched, TOP_ROWS);
    for (kernel, name) in shown.iter().zip(names::report_names(&names)) {
        table.row([name, number(kernel.count()), listing::calls(kernel)]);
    }
    document.section("Launched, but in none of these binaries", &table)?;
    document.rest(launched.len(), shown.len())
}

pub fn budgets(document: &mut Document, budgets: Budgets) -> io::Result<()> {
    document.heading("Budgets")?;
    if budgets.failures.is_empty() {
        let kept = format!("{} kept", count(budgets.checked as u64, "budget"));
        return document.line(&kept, style::GOOD);
    }
    (budgets.failures.iter())
        .try_for_each(|failure| document.line(&format!("failed: {failure}"), style::BAD))
}
