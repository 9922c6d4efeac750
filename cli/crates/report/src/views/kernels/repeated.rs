//! Code that is there more than once: under one name, and under several.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;

use launchtrace_cubin::{Inventory, Kernel, Placed, Sizes, identical};
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::units::{bytes, count, number};

use super::listing::{self, TOP_ROWS, size_columns, size_phrases, size_texts};
use crate::render::{Column, Document, Table, style};

const TOP_GROUPS: usize = 10;
const TOP_MEMBERS: usize = 5;
const ARGUMENTS_WIDTH: usize = 36;

pub fn duplicates(
    document: &mut Document,
    inventory: &Inventory,
    names: &[String],
) -> io::Result<()> {
    let mut repeated: Vec<_> = (inventory.kernels.iter().zip(names))
        .map(|(kernel, name)| (kernel, name, kernel.duplicates()))
        .filter(|(_, _, duplicates)| duplicates.entries > 0)
        .collect();
    repeated.sort_by_key(|(_, _, duplicates)| Reverse(duplicates.wasted_bytes));
    let kernels = inventory.kernels.iter();
    let namesakes = kernels.filter(|kernel| kernel.variants() > 1).count();
    if repeated.is_empty() && namesakes == 0 {
        return Ok(());
    }

    let total = inventory.duplicates();
    let wasted = Sizes::of(inventory.kernels.iter().flat_map(Kernel::extra_entries));
    let entries = count(total.entries, "entry");
    let wasted = size_phrases(wasted).join(" and ");
    document.heading(&match total.entries {
        0 => "No duplicates".to_owned(),
        _ => format!("Duplicates: {entries}, wasting {wasted}"),
    })?;
    let [machine_code, ptx] = size_columns();
    let mut table = Table::indented([
        Column::left("kernel").flexible().code(),
        Column::right("extra entries"),
        machine_code,
        ptx,
        Column::left("compiled in").optional(),
    ]);
    let shown = document.layout.top(&repeated, TOP_ROWS);
    for &(kernel, name, duplicates) in shown {
        let [machine_code, ptx] = size_texts(Sizes::of(kernel.extra_entries()));
        let entries = number(duplicates.entries);
        let origins = origins(kernel, inventory);
        table.row([name.clone(), entries, machine_code, ptx, origins]);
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
    listing::abridge(origins.into_iter().map(|(_, name)| name), 2)
}

pub fn identical(
    document: &mut Document,
    inventory: &Inventory,
    names: &[String],
) -> io::Result<()> {
    let groups = identical::groups(inventory);
    if groups.is_empty() {
        return Ok(());
    }
    let mut table = Table::indented([
        Column::left("kernels").flexible().code(),
        Column::left("makes no difference").code(),
        Column::left("targets").optional(),
        Column::right("wasted"),
    ]);
    let shown = document.layout.top(&groups, TOP_GROUPS);
    for group in shown {
        let members = document.layout.top(&group.kernels, TOP_MEMBERS);
        let arguments = group.unused_arguments(inventory).unwrap_or_default();
        let mut totals = [
            listing::abridge(&group.targets, 3),
            bytes(group.waste.wasted_bytes),
        ];
        for (row, &kernel) in members.iter().enumerate() {
            let lead = if row == 0 { "" } else { "= " };
            let name = format!("{lead}{}", names[kernel]);
            let arguments = arguments.get(row).map_or("", String::as_str);
            let arguments =
                truncate_middle(arguments, document.layout.limit(ARGUMENTS_WIDTH)).into_owned();
            table.row([[name, arguments], std::mem::take(&mut totals)].concat());
        }
        if members.len() < group.kernels.len() {
            let more = number((group.kernels.len() - members.len()) as u64);
            table.row([format!("= … and {more} more")]);
        }
    }
    let total = identical::total(&groups);
    let entries = count(total.entries, "entry");
    let wasted = bytes(total.wasted_bytes);
    document.heading(&format!(
        "Identical machine code: {entries}, {wasted} wasted"
    ))?;
    document.table(&table)?;
    document.rest(groups.len(), shown.len())
}
