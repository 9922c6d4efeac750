//! The facts that a snapshot can hold of a call, and the options that choose sets of them.

use std::collections::BTreeSet;

use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

/// Something that a snapshot may hold beside each call's kinds of step and base names of kernels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Fact {
    /// The template arguments that tell a kernel from the others of its sequence.
    DistinguishingArguments,
    /// A kernel's namespaces, parameters and all its template arguments.
    WholeNames,
    /// That the call is made at all. Every level holds this and the next.
    Presence,
    /// How often a block of steps repeats.
    Repeats,
    Blocks,
    /// A launch's cluster, whether it is cooperative or programmatic, and whether it reads before it waits.
    LaunchAttributes,
    /// Each step's stream role and dependencies.
    Streams,
    /// Whether a kernel has more than a little local memory.
    Spills,
    Shared,
    Grids,
    /// The bytes of copies, memsets, allocations and prefetches, and whether a copy is pageable.
    Sizes,
    /// Registers and local memory.
    Resources,
    /// How often each sequence occurs.
    Counts,
    /// The host waits between calls.
    Waits,
    /// The calls that the driver refused, and the captures that broke.
    FailedCalls,
    Order,
    Allocations,
    /// Prefetches, instantiations, polls, host functions and wait-values.
    Uses,
    /// The findings that are only warnings.
    Warnings,
    /// Those parts of the other facts that release 0.1 did not record.
    Usage,
}

pub type Facts = BTreeSet<Fact>;

/// The facts that `--ignore` takes.
pub const IGNORABLE: [Fact; 10] = [
    Fact::Counts,
    Fact::Order,
    Fact::Streams,
    Fact::Grids,
    Fact::Sizes,
    Fact::Shared,
    Fact::Spills,
    Fact::Allocations,
    Fact::Uses,
    Fact::Warnings,
];

/// How much a snapshot says about a call.
#[derive(Clone, Copy, Default, PartialEq, Display, IntoStaticStr, VariantArray, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Strictness {
    /// All that is steady: steps, streams, sizes, allocations, counts and order
    #[default]
    Stable,
    /// Just kernels, memsets, copies and host waits, in order
    Sequence,
    /// And block sizes
    Block,
    /// And grids
    Grid,
    /// And registers, shared memory and local memory
    Resources,
}

impl Strictness {
    pub(super) fn facts(self) -> Facts {
        let (mut facts, added): (_, &[Fact]) = match self {
            Self::Sequence => (Facts::new(), &[Fact::Waits, Fact::FailedCalls]),
            Self::Block => (
                Self::Sequence.facts(),
                &[Fact::Blocks, Fact::LaunchAttributes],
            ),
            Self::Grid => (Self::Block.facts(), &[Fact::Grids]),
            Self::Resources => (Self::Grid.facts(), &[Fact::Resources, Fact::Shared]),
            Self::Stable => (&Self::Block.facts() | &[Fact::Usage].into(), &IGNORABLE),
        };
        facts.extend(added);
        facts
    }
}

/// What tells one kernel from another.
#[derive(Clone, Copy, Default, PartialEq, Display, IntoStaticStr, VariantArray, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Names {
    /// Its namespaces, template arguments and parameters too
    #[default]
    Whole,
    /// Only the function's name, for one snapshot across versions of a library
    Base,
}
