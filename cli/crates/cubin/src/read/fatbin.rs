//! The fatbin container: a header, then one header and payload for each image.
//!
//! NVIDIA does not document it. The layout here is what nvcc 12 and 13 write.

use std::fs::File;
use std::os::unix::fs::FileExt;

use object::elf::ELFMAG;

use super::error::{Fault, corrupt};
use super::located::{Located, Part};
use crate::binary::{SkipReason, Skipped, TILE_IR, Unit};
use crate::fingerprint::{combine, digest};
use crate::span::{Packing, Payload, Span, little_endian};
use crate::target::{CodeKind, Features, Target};

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const CONTAINER_HEADER_BYTES: usize = 16;
const IMAGE_HEADER_BYTES: usize = 64;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const KIND_LTO_IR: u16 = 8;
/// `nvcc --concat` compresses several images as one, and lists them after the header.
const KIND_CONCATENATED: u16 = 256;

const IMAGE_VERSION: u64 = 0x101;
const ZSTD_MAGIC: [u8; 4] = 0xFD2F_B528_u32.to_le_bytes();
const MAX_LZ4_RATIO: u64 = 255;
const MAX_OPTION_BYTES: usize = 4096;
const DIGEST_BLOCK_BYTES: u64 = 1 << 20;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_OBFUSCATED: u64 = 0x1_0000;
const FLAG_ARCHITECTURE: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

pub struct ImageHeader {
    fields: Fields,
    /// The whole header, which goes on past the fields.
    span: Span,
    payload: Span,
}

/// The fixed start of an image's header. An item of a concatenated image has the same layout.
struct Fields([u8; IMAGE_HEADER_BYTES]);

/// Takes the next container off the front of `rest`, and returns the headers of its images.
pub fn next(file: &File, rest: &mut Span) -> Result<Option<Vec<ImageHeader>>, Fault> {
    skip_padding(file, rest)?;
    if rest.length == 0 {
        return Ok(None);
    }
    let mut body = take_body(file, rest)?;
    let mut headers = Vec::new();
    while body.length > 0 {
        headers.push(ImageHeader::take(file, &mut body)?);
    }
    Ok(Some(headers))
}

