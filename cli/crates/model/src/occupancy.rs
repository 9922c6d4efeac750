//! Theoretical occupancy: how many blocks of a launch fit on one SM at once, and what stops more.

use std::fmt;

use serde::Serialize;

const WARP: u64 = 32;
const MAX_BLOCK_THREADS: u64 = 1024;
/// An SM's registers are split evenly between its schedulers, and a warp lives on one of them.
const SCHEDULERS: u64 = 4;
/// A warp gets its registers in multiples of this.
const REGISTER_UNIT: u64 = 256;
const MAX_THREAD_REGISTERS: u64 = 256;
const KIB: u64 = 1024;

/// What a GPU offers, as its driver reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    pub major: u32,
    pub minor: u32,
    pub sms: u32,
    pub threads_per_sm: u32,
    pub blocks_per_sm: u32,
    pub registers_per_sm: u32,
    pub shared_per_sm: u32,
    pub shared_reserved_per_block: u32,
}

/// What one block of a launch asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub threads: u32,
    /// Registers a thread.
    pub registers: u32,
    /// Static and dynamic shared memory, without the part that the driver reserves.
    pub shared_bytes: u32,
    /// The preferred share of the SM's shared memory, if the kernel states one.
    pub carveout_percent: Option<u32>,
    /// Blocks a cluster; 0 or 1 without clusters.
    pub cluster_blocks: u32,
    /// The barriers that a block uses, or 0 if that is not known.
    pub barriers: u32,
    /// What a block takes of an SM's virtual resources, as by allocating tensor memory.
    pub virtual_resources: u32,
}

/// A resource of an SM that can run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Warps,
    Registers,
    SharedMemory,
    Blocks,
    Barriers,
    VirtualResources,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warps => "warps",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Blocks => "blocks",
            Self::Barriers => "barriers",
            Self::VirtualResources => "virtual resources",
        })
    }
}

#[derive(Debug, PartialEq)]
pub struct Occupancy {
    /// 0 if not even one block fits.
    pub blocks_per_sm: u32,
    /// Every resource that has no room for one more block.
    pub limited_by: Vec<Limit>,
    /// Resident warps over the SM's most, from 0 to 1.
    pub theoretical: f64,
}

impl Occupancy {
    /// How many times a grid of `blocks` fills the GPU.
    pub fn waves(&self, gpu: &Gpu, blocks: u64) -> Option<f64> {
        let resident = u64::from(gpu.sms) * u64::from(self.blocks_per_sm);
        (resident > 0).then(|| blocks as f64 / resident as f64)
    }
}

/// The occupancy of a launch, or `None` where it would be a guess: on an unknown architecture, with
/// a figure missing, or with clusters, whose placement depends on how the SMs are grouped.
pub fn occupancy(gpu: &Gpu, demand: &Demand) -> Option<Occupancy> {
    let (shared_memory, barriers) = (SharedMemory::of(gpu)?, demand.barriers);
    let warps_per_sm = u64::from(gpu.threads_per_sm) / WARP;
    let described = warps_per_sm > 0 && gpu.blocks_per_sm > 0 && gpu.registers_per_sm > 0;
    if !described || demand.threads == 0 || demand.cluster_blocks > 1 {
        return None;
    }

    let warps = u64::from(demand.threads).div_ceil(WARP);
    let launchable = warps * WARP <= MAX_BLOCK_THREADS;
    let by_warps = if launchable { warps_per_sm / warps } else { 0 };
    let room = [
        (Limit::Warps, by_warps),
        (Limit::Registers, blocks_by_registers(gpu, demand, warps)),
        (Limit::SharedMemory, shared_memory.blocks(gpu, demand)),
        (Limit::Blocks, u64::from(gpu.blocks_per_sm)),
        (Limit::Barriers, blocks_by_barriers(gpu, barriers)),
        (
            Limit::VirtualResources,
            blocks_by_virtual_resources(gpu, demand),
        ),
    ];
    let blocks = room.iter().map(|&(_, blocks)| blocks).min()?;
    let tightest = room.iter().filter(|&&(_, fits)| fits == blocks);
    Some(Occupancy {
        blocks_per_sm: u32::try_from(blocks).ok()?,
        limited_by: tightest.map(|&(limit, _)| limit).collect(),
        theoretical: (blocks * warps) as f64 / warps_per_sm as f64,
    })
}

