//! Journals and packed files that are whole, and what the other tests need to make and read them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use launchtrace_format::chunk::Builder;
use launchtrace_format::journal::{self, Commit, SLOT, State};
use launchtrace_format::source::{Error, Reader, Source};
use launchtrace_format::{Lane, Record, TroubleKind, VERSION, packed};

use crate::random::{self, Stamped};

/// The chunks of one process, in the order in which they were begun.
pub struct Sample(Vec<(Lane, u32, Vec<Stamped>)>);

/// Each lane's records, as text because those that are read borrow from their cursor.
pub type Lanes = BTreeMap<Lane, Vec<String>>;

fn encode(records: &[Stamped]) -> Vec<u8> {
    let mut builder = Builder::default();
    assert!(
        records
            .iter()
            .all(|(stamp, record)| builder.push(*stamp, record))
    );
    let [chunk] = builder.finish().try_into().unwrap();
    chunk
}

impl Sample {
    pub fn new(seed: u64, chunks: usize, records: usize) -> Self {
        let (mut rng, mut begun) = (Rng::with_seed(seed), BTreeMap::new());
        let chunk = |_| {
            let lane = Lane([0, 2, 3, Lane::LIMIT - 1][rng.usize(..4)]);
            let sequence = *begun.entry(lane).and_modify(|last| *last += 1).or_insert(0);
            (lane, sequence, random::records(&mut rng, records))
        };
        Sample((0..chunks).map(chunk).collect())
    }

    pub fn lanes(&self) -> Lanes {
        let mut lanes = Lanes::new();
        for (lane, _, records) in &self.0 {
            let texts = records.iter().map(|record| format!("{record:?}"));
            lanes.entry(*lane).or_default().extend(texts);
        }
        lanes
    }

    /// As the tracer writes it, with one slot that was readied and never used.
    pub fn journal(&self, stopped: u8) -> Vec<u8> {
        let chunks = self.0.len() as u32 + 1;
        let mut bytes = journal::preamble(journal::MAGIC).to_vec();
        bytes.extend(State { chunks, stopped }.to_word().to_le_bytes());
        for (lane, sequence, records) in &self.0 {
            let ((mut commit, identity), chunk) =
                (Commit::begin(*lane, *sequence), encode(records));
            commit.extend(&chunk);
            bytes.resize(bytes.len().next_multiple_of(SLOT), 0);
            bytes.extend([&commit.to_word().to_le_bytes()[..], &identity, &chunk].concat());
        }
        bytes.resize((chunks as usize + 1) * SLOT, 0);
        bytes
    }

    /// The offsets in its journal that hold a header or a record.
    pub fn journal_offsets(&self) -> Vec<usize> {
        let chunks = (1..).zip(&self.0).flat_map(|(slot, (_, _, records))| {
            slot * SLOT..slot * SLOT + journal::CHUNK_HEADER + encode(records).len()
        });
        (0..journal::HEADER).chain(chunks).collect()
    }
}

pub fn pack(processes: &[&Sample]) -> Vec<u8> {
    let mut writer = packed::Writer::new(Vec::new()).unwrap();
    for (process, sample) in (0..).zip(processes) {
        for (lane, sequence, records) in &sample.0 {
            writer
                .chunk(process, *lane, *sequence, &encode(records))
                .unwrap();
        }
    }
    writer.finish().unwrap()
}

/// All that a reader gets from a trace.
#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    pub processes: Vec<Lanes>,
    pub troubles: Vec<TroubleKind>,
    pub lost: bool,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (source, mut contents) = (Source::open(path)?, Contents::default());
        for part in [&source.run].into_iter().chain(&source.processes) {
            let (reader, mut lanes) = (Reader::new(part, &|| {})?, Lanes::new());
            for lane in part.lanes() {
                reader.lane(lane).for_each(|stamp, record| match record {
                    Record::Trouble { kind, .. } if lane == Lane::NOTES => {
                        contents.troubles.push(kind)
                    }
                    _ => lanes
                        .entry(lane)
                        .or_default()
                        .push(format!("{:?}", (stamp, record))),
                });
            }
            contents.lost |= reader.lost() > 0;
            contents.processes.push(lanes);
        }
        assert_eq!(contents.processes.remove(0), Lanes::new());
        Ok(contents)
    }

    pub fn whole(processes: &[&Sample]) -> Self {
        let processes = processes.iter().map(|sample| sample.lanes()).collect();
        Contents {
            processes,
            ..Contents::default()
        }
    }

    pub fn is_marked(&self) -> bool {
        self.lost || self.troubles.contains(&TroubleKind::Damaged)
    }
}

pub fn read_bytes(bytes: &[u8]) -> Result<Contents, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Contents::read(file.path())
}

