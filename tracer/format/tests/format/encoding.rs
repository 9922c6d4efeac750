//! Records within a chunk: the bytes themselves, and what other releases may write.

use fastrand::Rng;
use launchtrace_format::chunk::{Builder, CAPACITY, Codec, SHORT, Stamp};
use launchtrace_format::{Launch, MAX_SYMBOL, NodeId, Record, WaitCause, Work};

use crate::random::{self, KINDS};

fn decode(mut chunk: &[u8]) -> Option<Vec<(Stamp, Record<'_>)>> {
    let (mut codec, mut records) = (Codec::default(), Vec::new());
    while !chunk.is_empty() {
        let time = codec.peek_time(chunk);
        let (stamp, record) = codec.decode(&mut chunk)?;
        assert_eq!(time, Some(stamp.time));
        records.push((stamp, record));
    }
    Some(records)
}

fn bytes_of(record: &Record<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Codec::default().encode(Stamp::default(), record, &mut bytes);
    bytes
}

fn kind_of(record: &Record<'_>) -> u32 {
    match bytes_of(record)[2..] {
        [low @ 0x80..=0xff, high, ..] => u32::from(low & 0x7f) | u32::from(high) << 7,
        ref short => short[0].into(),
    }
}

/// A record at time 0, of a kind and with a body that each take one byte to state.
fn raw(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[0, 0, kind, body.len() as u8], body].concat()
}

fn only(chunk: &[u8]) -> Record<'_> {
    let [(_, record)] = decode(chunk).unwrap().try_into().unwrap();
    record
}

#[test]
fn the_random_records_cover_every_kind() {
    let known = (0..1000).filter(|&kind| {
        let unknown = Record::Unknown(kind);
        only(&bytes_of(&unknown)) != unknown
    });
    let made = KINDS
        .iter()
        .map(|make| kind_of(&make(&mut Rng::with_seed(0))));
    assert_eq!(made.collect::<Vec<_>>(), known.collect::<Vec<_>>());
}

#[test]
fn every_kind_is_documented() {
    let page = include_str!("../../../../docs/format.md");
    for make in KINDS {
        let record = make(&mut Rng::with_seed(0));
        let debug = format!("{record:?}");
        let name = debug.split(['(', ' ']).next().unwrap();
        let row = format!("| {} | {name} |", kind_of(&record));
        assert!(page.contains(&row), "docs/format.md lacks {row}");
    }
}

#[test]
fn the_documented_example_has_these_bytes() {
    let launch = Launch {
        kernel: 1,
        grid: [300, 1, 1],
        block: [64, 1, 1],
        ..Launch::default()
    };
    let record = Record::Submit {
        work: Work::Kernel(launch),
        stream: 2,
        stack: 0,
        node: NodeId::default(),
        duration: 100,
    };
    let mut bytes = Vec::new();
    Codec::default().encode(
        Stamp {
            time: 1000,
            correlation: 7,
        },
        &record,
        &mut bytes,
    );
    let hex: Vec<String> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(
        hex.join(" "),
        "d0 0f 10 15 16 01 0f 01 ac 02 01 01 40 01 01 00 00 00 00 00 00 00 02 00 00 00 64"
    );
}

#[test]
fn records_come_back_as_written_across_chunks() {
    for seed in 0..20 {
        let records = random::records(&mut Rng::with_seed(seed), 3000);
        let mut builder = Builder::default();
        assert!(
            records
                .iter()
                .all(|(stamp, record)| builder.push(*stamp, record))
        );
        let chunks = builder.finish();
        assert!(chunks.len() > 1 && chunks.iter().all(|chunk| chunk.len() <= CAPACITY));
        let read: Vec<_> = chunks
            .iter()
            .flat_map(|chunk| decode(chunk).unwrap())
            .collect();
        assert!(read == records, "seed {seed}");
    }
}

#[test]
fn the_fast_encoder_gives_the_same_bytes_or_changes_nothing() {
    let (mut plain, mut fast, mut short) = (Codec::default(), Codec::default(), 0);
    for (stamp, record) in random::records(&mut Rng::with_seed(4), 5000) {
        let mut expected = Vec::new();
        plain.encode(stamp, &record, &mut expected);
        let mut bytes = Vec::new();
        match fast.encode_short(stamp, &record, &mut [0xff; SHORT]) {
            Some(encoded) => (bytes, short) = (encoded.to_vec(), short + 1),
            None => fast.encode(stamp, &record, &mut bytes),
        }
        assert_eq!(bytes, expected, "{record:?}");
    }
    assert!((1000..4900).contains(&short), "{short}");
}

