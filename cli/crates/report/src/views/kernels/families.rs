//! The table of templates and their largest specialisations.

use std::io;

use launchtrace_cubin::{Family, Inventory, Kernel, Sizes};
use launchtrace_text::units::number;
use rayon::prelude::*;

use super::listing::{size_columns, size_texts};
use crate::render::document::Layout;
use crate::render::{Cell, Column, Document, Table, style};

const TOP_FAMILIES: usize = 10;
const TOP_SPECIALISATIONS: usize = 5;

pub struct Families {
    table: Table,
    total: usize,
    shown: usize,
}

impl Families {
    pub fn new(layout: Layout, inventory: &Inventory) -> Self {
        let mut families = inventory.families();
        families.retain(|family| family.kernels.len() > 1);
        let [machine_code, ptx] = size_columns();
        let mut table = Table::indented([
            Column::left("template").flexible().code(),
            Column::right("specialisations"),
            machine_code,
            ptx,
        ]);
        let shown = layout.top(&families, TOP_FAMILIES);
        let names: Vec<_> = shown.par_iter().map(Family::specialisations).collect();
        for (family, names) in shown.iter().zip(names) {
            let members = layout.top(&family.kernels, TOP_SPECIALISATIONS);
            add_family(&mut table, family, members, &names);
        }
        Self {
            table,
            total: families.len(),
            shown: shown.len(),
        }
    }

    pub fn write(&self, document: &mut Document) -> io::Result<()> {
        document.section("Families", &self.table)?;
        document.rest(self.total, self.shown)
    }
}

fn add_family(table: &mut Table, family: &Family, members: &[&Kernel], names: &[String]) {
    let size = family.kernels.len();
    let sizes = Sizes::of(family.kernels.iter().flat_map(|kernel| &kernel.entries));
    let totals = [family.name.to_owned(), number(size as u64)];
    let totals = [totals, size_texts(sizes)].concat();
    table.row(totals.iter().map(|text| Cell::styled(text, style::HEADING)));
    for (kernel, name) in members.iter().zip(names) {
        let arguments = name.strip_prefix(&kernel.name.base_name);
        let arguments = arguments.filter(|rest| !rest.is_empty());
        let arguments = format!("  {}", arguments.unwrap_or(name));
        let sizes = size_texts(Sizes::of(&kernel.entries));
        table.row([[arguments, String::new()], sizes].concat());
    }
    if members.len() < size {
        let more = format!("  … and {} more", number((size - members.len()) as u64));
        table.row([Cell::styled(more, style::DIM)]);
    }
}
