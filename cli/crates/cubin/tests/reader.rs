//! Reading device code from real files, and from damaged ones.
//!
//! The expected figures are cuobjdump's for the same fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use launchtrace_cubin::{self as binary, Binary, Inventory, SkipReason};
use proptest::prelude::*;

const FIXTURES: [&str; 11] = [
    "zstd.so",
    "rdc.a",
    "rdc.so",
    "lz4-cuda12.fatbin",
    "plain.fatbin",
    "lto.fatbin",
    "second.cubin",
    "concat.fatbin",
    "tile.fatbin",
    "edits/changed-rdc.cubin",
    "second.ptx",
];

// Offsets in a fatbin file, for the first image's header.
const KIND: usize = 16;
const FLAGS: usize = 16 + 40;
const PLAIN_SIZE: usize = 16 + 56;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/fixtures/binary")
        .join(name)
}

fn read(name: &str) -> Binary {
    binary::read(&fixture(name)).unwrap()
}

fn read_bytes(bytes: &[u8]) -> Result<Binary, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    binary::read(file.path()).map_err(|error| error.to_string())
}

fn patched(name: &str, offset: usize, value: &[u8]) -> Vec<u8> {
    let mut bytes = fs::read(fixture(name)).unwrap();
    bytes[offset..][..value.len()].copy_from_slice(value);
    bytes
}

/// `target:entries` for each image.
fn outline(binary: &Binary) -> String {
    let images = binary.images.iter();
    let parts: Vec<_> = images
        .map(|i| format!("{}:{}", i.target, i.entries.len()))
        .collect();
    parts.join(" ")
}

#[test]
fn every_type_of_file_is_read() {
    let expected = [
        "sm_80:4 sm_90:4 compute_90:4 sm_80:3 sm_90:3 compute_90:3",
        "sm_90:4 compute_90:4 sm_90:3 compute_90:3",
        "sm_90:5",
        "sm_60:4 sm_90a:4 compute_90a:4",
        "sm_90:4 compute_90:4",
        "",
        "sm_90a:3",
        "compute_90:3 sm_80:3 sm_90:3",
        "sm_100:1",
        "sm_90:19",
        "compute_90:3",
    ];
    assert_eq!(FIXTURES.map(|name| outline(&read(name))), expected);
}

#[test]
fn resources_are_the_kernels_own() {
    let needs = |name: &str, image: usize, symbol: &str| {
        let binary = read(name);
        let entries = &binary.images[image].entries;
        let entry = entries
            .iter()
            .find(|entry| &*entry.symbol == symbol)
            .unwrap();
        let needs = entry.resources;
        (needs.registers, needs.shared_bytes, needs.stack_bytes)
    };
    let scale = "_Z5scaleIiLi128EEvPT_";
    assert_eq!(needs("zstd.so", 0, scale), (Some(10), Some(512), Some(0)));
    assert_eq!(needs("zstd.so", 1, scale), (Some(10), Some(512), Some(0)));
    assert_eq!(needs("zstd.so", 2, scale), (None, None, None));
    assert_eq!(
        needs("lz4-cuda12.fatbin", 0, "lookup"),
        (Some(22), Some(0), Some(64))
    );
    assert_eq!(needs("rdc.a", 0, "lookup"), (Some(26), None, None));
}

#[test]
fn what_is_not_read_is_named() {
    let reasons = |binary: Binary| binary.skipped.iter().map(|s| s.reason).collect::<Vec<_>>();
    assert_eq!(reasons(read("lto.fatbin")), [SkipReason::LtoIr]);
    assert_eq!(reasons(read("rdc.so")), [SkipReason::AlreadyLinked; 4]);

    let cases = [
        (
            patched("lz4-cuda12.fatbin", FLAGS, &[0x11, 0x40]),
            SkipReason::UnknownCompression(0x4011),
        ),
        (
            patched("lz4-cuda12.fatbin", KIND, &[99]),
            SkipReason::UnknownKind(99),
        ),
    ];
    for (bytes, reason) in cases {
        let binary = read_bytes(&bytes).unwrap();
        assert_eq!(outline(&binary), "sm_90a:4 compute_90a:4");
        assert_eq!(reasons(binary), [reason]);
    }
}

/// A fatbin of `images` zstd images that each hold `payload` and claim to unpack to `claimed`.
fn zstd_fatbin(images: usize, payload: &[u8], claimed: u64) -> Vec<u8> {
    let packed = zstd::bulk::compress(payload, 1).unwrap();
    let mut header = patched("plain.fatbin", FLAGS, &[0x11, 0x80]);
    header[PLAIN_SIZE..][..8].copy_from_slice(&claimed.to_le_bytes());
    header[24..32].copy_from_slice(&(packed.len() as u64).to_le_bytes());
    let body = [&header[16..80], &packed].concat().repeat(images);
    [&header[..8], &(body.len() as u64).to_le_bytes(), &body].concat()
}

