//! Turns recordings of CUDA programs into launch sequences per call, and reports on them.
//!
//! This prints each distinct call of a trace with its steps:
//!
//! ```
//! use launchtrace::read;
//!
//! let trace = read::open("../tests/traces/sorts.ltrace".as_ref(), &Default::default())?;
//! assert!(trace.is_complete());
//! for call in trace.calls() {
//!     println!("{} ran {} times", call.title(), call.count());
//!     for op in call.first().ops() {
//!         println!("  {}", op.work().name(&trace));
//!     }
//! }
//! # anyhow::Ok(())
//! ```
//!
//! Data flows one way. [`record`] runs a program, and [`read`] turns its trace into the [`model`].
//! [`compare`], [`check`] and [`binary`] analyse, [`views`] and [`export`] report, and [`verbs`]
//! joins them into commands.

#![forbid(unsafe_code)]

mod align;
pub mod binary;
pub mod check;
pub mod compare;
pub mod export;
mod files;
pub mod model;
pub mod names;
mod options;
pub mod read;
pub mod record;
pub mod render;
pub mod select;
mod signals;
mod spelling;
mod sweep;
pub mod verbs;
pub mod views;

pub use files::count;
pub use model::{occupancy, repeats};
pub use read::symbols;
pub use record::doctor;