pub fn repacked(path: &Path) -> Contents {
    read_bytes(
        &Source::open(path)
            .unwrap()
            .pack(Vec::new(), &|| {})
            .unwrap(),
    )
    .unwrap()
}

#[test]
fn journals_come_back_as_written_and_so_do_their_packs() {
    for seed in 0..10 {
        let (first, second) = (Sample::new(seed, 9, 100), Sample::new(seed + 100, 1, 1));
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("2.ltj"), second.journal(0)).unwrap();
        fs::write(directory.path().join("1.ltj"), first.journal(0)).unwrap();
        fs::write(directory.path().join("notes.txt"), "no journal").unwrap();
        let expected = Contents::whole(&[&first, &second]);
        assert!(
            Contents::read(directory.path()).unwrap() == expected,
            "seed {seed}"
        );
        assert!(repacked(directory.path()) == expected, "seed {seed}");
        assert!(
            read_bytes(&pack(&[&first, &second])).unwrap() == expected,
            "seed {seed}"
        );
    }
}

#[test]
fn chunks_are_read_by_their_number_wherever_their_slots_are() {
    let mut sample = Sample::new(1, 12, 5);
    let expected = Contents::whole(&[&sample]);
    sample.0.reverse();
    assert_eq!(read_bytes(&sample.journal(0)).unwrap(), expected);
}

#[test]
fn a_missing_or_repeated_chunk_is_a_loss() {
    let mut gap = Sample::new(1, 12, 5);
    let (lane, ..) = gap.0.iter().find(|(_, number, _)| *number == 1).unwrap();
    let first = gap.0.iter().position(|(other, ..)| other == lane);
    gap.0.remove(first.unwrap());
    let mut twice = Sample::new(1, 12, 5);
    twice.0.push(twice.0[0].clone());
    for (sample, lanes) in [(&gap, gap.lanes()), (&twice, Sample::new(1, 12, 5).lanes())] {
        for bytes in [sample.journal(0), pack(&[sample])] {
            let contents = read_bytes(&bytes).unwrap();
            assert!(contents.lost);
            assert_eq!(contents.processes[0], lanes);
        }
    }
}

#[test]
fn bytes_beyond_the_commit_word_are_not_read() {
    let sample = Sample::new(2, 1, 5);
    let mut bytes = sample.journal(0);
    let end = sample.journal_offsets().last().unwrap() + 1;
    bytes[end..end + 100].fill(0xab);
    assert_eq!(read_bytes(&bytes).unwrap(), Contents::whole(&[&sample]));
}

#[test]
fn a_journal_that_stopped_or_is_still_locked_says_so() {
    let sample = Sample::new(3, 2, 5);
    let stopped = read_bytes(&sample.journal(28)).unwrap();
    assert_eq!(stopped.troubles, [TroubleKind::JournalStopped]);
    assert_eq!(stopped.processes, [sample.lanes()]);

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, sample.journal(0)).unwrap();
    file.as_file().lock().unwrap();
    assert_eq!(
        Contents::read(file.path()).unwrap().troubles,
        [TroubleKind::StillRunning]
    );
}

#[test]
fn a_lock_that_lingers_for_a_moment_is_no_running_process() {
    let (sample, file) = (
        Sample::new(3, 2, 5),
        tempfile::NamedTempFile::new().unwrap(),
    );
    fs::write(&file, sample.journal(0)).unwrap();
    file.as_file().lock().unwrap();
    let read = std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            file.as_file().unlock().unwrap();
        });
        Contents::read(file.path()).unwrap()
    });
    assert_eq!(read, Contents::whole(&[&sample]));
}

#[test]
fn a_newer_version_is_refused_with_both_versions_named() {
    let (sample, newer) = (Sample::new(4, 2, 5), VERSION + 6);
    let directory = tempfile::tempdir().unwrap();
    for (name, mut bytes) in [("a.ltj", sample.journal(0)), ("a.ltrace", pack(&[&sample]))] {
        bytes[8..16].copy_from_slice([newer.to_le_bytes(), (!newer).to_le_bytes()].as_flattened());
        let path = directory.path().join(name);
        fs::write(&path, bytes).unwrap();
        for path in [&path, directory.path()] {
            let message = Source::open(path).unwrap_err().to_string();
            assert!(message.contains(&format!("version {newer}")), "{message}");
            assert!(message.contains(&format!("up to {VERSION}")), "{message}");
        }
    }
}

#[test]
fn other_files_are_not_traces() {
    for bytes in [
        &b""[..],
        b"LT",
        b"#!/bin/sh\necho this is some other file\n",
    ] {
        assert!(matches!(read_bytes(bytes), Err(Error::NotATrace)));
    }
}
