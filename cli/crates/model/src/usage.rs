//! What a call uses beside its steps: memory, code and graphs.
//!
//! None of this decides how instances fold, so a first instance that warms a pool or loads a module
//! is still one with the rest.

use std::ops::{AddAssign, Index, IndexMut};

use serde::Serialize;
use strum::{EnumCount, IntoStaticStr, VariantArray};

use crate::{Bounds, Id, Source};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    EnumCount,
    IntoStaticStr,
    VariantArray,
    Serialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum UsageKind {
    Allocation,
    Free,
    /// Code was loaded or compiled.
    Load,
    Capture,
    Instantiation,
    /// An executable graph, or one of its nodes, was given new work.
    Update,
    Prefetch,
}

impl UsageKind {
    /// Whether every trace has it. Those of release 0.1 have only the work on graphs.
    pub fn is_always_recorded(self) -> bool {
        matches!(self, Self::Capture | Self::Instantiation | Self::Update)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MemoryKind {
    Device,
    Pool,
    Managed,
    Pinned,
    Registered,
    Virtual,
}

/// A set of kinds of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryKinds(u8);

impl MemoryKinds {
    pub fn iter(self) -> impl Iterator<Item = MemoryKind> {
        let all = MemoryKind::VARIANTS.iter().copied();
        all.filter(move |&kind| self.0 & 1 << kind as u8 != 0)
    }
}

impl From<MemoryKind> for MemoryKinds {
    fn from(kind: MemoryKind) -> Self {
        MemoryKinds(1 << kind as u8)
    }
}

impl Serialize for MemoryKinds {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

/// Some driver calls of one [kind](UsageKind).
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Amount {
    pub count: u64,
    pub bytes: u64,
    pub host_ns: u64,
    #[serde(skip)]
    pub memory: MemoryKinds,
    /// The user's line that made the first of them.
    #[serde(skip)]
    pub source: Option<Id<Source>>,
    /// One of them did what a loop can do once: got memory from the driver after giving some back,
    /// loaded code by a call of its own, or instantiated a graph after launching one.
    #[serde(skip)]
    pub is_renewal: bool,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        self.count += other.count;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.host_ns = self.host_ns.saturating_add(other.host_ns);
        self.is_renewal |= other.is_renewal;
        self.memory.0 |= other.memory.0;
        self.source = self.source.or(other.source);
    }
}

/// An amount of each kind.
#[derive(Clone, Debug, Default)]
pub struct Usage(pub [Amount; UsageKind::COUNT]);

impl Usage {
    /// The kinds that occur.
    pub fn iter(&self) -> impl Iterator<Item = (UsageKind, Amount)> {
        let all = UsageKind::VARIANTS.iter().copied().zip(self.0);
        all.filter(|(_, amount)| amount.count > 0)
    }

    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::default();
        self.iter()
            .for_each(|(kind, amount)| footprint.add(kind, amount));
        footprint
    }
}

impl Index<UsageKind> for Usage {
    type Output = Amount;

    fn index(&self, kind: UsageKind) -> &Amount {
        &self.0[kind as usize]
    }
}

impl IndexMut<UsageKind> for Usage {
    fn index_mut(&mut self, kind: UsageKind) -> &mut Amount {
        &mut self.0[kind as usize]
    }
}

impl AddAssign<&Usage> for Usage {
    fn add_assign(&mut self, other: &Usage) {
        other.iter().for_each(|(kind, amount)| self[kind] += amount);
    }
}

/// One `T` for what happens in a call, and one for what happens outside every call just before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct InAndBefore<T> {
    pub inside: T,
    pub before: T,
}

/// The figures of an instance that rules can bound, and that exports list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Figure {
    Streams,
    Allocations,
    AllocatedBytes,
    Loads,
    Captures,
    Instantiations,
    Updates,
    Prefetches,
}

impl Figure {
    /// What it counts, unless that is streams.
    pub fn kind(self) -> Option<UsageKind> {
        Some(match self {
            Figure::Streams => return None,
            Figure::Allocations | Figure::AllocatedBytes => UsageKind::Allocation,
            Figure::Loads => UsageKind::Load,
            Figure::Captures => UsageKind::Capture,
            Figure::Instantiations => UsageKind::Instantiation,
            Figure::Updates => UsageKind::Update,
            Figure::Prefetches => UsageKind::Prefetch,
        })
    }
}

/// A value of each [`Figure`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint([u64; Figure::COUNT]);

impl Footprint {
    pub fn add(&mut self, kind: UsageKind, amount: Amount) {
        let counted = match kind {
            UsageKind::Allocation => {
                let bytes = &mut self[Figure::AllocatedBytes];
                *bytes = bytes.saturating_add(amount.bytes);
                Figure::Allocations
            }
            UsageKind::Free => return,
            UsageKind::Load => Figure::Loads,
            UsageKind::Capture => Figure::Captures,
            UsageKind::Instantiation => Figure::Instantiations,
            UsageKind::Update => Figure::Updates,
            UsageKind::Prefetch => Figure::Prefetches,
        };
        self[counted] += amount.count;
    }
}

impl Index<Figure> for Footprint {
    type Output = u64;

    fn index(&self, figure: Figure) -> &u64 {
        &self.0[figure as usize]
    }
}

impl IndexMut<Figure> for Footprint {
    fn index_mut(&mut self, figure: Figure) -> &mut u64 {
        &mut self.0[figure as usize]
    }
}

impl Bounds<Footprint> {
    /// Widens each figure's bounds to hold one more instance.
    pub fn include(&mut self, footprint: Footprint) {
        for &figure in Figure::VARIANTS {
            self.min[figure] = self.min[figure].min(footprint[figure]);
            self.max[figure] = self.max[figure].max(footprint[figure]);
        }
    }
}
