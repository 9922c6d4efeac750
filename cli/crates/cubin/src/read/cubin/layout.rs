//! What each section of a cubin is for, and the relocations that apply to it.

use object::LittleEndian as Le;
use object::elf::{FileHeader64, Rela64, SHF_EXECINSTR, SHT_REL, SHT_RELA, SectionHeader64};
use object::read::elf::SectionHeader;
use rustc_hash::FxHashMap;

use crate::read::error::{Fault, corrupt};
use crate::read::sections::Sections;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Code,
    /// A constant bank, with its number.
    Bank(u64),
    InitialisedGlobals,
    ZeroedGlobals,
    Shared,
    /// The attributes of one function.
    Attributes,
    Other,
}

pub struct Section<'d> {
    pub header: &'d SectionHeader64<Le>,
    pub purpose: Purpose,
    /// The section's relocations, in order of offset.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    pub addend: i64,
}

pub struct Layout<'d> {
    data: &'d [u8],
    sections: Vec<Section<'d>>,
    /// The sections that belong to a code section, by its index.
    companions: FxHashMap<usize, Vec<usize>>,
    /// The sections of the banks that all functions share, by bank.
    pub shared_banks: FxHashMap<u64, usize>,
}

impl<'d> Layout<'d> {
    pub fn read(header: &FileHeader64<Le>, data: &'d [u8]) -> Result<Self, Fault> {
        let named = Sections::read(header, data)?;
        let section = |(header, name)| Section {
            header,
            purpose: purpose(header, name),
            relocations: Vec::new(),
        };
        let mut layout = Self {
            data,
            sections: named.iter().map(section).collect(),
            companions: FxHashMap::default(),
            shared_banks: FxHashMap::default(),
        };
        let mut unclaimed = data.len() as u64;
        for index in 0..layout.sections.len() {
            let Section {
                header, purpose, ..
            } = layout.sections[index];
            let owner = header.sh_info(Le) as usize;
            match purpose {
                Purpose::Bank(bank) if owner == 0 => drop(layout.shared_banks.insert(bank, index)),
                Purpose::Bank(_) | Purpose::Shared | Purpose::Attributes => {
                    layout.companions.entry(owner).or_default().push(index);
                }
                _ if [SHT_REL, SHT_RELA].contains(&header.sh_type(Le)) => {
                    unclaimed = (unclaimed.checked_sub(header.sh_size(Le)))
                        .ok_or_else(|| corrupt("its relocations overlap"))?;
                    layout.add_relocations(header, owner)?;
                }
                _ => {}
            }
        }
        for section in &mut layout.sections {
            (section.relocations).sort_by_key(|entry| (entry.offset, entry.kind));
        }
        Ok(layout)
    }

    fn add_relocations(&mut self, header: &SectionHeader64<Le>, to: usize) -> Result<(), Fault> {
        let target = self.sections.get_mut(to);
        let Some(target) = target.filter(|target| target.purpose != Purpose::Other) else {
            return Ok(());
        };
        let plain = (header.rel(Le, self.data)?).map_or(&[][..], |(entries, _)| entries);
        let with_addends = (header.rela(Le, self.data)?).map_or(&[][..], |(entries, _)| entries);
        let entries = (plain.iter().cloned().map(Rela64::from)).chain(with_addends.iter().copied());
        target.relocations.extend(entries.map(|entry| Relocation {
            offset: entry.r_offset.get(Le),
            kind: entry.r_type(Le, false),
            symbol: entry.r_sym(Le, false) as usize,
            addend: entry.r_addend.get(Le),
        }));
        Ok(())
    }

    pub fn section(&self, index: usize) -> Result<&Section<'d>, Fault> {
        (self.sections.get(index)).ok_or_else(|| corrupt("a symbol is in no section"))
    }

    pub fn companions(&self, code_section: usize) -> impl Iterator<Item = &Section<'d>> {
        let indices = self.companions.get(&code_section).into_iter().flatten();
        indices.map(|&index| &self.sections[index])
    }

    /// Before the device link, sections with no contents are not marked as such, and so their
    /// purpose has to decide.
    pub fn contents(&self, section: &Section) -> Result<&'d [u8], Fault> {
        match section.purpose {
            Purpose::ZeroedGlobals | Purpose::Shared | Purpose::Other => Ok(&[]),
            _ => Ok(section.header.data(Le, self.data)?),
        }
    }
}

impl Section<'_> {
    pub fn relocations_in(&self, start: u64, end: u64) -> &[Relocation] {
        let from = |offset| (self.relocations).partition_point(|entry| entry.offset < offset);
        &self.relocations[from(start)..from(end.max(start))]
    }
}

/// `name` runs on past the section's own name.
fn purpose(header: &SectionHeader64<Le>, name: &[u8]) -> Purpose {
    if header.sh_flags(Le) & u64::from(SHF_EXECINSTR) != 0 {
        return Purpose::Code;
    }
    if let Some(rest) = name.strip_prefix(b".nv.constant") {
        let digits = rest.iter().take(2).take_while(|byte| byte.is_ascii_digit());
        return Purpose::Bank(digits.fold(0, |bank, digit| bank * 10 + u64::from(digit - b'0')));
    }
    let starts: [(&[u8], Purpose); 4] = [
        (b".nv.global.init", Purpose::InitialisedGlobals),
        (b".nv.global", Purpose::ZeroedGlobals),
        (b".nv.shared.", Purpose::Shared),
        (b".nv.info.", Purpose::Attributes),
    ];
    let found = starts.iter().find(|(start, _)| name.starts_with(start));
    found.map_or(Purpose::Other, |&(_, purpose)| purpose)
}
