//! The distinct names, kernels and works that a reader has met, each stored once.

use std::sync::{Arc, Mutex, PoisonError};

use launchtrace_model::{
    Code, Gpu, Id, Interner, Kernel, Name, Origin, PathNode, Placement, Source, Table, Trace, Work,
};
use launchtrace_names::KernelName;
use rustc_hash::FxHashMap;

/// The name of a kernel that the driver would not name.
pub const UNNAMED: &str = "(unnamed kernel)";

/// Demangled names by symbol. The ranks of a job all launch the same kernels, so readers share it.
pub type Demangled = Arc<Mutex<FxHashMap<String, KernelName>>>;

#[derive(Default)]
pub struct Tables {
    /// Raw names and their paths can be millions, so a second reading shares those of the first.
    pub names: Interner<Name, Arc<Table<Name>>>,
    pub paths: Interner<PathNode, Arc<Table<PathNode>>>,
    pub sources: Interner<Source>,
    pub origins: Interner<Origin>,
    pub works: Interner<Work>,
    pub placements: Interner<Placement>,
    pub gpus: Interner<Gpu>,
    pub kernels: Table<Kernel>,
    kernel_ids: FxHashMap<KernelKey, Id<Kernel>>,
    /// What [`Self::name_of`] has given.
    call_names: FxHashMap<Id<Kernel>, Id<Name>>,
    demangled: Demangled,
}

/// The lengths of the tables that a summariser reads.
pub type Extent = [usize; 4];

/// What those tables have gained since some [`Extent`].
#[derive(Default)]
pub struct Additions(Vec<Origin>, Vec<Work>, Vec<Placement>, Vec<Kernel>);

/// What tells a kernel from all others, in any process.
#[derive(PartialEq, Eq, Hash)]
pub struct KernelKey {
    symbol: String,
    code: Code,
}

impl KernelKey {
    pub fn of(kernel: &Kernel) -> Self {
        KernelKey {
            symbol: kernel.names.symbol.clone(),
            code: kernel.code,
        }
    }
}

impl Tables {
    pub fn new(demangled: Demangled) -> Self {
        Tables {
            demangled,
            placements: Placement::table(),
            ..Tables::default()
        }
    }

    /// Tables in which everything has the id that it has in the trace.
    pub fn of(trace: &Trace) -> Self {
        let keys = trace.kernels.values().iter().map(KernelKey::of);
        Tables {
            names: Interner::continuing(trace.names.clone()),
            paths: Interner::continuing(trace.paths.clone()),
            sources: Interner::continuing(trace.sources.clone()),
            origins: Interner::continuing(trace.origins.clone()),
            works: Interner::continuing(trace.works.clone()),
            placements: Interner::continuing(trace.placements.clone()),
            gpus: Interner::continuing(trace.gpus.clone()),
            kernels: trace.kernels.clone(),
            kernel_ids: keys.zip(trace.kernels.ids()).collect(),
            ..Tables::default()
        }
    }

    /// Tables for a summariser on another thread, which [catch up](Self::catch_up) with these.
    pub fn for_sink(&self) -> Self {
        Tables {
            names: Interner::continuing(self.names.table.clone()),
            ..Tables::default()
        }
    }

    pub fn additions(&self, since: &mut Extent) -> Additions {
        fn from<T: Clone>(table: &Table<T>, since: &mut usize) -> Vec<T> {
            table.values()[std::mem::replace(since, table.len())..].to_vec()
        }
        let [origins, works, placements, kernels] = since;
        Additions(
            from(&self.origins.table, origins),
            from(&self.works.table, works),
            from(&self.placements.table, placements),
            from(&self.kernels, kernels),
        )
    }

    pub fn catch_up(&mut self, Additions(origins, works, placements, kernels): Additions) {
        self.origins.table.extend(origins);
        self.works.table.extend(works);
        self.placements.table.extend(placements);
        self.kernels.extend(kernels);
    }

    pub fn kernel(&mut self, symbol: &str, code: Code) -> Id<Kernel> {
        let symbol = if symbol.is_empty() { UNNAMED } else { symbol };
        let key = KernelKey {
            symbol: symbol.to_owned(),
            code,
        };
        if let Some(&known) = self.kernel_ids.get(&key) {
            return known;
        }
        self.adopt_kernel(Kernel {
            names: self.demangle(symbol),
            name: String::new(),
            may_launch_from_device: false,
            code,
        })
    }

    /// Takes in a kernel that may be known already.
    pub fn adopt_kernel(&mut self, kernel: Kernel) -> Id<Kernel> {
        let launches = kernel.may_launch_from_device;
        let known = self.kernel_ids.entry(KernelKey::of(&kernel));
        let id = *known.or_insert_with(|| self.kernels.push(kernel));
        self.kernels[id].may_launch_from_device |= launches;
        id
    }

    /// The part of a GPU that a context has, where 0 SMs stands for all of it.
    pub fn share_of(&mut self, gpu: Id<Gpu>, sms: u32) -> Id<Gpu> {
        if sms == 0 {
            return gpu;
        }
        let mut share = self.gpus.table[gpu].clone();
        share.limits.sms = sms;
        self.gpus.id(share)
    }

    /// The kernel that a GPU record names, where the journal could not.
    pub fn kernel_named(&mut self, symbol: &str) -> Id<Kernel> {
        let known = self
            .kernels
            .ids()
            .find(|&id| self.kernels[id].names.symbol == symbol);
        known.unwrap_or_else(|| self.kernel(symbol, Code::default()))
    }

    fn demangle(&self, symbol: &str) -> KernelName {
        let known = || {
            self.demangled
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some(names) = known().get(symbol) {
            return names.clone();
        }
        let names = KernelName::new(symbol);
        known().insert(symbol.to_owned(), names.clone());
        names
    }

    #[inline]
    pub fn work(&self, id: Id<Work>) -> &Work {
        &self.works.table[id]
    }

    /// The kernel that this work launches, if any.
    #[inline]
    pub fn kernel_of(&self, work: Id<Work>) -> Option<&Kernel> {
        Some(&self.kernels[self.work(work).launch()?.kernel])
    }

    /// What an unmarked call is named after if it starts with this work: its kernel, or its kind.
    pub fn name_of(&mut self, work: Id<Work>) -> Id<Name> {
        let work = &self.works.table[work];
        let Some(kernel) = work.launch().map(|launch| launch.kernel) else {
            return self.names.id_of(work.kind());
        };
        let names = &self.kernels[kernel].names;
        *self
            .call_names
            .entry(kernel)
            .or_insert_with(|| self.names.id_of(&*names.plain_name()))
    }
}

/// Text from a trace, which is in no promised encoding.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
