//! The facts that a snapshot can hold of a call, and the options that choose sets of them.

use std::collections::BTreeSet;

use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

/// Something that a snapshot may hold beside each call's kinds of step and base names of kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// The template arguments that tell a kernel from the others of its sequence.
    DistinguishingArguments,
    /// A kernel's namespaces, parameters and all its template arguments.
    WholeNames,
    Blocks,
    /// A launch's cluster, and whether it is cooperative or programmatic.
    LaunchAttributes,
    Grids,
    /// Registers, shared memory and local memory.
    Resources,
    /// How often each sequence occurs.
    Counts,
    WaitsBetweenCalls,
    /// The calls that the driver refused, and the captures that broke.
    FailedCalls,
}

pub type Facts = BTreeSet<Fact>;

/// How much a snapshot says about a launch. Each level adds to the one before.
#[derive(Clone, Copy, Default, PartialEq, Display, IntoStaticStr, VariantArray, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Strictness {
    /// Kernels, memsets, copies and host waits, in order
    Sequence,
    /// And block sizes, which do not follow the number of SMs
    #[default]
    Block,
    /// And grids
    Grid,
    /// And registers, shared memory and local memory
    Resources,
}

impl Strictness {
    pub(super) fn facts(self) -> Facts {
        let (mut facts, added): (_, &[Fact]) = match self {
            Self::Sequence => (Facts::new(), &[Fact::WaitsBetweenCalls, Fact::FailedCalls]),
            Self::Block => (
                Self::Sequence.facts(),
                &[Fact::Blocks, Fact::LaunchAttributes],
            ),
            Self::Grid => (Self::Block.facts(), &[Fact::Grids]),
            Self::Resources => (Self::Grid.facts(), &[Fact::Resources]),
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
