//! Reads the device code of a file, holding one image a thread in memory.
//!
//! `locate` finds every image. Then each is fetched by `unpack`, and `cubin` or `ptx` turns it into
//! a `graph`, which lists the kernels with their fingerprints. `link` completes those.

mod again;
mod cubin;
mod embedded;
mod fatbin;
mod graph;
mod link;
mod locate;
mod ptx;
mod sections;
mod span;
mod symbols;
mod unpack;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use again::{EntryCode, Function, entry_code};
use graph::Graph;
use launchtrace_text::{escape, units};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use span::Span;
use symbols::Symbols;
use unpack::{Packing, Unpacker};

use super::fingerprint::Scheme;
use super::{Binary, CodeKind, Compiler, Image, Target, Unit};

/// The largest image, once unpacked.
const MAX_IMAGE_BYTES: u64 = 1 << 30;
/// All images together may unpack to this many times the file's size, plus the allowance.
const MAX_EXPANSION: u64 = 200;
const EXPANSION_ALLOWANCE: u64 = 256 << 20;
/// Images differ much in size, so a thread takes only this many at a time.
const MAX_BATCH: usize = 32;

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

/// Bytes of the file that unpack as one.
#[derive(Clone, Copy, Debug)]
struct Stored {
    span: Span,
    packing: Packing,
    plain_bytes: u64,
}

/// Images that have been found but not yet read. There is one, unless they were concatenated.
struct Located {
    unit: Unit,
    stored: Stored,
    parts: Vec<Part>,
    /// Found by searching a data section, and so perhaps no device code at all.
    in_data: bool,
}

/// One image within what is unpacked.
struct Part {
    kind: CodeKind,
    /// From the fatbin header. A bare cubin or PTX file has none.
    target: Option<Target>,
    span: Span,
    /// The options for the driver's compiler, if it is PTX.
    options: String,
}

/// Where to find an image again.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    stored: Stored,
    part: Span,
}

impl Located {
    /// A cubin or PTX module that is in no fatbin.
    fn bare(unit: Unit, kind: CodeKind, span: Span) -> Self {
        Self {
            unit,
            stored: Stored {
                span,
                packing: Packing::None,
                plain_bytes: span.length,
            },
            parts: vec![Part {
                kind,
                target: None,
                span: Span::of(span.length),
                options: String::new(),
            }],
            in_data: false,
        }
    }

    fn describe(&self) -> String {
        let targets = self.parts.iter().filter_map(|part| part.target);
        let targets: String = targets.take(1).map(|t| format!("{t} ")).collect();
        let unit = self.unit.to_string();
        let (unit, offset) = (escape::terminal(&unit), self.stored.span.offset);
        format!("the {targets}image of {unit} at byte {offset}")
    }
}

/// What an image says of itself.
struct Contents<'a> {
    target: Target,
    relocatable: bool,
    graph: Graph<'a>,
    compilers: Vec<Compiler>,
}

/// Reads an executable, shared library, object, archive, fatbin, cubin or PTX file.
pub fn read(path: &Path) -> Result<Binary, Error> {
    read_with(path, Scheme::Current)
}

/// Like [`read`], with the digests of `scheme`.
pub fn read_with(path: &Path, scheme: Scheme) -> Result<Binary, Error> {
    read_file(path, scheme).map_err(|fault| Error {
        path: path.to_owned(),
        fault,
    })
}

fn read_file(path: &Path, scheme: Scheme) -> Result<Binary, Fault> {
    // Asked before opening, which would block on a named pipe.
    if !path.metadata()?.is_file() {
        return Err(Fault::NotAFile);
    }
    let file = File::open(path)?;
    let file_bytes = file.metadata()?.len();
    let found = locate::locate(&file, file_bytes)?;
    check_limits(&found.images, file_bytes)?;
    let mut images = read_images(&file, &found.images, scheme)?;
    link::link(&mut images);
    Ok(Binary {
        path: path.to_owned(),
        file_bytes,
        images,
        skipped: found.skipped,
    })
}

