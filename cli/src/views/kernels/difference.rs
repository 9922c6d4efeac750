//! How two builds differ, as text or Markdown.

use std::collections::BTreeSet;
use std::io;

use rustc_hash::FxHashMap;

use super::contents;
use super::document::{Document, table};
use super::listing::{self, Row, TOP_ROWS};
use crate::binary::diff::{Build, Change, Diff, TargetChange};
use crate::binary::{Inventory, TargetSummary};
use crate::render::Column;
use crate::render::units::{bytes, number};

pub fn write(document: &mut Document, diff: &Diff) -> io::Result<()> {
    let tally = |how_many: usize, what: &str| format!("{} {what}", number(how_many as u64));
    document.title(&[
        format!("{} → {}", subject(diff.old), subject(diff.new)),
        tally(diff.added.len(), "added"),
        tally(diff.removed.len(), "removed"),
        tally(diff.changed.len(), "changed"),
        tally(diff.unchanged as usize, "unchanged"),
    ])?;
    totals(document, diff)?;
    contents::skipped(document, diff.old.binaries)?;
    contents::skipped(document, diff.new.binaries)?;

    let names = diff.display_names();
    for (heading, kernels) in [("Added", &diff.added), ("Removed", &diff.removed)] {
        let rows = kernels.iter().map(|kernel| Row {
            name: &names[&kernel.name.signature()],
            entries: &kernel.entries,
            launched: None,
        });
        listing::write(document, heading, &rows.collect::<Vec<_>>())?;
    }
    changed(document, &diff.changed, &names)
}

fn subject(inventory: &Inventory) -> String {
    let names = inventory.binaries.iter().map(|binary| {
        let note = if binary.has_device_code() {
            ""
        } else {
            " (no device code)"
        };
        format!("{}{note}", binary.path.display())
    });
    names.collect::<Vec<_>>().join(", ")
}

fn totals(document: &mut Document, diff: &Diff) -> io::Result<()> {
    let figures = ["kernels", "code", "change"].map(Column::right);
    let mut table = table([Column::left("target")].into_iter().chain(figures));
    let mut row = |label: String, kernels: [u64; 2], code: [u64; 2]| {
        let (kernels, sizes) = (kernels.map(Some), code.map(Some));
        table.row([
            label,
            step(kernels, number),
            step(sizes, bytes),
            growth(code),
        ]);
    };
    let sides = [diff.old, diff.new];
    let targets = sides.map(Inventory::targets);
    for target in targets
        .iter()
        .flat_map(|side| side.keys())
        .collect::<BTreeSet<_>>()
    {
        let both = |figure: fn(&TargetSummary) -> u64| {
            (targets.each_ref()).map(|side| side.get(target).map_or(0, figure))
        };
        row(
            target.to_string(),
            both(|s| s.kernels),
            both(|s| s.code_bytes),
        );
    }
    let kernels = sides.map(|side| side.kernels.len() as u64);
    row("all".to_owned(), kernels, sides.map(Inventory::code_bytes));
    document.heading("Targets")?;
    document.table(&table)
}

fn changed(
    document: &mut Document,
    changes: &[Change],
    names: &FxHashMap<String, String>,
) -> io::Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let mut table = table([
        Column::left("kernel").flexible().code(),
        Column::left("target"),
        Column::right("code"),
        Column::right("regs"),
        Column::left("also"),
    ]);
    let shown = document.top(changes, TOP_ROWS);
    for change in shown {
        let [old, new] = [change.old, change.new].map(|kernel| &names[&kernel.name.signature()]);
        let mut label = new.clone();
        if change.is_renamed() {
            table.row([old, "", "", "", "renamed"]);
            label = format!("→ {new}");
        }
        if change.targets.is_empty() {
            table.row([&label]);
        }
        for target in &change.targets {
            let both = |figure| figures(target, figure);
            let code = both(|build| Some(build.code_bytes)).map(Option::unwrap_or_default);
            table.row([
                std::mem::take(&mut label),
                target.target.to_string(),
                growth(code),
                step(
                    both(|build| build.resources.registers.map(u64::from)),
                    number,
                ),
                other_changes(target),
            ]);
        }
    }
    document.heading("Changed")?;
    document.table(&table)?;
    document.rest(changes.len(), shown.len())
}

type Figure = fn(Build) -> Option<u64>;

fn figures(change: &TargetChange, figure: Figure) -> [Option<u64>; 2] {
    [change.old, change.new].map(|build| build.and_then(figure))
}

fn other_changes(change: &TargetChange) -> String {
    if change.old.is_none() {
        return "target added".to_owned();
    }
    if change.new.is_none() {
        return "target removed".to_owned();
    }
    let describe = |label: &str, figure: Figure, show: fn(u64) -> String| {
        let values = figures(change, figure);
        (values[0] != values[1]).then(|| format!("{label} {}", step(values, show)))
    };
    let changes = [
        describe("shared", |build| build.resources.shared_bytes, bytes),
        describe(
            "stack",
            |build| build.resources.stack_bytes.map(u64::from),
            bytes,
        ),
        describe("entries", |build| Some(build.entries), number),
    ];
    changes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// `32 → 40`, or one figure if it stayed.
fn step([old, new]: [Option<u64>; 2], show: fn(u64) -> String) -> String {
    if old == new {
        return old.map(show).unwrap_or_default();
    }
    let [old, new] = [old, new].map(|value| value.map_or("–".to_owned(), show));
    format!("{old} → {new}")
}

fn growth([old, new]: [u64; 2]) -> String {
    match new.cmp(&old) {
        std::cmp::Ordering::Equal => String::new(),
        std::cmp::Ordering::Greater => format!("+{}", bytes(new - old)),
        std::cmp::Ordering::Less => format!("-{}", bytes(old - new)),
    }
}
