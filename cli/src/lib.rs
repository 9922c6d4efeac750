//! Turns recordings of CUDA programs into launch sequences per call, and reports on them.

#![forbid(unsafe_code)]

mod align;
pub mod binary;
pub mod check;
pub mod compare;
pub mod count;
pub mod doctor;
mod draft;
pub mod export;
pub mod model;
pub mod names;
pub mod occupancy;
mod precious;
pub mod read;
pub mod record;
pub mod render;
pub mod repeats;
pub mod select;
mod stored;
pub mod symbols;
mod unmatched;
pub mod verbs;
pub mod views;
