//! What follows from summaries and binaries: comparisons, the gate's verdicts and a sweep's study.

#![forbid(unsafe_code)]

pub mod check;
pub mod code;
pub mod compare;
pub mod count;
pub mod diff;
pub mod findings;
pub mod gate;
pub mod pairing;
pub mod rank;
pub mod show;
pub mod sweep;
