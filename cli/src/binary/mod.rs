//! The kernels compiled into a binary, and what can be said about them.
//!
//! [`read`] turns one file into a [`Binary`]. An [`Inventory`] groups the entries of one or more
//! binaries into kernels. [`usage`], [`diff`] and [`budget`] set an inventory against launches,
//! against another inventory and against limits.

pub mod budget;
pub mod diff;
mod inventory;
mod read;
mod target;
pub mod traced;
pub mod usage;

use std::path::PathBuf;
use std::sync::Arc;

pub use inventory::{
    Duplicates, Family, Inventory, Kernel, Placed, Resources, TargetSummary, code_bytes,
};
pub use read::{Error, read};
pub use target::{CodeKind, ComputeCapability, Target};

/// The device code of one file.
#[derive(Debug)]
pub struct Binary {
    pub path: PathBuf,
    pub file_bytes: u64,
    pub images: Vec<Image>,
    /// The images that were found but not read.
    pub skipped: Vec<Skipped>,
}

/// One cubin or PTX module: a translation unit compiled for one target.
#[derive(Debug)]
pub struct Image {
    pub unit: Unit,
    pub target: Target,
    /// Its size in the file, compressed or not.
    pub stored_bytes: u64,
    /// Compiled with `-rdc` and not yet linked.
    pub relocatable: bool,
    pub entries: Vec<Entry>,
}

/// The images of one translation unit, of which the driver loads one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// Counts from 1 within the file.
    pub number: usize,
    /// The archive member that holds it.
    pub member: Option<Arc<str>>,
}

/// One kernel in one image.
#[derive(Debug)]
pub struct Entry {
    pub symbol: Arc<str>,
    /// The size of its machine code, or of its PTX text.
    pub code_bytes: u64,
    /// A hash of that code.
    pub digest: u64,
    pub resources: Resources,
}

#[derive(Debug)]
pub struct Skipped {
    pub unit: Unit,
    pub reason: SkipReason,
    pub sm: u32,
    pub stored_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum SkipReason {
    #[error("LTO IR")]
    LtoIr,
    /// `-rdc` leaves each object's images in the program beside the linked one, which alone runs.
    #[error("input to the device link")]
    AlreadyLinked,
    #[error("unknown compression (flags {0:#x})")]
    UnknownCompression(u64),
    #[error("unknown kind of image ({0})")]
    UnknownKind(u16),
    #[error("obfuscated")]
    Obfuscated,
}

impl SkipReason {
    /// Whether the image may hold finished kernels that the counts therefore miss.
    pub fn hides_kernels(self) -> bool {
        !matches!(self, Self::LtoIr | Self::AlreadyLinked)
    }
}

impl Binary {
    pub fn has_device_code(&self) -> bool {
        !self.images.is_empty() || !self.skipped.is_empty()
    }
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.member {
            Some(member) => f.write_str(member),
            None => write!(f, "unit {}", self.number),
        }
    }
}