fn read_images(file: &File, located: &[Located], scheme: Scheme) -> Result<Vec<Image>, Fault> {
    let symbols = Symbols::default();
    let read =
        |unpacker: &mut Unpacker, each| unpack_images(file, each, unpacker, &symbols, scheme);
    let results: Vec<_> = (located.par_iter().with_max_len(MAX_BATCH))
        .map_init(Unpacker::default, read)
        .collect();
    let read_well = located.iter().zip(&results).filter(|(_, r)| r.is_ok());
    let real_units: FxHashSet<_> = read_well.map(|(each, _)| each.unit.number).collect();
    let mut images = Vec::new();
    for (each, result) in located.iter().zip(results) {
        match result {
            Ok(more) => images.extend(more),
            // Data in which no image so much as starts right only looked like a fatbin.
            Err(Fault::Corrupt(_))
                if each.in_data
                    && !real_units.contains(&each.unit.number)
                    && !starts_as_code(file, each) => {}
            Err(Fault::Corrupt(why)) => return Err(corrupt(format!("{}: {why}", each.describe()))),
            Err(other) => return Err(other),
        }
    }
    Ok(images)
}

/// Whether a fatbin's payload unpacks to what begins as a cubin or as PTX.
fn starts_as_code(file: &File, located: &Located) -> bool {
    let is_code = |plain: &[u8]| plain.starts_with(&object::elf::ELFMAG) || ptx::is_start(plain);
    located.parts.iter().all(|part| part.target.is_some())
        && (Unpacker::default().unpack(file, &located.stored)).is_ok_and(is_code)
}

/// Refuses a decompression bomb from its headers, before anything is unpacked.
fn check_limits(images: &[Located], file_bytes: u64) -> Result<(), Fault> {
    if let Some(image) = images
        .iter()
        .find(|i| i.stored.plain_bytes > MAX_IMAGE_BYTES)
    {
        return Err(Fault::TooLarge {
            what: image.describe(),
            size: image.stored.plain_bytes,
            limit: MAX_IMAGE_BYTES,
        });
    }
    let size = images.iter().map(|image| image.stored.plain_bytes).sum();
    let limit = file_bytes * MAX_EXPANSION + EXPANSION_ALLOWANCE;
    if size > limit {
        let what = "its images".to_owned();
        return Err(Fault::TooLarge { what, size, limit });
    }
    Ok(())
}

fn unpack_images(
    file: &File,
    located: &Located,
    unpacker: &mut Unpacker,
    symbols: &Symbols,
    scheme: Scheme,
) -> Result<Vec<Image>, Fault> {
    let stored = located.stored;
    let plain = unpacker.unpack(file, &stored)?;
    let image = |part: &Part| {
        let contents = parse(part.kind, part.span.within(plain), &part.options, scheme)?;
        let (entries, definitions) = contents.graph.list(symbols);
        Ok(Image {
            unit: located.unit.clone(),
            target: part.target.unwrap_or(contents.target),
            // Concatenated images share their stored bytes in proportion.
            stored_bytes: stored.span.length * part.span.length / stored.plain_bytes.max(1),
            relocatable: contents.relocatable,
            entries,
            definitions,
            compilers: contents.compilers,
            in_data: located.in_data,
            location: Location {
                stored,
                part: part.span,
            },
        })
    };
    located.parts.iter().map(image).collect()
}

fn parse<'a>(
    kind: CodeKind,
    image: &'a [u8],
    options: &str,
    scheme: Scheme,
) -> Result<Contents<'a>, Fault> {
    let mut contents = match kind {
        CodeKind::Sass => cubin::parse(image, scheme)?,
        CodeKind::Ptx => ptx::parse(image, options, scheme)?,
    };
    contents.graph.connect_pointer_calls();
    Ok(contents)
}

fn corrupt(why: impl Into<String>) -> Fault {
    Fault::Corrupt(why.into())
}

/// The little-endian integer in `bytes`, of which there are at most eight.
fn little_endian(bytes: &[u8]) -> u64 {
    let shift_in = |value, &byte| value << 8 | u64::from(byte);
    bytes.iter().rev().fold(0, shift_in)
}
