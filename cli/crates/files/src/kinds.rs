//! Recognises files by their content, so that an output replaces only an earlier one of its kind.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Result, bail};
use launchtrace_format::{journal, packed};
use memchr::memmem;

/// How much of each end of a file is looked at.
const END_BYTES: u64 = 64 << 10;
const FATBIN_MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
/// The packet with which each of our timelines begins.
const TIMELINE_START: &[u8] = b"\x0a\x04\x50\x01\x68\x01";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    /// An executable, a script, a library or device code.
    #[strum(to_string = "a program")]
    Program,
    #[strum(to_string = "a trace")]
    Trace,
    #[strum(to_string = "a journal")]
    Journal,
    /// The report of `check`, as text, Markdown or JSON.
    #[strum(to_string = "a report of `check`")]
    Report,
    #[strum(to_string = "a JUnit report of `check`")]
    Junit,
    #[strum(to_string = "an exported page")]
    Page,
    #[strum(to_string = "an exported timeline")]
    Timeline,
    #[strum(to_string = "a CSV export")]
    Csv,
    #[strum(to_string = "a Parquet export")]
    Parquet,
}

fn ends(path: &Path) -> io::Result<[Vec<u8>; 2]> {
    let (mut file, mut head, mut tail) = (File::open(path)?, Vec::new(), Vec::new());
    (&mut file).take(END_BYTES).read_to_end(&mut head)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(END_BYTES),
    ))?;
    file.take(END_BYTES).read_to_end(&mut tail)?;
    Ok([head, tail])
}

impl Kind {
    /// What the file's content shows it to be. Only a regular file is read, never a pipe.
    pub fn of(path: &Path) -> Option<Kind> {
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Kind::by_ends(&ends(path).ok()?)
    }

    fn by_ends([head, tail]: &[Vec<u8>; 2]) -> Option<Kind> {
        let begins = |magics: &[&[u8]]| magics.iter().any(|magic| head.starts_with(magic));
        let holds = |bytes: &[u8], part: &str| memmem::find(bytes, part.as_bytes()).is_some();
        let opening = &head[..head.len().min(512)];
        // Quotes and spaces differ between releases, and after a spreadsheet or a formatter.
        let words =
            String::from_utf8_lossy(opening).replace(['"', ' ', '\n', '\r', '\u{feff}'], "");
        let last_line = tail.trim_ascii_end().rsplit(|&byte| byte == b'\n').next()?;
        let signs = [
            (Kind::Trace, begins(&[&packed::MAGIC])),
            (Kind::Journal, begins(&[&journal::MAGIC])),
            (
                Kind::Program,
                begins(&[&object::elf::ELFMAG, b"#!", b"!<arch>", &FATBIN_MAGIC]),
            ),
            (Kind::Timeline, begins(&[TIMELINE_START])),
            (Kind::Parquet, begins(&[b"PAR1"]) && holds(tail, "call_id")),
            (Kind::Csv, words.starts_with("trace,call,path,call_id,")),
            (
                Kind::Page,
                begins(&[b"<!doctype html>"]) && holds(head, "launchtrace</title>"),
            ),
            (
                Kind::Junit,
                begins(&[b"<?xml"]) && holds(opening, "<testsuites name=\"launchtrace\""),
            ),
            (
                Kind::Report,
                words
                    .trim_start_matches(['#', '*'])
                    .starts_with("launchtracecheck:"),
            ),
            (Kind::Report, words.starts_with("{schema:1,verdict:")),
            (Kind::Report, last_line.starts_with(b"launchtrace check: ")),
        ];
        signs
            .into_iter()
            .find_map(|(kind, matches)| matches.then_some(kind))
    }
}

/// Fails if `output` is a file that holds anything but an earlier output of this kind.
pub fn guard(output: &Path, kind: Kind) -> Result<()> {
    if !fs::metadata(output).is_ok_and(|found| found.is_file()) {
        return Ok(());
    }
    let ends = match ends(output) {
        // Another run has just moved it aside.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        ends => ends?,
    };
    let what = match Kind::by_ends(&ends) {
        // An empty file is what `mktemp` leaves.
        None if ends[0].is_empty() => return Ok(()),
        Some(found) if found == kind => return Ok(()),
        Some(found) => format!("is {found}"),
        None => format!("exists and is not {kind}"),
    };
    bail!("it {what}, and would be lost; remove it, or give the output another name")
}
