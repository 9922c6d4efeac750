//! Opens a packed trace or a directory of journals as lanes of chunks, which are loaded and
//! verified one at a time.

mod ahead;
mod chunks;
mod cursor;
mod index;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ahead::{Ahead, Make};
pub use chunks::{Bookmark, ChunkRecords};
pub use cursor::Cursor;

use crate::chunk::{Builder, CAPACITY, Stamp};
use crate::journal::Commit;
use crate::{Lane, Record, TroubleKind, VERSION, packed};

/// The most processes in one trace.
pub const MAX_PROCESSES: usize = 1 << 20;

/// The chunks that may be compressed and not yet written.
const PACKED_AHEAD: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a launchtrace trace (give a .ltrace file or a directory of journals)")]
    NotATrace,
    #[error("it is cut short or damaged within its first bytes")]
    DamagedHeader,
    #[error(
        "it has format version {0}, and this launchtrace reads up to {VERSION}: upgrade launchtrace"
    )]
    Newer(u32),
    #[error("it holds more than {MAX_PROCESSES} processes")]
    TooManyProcesses,
}

/// Where a chunk is, and how to verify it.
#[derive(Clone, Debug, PartialEq)]
enum Place {
    Journal {
        offset: u64,
        commit: u64,
    },
    Packed {
        offset: u64,
        stored: u32,
        checksum: u32,
    },
    Memory(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq)]
struct Chunk {
    sequence: u32,
    place: Place,
}

/// Where the chunks of a part are stored.
#[derive(Debug, Default)]
enum Store {
    #[default]
    Memory,
    /// A journal is opened for each reading, since a trace may have more of them than can be open.
    Journal(PathBuf),
    /// A packed file stays open, since another run may put its own in the same place.
    Packed(Arc<File>),
}

/// The lanes of one process, or of the run as a whole.
#[derive(Debug, Default)]
pub struct Part {
    store: Store,
    lanes: BTreeMap<Lane, Vec<Chunk>>,
    /// The tracer still held the journal when it was indexed.
    is_running: bool,
}

/// Equal parts have the same records, since a chunk's place holds its checksum.
impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.lanes == other.lanes
    }
}

impl Part {
    pub fn lanes(&self) -> impl Iterator<Item = Lane> {
        self.lanes.keys().copied()
    }

    pub fn chunks(&self) -> u64 {
        self.lanes.values().map(|chunks| chunks.len() as u64).sum()
    }

    /// The file that the tracer wrote, if this part is not packed yet.
    pub fn journal(&self) -> Option<&Path> {
        match &self.store {
            Store::Journal(path) => Some(path),
            _ => None,
        }
    }

    /// Appends records to the notes lane, in memory.
    pub fn note<'a>(&mut self, records: impl IntoIterator<Item = Record<'a>>) {
        let mut builder = Builder::default();
        for record in records {
            builder.push(Stamp::default(), &record);
        }
        for records in builder.finish() {
            let lane = self.lanes.entry(Lane::NOTES).or_default();
            let sequence = lane
                .last()
                .map_or(0, |chunk| chunk.sequence.saturating_add(1));
            lane.push(Chunk {
                sequence,
                place: Place::Memory(records),
            });
        }
    }

    pub fn note_trouble(&mut self, kind: TroubleKind, message: &str) {
        self.note([Record::Trouble {
            kind,
            message: message.as_bytes(),
        }]);
    }
}

/// How long a journal's lock may outlast its process. The lock ends with the process's memory, which the
/// kernel keeps while anyone else looks at it, as a reader of `/proc` does.
const LINGERING: Duration = Duration::from_millis(500);

/// A trace, indexed but not yet read.
#[derive(Debug, Default, PartialEq)]
pub struct Source {
    pub run: Part,
    pub processes: Vec<Part>,
}

impl Source {
    /// Opens a packed file, one journal, or a directory of journals.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (mut source, began) = (Self::open_as_ended(path)?, Instant::now());
        while source.processes.iter().any(|part| part.is_running) && began.elapsed() < LINGERING {
            std::thread::sleep(LINGERING / 50);
            source = Self::open_as_ended(path)?;
        }
        for part in source.processes.iter_mut().filter(|part| part.is_running) {
            let message =
                "it was still running when its journal was read, and may have launched more";
            part.note_trouble(TroubleKind::StillRunning, message);
        }
        Ok(source)
    }

    /// What [`Self::open`] will give, if every process ends with no further record.
    pub fn open_as_ended(path: &Path) -> Result<Self, Error> {
        if path.is_dir() {
            index::directory(path)
        } else {
            index::file(path)
        }
    }

    pub fn chunks(&self) -> u64 {
        self.processes.iter().map(Part::chunks).sum()
    }

    /// Writes the trace as one packed file. `tick` is called for each chunk.
    pub fn pack<W: Write>(&self, out: W, tick: &dyn Fn()) -> io::Result<W> {
        let mut writer = packed::Writer::new(out)?;
        for (process, part) in [(packed::RUN, &self.run)]
            .into_iter()
            .chain((0..).zip(&self.processes))
        {
            let lanes = part.lanes.iter();
            let chunks =
                lanes.flat_map(|(&lane, chunks)| chunks.iter().map(move |chunk| (lane, chunk)));
            let (chunks, reader) = (Vec::from_iter(chunks), Reader::new(part, &|| ())?);
            let maker = || -> Make<_> {
                let mut compressor = packed::compressor();
                Box::new(move |records| compressor.compress(records))
            };
            let blocks = Ahead::new(&reader, chunks.iter().copied(), PACKED_AHEAD, maker);
            for (&(lane, chunk), block) in chunks.iter().zip(blocks) {
                tick();
                writer.compressed(process, lane, chunk.sequence, &block?)?;
            }
        }
        writer.finish()
    }
}

