//! How figures and names are written, in reports, messages and stored files alike.

#![forbid(unsafe_code)]

pub mod cut;
pub mod escape;
pub mod spelling;
pub mod units;
