//! Turns recordings of CUDA programs into launch sequences per call, and reports on them.

#![forbid(unsafe_code)]

pub mod binary;
pub mod count;
pub mod model;
pub mod names;
pub mod occupancy;
mod parallel;
pub mod read;
pub mod render;
pub mod repeats;
pub mod select;
pub mod symbols;