/// Takes the container at the front of `rest` off it, and returns the part that holds its images.
pub fn take_body(file: &File, rest: &mut Span) -> Result<Span, Fault> {
    let at = rest.offset;
    let head: [u8; CONTAINER_HEADER_BYTES] = rest.head(file)?;
    let header_bytes = little_endian(&head[6..8]);
    if !head.starts_with(&MAGIC) || header_bytes < CONTAINER_HEADER_BYTES as u64 {
        return Err(corrupt(format!("no fatbin header at byte {at}")));
    }
    let body = rest
        .part(header_bytes, little_endian(&head[8..16]))
        .ok_or_else(|| corrupt(format!("the fatbin at byte {at} is cut short")))?;
    *rest = rest.after(header_bytes + body.length);
    Ok(body)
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

impl Fields {
    fn kind(&self) -> u16 {
        little_endian(&self.0[0..2]) as u16
    }

    fn version(&self) -> u64 {
        little_endian(&self.0[2..4])
    }

    /// Where the payload starts: from the header, or within a concatenated image once unpacked.
    fn start(&self) -> u64 {
        little_endian(&self.0[4..8])
    }

    fn padded_bytes(&self) -> u64 {
        little_endian(&self.0[8..16])
    }

    /// The size of a compressed payload, or zero.
    fn compressed_bytes(&self) -> u64 {
        little_endian(&self.0[16..20])
    }

    /// Where in the header the options or the list of concatenated images are described.
    fn details(&self) -> u64 {
        little_endian(&self.0[20..24])
    }

    fn sm(&self) -> u32 {
        little_endian(&self.0[28..32]) as u32
    }

    fn flags(&self) -> u64 {
        little_endian(&self.0[40..48])
    }

    /// The unpacked size of a compressed payload, or zero.
    fn plain_bytes(&self) -> u64 {
        little_endian(&self.0[56..64])
    }

    fn target(&self) -> Result<Target, SkipReason> {
        let kind = match self.kind() {
            KIND_PTX => CodeKind::Ptx,
            KIND_CUBIN => CodeKind::Sass,
            KIND_LTO_IR => return Err(SkipReason::LtoIr),
            other => return Err(SkipReason::UnknownKind(other)),
        };
        let features = match self.flags() & (FLAG_ARCHITECTURE | FLAG_FAMILY) {
            0 => Features::Baseline,
            FLAG_FAMILY => Features::Family,
            _ => Features::Architecture,
        };
        let sm = self.sm();
        Ok(Target { kind, sm, features })
    }

    /// The image that these fields describe, as `span` of what is unpacked.
    fn part(&self, span: Span) -> Result<Part, SkipReason> {
        let target = self.target()?;
        if self.flags() & FLAG_OBFUSCATED != 0 {
            return Err(SkipReason::Obfuscated);
        }
        Ok(Part {
            kind: target.kind,
            target: Some(target),
            span,
            options: String::new(),
        })
    }
}

impl ImageHeader {
    pub fn take(file: &File, body: &mut Span) -> Result<Self, Fault> {
        let fields = Fields(body.head(file)?);
        let (header_bytes, padded_bytes) = (fields.start(), fields.padded_bytes());
        let payload_bytes = match fields.compressed_bytes() {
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
        let span = Span {
            offset: body.offset,
            length: header_bytes,
        };
        *body = body.after(header_bytes + padded_bytes);
        Ok(Self {
            fields,
            span,
            payload,
        })
    }

    /// Whether nvcc could have written this header and the start of its payload.
    pub fn is_plausible(&self, file: &File) -> Result<bool, Fault> {
        let fields = &self.fields;
        let start: [u8; 4] = self.payload.head(file)?;
        let fits = match self.stored().map(|stored| stored.packing) {
            Err(_) => true,
            Ok(_) if fields.flags() & FLAG_OBFUSCATED != 0 => true,
            Ok(Packing::Zstd) => start == ZSTD_MAGIC,
            Ok(Packing::Lz4) => fields.plain_bytes() / MAX_LZ4_RATIO <= self.payload.length,
            Ok(Packing::None) => fields.kind() != KIND_CUBIN || start == ELFMAG,
        };
        Ok(fits && fields.version() == IMAGE_VERSION && self.payload.length > 0)
    }

    pub fn sm(&self) -> u32 {
        self.fields.sm()
    }

    /// The latest GPU that the device link can have used this image for.
    pub fn linkable_sm(&self) -> Option<u32> {
        match self.fields.kind() {
            KIND_PTX => None,
            KIND_CONCATENATED => Some(u32::MAX),
            _ => Some(self.sm()),
        }
    }

    fn stored(&self) -> Result<Payload, SkipReason> {
        let (flags, claimed) = (self.fields.flags(), self.fields.plain_bytes());
        let (packing, plain_bytes) = match flags & (FLAG_LZ4 | FLAG_ZSTD) {
            FLAG_LZ4 => (Packing::Lz4, claimed),
            FLAG_ZSTD => (Packing::Zstd, claimed),
            0 if claimed == 0 => (Packing::None, self.payload.length),
            _ => return Err(SkipReason::UnknownCompression(flags)),
        };
        Ok(Payload {
            span: self.payload,
            packing,
            plain_bytes,
        })
    }

    /// The payload with its images, or why it cannot be read.
    pub fn locate(&self, file: &File, unit: &Unit) -> Result<Result<Located, SkipReason>, Fault> {
        let stored = self.stored();
        let whole = Span::of(stored.map_or(0, |stored| stored.plain_bytes));
        let mut parts = if self.fields.kind() == KIND_CONCATENATED {
            self.concatenated(file, whole)?
        } else {
            self.fields.part(whole).map(|part| vec![part])
        };
        if let (KIND_PTX, Ok([part])) = (self.fields.kind(), parts.as_deref_mut()) {
            part.options = self.options(file)?;
        }
        Ok(parts.and_then(|parts| {
            Ok(Located {
                unit: unit.clone(),
                payload: stored?,
                parts,
                in_data: false,
            })
        }))
    }

    /// The two numbers that [`Fields::details`] leads to, and the rest of the header.
    fn details(&self, file: &File) -> Result<([u64; 2], Span), Fault> {
        let details = self.span.after(self.fields.details());
        let pair: [u8; 8] = details.head(file)?;
        let numbers = [&pair[..4], &pair[4..]].map(little_endian);
        Ok((numbers, details.after(pair.len() as u64)))
    }

    /// What the driver is to pass to its compiler along with this PTX.
    fn options(&self, file: &File) -> Result<String, Fault> {
        if self.fields.details() == 0 {
            return Ok(String::new());
        }
        let ([start, length], _) = self.details(file)?;
        let Some(span) = self.span.part(start, length) else {
            return Ok(String::new());
        };
        let text: [u8; MAX_OPTION_BYTES] = span.head(file)?;
        let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(text).trim().to_owned())
    }

    fn concatenated(
        &self,
        file: &File,
        mut plain: Span,
    ) -> Result<Result<Vec<Part>, SkipReason>, Fault> {
        let ([count, list_bytes], list) = self.details(file)?;
        let item_bytes = IMAGE_HEADER_BYTES as u64;
        // Items of another size would be a layout that this reader does not know.
        if count == 0 || list_bytes != 8 + count * item_bytes || list.length < count * item_bytes {
            return Ok(Err(SkipReason::UnknownKind(KIND_CONCATENATED)));
        }
        if let Err(reason) = self.stored() {
            return Ok(Err(reason));
        }
        let mut parts = Vec::new();
        for index in 0..count {
            let item = Fields(list.after(index * item_bytes).head(file)?);
            let span = (item.start().checked_sub(plain.offset))
                .and_then(|gap| plain.part(gap, item.padded_bytes()))
                .ok_or_else(|| {
                    let at = self.span.offset;
                    corrupt(format!("the images joined at byte {at} do not fit"))
                })?;
            plain = plain.after(span.offset + span.length - plain.offset);
            parts.push(item.part(span));
        }
        Ok(parts.into_iter().collect())
    }

    pub fn skipped(&self, file: &File, unit: &Unit, reason: SkipReason) -> Result<Skipped, Fault> {
        let sm = self.sm();
        let target = match self.fields.kind() {
            KIND_LTO_IR => Some(format!("lto_{sm}")),
            TILE_IR => Some(format!("tile_{sm}")),
            _ => self.fields.target().ok().map(|target| target.to_string()),
        };
        let mut rest = Span {
            length: self.span.length + self.payload.length,
            ..self.span
        };
        let mut blocks = Vec::new();
        while rest.length > 0 && reason != SkipReason::AlreadyLinked {
            let mut block = vec![0; rest.length.min(DIGEST_BLOCK_BYTES) as usize];
            file.read_exact_at(&mut block, rest.offset)?;
            blocks.push(digest(&block));
            rest = rest.after(DIGEST_BLOCK_BYTES);
        }
        Ok(Skipped {
            unit: unit.clone(),
            reason,
            sm,
            stored_bytes: self.payload.length,
            target,
            digest: combine(blocks),
        })
    }
}