#[test]
fn the_two_common_kinds_read_the_same_without_a_record_even_if_damaged() {
    let (mut rng, mut common) = (Rng::with_seed(3), 0);
    for (_, record) in random::records(&mut rng, 50_000) {
        let mut bytes = bytes_of(&record);
        if rng.bool() {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
        }
        let Some((_, encoded)) = Codec::default().split_off(&mut &bytes[..]) else {
            continue;
        };
        let submitted = encoded.submission().and_then(|fields| {
            Some(Record::Submit {
                work: Work::decode(fields.work)?,
                stream: fields.stream,
                stack: fields.stack,
                node: fields.node,
                duration: fields.duration,
            })
        });
        let expected = Record::decode(encoded)
            .filter(|record| matches!(record, Record::Submit { .. } | Record::GpuRun(_)));
        common += usize::from(expected.is_some());
        assert_eq!(
            submitted.or(encoded.gpu_run().map(Record::GpuRun)),
            expected
        );
    }
    assert!(common > 1000);
}

#[test]
fn a_record_is_whole_or_absent() {
    for (_, record) in random::records(&mut Rng::with_seed(1), 500) {
        let bytes = bytes_of(&record);
        for length in 1..bytes.len() {
            assert_eq!(decode(&bytes[..length]), None, "{record:?} cut at {length}");
        }
    }
}

#[test]
fn arbitrary_bytes_never_panic_and_what_they_give_can_be_written_again() {
    let (mut rng, mut accepted) = (Rng::with_seed(2), 0);
    for (_, record) in random::records(&mut rng, 20_000) {
        let mut bytes = bytes_of(&record);
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
        }
        for (_, record) in decode(&bytes).unwrap_or_default() {
            assert_eq!(only(&bytes_of(&record)), record);
            accepted += 1;
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn an_unknown_kind_is_passed_over_with_its_stamp() {
    let chunk = [&[10, 4, 99, 3, 0xff, 0xff, 0xff][..], &[2, 4, 20, 1, 9]].concat();
    let stamp = |time, correlation| Stamp { time, correlation };
    assert_eq!(
        decode(&chunk).unwrap(),
        [
            (stamp(5, 1), Record::Unknown(99)),
            (stamp(6, 2), Record::Thread { tid: 9 })
        ]
    );
}

#[test]
fn fields_from_a_later_release_are_passed_over() {
    for (_, record) in random::records(&mut Rng::with_seed(3), 2000) {
        let bytes = bytes_of(&record);
        let length = if kind_of(&record) < 0x80 { 3 } else { 4 };
        if bytes[length] < 120 {
            let mut longer = [&bytes[..], &[0xff; 7]].concat();
            longer[length] += 7;
            assert_eq!(only(&longer), record);
        }
    }
}

#[test]
fn a_longer_or_unknown_work_leaves_the_fields_after_it_in_place() {
    let submit = |work| Record::Submit {
        work,
        stream: 4,
        stack: 5,
        node: NodeId::default(),
        duration: 0,
    };
    assert_eq!(
        only(&raw(21, &[2, 3, 64, 1, 1, 4, 5])),
        submit(Work::Memset { bytes: 64 })
    );
    assert_eq!(
        only(&raw(21, &[77, 2, 1, 1, 4, 5])),
        submit(Work::Unknown(77))
    );
}

#[test]
fn fields_that_an_earlier_release_lacked_are_zero() {
    let wait = |cause, target| Record::Wait {
        cause,
        target,
        stack: 0,
        duration: 0,
    };
    assert_eq!(only(&raw(22, &[2, 9])), wait(WaitCause::Event, 9));
    assert_eq!(only(&raw(22, &[])), wait(WaitCause::Context, 0));
}

#[test]
fn a_count_or_number_that_cannot_be_true_is_refused() {
    let most = [0xff, 0xff, 0xff, 0xff, 0x0f];
    assert_eq!(
        decode(&raw(1, &most)),
        None,
        "a list longer than its record"
    );
    assert_eq!(
        decode(&raw(7, &most)),
        None,
        "a text longer than its record"
    );
    assert_eq!(
        decode(&raw(20, &[0xff, 0xff, 0xff, 0xff, 0x1f])),
        None,
        "33 bits"
    );
    assert_eq!(decode(&raw(25, &[0xff; 11])), None, "an endless number");
}

#[test]
fn the_longest_symbol_fits_a_chunk_and_a_larger_record_is_left_out() {
    let text = vec![b'x'; CAPACITY];
    let launcher = |length| Record::DeviceLauncher {
        symbol: &text[..length],
    };
    let mut builder = Builder::default();
    assert!(builder.push(Stamp::default(), &launcher(MAX_SYMBOL)));
    assert!(!builder.push(Stamp::default(), &launcher(CAPACITY)));
    let [chunk] = builder.finish().try_into().unwrap();
    assert_eq!(only(&chunk), launcher(MAX_SYMBOL));
}
