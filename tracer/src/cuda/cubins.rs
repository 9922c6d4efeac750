//! The machine code of each loaded kernel, which tells two kernels of one name apart.
//!
//! CUPTI shows a cubin as it is loaded, but not which of the driver's modules it becomes. The call
//! that loaded it usually says so. Otherwise a module gets the oldest free cubin with its kernel.

use std::hash::BuildHasher;

use cupti_sys::Handle;
use launchtrace_format::{DependencyWait, Dim3};
use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::call_graph::ENTRY;
use super::dependency_wait;

/// The form of a kernel's attribute that has a length, and so many bytes after it.
const SIZED_FORM: u8 = 4;
const REQUIRED_BLOCK: u8 = 0x10;
const VIRTUAL_RESOURCES: u8 = 0x4a;
const BARRIERS: u8 = 0x4c;
const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CubinId {
    /// CUPTI's number for the module.
    pub module: u32,
    pub context: Handle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub digest: u64,
    pub barriers: u32,
    pub virtual_resources: u32,
    pub block: Option<Dim3>,
    pub counts_clusters: bool,
    pub dependency_wait: DependencyWait,
}

/// A digest of a kernel's symbol, which can be thousands of bytes long.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u64);

impl Name {
    fn of(symbol: &[u8]) -> Self {
        Name(FxBuildHasher.hash_one(symbol))
    }
}

struct Cubin {
    kernels: FxHashMap<Name, Code>,
    module: Option<Handle>,
}

#[derive(Default)]
pub struct Cubins {
    loaded: FxHashMap<CubinId, Cubin>,
    by_module: FxHashMap<Handle, CubinId>,
}

impl Code {
    fn read_attributes(&mut self, mut list: &[u8]) {
        while let Some((&[form, attribute, low, high], rest)) = list.split_first_chunk() {
            let value = u16::from_le_bytes([low, high]);
            let length = if form == SIZED_FORM { value.into() } else { 0 };
            let Some((data, rest)) = rest.split_at_checked(length) else {
                return;
            };
            match (attribute, data.as_chunks().0) {
                (BARRIERS, _) => self.barriers = self.barriers.max(value.into()),
                (VIRTUAL_RESOURCES, _) => self.virtual_resources = value.into(),
                (REQUIRED_BLOCK, &[x, y, z]) => {
                    self.block = Some([x, y, z].map(u32::from_le_bytes))
                }
                (BLOCKS_ARE_CLUSTERS, _) => self.counts_clusters = true,
                _ => {}
            }
            list = rest;
        }
    }
}

/// The kernels of an image, or `None` if it is no cubin.
pub fn kernels(image: &[u8]) -> Option<FxHashMap<Name, Code>> {
    let sections = FileHeader64::<LE>::parse(image)
        .ok()?
        .sections(LE, image)
        .ok()?;
    let symbols = sections.symbols(LE, image, SHT_SYMTAB).ok()?;
    let mut kernels: FxHashMap<_, _> = symbols
        .iter()
        .filter(|symbol| symbol.st_type() == STT_FUNC && symbol.st_other() & ENTRY != 0)
        .filter_map(|symbol| {
            Some((
                Name::of(symbols.symbol_name(LE, symbol).ok()?),
                Code::default(),
            ))
        })
        .collect();
    let waiting = dependency_wait::kernels(image).unwrap_or_default();
    let waiting = FxHashSet::from_iter(waiting);
    for section in sections.iter() {
        let name = sections.section_name(LE, section).ok()?;
        let prefixes = [".text.", ".nv.constant2.", ".nv.info."];
        let Some((prefix, symbol)) = prefixes
            .into_iter()
            .find_map(|prefix| Some((prefix, name.strip_prefix(prefix.as_bytes())?)))
        else {
            continue;
        };
        let Some(code) = kernels.get_mut(&Name::of(symbol)) else {
            continue;
        };
        let data = section.data(LE, image).ok()?;
        if prefix == ".text." {
            code.dependency_wait = dependency_wait::place(data, waiting.contains(symbol));
        }
        if prefix == ".nv.info." {
            code.read_attributes(data);
        } else {
            code.digest ^= FxBuildHasher.hash_one(data);
            // Before CUDA 13 the count of barriers is among the flags of the code's section.
            code.barriers = code
                .barriers
                .max((section.sh_flags(LE) >> 20) as u32 & 0x1f);
        }
    }
    Some(kernels)
}

impl Cubins {
    pub fn add(&mut self, id: CubinId, kernels: FxHashMap<Name, Code>) {
        self.loaded.insert(
            id,
            Cubin {
                kernels,
                module: None,
            },
        );
    }

    pub fn remove(&mut self, id: CubinId) {
        if let Some(module) = self.loaded.remove(&id).and_then(|cubin| cubin.module) {
            self.by_module.remove(&module);
        }
    }

    pub fn bind(&mut self, module: Handle, id: CubinId) {
        if let Some(cubin) = self.loaded.get_mut(&id) {
            cubin.module = Some(module);
            self.by_module.insert(module, id);
        }
    }

    /// `just_loaded` is a cubin that was loaded by the call which uses this kernel.
    pub fn code(
        &mut self,
        symbol: &[u8],
        module: Option<Handle>,
        context: Handle,
        just_loaded: Option<CubinId>,
    ) -> Option<Code> {
        let name = Name::of(symbol);
        let code_in = |id: CubinId| Some((id, *self.loaded.get(&id)?.kernels.get(&name)?));
        let oldest_free = || {
            let may_be_it = |(id, cubin): &(&CubinId, &Cubin)| {
                id.context == context && (cubin.module.is_none() || module.is_none())
            };
            let candidates = self.loaded.iter().filter(may_be_it);
            candidates
                .filter_map(|(&id, _)| code_in(id))
                .min_by_key(|(id, _)| id.module)
        };
        let bound = module.and_then(|module| self.by_module.get(&module).copied());
        let (id, code) = bound
            .into_iter()
            .chain(just_loaded)
            .find_map(code_in)
            .or_else(oldest_free)?;
        if let Some(module) = module {
            self.bind(module, id);
        }
        Some(code)
    }
}
