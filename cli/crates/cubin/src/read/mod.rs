//! Reads the device code of a file, holding one image a thread in memory.
//!
//! `locate` finds every image. Then each is fetched by `unpack`, and `cubin` or `ptx` turns it into
//! a `graph`, which lists the kernels with their fingerprints. `link` completes those.

mod cubin;
mod embedded;
mod entry_code;
mod error;
mod fatbin;
mod graph;
mod image;
mod link;
mod locate;
mod located;
mod ptx;
mod sections;
mod symbols;
mod unpack;

use std::fs::File;
use std::path::Path;

pub use entry_code::{EntryCode, entry_code};
pub use error::Error;
use error::{Fault, corrupt};
use located::{Located, Part};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use symbols::Symbols;
use unpack::{MAX_IMAGE_BYTES, Unpacker};

use crate::binary::{Binary, Image};
use crate::fingerprint::Scheme;
use crate::span::Location;

/// All images together may unpack to this many times the file's size, plus the allowance.
const MAX_EXPANSION: u64 = 200;
const EXPANSION_ALLOWANCE: u64 = 256 << 20;
/// Images differ much in size, so a thread takes only this many at a time.
const MAX_BATCH: usize = 32;

/// Reads an executable, shared library, object, archive, fatbin, cubin or PTX file.
pub fn read(path: &Path) -> Result<Binary, Error> {
    read_with(path, Scheme::default())
}

/// Reads a file as [`read`] does, with the digests of `scheme`.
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
        host_compilers: found.host_compilers,
    })
}

fn read_images(file: &File, located: &[Located], scheme: Scheme) -> Result<Vec<Image>, Fault> {
    let symbols = Symbols::default();
    let read =
        |unpacker: &mut Unpacker, each| unpack_images(file, each, unpacker, &symbols, scheme);
    let results: Vec<_> = (located.par_iter().with_max_len(MAX_BATCH))
        .map_init(Unpacker::default, read)
        .collect();
    let read_well = located
        .iter()
        .zip(&results)
        .filter(|(_, result)| result.is_ok());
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
        && (Unpacker::default().unpack(file, &located.payload)).is_ok_and(is_code)
}

/// Refuses a decompression bomb from its headers, before anything is unpacked.
fn check_limits(images: &[Located], file_bytes: u64) -> Result<(), Fault> {
    let is_too_large = |image: &&Located| image.payload.plain_bytes > MAX_IMAGE_BYTES;
    if let Some(image) = images.iter().find(is_too_large) {
        return Err(Fault::TooLarge {
            what: image.describe(),
            size: image.payload.plain_bytes,
            limit: MAX_IMAGE_BYTES,
        });
    }
    let size = images.iter().map(|image| image.payload.plain_bytes).sum();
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
    let payload = located.payload;
    let plain = unpacker.unpack(file, &payload)?;
    let image = |part: &Part| {
        let contents = image::parse(part.kind, part.span.within(plain), &part.options, scheme)?;
        let (entries, definitions) = contents.graph.list(symbols);
        Ok(Image {
            unit: located.unit.clone(),
            target: part.target.unwrap_or(contents.target),
            // Concatenated images share their stored bytes in proportion.
            stored_bytes: payload.span.length * part.span.length / payload.plain_bytes.max(1),
            relocatable: contents.relocatable,
            entries,
            definitions,
            compilers: contents.compilers,
            in_data: located.in_data,
            location: Location {
                payload,
                part: part.span,
            },
        })
    };
    located.parts.iter().map(image).collect()
}
