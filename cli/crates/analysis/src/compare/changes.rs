//! The ways in which two steps that stand for each other can differ.

use std::fmt;

use launchtrace_model::{Dim3, Launch, SharedMode, Step, Work};
use launchtrace_text::units;
use serde::Serialize;

use super::KernelMatch;

/// What differs between two steps that stand for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The kernel's template arguments, parameters or namespaces.
    Arguments,
    Grid,
    Block,
    Cluster,
    Registers,
    Shared,
    Bytes,
}

/// A [`Change`], or a difference between two launches that it does not list.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub enum AnyChange {
    Listed(Change),
    Attribute(AttributeChange),
}

/// An attribute of a launch that differs, with its new value. In JSON it is just its name.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "&str")]
pub enum AttributeChange {
    /// In bytes for each thread.
    Local(u32),
    Cooperative(bool),
    Programmatic(bool),
    PreferredCluster(Option<Dim3>),
    SharedMode(Option<SharedMode>),
}

impl AttributeChange {
    pub(super) fn between(old: &Launch, new: &Launch) -> impl Iterator<Item = Self> + use<> {
        let local = new.local.filter(|_| known_to_differ(old.local, new.local));
        let found = [
            local.map(Self::Local),
            (old.cooperative != new.cooperative).then_some(Self::Cooperative(new.cooperative)),
            (old.programmatic != new.programmatic).then_some(Self::Programmatic(new.programmatic)),
            (old.preferred_cluster != new.preferred_cluster)
                .then_some(Self::PreferredCluster(new.preferred_cluster)),
            (old.shared_mode != new.shared_mode).then_some(Self::SharedMode(new.shared_mode)),
        ];
        found.into_iter().flatten()
    }
}

impl From<AttributeChange> for &str {
    fn from(change: AttributeChange) -> Self {
        match change {
            AttributeChange::Local(_) => "local",
            AttributeChange::Cooperative(_) => "cooperative",
            AttributeChange::Programmatic(_) => "programmatic",
            AttributeChange::PreferredCluster(_) => "preferred_cluster",
            AttributeChange::SharedMode(_) => "shared_mode",
        }
    }
}

/// What the launch becomes: `local 8 B`, `cooperative` or `not programmatic`.
impl fmt::Display for AttributeChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name: &str = (*self).into();
        match *self {
            Self::Local(bytes) => write!(f, "{name} {} B", units::number(bytes.into())),
            Self::Cooperative(true) | Self::Programmatic(true) => f.write_str(name),
            Self::Cooperative(false) | Self::Programmatic(false) => write!(f, "not {name}"),
            Self::PreferredCluster(cluster) => write!(
                f,
                "preferred cluster {}",
                cluster.map_or("none".into(), units::dim3)
            ),
            Self::SharedMode(mode) => write!(
                f,
                "shared memory {}",
                mode.map_or("as compiled", SharedMode::label)
            ),
        }
    }
}

/// What the driver did not say has not changed.
fn known_to_differ<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
    old.zip(new).is_some_and(|(old, new)| old != new)
}

/// If the steps repeat, `rounds` gives the old and the new work of each round.
pub(super) fn between<'t>(
    old: &Step<'_>,
    new: &Step<'_>,
    kernel: Option<KernelMatch>,
    rounds: impl Iterator<Item = [&'t Work; 2]>,
) -> Vec<Change> {
    let mut grid = old.grids != new.grids;
    let mut bytes = old.bytes != new.bytes;
    let mut shared = known_to_differ(old.shared, new.shared);
    for [old, new] in rounds {
        bytes |= old.bytes() != new.bytes();
        if let (Some(old), Some(new)) = (old.launch(), new.launch()) {
            grid |= old.grid != new.grid;
            shared |= known_to_differ(old.shared(), new.shared());
        }
    }
    let launches = old.work.launch().zip(new.work.launch());
    let found = [
        (
            Change::Arguments,
            kernel.is_some_and(|level| level != KernelMatch::FullName),
        ),
        (Change::Grid, grid),
        (
            Change::Block,
            launches.is_some_and(|(old, new)| old.block != new.block),
        ),
        (
            Change::Cluster,
            launches.is_some_and(|(old, new)| old.cluster != new.cluster),
        ),
        (
            Change::Registers,
            launches.is_some_and(|(old, new)| known_to_differ(old.registers, new.registers)),
        ),
        (Change::Shared, shared),
        (Change::Bytes, bytes),
    ];
    found
        .into_iter()
        .filter_map(|(change, is)| is.then_some(change))
        .collect()
}
