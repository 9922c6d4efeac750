//! Finds the images in a file of any supported type, without unpacking any.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use object::elf::{
    ELFCLASS64, ELFDATA2LSB, ELFMAG, FileHeader64, SHF_ALLOC, SHF_EXECINSTR, SHT_PROGBITS,
};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, ReadCache, archive};

use super::embedded::{self, Embedded};
use super::error::{Fault, corrupt};
use super::fatbin::ImageHeader;
use super::located::Located;
use super::sections::Sections;
use super::{cubin, fatbin, ptx};
use crate::binary::{SkipReason, Skipped, Unit};
use crate::span::{Span, little_endian};
use crate::target::CodeKind;

const LINKED_SECTION: &[u8] = b".nv_fatbin\0";
const RELOCATABLE_SECTION: &[u8] = b"__nv_relfatbin\0";

#[derive(Default)]
pub struct Found {
    pub images: Vec<Located>,
    pub skipped: Vec<Skipped>,
    pub host_compilers: BTreeSet<String>,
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
    let whole = Span::of(length);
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
    Ok(Some(match head {
        _ if is_cubin => FileType::Bare(CodeKind::Sass),
        _ if is_elf => FileType::HostElf,
        _ if head.starts_with(&archive::MAGIC) => FileType::Archive,
        _ if head.starts_with(&archive::THIN_MAGIC) => FileType::ThinArchive,
        _ if head.starts_with(&fatbin::MAGIC) => FileType::Fatbin,
        _ if ptx::is_start(&head) => FileType::Bare(CodeKind::Ptx),
        _ => return Ok(None),
    }))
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
                self.found.images.push(Located::bare(unit, kind, span));
                Ok(())
            }
            FileType::Archive | FileType::ThinArchive => {
                Err(corrupt("an archive holds another archive"))
            }
        }
    }

    fn host_elf(&mut self, span: Span) -> Result<(), Fault> {
        let sections = HostSections::find(self.file, span)?;
        for comments in sections.comments {
            let comments: [u8; 1024] = comments.head(self.file)?;
            let comments = String::from_utf8_lossy(&comments);
            (self.found.host_compilers).extend(comments.split('\0').filter_map(host_compiler));
        }
        let before = self.found.images.len();
        for section in sections.linked {
            self.fatbins(section, false)?;
        }
        // With no linked image, the driver links the relocatable ones when it loads the program.
        let already_linked = self.found.images.len() > before;
        for section in sections.relocatable {
            self.fatbins(section, already_linked)?;
        }
        let before = self.found.images.len();
        for section in sections.data {
            for embedded in embedded::search(self.file, section)? {
                match embedded {
                    Embedded::Fatbin(headers) => self.unit(&headers, false)?,
                    Embedded::Cubin(span) => self.object(span, FileType::Bare(CodeKind::Sass))?,
                }
            }
        }
        for image in &mut self.found.images[before..] {
            image.in_data = true;
        }
        Ok(())
    }

    fn fatbins(&mut self, mut rest: Span, already_linked: bool) -> Result<(), Fault> {
        while let Some(headers) = fatbin::next(self.file, &mut rest)? {
            self.unit(&headers, already_linked)?;
        }
        Ok(())
    }

    fn unit(&mut self, headers: &[ImageHeader], already_linked: bool) -> Result<(), Fault> {
        let unit = self.next_unit();
        let linked_up_to = headers.iter().filter_map(ImageHeader::linkable_sm).max();
        for header in headers {
            // PTX for a later GPU than the link was for is left for the driver to link.
            let image = if already_linked && Some(header.sm()) <= linked_up_to {
                Err(SkipReason::AlreadyLinked)
            } else {
                header.locate(self.file, &unit)?
            };
            match image {
                Ok(image) => self.found.images.push(image),
                Err(reason) => self
                    .found
                    .skipped
                    .push(header.skipped(self.file, &unit, reason)?),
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

/// `GCC 12.2.0` for `GCC: (Debian 12.2.0-14) 12.2.0`, and `clang 17.0.6` for `Ubuntu clang version 17.0.6`.
fn host_compiler(comment: &str) -> Option<String> {
    let gcc = comment
        .strip_prefix("GCC: ")
        .and_then(|rest| Some(("GCC", rest.split_once(") ")?.1)));
    let (name, rest) = gcc.or_else(|| Some(("clang", comment.split_once("clang version ")?.1)))?;
    Some(format!("{name} {}", rest.split(' ').next()?))
}

/// The sections of a host ELF file that can hold device code, or name its compilers.
#[derive(Default)]
struct HostSections {
    linked: Vec<Span>,
    relocatable: Vec<Span>,
    data: Vec<Span>,
    comments: Vec<Span>,
}

impl HostSections {
    fn find(file: &File, span: Span) -> Result<Self, Fault> {
        let cache = ReadCache::new(file);
        let data = cache.range(span.offset, span.length);
        let header = FileHeader64::<LittleEndian>::parse(data)?;

        let mut found = Self::default();
        let mut unclaimed = span.length;
        for (section, name) in Sections::read(header, data)?.iter() {
            let flags = section.sh_flags(LittleEndian) & u64::from(SHF_ALLOC | SHF_EXECINSTR);
            let is_data =
                section.sh_type(LittleEndian) == SHT_PROGBITS && flags == u64::from(SHF_ALLOC);
            let (list, what) = match name {
                _ if name.starts_with(LINKED_SECTION) => (&mut found.linked, "fatbin"),
                _ if name.starts_with(RELOCATABLE_SECTION) => (&mut found.relocatable, "fatbin"),
                _ if name.starts_with(b".comment\0") => (&mut found.comments, "comment"),
                _ if is_data => (&mut found.data, "data"),
                _ => continue,
            };
            if let Some((offset, length)) = section.file_range(LittleEndian) {
                let part = span.part(offset, length).filter(|_| length <= unclaimed);
                let misfit = || corrupt(format!("a {what} section does not fit the file"));
                list.push(part.ok_or_else(misfit)?);
                unclaimed -= length;
            }
        }
        Ok(found)
    }
}
