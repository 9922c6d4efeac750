//! The layout of a packed trace: a preamble, then blocks that each hold one compressed chunk,
//! then a closing block without which the file is known to be cut.

use std::io::{self, Write};

use crate::Lane;

pub const MAGIC: [u8; 8] = *b"LTRACE\r\n";
pub const EXTENSION: &str = "ltrace";
/// The process number of the lane that describes the run as a whole.
pub const RUN: u32 = u32::MAX - 1;
pub(crate) const END: u32 = u32::MAX;
pub(crate) const BLOCK_HEADER: usize = 24;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockHeader {
    pub process: u32,
    pub lane: Lane,
    /// The chunk's number within its lane; in the closing block, the number of other blocks.
    pub sequence: u32,
    pub stored: u32,
    pub checksum: u32,
}

impl BlockHeader {
    fn to_bytes(self) -> Vec<u8> {
        let fields = [
            self.process,
            self.lane.0,
            self.sequence,
            self.stored,
            self.checksum,
        ];
        let mut bytes: Vec<u8> = fields.into_iter().flat_map(u32::to_le_bytes).collect();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8; BLOCK_HEADER]) -> Option<Self> {
        let field = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        (crc32fast::hash(&bytes[..BLOCK_HEADER - 4]) == field(5)).then(|| BlockHeader {
            process: field(0),
            lane: Lane(field(1)),
            sequence: field(2),
            stored: field(3),
            checksum: field(4),
        })
    }
}

type Compressor = zstd::bulk::Compressor<'static>;

/// Level 1 packs records as small as the default level does, and sooner.
pub(crate) fn compressor() -> Compressor {
    Compressor::new(1).expect("zstd has this level")
}

/// Writes a packed trace.
pub struct Writer<W> {
    out: W,
    compressor: Compressor,
    blocks: u32,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&crate::journal::preamble(MAGIC))?;
        Ok(Writer {
            out,
            compressor: compressor(),
            blocks: 0,
        })
    }

    /// Adds chunk number `sequence` of a lane.
    pub fn chunk(
        &mut self,
        process: u32,
        lane: Lane,
        sequence: u32,
        records: &[u8],
    ) -> io::Result<()> {
        let data = self.compressor.compress(records)?;
        self.compressed(process, lane, sequence, &data)
    }

    pub(crate) fn compressed(
        &mut self,
        process: u32,
        lane: Lane,
        sequence: u32,
        data: &[u8],
    ) -> io::Result<()> {
        self.blocks += 1;
        self.block(process, lane, sequence, data)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.block(END, Lane(0), self.blocks, &[])?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn block(&mut self, process: u32, lane: Lane, sequence: u32, data: &[u8]) -> io::Result<()> {
        let (stored, checksum) = (data.len() as u32, crc32fast::hash(data));
        self.out.write_all(
            &BlockHeader {
                process,
                lane,
                sequence,
                stored,
                checksum,
            }
            .to_bytes(),
        )?;
        self.out.write_all(data)
    }
}
