//! The device code of one file, as plain data.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::fingerprint::Fingerprint;
use crate::span::Location;
use crate::target::Target;

/// The device code of one file.
#[derive(Debug)]
pub struct Binary {
    pub path: PathBuf,
    pub file_bytes: u64,
    pub images: Vec<Image>,
    pub skipped: Vec<Skipped>,
    /// The compilers of its host code, such as `GCC 12.2.0`. Those of static libraries are among them.
    pub host_compilers: BTreeSet<String>,
}

/// One cubin or PTX module: a translation unit compiled for one target.
#[derive(Debug)]
pub struct Image {
    pub unit: Unit,
    pub target: Target,
    /// The image's size in the file, compressed or not.
    pub stored_bytes: u64,
    /// The image was compiled with `-rdc` and is not yet linked.
    pub relocatable: bool,
    pub entries: Vec<Entry>,
    /// The device functions and variables that no kernel of the binary reaches.
    pub definitions: Vec<Definition>,
    pub compilers: Vec<Compiler>,
    /// The image lies in a data section, from where the program loads it by itself.
    pub in_data: bool,
    pub(crate) location: Location,
}

/// A device function or variable.
#[derive(Debug)]
pub struct Definition {
    pub symbol: Arc<str>,
    pub fingerprint: Fingerprint,
    /// The definition is a variable that starts as zeros.
    pub is_blank: bool,
    /// Whether other units can link to the definition.
    pub(crate) exported: bool,
    /// Whether the definition has a name of its own, and no kernel of its image reaches it.
    pub(crate) stands_alone: bool,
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
    /// The unit's number within the file, from 1.
    pub number: usize,
    /// The archive member that holds the unit.
    pub member: Option<Arc<str>>,
}

/// One kernel in one image.
#[derive(Debug)]
pub struct Entry {
    pub symbol: Arc<str>,
    /// The size of the kernel's machine code, or of its PTX text.
    pub code_bytes: u64,
    /// A hash of that code, of all that it reaches and of its resources. Names of functions and
    /// addresses have no part in it.
    pub digest: u64,
    pub resources: Resources,
    pub fingerprint: Fingerprint,
}

/// What a kernel needs to run. A figure is absent where the image does not fix it, as in PTX.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Resources {
    pub registers: Option<u32>,
    /// Static shared memory, without what the system reserves.
    pub shared_bytes: Option<u64>,
    pub stack_bytes: Option<u32>,
}

/// An entry, and where it is.
#[derive(Clone, Copy, Debug)]
pub struct Placed<'a> {
    pub binary: &'a Binary,
    pub image: &'a Image,
    pub entry: &'a Entry,
}

/// An image that was found but not read.
#[derive(Debug)]
pub struct Skipped {
    pub unit: Unit,
    pub reason: SkipReason,
    pub sm: u32,
    pub stored_bytes: u64,
    /// The image's target, such as `lto_90`, unless its kind is unknown.
    pub target: Option<String>,
    /// A hash of the image's header, which holds its options, and of its payload.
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
pub(crate) const TILE_IR: u16 = 128;

fn kind_name(kind: u16) -> String {
    match kind {
        TILE_IR => "Tile IR".to_owned(),
        _ => format!("unknown kind of image ({kind})"),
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
        let read = FxHashSet::from_iter(self.images.iter().map(|image| image.unit.number));
        let hides_kernels = |image: &&Skipped| {
            image.reason != SkipReason::LtoIr || !read.contains(&image.unit.number)
        };
        self.unread().filter(hides_kernels).count() as u64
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
