//! The kernels compiled into a binary, and what can be said about them.
//!
//! [`read`] turns one file into a [`Binary`]. An [`Inventory`] groups the entries of one or more
//! binaries into kernels. [`usage`] and [`diff`] set an inventory against launches and against
//! another inventory.

#![forbid(unsafe_code)]

pub mod definitions;
pub mod diff;
pub mod disassembly;
pub mod fingerprint;
pub mod identical;
mod inventory;
mod read;
mod target;
pub mod usage;

use std::path::PathBuf;
use std::sync::Arc;

use fingerprint::Fingerprint;
pub use inventory::{
    Duplicates, Family, Inventory, Kernel, Placed, Resources, Sizes, TargetSummary, bodies,
    code_bytes,
};
pub use read::{Error, read, read_with};
use rustc_hash::FxHashSet;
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
    /// The device functions and variables that no kernel of the binary reaches.
    pub definitions: Vec<Definition>,
    pub compilers: Vec<Compiler>,
    /// Found in a data section, from where the program loads it by itself.
    pub in_data: bool,
    location: read::Location,
}

/// A device function or variable.
#[derive(Debug)]
pub struct Definition {
    pub symbol: Arc<str>,
    pub fingerprint: Fingerprint,
    /// A variable that starts as zeros.
    pub is_blank: bool,
    /// Whether other units can link to it.
    exported: bool,
    /// Whether it has a name of its own, and no kernel of its image reaches it.
    stands_alone: bool,
}

/// What an image records of a tool that made it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Compiler {
    pub tool: String,
    pub version: String,
    pub flags: String,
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
    /// A hash of that code, of all that it reaches and of its resources. Names of functions and
    /// addresses have no part in it.
    pub digest: u64,
    pub resources: Resources,
    pub fingerprint: Fingerprint,
}

#[derive(Debug)]
pub struct Skipped {
    pub unit: Unit,
    pub reason: SkipReason,
    pub sm: u32,
    pub stored_bytes: u64,
    /// Its target, such as `lto_90`, unless its kind is unknown.
    pub target: Option<String>,
    /// A hash of its header, which holds its options, and of its payload.
    pub digest: u64,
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
    /// A kind of image that is not read, by its number in the fatbin.
    #[error("{}", kind_name(*.0))]
    UnknownKind(u16),
    #[error("obfuscated")]
    Obfuscated,
}

/// The number of Tile IR among a fatbin's kinds of image.
const TILE_IR: u16 = 128;

fn kind_name(kind: u16) -> String {
    match kind {
        TILE_IR => "Tile IR".to_owned(),
        _ => format!("unknown kind of image ({kind})"),
    }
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

    /// The images whose code is unknown.
    pub fn unread(&self) -> impl Iterator<Item = &Skipped> {
        (self.skipped.iter()).filter(|image| image.reason != SkipReason::AlreadyLinked)
    }

    /// How many images may hold kernels that the counts miss. LTO IR repeats the kernels of its
    /// unit's other images, if there are any.
    pub fn uncounted(&self) -> u64 {
        let read: FxHashSet<_> = self.images.iter().map(|i| i.unit.number).collect();
        let hides = |i: &&Skipped| i.reason.hides_kernels() || !read.contains(&i.unit.number);
        self.unread().filter(hides).count() as u64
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
