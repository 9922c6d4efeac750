//! The levels of detail, which the command line and a snapshot spell alike.

use clap::ValueEnum;

use crate::spelling::unknown;

/// How much a snapshot says about a launch. Each level adds to the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Names {
    /// Its namespaces, template arguments and parameters too
    #[default]
    Whole,
    /// Only the function's name, for one snapshot across versions of a library
    Base,
}

/// A level as the command line and the file spell it.
pub(crate) fn word(level: impl ValueEnum) -> String {
    let value = level.to_possible_value();
    value.map_or(String::new(), |value| value.get_name().to_owned())
}

/// The level that a line of a file names.
pub(crate) fn level<L: ValueEnum>(key: &str, value: &str) -> Result<L, String> {
    L::from_str(value, false).map_err(|_| {
        let known: Vec<String> = L::value_variants().iter().cloned().map(word).collect();
        unknown(key, value, known.iter().map(String::as_str))
    })
}
