//! The table of kernels that both the contents and the difference use.

use std::io;

use launchtrace_cubin::usage::Launched;
use launchtrace_cubin::{Placed, Resources, Sizes};
use launchtrace_text::units::{bytes, bytes_or_zero, number};

use crate::render::{Column, Document, Table};

/// The length of a list that has not been asked for in full.
pub const TOP_ROWS: usize = 20;
/// A launched kernel's name matters more than its resources, which `show` gives too.
const LAUNCHED_NAME_WIDTH: usize = 44;

pub struct Row<'a> {
    pub name: &'a str,
    pub entries: &'a [Placed<'a>],
    pub launched: Option<&'a Launched>,
}

/// Writes `rows` under `heading`, or nothing if there are none.
pub fn write(document: &mut Document, heading: &str, rows: &[Row]) -> io::Result<()> {
    let Some(first) = rows.first() else {
        return Ok(());
    };
    let name = Column::left("kernel").code();
    let mut columns = if first.launched.is_some() {
        let calls = Column::left("calls").optional();
        vec![
            name.flexible_from(LAUNCHED_NAME_WIDTH),
            Column::right("launches"),
            calls,
        ]
    } else {
        vec![name.flexible(), Column::left("targets").optional()]
    };
    columns.extend(size_columns());
    columns.push(Column::right("regs"));
    columns.extend(["shared", "stack"].map(|heading| Column::right(heading).optional()));
    let mut table = Table::indented(columns);
    let shown = document.layout.top(rows, TOP_ROWS);
    for row in shown {
        table.row(cells(row));
    }
    document.section(heading, &table)?;
    document.rest(rows.len(), shown.len())
}

fn cells(row: &Row) -> Vec<String> {
    let range = |figure: fn(Resources) -> Option<u64>, show: fn(u64) -> String| {
        let values = row.entries.iter().filter_map(|p| figure(p.entry.resources));
        match (values.clone().min(), values.max()) {
            (Some(least), Some(most)) if least < most => format!("{}–{}", show(least), show(most)),
            (least, _) => least.map(show).unwrap_or_default(),
        }
    };
    let mut cells = match row.launched {
        Some(launched) => vec![
            row.name.to_owned(),
            number(launched.count()),
            calls(launched),
        ],
        None => vec![row.name.to_owned(), targets(row.entries)],
    };
    cells.extend(size_texts(Sizes::of(row.entries)));
    cells.extend([
        range(|needs| needs.registers.map(u64::from), number),
        range(|needs| needs.shared_bytes, bytes_or_zero),
        range(|needs| needs.stack_bytes.map(u64::from), bytes_or_zero),
    ]);
    cells
}

pub fn size_columns() -> [Column; 2] {
    ["machine code", "PTX"].map(Column::right)
}

/// The cells of the [`size_columns`], blank where there is no code of a kind.
pub fn size_texts(sizes: Sizes) -> [String; 2] {
    [sizes.sass_bytes, sizes.ptx_bytes]
        .map(|size| if size > 0 { bytes(size) } else { String::new() })
}

/// The call that launched it most, and how many others did.
pub fn calls(launched: &Launched) -> String {
    let mut calls: Vec<_> = launched.calls.iter().collect();
    calls.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let names: Vec<_> = calls.into_iter().map(|(name, _)| name.clone()).collect();
    abridge(&names, 1)
}

fn targets(entries: &[Placed]) -> String {
    let mut names: Vec<_> = entries.iter().map(|p| p.image.target.to_string()).collect();
    names.dedup();
    abridge(&names, 3)
}

/// `a, b +3`
pub fn abridge(names: &[String], limit: usize) -> String {
    match names.split_at_checked(limit) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} +{}", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
