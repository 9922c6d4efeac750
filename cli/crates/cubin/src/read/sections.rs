//! Finds the sections of an ELF file by name.

use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, ReadRef};

use super::error::{Fault, corrupt};

pub struct Sections<'d> {
    headers: &'d [SectionHeader64<Le>],
    names: &'d [u8],
}

impl<'d> Sections<'d> {
    pub fn read(header: &FileHeader64<Le>, data: impl ReadRef<'d>) -> Result<Self, Fault> {
        let headers = header.section_headers(Le, data)?;
        if headers.is_empty() {
            return Err(corrupt("it has no section headers"));
        }
        let names = headers
            .get(header.shstrndx(Le, data)? as usize)
            .ok_or_else(|| corrupt("it has no section names"))?
            .data(Le, data)?;
        Ok(Sections { headers, names })
    }

    /// Each section, with the names from its own onwards. No name is read to its end, which could
    /// make the work quadratic in the file's size.
    pub fn iter(&self) -> impl Iterator<Item = (&'d SectionHeader64<Le>, &'d [u8])> {
        self.headers.iter().map(|section| {
            let onwards = self.names.get(section.sh_name(Le) as usize..);
            (section, onwards.unwrap_or_default())
        })
    }

    /// The first section whose name begins with `start`. A final zero byte asks for a whole name.
    pub fn find(&self, start: &[u8]) -> Option<&'d SectionHeader64<Le>> {
        (self.iter()).find_map(|(section, name)| name.starts_with(start).then_some(section))
    }
}
