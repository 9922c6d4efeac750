//! The table of kernels, and the cells that several tables have.

use std::cmp::Reverse;
use std::io;

use itertools::Itertools;
use launchtrace_analysis::code::usage::Launched;
use launchtrace_cubin::{Placed, Resources, Sizes};
use launchtrace_model::Bounds;
use launchtrace_text::units::{bytes, bytes_or_zero, number};

use crate::render::{Column, Document, Table};
use crate::views::words;

/// The length of a list that has not been asked for in full.
pub const TOP_ROWS: usize = 20;
/// A launched kernel's name matters more than its resources, which `show` gives too.
const LAUNCHED_NAME_WIDTH: usize = 44;

pub struct KernelRow<'a> {
    pub name: &'a str,
    pub entries: &'a [Placed<'a>],
    pub launched: Option<&'a Launched>,
}

/// Writes `rows` under `heading`, or nothing if there are none.
pub fn write(document: &mut Document, heading: &str, rows: &[KernelRow]) -> io::Result<()> {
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
    let shown = document.layout.top(rows, TOP_ROWS);
    let table = Table::indented(columns).with_rows(shown.iter().map(cells));
    document.section(heading, &table)?;
    document.rest(rows.len(), shown.len())
}

fn cells(row: &KernelRow) -> Vec<String> {
    let range = |figure: fn(Resources) -> Option<u64>, show: fn(u64) -> String| {
        let values = (row.entries.iter()).filter_map(|placed| figure(placed.entry.resources));
        let ends = values.minmax().into_option();
        words::bounds(ends.map(|(min, max)| Bounds { min, max }), show)
    };
    let mut cells = vec![row.name.to_owned()];
    let targets = row.entries.iter().map(|placed| placed.image.target);
    match row.launched {
        Some(launched) => cells.extend([number(launched.count()), calls(launched)]),
        None => cells.push(abridge(targets, 3)),
    }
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

/// A phrase such as `2 KiB of machine code` for each kind of code that there is.
pub fn size_phrases(sizes: Sizes) -> Vec<String> {
    let kinds = [(sizes.sass_bytes, "machine code"), (sizes.ptx_bytes, "PTX")];
    let present = kinds.into_iter().filter(|&(size, _)| size > 0);
    (present.map(|(size, kind)| format!("{} of {kind}", bytes(size)))).collect()
}

/// Two figures as `32 → 40`, or one if it stayed.
pub fn old_and_new([old, new]: [Option<u64>; 2], show: fn(u64) -> String) -> String {
    if old == new {
        return old.map(show).unwrap_or_default();
    }
    let [old, new] = [old, new].map(|value| value.map_or("–".to_owned(), show));
    format!("{old} → {new}")
}

/// The call that launched a kernel most, and how many others did.
pub fn calls(launched: &Launched) -> String {
    let calls = (launched.calls.iter()).sorted_by_key(|&(_, &count)| Reverse(count));
    abridge(calls.map(|(name, _)| name), 1)
}

/// The first names and the number of the others, as in `a, b +3`. A repeated name counts once.
pub fn abridge(names: impl IntoIterator<Item = impl ToString>, limit: usize) -> String {
    let mut names = names.into_iter().map(|name| name.to_string()).dedup();
    let shown = names.by_ref().take(limit).join(", ");
    match names.count() {
        0 => shown,
        others => format!("{shown} +{others}"),
    }
}
