//! Finds the fatbins and cubins that a program keeps as plain data, to load when it needs them.

use std::fs::File;
use std::os::unix::fs::FileExt;

use memchr::memmem;
use object::LittleEndian as Le;
use object::elf::FileHeader64;
use object::read::elf::FileHeader;

use super::cubin;
use super::error::{Fault, corrupt};
use super::fatbin::{self, ImageHeader};
use crate::span::Span;

const BLOCK_BYTES: usize = 1 << 20;
/// A fatbin's magic, version and header size, and the start of a 64-bit little-endian ELF file.
const SIGNATURES: [&[u8]; 2] = [b"\x50\xed\x55\xba\x01\x00\x10\x00", b"\x7fELF\x02\x01\x01"];
/// Blocks overlap by this much, so that no signature is missed where two meet.
const OVERLAP: usize = 7;

pub enum Embedded {
    Fatbin(Vec<ImageHeader>),
    Cubin(Span),
}

/// The fatbins and cubins in `section` whose headers hold together.
/// Bytes that only start so are passed over.
pub fn search(file: &File, section: Span) -> Result<Vec<Embedded>, Fault> {
    let mut found = Vec::new();
    let mut buffer = vec![0; section.length.min(BLOCK_BYTES as u64) as usize];
    // Candidates that all led into one long chain of headers could make the work quadratic.
    let mut headers_left = section.length / 8;
    let mut searched = 0;
    while searched < section.length {
        let block_start = searched;
        let rest = section.after(block_start);
        let block = &mut buffer[..rest.length.min(BLOCK_BYTES as u64) as usize];
        file.read_exact_at(block, rest.offset)?;
        let starts = SIGNATURES.map(|signature| memmem::find_iter(block, signature));
        let mut starts: Vec<_> = starts.into_iter().flatten().collect();
        starts.sort_unstable();
        for start in starts {
            let at = block_start + start as u64;
            if at < searched {
                continue;
            }
            let mut rest = section.after(at);
            let embedded = if block[start..].starts_with(&fatbin::MAGIC) {
                take_fatbin(file, &mut rest, &mut headers_left)?
            } else {
                take_cubin(file, &mut rest)?
            };
            if let Some(embedded) = embedded {
                found.push(embedded);
                searched = rest.offset - section.offset;
            }
        }
        let overlap = if block.len() == BLOCK_BYTES {
            OVERLAP
        } else {
            0
        };
        searched = searched.max(block_start + (block.len() - overlap) as u64);
    }
    Ok(found)
}

fn take_fatbin(
    file: &File,
    rest: &mut Span,
    headers_left: &mut u64,
) -> Result<Option<Embedded>, Fault> {
    let Some(mut body) = unless_corrupt(fatbin::take_body(file, rest))? else {
        return Ok(None);
    };
    let mut headers = Vec::new();
    while body.length > 0 {
        *headers_left = (headers_left.checked_sub(1))
            .ok_or_else(|| corrupt("the fatbins in its data overlap"))?;
        match unless_corrupt(ImageHeader::take(file, &mut body))? {
            Some(header) if header.is_plausible(file)? => headers.push(header),
            _ => return Ok(None),
        }
    }
    Ok((!headers.is_empty()).then_some(Embedded::Fatbin(headers)))
}

/// A cubin ends with its tables of sections and segments.
fn take_cubin(file: &File, rest: &mut Span) -> Result<Option<Embedded>, Fault> {
    let head: [u8; size_of::<FileHeader64<Le>>()] = rest.head(file)?;
    let header = FileHeader64::<Le>::parse(&head[..]).ok();
    let Some(header) = header.filter(|header| header.e_machine(Le) == cubin::MACHINE) else {
        return Ok(None);
    };
    let end = |start: u64, count: u16, each: u16| {
        start.saturating_add(u64::from(count) * u64::from(each))
    };
    let sections = end(
        header.e_shoff(Le),
        header.e_shnum(Le),
        header.e_shentsize(Le),
    );
    let segments = end(
        header.e_phoff(Le),
        header.e_phnum(Le),
        header.e_phentsize(Le),
    );
    let span = rest.part(0, sections.max(segments));
    let span = span.filter(|_| header.e_shnum(Le) > 0);
    *rest = rest.after(span.map_or(0, |span| span.length));
    Ok(span.map(Embedded::Cubin))
}

fn unless_corrupt<T>(result: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match result {
        Err(Fault::Corrupt(_)) => Ok(None),
        other => other.map(Some),
    }
}