#[test]
fn decompression_bombs_are_refused() {
    let zeros = vec![0; 1 << 20];
    let cases = [
        (
            zstd_fatbin(1, &zeros, 1 << 40),
            "1 TiB, over the limit of 1 GiB",
        ),
        (
            zstd_fatbin(1000, &zeros, 1 << 20),
            "its images would unpack to 1000 MiB",
        ),
        (zstd_fatbin(1, &zeros, 100), "does not decompress"),
        (zstd_fatbin(1, &zeros, 2 << 20), "less than its header says"),
        (
            patched("lz4-cuda12.fatbin", PLAIN_SIZE, &[1, 0]),
            "does not decompress",
        ),
    ];
    for (bytes, message) in cases {
        let error = read_bytes(&bytes).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn damage_is_located() {
    let error = read_bytes(&patched("plain.fatbin", 80, b"oops")).unwrap_err();
    assert!(
        error.contains("corrupt: the sm_90 image of unit 1 at byte 80"),
        "{error}"
    );
}

/// Synthetic: an ELF file whose only section, apart from their names, is `.rodata`.
fn with_data(data: &[u8]) -> Vec<u8> {
    const NAMES: &[u8] = b"\0.rodata\0";
    let mut header = fs::read(fixture("zstd.so")).unwrap()[..64].to_vec();
    header[40..48].copy_from_slice(&64_u64.to_le_bytes());
    header[56..64].copy_from_slice(&[0, 0, 64, 0, 3, 0, 2, 0]);
    let section = |name: u64, kind: u64, flags, offset, size: usize| {
        let words = [name | kind << 32, flags, 0, offset, size as u64, 0, 1, 0];
        words.map(u64::to_le_bytes).concat()
    };
    let rodata = section(1, 1, 2, 256 + NAMES.len() as u64, data.len());
    let names = section(0, 3, 0, 256, NAMES.len());
    [&header, &[0; 64][..], &rodata, &names, NAMES, data].concat()
}

#[test]
fn device_code_is_found_anywhere_in_data() {
    let [plain, cubin, concat] = ["plain.fatbin", "second.cubin", "concat.fatbin"]
        .map(|name| fs::read(fixture(name)).unwrap());
    // Data is searched a mebibyte at a time.
    for before in [0, 3, (1 << 20) - 8, (1 << 20) - 7, (1 << 20) - 1] {
        let data = [&vec![7; before][..], &plain, b"odd", &cubin, &concat].concat();
        assert_eq!(
            outline(&read_bytes(&with_data(&data)).unwrap()),
            "sm_90:4 compute_90:4 sm_90a:3 compute_90:3 sm_80:3 sm_90:3"
        );
    }
}

#[test]
fn data_that_only_looks_like_a_fatbin_is_passed_over() {
    let real = fs::read(fixture("lz4-cuda12.fatbin")).unwrap();
    let mut not_zstd = zstd_fatbin(1, b"text", 1 << 40);
    not_zstd[80] = 0;
    let lookalikes = [
        real[..8].repeat(1000),
        real[..100].to_vec(),
        [&real[..16], &vec![0xab; real.len()]].concat(),
        zstd_fatbin(1, b"text", 4),
        not_zstd,
        fs::read(fixture("second.cubin")).unwrap()[..64].to_vec(),
    ];
    for lookalike in lookalikes {
        assert!(
            !read_bytes(&with_data(&lookalike))
                .unwrap()
                .has_device_code()
        );
        let both = read_bytes(&with_data(&[&lookalike[..], &real].concat())).unwrap();
        assert_eq!(outline(&both), "sm_60:4 sm_90a:4 compute_90a:4");
    }
}

#[test]
fn a_fatbin_in_data_is_held_to_the_same_limits() {
    let bomb = with_data(&zstd_fatbin(1000, &vec![0; 1 << 20], 1 << 20));
    assert!(read_bytes(&bomb).unwrap_err().contains("over the limit"));
    let damaged_cubin = with_data(&zstd_fatbin(1, b"\x7fELF", 4));
    assert!(read_bytes(&damaged_cubin).unwrap_err().contains("corrupt"));
    let half_damaged = with_data(&patched("lz4-cuda12.fatbin", PLAIN_SIZE, &[1, 0]));
    assert!(
        read_bytes(&half_damaged)
            .unwrap_err()
            .contains("does not decompress")
    );
}

/// An archive's signature alone is a valid, empty archive.
const ARCHIVE_SIGNATURE: usize = 8;

#[test]
fn an_archive_cut_within_its_index_or_before_a_member_is_an_error() {
    let bytes = fs::read(fixture("rdc.a")).unwrap();
    let headers =
        (ARCHIVE_SIGNATURE..bytes.len() - 60).filter(|&at| bytes[at + 58..].starts_with(b"`\n"));
    let cuts: Vec<usize> = headers.skip(1).chain(ARCHIVE_SIGNATURE + 1..400).collect();
    for cut in cuts {
        assert!(read_bytes(&bytes[..cut]).is_err(), "cut at {cut}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    // A PTX file cut between two kernels is still PTX, so that fixture is left out.
    #[test]
    fn a_cut_file_is_an_error_or_loses_nothing(
        name in prop::sample::select(&FIXTURES[..10]),
        cut in any::<prop::sample::Index>(),
    ) {
        let bytes = fs::read(fixture(name)).unwrap();
        let cut = cut.index(bytes.len()).max(ARCHIVE_SIGNATURE + 1);
        if let Ok(binary) = read_bytes(&bytes[..cut]) {
            prop_assert_eq!(outline(&binary), outline(&read(name)));
        }
    }

    #[test]
    fn a_damaged_file_is_an_error_or_adds_up(
        name in prop::sample::select(&FIXTURES[..]),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..8),
    ) {
        let mut bytes = fs::read(fixture(name)).unwrap();
        for (at, value) in damage {
            *at.get_mut(&mut bytes) = value;
        }
        match read_bytes(&bytes) {
            Err(error) => prop_assert!(error.starts_with("cannot read ")),
            Ok(binary) => {
                let inventory = Inventory::new(std::slice::from_ref(&binary));
                let by_target: u64 = inventory.targets().values().map(|t| t.code_bytes).sum();
                prop_assert_eq!(by_target, inventory.code_bytes());
                prop_assert_eq!(inventory.display_names().len(), inventory.kernels.len());
            }
        }
    }
}
