//! Finds the kernels of a loaded cubin whose code can launch work from the device, or change a graph.
//!
//! CUPTI reports no such launch, so this is the only sign that a count may be too low. It is done
//! here because the cubin is too large to journal.

use object::elf::{FileHeader64, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex};
use rustc_hash::{FxHashMap, FxHashSet};

/// The device runtime's functions that launch a kernel, by the start of their names.
pub const KERNEL_LAUNCH: &[&str] = &[
    "cudaLaunchDevice",
    "__cudaCDP1LaunchDevice",
    "__cudaCDP2LaunchDevice",
    "__cuda_syscall_cnpv2LaunchDevice",
];
/// And those that launch a graph, or switch or resize one of its nodes.
pub const GRAPH_WORK: &[&str] = &[
    "cudaGraphLaunch",
    "cudaGraphKernelNodeSetEnabled",
    "cudaGraphKernelNodeSetGridDim",
    "cudaGraphKernelNodeUpdatesApply",
];
/// The bit of `st_other` that marks a kernel.
pub const ENTRY: u8 = 0x10;

/// The call graph is pairs of symbol numbers, in lists that each begin with (0, one of these).
const DIRECT_CALLS: i32 = -1;
const ADDRESS_TAKEN: i32 = -2;
const INDIRECT_CALLERS: i32 = -3;
/// Stands for "some function pointer" in the call graph. Symbol 0 is never a function.
const ANY_POINTER: usize = 0;

/// The symbols of the kernels that can reach one of `targets`, or `None` if there are none or the image is no cubin.
pub fn launchers<'i>(image: &'i [u8], targets: &[&str]) -> Option<Vec<&'i [u8]>> {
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
    let launches = |name: &[u8]| {
        targets
            .iter()
            .any(|start| name.starts_with(start.as_bytes()))
    };

    let functions = symbols
        .enumerate()
        .filter(|(_, symbol)| symbol.st_type() == STT_FUNC);
    let functions: Vec<usize> = functions.map(|(index, _)| index.0).collect();
    let functions = functions.iter().copied();
    let mut pending: Vec<usize> = functions
        .clone()
        .filter(|&index| name(index).is_some_and(launches))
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

#[cfg(test)]
mod tests {
    use super::{GRAPH_WORK, KERNEL_LAUNCH, launchers};

    const CUBIN: &[u8] = include_bytes!("../../../tests/standin/cubins/graphs.cubin");

    fn names(image: &[u8]) -> Vec<&str> {
        let found = launchers(image, &[KERNEL_LAUNCH, GRAPH_WORK].concat())
            .unwrap_or_default()
            .into_iter();
        found
            .map(|name| str::from_utf8(name).unwrap_or("?"))
            .collect()
    }

    #[test]
    fn without_a_call_graph_every_kernel_is_suspect() {
        let mut image = CUBIN.to_vec();
        while let Some(at) = image.windows(13).position(|text| text == b".nv.callgraph") {
            image[at] = b'_';
        }
        assert_eq!(
            names(CUBIN),
            ["launches_through_function", "launches_graph"]
        );
        assert_eq!(names(&image).len(), 4);
    }

    #[test]
    fn a_cut_or_changed_image_never_panics() {
        let (mut image, whole) = (CUBIN.to_vec(), names(CUBIN));
        for at in 0..CUBIN.len() {
            let cut = names(&CUBIN[..at]);
            assert!(cut.is_empty() || cut == whole, "cut at {at}");
            image[at] ^= 0xff;
            names(&image);
            image[at] = CUBIN[at];
        }
    }
}
