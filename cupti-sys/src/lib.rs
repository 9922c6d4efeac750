//! The few layouts and entry points of CUPTI, the CUDA driver and NVTX that launchtrace needs.
//!
//! Everything is declared by hand and loaded at run time, so building needs no CUDA toolkit. The
//! tests compare each layout with NVIDIA's headers, for every CUPTI from 11.8 on.

pub mod activity;
mod arguments;
pub mod cupti;
pub mod driver;
pub mod entry_points;
pub mod layout;
mod loader;
pub mod nvml;
pub mod nvtx;
pub mod probe;
pub mod profiler;

/// An opaque pointer of the driver's: a context, stream, event, function, graph or node.
pub type Handle = usize;
