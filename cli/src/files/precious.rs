//! Recognises the files that no output may replace: programs, traces, snapshots and rules.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};
use launchtrace_format::{journal, packed};

use crate::files::stored;

/// How much of a file is read to find its first line that is no comment.
const HEAD_BYTES: u64 = 64 << 10;
const FATBIN_MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An executable, a script, a library or device code.
    Program,
    Trace,
    Snapshot,
    Rules,
}

impl Kind {
    /// What the file's content shows it to be. Only a regular file is read, never a pipe.
    pub fn of(path: &Path) -> Option<Kind> {
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let mut head = Vec::new();
        let file = File::open(path).ok()?;
        file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
        let begins = |magics: &[&[u8]]| magics.iter().any(|magic| head.starts_with(magic));
        if begins(&[&packed::MAGIC, &journal::MAGIC]) {
            return Some(Kind::Trace);
        }
        if begins(&[&object::elf::ELFMAG, b"#!", b"!<arch>", &FATBIN_MAGIC]) {
            return Some(Kind::Program);
        }
        let text = stored::tidy(&String::from_utf8_lossy(&head));
        // A merge conflict can stand above a file's first line.
        let (_, first) = stored::lines(&text).find(|(_, line)| !line.starts_with("<<<<<<<"))?;
        let key = first.split(['=', ']', '.']).next()?;
        if stored::is_header(first) {
            Some(Kind::Snapshot)
        } else {
            let key = key.trim_start_matches('[').trim();
            let is_rules = ["version", "call", "wait", "binary"].contains(&key);
            (is_rules && first.contains(['=', ']'])).then_some(Kind::Rules)
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Kind::Program => "a program",
            Kind::Trace => "a trace",
            Kind::Snapshot => "a snapshot",
            Kind::Rules => "a rules file",
        }
    }
}

/// Fails if writing `output` would destroy a precious file, or one of the command's `inputs`.
pub(crate) fn guard(
    output: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let inode = |path: &Path| {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some((file.dev(), file.ino()))
    };
    let Some(target) = inode(output) else {
        return Ok(());
    };
    let is_target = |input: &Path| inode(input) == Some(target);
    let what = match Kind::of(output) {
        Some(kind) => kind.noun(),
        None if inputs.into_iter().any(|it| is_target(it.as_ref())) => "an input of this command",
        None => return Ok(()),
    };
    bail!("it is {what}, and would be lost; give the output another name")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_known_by_their_content() {
        let cases = [
            ("\x7fELF\x02", Some(Kind::Program)),
            ("#!/bin/sh\n", Some(Kind::Program)),
            ("launchtrace snapshot 1\n", Some(Kind::Snapshot)),
            (
                "\u{feff}# ours\r\n\r\nlaunchtrace\u{a0}kernels 1\r\n",
                Some(Kind::Snapshot),
            ),
            ("# ours\n[[ call ]]\nname = 'f'", Some(Kind::Rules)),
            ("version = 1\n", Some(Kind::Rules)),
            ("launchtrace check: pass · 5 calls checked\n", None),
            ("## launchtrace check: pass\n", None),
            ("call,step,kind\n", None),
            ("", None),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        for (content, kind) in cases {
            fs::write(&file, content).unwrap();
            assert_eq!(Kind::of(file.path()), kind, "{content:?}");
        }
    }
}
