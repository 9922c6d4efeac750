//! What NVIDIA's own sections say about a cubin and its functions.

use object::LittleEndian as Le;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use rustc_hash::FxHashMap;

use crate::binary::Compiler;
use crate::fingerprint::Attribute;
use crate::read::error::{Fault, corrupt};
use crate::read::sections::Sections;
use crate::span::little_endian;
use crate::target::{CodeKind, Features, Target};

/// An attribute record in this format has a length and a body; any other has a 16-bit value.
const FORMAT_SIZED: u8 = 4;
const INFO_STACK_BYTES: u8 = 0x12;
const INFO_REGISTERS: u8 = 0x2f;
const COMPAT_ARCHITECTURE_SPECIFIC: u8 = 0x09;

/// A parameter's ordinal, offset and size, in its short form and in the one for large parameters.
const INFO_PARAMETER: u8 = 0x17;
const INFO_LARGE_PARAMETER: u8 = 0x45;
/// The attributes that decide which launches a kernel accepts: the most threads, the required
/// threads, the size of the parameters, and the four that concern clusters.
const INFO_OF_LAUNCHES: [u8; 7] = [0x05, 0x10, 0x19, 0x3d, 0x3e, 0x3f, 0x5b];

/// From this version of the ELF header, the target is a byte further up in the flags.
const SECOND_HEADER_VERSION: u8 = 8;
/// A program has a note from the linker and one for each set of options that it was compiled with.
const MAX_COMPILERS: usize = 64;

pub struct Notes {
    pub target: Target,
    /// Each kernel's registers, by symbol index.
    pub registers: FxHashMap<usize, u32>,
    /// Each kernel's stack, by symbol index.
    pub stack_bytes: FxHashMap<usize, u32>,
    pub compilers: Vec<Compiler>,
}

impl Notes {
    pub fn read(header: &FileHeader64<Le>, data: &[u8]) -> Result<Self, Fault> {
        let sections = Sections::read(header, data)?;
        let attributes_in = |name: &'static [u8]| {
            let section = sections.find(name);
            attributes(section.map_or(Ok(&[][..]), |section| section.data(Le, data))?)
        };
        let specific =
            attributes_in(b".nv.compat\0")?.contains(&(COMPAT_ARCHITECTURE_SPECIFIC, &[1, 0]));
        let mut notes = Self {
            target: target(header, specific),
            registers: FxHashMap::default(),
            stack_bytes: FxHashMap::default(),
            compilers: compilers(header, &sections, data),
        };
        for (attribute, body) in attributes_in(b".nv.info\0")? {
            let table = match attribute {
                INFO_REGISTERS => &mut notes.registers,
                INFO_STACK_BYTES => &mut notes.stack_bytes,
                _ => continue,
            };
            if let Some((symbol, value)) = body.get(..8).map(|pair| pair.split_at(4)) {
                table.insert(little_endian(symbol) as usize, little_endian(value) as u32);
            }
        }
        Ok(notes)
    }
}

fn target(header: &FileHeader64<Le>, noted_as_specific: bool) -> Target {
    let flags = header.e_flags(Le);
    let (sm, specific) = match header.e_ident().abi_version {
        ..SECOND_HEADER_VERSION => (flags & 0xff, flags & 0x800 != 0),
        _ => (flags >> 8 & 0xff, flags & 0x8 != 0),
    };
    let features = if specific || noted_as_specific {
        Features::Architecture
    } else {
        Features::Baseline
    };
    let kind = CodeKind::Sass;
    Target { kind, sm, features }
}

fn compilers(header: &FileHeader64<Le>, sections: &Sections, data: &[u8]) -> Vec<Compiler> {
    let section = sections.find(b".note.nv.tkinfo\0");
    let notes = section.and_then(|section| section.notes(Le, data).ok()?);
    let notes = notes.into_iter().flatten().map_while(Result::ok);
    let noted = notes.filter_map(|note| noted_compiler(note.desc()));
    let mut compilers: Vec<_> = noted.take(MAX_COMPILERS).collect();
    // Cubins from before these notes have the toolkit's version, 126 for 12.6, in their header.
    let version = header.e_version(Le);
    if compilers.is_empty() && header.e_ident().abi_version < SECOND_HEADER_VERSION && version > 1 {
        compilers.push(Compiler {
            tool: "CUDA".to_owned(),
            version: format!("{}.{}", version / 10, version % 10),
            flags: String::new(),
        });
    }
    compilers
}

/// A note is its own version, the offsets of five strings, and those strings.
fn noted_compiler(note: &[u8]) -> Option<Compiler> {
    let (words, strings) = note.split_at_checked(24)?;
    let string = |word: usize| {
        let onwards = strings.get(little_endian(&words[word * 4..][..4]) as usize..)?;
        let text = onwards.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text).trim().to_owned())
    };
    let release = string(3)?;
    Some(Compiler {
        tool: string(2)?,
        version: release.rsplit(", V").next()?.to_owned(),
        flags: string(5)?,
    })
}

/// The attributes of a function that a launch depends on, in a fixed order.
pub fn launch_attributes(section: &[u8]) -> Result<Vec<Vec<u8>>, Fault> {
    let mut kept = Vec::new();
    for (attribute, body) in attributes(section)? {
        let value = match (attribute, body) {
            // The bits beside a parameter's size are hints, which vary with the compiler.
            (INFO_PARAMETER, [_, _, _, _, place @ .., _, _, low, high]) => {
                [place, &[low >> 2, *high]].concat()
            }
            (INFO_LARGE_PARAMETER, _) => body.to_vec(),
            _ if INFO_OF_LAUNCHES.contains(&attribute) => body.to_vec(),
            _ => continue,
        };
        kept.push([&[attribute], &value[..]].concat());
    }
    kept.sort_unstable();
    Ok(kept)
}

/// The kind of one of the [`launch_attributes`].
pub fn kind_of(attribute: &[u8]) -> Attribute {
    match attribute[0] {
        id if INFO_OF_LAUNCHES[..2].contains(&id) => Attribute::LaunchBounds,
        id if INFO_OF_LAUNCHES[3..].contains(&id) => Attribute::Clusters,
        _ => Attribute::Parameters,
    }
}

/// Splits a section into records of attribute and value.
fn attributes(mut rest: &[u8]) -> Result<Vec<(u8, &[u8])>, Fault> {
    let mut records = Vec::new();
    while let Some((head, after)) = rest.split_at_checked(4) {
        let (value, after) = if head[0] == FORMAT_SIZED {
            after
                .split_at_checked(little_endian(&head[2..]) as usize)
                .ok_or_else(|| corrupt("an attribute runs past its section"))?
        } else {
            (&head[2..], after)
        };
        records.push((head[1], value));
        rest = after;
    }
    Ok(records)
}
