//! What every sink works out of an open instance: which call it will fold into, and its span.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use launchtrace_model::summary::{CallKey, Grids};
use launchtrace_model::{Fold, Gpu, Id, Operation, Origin, Placement, Process, Site, Span, Work};

use super::tables::{KernelKey, Tables};

/// Gives each step a number that is equal for steps that fold, whichever process they are of.
pub struct StepKeys {
    fold: Fold,
    works: Vec<KnownStep>,
    placements: Vec<(u64, bool)>,
}

pub type GpuAndGrid = (Option<Id<Gpu>>, Grids);

struct KnownStep {
    key: u64,
    launch: Option<GpuAndGrid>,
}

impl StepKeys {
    pub fn new(fold: Fold) -> Self {
        StepKeys {
            fold,
            works: Vec::new(),
            placements: Vec::new(),
        }
    }

    /// Takes in the works and placements that are new, before their keys are asked for.
    #[inline]
    pub fn update(&mut self, tables: &Tables) {
        if self.works.len() < tables.works.table.len()
            || self.placements.len() < tables.placements.table.len()
        {
            self.add_new(tables);
        }
    }

    pub fn of(&self, work: Id<Work>, placement: Id<Placement>) -> u64 {
        self.work(work).0 ^ self.placement(placement).0
    }

    /// A work's part of the key, and its GPU and grid if it is a launch.
    #[inline(always)]
    pub fn work(&self, work: Id<Work>) -> (u64, Option<&GpuAndGrid>) {
        let known = &self.works[work.index()];
        (known.key, known.launch.as_ref())
    }

    /// A placement's part of the key, and whether it has a dependency.
    #[inline(always)]
    pub fn placement(&self, placement: Id<Placement>) -> (u64, bool) {
        self.placements[placement.index()]
    }

    #[cold]
    fn add_new(&mut self, tables: &Tables) {
        for work in &tables.works.table.values()[self.works.len()..] {
            let mut hasher = DefaultHasher::new();
            hash_step(tables, work, self.fold, &mut hasher);
            self.works.push(KnownStep {
                key: hasher.finish(),
                launch: (work.launch()).map(|launch| (launch.gpu, Grids::of(launch.grid))),
            });
        }
        let placements = &tables.placements.table.values()[self.placements.len()..];
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.placements.extend(
            placements
                .iter()
                .map(|placement| (hasher.hash_one(placement), !placement.distances.is_empty())),
        );
    }
}

fn hash_step(tables: &Tables, work: &Work, fold: Fold, hasher: &mut impl Hasher) {
    let Some(launch) = work.launch() else {
        let has_attributes = matches!(fold, Fold::Attributes | Fold::Launches);
        let is_pageable = has_attributes && matches!(work, Work::Copy { pageable: true, .. });
        return (
            work.shape(),
            work.bytes().filter(|_| fold == Fold::Sizes),
            is_pageable,
        )
            .hash(hasher);
    };

    let kernel = KernelKey::of(&tables.kernels[launch.kernel]);
    (kernel, launch.block, launch.programmatic).hash(hasher);
    let attributes = (launch.cluster, launch.cooperative);
    let resources = (launch.registers, launch.shared(), launch.local);
    match fold {
        Fold::Shapes => {}
        Fold::Attributes => attributes.hash(hasher),
        Fold::Launches => (attributes, launch.grid, resources).hash(hasher),
        Fold::Sizes => (launch.grid, launch.shared_dynamic).hash(hasher),
    }
}

#[derive(Clone, Copy, Default)]
pub struct Outline {
    pub length: usize,
    /// Two hashes of the steps' keys, so that sequences are told apart without being kept.
    fingerprint: [u64; 2],
    gpu: Option<Id<Gpu>>,
    /// When its first operation was submitted.
    pub began: u64,
    /// The site of its first timed operation, or else of its first.
    pub site: Option<Site>,
    /// The span of its timed operations so far.
    pub timed: Option<Span>,
    has_untimed_kernel: bool,
}

impl Outline {
    /// Takes the first operation, before it is added.
    pub fn begin(&mut self, op: &Operation) {
        (self.began, self.site) = (op.host.start, Some(op.site));
    }

    pub fn add(&mut self, work: &Work, key: u64, op: &Operation) {
        self.add_key(key);
        work.launch()
            .into_iter()
            .for_each(|launch| self.add_launch(launch.gpu, op.gpu.is_some()));
        op.gpu.into_iter().for_each(|span| self.add_time(span, op));
    }

    #[inline(always)]
    pub fn add_key(&mut self, key: u64) {
        self.length += 1;
        let [first, second] = self.fingerprint;
        self.fingerprint = [
            mix(first ^ key, 0x9e37_79b9_7f4a_7c15),
            mix(second.wrapping_add(key), 0xd6e8_feb8_6659_fd93),
        ];
    }

    #[inline(always)]
    pub fn add_launch(&mut self, gpu: Option<Id<Gpu>>, is_timed: bool) {
        if self.gpu.is_none() {
            self.gpu = gpu;
        }
        self.has_untimed_kernel |= !is_timed;
    }

    #[inline(always)]
    pub fn add_time(&mut self, span: Span, op: &Operation) {
        match &mut self.timed {
            Some(timed) => *timed = timed.join(span),
            None => (self.timed, self.site) = (Some(span), Some(op.site)),
        }
    }

    /// Whether a launch has said which GPU the instance is on.
    pub fn has_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// The instance's span, unless a kernel is untimed.
    pub fn gpu_span(&self) -> Option<Span> {
        self.timed.filter(|_| !self.has_untimed_kernel)
    }

    pub fn key(&self, tables: &mut Tables, process: &Process, origin: Id<Origin>) -> CallKey {
        let origin = tables.origins.table[origin];
        CallKey {
            program: tables.names.id_of(&*process.program),
            gpu: self.gpu.or(process.gpus.first().copied()),
            name: origin.name,
            path: origin.path,
            mode: origin.mode,
            steps: self.fingerprint,
            length: self.length,
        }
    }

    /// A signature and an origin settle the call within one process, at less cost than [`Self::key`].
    #[inline]
    pub fn signature(&self) -> Signature {
        Signature {
            fingerprint: self.fingerprint,
            length: self.length,
            gpu: self.gpu,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature {
    fingerprint: [u64; 2],
    length: usize,
    gpu: Option<Id<Gpu>>,
}

/// A permutation of the 64-bit numbers, so that two states never merge, however long a loop runs.
#[inline]
fn mix(value: u64, odd: u64) -> u64 {
    value.wrapping_mul(odd).rotate_left(29)
}
