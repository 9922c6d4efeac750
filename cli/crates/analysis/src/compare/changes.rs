//! The ways in which two steps that stand for each other can differ.

use launchtrace_model::{Launch, Step, Work};
use serde::Serialize;
use strum::VariantArray;

use super::kernels::KernelMatch;
use super::placement::Moved;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, VariantArray)]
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
    Local,
    Cooperative,
    Programmatic,
    PreferredCluster,
    SharedMode,
    Stream,
    /// The steps on other streams that the step waits for.
    After,
}

/// What the driver did not say has not changed.
fn known_to_differ<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
    old.zip(new).is_some_and(|(old, new)| old != new)
}

/// If the steps repeat, `rounds` gives the old and the new work of each round. The bounds of a
/// repeated step can agree while its rounds do not.
pub(super) fn between<'t>(
    old: &Step<'_>,
    new: &Step<'_>,
    kernel: Option<KernelMatch>,
    moved: &Moved,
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
    let launch = |differs: fn(&Launch, &Launch) -> bool| {
        launches.is_some_and(|(old, new)| differs(old, new))
    };
    let applies = |change: &Change| match change {
        Change::Arguments => kernel.is_some_and(|level| level != KernelMatch::FullName),
        Change::Grid => grid,
        Change::Block => launch(|old, new| old.block != new.block),
        Change::Cluster => launch(|old, new| old.cluster != new.cluster),
        Change::Registers => launch(|old, new| known_to_differ(old.registers, new.registers)),
        Change::Shared => shared,
        Change::Bytes => bytes,
        Change::Local => launch(|old, new| known_to_differ(old.local, new.local)),
        Change::Cooperative => launch(|old, new| old.cooperative != new.cooperative),
        Change::Programmatic => launch(|old, new| old.programmatic != new.programmatic),
        Change::PreferredCluster => {
            launch(|old, new| old.preferred_cluster != new.preferred_cluster)
        }
        Change::SharedMode => launch(|old, new| old.shared_mode != new.shared_mode),
        Change::Stream => moved.has_other_stream,
        Change::After => !moved.lost.is_empty() || !moved.gained.is_empty(),
    };
    Change::VARIANTS.iter().copied().filter(applies).collect()
}
