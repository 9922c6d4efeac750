//! The kernels of a cubin, which is an ELF file with a few sections of NVIDIA's own.

use object::LittleEndian as Le;
use object::elf::{ET_REL, FileHeader64, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

use super::sections::Sections;
use super::{Code, Contents, Fault, corrupt, little_endian};
use crate::binary::target::Features;
use crate::binary::{CodeKind, Resources, Target};

pub const MACHINE: u16 = 190;
/// Set in `st_other` of a `__global__` function.
const SYMBOL_IS_KERNEL: u8 = 0x10;

/// An attribute record in this format has a length and a body; any other has a 16-bit value.
const FORMAT_SIZED: u8 = 4;
const INFO_STACK_BYTES: u8 = 0x12;
const INFO_REGISTERS: u8 = 0x2f;
const COMPAT_ARCHITECTURE_SPECIFIC: u8 = 0x09;
/// The stack size of a recursive kernel.
const UNBOUNDED: u32 = u32::MAX;

/// From sm_90, a kernel's shared section starts with the bytes that the system keeps for a block.
const RESERVED_SHARED_BYTES: u64 = 1024;
const FIRST_SM_WITH_RESERVED_SHARED: u32 = 90;

/// What NVIDIA's sections say about the functions.
#[derive(Default)]
struct Notes {
    /// By symbol index.
    registers: FxHashMap<usize, u32>,
    /// By symbol index.
    stack_bytes: FxHashMap<usize, u32>,
    /// By the index of the function's code section.
    shared_bytes: FxHashMap<usize, u64>,
    architecture_specific: bool,
}

pub fn parse(data: &[u8]) -> Result<Contents<'_>, Fault> {
    let header = FileHeader64::<Le>::parse(data)?;
    if header.e_machine(Le) != MACHINE {
        return Err(corrupt("it is not a cubin"));
    }
    let sections = header.sections(Le, data)?;
    let notes = Notes::read(header, data)?;
    let target = target(header, &notes);
    let relocatable = header.e_type(Le) == ET_REL;
    let reserved = if target.sm >= FIRST_SM_WITH_RESERVED_SHARED {
        RESERVED_SHARED_BYTES
    } else {
        0
    };

    let symbols = sections.symbols(Le, data, SHT_SYMTAB)?;
    let mut kernels = Vec::new();
    let mut unclaimed = data.len();
    for (index, symbol) in symbols.enumerate() {
        if symbol.st_type() != STT_FUNC || symbol.st_other() & SYMBOL_IS_KERNEL == 0 {
            continue;
        }
        // A kernel that this unit only launches is defined in another.
        let Some(section_index) = symbols.symbol_section(Le, symbol, index)? else {
            continue;
        };
        let section = sections.section(section_index)?;
        let (name, code) = (symbols.symbol_name(Le, symbol)?, section.data(Le, data)?);
        // Symbols that shared their bytes could make the work quadratic in the image's size.
        unclaimed = unclaimed
            .checked_sub(name.len() + code.len())
            .ok_or_else(|| corrupt("its kernels overlap"))?;

        let shared = notes.shared_bytes.get(&section_index.0).copied();
        let stack = notes.stack_bytes.get(&index.0).copied();
        // Before sm_90 the count is also in the top byte of the code section's `sh_info`.
        let in_section = Some(section.sh_info(Le) >> 24).filter(|&count| count > 0);
        kernels.push(Code {
            symbol: name,
            bytes: code.len() as u64,
            digest: XxHash3_64::oneshot(code),
            // The device link lays out shared memory and the stack.
            resources: Resources {
                registers: notes.registers.get(&index.0).copied().or(in_section),
                shared_bytes: (!relocatable).then(|| shared.unwrap_or(0).saturating_sub(reserved)),
                stack_bytes: stack.filter(|&bytes| !relocatable && bytes != UNBOUNDED),
            },
        });
    }
    Ok(Contents {
        target,
        relocatable,
        kernels,
    })
}

fn target(header: &FileHeader64<Le>, notes: &Notes) -> Target {
    let flags = header.e_flags(Le);
    let (sm, specific) = match header.e_ident().abi_version {
        ..8 => (flags & 0xff, flags & 0x800 != 0),
        _ => (flags >> 8 & 0xff, flags & 0x8 != 0),
    };
    let features = if specific || notes.architecture_specific {
        Features::Architecture
    } else {
        Features::Baseline
    };
    let kind = CodeKind::Sass;
    Target { kind, sm, features }
}

impl Notes {
    fn read(header: &FileHeader64<Le>, data: &[u8]) -> Result<Self, Fault> {
        let sections = Sections::read(header, data)?;
        let attributes_in = |name: &'static [u8]| {
            let section = sections.starting_with(name).next();
            attributes(section.map_or(Ok(&[][..]), |section| section.data(Le, data))?)
        };

        let mut notes = Self::default();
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
        notes.architecture_specific =
            attributes_in(b".nv.compat\0")?.contains(&(COMPAT_ARCHITECTURE_SPECIFIC, &[1, 0]));
        for section in sections.starting_with(b".nv.shared.") {
            let code_section = section.sh_info(Le) as usize;
            notes.shared_bytes.insert(code_section, section.sh_size(Le));
        }
        Ok(notes)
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
