//! What the files that people keep have in common: snapshots, rules, traces and exports.

pub(crate) mod atomic;
pub mod count;
pub(crate) mod precious;
pub(crate) mod stored;
