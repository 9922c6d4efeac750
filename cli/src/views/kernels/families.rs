//! The table of templates and their largest specialisations.

use std::io;

use super::document::{Document, table};
use crate::binary::{Family, Inventory, Kernel};
use crate::parallel;
use crate::render::units::{bytes, number};
use crate::render::{Cell, Column, Table, style};

const TOP_FAMILIES: usize = 10;
const TOP_SPECIALISATIONS: usize = 5;

pub struct Families {
    table: Table,
    total: usize,
    shown: usize,
}

impl Families {
    pub fn new(document: &Document, inventory: &Inventory) -> Self {
        let mut families = inventory.families();
        families.retain(|family| family.kernels.len() > 1);
        let mut table = table([
            Column::left("template").flexible().code(),
            Column::right("specialisations"),
            Column::right("code"),
        ]);
        let shown = document.top(&families, TOP_FAMILIES);
        let names = parallel::map(shown, Family::specialisations);
        for (family, names) in shown.iter().zip(names) {
            let members = document.top(&family.kernels, TOP_SPECIALISATIONS);
            add_family(&mut table, family, members, &names);
        }
        Self {
            table,
            total: families.len(),
            shown: shown.len(),
        }
    }

    pub fn write(&self, document: &mut Document) -> io::Result<()> {
        if self.total == 0 {
            return Ok(());
        }
        document.heading("Families")?;
        document.table(&self.table)?;
        document.rest(self.total, self.shown)
    }
}

fn add_family(table: &mut Table, family: &Family, members: &[&Kernel], names: &[String]) {
    let size = family.kernels.len();
    let totals = [
        family.name.to_owned(),
        number(size as u64),
        bytes(family.code_bytes()),
    ];
    table.row(totals.map(|text| Cell::styled(text, style::HEADING)));
    for (kernel, name) in members.iter().zip(names) {
        let arguments = name
            .strip_prefix(&kernel.name.base_name)
            .filter(|a| !a.is_empty());
        let arguments = format!("  {}", arguments.unwrap_or(name));
        table.row([arguments, String::new(), bytes(kernel.code_bytes())]);
    }
    if members.len() < size {
        let more = format!("  … and {} more", number((size - members.len()) as u64));
        table.row([Cell::styled(more, style::DIM)]);
    }
}