/// Reads the lanes of one part, and counts the chunks that it could not.
#[derive(Clone)]
pub struct Reader<'a> {
    loader: Rc<Loader<'a>>,
}

impl<'a> Reader<'a> {
    /// `tick` is called for each chunk that is loaded.
    pub fn new(part: &'a Part, tick: &'a dyn Fn()) -> io::Result<Self> {
        let file = match &part.store {
            Store::Memory => None,
            Store::Journal(path) => Some(File::open(path)?.into()),
            Store::Packed(file) => Some(Arc::clone(file)),
        };
        let loader = Loader {
            part,
            unpacker: Unpacker::new(file).into(),
            lost: Cell::new(0),
            tick,
        };
        Ok(Reader {
            loader: Rc::new(loader),
        })
    }

    pub fn lane(&self, lane: Lane) -> Cursor<'a> {
        let chunks = self.loader.part.lanes.get(&lane);
        Cursor::new(self, lane, chunks.map_or(&[], Vec::as_slice))
    }

    fn file(&self) -> Option<Arc<File>> {
        self.loader.unpacker.borrow().file.clone()
    }

    /// Chunks found missing or damaged so far.
    pub fn lost(&self) -> u64 {
        self.loader.lost.get()
    }
}

/// What the cursors of one [`Reader`] share.
struct Loader<'a> {
    part: &'a Part,
    unpacker: RefCell<Unpacker>,
    lost: Cell<u64>,
    tick: &'a dyn Fn(),
}

impl Loader<'_> {
    fn lose(&self, chunks: u32) {
        self.lost.update(|lost| lost + u64::from(chunks));
    }

    /// Whether a chunk is in order, if the next should have this number. It counts those that are lost.
    fn follows(&self, expected: &mut u32, chunk: &Chunk) -> bool {
        let skipped = chunk.sequence.checked_sub(*expected);
        self.lose(skipped.unwrap_or(1));
        *expected = chunk.sequence.saturating_add(1).max(*expected);
        skipped.is_some()
    }
}

/// Takes chunks from the file of one part.
struct Unpacker {
    file: Option<Arc<File>>,
    decompressor: zstd::bulk::Decompressor<'static>,
    stored: Vec<u8>,
}

impl Unpacker {
    fn new(file: Option<Arc<File>>) -> Self {
        let (decompressor, stored) = Default::default();
        Unpacker {
            file,
            decompressor,
            stored,
        }
    }

    /// Puts a chunk's records in `out`. False if it fails its check.
    fn load(&mut self, lane: Lane, chunk: &Chunk, out: &mut Vec<u8>) -> io::Result<bool> {
        match chunk.place {
            Place::Memory(ref records) => {
                out.clone_from(records);
                Ok(true)
            }
            Place::Journal { offset, commit } => {
                let present = read(&self.file, offset, commit as u32, out)?;
                let (mut expected, _) = Commit::begin(lane, chunk.sequence);
                expected.extend(out);
                Ok(present && expected.to_word() == commit)
            }
            Place::Packed {
                offset,
                stored,
                checksum,
            } => {
                let data = &mut self.stored;
                out.clear();
                out.reserve_exact(CAPACITY);
                Ok(read(&self.file, offset, stored, data)?
                    && crc32fast::hash(data) == checksum
                    && self.decompressor.decompress_to_buffer(data, out).is_ok())
            }
        }
    }
}

/// False if the file ends first. The index has bounded `length`.
fn read(file: &Option<Arc<File>>, offset: u64, length: u32, out: &mut Vec<u8>) -> io::Result<bool> {
    out.resize(length as usize, 0);
    (file.as_ref()).map_or(Ok(false), |file| read_at(file, offset, out))
}

/// Fills `out` from `offset`. False if the file ends first.
fn read_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<bool> {
    match file.read_exact_at(out, offset) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        other => other.map(|()| true),
    }
}
