//! Unwinds with framehop, which caches its rules and is about ten times faster than libgcc.

use std::ops::Range;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};

use crate::c_list;
use crate::memory::Memory;
use crate::modules::Loaded;

/// The unwinder's cache of rules has about 500 slots, and a miss costs as much as a whole stack.
/// Spread over this many, the few hundred addresses of a deep stack seldom share a slot.
const CACHES: usize = 64;

pub struct Unwinder {
    bounds: Range<u64>,
    tables: UnwinderX86_64<&'static [u8]>,
    caches: [Option<CacheX86_64>; CACHES],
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

impl Unwinder {
    pub fn for_this_thread() -> Self {
        Unwinder {
            bounds: stack_bounds(),
            tables: UnwinderX86_64::new(),
            caches: [const { None }; CACHES],
        }
    }

    pub fn load(&mut self, modules: &[Loaded]) {
        self.tables = UnwinderX86_64::new();
        for tables in modules.iter().filter_map(unwind_tables) {
            self.tables.add_module(tables);
        }
    }

    #[inline(never)]
    pub fn walk(&mut self, addresses: &mut Vec<u64>, limit: usize) {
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
        while let Some(address) = frame.filter(|_| addresses.len() < limit) {
            addresses.push(address.address_for_lookup());
            let cache = self.caches[address.address() as usize % CACHES].get_or_insert_default();
            let caller = self
                .tables
                .unwind_frame(address, &mut registers, cache, &mut read);
            frame = caller
                .ok()
                .flatten()
                .and_then(FrameAddress::from_return_address);
        }
    }
}
