//! Follows the calls between the functions of a loaded cubin.

use object::elf::{FileHeader64, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex};
use rustc_hash::{FxHashMap, FxHashSet};

/// The bit of `st_other` that marks a kernel.
pub const ENTRY: u8 = 0x10;

/// The call graph is pairs of symbol numbers, in lists that each begin with (0, one of these).
const DIRECT_CALLS: i32 = -1;
const ADDRESS_TAKEN: i32 = -2;
const INDIRECT_CALLERS: i32 = -3;
/// Stands for "some function pointer" in the call graph. Symbol 0 is never a function.
const ANY_POINTER: usize = 0;

/// The symbols of the kernels that can reach a target, or `None` if there are none or the image is no
/// cubin. `is_target` is given a function's name and the code of its section.
pub fn kernels_reaching(
    image: &[u8],
    is_target: impl Fn(&[u8], &[u8]) -> bool,
) -> Option<Vec<&[u8]>> {
    let sections = FileHeader64::<LE>::parse(image)
        .ok()?
        .sections(LE, image)
        .ok()?;
    let symbols = sections.symbols(LE, image, SHT_SYMTAB).ok()?;
    let name = |index| {
        symbols
            .symbol_name(LE, symbols.symbol(SymbolIndex(index)).ok()?)
            .ok()
    };
    let is_kernel = |index| {
        symbols
            .symbol(SymbolIndex(index))
            .is_ok_and(|symbol| symbol.st_other() & ENTRY != 0)
    };
    let code = |index| {
        let symbol = symbols.symbol(SymbolIndex(index)).ok()?;
        let section = symbols
            .symbol_section(LE, symbol, SymbolIndex(index))
            .ok()??;
        sections.section(section).ok()?.data(LE, image).ok()
    };

    let functions = symbols
        .enumerate()
        .filter(|(_, symbol)| symbol.st_type() == STT_FUNC);
    let functions: Vec<usize> = functions.map(|(index, _)| index.0).collect();
    let functions = functions.iter().copied();
    let mut pending: Vec<usize> = functions
        .clone()
        .filter(|&index| {
            name(index).is_some_and(|name| is_target(name, code(index).unwrap_or_default()))
        })
        .collect();
    pending.first()?;
    let Some((_, graph)) = sections.section_by_name(LE, b".nv.callgraph") else {
        // With no call graph, any kernel of the module may be the one.
        return Some(
            functions
                .filter(|&index| is_kernel(index))
                .filter_map(name)
                .collect(),
        );
    };

    let mut callers: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    let mut list = DIRECT_CALLS;
    for &[first, second] in graph.data(LE, image).ok()?.as_chunks::<4>().0.as_chunks().0 {
        let (symbol, other) = (
            u32::from_le_bytes(first) as usize,
            i32::from_le_bytes(second),
        );
        match list {
            _ if symbol == 0 => list = other,
            DIRECT_CALLS => callers.entry(other as usize).or_default().push(symbol),
            ADDRESS_TAKEN if !is_kernel(symbol) => {
                callers.entry(symbol).or_default().push(ANY_POINTER)
            }
            INDIRECT_CALLERS => callers.entry(ANY_POINTER).or_default().push(symbol),
            _ => {}
        }
    }
    let mut reached = FxHashSet::default();
    while let Some(function) = pending.pop() {
        if reached.insert(function) {
            pending.extend(callers.get(&function).into_iter().flatten());
        }
    }
    Some(
        functions
            .filter(|index| reached.contains(index) && is_kernel(*index))
            .filter_map(name)
            .collect(),
    )
}