/// Barriers are shared out from sm_90 on. An SM always has one for each block that it can hold.
fn blocks_by_barriers(gpu: &Gpu, barriers: u32) -> u64 {
    let per_block = match (gpu.major, gpu.minor) {
        _ if gpu.major < 9 || barriers <= 1 => return u64::MAX,
        (9 | 10, 0) => 2,
        _ => 1,
    };
    u64::from(gpu.blocks_per_sm) * per_block / u64::from(barriers)
}

/// An SM has 128 of them from sm_100 on.
fn blocks_by_virtual_resources(gpu: &Gpu, demand: &Demand) -> u64 {
    let blocks = 128_u64.checked_div(demand.virtual_resources.into());
    blocks.filter(|_| gpu.major >= 10).unwrap_or(u64::MAX)
}

fn blocks_by_registers(gpu: &Gpu, demand: &Demand, warps: u64) -> u64 {
    let per_thread = u64::from(demand.registers);
    if per_thread > MAX_THREAD_REGISTERS {
        return 0;
    }
    let per_warp = (per_thread * WARP).next_multiple_of(REGISTER_UNIT);
    (u64::from(gpu.registers_per_sm) / SCHEDULERS)
        .checked_div(per_warp)
        .map_or(u64::MAX, |per_scheduler| per_scheduler * SCHEDULERS / warps)
}

/// How an architecture divides its shared memory.
struct SharedMemory {
    /// A block gets its bytes in multiples of this.
    unit: u64,
    /// The sizes, in KiB, to which an SM can set its shared memory. The rest is L1 cache.
    carveouts: &'static [u64],
}

impl SharedMemory {
    fn of(gpu: &Gpu) -> Option<Self> {
        let (unit, carveouts): (_, &[u64]) = match (gpu.major, gpu.minor) {
            (7, 0 | 2) => (256, &[0, 8, 16, 32, 64, 96]),
            (7, 5) => (256, &[32, 64]),
            (8, 0 | 7) => (128, &[0, 8, 16, 32, 64, 100, 132, 164]),
            (8, 6 | 8 | 9) | (12, 0 | 1) => (128, &[0, 8, 16, 32, 64, 100]),
            (9 | 11, 0) | (10, 0 | 1 | 3) => (128, &[0, 8, 16, 32, 64, 100, 132, 164, 196, 228]),
            (10, 7) => (128, &[0, 8, 16, 32, 64, 100, 132, 164, 196, 228, 328]),
            _ => return None,
        };
        (gpu.shared_per_sm > 0).then_some(Self { unit, carveouts })
    }

