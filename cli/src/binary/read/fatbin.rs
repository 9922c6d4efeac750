//! The fatbin container: a header, then one header and payload for each image.
//!
//! NVIDIA does not document it. The layout here is what nvcc 12 and 13 write.

use std::fs::File;

use super::{Fault, Located, Packing, Span, corrupt, little_endian};
use crate::binary::target::Features;
use crate::binary::{CodeKind, SkipReason, Skipped, Target, Unit};

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const CONTAINER_HEADER_BYTES: usize = 16;
const IMAGE_HEADER_BYTES: usize = 64;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const KIND_LTO_IR: u16 = 8;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_OBFUSCATED: u64 = 0x1_0000;
const FLAG_ARCHITECTURE: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

pub struct ImageHeader {
    kind: u16,
    sm: u32,
    flags: u64,
    /// Zero unless the payload is compressed.
    plain_bytes: u64,
    payload: Span,
}

/// Takes the next container off the front of `rest`, and returns the headers of its images.
pub fn next(file: &File, rest: &mut Span) -> Result<Option<Vec<ImageHeader>>, Fault> {
    skip_padding(file, rest)?;
    if rest.length == 0 {
        return Ok(None);
    }
    let at = rest.offset;
    let head: [u8; CONTAINER_HEADER_BYTES] = rest.head(file)?;
    let header_bytes = little_endian(&head[6..8]);
    if !head.starts_with(&MAGIC) || header_bytes < CONTAINER_HEADER_BYTES as u64 {
        return Err(corrupt(format!("no fatbin header at byte {at}")));
    }
    let mut body = rest
        .part(header_bytes, little_endian(&head[8..16]))
        .ok_or_else(|| corrupt(format!("the fatbin at byte {at} is cut short")))?;
    *rest = rest.after(header_bytes + body.length);

    let mut headers = Vec::new();
    while body.length > 0 {
        headers.push(ImageHeader::take(file, &mut body)?);
    }
    Ok(Some(headers))
}

/// Linkers align each object's fatbin with zeros.
fn skip_padding(file: &File, rest: &mut Span) -> Result<(), Fault> {
    while rest.length > 0 {
        let block: [u8; 512] = rest.head(file)?;
        let zeros = block.iter().take_while(|&&byte| byte == 0).count();
        *rest = rest.after(zeros as u64);
        if zeros < block.len() {
            break;
        }
    }
    Ok(())
}

impl ImageHeader {
    fn take(file: &File, body: &mut Span) -> Result<Self, Fault> {
        let head: [u8; IMAGE_HEADER_BYTES] = body.head(file)?;
        let header_bytes = little_endian(&head[4..8]);
        let padded_bytes = little_endian(&head[8..16]);
        let payload_bytes = match little_endian(&head[16..20]) {
            0 => padded_bytes,
            compressed => compressed,
        };
        let payload = body
            .part(header_bytes, padded_bytes)
            .and_then(|padded| padded.part(0, payload_bytes))
            .filter(|_| header_bytes >= IMAGE_HEADER_BYTES as u64)
            .ok_or_else(|| {
                let at = body.offset;
                corrupt(format!("the image at byte {at} does not fit its fatbin"))
            })?;
        *body = body.after(header_bytes + padded_bytes);
        Ok(Self {
            kind: little_endian(&head[0..2]) as u16,
            sm: little_endian(&head[28..32]) as u32,
            flags: little_endian(&head[40..48]),
            plain_bytes: little_endian(&head[56..64]),
            payload,
        })
    }

    /// The image, or why it cannot be read.
    pub fn image(&self, unit: &Unit) -> Result<Located, SkipReason> {
        let kind = match self.kind {
            KIND_PTX => CodeKind::Ptx,
            KIND_CUBIN => CodeKind::Sass,
            KIND_LTO_IR => return Err(SkipReason::LtoIr),
            other => return Err(SkipReason::UnknownKind(other)),
        };
        if self.flags & FLAG_OBFUSCATED != 0 {
            return Err(SkipReason::Obfuscated);
        }
        let (packing, plain_bytes) = match self.flags & (FLAG_LZ4 | FLAG_ZSTD) {
            FLAG_LZ4 => (Packing::Lz4, self.plain_bytes),
            FLAG_ZSTD => (Packing::Zstd, self.plain_bytes),
            0 if self.plain_bytes == 0 => (Packing::None, self.payload.length),
            _ => return Err(SkipReason::UnknownCompression(self.flags)),
        };
        let features = match self.flags & (FLAG_ARCHITECTURE | FLAG_FAMILY) {
            0 => Features::Baseline,
            FLAG_FAMILY => Features::Family,
            _ => Features::Architecture,
        };
        let sm = self.sm;
        Ok(Located {
            unit: unit.clone(),
            kind,
            target: Some(Target { kind, sm, features }),
            span: self.payload,
            packing,
            plain_bytes,
        })
    }

    pub fn skipped(&self, unit: &Unit, reason: SkipReason) -> Skipped {
        Skipped {
            unit: unit.clone(),
            reason,
            sm: self.sm,
            stored_bytes: self.payload.length,
        }
    }
}
