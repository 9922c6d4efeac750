//! A row for each binary.

use std::collections::BTreeSet;
use std::io::{self, Write};

use launchtrace_analysis::code::budget::Breaches;
use launchtrace_cubin::{Binary, Compiler, Inventory, Sizes};
use launchtrace_text::cut::truncate_middle;
use launchtrace_text::units::{count, number};

use super::listing::{size_columns, size_phrases, size_texts};
use super::{contents_json, sections};
use crate::render::document::Layout;
use crate::render::{Cell, Column, Document, Table, style};

const TOP_COMPILERS: usize = 4;
const FLAGS_WIDTH: usize = 52;

/// Each of `inventories` is of one binary.
pub fn write(
    out: &mut dyn Write,
    inventories: &[Inventory],
    budgets: Option<&Breaches>,
    layout: Layout,
) -> io::Result<()> {
    let json = || contents_json::each(inventories, budgets);
    crate::views::report(out, layout, json, |document| {
        let kernels = inventories.iter().flat_map(|inventory| &inventory.kernels);
        let entries = kernels.flat_map(|kernel| &kernel.entries);
        let mut title = vec![count(inventories.len() as u64, "binary")];
        title.extend(size_phrases(Sizes::of(entries)));
        document.title(&title)?;
        sizes(document, inventories)?;
        compilers(document, inventories)?;
        for inventory in inventories {
            sections::skipped(document, inventory.binaries)?;
        }
        sections::budgets(document, budgets)
    })
}

fn sizes(document: &mut Document, inventories: &[Inventory]) -> io::Result<()> {
    let mut columns = vec![
        Column::left("binary").flexible().code(),
        Column::left("target"),
    ];
    columns.extend(["kernels", "entries"].map(Column::right));
    columns.extend(size_columns());
    let mut table = Table::indented(columns);
    for inventory in inventories {
        let binary = &inventory.binaries[0];
        let path = binary.path.display().to_string();
        if !binary.has_device_code() {
            table.row([path, "no device code".to_owned()]);
            continue;
        }
        let counts = [inventory.kernels.len() as u64, inventory.entries()].map(number);
        let row = [
            [path, "all".to_owned()],
            counts,
            size_texts(inventory.sizes()),
        ];
        let cells = row.into_iter().flatten();
        table.row(cells.map(|text| Cell::styled(text, style::HEADING)));
        for (target, summary) in inventory.targets() {
            let counts = [summary.kernels, summary.entries].map(number);
            let sizes = size_texts(Sizes::only(target.kind, summary.code_bytes));
            table.row([[String::new(), target.to_string()], counts, sizes].concat());
        }
    }
    document.section("Binaries", &table)
}

fn compilers(document: &mut Document, inventories: &[Inventory]) -> io::Result<()> {
    let mut table = Table::indented([
        Column::left("binary").flexible().code(),
        Column::left("compiler"),
        Column::left("flags").code(),
    ]);
    for binary in inventories.iter().flat_map(|inventory| inventory.binaries) {
        let all = Vec::from_iter(across_targets(binary));
        let shown = document.layout.top(&all, TOP_COMPILERS);
        let mut label = binary.path.display().to_string();
        for Compiler {
            tool,
            version,
            flags,
        } in shown
        {
            let flags = truncate_middle(flags, document.layout.limit(FLAGS_WIDTH));
            let compiler = format!("{tool} {version}");
            table.row([std::mem::take(&mut label), compiler, flags.into_owned()]);
        }
        if shown.len() < all.len() {
            let more = format!("… and {} more", number((all.len() - shown.len()) as u64));
            table.row([Cell::from(""), Cell::styled(more, style::DIM)]);
        }
    }
    document.section("Compilers", &table)
}

/// The compilers of a binary, machine code's first, without the flags that name targets and paths.
fn across_targets(binary: &Binary) -> impl Iterator<Item = Compiler> {
    let mut compilers = BTreeSet::new();
    for image in &binary.images {
        for compiler in &image.compilers {
            let mut words = compiler.flags.split_whitespace();
            let mut kept = Vec::new();
            while let Some(word) = words.next() {
                match word {
                    "-arch" | "-m" | "-cpu-arch" | "-L" => drop(words.next()),
                    _ => kept.push(word),
                }
            }
            let flags = kept.join(" ");
            let compiler = Compiler {
                flags,
                ..compiler.clone()
            };
            compilers.insert((image.target.kind, compiler));
        }
    }
    compilers.into_iter().map(|(_, compiler)| compiler)
}
