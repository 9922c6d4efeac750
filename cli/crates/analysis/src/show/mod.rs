//! What follows from one trace beyond its calls.

pub mod crash;
pub mod families;
pub mod ranges;
pub mod ranks;
pub mod waits;
