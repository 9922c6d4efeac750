//! Fetches an image from the file and decompresses it, into buffers that a thread reuses.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::error::{Fault, corrupt};
use crate::span::{Packing, Payload};

/// The largest image, once unpacked.
pub const MAX_IMAGE_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct Unpacker {
    stored: Vec<u8>,
    plain: Vec<u8>,
    zstd: zstd::bulk::Decompressor<'static>,
}

impl Unpacker {
    pub fn unpack(&mut self, file: &File, image: &Payload) -> Result<&[u8], Fault> {
        if image.span.length > MAX_IMAGE_BYTES {
            return Err(corrupt("it is larger compressed than unpacked"));
        }
        let stored = room(&mut self.stored, image.span.length)?;
        file.read_exact_at(stored, image.span.offset)?;
        if image.packing == Packing::None {
            return Ok(stored);
        }
        // The output is exactly as long as the header says, so a header that lies is an error.
        let plain = room(&mut self.plain, image.plain_bytes)?;
        let written = if image.packing == Packing::Lz4 {
            lz4_flex::block::decompress_into(stored, plain).map_err(io::Error::other)
        } else {
            self.zstd.decompress_to_buffer(stored, plain)
        };
        match written {
            Ok(written) if written == plain.len() => Ok(plain),
            Ok(_) => Err(corrupt("it unpacks to less than its header says")),
            Err(why) => Err(corrupt(format!("it does not decompress ({why})"))),
        }
    }
}

/// The first `length` bytes of `buffer`, which grows if it must.
fn room(buffer: &mut Vec<u8>, length: u64) -> io::Result<&mut [u8]> {
    let length = length as usize;
    if let Some(more) = length.checked_sub(buffer.len()) {
        buffer.try_reserve_exact(more)?;
        buffer.resize(length, 0);
    }
    Ok(&mut buffer[..length])
}
