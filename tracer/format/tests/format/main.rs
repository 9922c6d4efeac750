//! Properties of the trace format, on synthetic records from fixed seeds.

mod damage;
mod encoding;
mod files;
mod random;
