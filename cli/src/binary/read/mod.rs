//! Reads the device code of a file, holding one image a thread in memory.
//!
//! `locate` finds every image from headers alone. Then each is fetched by `unpack` and listed by
//! `cubin` or `ptx`.

mod cubin;
mod fatbin;
mod locate;
mod ptx;
mod sections;
mod symbols;
mod unpack;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Binary, CodeKind, Entry, Image, Resources, Target, Unit};
use crate::parallel;
use crate::render::{escape, units};
use symbols::Symbols;
use unpack::{Packing, Unpacker};

/// The largest image, once unpacked.
const MAX_IMAGE_BYTES: u64 = 1 << 30;
/// All images together may unpack to this many times the file's size, plus the allowance.
const MAX_EXPANSION: u64 = 200;
const EXPANSION_ALLOWANCE: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {fault}", escape::terminal(&path.to_string_lossy()))]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is not a 64-bit ELF file, archive, fatbin, cubin or PTX file")]
    Unrecognised,
    #[error("it is a thin archive, which holds no code; name its object files instead")]
    ThinArchive,
    #[error("it is truncated or corrupt: {0}")]
    Corrupt(String),
    #[error("{what} would unpack to {}, over the limit of {}", units::bytes(*size), units::bytes(*limit))]
    TooLarge { what: String, size: u64, limit: u64 },
}

impl From<object::Error> for Fault {
    fn from(error: object::Error) -> Self {
        Self::Corrupt(error.to_string())
    }
}

/// A range of the file.
#[derive(Clone, Copy, Debug)]
struct Span {
    offset: u64,
    length: u64,
}

impl Span {
    /// The part `length` bytes long that starts `skip` bytes in, if it lies inside.
    fn part(self, skip: u64, length: u64) -> Option<Span> {
        (skip.checked_add(length)? <= self.length).then(|| Span {
            offset: self.offset + skip,
            length,
        })
    }

    /// What follows the first `skip` bytes.
    fn after(self, skip: u64) -> Span {
        let skip = skip.min(self.length);
        Span {
            offset: self.offset + skip,
            length: self.length - skip,
        }
    }

    /// Its first `N` bytes, padded with zeros if it is shorter.
    fn head<const N: usize>(self, file: &File) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        let length = self.length.min(N as u64) as usize;
        file.read_exact_at(&mut bytes[..length], self.offset)?;
        Ok(bytes)
    }
}

/// An image that has been found but not yet read.
struct Located {
    unit: Unit,
    kind: CodeKind,
    /// From the fatbin header. A bare cubin or PTX file has none.
    target: Option<Target>,
    span: Span,
    packing: Packing,
    plain_bytes: u64,
}

impl Located {
    fn describe(&self) -> String {
        let target = self.target.map(|t| format!("{t} ")).unwrap_or_default();
        let unit = self.unit.to_string();
        let (unit, offset) = (escape::terminal(&unit), self.span.offset);
        format!("the {target}image of {unit} at byte {offset}")
    }
}

/// What an image says of itself.
struct Contents<'a> {
    target: Target,
    relocatable: bool,
    kernels: Vec<Code<'a>>,
}

struct Code<'a> {
    symbol: &'a [u8],
    bytes: u64,
    digest: u64,
    resources: Resources,
}

/// Reads an executable, shared library, object, archive, fatbin, cubin or PTX file.
pub fn read(path: &Path) -> Result<Binary, Error> {
    read_file(path).map_err(|fault| Error {
        path: path.to_owned(),
        fault,
    })
}

fn read_file(path: &Path) -> Result<Binary, Fault> {
    // Asked before opening, which would block on a named pipe.
    if !path.metadata()?.is_file() {
        return Err(Fault::NotAFile);
    }
    let file = File::open(path)?;
    let file_bytes = file.metadata()?.len();
    let found = locate::locate(&file, file_bytes)?;
    check_limits(&found.images, file_bytes)?;
    let symbols = Symbols::default();
    let images = parallel::try_map(&found.images, |unpacker: &mut Unpacker, image| {
        read_image(&file, image, unpacker, &symbols).map_err(|fault| match fault {
            Fault::Corrupt(why) => Fault::Corrupt(format!("{}: {why}", image.describe())),
            other => other,
        })
    })?;
    Ok(Binary {
        path: path.to_owned(),
        file_bytes,
        images,
        skipped: found.skipped,
    })
}

/// Refuses a decompression bomb from its headers, before anything is unpacked.
fn check_limits(images: &[Located], file_bytes: u64) -> Result<(), Fault> {
    if let Some(image) = images.iter().find(|i| i.plain_bytes > MAX_IMAGE_BYTES) {
        return Err(Fault::TooLarge {
            what: image.describe(),
            size: image.plain_bytes,
            limit: MAX_IMAGE_BYTES,
        });
    }
    let size = images.iter().map(|image| image.plain_bytes).sum();
    let limit = file_bytes * MAX_EXPANSION + EXPANSION_ALLOWANCE;
    if size > limit {
        let what = "its images".to_owned();
        return Err(Fault::TooLarge { what, size, limit });
    }
    Ok(())
}

fn read_image(
    file: &File,
    image: &Located,
    unpacker: &mut Unpacker,
    symbols: &Symbols,
) -> Result<Image, Fault> {
    let data = unpacker.unpack(file, image)?;
    let contents = match image.kind {
        CodeKind::Sass => cubin::parse(data)?,
        CodeKind::Ptx => ptx::parse(data)?,
    };
    let entries = contents.kernels.into_iter().map(|code| Entry {
        symbol: symbols.intern(code.symbol),
        code_bytes: code.bytes,
        digest: code.digest,
        resources: code.resources,
    });
    Ok(Image {
        unit: image.unit.clone(),
        target: image.target.unwrap_or(contents.target),
        stored_bytes: image.span.length,
        relocatable: contents.relocatable,
        entries: entries.collect(),
    })
}

fn corrupt(why: impl Into<String>) -> Fault {
    Fault::Corrupt(why.into())
}

/// The little-endian integer in `bytes`, of which there are at most eight.
fn little_endian(bytes: &[u8]) -> u64 {
    let shift_in = |value, &byte| value << 8 | u64::from(byte);
    bytes.iter().rev().fold(0, shift_in)
}
