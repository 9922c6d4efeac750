//! What some binaries hold, reported as one program.

use std::cmp::Reverse;
use std::io::{self, Write};

use itertools::Itertools;
use launchtrace_analysis::code::budget::Breaches;
use launchtrace_analysis::code::usage::{Launched, Status, Usage};
use launchtrace_analysis::gate::Doubt;
use launchtrace_cubin::{Binary, Inventory, Sizes, code_bytes};
use launchtrace_names as names;
use launchtrace_text::units::{bytes, count, number};

use super::families::Families;
use super::listing::{self, KernelRow, TOP_ROWS, size_columns, size_phrases, size_texts};
use super::{contents_json, repeated, sections};
use crate::render::document::Layout;
use crate::render::{Column, Document, Table, style};
use crate::views::check::remarks;

/// `usage` and `doubts` come from traces, and `budgets` from a rules file.
pub fn write(
    out: &mut dyn Write,
    inventory: &Inventory,
    usage: Option<&Usage>,
    doubts: &[Doubt],
    budgets: Option<&Breaches>,
    layout: Layout,
) -> io::Result<()> {
    let warnings = &Vec::from_iter(doubts.iter().map(remarks::doubt));
    let json = || contents_json::together(inventory, usage, warnings, budgets);
    crate::views::report(out, layout, json, |document| {
        // Naming takes as long as the largest family does, so both kinds run side by side.
        let (names, families) = rayon::join(
            || inventory.display_names(),
            || Families::new(layout, inventory),
        );
        title(document, inventory)?;
        for warning in warnings {
            document.line(&format!("warning: {warning}"), style::WARNING)?;
        }
        binaries(document, inventory.binaries)?;
        targets(document, inventory)?;
        sections::skipped(document, inventory.binaries)?;
        match usage {
            Some(usage) => launches(document, inventory, &names, usage)?,
            None => kernels(document, inventory, &names)?,
        }
        families.write(document)?;
        repeated::duplicates(document, inventory, &names)?;
        repeated::identical(document, inventory, &names)?;
        sections::budgets(document, budgets)
    })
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

fn kernels(document: &mut Document, inventory: &Inventory, names: &[String]) -> io::Result<()> {
    let kernels = inventory.kernels.iter().zip(names);
    let rows = kernels.map(|(kernel, name)| KernelRow {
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
        let kernels = usage
            .kernels
            .iter()
            .filter(|kernel| kernel.status() == status);
        Sizes::of(kernels.flat_map(|kernel| &kernel.loadable))
    };
    let [launched, never] = [Status::Launched, Status::NeverLaunched].map(loadable);
    let other = inventory.sizes() - launched - never;
    for (label, share, sizes) in [
        ("launched", usage.launched, launched),
        ("never launched", usage.never_launched, never),
        ("for other GPUs", usage.other_gpus, other),
    ] {
        shares.row([[label.to_owned(), number(share.kernels)], size_texts(sizes)].concat());
    }
    let gpus = match usage.gpus.is_empty() {
        true => "an unknown GPU".to_owned(),
        false => usage.gpus.iter().join(", "),
    };
    document.section(&format!("As traced on {gpus}"), &shares)?;

    for (heading, status) in [
        ("Launched", Status::Launched),
        ("Never launched", Status::NeverLaunched),
        ("Only for other GPUs", Status::OtherGpus),
    ] {
        let kernels = inventory.kernels.iter().zip(names).zip(&usage.kernels);
        let mut rows: Vec<KernelRow> = kernels
            .filter(|(_, usage)| usage.status() == status)
            .map(|((kernel, name), usage)| KernelRow {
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
            Reverse((row.launched.map(Launched::count), code_bytes(row.entries)))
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
