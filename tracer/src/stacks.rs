//! Walks the host stack with the unwind tables, and journals it as a path in a prefix tree.

use std::ops::Range;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder};
use rustc_hash::FxHashMap;

use crate::memory::Memory;
use crate::modules::{self, Loaded};
use crate::process::Process;
use crate::{c_list, lock};

/// Frames kept of one stack, from the innermost.
const MAX_DEPTH: usize = 512;
/// Addresses that a thread remembers, over all the stacks it has seen.
const MAX_REMEMBERED: usize = 1 << 18;

/// The unwinder's cache of rules has about 500 slots, and a miss costs as much as a whole stack.
/// Spread over this many, the few hundred addresses of a deep stack seldom share a slot.
const CACHES: usize = 64;

struct Code {
    addresses: Range<u64>,
    bias: u64,
    module: u32,
    /// The driver, CUPTI or this library, whose frames say nothing about the program.
    is_plumbing: bool,
}

pub struct Walker {
    bounds: Range<u64>,
    generation: Option<u64>,
    code: Vec<Code>,
    unwinder: UnwinderX86_64<&'static [u8]>,
    caches: [Option<CacheX86_64>; CACHES],
    /// Innermost first, and then the frame that they go below.
    addresses: Vec<u64>,
    known: FxHashMap<Box<[u64]>, u32>,
    remembered: usize,
}

fn stack_bounds() -> Range<u64> {
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after they were filled.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    start as u64..start as u64 + size as u64
}

fn unwind_tables(module: &Loaded) -> Option<Module<&'static [u8]>> {
    /// Version 1, with the tables' address as a signed 32-bit offset, as every linker writes it.
    const INDEX_START: [u8; 2] = [1, 0x1b];
    // SAFETY: both ranges lie in loaded segments. They are read only while the loader is frozen,
    // and after a check that no library has been unloaded since they were listed.
    let memory = |range: &Range<u64>| unsafe {
        c_list(range.start as *const u8, (range.end - range.start) as usize)
    };
    let in_file = |range: &Range<u64>| {
        Some(range.start.wrapping_sub(module.bias)..range.end.wrapping_sub(module.bias))
    };

    let index = module.unwind_index.as_ref()?;
    let header = memory(index)
        .first_chunk::<8>()
        .filter(|header| header.starts_with(&INDEX_START))?;
    let start =
        (index.start + 4).wrapping_add_signed(i32::from_le_bytes(*header.last_chunk()?).into());
    let tables = start
        ..module
            .segments
            .iter()
            .find(|segment| segment.contains(&start))?
            .end;
    let sections = ExplicitModuleSectionInfo {
        eh_frame_hdr: Some(memory(index)),
        eh_frame_hdr_svma: in_file(index),
        eh_frame: Some(memory(&tables)),
        eh_frame_svma: in_file(&tables),
        base_svma: module.addresses.start.wrapping_sub(module.bias),
        ..Default::default()
    };
    Some(Module::new(
        String::new(),
        module.addresses.clone(),
        module.addresses.start,
        sections,
    ))
}

impl Walker {
    pub fn for_this_thread() -> Self {
        Walker {
            bounds: stack_bounds(),
            generation: None,
            code: Vec::new(),
            unwinder: UnwinderX86_64::new(),
            caches: [const { None }; CACHES],
            addresses: Vec::with_capacity(MAX_DEPTH + 1),
            known: FxHashMap::default(),
            remembered: 0,
        }
    }

    /// The id of the present stack's innermost frame. Its outermost goes below the frame `root`.
    pub fn record(&mut self, process: &Process, root: u32) -> u32 {
        let changed = modules::frozen(|generation| {
            let is_new = self.generation.replace(generation) != Some(generation);
            let changed = is_new.then(|| self.load_tables());
            self.walk();
            changed
        });
        if let Some(modules) = changed {
            self.define_modules(process, modules);
            process.runtimes.search(process);
        }
        self.addresses.push(root.into());
        self.known
            .get(&self.addresses[..])
            .copied()
            .unwrap_or_else(|| self.define(process))
    }

    #[cold]
    fn load_tables(&mut self) -> Vec<Loaded> {
        let modules = modules::list();
        self.unwinder = UnwinderX86_64::new();
        for tables in modules.iter().filter_map(unwind_tables) {
            self.unwinder.add_module(tables);
        }
        modules
    }

    #[cold]
    fn define_modules(&mut self, process: &Process, modules: Vec<Loaded>) {
        self.code.clear();
        self.known.clear();
        for module in modules {
            let is_ours = module
                .addresses
                .contains(&(stack_bounds as *const () as u64));
            self.code.push(Code {
                is_plumbing: is_ours
                    || module.is_named("libcuda.so")
                    || module.is_named("libcupti.so"),
                module: module.define(process),
                bias: module.bias,
                addresses: module.addresses,
            });
        }
    }

    #[inline(never)]
    fn walk(&mut self) {
        let (ip, sp, bp): (u64, u64, u64);
        // SAFETY: this only copies three registers.
        unsafe {
            std::arch::asm!("mov rdx, rbp", "mov rcx, rsp", "lea rax, [rip]",
                out("rax") ip, out("rcx") sp, out("rdx") bp, options(nomem, nostack));
        }
        let live = if self.bounds.contains(&sp) {
            sp..self.bounds.end - 7
        } else {
            0..0
        };
        let mut read = |address: u64| {
            if live.contains(&address) {
                // SAFETY: the word is between this frame and the top of this thread's stack.
                Ok(unsafe { (address as *const u64).read_unaligned() })
            } else {
                // The bounds of a coroutine's stack are unknown.
                Memory::CHECKED.read(address).ok_or(())
            }
        };
        let mut registers = UnwindRegsX86_64::new(ip, sp, bp);
        let mut frame = Some(FrameAddress::from_instruction_pointer(ip));
        self.addresses.clear();
        while let Some(address) = frame.filter(|_| self.addresses.len() < MAX_DEPTH) {
            self.addresses.push(address.address_for_lookup());
            let cache = self.caches[address.address() as usize % CACHES].get_or_insert_default();
            let caller = self
                .unwinder
                .unwind_frame(address, &mut registers, cache, &mut read);
            frame = caller
                .ok()
                .flatten()
                .and_then(FrameAddress::from_return_address);
        }
    }

    #[cold]
    fn define(&mut self, process: &Process) -> u32 {
        let mut definitions = lock(&process.definitions);
        let (&root, addresses) = self.addresses.split_last().expect("the root is there");
        let mut id = root as u32;
        // The walk began inside a call from this library to the loader, which is no frame of the program's.
        let is_plumbing = |address: &u64| {
            self.code
                .iter()
                .any(|code| code.is_plumbing && code.addresses.contains(address))
        };
        let inner = addresses.iter().skip_while(|address| is_plumbing(address));
        let outer = inner.skip_while(|address| !is_plumbing(address)).count();
        let program = &addresses[addresses.len() - outer..];
        for &address in program.iter().rev() {
            match self
                .code
                .iter()
                .find(|code| code.addresses.contains(&address))
            {
                Some(code) if code.is_plumbing => {}
                Some(code) => {
                    id = definitions.frame(id, code.module, address.wrapping_sub(code.bias))
                }
                None => id = definitions.frame(id, 0, address),
            }
        }
        self.remembered += self.addresses.len();
        if self.remembered > MAX_REMEMBERED {
            self.known.clear();
            self.remembered = 0;
        }
        self.known.insert(self.addresses[..].into(), id);
        id
    }
}