    fn blocks(&self, gpu: &Gpu, demand: &Demand) -> u64 {
        let per_block = (u64::from(demand.shared_bytes) + u64::from(gpu.shared_reserved_per_block))
            .next_multiple_of(self.unit);
        let percent = demand.carveout_percent.unwrap_or(100).min(100);
        let preferred = u64::from(gpu.shared_per_sm) * u64::from(percent) / 100;
        // A preference gives way when one block needs more.
        let wanted = preferred.max(per_block);
        let mut sizes = self.carveouts.iter().map(|kib| kib * KIB);
        let carveout = sizes.find(|&size| size >= wanted).unwrap_or(0);
        carveout.checked_div(per_block).unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Limit::*;
    use super::*;

    const H100: Gpu = Gpu {
        major: 9,
        minor: 0,
        sms: 132,
        threads_per_sm: 2048,
        blocks_per_sm: 32,
        registers_per_sm: 65536,
        shared_per_sm: 233_472,
        shared_reserved_per_block: 1024,
    };
    const T4: Gpu = Gpu {
        major: 7,
        minor: 5,
        sms: 40,
        threads_per_sm: 1024,
        blocks_per_sm: 16,
        registers_per_sm: 65536,
        shared_per_sm: 65536,
        shared_reserved_per_block: 0,
    };

    fn demand(threads: u32, registers: u32, shared_bytes: u32) -> Demand {
        Demand {
            threads,
            registers,
            shared_bytes,
            ..Demand::default()
        }
    }

    fn fit(gpu: &Gpu, demand: Demand) -> (u32, Vec<Limit>) {
        let found = occupancy(gpu, &demand).unwrap();
        (found.blocks_per_sm, found.limited_by)
    }

    #[test]
    fn tensor_memory_leaves_room_for_one_block() {
        let demand = Demand {
            virtual_resources: 128,
            ..demand(128, 32, 256)
        };
        let fit = occupancy(&Gpu { major: 10, ..H100 }, &demand).unwrap();
        assert_eq!(
            (fit.blocks_per_sm, fit.limited_by),
            (1, vec![VirtualResources])
        );
    }

    #[test]
    fn named_barriers_limit_blocks_from_sm_90() {
        let fit = |gpu, barriers| {
            occupancy(
                gpu,
                &Demand {
                    barriers,
                    ..demand(128, 16, 0)
                },
            )
            .unwrap()
        };
        assert_eq!(
            (fit(&H100, 16).blocks_per_sm, fit(&H100, 16).limited_by),
            (4, vec![Barriers])
        );
        assert_eq!(fit(&H100, 1), fit(&H100, 0));
        assert_eq!(fit(&T4, 16), fit(&T4, 0));
    }

    #[test]
    fn sm_107_has_a_larger_carveout() {
        let gpu = Gpu {
            major: 10,
            minor: 7,
            shared_per_sm: 328 * 1024,
            ..H100
        };
        assert_eq!(
            fit(&gpu, demand(128, 16, 100 * 1024)),
            (3, vec![SharedMemory])
        );
    }

    #[test]
    fn agrees_with_nsight_compute() {
        let partition = occupancy(&H100, &demand(320, 62, 15_360)).unwrap();
        assert_eq!(partition.blocks_per_sm, 3);
        assert_eq!(partition.theoretical, 0.46875);
        assert_eq!(partition.waves(&H100, 198), Some(0.5));
        let small_sort = fit(&H100, demand(256, 32, 9728));
        assert_eq!(small_sort, (8, vec![Warps, Registers]));
    }

    #[test]
    fn names_each_limit() {
        assert_eq!(fit(&H100, demand(32, 16, 0)), (32, vec![Blocks]));
        assert_eq!(fit(&H100, demand(100, 16, 0)), (16, vec![Warps]));
        assert_eq!(fit(&H100, demand(256, 181, 0)), (1, vec![Registers]));
        assert_eq!(fit(&H100, demand(32, 16, 32_768)), (6, vec![SharedMemory]));
    }

    #[test]
    fn a_warp_cannot_pool_the_registers_of_two_schedulers() {
        // 25 warps of 2,560 registers fit in the SM's total, but only 6 in each quarter.
        assert_eq!(fit(&H100, demand(32, 80, 0)).0, 24);
    }

    #[test]
    fn shared_memory_goes_past_48_kib_up_to_the_sm() {
        assert_eq!(fit(&H100, demand(128, 32, 100_000)).0, 2);
        assert_eq!(fit(&H100, demand(128, 32, 232_448)).0, 1);
        assert_eq!(fit(&H100, demand(128, 32, 232_449)).0, 0);
    }

    #[test]
    fn a_carveout_rounds_up_and_always_holds_one_block() {
        let blocks = |gpu, percent, shared_bytes| {
            let demand = Demand {
                carveout_percent: Some(percent),
                ..demand(32, 16, shared_bytes)
            };
            fit(gpu, demand).0
        };
        assert_eq!(blocks(&H100, 30, 15_360), 6);
        assert_eq!(blocks(&H100, 0, 15_360), 1);
        assert_eq!(blocks(&H100, 0, 0), 8);
        assert_eq!(blocks(&T4, 0, 4096), 8);
        assert_eq!(blocks(&T4, 0, 0), 16);
    }

    #[test]
    fn does_not_guess() {
        let plain = demand(256, 32, 0);
        for (major, minor) in [(6, 1), (9, 1), (12, 2), (13, 0)] {
            let mut unknown = H100;
            (unknown.major, unknown.minor) = (major, minor);
            assert_eq!(occupancy(&unknown, &plain), None);
        }
        let mut undescribed = H100;
        undescribed.threads_per_sm = 0;
        assert_eq!(occupancy(&undescribed, &plain), None);
        let mut clustered = plain;
        clustered.cluster_blocks = 4;
        assert_eq!(occupancy(&H100, &clustered), None);
    }

    proptest! {
        #[test]
        fn any_figures_from_a_damaged_trace_give_a_share(n in any::<[u32; 9]>(), shift in 0..32u32) {
            let n = n.map(|value| value >> shift);
            let gpu = Gpu {
                threads_per_sm: n[0],
                blocks_per_sm: n[1],
                registers_per_sm: n[2],
                shared_per_sm: n[3],
                shared_reserved_per_block: n[4],
                ..H100
            };
            let demand = Demand { carveout_percent: Some(n[5]), ..demand(n[6], n[7], n[8]) };
            if let Some(found) = occupancy(&gpu, &demand) {
                prop_assert!((0.0..=1.0).contains(&found.theoretical));
                prop_assert!(!found.limited_by.is_empty());
            }
        }
    }
}
