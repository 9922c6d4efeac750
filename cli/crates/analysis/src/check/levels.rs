//! The levels of detail, which the command line and a snapshot spell alike.

use launchtrace_text::spelling::unknown;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// How much a snapshot says about a launch. Each level adds to the one before.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    IntoStaticStr,
    VariantArray,
    EnumMessage,
)]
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

/// What tells one kernel from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr, VariantArray, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum Names {
    /// Its namespaces, template arguments and parameters too
    #[default]
    Whole,
    /// Only the function's name, for one snapshot across versions of a library
    Base,
}

/// A level as the command line and the file spell it.
pub fn word(level: impl Into<&'static str>) -> &'static str {
    level.into()
}

/// The level that a line of a file names.
pub fn level<L: VariantArray + Copy + Into<&'static str>>(
    key: &str,
    value: &str,
) -> Result<L, String> {
    let known = || L::VARIANTS.iter().copied();
    let found = known().find(|&level| word(level) == value);
    found.ok_or_else(|| unknown(key, value, known().map(word)))
}
