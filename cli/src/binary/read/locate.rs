//! Finds the images in a file of any supported type, reading headers only.

use std::fs::File;
use std::sync::Arc;

use object::elf::{ELFCLASS64, ELFDATA2LSB, ELFMAG, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, ReadCache, archive};

use super::sections::Sections;
use super::{Fault, Located, Packing, Span, corrupt, cubin, fatbin, little_endian, ptx};
use crate::binary::{CodeKind, SkipReason, Skipped, Unit};

const LINKED_SECTION: &[u8] = b".nv_fatbin\0";
const RELOCATABLE_SECTION: &[u8] = b"__nv_relfatbin\0";

#[derive(Default)]
pub struct Found {
    pub images: Vec<Located>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Copy)]
enum FileType {
    Archive,
    ThinArchive,
    HostElf,
    Fatbin,
    Bare(CodeKind),
}

struct Locator<'a> {
    file: &'a File,
    found: Found,
    units: usize,
    member: Option<Arc<str>>,
}

pub fn locate(file: &File, length: u64) -> Result<Found, Fault> {
    let whole = Span { offset: 0, length };
    let mut locator = Locator {
        file,
        found: Found::default(),
        units: 0,
        member: None,
    };
    match file_type(file, whole)?.ok_or(Fault::Unrecognised)? {
        FileType::Archive => locator.archive(whole)?,
        FileType::ThinArchive => return Err(Fault::ThinArchive),
        other => locator.object(whole, other)?,
    }
    Ok(locator.found)
}

fn file_type(file: &File, span: Span) -> Result<Option<FileType>, Fault> {
    let head: [u8; 4096] = span.head(file)?;
    let is_elf = head.starts_with(&ELFMAG) && head[4..6] == [ELFCLASS64, ELFDATA2LSB];
    let is_cubin = is_elf && little_endian(&head[18..20]) == u64::from(cubin::MACHINE);
    let candidates = [
        (is_cubin, FileType::Bare(CodeKind::Sass)),
        (is_elf, FileType::HostElf),
        (head.starts_with(&archive::MAGIC), FileType::Archive),
        (
            head.starts_with(&archive::THIN_MAGIC),
            FileType::ThinArchive,
        ),
        (head.starts_with(&fatbin::MAGIC), FileType::Fatbin),
        (ptx::is_start(&head), FileType::Bare(CodeKind::Ptx)),
    ];
    let mut matching = candidates.into_iter().filter(|(matches, _)| *matches);
    Ok(matching.next().map(|(_, file_type)| file_type))
}

impl Locator<'_> {
    fn archive(&mut self, whole: Span) -> Result<(), Fault> {
        let cache = ReadCache::new(self.file);
        let archive = ArchiveFile::parse(&cache)?;
        // An archive that is cut between two members shows it only in its index.
        for symbol in archive.symbols()?.into_iter().flatten() {
            if symbol?.offset().0 >= whole.length {
                return Err(corrupt(
                    "the archive's index names a member past the end of the file",
                ));
            }
        }
        for member in archive.members() {
            let member = member?;
            let (offset, length) = member.file_range();
            let span = whole
                .part(offset, length)
                .ok_or_else(|| corrupt("an archive member runs past the end of the file"))?;
            self.member = Some(String::from_utf8_lossy(member.name()).into());
            // Archives may hold anything beside objects, as they may for a linker.
            if let Some(file_type) = file_type(self.file, span)? {
                self.object(span, file_type)?;
            }
        }
        Ok(())
    }

    fn object(&mut self, span: Span, file_type: FileType) -> Result<(), Fault> {
        match file_type {
            FileType::HostElf => self.host_elf(span),
            FileType::Fatbin => self.fatbins(span, false),
            FileType::Bare(kind) => {
                let unit = self.next_unit();
                self.found.images.push(Located {
                    unit,
                    kind,
                    target: None,
                    span,
                    packing: Packing::None,
                    plain_bytes: span.length,
                });
                Ok(())
            }
            FileType::Archive | FileType::ThinArchive => {
                Err(corrupt("an archive holds another archive"))
            }
        }
    }

    fn host_elf(&mut self, span: Span) -> Result<(), Fault> {
        let [linked, relocatable] = fatbin_sections(self.file, span)?;
        let before = self.found.images.len();
        for section in linked {
            self.fatbins(section, false)?;
        }
        // With no linked image, the driver links the relocatable ones when it loads the program.
        let already_linked = self.found.images.len() > before;
        for section in relocatable {
            self.fatbins(section, already_linked)?;
        }
        Ok(())
    }

    fn fatbins(&mut self, mut rest: Span, already_linked: bool) -> Result<(), Fault> {
        while let Some(headers) = fatbin::next(self.file, &mut rest)? {
            let unit = self.next_unit();
            for header in headers {
                let image = if already_linked {
                    Err(SkipReason::AlreadyLinked)
                } else {
                    header.image(&unit)
                };
                match image {
                    Ok(image) => self.found.images.push(image),
                    Err(reason) => self.found.skipped.push(header.skipped(&unit, reason)),
                }
            }
        }
        Ok(())
    }

    fn next_unit(&mut self) -> Unit {
        self.units += 1;
        Unit {
            number: self.units,
            member: self.member.clone(),
        }
    }
}

/// The sections of a host ELF file that hold linked and relocatable device code.
fn fatbin_sections(file: &File, span: Span) -> Result<[Vec<Span>; 2], Fault> {
    let cache = ReadCache::new(file);
    let data = cache.range(span.offset, span.length);
    let header = FileHeader64::<LittleEndian>::parse(data)?;
    let sections = Sections::read(header, data)?;

    let mut found = [Vec::new(), Vec::new()];
    let mut unclaimed = span.length;
    for (name, found) in [LINKED_SECTION, RELOCATABLE_SECTION].iter().zip(&mut found) {
        let named = sections.starting_with(name);
        for (offset, length) in named.filter_map(|section| section.file_range(LittleEndian)) {
            let part = span.part(offset, length).filter(|_| length <= unclaimed);
            found.push(part.ok_or_else(|| corrupt("a fatbin section does not fit the file"))?);
            unclaimed -= length;
        }
    }
    Ok(found)
}
