//! The kernels compiled into a binary.
//!
//! [`read`] turns one file into a [`Binary`]. An [`Inventory`] groups the entries of one or more
//! binaries into kernels.

#![forbid(unsafe_code)]

mod binary;
pub mod fingerprint;
pub mod identical;
mod inventory;
mod read;
mod span;
mod target;

pub use binary::{Binary, Compiler, Definition, Image, Placed, Resources, SkipReason, Skipped};
pub use inventory::{
    Duplicates, Family, Inventory, Kernel, Sizes, TargetSummary, bodies, code_bytes,
};
pub use read::{EntryCode, Error, entry_code, read, read_with};
pub use target::{CodeKind, ComputeCapability, Target};
