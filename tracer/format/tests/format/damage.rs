//! A file that was cut or changed gives only records that were written, and is always marked.

use std::fs;
use std::os::unix::fs::FileExt;

use launchtrace_format::journal::{HEADER, SLOT};
use launchtrace_format::source::Error;
use launchtrace_format::{Lane, TroubleKind, packed};
use tempfile::NamedTempFile;

use crate::files::{Contents, Sample, pack, read_bytes, repacked};

const PREAMBLE: usize = 16;

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

fn count(contents: &Contents) -> usize {
    contents
        .processes
        .iter()
        .flat_map(|lanes| lanes.values())
        .map(Vec::len)
        .sum()
}

/// The number of records that survive, after checking that none is new or out of order.
fn survivors(file: &NamedTempFile, whole: &Contents, what: &str) -> Option<usize> {
    let contents = match Contents::read(file.path()) {
        Err(Error::NotATrace | Error::DamagedHeader) => return None,
        other => other.unwrap_or_else(|error| panic!("{what}: {error}")),
    };
    assert!(contents.is_marked(), "{what}: the damage went unnoticed");
    for (process, lanes) in contents.processes.iter().enumerate() {
        for (lane, records) in lanes {
            let mut written = whole.processes[process][lane].iter();
            let genuine = records
                .iter()
                .all(|record| written.any(|other| other == record));
            assert!(
                genuine,
                "{what}: {lane:?} has a record that was not written"
            );
        }
    }
    Some(count(&contents))
}

/// `lengths` must ascend. Below `readable` the file must be refused, and from there on be read.
fn check_cuts(bytes: &[u8], whole: &Contents, lengths: Vec<usize>, readable: usize) {
    let (file, mut counts) = (file_of(bytes), Vec::new());
    for length in lengths.into_iter().rev() {
        file.as_file().set_len(length as u64).unwrap();
        let count = survivors(&file, whole, &format!("cut at {length}"));
        assert_eq!(count.is_some(), length >= readable, "cut at {length}");
        counts.extend(count);
    }
    assert!(counts.iter().rev().is_sorted());
    assert_eq!((counts[0], counts[counts.len() - 1]), (count(whole), 0));
}

/// Flips each bit at these offsets in turn. The result has what survived each flip.
fn check_flips(
    bytes: &[u8],
    whole: &Contents,
    offsets: impl IntoIterator<Item = usize>,
) -> Vec<usize> {
    let (file, mut counts) = (file_of(bytes), Vec::new());
    let put = |at: usize, byte| file.as_file().write_all_at(&[byte], at as u64).unwrap();
    for at in offsets {
        for bit in 0..8 {
            put(at, bytes[at] ^ 1 << bit);
            let count = survivors(&file, whole, &format!("bit {bit} of byte {at}"));
            assert_eq!(count.is_some(), at >= PREAMBLE, "bit {bit} of byte {at}");
            counts.extend(count);
        }
        put(at, bytes[at]);
    }
    counts
}

#[test]
fn a_packed_file_cut_at_any_byte() {
    for seed in 0..2 {
        let samples = [&Sample::new(seed, 3, 2), &Sample::new(seed + 100, 2, 2)];
        let bytes = pack(&samples);
        check_cuts(
            &bytes,
            &Contents::whole(&samples),
            (0..bytes.len()).collect(),
            PREAMBLE,
        );
    }
}

#[test]
fn a_journal_cut_at_any_byte_that_it_uses_and_around_each_slot() {
    for seed in 0..2 {
        let sample = Sample::new(seed, 4, 2);
        let bytes = sample.journal(0);
        let mut lengths = sample.journal_offsets();
        lengths.extend(
            (SLOT..=bytes.len())
                .step_by(SLOT)
                .flat_map(|end| [end - SLOT / 2, end - 1]),
        );
        lengths.push(bytes.len() - SLOT);
        lengths.sort();
        check_cuts(&bytes, &Contents::whole(&[&sample]), lengths, HEADER);
    }
}

#[test]
fn a_packed_file_with_any_bit_flipped() {
    let samples = [&Sample::new(5, 2, 1), &Sample::new(6, 2, 1)];
    let bytes = pack(&samples);
    let counts = check_flips(&bytes, &Contents::whole(&samples), 0..bytes.len());
    assert!(
        counts.contains(&3),
        "damage to a block's data loses that block alone"
    );
}

#[test]
fn a_journal_with_any_bit_flipped() {
    let sample = Sample::new(7, 4, 1);
    let counts = check_flips(
        &sample.journal(0),
        &Contents::whole(&[&sample]),
        sample.journal_offsets(),
    );
    // A chunk whose number was changed can hide the one that has that number.
    assert_eq!(counts.iter().min(), Some(&2));
}

#[test]
fn bytes_after_the_closing_block_are_damage() {
    let bytes = pack(&[&Sample::new(8, 2, 2)]);
    assert!(
        read_bytes(&[&bytes[..], &[0]].concat())
            .unwrap()
            .is_marked()
    );
}

#[test]
fn packing_keeps_the_damage() {
    let sample = Sample::new(9, 3, 2);
    let mut flipped = sample.journal(0);
    flipped[3 * SLOT + 20] ^= 1;
    for bytes in [&flipped, &sample.journal(0)[..2 * SLOT]] {
        let file = file_of(bytes);
        let contents = Contents::read(file.path()).unwrap();
        assert!(contents.is_marked());
        assert_eq!(repacked(file.path()), contents);
    }
}

#[test]
fn an_unreadable_journal_marks_its_directory_and_spares_the_others() {
    let (sample, directory) = (Sample::new(10, 2, 2), tempfile::tempdir().unwrap());
    fs::write(directory.path().join("1.ltj"), "").unwrap();
    fs::write(directory.path().join("2.ltj"), sample.journal(0)).unwrap();
    let contents = Contents::read(directory.path()).unwrap();
    assert_eq!(contents.troubles, [TroubleKind::Damaged]);
    assert_eq!(contents.processes, [sample.lanes()]);
}

#[test]
fn a_block_that_unpacks_to_more_than_a_chunk_is_refused() {
    let mut writer = packed::Writer::new(Vec::new()).unwrap();
    writer.chunk(0, Lane::GPU, 0, &vec![0; 64 << 20]).unwrap();
    let contents = read_bytes(&writer.finish().unwrap()).unwrap();
    assert!(contents.lost);
    assert_eq!(count(&contents), 0);
}
