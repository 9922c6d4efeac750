//! Journals the host stack as a path in a prefix tree.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::lock;
use crate::modules::{self, Loaded};
use crate::process::Process;
use crate::processor::Unwinder;

/// Frames kept of one stack, from the innermost.
const MAX_DEPTH: usize = 512;
/// Addresses that a thread remembers, over all the stacks it has seen.
const MAX_REMEMBERED: usize = 1 << 18;

struct Code {
    addresses: Range<u64>,
    bias: u64,
    module: u32,
    /// The driver, CUPTI or this library, whose frames say nothing about the program.
    is_plumbing: bool,
}

pub struct Walker {
    generation: Option<u64>,
    code: Vec<Code>,
    unwinder: Unwinder,
    /// Innermost first, and then the frame that they go below.
    addresses: Vec<u64>,
    known: FxHashMap<Box<[u64]>, u32>,
    remembered: usize,
}

impl Walker {
    pub fn for_this_thread() -> Self {
        Walker {
            generation: None,
            code: Vec::new(),
            unwinder: Unwinder::for_this_thread(),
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
            self.addresses.clear();
            self.unwinder.walk(&mut self.addresses, MAX_DEPTH);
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
        self.unwinder.load(&modules);
        modules
    }

    #[cold]
    fn define_modules(&mut self, process: &Process, modules: Vec<Loaded>) {
        self.code.clear();
        self.known.clear();
        for module in modules {
            let is_ours = module
                .addresses
                .contains(&(Walker::for_this_thread as *const () as u64));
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
