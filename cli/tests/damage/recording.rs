//! Real recordings as records that a test can change and pack again.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use launchtrace_format::chunk::{Builder, Codec, Stamp};
use launchtrace_format::source::{Reader, Source};
use launchtrace_format::{Lane, Record, packed};
use launchtrace_model::{Request, Trace};
use launchtrace_read as read;

pub const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/traces/fuzz");

pub type Records = Vec<(Stamp, Record<'static>)>;

#[derive(Clone)]
pub struct Recording {
    pub name: String,
    /// By process and lane.
    pub lanes: BTreeMap<(u32, Lane), Records>,
}

/// A copy that borrows from nothing. The recordings are small and are loaded once.
fn keep(record: &Record<'_>) -> Record<'static> {
    let mut bytes = Vec::new();
    Codec::default().encode(Stamp::default(), record, &mut bytes);
    Codec::default().decode(&mut &*bytes.leak()).unwrap().1
}

impl Recording {
    pub fn load(path: &Path) -> Self {
        let (source, mut lanes) = (Source::open(path).unwrap(), BTreeMap::new());
        for (process, part) in (0..)
            .zip(&source.processes)
            .chain([(packed::RUN, &source.run)])
        {
            let reader = Reader::new(part, &|| ()).unwrap();
            for lane in part.lanes() {
                let records: &mut Records = lanes.entry((process, lane)).or_default();
                reader
                    .lane(lane)
                    .for_each(|stamp, record| records.push((stamp, keep(&record))));
            }
        }
        Recording {
            name: path.file_stem().unwrap().to_string_lossy().into_owned(),
            lanes,
        }
    }

    pub fn all_in(directory: impl AsRef<Path>) -> Vec<Self> {
        let entries = fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let is_trace =
            |path: &PathBuf| path.extension().is_some_and(|end| end == packed::EXTENSION);
        let mut paths: Vec<_> = entries.filter(is_trace).collect();
        assert!(!paths.is_empty());
        paths.sort();
        paths.iter().map(|path| Recording::load(path)).collect()
    }

    /// Packs a few records to a chunk, so that damage to one chunk leaves most of its lane.
    pub fn pack(&self, records_in_chunk: usize) -> Vec<u8> {
        let mut writer = packed::Writer::new(Vec::new()).unwrap();
        for (&(process, lane), records) in &self.lanes {
            let chunks = records.chunks(records_in_chunk).flat_map(|records| {
                let mut builder = Builder::default();
                assert!(
                    records
                        .iter()
                        .all(|(stamp, record)| builder.push(*stamp, record))
                );
                builder.finish()
            });
            for (sequence, chunk) in (0..).zip(chunks) {
                writer.chunk(process, lane, sequence, &chunk).unwrap();
            }
        }
        writer.finish().unwrap()
    }

    pub fn read(&self) -> Trace {
        read_bytes(&self.pack(usize::MAX)).unwrap()
    }

    /// The GPU's records of what ran, taken out of the first process's lane.
    pub fn take_runs(&mut self) -> (&mut Records, Records) {
        let lane = self.lanes.entry((0, Lane::GPU)).or_default();
        let runs = lane
            .extract_if(.., |(_, record)| matches!(record, Record::GpuRun(_)))
            .collect();
        (lane, runs)
    }
}

pub fn read_bytes(bytes: &[u8]) -> anyhow::Result<Trace> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Ok(read::summarise(
        read::source(file.path())?.into(),
        Request::default(),
        &|| (),
    )?
    .trace)
}
