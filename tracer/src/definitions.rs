//! Gives ids to the things that records refer to, and writes each of them once.
//!
//! All of this is under one lock, which threads keep off the launch path with caches of their own.
//! Neither CUDA nor CUPTI is called while it is held.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};

use launchtrace_format::{
    Attributes, KernelDetails, MAX_SYMBOL, MAX_TEXT, Module, Record, SourceFrame, Stream,
    TroubleKind, clip,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::journal::LaneWriter;

#[derive(PartialEq, Eq, Hash)]
struct KernelKey {
    symbol: Vec<u8>,
    attributes: Option<Attributes>,
    details: KernelDetails,
}

pub struct Definitions {
    lane: LaneWriter,
    kernels: FxHashMap<KernelKey, u32>,
    streams: FxHashMap<Stream, u32>,
    modules: FxHashMap<(Vec<u8>, Vec<u8>), u32>,
    frames: FxHashMap<(u32, u32, u64), u32>,
    names: FxHashSet<u32>,
    devices: FxHashSet<u32>,
    /// The symbols of kernels that launch kernels.
    parent_kernels: FxHashSet<Vec<u8>>,
    troubles: FxHashSet<TroubleKind>,
}

/// The id of `key`, after calling `define` with it if it is new.
fn intern<K: Hash + Eq>(ids: &mut FxHashMap<K, u32>, key: K, define: impl FnOnce(u32)) -> u32 {
    let next = ids.len() as u32 + 1;
    match ids.entry(key) {
        Entry::Occupied(known) => *known.get(),
        Entry::Vacant(new) => {
            define(next);
            *new.insert(next)
        }
    }
}

fn write(lane: &mut LaneWriter, record: &Record<'_>) {
    lane.write(crate::stamp_at(crate::now()), record);
}

impl Definitions {
    pub fn new(lane: LaneWriter) -> Self {
        Definitions {
            lane,
            kernels: FxHashMap::default(),
            streams: FxHashMap::default(),
            modules: FxHashMap::default(),
            frames: FxHashMap::default(),
            names: FxHashSet::default(),
            devices: FxHashSet::default(),
            parent_kernels: FxHashSet::default(),
            troubles: FxHashSet::default(),
        }
    }

    pub fn write(&mut self, record: &Record<'_>) {
        write(&mut self.lane, record);
    }

    pub fn kernel(
        &mut self,
        symbol: &[u8],
        attributes: Option<Attributes>,
        details: KernelDetails,
    ) -> u32 {
        let symbol = clip(symbol, MAX_SYMBOL);
        let key = KernelKey {
            symbol: symbol.to_vec(),
            attributes,
            details,
        };
        intern(&mut self.kernels, key, |id| {
            write(
                &mut self.lane,
                &Record::Kernel {
                    id,
                    symbol,
                    attributes,
                },
            );
            write(&mut self.lane, &Record::KernelDetails { id, details });
        })
    }

    pub fn device_launcher(&mut self, symbol: &[u8], launches_kernels: bool) {
        let symbol = clip(symbol, MAX_SYMBOL);
        self.write(&Record::DeviceLauncher { symbol });
        if launches_kernels {
            self.parent_kernels.insert(symbol.to_vec());
        }
    }

    pub fn launches_kernels(&self, kernel: u32) -> bool {
        !self.parent_kernels.is_empty()
            && self
                .kernels
                .iter()
                .any(|(key, &id)| id == kernel && self.parent_kernels.contains(&key.symbol))
    }

    /// `stream.id` is ignored.
    pub fn stream(&mut self, stream: Stream) -> u32 {
        intern(&mut self.streams, stream, |id| {
            write(&mut self.lane, &Record::Stream(Stream { id, ..stream }))
        })
    }

    /// `describe` is called only for a module that is new, and its `id` is ignored.
    pub fn module<'a>(
        &mut self,
        name: &[u8],
        build_id: &[u8],
        describe: impl FnOnce() -> Module<'a>,
    ) -> u32 {
        intern(
            &mut self.modules,
            (name.to_vec(), build_id.to_vec()),
            |id| {
                write(&mut self.lane, &Record::Module(Module { id, ..describe() }));
            },
        )
    }

    pub fn frame(&mut self, parent: u32, module: u32, address: u64) -> u32 {
        intern(&mut self.frames, (parent, module, address), |id| {
            write(
                &mut self.lane,
                &Record::Frame {
                    id,
                    parent,
                    module,
                    address,
                },
            );
        })
    }

    /// Python frames are in the same tree, under a module that no library has.
    pub fn python_frame(&mut self, parent: u32, source: SourceFrame<'_>) -> u32 {
        let key = (parent, u32::MAX, FxBuildHasher.hash_one(&source));
        intern(&mut self.frames, key, |id| {
            write(&mut self.lane, &Record::PythonFrame { id, parent, source });
        })
    }

    /// NVTX numbers its names itself, since they outlive a journal in a forked child.
    pub fn name(&mut self, id: u32, text: &[u8]) {
        if self.names.insert(id) {
            self.write(&Record::Name {
                id,
                text: clip(text, MAX_TEXT),
            });
        }
    }

    pub fn first_use_of_device(&mut self, ordinal: u32) -> bool {
        self.devices.insert(ordinal)
    }

    pub fn first_trouble(&mut self, kind: TroubleKind) -> bool {
        self.troubles.insert(kind)
    }
}
