//! Sets compiled kernels against launched ones.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use launchtrace_cubin::{ComputeCapability, Image, Inventory, Kernel, Placed, code_bytes};
use launchtrace_model::{Call, Trace};
use launchtrace_names::KernelName;
use rustc_hash::FxHashSet;

/// What some traces launched.
#[derive(Default)]
pub struct Launches {
    pub gpus: BTreeSet<ComputeCapability>,
    /// The launched kernels by signature, so that a rebuilt binary still matches.
    kernels: BTreeMap<String, Launched>,
}

pub struct Launched {
    pub name: KernelName,
    /// The number of launches from each call.
    pub calls: BTreeMap<String, u64>,
}

/// Some kernels, and the size of the entries in question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Share {
    pub kernels: u64,
    pub code_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Launched,
    NeverLaunched,
    /// No traced GPU could have launched the kernel.
    OtherGpus,
}

pub struct KernelUsage<'a> {
    pub launched: Option<&'a Launched>,
    /// The kernel's entries in the images that the traced GPUs load.
    pub loadable: Vec<Placed<'a>>,
}

/// How much of an inventory was launched. The three shares' bytes add up to the inventory's.
pub struct Usage<'a> {
    pub gpus: &'a BTreeSet<ComputeCapability>,
    /// The usage of each kernel of the inventory, in its order.
    pub kernels: Vec<KernelUsage<'a>>,
    pub launched: Share,
    pub never_launched: Share,
    /// Every entry that no traced GPU loads, and the kernels that have no other entry.
    pub other_gpus: Share,
    /// The launched kernels that no binary has: compiled at run time, or from another library.
    pub not_found: Vec<&'a Launched>,
}

impl Launches {
    /// Adds the kernels that `calls` launched, and the GPUs of `trace`.
    pub fn add_calls(&mut self, trace: &Trace, calls: &[Call]) {
        let gpus = trace.gpus.values().iter().map(|gpu| ComputeCapability {
            major: gpu.limits.major,
            minor: gpu.limits.minor,
        });
        self.gpus.extend(gpus);
        for &call in calls {
            for kernel in trace.kernel_summaries(&[call]) {
                self.add(
                    &trace.kernels[kernel.id].names,
                    call.name(),
                    kernel.launches,
                );
            }
        }
    }

    pub fn add(&mut self, name: &KernelName, call: &str, count: u64) {
        let launched = self
            .kernels
            .entry(name.signature())
            .or_insert_with(|| Launched {
                name: name.clone(),
                calls: BTreeMap::new(),
            });
        *launched.calls.entry(call.to_owned()).or_default() += count;
    }

    /// Keeps the kernels whose name passes `keep`.
    pub fn retain(&mut self, keep: impl Fn(&KernelName) -> bool) {
        self.kernels.retain(|_, launched| keep(&launched.name));
    }
}

impl Launched {
    pub fn count(&self) -> u64 {
        self.calls.values().sum()
    }
}

impl KernelUsage<'_> {
    pub fn launches(&self) -> u64 {
        self.launched.map_or(0, Launched::count)
    }

    pub fn status(&self) -> Status {
        match self.launched {
            Some(_) => Status::Launched,
            None if self.loadable.is_empty() => Status::OtherGpus,
            None => Status::NeverLaunched,
        }
    }
}

impl<'a> Usage<'a> {
    pub fn new(inventory: &Inventory<'a>, launches: &'a Launches) -> Self {
        let loadable = loadable_images(inventory, &launches.gpus);
        let mut not_found: BTreeMap<_, _> = launches.kernels.iter().collect();
        let usage_of = |kernel: &Kernel<'a>| KernelUsage {
            launched: not_found.remove(&kernel.name.signature()),
            loadable: (kernel.entries.iter())
                .filter(|placed| loadable.contains(&std::ptr::from_ref(placed.image)))
                .copied()
                .collect(),
        };
        let kernels: Vec<_> = inventory.kernels.iter().map(usage_of).collect();

        let [mut launched, mut never_launched, mut other_gpus] = [Share::default(); 3];
        for usage in &kernels {
            let share = match usage.status() {
                Status::Launched => &mut launched,
                Status::NeverLaunched => &mut never_launched,
                Status::OtherGpus => &mut other_gpus,
            };
            share.kernels += 1;
            share.code_bytes += code_bytes(&usage.loadable);
        }
        other_gpus.code_bytes =
            inventory.code_bytes() - launched.code_bytes - never_launched.code_bytes;
        Self {
            gpus: &launches.gpus,
            kernels,
            launched,
            never_launched,
            other_gpus,
            not_found: not_found.into_values().collect(),
        }
    }
}

/// The image that the driver picks from each translation unit for each GPU. With no GPU known,
/// none can be ruled out.
fn loadable_images(
    inventory: &Inventory,
    gpus: &BTreeSet<ComputeCapability>,
) -> FxHashSet<*const Image> {
    let mut loadable = FxHashSet::default();
    for binary in inventory.binaries {
        let units = binary
            .images
            .iter()
            .into_group_map_by(|image| image.unit.number);
        for images in units.values() {
            let best_for = |&gpu| {
                let able = images.iter().filter(|image| image.target.runs_on(gpu));
                able.max_by_key(|image| image.target.preference())
            };
            let picked: Vec<_> = if gpus.is_empty() {
                images.iter().collect()
            } else {
                gpus.iter().filter_map(best_for).collect()
            };
            loadable.extend(picked.into_iter().map(|&image| std::ptr::from_ref(image)));
        }
    }
    loadable
}
